//! The group `cpu`: the CPU back end beside the same job written in rayon, or as a plain loop.

use super::{Cases, primitives::segment_length, sorts};
use crate::{
    bench::{Bench, Outcome},
    data::{both, checksum, generate, hashes, host_checksum, offsets_of, percent, runs_of, unit_f32},
};
use anyhow::Result;
use impel::prelude::*;
use rayon::prelude::*;

const N: usize = 1 << 25;

pub const CASES: Cases = &[
    ("cpu_map", map),
    ("cpu_reduce", reduce),
    ("cpu_filter", filter),
    ("cpu_scan", scan),
    ("cpu_reduce_by_key", reduce_by_key),
    ("cpu_segments", segments),
    ("cpu_sort", sorts::cpu_sort),
    ("cpu_sort_by", sorts::cpu_sort_by),
];

fn map(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let (x, y) = (generate(device, N, unit_f32)?, generate(device, N, |i| unit_f32(N as u64 + i))?);
    let mut out = device.zeros(N)?;
    let ours = bench.time(|| x.iter().zip(&y).map(|(x, y)| 2.0 * x + y).collect_into(&mut out))?;

    let (x, y, mut theirs) = (x.to_vec()?, y.to_vec()?, vec![0.0; N]);
    let peer =
        bench.time_peer("rayon", || x.par_iter().zip(&y).map(|(x, y)| 2.0 * x + y).collect_into_vec(&mut theirs))?;
    Ok(Outcome::new(N, 0, ours.micros, checksum(&out)?).with_row("rayon", peer.micros, host_checksum(theirs)))
}

fn reduce(bench: &Bench) -> Result<Outcome> {
    let x = hashes::<u32>(&bench.device, N)?;
    let ours = bench.time(|| x.iter().reduce(|a, b| a.wrapping_add(b)))?;

    let x = x.to_vec()?;
    let peer = bench.time_peer("rayon", || x.par_iter().copied().reduce(|| 0, u32::wrapping_add))?;
    Ok(Outcome::new(N, 0, ours.micros, ours.value.unwrap_or(0)).with_row("rayon", peer.micros, peer.value))
}

fn filter(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let (x, mut out) = (hashes::<u32>(device, N)?, device.zeros(N)?);
    let ours = bench.time(|| x.iter().filter(percent(50)).collect_into(&mut out))?;

    let (x, mut theirs) = (x.to_vec()?, vec![0; N]);
    let peer = bench.time_peer("rayon", || filter_in_rayon(&x, percent(50), &mut theirs))?;
    theirs.truncate(peer.value);
    Ok(Outcome::new(N, 0, ours.micros, checksum(&out)?).with_row("rayon", peer.micros, host_checksum(theirs)))
}

/// Returns how many items it kept. rayon's own `filter` allocates on every call, so this counts first, and then packs
/// each chunk into its part of `out`, with no branch on the test.
fn filter_in_rayon(x: &[u32], keep: impl Fn(&u32) -> bool + Sync, mut out: &mut [u32]) -> usize {
    let chunks = x.par_chunks(1 << 16);
    let counts: Vec<usize> = chunks.clone().map(|chunk| chunk.iter().filter(|item| keep(item)).count()).collect();
    let parts: Vec<_> = counts.iter().map(|&count| out.split_off_mut(..count).expect("room for all")).collect();
    chunks.zip(parts).for_each(|(chunk, part)| {
        let mut kept = 0;
        for item in chunk {
            let Some(slot) = part.get_mut(kept) else { break };
            *slot = *item;
            kept += usize::from(keep(item));
        }
    });
    counts.iter().sum()
}

fn scan(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let (x, mut out) = (hashes::<u32>(device, N)?, device.zeros(N)?);
    let ours = bench.time(|| x.iter().inclusive_scan(|a, b| a.wrapping_add(b)).write_to(&mut out))?;

    let (x, mut theirs) = (x.to_vec()?, vec![0; N]);
    let peer = bench.time_peer("loop", || {
        let mut total = 0u32;
        for (&x, out) in x.iter().zip(&mut theirs) {
            total = total.wrapping_add(x);
            *out = total;
        }
    })?;
    Ok(Outcome::new(N, 0, ours.micros, checksum(&out)?).with_row("loop", peer.micros, host_checksum(theirs)))
}

fn reduce_by_key(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const RUN: usize = 16;
    let (keys, values) = (runs_of(device, N, RUN)?, hashes::<u32>(device, N)?);
    let (mut distinct, mut sums) = (device.zeros(N / RUN)?, device.zeros(N / RUN)?);
    let ours = bench.time(|| {
        keys.iter().zip(&values).reduce_by_key(|a, b| a.wrapping_add(b)).write_to((&mut distinct, &mut sums))
    })?;
    let outcome = Outcome::new(N, 0, ours.micros, both(checksum(&distinct)?, checksum(&sums)?));

    let (keys, values, mut runs) = (keys.to_vec()?, values.to_vec()?, Vec::with_capacity(N / RUN));
    let peer = bench.time_peer("loop", || {
        runs.clear();
        let mut run = (keys[0], 0u32);
        for (&key, &value) in keys.iter().zip(&values) {
            if key != run.0 {
                runs.push(run);
                run = (key, 0);
            }
            run.1 = run.1.wrapping_add(value);
        }
        runs.push(run);
    })?;
    let sum = both(host_checksum(runs.iter().map(|run| run.0)), host_checksum(runs.iter().map(|run| run.1)));
    Ok(outcome.with_row("loop", peer.micros, sum))
}

fn segments(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const SEGMENTS: usize = N / 32;
    let (offsets, n) = offsets_of(device, SEGMENTS, segment_length)?;
    let (x, mut out) = (hashes::<u32>(device, n)?, device.zeros(SEGMENTS)?);
    let ours = bench.time(|| x.iter().segments(&offsets).reduce_or(0, |a, b| a.wrapping_add(b)).write_to(&mut out))?;

    let (x, offsets, mut theirs) = (x.to_vec()?, offsets.to_vec()?, vec![0; SEGMENTS]);
    let sum = |(ends, out): (&[u32], &mut u32)| {
        *out = x[ends[0] as usize..ends[1] as usize].iter().copied().fold(0, u32::wrapping_add);
    };
    let peer = bench.time_peer("loop", || offsets.windows(2).zip(&mut theirs).for_each(sum))?;
    let outcome = Outcome::new(n, 0, ours.micros, checksum(&out)?).with_row("loop", peer.micros, host_checksum(theirs));

    let mut theirs = vec![0; SEGMENTS];
    let peer = bench.time_peer("rayon", || offsets.par_windows(2).zip(&mut theirs).for_each(sum))?;
    Ok(outcome.with_row("rayon", peer.micros, host_checksum(theirs)))
}
