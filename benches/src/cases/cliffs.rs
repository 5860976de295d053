//! The group `cliffs`: awkward variants of `scan_u32`, `copy_if_50` and `reduce_by_key_16`, which must cost about the
//! same for each byte that they move.

use super::{Cases, primitives};
use crate::{
    bench::{Bench, Outcome},
    data::{Item, both, checksum, generate, host_checksum, host_scan},
};
use anyhow::Result;
use impel::{DeviceClosure, prelude::*};
use std::{hint::black_box, ops::Range};

const N: usize = 1 << 28;

/// Which part of its buffers a case uses.
#[derive(Clone, Copy)]
struct Span {
    offset: usize,
    len: usize,
}

const PLAIN: Span = Span { offset: 0, len: N };
const OFFSET: Span = Span { offset: 1, len: N };
const ODD_LENGTH: Span = Span { offset: 0, len: N - 12345 };
const HUGE: Span = Span { offset: 0, len: (1 << 32) + 1000 };

/// As many bytes as the plain case has.
const fn of<T>() -> Span {
    Span { offset: 0, len: 4 * N / size_of::<T>() }
}

/// These run last: the driver clears their memory after they have freed it, which slows whatever follows.
pub const HUGE_CASES: Cases = &[
    ("scan_huge", |bench| scan(bench, HUGE, u32::plus)),
    ("copy_if_huge", |bench| copy_if(bench, HUGE, is_odd::<u32>)),
    ("reduce_by_key_huge", |bench| reduce_by_key(bench, HUGE, 16, u32::plus)),
];

pub const CASES: Cases = &[
    ("scan_offset", |bench| scan(bench, OFFSET, u32::plus)),
    ("scan_odd_length", |bench| scan(bench, ODD_LENGTH, u32::plus)),
    ("scan_can_panic", |bench| scan(bench, PLAIN, checked_plus())),
    ("scan_ordered", |bench| scan(bench, PLAIN, latest_odd)),
    ("scan_f32", |bench| scan(bench, PLAIN, f32::plus)),
    ("scan_1b", |bench| scan(bench, of::<u8>(), u8::plus)),
    ("scan_2b", |bench| scan(bench, of::<u16>(), u16::plus)),
    ("scan_12b", |bench| scan(bench, of::<[u32; 3]>(), <[u32; 3]>::plus)),
    ("scan_16b", |bench| scan(bench, of::<[u32; 4]>(), <[u32; 4]>::plus)),
    ("copy_if_offset", |bench| copy_if(bench, OFFSET, is_odd::<u32>)),
    ("copy_if_odd_length", |bench| copy_if(bench, ODD_LENGTH, is_odd::<u32>)),
    ("copy_if_can_panic", |bench| copy_if(bench, PLAIN, checked_is_odd())),
    ("copy_if_1b", |bench| copy_if(bench, of::<u8>(), is_odd::<u8>)),
    ("copy_if_2b", |bench| copy_if(bench, of::<u16>(), is_odd::<u16>)),
    ("copy_if_12b", |bench| copy_if(bench, of::<[u32; 3]>(), is_odd::<[u32; 3]>)),
    ("copy_if_16b", |bench| copy_if(bench, of::<[u32; 4]>(), is_odd::<[u32; 4]>)),
    ("reduce_by_key_offset", |bench| reduce_by_key(bench, OFFSET, 16, u32::plus)),
    ("reduce_by_key_odd_length", |bench| reduce_by_key(bench, ODD_LENGTH, 16, u32::plus)),
    ("reduce_by_key_can_panic", |bench| reduce_by_key(bench, PLAIN, 16, checked_plus())),
    ("reduce_by_key_ordered", |bench| reduce_by_key(bench, PLAIN, 16, latest_odd)),
    ("reduce_by_key_f32", |bench| reduce_by_key(bench, PLAIN, 16, f32::plus)),
    ("reduce_by_key_1b", |bench| reduce_by_key(bench, PLAIN, 16, u8::plus)),
    ("reduce_by_key_2b", |bench| reduce_by_key(bench, PLAIN, 16, u16::plus)),
    ("reduce_by_key_12b", |bench| reduce_by_key(bench, of::<[u32; 3]>(), 16, <[u32; 3]>::plus)),
    ("reduce_by_key_16b", |bench| reduce_by_key(bench, of::<[u32; 4]>(), 16, <[u32; 4]>::plus)),
    ("reduce_by_key_4", |bench| reduce_by_key(bench, PLAIN, 4, u32::plus)),
    ("reduce_by_key_n", |bench| reduce_by_key(bench, PLAIN, N, u32::plus)),
    ("scan_by_key_1", |bench| scan_by_key(bench, 1)),
    ("scan_by_key_4", |bench| scan_by_key(bench, 4)),
    ("scan_by_key_4096", |bench| scan_by_key(bench, 4096)),
    ("scan_by_key_n", |bench| scan_by_key(bench, N)),
];

