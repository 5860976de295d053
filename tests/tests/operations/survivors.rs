//! A costly closure after a filter runs on packed items, once each and in order.

use super::costly::{churn, costing};
use impel::{Error, prelude::*};
use impel_tests::{Affine, Target, assert_same, running};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Enough for packing, and too little for spreading.
const COST: u32 = 100;

/// Lengths, each with the share of 256 that is kept: none, few, about a batch for each round, most, and all.
fn cases(device: &Target) -> Vec<(usize, u32)> {
    let short = [(0, 128), (1, 256), (33, 256), (255, 0), (256, 200)];
    let long = if device.is_slow() { 2305 } else { device.long() };
    short.into_iter().chain([3, 32, 33, 240, 256].into_iter().zip(long..).map(|(kept, len)| (len, kept))).collect()
}

#[test]
fn every_consumer_takes_packed_items() {
    costing(COST, |device| {
        for (len, kept) in cases(device) {
            let words = device.rng().words(len);
            let (x, is_kept) = (device.upload(&words)?, move |word: &u32| word % 256 < kept);
            let costly = |word| Affine::of(churn(word));
            let packed = || x.iter().filter(is_kept).map(costly);
            let expected = || words.iter().copied().filter(is_kept).map(costly);

            assert_same(&packed().collect()?.to_vec()?, expected());
            assert_eq!(packed().reduce(Affine::then)?, expected().reduce(Affine::then));
            // A second filter packs again, and a scan takes only whole rounds.
            let is_even = |item: &Affine| churn(item.shift).is_multiple_of(2);
            let totals = packed().filter(is_even).inclusive_scan(Affine::then).collect()?;
            assert_same(&totals.to_vec()?, running(expected().filter(is_even), Affine::then));
        }
        Ok(())
    });
}

#[test]
fn bytes_and_borrowed_items_are_packed_and_run_once() {
    costing(COST, |device| {
        for (len, kept) in cases(device) {
            let bytes: Vec<_> = device.rng().words(len).into_iter().map(|word| word as u8).collect();
            let (mut x, mut calls) = (device.upload(&bytes)?, device.zeros::<u32>(1)?);
            let (is_kept, costly) = (move |byte: u8| u32::from(byte) < kept, |byte: u8| churn(byte.into()) as u8);
            let expected: Vec<_> = bytes.iter().copied().filter(|&byte| is_kept(byte)).map(costly).collect();

            let counted = move |byte, calls: &[AtomicU32]| (calls[0].fetch_add(1, Relaxed), costly(byte)).1;
            let found = x.iter().filter(move |&byte| is_kept(byte)).with(calls.as_atomic()).map(counted).collect()?;
            assert_eq!(calls.get(0)? as usize, expected.len());
            assert_same(&found.to_vec()?, expected);

            x.iter_mut().filter(move |byte| is_kept(**byte)).for_each(move |byte| *byte = costly(*byte))?;
            assert_same(&x.to_vec()?, bytes.iter().map(|&byte| if is_kept(byte) { costly(byte) } else { byte }));
        }
        Ok(())
    });
}

#[test]
fn totals_that_come_late_stay_in_front_of_packed_ones() {
    costing(COST, |device| {
        for (len, kept) in cases(device) {
            let keys: Vec<_> = (0..len as u32).map(|i| i / (1 + kept / 8)).collect();
            let totals = keys.chunk_by(u32::eq).map(|run| (run[0] / 3, Affine::of(churn(run[0] * run.len() as u32))));
            let totals: Vec<_> = totals.collect();
            let x = device.upload(&keys)?;
            let costly = |(key, sum): (u32, u32)| (key / 3, Affine::of(churn(sum)));
            let packed = || x.iter().zip(&x).reduce_by_key(|a, b| a + b).map(costly);

            assert_same(&packed().collect()?.to_vec()?, totals.iter().copied());
            let join = |run: &[(u32, Affine)]| run.iter().copied().reduce(|a, b| (a.0, a.1.then(b.1))).unwrap();
            let again = packed().reduce_by_key(Affine::then).collect()?;
            assert_same(&again.to_vec()?, totals.chunk_by(|a, b| a.0 == b.0).map(join));
        }
        Ok(())
    });
}

#[test]
fn a_panic_among_packed_items_is_an_error() {
    costing(COST, |device| {
        let kept = || (0..2305u32).filter(|i| i % 3 == 0);
        // In a whole batch, in the last of a span, and in an item that is dropped.
        for bad in [0, 999, 2304, 1000] {
            let checked = move |i: u32| churn(i.checked_sub(u32::from(i == bad) * (i + 1)).unwrap());
            match device.range(0..2305u32).filter(|i| i % 3 == 0).map(checked).collect() {
                Ok(found) if bad == 1000 => assert_same(&found.to_vec()?, kept().map(churn)),
                outcome => assert!(bad != 1000 && matches!(outcome, Err(Error::Panic { .. }))),
            }
        }
        Ok(())
    });
}
