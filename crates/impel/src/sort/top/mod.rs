//! Selects the best items of each segment, or of a whole pipeline.

mod cpu;
mod flat;
mod gpu;

pub use flat::{Selection, flat_top_k};

use super::lengths;
use crate::{
    DeviceVec, Element, Error, Result,
    call::Call,
    launch::{self, collect::collect, fold},
};
use impel_kernels::{
    feed::{Linear, Offsets, Scan},
    func::AddCounts,
    sink::Sink,
    sort::{Key, KeyOf, top::Contest},
    source::{Slice, Source},
    step::{Enumerate, FilterMap, Map, Stepped},
};
use std::ops::RangeInclusive;

/// What the host must know of segments between offsets.
#[derive(Clone, Copy, Default)]
struct Census {
    winners: usize,
    longest: usize,
    /// A bit for each class that has a segment.
    classes: u64,
}

/// Segments whose lengths lie between the same two powers of 4 are selected from alike, as if they had one width.
#[inline]
fn class_of(len: usize) -> u32 {
    (usize::BITS - len.wrapping_sub(1).leading_zeros()).div_ceil(2)
}

fn lengths_in(class: u32) -> RangeInclusive<usize> {
    let most = 4usize.saturating_pow(class);
    most / 4 + 1..=most
}

/// The `k` best items of each segment in turn. The source may be read any number of times.
pub fn top_k<T: Element, K: Key + Send>(
    call: &mut Call,
    source: impl Source<Item = T>,
    offsets: impl Offsets,
    k: usize,
    key: impl KeyOf<T, K>,
) -> Result<DeviceVec<T>> {
    call.needs_host(DeviceVec::<T>::NEW_ITEMS)?;
    let (census, starts) = survey(call, source.len(), offsets, k)?;
    let mut winners = DeviceVec::with_capacity(call.device(), census.winners)?;
    select(call, source, offsets, k, key, (census, starts), winners.whole())?;
    let promise = call.promise()?;
    // SAFETY: unless a step fails, each segment writes all its winners.
    unsafe { winners.set_len(census.winners, promise) };
    Ok(winners)
}

/// The same into a sink, which a fault of the selection leaves untouched. It returns their number.
pub fn top_k_into<T: Element, K: Key + Send>(
    call: &mut Call,
    source: impl Source<Item = T>,
    offsets: impl Offsets,
    k: usize,
    key: impl KeyOf<T, K>,
    sink: impl Sink<T>,
) -> Result<usize> {
    let (census, starts) = survey(call, source.len(), offsets, k)?;
    Error::unless_room(sink.room(), census.winners)?;
    let winners = call.scratch(census.winners)?;
    select(call, source, offsets, k, key, (census, starts), winners)?;
    launch::write(call, Linear(winners), sink)
}

/// The census, and where the winners of each segment start unless all segments have one width.
fn survey(call: &mut Call, len: usize, offsets: impl Offsets, k: usize) -> Result<(Census, Slice<usize>)> {
    let Some(width) = offsets.width() else { return take_census(call, offsets, k) };
    let winners = len / width * k.min(width) + k.min(len % width);
    Ok((Census { winners, longest: width.min(len), classes: 0 }, call.scratch(0)?))
}

fn select<T: Element, K: Key + Send>(
    call: &mut Call,
    source: impl Source<Item = T>,
    offsets: impl Offsets,
    k: usize,
    key: impl KeyOf<T, K>,
    (census, starts): (Census, Slice<usize>),
    winners: Slice<T>,
) -> Result<()> {
    let (count, none) = (offsets.segments(), call.scratch(0)?);
    let k = k.min(census.longest);
    let contest = Contest { source, offsets, listed: none, starts, first: 0, count, k, winners };
    if k == 0 {
        // The first passes may still have a fault to report.
        call.queue_first_passes()?;
    } else if call.backend().is_cpu() {
        cpu::select(call, contest, key)?;
    } else if offsets.width().is_some() {
        gpu::select(call, contest, census.longest, key)?;
    } else {
        for class in (0..u64::BITS).filter(|class| census.classes >> class & 1 != 0) {
            let (list, width) = (list(call, offsets, lengths_in(class))?, census.longest.min(*lengths_in(class).end()));
            let (listed, count) = (list.as_slice().bind(call)?, list.len());
            gpu::select(call, Contest { listed, count, k: k.min(width), ..contest }, width, key)?;
        }
    }
    Ok(())
}

/// Checks the offsets, and waits for their census. It also returns where the winners of each segment start.
fn take_census(call: &mut Call, offsets: impl Offsets, k: usize) -> Result<(Census, Slice<usize>)> {
    call.needs_host("the lengths of the segments")?;
    crate::launch::check_offsets(call, offsets)?;
    let of_one =
        move |len: usize| Census { winners: len.min(k), longest: len, classes: u64::from(len > 0) << class_of(len) };
    let join = |a: Census, b: Census| Census {
        winners: a.winners.wrapping_add(b.winners),
        longest: a.longest.max(b.longest),
        classes: a.classes | b.classes,
    };
    let census = fold::reduce(call, Linear(Stepped { input: lengths(offsets), step: Map(of_one) }), join)?;
    let census = call.wait(census)?.unwrap_or_default();
    let starts = call.scratch(offsets.segments())?;
    let winners = Stepped { input: lengths(offsets), step: Map(move |len: usize| (false, len.min(k))) };
    launch::write(call, Scan::exclusive(Linear(winners), 0, AddCounts), starts)?;
    Ok((census, starts))
}

/// The numbers of the segments with such lengths.
fn list(call: &mut Call, offsets: impl Offsets, wanted: RangeInclusive<usize>) -> Result<DeviceVec<usize>> {
    let (least, most) = wanted.into_inner();
    let number = move |(number, len): (usize, usize)| (least <= len && len <= most).then_some(number);
    let numbered = Linear(Stepped { input: lengths(offsets), step: Enumerate });
    collect(call, Stepped { input: numbered, step: FilterMap(number) })
}
