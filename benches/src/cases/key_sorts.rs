//! The group `sorts`: radix sorts of many lengths, widths and spreads of keys.

use super::{Cases, at_widths, sorts::in_place};
use crate::{
    bench::{Bench, Outcome},
    data::{Item, both, checksum, generate, hashes, splitmix64, unit_f32, unit_f64},
};
use anyhow::Result;
use impel::prelude::*;

const KEYS: usize = 1 << 27;
const PAIRS: usize = 1 << 26;
/// A length at which launches still take a good part of the time.
const MIDDLING: usize = 1 << 23;

pub const CASES: Cases = &[
    ("sort_u64", |bench| spread(bench, KEYS, Spread::Even)),
    ("sort_u64_20_bits", |bench| spread(bench, KEYS, Spread::Narrow)),
    ("sort_u64_few", |bench| spread(bench, KEYS, Spread::Few)),
    ("sort_u64_sorted", |bench| spread(bench, KEYS, Spread::Sorted)),
    ("sort_u64_zipf", |bench| spread(bench, KEYS, Spread::Zipf)),
    ("sort_u64_prefixed", |bench| spread(bench, KEYS, Spread::Prefixed)),
    ("sort_u64_grouped", |bench| spread(bench, KEYS, Spread::Grouped)),
    ("sort_u64_clumped", |bench| spread(bench, KEYS, Spread::Clumped)),
    ("sort_u64_2p23", |bench| spread(bench, MIDDLING, Spread::Even)),
    ("sort_u64_2p23_few", |bench| spread(bench, MIDDLING, Spread::Few)),
    ("sort_u64_2p23_20_bits", |bench| spread(bench, MIDDLING, Spread::Narrow)),
    ("sort_f64", |bench| keys(bench, generate(&bench.device, bench.scaled(KEYS), unit_f64)?)),
    ("sort_f32", |bench| keys(bench, generate(&bench.device, bench.scaled(KEYS), unit_f32)?)),
    ("sort_u16", |bench| keys(bench, hashes::<u16>(&bench.device, bench.scaled(KEYS))?)),
    ("sort_u64_u64", |bench| pairs(bench, |i| i)),
    ("sort_u64_u32", |bench| pairs(bench, |i| i as u32)),
    ("sorted_u64", sorted),
    ("argsort_f32", argsort),
];

pub const LENGTH_CASES: Cases = at_widths! { "sort_u32": words [1000, 10000, 100000, 1000000, 10000000] };

/// How 64-bit keys are spread.
#[derive(Clone, Copy)]
enum Spread {
    Even,
    /// They have 20 bits.
    Narrow,
    /// There are 16 values.
    Few,
    /// They rise, and all their bytes vary.
    Sorted,
    /// Each of 20 octaves of values is as likely.
    Zipf,
    /// All have the same three leading bytes.
    Prefixed,
    /// The leading half takes 2^20 values.
    Grouped,
    /// One key in 256 shares its leading half with about 40 others.
    Clumped,
}

impl Spread {
    fn key(self, i: u64, n: u64) -> u64 {
        let (first, second) = (splitmix64(i), splitmix64(n + i));
        let in_group = |groups: u64| splitmix64(second % groups) << 32 | first >> 32;
        match self {
            Self::Narrow => first >> 44,
            Self::Few => splitmix64(first % 16),
            Self::Sorted => i * (u64::MAX / n) + first % (u64::MAX / n),
            Self::Zipf => splitmix64((1 << (first % 20)) + second % (1 << (first % 20))),
            Self::Prefixed => 0xAB_CDEF << 40 | first >> 24,
            Self::Grouped => in_group(1 << 20),
            Self::Clumped if first % 256 == 0 => in_group(n.div_ceil(256 * 40)),
            Self::Even | Self::Clumped => first,
        }
    }
}

fn keys<T: Item + SortKey>(bench: &Bench, input: DeviceVec<T>) -> Result<Outcome> {
    in_place(bench, &input, |x| x.sort())
}

fn words(bench: &Bench, n: usize) -> Result<Outcome> {
    keys(bench, hashes::<u32>(&bench.device, n)?)
}

fn spread(bench: &Bench, n: usize, spread: Spread) -> Result<Outcome> {
    let n = bench.scaled(n);
    keys(bench, generate(&bench.device, n, move |i| spread.key(i, n as u64))?)
}

/// Hashes, each with its position.
fn pairs<V: Item>(
    bench @ Bench { device, .. }: &Bench,
    value: impl Fn(u64) -> V + impel::DeviceClosure,
) -> Result<Outcome> {
    let n = bench.scaled(PAIRS);
    let (keys, values) = (hashes::<u64>(device, n)?, generate(device, n, value)?);
    let mut pairs = (keys.try_clone()?, values.try_clone()?);
    let timed = bench.time_in_place(
        &mut pairs,
        |pairs| keys.iter().write_to(&mut pairs.0).and(values.iter().write_to(&mut pairs.1)).map(drop),
        |pairs| pairs.sort_by_key(|&(key, _)| key),
    )?;
    Ok(Outcome::new(n, 2 * (8 + size_of::<V>()) * n, timed.micros, both(checksum(&pairs.0)?, checksum(&pairs.1)?)))
}

/// Here and in `argsort`, the result is allocated inside the timing, from the device's pool.
fn sorted(bench: &Bench) -> Result<Outcome> {
    let x = hashes::<u64>(&bench.device, bench.scaled(KEYS))?;
    let sorted = bench.time(|| x.iter().sorted())?;
    Ok(Outcome::new(x.len(), 16 * x.len(), sorted.micros, checksum(&sorted.value)?))
}

fn argsort(bench: &Bench) -> Result<Outcome> {
    let x = generate(&bench.device, bench.scaled(PAIRS), unit_f32)?;
    let order = bench.time(|| x.iter().argsort())?;
    let positions = order.value.iter().map(|position| position as u64).collect()?;
    Ok(Outcome::new(x.len(), 12 * x.len(), order.micros, checksum(&positions)?))
}
