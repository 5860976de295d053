//! Billions of items, and a GPU that has other work. These take a large GPU, and run with `--ignored`.

use impel::{Result, prelude::*};
use impel_tests::{Target, on_gpu};
use rayon::prelude::*;
use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

impel::kernels!();

const LEN: usize = (1 << 32) + (1 << 20) + 77;

/// Item `i` is `i % 251`, so one that is 2^32 places off is wrong.
fn cycle(device: &Device, len: usize) -> Result<DeviceVec<u8>> {
    device.range(0..len).map(|i| (i % 251) as u8).collect()
}

/// What item `i` of a buffer should be. One kernel checks them all.
#[derive(Clone, Copy, Debug)]
enum Rule {
    /// The cycle, from this phase on.
    Cycle(usize),
    /// The cycle of `LEN` items, backwards.
    Mirrored,
    /// The cycle without its zeros.
    NoZeros,
    /// The wrapping sum of the cycle up to and including the item.
    Sums,
    /// The same within each turn of the cycle.
    SumsInTurn,
    Constant(u8),
}

/// The sum of one turn of the cycle.
const TURN: usize = 250 * 251 / 2;

#[track_caller]
fn assert_follows(items: &DeviceVec<u8>, len: usize, rule: Rule) -> Result<()> {
    let expected = move |i: usize| match rule {
        Rule::Cycle(phase) => (i + phase) % 251,
        Rule::Mirrored => (LEN - 1 - i) % 251,
        Rule::NoZeros => i % 250 + 1,
        Rule::Sums => i / 251 * TURN + (i % 251) * (i % 251 + 1) / 2,
        Rule::SumsInTurn => (i % 251) * (i % 251 + 1) / 2,
        Rule::Constant(value) => value.into(),
    } as u8;
    assert_eq!(items.len(), len, "{rule:?}");
    assert_eq!(items.iter().enumerate().position_first(move |(i, item)| item != expected(i))?, None, "{rule:?}");
    // The host looks too, in case the checking kernel shares the fault.
    for i in [0, len / 2, len - 1] {
        assert_eq!(items.get(i)?, expected(i), "{rule:?} at {i}");
    }
    Ok(())
}

#[test]
#[ignore = "takes a large GPU"]
fn lazy_inputs() {
    on_gpu(|device| {
        let kept = device.range(0..(1u64 << 31) + 10).filter(|x| x % (1 << 29) == 5).collect()?;
        assert_eq!(kept.to_vec()?, [5, 536_870_917, 1_073_741_829, 1_610_612_741, 2_147_483_653]);
        assert_eq!(device.range(0..(1u64 << 32) + (1 << 23)).filter(|x| x % 1024 != 0).count()?, 4_299_153_408);
        assert_eq!(device.range(0..(1u64 << 31) - 1).argmax()?, Some((2_147_483_646, 2_147_483_646)));
        Ok(())
    });
}

#[test]
#[ignore = "takes a large GPU"]
fn stored_inputs() {
    // One after another, so that their memory does not add up.
    for case in [bytes_past_32_bits, copies_and_searches, scans, compactions, segments, rows, scattered] {
        on_gpu(case);
    }
}

fn bytes_past_32_bits(device: &Target) -> Result<()> {
    let x = device.range(0..(1u32 << 30) + 1000).collect()?;
    let y = x.iter().map(|x| 3 * x + 1).collect()?;
    assert_eq!(y.get(1 << 30)?, 3_221_225_473);
    assert_eq!(y.iter().map(u64::from).sum()?, 1_729_385_477_600_371_052);
    Ok(())
}

fn copies_and_searches(device: &Target) -> Result<()> {
    let mut x = cycle(device, LEN)?;
    assert_follows(&x.try_clone()?, LEN, Rule::Cycle(0))?;
    assert_follows(&x.slice(3..)?.iter().collect()?, LEN - 3, Rule::Cycle(3))?;
    x.reverse()?;
    assert_follows(&x, LEN, Rule::Mirrored)?;
    x.slice_mut(LEN - 9..LEN - 7)?.copy_from(&[255, 255])?;
    assert_eq!(x.iter().argmax()?, Some((LEN - 9, 255)));
    Ok(())
}

fn scans(device: &Target) -> Result<()> {
    let mut x = cycle(device, LEN)?;
    let in_turn = x.iter().chunks(251).inclusive_scan(u8::wrapping_add).collect()?;
    assert_follows(&in_turn, LEN, Rule::SumsInTurn)?;
    x.inclusive_scan_in_place(u8::wrapping_add)?;
    assert_follows(&x, LEN, Rule::Sums)
}

fn compactions(device: &Target) -> Result<()> {
    // Long enough for the outputs to pass 2^32 too.
    let (len, turns) = (251 * 17_200_000, 17_200_000);
    let mut x = cycle(device, len)?;
    assert_follows(&x.iter().filter(|&item| item != 0).collect()?, len - turns, Rule::NoZeros)?;
    let (zeros, rest) = x.iter().partition(|&item| item == 0)?;
    assert_follows(&zeros, turns, Rule::Constant(0))?;
    assert_follows(&rest, len - turns, Rule::NoZeros)?;
    x.retain(|&item| item != 0)?;
    assert_follows(&x, len - turns, Rule::NoZeros)
}

