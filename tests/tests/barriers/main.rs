//! Takes each barrier and fence out of the kernels in turn, and demands that the emulator notices.

mod matrices;
mod rows;
mod sorts;

use impel::{Result, prelude::*};
use impel_emulator::{Options, Schedule};
use impel_tests::{Affine, Rng, emulated};
use include_dir::{Dir, include_dir};
use std::{
    collections::BTreeSet,
    fmt::Debug,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// A file and a line.
type Site = (String, u32);

/// Runs a pipeline, and describes its result. Other tests check that result.
type Call = fn(&Device) -> Result<String>;

/// With those of the other files they reach every site.
const CALLS: &[Call] = &[
    |device| Ok(format!("{:?}", words(device, 600)?.iter().inclusive_scan(u32::wrapping_add).reduce(u32::max)?)),
    |device| describe(words(device, 1100)?.iter().partition(|word| word % 2 == 0)?.1),
    |device| describe(words(device, 1100)?.iter().chunk_by(u32::lt).reduce(u32::max).collect()?),
    |device| describe(words(device, 1101)?.iter().segments(&offsets(device, 1101)?).reduce_or(0, u32::max).collect()?),
    |device| describe(words(device, 1101)?.iter().segments(&offsets(device, 1101)?).first().collect()?),
    |device| describe(words(device, 600)?.iter().map(|word| word % 50).histogram(50)?),
    |device| {
        let items = words(device, 600)?;
        let add = |x: &mut DeviceVec<u32>| {
            items.iter().map(|word| (word % 50, word)).scatter_reduce_into(x, u32::wrapping_add)
        };
        // Few bins lie in a table, and many go through a cache.
        Ok(changed(device, 50, add)? + &changed(device, 5000, add)?)
    },
    // More keys than the tables hold, each in several warps.
    |device| {
        let mut sums =
            words(device, 9000)?.iter().map(|word| (word % 1500, word)).group_reduce(u32::wrapping_add)?.to_vec()?;
        sums.sort();
        Ok(format!("{sums:?}"))
    },
    |device| describe(device.range(0..900u32).step_by(2).merge(device.range(0..700)).collect()?),
    |device| describe(device.range(0..900u32).step_by(2).union(device.range(0..700)).collect()?),
    // Spans with marks in two words of each lane.
    |device| describe(device.range(0..2561u32).filter(|i| i % 7 != 0).collect()?),
    // The tiles of the second group write over what those of the first have read.
    |device| changed(device, 20_000, |x| x.retain(|word| word % 9 != 0)),
    // Open passes of several laps, with and without barriers of their own.
    |device| {
        let mut kept = BoundedVec::with_capacity(device, 20_000)?;
        device
            .range(0..9u32)
            .expand(|_| 0..2000u32)
            .map(|(_, i)| i)
            .filter(|i| i % 3 == 0)
            .collect_bounded(&mut kept)?;
        kept.iter().for_each(drop)?;
        Ok(format!("{:?}", kept.to_vec()?))
    },
    // Teams of two warps that share their rows.
    |device| {
        let mut out = device.zeros(300)?;
        device.range(0..100u32).expand(|row| 3 * row..3 * row + 3).map(|(row, i)| (i, row)).scatter_into(&mut out)?;
        describe(out)
    },
    // A block that takes a whole lap alone sees its own posts, which could then arrive after those of the next lap.
    |device| {
        let (mut items, mut total) = (BoundedVec::with_capacity(device, 50_000)?, device.upload(&[Affine::of(0)])?);
        device.range(0..50_000u32).collect_bounded(&mut items)?;
        (0..8).try_for_each(|_| items.iter().map(Affine::of).reduce_into(&mut total, Affine::of(0), Affine::then))?;
        describe(total)
    },
];

fn describe<T: Element + Debug>(items: DeviceVec<T>) -> Result<String> {
    Ok(format!("{:?}", items.to_vec()?))
}

fn changed(device: &Device, len: usize, change: impl Fn(&mut DeviceVec<u32>) -> Result<()>) -> Result<String> {
    let mut x = words(device, len)?;
    change(&mut x)?;
    describe(x)
}

fn words(device: &Device, len: usize) -> Result<DeviceVec<u32>> {
    device.upload(&Rng::new(1).words(len))
}

fn offsets(device: &Device, len: u32) -> Result<DeviceVec<u32>> {
    device.upload(&(0..len / 2).step_by(7).chain([len]).collect::<Vec<_>>())
}

/// It is part of the program, which may run where the source is not.
static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../crates/impel-kernels/src");

/// Adds the barriers and fences in the source files under a folder of the kernels.
fn find_sites(folder: &Dir, sites: &mut BTreeSet<Site>) {
    folder.dirs().for_each(|inner| find_sites(inner, sites));
    for file in folder.files() {
        for (number, line) in (1..).zip(file.contents_utf8().unwrap().lines()) {
            if [".sync_block()", ".sync_warp()", ".fence()"].iter().any(|call| line.contains(call)) {
                sites.insert((format!("crates/impel-kernels/src/{}", file.path().display()), number));
            }
        }
    }
}

#[test]
fn every_barrier_and_fence_is_needed() -> Result<()> {
    let options = Options { device_races: true, ..Options::default() };
    let mut unproven = BTreeSet::new();
    find_sites(&KERNELS, &mut unproven);
    // The first orders the accesses of closures, which the emulator does not see. The second is there for speed.
    unproven.retain(|(file, _)| !file.ends_with("feed/survivors.rs") && !file.ends_with("matrix/scan.rs"));
    assert!(!unproven.is_empty());

    let mut reached = BTreeSet::new();
    for call in [CALLS, matrices::CALLS, rows::CALLS, sorts::CALLS].concat() {
        let (device, emulator) = emulated(options.clone());
        let expected = call(&device)?;
        for site in emulator.sites() {
            // The emulator finds no race between an atomic and a read, which shows only in the result.
            let is_noticed = |schedule| {
                let (device, _) = emulated(Options { skip_site: Some(site.clone()), schedule, ..options.clone() });
                !catch_unwind(AssertUnwindSafe(|| call(&device))).is_ok_and(|found| found.as_ref() == Ok(&expected))
            };
            if unproven.contains(&site) && Schedule::ALL.into_iter().any(is_noticed) {
                unproven.remove(&site);
            }
            reached.insert(site);
        }
    }
    let (unnoticed, unreached): (Vec<_>, Vec<_>) = unproven.into_iter().partition(|site| reached.contains(site));
    assert!(unnoticed.is_empty() && unreached.is_empty(), "not missed: {unnoticed:?}\nnot reached: {unreached:?}");
    Ok(())
}
