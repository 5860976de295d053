//! The group `sizes`: primitives on middling inputs, where launching and waiting take much of the time.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{checksum, generate, splitmix64},
};
use anyhow::Result;
use impel::prelude::*;

pub const CASES: Cases = &[
    ("scan_2p16", |bench| scan(bench, 1 << 16)),
    ("scan_2p20", |bench| scan(bench, 1 << 20)),
    ("scan_2p22", |bench| scan(bench, 1 << 22)),
    ("scan_2p24", |bench| scan(bench, 1 << 24)),
    ("reduce_2p16", |bench| reduce(bench, 1 << 16)),
    ("reduce_2p20", |bench| reduce(bench, 1 << 20)),
    ("reduce_2p22", |bench| reduce(bench, 1 << 22)),
    ("reduce_2p24", |bench| reduce(bench, 1 << 24)),
    ("copy_if_2p16", |bench| copy_if(bench, 1 << 16)),
    ("copy_if_2p20", |bench| copy_if(bench, 1 << 20)),
    ("copy_if_2p22", |bench| copy_if(bench, 1 << 22)),
    ("copy_if_2p24", |bench| copy_if(bench, 1 << 24)),
];

fn input(device: &Device, n: usize) -> impel::Result<DeviceVec<u32>> {
    generate(device, n, |i| (splitmix64(i) & 255) as u32)
}

fn scan(bench @ Bench { device, .. }: &Bench, n: usize) -> Result<Outcome> {
    let (x, mut out) = (input(device, n)?, device.zeros(n)?);
    let timed = bench.time_with_wait(|| x.iter().inclusive_scan(|a, b| a + b).write_to(&mut out))?;
    Ok(Outcome::new(n, 0, timed.micros, checksum(&out)?))
}

fn reduce(bench: &Bench, n: usize) -> Result<Outcome> {
    let x = input(&bench.device, n)?;
    let sum = bench.time_with_wait(|| x.iter().sum())?;
    Ok(Outcome::new(n, 0, sum.micros, sum.value))
}

fn copy_if(bench @ Bench { device, .. }: &Bench, n: usize) -> Result<Outcome> {
    let (x, mut out) = (input(device, n)?, device.zeros(n)?);
    let timed = bench.time_with_wait(|| x.iter().filter(|&v| v % 2 == 1).collect_into(&mut out))?;
    Ok(Outcome::new(n, 0, timed.micros, checksum(&out)?))
}
