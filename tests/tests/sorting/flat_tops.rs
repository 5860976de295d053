//! The best items of a whole pipeline, against a stable sort of it.

use crate::tops::{assert_best, input};
use impel::{Error, Result, prelude::*};
use impel_emulator::Options;
use impel_tests::{Kind, Target, assert_same, emulated, everywhere, h, is_chosen};
use std::{
    cmp::Reverse,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// All pipelines of this file that end in it share their sorts.
fn best(items: impl DeviceIterator<Item = (usize, f32)>, k: usize) -> Result<DeviceVec<(usize, f32)>> {
    fn value(item: &(usize, f32)) -> f32 {
        item.1
    }
    items.top_k_by_key(k, value)
}

/// Each of those of `input`, a mountain, whose ends give a poor bar, and rising rows.
fn inputs(device: &Target) -> Vec<Vec<f32>> {
    // The host's sorts take most of the time.
    let len = if device.kind == Kind::Emulator { 12_000 } else { device.long().min(1_200_001) };
    let mountain = (0..len).map(|i| i.min(len - i) as f32).collect();
    let rows = (0..len).map(|i| (i % 512) as f32).collect();
    device.share((0..6).map(|kind| input(device, kind, len + kind)).chain([mountain, rows]))
}

/// The last is so many that all items are sorted.
fn ks(len: usize) -> [usize; 5] {
    [0, 1, 37, len / 40, len / 3]
}

#[test]
fn of_stored_items() {
    everywhere(|device| {
        for items in inputs(device).into_iter().chain(device.few_lengths().into_iter().map(|len| input(device, 0, len)))
        {
            let x = device.upload(&items)?;
            // The host sorts once, since the fewer are the first of the most.
            let k = ks(items.len()).into_iter().max().unwrap();
            let most = best(x.iter().enumerate(), k)?;
            assert_best(&most, &items, &[0, items.len() as u32], k)?;
            let bits =
                |best: &DeviceVec<_>| best.to_vec().map(|best| best.into_iter().map(|(i, v)| (i, f32::to_bits(v))));
            for fewer in ks(items.len()).into_iter().filter(|&fewer| fewer < k) {
                assert_same(&Vec::from_iter(bits(&best(x.iter().enumerate(), fewer)?)?), bits(&most)?.take(fewer));
            }
        }
        Ok(())
    });
}

/// The candidates lie in another order than the items came in.
#[test]
fn ties_go_to_the_first_items_after_a_closure() {
    everywhere(|device| {
        let len = if device.is_slow() { 12_000 } else { 600_000 };
        for (leader, k) in device.share([(40, 3), (300, 5), (2000, 40), (9000, 900), (len - 1, 3)]) {
            let items = device.range(0..len).map(move |i| (i, f32::from(i == leader)));
            let tied = (0..k - 1).map(|i| (i, 0.0));
            assert_same(&best(items, k)?.to_vec()?, [(leader, 1.0)].into_iter().chain(tied));
        }
        Ok(())
    });
}

#[test]
fn closures_run_once_for_each_item() {
    everywhere(|device| {
        for (number, items) in inputs(device).into_iter().enumerate() {
            let (x, mut calls) = (device.upload(&items)?, device.zeros::<u32>(items.len())?);
            // The last keeps fewer than are wanted.
            let cases = [(1, 0), (1, 5), (2, items.len() / 40), (1000, items.len() / 200)];
            for (one_in, k) in cases {
                let is_kept = move |i: usize| h(i + number).is_multiple_of(one_in);
                let kept = x.iter().enumerate().with(calls.as_atomic()).filter(move |&(i, _), calls| {
                    calls[i].fetch_add(1, Relaxed);
                    is_kept(i)
                });
                let found = best(kept, k)?.to_vec()?;
                let (places, kept): (Vec<_>, Vec<_>) = items.iter().enumerate().filter(|&(i, _)| is_kept(i)).unzip();
                let found =
                    Vec::from_iter(found.into_iter().map(|(i, item)| (places.binary_search(&i).unwrap(), item)));
                assert_best(&device.upload(&found)?, &kept, &[0, kept.len() as u32], k)?;
            }
            assert_same(&calls.to_vec()?, vec![cases.len() as u32; items.len()]);
        }
        Ok(())
    });
}

/// Their launches continue each other's look-backs, across the sorts between them and the launches that are halted.
#[test]
fn after_collective_stages() {
    everywhere(|device| {
        let len = if device.kind == Kind::Emulator { 70_000 } else { 3 * device.long() };
        // Rising sums halt every launch, and level ones only the first.
        for (step, k) in device.share([(1, 20), (0, 20), (1, 700)]) {
            let sums = device.range(0..len).map(move |i| step * (i % 2)).inclusive_scan(|a, b| a + b);
            let items = Vec::from_iter((0..len).map(|i| (step * i.div_ceil(2)) as f32));
            let found = device.batch(|| best(sums.map(|sum| sum as f32).enumerate(), k))?;
            assert_best(&found, &items, &[0, len as u32], k)?;
        }

        // The first segment that ends in a span comes late, and must still win its ties.
        let keys = Vec::from_iter((0..len).map(|i| (i + i / 1000) / 3));
        let lengths = Vec::from_iter(keys.chunk_by(usize::eq).map(|run| (run[0], run.len() as f32)));
        let x = device.upload(&keys)?;
        for k in device.share([3, 300, len / 20]) {
            let mut expected = lengths.clone();
            expected.sort_by_key(|run| Reverse(run.1 as u32));
            let found = best(x.iter().map(|key| (key, 1.0)).reduce_by_key(|a, b| a + b), k)?;
            assert_same(&found.to_vec()?, expected.into_iter().take(k));
        }
        Ok(())
    });
}

#[test]
fn large_items_and_keys_that_fail_or_change() {
    everywhere(|device| {
        let len = if device.kind == Kind::Emulator { 3000 } else { 40_000 };
        let rows = Vec::from_iter((0..len).map(|i| [h(i) % 9, h(i + 1) % 9, i as u32].map(u64::from).repeat(3)));
        let mut rows = Vec::from_iter(rows.into_iter().map(|row| <[u64; 9]>::try_from(row).unwrap()));
        let (x, mut calls) = (device.upload(&rows)?, device.zeros::<u32>(1)?);
        let mut least = |fails_at: u64, changes: bool| {
            x.iter().with(calls.as_atomic()).top_k_by_key(30, move |row, calls: &[AtomicU32]| {
                assert!(row[2] != fails_at);
                let drift = if changes { calls[0].fetch_add(1, Relaxed).into() } else { 0 };
                Reverse([drift, row[0], row[1]])
            })
        };
        for fails_at in [0, len as u64 / 2] {
            assert!(matches!(least(fails_at, false), Err(Error::Panic { .. })));
        }
        // No item is as good in the pass as it was in the sample.
        let any = least(u64::MAX, true)?.to_vec()?;
        assert!(any.len() == 30 && any.iter().all(|row| *row == rows[row[2] as usize]));
        rows.sort();
        assert_same(&least(u64::MAX, false)?.to_vec()?, rows.into_iter().take(30));
        Ok(())
    });
}

#[test]
fn no_copy_is_stored() -> Result<()> {
    const LEN: usize = 60_000;
    if is_chosen("emulator") {
        let (device, _) = emulated(Options::default());
        let x = device.upload(&Vec::from_iter((0..LEN).map(|i| i as f32)))?;
        assert_eq!(best(x.iter().enumerate(), 2)?.to_vec()?, [1, 2].map(|i| (LEN - i, (LEN - i) as f32)));
        let mountain = x.iter().enumerate().map(|(i, v)| (i, v.min(LEN as f32 - v)));
        assert_eq!(best(mountain, 2)?.to_vec()?, [LEN / 2, LEN / 2 - 1].map(|i| (i, i as f32)));
        let (own, copy) = (LEN * size_of::<f32>(), LEN * size_of::<(usize, f32)>());
        assert!(device.stats().peak_bytes < own + copy / 3, "{:?}", device.stats());
    }
    Ok(())
}
