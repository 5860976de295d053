//! Merges and searches of sorted items.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{checksum, generate, host_checksum, splitmix64},
};
use anyhow::Result;
use impel::prelude::*;

pub const CASES: Cases = &[("merge", merge), ("set_intersection", set_intersection), ("lower_bound", lower_bound)];
pub const CPU_CASES: Cases = &[("cpu_merge", cpu_merge)];

/// One of each four consecutive numbers, so two such lists share a quarter of their items.
fn ascending(device: &Device, n: usize, seed: usize) -> impel::Result<DeviceVec<u32>> {
    generate(device, n, move |i| (4 * i + splitmix64(seed as u64 + i) % 4) as u32)
}

/// Two lists of `n` items in all.
fn halves(device: &Device, n: usize) -> impel::Result<(DeviceVec<u32>, DeviceVec<u32>)> {
    Ok((ascending(device, n / 2, 0)?, ascending(device, n / 2, n / 2)?))
}

fn merge(bench: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 28;
    let ((a, b), mut out) = (halves(&bench.device, N)?, bench.device.zeros::<u32>(N)?);
    let merged = bench.time(|| a.iter().merge(&b).write_to(&mut out))?;
    Ok(Outcome::new(N, 8 * N, merged.micros, checksum(&out)?))
}

fn set_intersection(bench: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 28;
    let ((a, b), mut out) = (halves(&bench.device, N)?, bench.device.zeros::<u32>(N / 2)?);
    let shared = bench.time(|| a.iter().intersection(&b).write_to(&mut out))?;
    Ok(Outcome::new(N, 4 * (N + shared.value), shared.micros, checksum(out.slice(..shared.value)?)?))
}

/// As many queries, in random order, as there are items to search.
fn lower_bound(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 26;
    let (sorted, mut out) = (ascending(device, N, 0)?, device.zeros::<u32>(N)?);
    let queries = generate(device, N, |i| (splitmix64(N as u64 + i) % (4 * N as u64)) as u32)?;
    let found = bench.time(|| queries.iter().lower_bound_in(&sorted).map(|at| at as u32).write_to(&mut out))?;
    Ok(Outcome::new(N, 0, found.micros, checksum(&out)?))
}

fn cpu_merge(bench: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 25;
    let ((a, b), mut out) = (halves(&bench.device, N)?, bench.device.zeros::<u32>(N)?);
    let ours = bench.time(|| a.iter().merge(&b).write_to(&mut out))?;

    let (a, b, mut theirs) = (a.to_vec()?, b.to_vec()?, vec![0; N]);
    let peer = bench.time_peer("loop", || {
        let (mut i, mut j) = (0, 0);
        for slot in &mut theirs {
            let from_a = j == b.len() || (i < a.len() && a[i] <= b[j]);
            *slot = if from_a { a[i] } else { b[j] };
            (i, j) = (i + usize::from(from_a), j + usize::from(!from_a));
        }
    })?;
    Ok(Outcome::new(N, 0, ours.micros, checksum(&out)?).with_row("loop", peer.micros, host_checksum(theirs)))
}
