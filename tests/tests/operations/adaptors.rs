//! The stages that move items to new positions.

use impel::prelude::*;
use impel_tests::{assert_same, everywhere};
use std::iter;

#[test]
fn windows_and_mirrors() {
    everywhere(|device| {
        let mut rng = device.rng();
        for len in device.few_lengths() {
            let words = rng.words(len);
            let x = device.upload(&words)?;
            for (skip, take) in [(0, usize::MAX), (rng.below(16), len - len / 9), (len + 1, 5), (usize::MAX, 0)] {
                let found = x.iter().enumerate().skip(skip).rev().take(take).enumerate().collect()?;
                let expected = words.iter().copied().enumerate().skip(skip).rev().take(take).enumerate();
                assert_same(&found.to_vec()?, expected);
            }
        }
        Ok(())
    });
}

#[test]
fn strides_chains_and_repeats() {
    everywhere(|device| {
        for len in device.few_lengths() {
            let words = device.rng().words(len);
            let x = device.upload(&words)?;
            for (step, each, times) in [(1, 1, 1), (7, 3, 2), (usize::MAX, 33, 5), (2, 0, 4), (3, 2, 0)] {
                let once = x.iter().chain(device.range(5..9)).step_by(step).chain(device.repeat(1, 2));
                let found = once.repeat_each(each).tile(times).collect()?;
                let once = words.iter().copied().chain(5..9).step_by(step).chain([1, 1]);
                let expected: Vec<_> = once.flat_map(|item| iter::repeat_n(item, each)).collect();
                assert_same(&found.to_vec()?, expected.repeat(times));
            }
        }
        Ok(())
    });
}

#[test]
fn gathers_and_neighbours() {
    everywhere(|device| {
        let mut rng = device.rng();
        for len in device.few_lengths() {
            let (words, picks) = (rng.words(77), (0..len).map(|_| rng.below(77) as i8).collect::<Vec<_>>());
            let (x, p) = (device.upload(&words)?, device.upload(&picks)?);
            let found = p.iter().gather_from(x.iter().rev()).array_windows::<3>().collect()?;
            let expected = picks.windows(3).map(|three| [0, 1, 2].map(|k| words[76 - three[k] as usize]));
            assert_same(&found.to_vec()?, expected);
            // Read in batches, with no closure in the way, so that the lookups start ahead.
            let found = p.iter().gather_from(x.iter().rev()).rev().zip(&p).collect()?;
            assert_same(
                &found.to_vec()?,
                picks.iter().rev().map(|&i| words[76 - i as usize]).zip(picks.iter().copied()),
            );
        }
        Ok(())
    });
}

#[test]
#[expect(clippy::reversed_empty_ranges)]
fn ranges_reach_the_ends_of_their_type() {
    everywhere(|device| {
        for range in [i8::MIN..i8::MAX, 5..5, 9..-9] {
            assert_same(&device.range(range.clone()).collect()?.to_vec()?, range);
        }
        let far = device.range(i64::MIN..i64::MAX).skip(usize::MAX - 300).collect()?;
        assert_same(&far.to_vec()?, i64::MAX - 300..i64::MAX);
        Ok(())
    });
}

#[test]
fn mutable_items_follow_the_stages() {
    everywhere(|device| {
        for len in device.few_lengths() {
            let (mut words, others) = (device.rng().words(len), device.rng().words(len + 5));
            let (mut x, y) = (device.upload(&words)?, device.upload(&others)?);
            let rows = x.iter_mut().rev().zip(y.slice(5..)?).filter(|(_, other)| other % 3 != 0);
            rows.for_each(|(word, other)| *word = word.wrapping_mul(3) ^ other)?;
            for (word, other) in words.iter_mut().rev().zip(&others[5..]).filter(|(_, other)| *other % 3 != 0) {
                *word = word.wrapping_mul(3) ^ other;
            }
            assert_same(&x.to_vec()?, words);
        }
        Ok(())
    });
}