fn segments(device: &Target) -> Result<()> {
    let turns = 17_200_000;
    let x = cycle(device, 251 * turns)?;
    let rises = x.iter().chunk_by(|a, b| a < b).reduce(u8::wrapping_add).collect()?;
    assert_follows(&rises, turns, Rule::Constant(TURN as u8))?;
    let offsets = device.upload(&[0, 251, 251, 251 * turns - 2, 251 * turns])?;
    let totals = x.iter().segments(&offsets).map(usize::from).reduce_or(7, |a, b| a + b).collect()?;
    assert_eq!(totals.to_vec()?, [TURN, 7, (turns - 1) * TURN - 499, 499]);
    let rows = device.upload(&[(0, 5), (5, 5), (5, LEN - 3), (LEN - 3, LEN)])?;
    let expanded = rows.iter().expand(|(start, end)| start..end).map(|(_, i)| i).gather_from(&x).collect()?;
    assert_follows(&expanded, LEN, Rule::Cycle(0))
}

fn rows(device: &Target) -> Result<()> {
    let turns = 17_200_000;
    let (len, x) = (251 * turns, cycle(device, 251 * turns)?);
    assert_follows(&x.iter().chunks(251).reduce(u8::wrapping_add).collect()?, turns, Rule::Constant(TURN as u8))?;
    // Rows for a block, for a cluster, and for no chip. Each has the whole cycle.
    for width in [251, 251 * 400, 251 * 100_000] {
        let rows = x.iter().chunks(width).zip_total(|item| item, u8::max).map(|(item, most)| item ^ most ^ 250);
        assert_follows(&rows.flatten().collect()?, len, Rule::Cycle(0))?;
    }
    let positions = x.iter().chunk_by(|a, b| a < b).enumerate().map(|(position, _)| position as u8);
    assert_follows(&positions.flatten().collect()?, len, Rule::Cycle(0))
}

fn scattered(device: &Target) -> Result<()> {
    let (x, mut y) = (cycle(device, LEN)?, cycle(device, LEN)?);
    device.range(0..LEN).rev().zip(&x).scatter_into(&mut y)?;
    assert_follows(&y, LEN, Rule::Mirrored)?;
    y.iter_mut().zip(x.iter().rev()).for_each(|(y, x)| *y ^= x)?;
    assert_follows(&y, LEN, Rule::Constant(0))
}

#[test]
#[ignore = "takes a large GPU"]
fn look_backs_finish_beside_other_work() {
    on_gpu(|device| {
        let (len, turns, is_done) = (251 << 18, 1 << 18, AtomicBool::new(false));
        let look_back = |device: &Device| {
            let mut x = cycle(device, len)?;
            assert_follows(&x.iter().filter(|&item| item != 0).collect()?, len - turns, Rule::NoZeros)?;
            x.inclusive_scan_in_place(u8::wrapping_add)?;
            assert_follows(&x, len, Rule::Sums)
        };
        // Blocks that hold their multiprocessors for long, on a stream of their own.
        let hog = |device: &Device| {
            let slow = |i: u32| (0..20_000).fold(i, |state, _| state.wrapping_mul(state) ^ i);
            device.range(0..1 << 22).map(slow).reduce(u32::wrapping_add).map(drop)
        };
        let until_done = |job: &dyn Fn(&Device) -> Result<()>| {
            let other = device.sibling().unwrap();
            while !is_done.load(Relaxed) {
                job(&other).unwrap();
            }
        };
        hog(device)?;
        thread::scope(|scope| {
            scope.spawn(|| until_done(&hog));
            scope.spawn(|| until_done(&look_back));
            let outcome = scope.spawn(|| (0..30).try_for_each(|_| look_back(device))).join();
            is_done.store(true, Relaxed);
            outcome.unwrap()
        })
    });
}

#[test]
#[ignore = "takes a GPU with 24 GB"]
fn the_best_of_five_billion_with_their_positions() {
    on_gpu(|device| {
        const ITEMS: usize = 5_000_000_000;
        const PEAKS: [usize; 4] = [ITEMS - 1, 1 << 32, 7, (1 << 32) + 7];
        // All but the peaks rise slowly, in long ties.
        let item = |i: usize| if PEAKS.contains(&i) { 1e6 } else { (i / 1_000_000) as f32 };
        let x = device.range(0..ITEMS).map(item).collect()?;
        let places = [7, 1 << 32, (1 << 32) + 7, ITEMS - 1].into_iter().chain(ITEMS - 1_000_000..).take(10);
        let expected = Vec::from_iter(places.map(|i| (i, item(i))));
        assert_eq!(x.iter().enumerate().top_k_by_key(10, |item| item.1)?.to_vec()?, expected);
        // After a closure it goes part by part.
        assert_eq!(x.iter().map(f32::abs).enumerate().top_k_by_key(10, |item| item.1)?.to_vec()?, expected);
        assert!(device.stats().peak_bytes < ITEMS * size_of::<f32>() + (1 << 30), "{:?}", device.stats());
        Ok(())
    });
}

#[test]
#[ignore = "takes a GPU, and 96 GiB on the host"]
fn more_than_the_gpu_holds_passes_through_it() {
    on_gpu(|device| {
        const ITEMS: usize = (96 << 30) / size_of::<u64>();
        let (host, mut total) = ((0..ITEMS).into_par_iter().map(|i| i as u64).collect::<Vec<_>>(), 0);
        device.for_each_chunk(&host, 1 << 26, |_, chunk| {
            total += u128::from(chunk.iter().sum()?);
            Ok(())
        })?;
        assert_eq!(total, ITEMS as u128 * (ITEMS as u128 - 1) / 2);
        assert!(device.stats().peak_bytes < 2 << 30, "{:?}", device.stats());
        Ok(())
    });
}
