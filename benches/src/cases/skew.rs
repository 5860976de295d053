//! Of the group `keys`: scatters and histograms into many bins, popular indices, and the best of many items.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{Item, checksum, generate, host_checksum, splitmix64, unit_f32},
};
use anyhow::Result;
use impel::{DeviceClosure, prelude::*};

pub const CASES: Cases = &[
    ("wide_bins", wide_bins),
    ("scatter_even", |bench| skewed(bench, MANY, Spread::Even, u32::wrapping_add)),
    ("scatter_zipf", |bench| skewed(bench, 1_000_000, Spread::Zipf, u32::wrapping_add)),
    ("scatter_hot", |bench| skewed(bench, MANY, Spread::Hot, u32::wrapping_add)),
    ("scatter_few", |bench| skewed(bench, MANY, Spread::Few, u32::wrapping_add)),
    ("scatter_any_even", |bench| skewed(bench, MANY, Spread::Even, u32::saturating_add)),
    ("scatter_any_zipf", |bench| skewed(bench, MANY, Spread::Zipf, u32::saturating_add)),
    ("scatter_any_hot", |bench| skewed(bench, MANY, Spread::Hot, u32::saturating_add)),
    ("scatter_any_few", |bench| skewed(bench, MANY, Spread::Few, u32::saturating_add)),
    ("scatter_chip_even", |bench| skewed(bench, ON_CHIP, Spread::Even, u32::saturating_add)),
    ("scatter_chip_zipf", |bench| skewed(bench, ON_CHIP, Spread::Zipf, u32::saturating_add)),
    ("scatter_chip_hot", |bench| skewed(bench, ON_CHIP, Spread::Hot, u32::saturating_add)),
    ("scatter_chip_few", |bench| skewed(bench, ON_CHIP, Spread::Few, u32::saturating_add)),
    ("scatter_wide_even", |bench| wide(bench, Spread::Even)),
    ("scatter_wide_zipf", |bench| wide(bench, Spread::Zipf)),
    ("scatter_wide_hot", |bench| wide(bench, Spread::Hot)),
    ("scatter_add_2p12", |bench| scatter_add(bench, 1 << 12)),
    ("scatter_add_2p20", |bench| scatter_add(bench, 1 << 20)),
    ("scatter_add_2p24", |bench| scatter_add(bench, 1 << 24)),
    ("histogram_2p12", |bench| histogram(bench, 1 << 12)),
    ("histogram_2p20", |bench| histogram(bench, 1 << 20)),
    ("histogram_2p24", |bench| histogram(bench, 1 << 24)),
    ("top_10", |bench| top(bench, 10, 1)),
    ("top_1024", |bench| top(bench, 1024, 1)),
    ("top_1000000", |bench| top(bench, bench.scaled(1_000_000), 1)),
    ("top_ties", |bench| top(bench, 100, 10_000)),
    ("top_sorted", |bench| top_with_places(bench, true, false)),
    ("top_mapped", |bench| top_with_places(bench, false, true)),
    ("top_mapped_sorted", |bench| top_with_places(bench, true, true)),
];

/// More bins than shared memory holds.
const MANY: u64 = 200_000;
/// So many that it holds them only once.
const ON_CHIP: u64 = 50_000;

#[derive(Clone, Copy)]
enum Spread {
    Even,
    /// The bin of each rank gets about as many items as one over that rank.
    Zipf,
    /// A tenth go to the last bin.
    Hot,
    /// All go to eight bins.
    Few,
}

impl Spread {
    fn indices(self, device: &Device, n: usize, bins: u64) -> impel::Result<DeviceVec<u32>> {
        generate(device, n, move |i| {
            let (first, second) = (splitmix64(i), splitmix64(n as u64 + i));
            let index = match self {
                Self::Zipf => ((1 << (first % 20)) + second % (1 << (first % 20))) * 7919 % bins,
                Self::Hot if first % 10 == 0 => bins - 1,
                Self::Even | Self::Hot => second % bins,
                Self::Few => second % 8 * 7919 % bins,
            };
            index as u32
        })
    }
}

/// The time of a scatter into bins that are zeroed within it, and those bins.
fn timed_scatter<T: Plain + Default>(
    bench: &Bench,
    bins: u64,
    (indices, values): (&DeviceVec<u32>, &DeviceVec<T>),
    op: impl Fn(T, T) -> T + DeviceClosure,
) -> Result<(f64, DeviceVec<T>)> {
    let mut totals = bench.device.zeros(bins as usize)?;
    let timed = bench.time(|| {
        totals.fill(T::default())?;
        indices.iter().zip(values).scatter_reduce_into(&mut totals, op)
    })?;
    Ok((timed.micros, totals))
}

/// The checksum of the bins, from the items alone.
fn checksum_of_sums<T: Element>(
    indices: &DeviceVec<u32>,
    values: &DeviceVec<T>,
    bits: impl Fn(T) -> u64 + DeviceClosure,
) -> Result<u64> {
    let weighted = indices.iter().zip(values).map(move |(bin, value)| (u64::from(bin) + 1).wrapping_mul(bits(value)));
    Ok(weighted.reduce(u64::plus)?.unwrap_or(0))
}

/// A saturating sum stands for any operator that is no single instruction.
fn skewed(bench: &Bench, bins: u64, spread: Spread, op: impl Fn(u32, u32) -> u32 + DeviceClosure) -> Result<Outcome> {
    let (device, n) = (&bench.device, bench.scaled(1 << 24));
    let (indices, values) = (spread.indices(device, n, bins)?, generate(device, n, |i| (i % 7) as u32)?);
    let (micros, totals) = timed_scatter(bench, bins, (&indices, &values), op)?;
    let expected = checksum_of_sums(&indices, &values, u64::from)?;
    Ok(Outcome::new(n, 8 * n, micros, checksum(&totals)?).with_reference(move || expected))
}

