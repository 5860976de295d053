//! Groups and joins by unsorted keys.

use super::{Cases, at_widths};
use crate::{
    bench::{Bench, Outcome},
    data::{Item, generate, splitmix64},
};
use anyhow::Result;
use hashbrown::HashMap;
use impel::prelude::*;
use rayon::prelude::*;
use std::array;

pub const CASES: Cases = at_widths! {
    "group_sum": group_sum [16, 1000, 100000, 1000000, 33554432],
    "group_high_bits": high_bits [1000, 1000000],
    "group_steps": steps [1000, 1000000],
    "group_same": group_sum [1],
    "group_tpch": pricing_summary [10],
};
pub const JOIN_CASES: Cases = &[
    ("join_2p16", |bench| join(bench, 1 << 16)),
    ("join_2p20", |bench| join(bench, 1 << 20)),
    ("join_2p24", |bench| join(bench, 1 << 24)),
];
pub const CPU_CASES: Cases = at_widths! { "cpu_group_sum": cpu_group_sum [16, 1000, 100000, 1000000] };

/// On an H100, a block's table holds at most 4096 of these keys, and those of all partitions under 2^21.
pub const SWEEP_CASES: Cases = at_widths! {
    "distinct_even": even [1, 2, 33, 257, 4096, 4097, 16385, 262144, 2097153, 16777216, 134217728],
    "distinct_zipf": zipf [2, 33, 257, 4096, 4097, 16385, 262144, 2097153, 16777216, 134217728],
};

const N: usize = 1 << 27;

struct Entries {
    keys: DeviceVec<u64>,
    values: DeviceVec<u64>,
}

impl Entries {
    fn new(device: &Device, n: usize, key: impl Fn(u64) -> u64 + impel::DeviceClosure) -> Result<Self> {
        Ok(Self { keys: generate(device, n, key)?, values: generate(device, n, |i| i % 1000)? })
    }

    fn random(device: &Device, n: usize, groups: usize) -> Result<Self> {
        Self::new(device, n, move |i| splitmix64(splitmix64(i) % groups as u64))
    }

    fn sum(&self, bench: &Bench) -> Result<Outcome> {
        let sums = bench.time(|| self.keys.iter().zip(&self.values).group_reduce(|a, b| a.plus(b)))?;
        Ok(Outcome::new(self.keys.len(), 16 * self.keys.len(), sums.micros, checksum(&sums.value)?))
    }

    /// The same beside impel's own sort and keyed reduce, which are spared the copy of their input.
    fn sum_and_sort(&self, bench: &Bench) -> Result<Outcome> {
        let mut columns = (self.keys.try_clone()?, self.values.try_clone()?);
        let sorted = bench.briefly().time_in_place(
            &mut columns,
            |(keys, values)| self.keys.iter().zip(&self.values).write_to((keys, values)).map(drop),
            |(keys, values)| {
                (&mut *keys, &mut *values).sort_by_key(|row| row.0)?;
                keys.iter().zip(&*values).reduce_by_key(u64::plus).collect()
            },
        )?;
        Ok(self.sum(&bench.briefly())?.with_row("sort", sorted.micros, checksum(&sorted.value)?))
    }
}

/// It does not depend on the order of the groups.
fn checksum(sums: &DeviceVec<(u64, u64)>) -> Result<u64> {
    Ok(sums.iter().map(|(key, sum)| key.wrapping_mul(sum)).reduce(u64::plus)?.unwrap_or(0))
}

fn group_sum(bench: &Bench, groups: usize) -> Result<Outcome> {
    Entries::random(&bench.device, bench.scaled(N), groups)?.sum(bench)
}

fn high_bits(bench: &Bench, groups: usize) -> Result<Outcome> {
    Entries::new(&bench.device, bench.scaled(N), move |i| (splitmix64(i) % groups as u64).reverse_bits() | 1)?
        .sum_and_sort(bench)
}

fn steps(bench: &Bench, groups: usize) -> Result<Outcome> {
    Entries::new(&bench.device, bench.scaled(N), move |i| (splitmix64(i) % groups as u64) << 16)?.sum_and_sort(bench)
}

fn even(bench: &Bench, groups: usize) -> Result<Outcome> {
    Entries::random(&bench.device, bench.scaled(N), groups)?.sum_and_sort(bench)
}

