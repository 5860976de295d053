//! The group `core`: one case for each parallel primitive.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{Item, both, checksum, generate, hashes, offsets_of, percent, runs_of, splitmix64, unit_f32},
};
use anyhow::Result;
use impel::prelude::*;

const N: usize = 1 << 28;

pub const CASES: Cases = &[
    ("transform", transform),
    ("reduce_u32", reduce_u32),
    ("reduce_f32", reduce_f32),
    ("scan_u32", |bench| scan::<u32>(bench, N)),
    ("scan_u64", |bench| scan::<u64>(bench, N / 2)),
    ("copy_if_50", |bench| copy_if(bench, 50)),
    ("copy_if_1", |bench| copy_if(bench, 1)),
    ("reduce_by_key_1", |bench| reduce_by_key(bench, 1)),
    ("reduce_by_key_16", |bench| reduce_by_key(bench, 16)),
    ("reduce_by_key_4096", |bench| reduce_by_key(bench, 4096)),
    ("scan_by_key_16", |bench| scan_by_key(bench, N, 16)),
    ("gather", gather),
    ("scatter_if", scatter_if),
    ("unique", unique),
    ("segmented_reduce", segmented_reduce),
    ("latency_reduce_1k", |bench| latency_reduce(bench, 1000)),
    ("latency_reduce_1m", |bench| latency_reduce(bench, 1 << 20)),
    ("latency_copy_if_1k", |bench| latency_copy_if(bench, 1000)),
    ("latency_copy_if_1m", |bench| latency_copy_if(bench, 1 << 20)),
];

fn transform(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let (x, y) = (generate(device, N, unit_f32)?, generate(device, N, |i| unit_f32(N as u64 + i))?);
    let mut out = device.zeros(N)?;
    let timed = bench.time(|| x.iter().zip(&y).map(|(x, y)| 2.0 * x + y).write_to(&mut out))?;
    Ok(Outcome::new(N, 12 * N, timed.micros, checksum(&out)?))
}

fn reduce_u32(bench: &Bench) -> Result<Outcome> {
    let x = hashes::<u32>(&bench.device, N)?;
    let sum = bench.time(|| x.iter().reduce(|a, b| a.wrapping_add(b)))?;
    Ok(Outcome::new(N, 4 * N, sum.micros, sum.value.unwrap_or(0)))
}

fn reduce_f32(bench: &Bench) -> Result<Outcome> {
    let x = generate(&bench.device, N, unit_f32)?;
    let sum = bench.time(|| x.iter().reduce(|a, b| a + b))?;
    Ok(Outcome::new(N, 4 * N, sum.micros, format!("{:.6}", sum.value.unwrap_or(0.0))))
}

fn scan<T: Item>(bench @ Bench { device, .. }: &Bench, n: usize) -> Result<Outcome> {
    let (x, mut out) = (hashes::<T>(device, n)?, device.zeros(n)?);
    let timed = bench.time(|| x.iter().inclusive_scan(|a, b| a.plus(b)).write_to(&mut out))?;
    Ok(Outcome::new(n, 2 * size_of::<T>() * n, timed.micros, checksum(&out)?))
}

fn copy_if(bench @ Bench { device, .. }: &Bench, kept: u64) -> Result<Outcome> {
    let (x, mut out) = (hashes::<u32>(device, N)?, device.zeros(N)?);
    let timed = bench.time(|| x.iter().filter(percent(kept)).collect_into(&mut out))?;
    Ok(Outcome::new(N, 4 * (N + out.len()), timed.micros, checksum(&out)?))
}

fn reduce_by_key(bench @ Bench { device, .. }: &Bench, run: usize) -> Result<Outcome> {
    let (keys, values) = (runs_of(device, N, run)?, hashes::<u32>(device, N)?);
    let (mut distinct, mut sums) = (device.zeros(N)?, device.zeros(N)?);
    let runs = bench.time(|| {
        keys.iter().zip(&values).reduce_by_key(|a, b| a.wrapping_add(b)).write_to((&mut distinct, &mut sums))
    })?;
    let sum = both(checksum(distinct.slice(..runs.value)?)?, checksum(sums.slice(..runs.value)?)?);
    Ok(Outcome::new(N, 8 * (N + runs.value), runs.micros, sum))
}

pub fn scan_by_key(bench @ Bench { device, .. }: &Bench, n: usize, run: usize) -> Result<Outcome> {
    let (keys, values, mut out) = (runs_of(device, n, run)?, hashes::<u32>(device, n)?, device.zeros(n)?);
    let timed =
        bench.time(|| keys.iter().zip(&values).inclusive_scan_by_key(|a, b| a.wrapping_add(b)).write_to(&mut out))?;
    Ok(Outcome::new(n, 12 * n, timed.micros, checksum(&out)?))
}

fn gather(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 26;
    let (table, mut out) = (hashes::<u32>(device, N)?, device.zeros(N)?);
    let indices = generate(device, N, |i| (splitmix64(N as u64 + i) % N as u64) as u32)?;
    let timed = bench.time(|| indices.iter().gather_from(&table).write_to(&mut out))?;
    Ok(Outcome::new(N, 12 * N, timed.micros, checksum(&out)?))
}

fn scatter_if(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 26;
    let (x, mut out, keep) = (hashes::<u32>(device, N)?, device.zeros(N)?, percent(50));
    let indices = generate(device, N, |i| (i * 2_654_435_761 % N as u64) as u32)?;
    let timed = bench.time(|| indices.iter().zip(&x).filter(move |(_, x)| keep(x)).scatter_into(&mut out))?;
    Ok(Outcome::new(N, 10 * N, timed.micros, checksum(&out)?))
}

fn unique(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let (x, mut out) = (runs_of(device, N, 4)?, device.zeros(N)?);
    let timed = bench.time(|| x.iter().dedup().collect_into(&mut out))?;
    Ok(Outcome::new(N, 4 * (N + out.len()), timed.micros, checksum(&out)?))
}

pub fn segment_length(segment: u64) -> u32 {
    (splitmix64(segment) % 65) as u32
}

fn segmented_reduce(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let segments = N / 32;
    let (offsets, n) = offsets_of(device, segments, segment_length)?;
    let (x, mut out) = (hashes::<u32>(device, n)?, device.zeros(segments)?);
    let timed = bench.time(|| x.iter().segments(&offsets).reduce_or(0, |a, b| a.wrapping_add(b)).write_to(&mut out))?;
    Ok(Outcome::new(n, 4 * n + 8 * segments, timed.micros, checksum(&out)?))
}

fn latency_reduce(bench: &Bench, n: usize) -> Result<Outcome> {
    let x = hashes::<u32>(&bench.device, n)?;
    let sum = bench.time_latency(|| x.iter().reduce(|a, b| a.wrapping_add(b)))?;
    Ok(Outcome::new(n, 0, sum.micros, sum.value.unwrap_or(0)))
}

fn latency_copy_if(bench @ Bench { device, .. }: &Bench, n: usize) -> Result<Outcome> {
    let (x, mut out) = (hashes::<u32>(device, n)?, device.zeros(n)?);
    let timed = bench.time_latency(|| x.iter().filter(percent(50)).collect_into(&mut out))?;
    Ok(Outcome::new(n, 0, timed.micros, checksum(&out)?))
}
