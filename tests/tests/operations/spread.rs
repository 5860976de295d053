//! Costly items go one to a lane, once each and in order.

use super::costly::{churn, costing};
use impel::{Error, prelude::*};
use impel_tests::{Affine, assert_same};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[test]
fn every_consumer_takes_spread_items() {
    costing(u32::MAX, |device| {
        for len in device.few_lengths() {
            let words = device.rng().words(len + 1);
            let (all, words) = (device.upload(&words)?, &words[1..]);
            let (x, churned) = (all.slice(1..)?, || words.iter().copied().map(churn));
            let is_kept = |word: &u32| churn(*word) & 64 == 0;
            let kept = || words.iter().copied().filter(is_kept);

            assert_same(&x.iter().map(churn).rev().collect()?.to_vec()?, churned().rev());
            let total = x.iter().map(churn).map(Affine::of).reduce(Affine::then)?;
            assert_eq!(total, churned().map(Affine::of).reduce(Affine::then));
            assert_same(&x.iter().filter(is_kept).collect()?.to_vec()?, kept());
            let (yes, no) = x.iter().partition(is_kept)?;
            assert_same(&yes.to_vec()?, kept());
            assert_same(&no.to_vec()?, words.iter().copied().filter(|word| !is_kept(word)));
            let counts = x.iter().map(|word| churn(word) >> 29).histogram(8)?;
            assert_same(&counts.to_vec()?, (0..8).map(|bin| churned().filter(|word| word >> 29 == bin).count()));

            let mut changed = device.upload(words)?;
            changed.retain(is_kept)?;
            changed.iter_mut().for_each(|word| *word = churn(*word))?;
            assert_same(&changed.to_vec()?, kept().map(churn));
        }
        Ok(())
    });
}

#[test]
fn spread_items_run_once_also_in_an_open_pass() {
    costing(u32::MAX, |device| {
        for len in device.few_lengths() {
            let (mut items, mut tally) = (BoundedVec::with_capacity(device, len + 5)?, device.zeros::<u32>(len)?);
            device.range(0..len as u32).collect_bounded(&mut items)?;
            let add = |i: u32, tally: &[AtomicU32]| _ = tally[i as usize].fetch_add(churn(i), Relaxed);
            items.iter().with(tally.as_atomic()).for_each(add)?;
            assert_same(&tally.to_vec()?, (0..len as u32).map(churn));
        }
        Ok(())
    });
}

#[test]
fn a_panic_among_spread_items_is_an_error() {
    costing(u32::MAX, |device| {
        let len = 2305;
        for bad in [0, 31, 1000, len - 1, len] {
            let checked = move |i: u32| churn(i.checked_sub(u32::from(i == bad) * (i + 1)).unwrap());
            match device.range(0..len).map(checked).max() {
                Ok(max) => assert_eq!((bad, max), (len, (0..len).map(churn).max())),
                Err(error) => assert!(bad < len && matches!(error, Error::Panic { .. }), "{error}"),
            }
        }
        Ok(())
    });
}
