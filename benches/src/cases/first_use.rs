//! The group `first_use`: the first run of a pipeline, in which the driver compiles its kernels.
//!
//! Each case has closures of its own, so no other has loaded its kernels. Making the input has started the driver's
//! compiler, which a process does once.

use super::Cases;
use crate::{
    bench::{Bench, Effort, Outcome},
    data::{Item, checksum, hashes, host_checksum, host_scan},
};
use anyhow::Result;
use impel::prelude::*;

const N: usize = 1 << 20;

pub const CASES: Cases = &[
    ("first_use_transform", |bench| {
        first(bench, |x| x.iter().map(|x| !x).collect(), |x| x.iter().map(|x| !x).collect())
    }),
    ("first_use_reduce", |bench| {
        let reduce = |x: &DeviceVec<u32>| x.device().upload(x.iter().reduce(|a, b| a ^ b)?.as_slice());
        first(bench, reduce, |x| vec![x.iter().fold(0, |a, b| a ^ b)])
    }),
    ("first_use_scan", |bench| {
        let expected = |x: &[u32]| host_scan(x.iter().copied(), |a, b| a ^ b).collect();
        first(bench, |x| x.iter().inclusive_scan(|a, b| a ^ b).collect(), expected)
    }),
    ("first_use_copy_if", |bench| {
        first(
            bench,
            |x| x.iter().filter(|&x| x < 1 << 31).collect(),
            |x| x.iter().copied().filter(|&x| x < 1 << 31).collect(),
        )
    }),
    ("first_use_reduce_by_key", |bench| {
        let expected =
            |x: &[u32]| x.chunk_by(|a, b| a % 2 == b % 2).filter_map(|run| run.iter().copied().max()).collect();
        first(
            bench,
            |x| x.iter().map(|x| (x % 2, x)).reduce_by_key(|a, b| a.max(b)).map(|(_, max)| max).collect(),
            expected,
        )
    }),
    ("first_use_expand", |bench| {
        let expected = |x: &[u32]| x.iter().flat_map(|&x| (0..x % 4).map(move |k| x ^ k)).collect();
        first(bench, |x| x.iter().expand(|x| 0..x % 4).map(|(x, k)| x ^ k).collect(), expected)
    }),
];

fn first(
    &Bench { ref device, name, .. }: &Bench,
    pipeline: fn(&DeviceVec<u32>) -> impel::Result<DeviceVec<u32>>,
    expected: fn(&[u32]) -> Vec<u32>,
) -> Result<Outcome> {
    let x = hashes(device, N)?;
    let once = Bench { device: device.clone(), name, effort: &Effort::Once, shrink: 1 };
    let out = once.time_with_wait(|| pipeline(&x))?;
    let reference = move || host_checksum(expected(&(0..N as u64).map(u32::hashed).collect::<Vec<_>>()));
    Ok(Outcome::new(N, 0, out.micros, checksum(&out.value)?).with_reference(reference))
}
