//! The sorts, of the groups `sorting` and `cpu`. Each works in place, on an input that is restored outside the timing.

use crate::{
    bench::{Bench, Outcome},
    data::{Item, both, checksum, hashes, host_checksum, offsets_of, runs_of, splitmix64},
};
use anyhow::Result;
use impel::prelude::*;
use rayon::prelude::*;

const CPU_N: usize = 1 << 23;

/// Times a sort of a copy of the input.
pub fn in_place<T: Item>(
    bench: &Bench,
    input: &DeviceVec<T>,
    sort: impl Fn(&mut DeviceVec<T>) -> impel::Result<()>,
) -> Result<Outcome> {
    let (n, mut x) = (input.len(), input.try_clone()?);
    let timed = bench.time_in_place(&mut x, |x| input.iter().write_to(x).map(drop), sort)?;
    Ok(Outcome::new(n, 2 * size_of::<T>() * n, timed.micros, checksum(&x)?))
}

fn of_hashes(bench: &Bench, n: usize, sort: impl Fn(&mut DeviceVec<u32>) -> impel::Result<()>) -> Result<Outcome> {
    in_place(bench, &hashes(&bench.device, n)?, sort)
}

pub fn radix_sort(bench: &Bench) -> Result<Outcome> {
    of_hashes(bench, 1 << 28, |x| x.sort())
}

pub fn sort_pairs(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 27;
    let (keys, values) = (hashes::<u32>(device, N)?, runs_of(device, N, 1)?);
    let mut pairs = (device.zeros::<u32>(N)?, device.zeros::<u32>(N)?);
    let timed = bench.time_in_place(
        &mut pairs,
        |pairs| keys.iter().write_to(&mut pairs.0).and(values.iter().write_to(&mut pairs.1)).map(drop),
        |pairs| pairs.sort_by_key(|&(key, _)| key),
    )?;
    Ok(Outcome::new(N, 16 * N, timed.micros, both(checksum(&pairs.0)?, checksum(&pairs.1)?)))
}

fn by_comparator(x: &mut DeviceVec<u32>) -> impel::Result<()> {
    x.sort_by(u32::cmp)
}

pub fn merge_sort(bench: &Bench) -> Result<Outcome> {
    of_hashes(bench, 1 << 26, by_comparator)
}

/// Segments have from 0 to 1024 items.
pub fn segmented_sort(bench: &Bench) -> Result<Outcome> {
    let (offsets, n) = offsets_of(&bench.device, (1 << 26) / 512, |segment| (splitmix64(segment) % 1025) as u32)?;
    of_hashes(bench, n, |x| x.sort_segments(&offsets))
}

/// Adds the row of a sort in rayon.
fn beside_rayon(bench: &Bench, outcome: Outcome, sort: impl Fn(&mut [u32])) -> Result<Outcome> {
    let input = hashes::<u32>(&bench.device, CPU_N)?.to_vec()?;
    let mut x = input.clone();
    let peer = bench.time_peer_in_place("rayon", &mut x, |x| x.copy_from_slice(&input), |x| sort(x))?;
    Ok(Outcome { bytes: 0, ..outcome }.with_row("rayon", peer.micros, host_checksum(x)))
}

pub fn cpu_sort(bench: &Bench) -> Result<Outcome> {
    beside_rayon(bench, of_hashes(bench, CPU_N, |x| x.sort())?, |x| x.par_sort())
}

pub fn cpu_sort_by(bench: &Bench) -> Result<Outcome> {
    beside_rayon(bench, of_hashes(bench, CPU_N, by_comparator)?, |x| x.par_sort_by(u32::cmp))
}