fn is_odd<T: Item>(item: &T) -> bool {
    item.bits() % 2 == 1
}

/// Associative, but does not commute.
fn latest_odd(earlier: u32, later: u32) -> u32 {
    if is_odd(&later) { later } else { earlier }
}

/// Never panics, which the compiler cannot know.
fn checked_plus() -> impl Fn(u32, u32) -> u32 + DeviceClosure {
    let most = black_box(u32::MAX);
    move |a, b| {
        assert!(b <= most);
        a.plus(b)
    }
}

/// Never panics, which the compiler cannot know.
fn checked_is_odd() -> impl Fn(&u32) -> bool + DeviceClosure {
    let most = black_box(u32::MAX);
    move |x| {
        assert!(*x <= most);
        is_odd(x)
    }
}

impl Span {
    /// A buffer whose item at `offset + i` is `item(i)`.
    fn generate<T: Element>(
        self,
        device: &Device,
        item: impl Fn(u64) -> T + DeviceClosure,
    ) -> impel::Result<DeviceVec<T>> {
        let offset = self.offset as u64;
        generate(device, self.offset + self.len, move |i| item(i.saturating_sub(offset)))
    }

    fn keys(self, device: &Device, run: usize) -> impel::Result<DeviceVec<u32>> {
        self.generate(device, move |i| (i / run as u64) as u32)
    }

    /// The first `len` items from the offset on.
    fn first(self, len: usize) -> Range<usize> {
        self.offset..self.offset + len
    }
}

fn host_items<T: Item>(indices: Range<usize>) -> impl Iterator<Item = T> {
    indices.map(|i| T::hashed(i as u64))
}

fn host_runs<T: Item>(n: usize, run: usize) -> impl Iterator<Item = impl Iterator<Item = T>> {
    (0..n).step_by(run).map(move |start| host_items(start..n.min(start + run)))
}

fn scan<T: Item>(bench: &Bench, span: Span, op: impl Fn(T, T) -> T + DeviceClosure) -> Result<Outcome> {
    let (device, Span { offset, len }) = (&bench.device, span);
    let (x, mut out) = (span.generate(device, T::hashed)?, device.zeros(offset + len)?);
    let timed = bench.time(|| x.slice(offset..)?.iter().inclusive_scan(op).write_to(out.slice_mut(offset..)?))?;
    let outcome = Outcome::new(len, 2 * size_of::<T>() * len, timed.micros, checksum(out.slice(offset..)?)?);
    Ok(outcome.with_reference(move || host_checksum(host_scan(host_items(0..len), op))))
}

fn copy_if<T: Item>(bench: &Bench, span: Span, keep: impl Fn(&T) -> bool + DeviceClosure) -> Result<Outcome> {
    let (device, Span { offset, len }) = (&bench.device, span);
    let (x, mut out) = (span.generate(device, T::hashed)?, device.zeros(offset + len)?);
    let kept = bench.time(|| x.slice(offset..)?.iter().filter(keep).write_to(out.slice_mut(offset..)?))?;
    let sum = checksum(out.slice(span.first(kept.value))?)?;
    let outcome = Outcome::new(len, size_of::<T>() * (len + kept.value), kept.micros, sum);
    Ok(outcome.with_reference(move || host_checksum(host_items(0..len).filter(keep))))
}

fn reduce_by_key<T: Item>(
    bench: &Bench,
    span: Span,
    run: usize,
    op: impl Fn(T, T) -> T + DeviceClosure,
) -> Result<Outcome> {
    let (device, Span { offset, len }) = (&bench.device, span);
    let (keys, values) = (span.keys(device, run)?, span.generate(device, T::hashed)?);
    let runs = len.div_ceil(run);
    let (mut distinct, mut totals) = (device.zeros(offset + runs)?, device.zeros(offset + runs)?);
    let timed = bench.time(|| {
        let sinks = (distinct.slice_mut(offset..)?, totals.slice_mut(offset..)?);
        keys.slice(offset..)?.iter().zip(values.slice(offset..)?.iter()).reduce_by_key(op).write_to(sinks)
    })?;
    let sum = both(checksum(distinct.slice(offset..)?)?, checksum(totals.slice(offset..)?)?);
    let reference = move || {
        both(host_checksum(0..runs as u32), host_checksum(host_runs(len, run).filter_map(|items| items.reduce(op))))
    };
    Ok(Outcome::new(len, (4 + size_of::<T>()) * (len + runs), timed.micros, sum).with_reference(reference))
}

fn scan_by_key(bench: &Bench, run: usize) -> Result<Outcome> {
    let reference = move || host_checksum(host_runs(N, run).flat_map(|items| host_scan(items, u32::plus)));
    Ok(primitives::scan_by_key(bench, N, run)?.with_reference(reference))
}
