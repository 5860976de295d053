//! The tile shapes of real GPUs, in the emulator, which refuses a block that does not fit and runs only those that do.
//!
//! Other tests check these pipelines on a GPU, so this program has no kernels of its own.

use impel::{Result, prelude::*};
use impel_emulator::{Options, Schedule, chips};
use impel_tests::{Affine, Rng, Sample, assert_same, emulated, is_chosen, running};
use std::cmp::Reverse;

/// Runs the body under the limits of sm_75, sm_86 and sm_120. With few multiprocessors, short inputs get whole tiles.
fn on_chips(processors: usize, body: impl Fn(&Device, &mut Rng) -> Result<()>) {
    let runs = [chips::T4, chips::RTX_3090, chips::RTX_5090].into_iter().zip(Schedule::ALL);
    for (mut limits, schedule) in runs.filter(|_| is_chosen("emulator")) {
        limits.processors = processors;
        println!("on {limits:?}");
        body(&emulated(Options { limits, schedule, ..Options::default() }).0, &mut Rng::new(0)).unwrap();
    }
}

fn sorted_by_key<T: Clone, K: Ord>(items: &[T], key: impl Fn(&T) -> K) -> Vec<T> {
    let mut items = items.to_vec();
    items.sort_by_key(key);
    items
}

fn scan_and_pack<T: Sample>(len: usize) {
    on_chips(1, |device, rng| {
        let items: Vec<T> = rng.words(len).into_iter().map(T::of).collect();
        let kept = |total: &T| total.unpack().shift & 3 != 0;
        let found = device.upload(&items)?.iter().inclusive_scan(T::then).filter(kept).collect()?;
        assert_same(&found.to_vec()?, running(items, T::then).into_iter().filter(kept));
        Ok(())
    });
}

#[test]
fn passes_that_hold_their_items() {
    scan_and_pack::<[u32; 3]>(12_001);
    scan_and_pack::<[u32; 96]>(150);
}

#[test]
fn ragged_rows_and_bins() {
    on_chips(1, |device, rng| {
        let offsets = rng.offsets(20_001);
        let rows = device.upload(&Vec::from_iter(offsets.windows(2).map(|ends| (ends[0], ends[1]))))?;
        let items = rows.iter().expand(|(start, end)| start..end).map(|(_, i)| i).collect()?;
        assert_same(&items.to_vec()?, 0..20_001);

        let totals = items
            .iter()
            .map(Affine::of)
            .segments(&device.upload(&offsets)?)
            .reduce_or(Affine::of(0), Affine::then)
            .collect()?;
        let total = |ends: &[u32]| (ends[0]..ends[1]).map(Affine::of).reduce(Affine::then).unwrap_or(Affine::of(0));
        assert_same(&totals.to_vec()?, offsets.windows(2).map(total));

        // The larger table fits a block of some chips and not of others.
        for bins in [50, 20_000] {
            let counts = items.iter().map(move |i| i % bins).histogram(bins as usize)?.to_vec()?;
            assert_same(&counts, (0..bins).map(|bin| (20_001 - bin).div_ceil(bins) as usize));
        }
        Ok(())
    });
}

#[test]
fn rows_in_warps_blocks_and_clusters() {
    on_chips(8, |device, rng| {
        let words = rng.words(14_000);
        let x = device.upload(&words)?;
        for width in [100, 7000] {
            let found = x.iter().chunks(width).zip_total(|word| word, u32::max).flatten().collect()?;
            let with_max = |row: &[u32]| {
                let max = *row.iter().max().unwrap();
                Vec::from_iter(row.iter().map(|&word| (word, max)))
            };
            assert_same(&found.to_vec()?, words.chunks(width).flat_map(with_max));
        }
        Ok(())
    });
}

/// Only so many items leave enough candidates for a sample of those.
#[test]
fn the_first_of_many_tied_items_are_the_best() {
    on_chips(1, |device, _| {
        let best = device.range(0..300_000u32).map(|i| i).top_k_by_key(3, |&i| i == 40)?;
        assert_eq!(best.to_vec()?, [40, 0, 1]);
        Ok(())
    });
}

#[test]
fn sorts_and_merges() {
    on_chips(1, |device, rng| {
        // Two bytes differ, so a radix sort skips two passes.
        let words = Vec::from_iter(rng.words(17_001).iter().map(|word| word & 0xFF00_00FF));
        let (x, sorted) = (device.upload(&words)?, sorted_by_key(&words, |&word| word));
        let by_radix = x.iter().sorted()?;
        assert_same(&by_radix.to_vec()?, sorted.iter().copied());
        let by_merges = x.iter().sorted_by(u32::cmp)?;
        let merged = by_radix.iter().merge(&by_merges).collect()?;
        assert_same(&merged.to_vec()?, sorted.iter().flat_map(|&word| [word; 2]));

        let wide = Vec::from_iter(words[..7000].iter().zip(0..).map(|(&word, i)| [word, i, i, i]));
        let found = device.upload(&wide)?.iter().sorted_by_key(|row| row[0] as u8)?;
        assert_same(&found.to_vec()?, sorted_by_key(&wide, |row| row[0] as u8));

        let best = x.iter().chunks(1000).top_k(40)?;
        let expected =
            words.chunks(1000).flat_map(|row| sorted_by_key(row, |&word| Reverse(word)).into_iter().take(40));
        assert_same(&best.to_vec()?, expected);
        Ok(())
    });
}