/// The key of rank `r` has a share near `1 / r`.
fn zipf(bench: &Bench, groups: usize) -> Result<Outcome> {
    let octaves = u64::from(groups.ilog2() + 1);
    let key = move |i| {
        let first = 1 << (splitmix64(i) % octaves);
        splitmix64((first - 1 + splitmix64(!i) % first) % groups as u64)
    };
    Entries::new(&bench.device, bench.scaled(N), key)?.sum_and_sort(bench)
}

/// Builds on unique keys, probes with keys of which half match, and sums the numbers of the matching rows.
fn join(bench @ Bench { device, .. }: &Bench, rows: usize) -> Result<Outcome> {
    let (n, rows) = (bench.scaled(N), bench.scaled(rows));
    let left = generate(device, rows, splitmix64)?;
    let right = generate(device, n, move |i| splitmix64(splitmix64(i) % (2 * rows as u64)))?;
    let sum = bench.time(|| {
        let numbers = left.iter().enumerate().map(|(i, key)| (key, i as u64)).collect_map(u64::min)?;
        right.iter().with(&numbers).filter_map(|key, numbers| numbers.get(&key)).sum()
    })?;
    Ok(Outcome::new(n, 0, sum.micros, sum.value))
}

/// Query 1 of TPC-H at a scale factor, on columns with its ranges and its four groups.
fn pricing_summary(bench @ Bench { device, .. }: &Bench, scale: usize) -> Result<Outcome> {
    let n = bench.scaled(6_000_000 * scale);
    let draw = |salt: u64, range: u64| move |i: u64| (splitmix64(i << 3 | salt) % range) as i32;
    let fields = [draw(0, 50), draw(1, 10_000_000), draw(2, 11), draw(3, 9), draw(4, 2526)];
    let flag = |i: u64| {
        [*b"NO", *b"NO", *b"AF", if i.is_multiple_of(40) { *b"NF" } else { *b"RF" }][splitmix64(!i) as usize % 4]
    };
    let line = |flags: [u8; 2], [quantity, price, discount, tax, shipped]: [i32; 5]| {
        let revenue = i64::from(price) * i64::from(100 - discount);
        let summary = [quantity.into(), price.into(), revenue, revenue * i64::from(100 + tax), discount.into(), 1];
        (shipped < 2490).then_some((flags, summary))
    };
    let weigh = |(flags, sums): ([u8; 2], [i64; 6])| {
        sums.iter().fold(0, |total, &sum| total.plus(sum as u64)).wrapping_mul(u16::from_le_bytes(flags).into())
    };

    let (flags, [a, b, c, d, e]) = (generate(device, n, flag)?, fields.map(|field| generate(device, n, field)));
    let columns = (&flags, &a?, &b?, &c?, &d?, &e?);
    let groups = bench.time(|| {
        let lines = columns.into_device_iter().filter_map(move |(flags, a, b, c, d, e)| line(flags, [a, b, c, d, e]));
        lines.group_reduce(|a, b| array::from_fn(|i| a[i] + b[i]))
    })?;
    let outcome =
        Outcome::new(n, 22 * n, groups.micros, groups.value.to_vec()?.into_iter().map(weigh).fold(0, u64::plus));
    let lines = (0..n as u64).filter_map(move |i| line(flag(i), fields.map(|field| field(i))));
    Ok(outcome.with_reference(move || lines.map(weigh).fold(0, u64::plus)))
}

/// Each of rayon's jobs folds into a map of its own, and the smaller of two is merged into the larger.
fn cpu_group_sum(bench: &Bench, groups: usize) -> Result<Outcome> {
    let entries = Entries::random(&bench.device, bench.scaled(1 << 25), groups)?;
    let (keys, values) = (entries.keys.to_vec()?, entries.values.to_vec()?);
    let add = |mut sums: HashMap<u64, u64>, (key, value): (u64, u64)| {
        let sum = sums.entry(key).or_default();
        *sum = sum.plus(value);
        sums
    };
    let share = keys.len().div_ceil(rayon::current_num_threads());
    let peer = bench.time_peer("rayon", || {
        let shares = keys.par_chunks(share).zip(values.par_chunks(share));
        let sums =
            shares.map(|(keys, values)| keys.iter().copied().zip(values.iter().copied()).fold(HashMap::new(), add));
        sums.reduce(HashMap::new, |a, b| {
            if a.len() < b.len() { a.into_iter().fold(b, add) } else { b.into_iter().fold(a, add) }
        })
    })?;
    let sum = peer.value.iter().map(|(key, sum)| key.wrapping_mul(*sum)).fold(0, u64::plus);
    Ok(Outcome { bytes: 0, ..entries.sum(bench)? }.with_row("rayon", peer.micros, sum))
}
