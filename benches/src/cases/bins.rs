//! Histograms and scatters that reduce.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{Item, checksum, generate, hashes, host_checksum, splitmix64},
};
use anyhow::Result;
use impel::prelude::*;

const N: usize = 1 << 28;

pub const CASES: Cases = &[("histogram", bytes)];
pub const CPU_CASES: Cases = &[("cpu_histogram", cpu_histogram), ("cpu_scatter_reduce", cpu_scatter_reduce)];
pub const CLIFFS: Cases = &[
    ("histogram_256", |bench| histogram(bench, Indices::uniform(256))),
    ("histogram_50000", |bench| histogram(bench, Indices::uniform(50_000))),
    ("histogram_same", |bench| histogram(bench, Indices::SAME)),
    ("scatter_reduce_256", |bench| scatter_reduce(bench, Indices::uniform(256))),
    ("scatter_reduce_50000", |bench| scatter_reduce(bench, Indices::uniform(50_000))),
    ("scatter_reduce_same", |bench| scatter_reduce(bench, Indices::SAME)),
];

/// Random indices into the last `used` of some bins.
#[derive(Clone, Copy)]
struct Indices {
    bins: usize,
    used: usize,
}

impl Indices {
    /// So many bins leave no room for replicas, which is the hard case for equal indices.
    const SAME: Self = Self { bins: 50_000, used: 1 };

    fn uniform(bins: usize) -> Self {
        Self { bins, used: bins }
    }

    fn at(self, i: u64) -> u32 {
        (self.bins - 1) as u32 - (((splitmix64(i) >> 32) * self.used as u64) >> 32) as u32
    }

    fn stored(self, device: &Device, n: usize) -> impel::Result<DeviceVec<u32>> {
        generate(device, n, move |i| self.at(i))
    }

    /// The checksum of the bins, if item `i` adds `value(i)` to its own.
    fn reference<T: Item>(self, value: impl Fn(u64) -> T) -> u64 {
        let mut totals = vec![T::default(); self.bins];
        for i in 0..N as u64 {
            let total = &mut totals[self.at(i) as usize];
            *total = total.plus(value(i));
        }
        host_checksum(totals)
    }
}

pub(super) fn counts_checksum(counts: &DeviceVec<usize>) -> Result<u64> {
    Ok(host_checksum(counts.to_vec()?.into_iter().map(|count| count as u64)))
}

/// The counts are allocated and zeroed inside the timing, and the host waits to learn that every index was in range.
fn bytes(bench: &Bench) -> Result<Outcome> {
    let x = hashes::<u8>(&bench.device, N)?;
    let counts = bench.time(|| x.iter().histogram(256))?;
    Ok(Outcome::new(N, N, counts.micros, counts_checksum(&counts.value)?))
}

fn histogram(bench: &Bench, indices: Indices) -> Result<Outcome> {
    let x = indices.stored(&bench.device, N)?;
    let counts = bench.time(|| x.iter().histogram(indices.bins))?;
    let outcome = Outcome::new(N, 4 * N, counts.micros, counts_checksum(&counts.value)?);
    Ok(outcome.with_reference(move || indices.reference(|_| 1u64)))
}

/// The time, and the checksum of the bins.
fn timed_scatter_reduce(bench: &Bench, bins: usize, x: &DeviceVec<u32>, values: &DeviceVec<u32>) -> Result<(f64, u64)> {
    let mut totals = bench.device.zeros::<u32>(bins)?;
    let timed = bench.time_in_place(
        &mut totals,
        |totals| totals.fill(0),
        |totals| x.iter().zip(values).scatter_reduce_into(totals, u32::wrapping_add),
    )?;
    Ok((timed.micros, checksum(&totals)?))
}

fn scatter_reduce(bench @ Bench { device, .. }: &Bench, indices: Indices) -> Result<Outcome> {
    let (micros, sum) = timed_scatter_reduce(bench, indices.bins, &indices.stored(device, N)?, &hashes(device, N)?)?;
    Ok(Outcome::new(N, 8 * N, micros, sum).with_reference(move || indices.reference(u32::hashed)))
}

fn cpu_histogram(bench: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 26;
    let x = hashes::<u8>(&bench.device, N)?;
    let ours = bench.time(|| x.iter().histogram(256))?;

    let x = x.to_vec()?;
    let peer = bench.time_peer("loop", || {
        let mut counts = [0u64; 256];
        x.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        counts
    })?;
    let outcome = Outcome::new(N, 0, ours.micros, counts_checksum(&ours.value)?);
    Ok(outcome.with_row("loop", peer.micros, host_checksum(peer.value)))
}

fn cpu_scatter_reduce(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 25;
    let indices = Indices::uniform(50_000);
    let (x, values) = (indices.stored(device, N)?, hashes::<u32>(device, N)?);
    let (micros, sum) = timed_scatter_reduce(bench, indices.bins, &x, &values)?;

    let (x, values) = (x.to_vec()?, values.to_vec()?);
    let peer = bench.time_peer("loop", || {
        let mut totals = vec![0u32; indices.bins];
        x.iter().zip(&values).for_each(|(&bin, &value)| totals[bin as usize] = totals[bin as usize].plus(value));
        totals
    })?;
    Ok(Outcome::new(N, 0, micros, sum).with_row("loop", peer.micros, host_checksum(peer.value)))
}