fn wide(bench: &Bench, spread: Spread) -> Result<Outcome> {
    let (device, n) = (&bench.device, bench.scaled(1 << 24));
    let (indices, values) = (spread.indices(device, n, MANY)?, generate(device, n, |i| [(i % 7) as u32, 1, 0])?);
    let (micros, totals) = timed_scatter(bench, MANY, (&indices, &values), Item::plus)?;
    let expected = checksum_of_sums(&indices, &values, Item::bits)?;
    Ok(Outcome::new(n, 16 * n, micros, checksum(&totals)?).with_reference(move || expected))
}

/// Six sums for each of six groups, from a column of groups and three of numbers.
fn wide_bins(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const BINS: usize = 6;
    let n = bench.scaled(1 << 26);
    let group = |i: u64| (splitmix64(i) % BINS as u64) as u32;
    let number = |i: u64, column: u64| splitmix64(i) >> (8 + 16 * column) & 0xFF;
    let sums = |a: u64, b: u64, c: u64| [1, a, b, c, a * b, a * b * c];
    let add = |left: [u64; 6], right: [u64; 6]| std::array::from_fn(|k| left[k] + right[k]);

    let column = |column: u64| generate(device, n, move |i| number(i, column));
    let (groups, a, b, c) = (generate(device, n, group)?, column(0)?, column(1)?, column(2)?);
    let mut totals = device.zeros::<[u64; 6]>(BINS)?;
    let timed = bench.time_in_place(
        &mut totals,
        |totals| totals.fill([0; 6]),
        |totals| {
            let rows = (&groups, &a, &b, &c).into_device_iter();
            rows.map(move |(group, a, b, c)| (group, sums(a, b, c))).scatter_reduce_into(totals, add)
        },
    )?;
    let reference = move || {
        let mut totals = [[0; 6]; BINS];
        for i in 0..n as u64 {
            let total = &mut totals[group(i) as usize];
            *total = add(*total, sums(number(i, 0), number(i, 1), number(i, 2)));
        }
        host_checksum(totals.concat())
    };
    Ok(Outcome::new(n, 28 * n, timed.micros, host_checksum(totals.to_vec()?.concat())).with_reference(reference))
}

fn even_indices(bench: &Bench, bins: u64) -> impel::Result<DeviceVec<u32>> {
    generate(&bench.device, bench.scaled(1 << 27), move |i| (splitmix64(i) % bins) as u32)
}

/// The values are small whole numbers, so every order of summing gives the same bits.
fn scatter_add(bench @ Bench { device, .. }: &Bench, bins: u64) -> Result<Outcome> {
    let indices = even_indices(bench, bins)?;
    let (n, mut totals) = (indices.len(), device.zeros::<f32>(bins as usize)?);
    let values = generate(device, n, |i| (1 + i % 7) as f32)?;
    let timed = bench.time_in_place(
        &mut totals,
        |totals| totals.fill(0.0),
        |totals| indices.iter().zip(&values).scatter_reduce_into(totals, |a, b| a + b),
    )?;
    Ok(Outcome::new(n, 8 * n, timed.micros, checksum(&totals)?))
}

/// The counts are allocated and zeroed inside the timing. They have eight bytes, and the peer's have four.
fn histogram(bench: &Bench, bins: u64) -> Result<Outcome> {
    let indices = even_indices(bench, bins)?;
    let timed = bench.time(|| indices.iter().histogram(bins as usize))?;
    let counts = timed.value.iter().map(|count| count as u64).collect()?;
    Ok(Outcome::new(indices.len(), 4 * indices.len(), timed.micros, checksum(&counts)?))
}

/// One item in `one_in` is not zero. The checksum is the sum of the winners' bits, since CUB gives them in no order.
fn top(bench: &Bench, k: usize, one_in: u64) -> Result<Outcome> {
    let n = bench.scaled(1 << 28);
    let x =
        generate(
            &bench.device,
            n,
            move |i| if splitmix64(n as u64 + i).is_multiple_of(one_in) { unit_f32(i) } else { 0.0 },
        )?;
    let timed = bench.time(|| x.iter().top_k(k))?;
    let best = timed.value.to_vec()?;
    let misplaced = best.windows(2).filter(|pair| pair[0] < pair[1]).count();
    let sum = best.into_iter().map(Item::bits).sum::<u64>();
    Ok(Outcome::new(n, 4 * n, timed.micros, sum).with_wrong_items(misplaced))
}

/// The best hundred of random or rising items, as they are stored or after a closure.
fn top_with_places(bench: &Bench, is_sorted: bool, is_mapped: bool) -> Result<Outcome> {
    const K: usize = 100;
    let n = bench.scaled(1 << 28);
    let x = generate(&bench.device, n, move |i| if is_sorted { i as f32 } else { unit_f32(i) })?;
    let timed = bench.time(|| match is_mapped {
        false => x.iter().enumerate().top_k_by_key(K, |item| item.1),
        true => x.iter().map(f32::abs).enumerate().top_k_by_key(K, |item| item.1),
    })?;

    let checksum = |best: Vec<(usize, f32)>| host_checksum(best.into_iter().map(|(i, v)| v.bits() << 32 | i as u64));
    let found = timed.value.to_vec()?;
    let least = found.last().map_or(0.0, |item| item.1);
    let mut expected = x.iter().enumerate().filter(move |item| item.1 >= least).collect()?.to_vec()?;
    expected.sort_by(|a, b| b.1.total_cmp(&a.1));
    expected.truncate(K);
    Ok(Outcome::new(n, 4 * n, timed.micros, checksum(found)).with_reference(move || checksum(expected)))
}
