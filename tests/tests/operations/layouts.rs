//! Each way of loading and storing, for items of awkward sizes at every offset, between guard values.

use impel::prelude::*;
use impel_tests::{Kind, Sample, Target, assert_same, everywhere, running};
use std::iter;

/// The items after `offset` guard values, and before 16 more.
fn guarded<T: Sample>(offset: usize, items: impl IntoIterator<Item = T>) -> Vec<T> {
    let guards = |count| iter::repeat_n(T::of(0xDEAD_BEEF), count);
    guards(offset).chain(items).chain(guards(16)).collect()
}

fn check<T: Sample>(device: &Target, len: usize, from: usize, to: usize) -> impel::Result<()> {
    println!("{len} items from offset {from} to offset {to}");
    let items: Vec<T> = device.rng().words(len).into_iter().map(T::of).collect();
    let stored = device.upload(&guarded(from, items.iter().copied()))?;
    let input = stored.slice(from..from + len)?;
    let blank = |len| device.upload(&guarded(to, iter::repeat_n(T::of(5), len)));

    let mut out = blank(len)?;
    input.iter().rev().write_to(out.slice_mut(to..to + len)?)?;
    assert_same(&out.to_vec()?, guarded(to, items.iter().rev().copied()));
    out.slice_mut(to..to + len)?.reverse()?;
    assert_same(&out.to_vec()?, guarded(to, items.iter().copied()));
    out.slice_mut(to..to + len)?.inclusive_scan_in_place(T::then)?;
    assert_same(&out.to_vec()?, guarded(to, running(items.iter().copied(), T::then)));

    assert_eq!(input.iter().reduce(T::then)?, items.iter().copied().reduce(T::then));

    // A segmented reduce that packs its totals.
    let keys = device.rng().keys(len);
    let mut rest = &items[..];
    let runs = keys.chunk_by(u32::eq).map(|run| rest.split_off(..run.len()).unwrap());
    let totals: Vec<T> = runs.filter_map(|run| run.iter().copied().reduce(T::then)).collect();
    let (keys, mut out) = (device.upload(&keys)?, blank(totals.len())?);
    let found = keys.iter().zip(input).reduce_by_key(T::then).map(|run| run.1);
    assert_eq!(found.write_to(out.slice_mut(to..to + totals.len())?)?, totals.len());
    assert_same(&out.to_vec()?, guarded(to, totals));
    assert_same(&stored.to_vec()?, guarded(from, items));
    Ok(())
}

fn at_every_offset<T: Sample>() {
    everywhere(|device| {
        let long = match device.kind {
            // Unoptimised, each emulated thread then takes over a megabyte of stack.
            Kind::Emulator if size_of::<T>() > 32 => 130,
            Kind::Emulator => 4500,
            _ => device.long() / size_of::<T>().div_ceil(16).max(1),
        };
        let lengths = [long, 0, 1, 2, 31, 33, 64, 127, 257, 300, 513, 640, 15, 1025, 96, 771];
        for (from, len) in device.share(lengths.into_iter().enumerate()) {
            check::<T>(device, len % (long + 1), from, (5 * from + 3) % 16)?;
        }
        // Every pair of offsets, with whole batches between the ragged ends.
        if device.is_fast() {
            (0..256)
                .try_for_each(|pair| check::<T>(device, 20_000 / size_of::<T>().max(4) + pair, pair / 16, pair % 16))?;
        }
        Ok(())
    });
}

#[test]
fn of_0_bytes() {
    at_every_offset::<()>();
}

#[test]
fn of_1_byte() {
    at_every_offset::<u8>();
}

#[test]
fn of_3_bytes() {
    at_every_offset::<[u8; 3]>();
}

#[test]
fn of_12_bytes() {
    at_every_offset::<[u32; 3]>();
}

#[test]
fn of_32_bytes() {
    at_every_offset::<[u32; 8]>();
}

#[test]
fn of_384_bytes() {
    at_every_offset::<[u32; 96]>();
}

#[test]
fn with_padding() {
    at_every_offset::<(u16, u64)>();
}

#[test]
fn of_the_greatest_alignment() {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    #[repr(align(128))]
    struct Line(u32);

    everywhere(|device| {
        let kept = device.range(0..700).map(Line).filter(|line| line.0 % 3 == 0).collect()?;
        assert_same(&kept.to_vec()?, (0..700).step_by(3).map(Line));
        Ok(())
    });
}
