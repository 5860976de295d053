//! The sorts of segments and chunks.

use crate::{Rule, Table, key, lengths, long, pairs};
use impel::{Error, Result, prelude::*};
use impel_tests::{Target, assert_same, everywhere};
use std::cmp::Ordering;

pub fn check_segments(device: &Target, offsets: &[u32]) -> Result<()> {
    let len = offsets[offsets.len() - 1] as usize;
    let mut rows = pairs(device.rng().words(len).iter().map(|word| word % 300));
    let mut table = Table::new(device, &rows)?;
    table.columns().sort_segments_by(&device.upload(offsets)?, Rule::ByKey.comparator())?;
    offsets.windows(2).for_each(|ends| rows[ends[0] as usize..ends[1] as usize].sort_by_key(key));
    assert_same(&table.rows()?, rows);
    Ok(())
}

#[test]
fn segments_of_mixed_lengths() {
    everywhere(|device| {
        lengths(device).into_iter().try_for_each(|len| check_segments(device, &device.rng().offsets(len)))
    });
}

#[test]
fn segments_of_one_length() {
    everywhere(|device| {
        let len = long(device) as u32;
        for width in device.share([1, 2, 11, 352, 353, 704, 1500, 2816, 2817, 20_000, len]) {
            check_segments(device, &(0..len).step_by(width as usize).chain([len]).collect::<Vec<_>>())?;
        }
        // More empty segments than a tile has rows.
        check_segments(device, &[vec![0, 40], vec![90; 9000], vec![91, 200, 200]].concat())?;
        check_segments(device, &[0])
    });
}

/// Offsets of segments from half of `longest` to all of it, with an empty one now and then.
fn similar_offsets(device: &Target, len: usize, longest: usize) -> Vec<u32> {
    let (mut rng, mut offsets, mut end) = (device.rng(), vec![0], 0);
    while end < len {
        end = len.min(end + if rng.below(9) == 0 { 0 } else { longest - rng.below(longest / 2 + 1) });
        offsets.push(end as u32);
    }
    offsets
}

#[test]
fn short_segments() {
    everywhere(|device| {
        for longest in device.share([2, 3, 8, 17, 18, 35, 100, 256, 543, 544, 545]) {
            check_segments(device, &similar_offsets(device, long(device) / 2, longest))?;
        }
        Ok(())
    });
}

#[test]
fn chunks_of_floats_keep_zeros_and_nans_in_order() {
    const SPECIAL: [f32; 6] = [0.0, -0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    let order = |a: &f32, b: &f32| a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()));
    let bits = |items: &[f32]| items.iter().map(|item| item.to_bits()).collect::<Vec<_>>();
    everywhere(|device| {
        let len = long(device);
        let widths = [1, 2, 7, 8, 32, 33, 34, 64, 100, 1055, 1056, 1057, 1472, 1473, 5888, 5889, 20_000, len / 2];
        for width in device.share(widths.into_iter().chain([len, usize::MAX])) {
            let float = |word: &u32| *SPECIAL.get(*word as usize % 20).unwrap_or(&(*word as i32 as f32));
            let mut items: Vec<f32> = device.rng().words(len + 2).iter().map(float).collect();
            let mut x = device.upload(&items)?;
            x.slice_mut(1..=len)?.sort_chunks(width)?;
            items[1..=len].chunks_mut(width).for_each(|chunk| chunk.sort_by(order));
            assert_same(&bits(&x.to_vec()?), bits(&items));
        }
        Ok(())
    });
}

#[test]
fn chunks_need_a_width_and_no_wait() {
    everywhere(|device| {
        let mut x = device.upload(&[3f32, 2.0, 1.0].repeat(2000))?;
        assert!(matches!(x.sort_chunks(0), Err(Error::InvalidArgument { .. })));
        x.slice_mut(..0)?.sort_chunks(3)?;
        device.batch(|| {
            let before = device.stats().host_waits;
            x.sort_chunks(2)?;
            x.slice_mut(6..)?.sort_chunks(5994)?;
            assert_eq!(device.stats().host_waits, before);
            Ok(())
        })?;
        assert_eq!(x.to_vec()?[..7], [2.0, 3.0, 1.0, 3.0, 1.0, 2.0, 1.0]);
        Ok(())
    });
}

#[test]
fn a_bad_comparator_loses_no_row_of_a_short_segment() {
    let rules = [Rule::Random, Rule::NearlyByKey, Rule::Always(Ordering::Less), Rule::PanicsAt(700)];
    everywhere(|device| {
        let (rows, offsets) = (pairs(device.rng().words(2000)), similar_offsets(device, 2000, 100));
        for rule in rules {
            let mut table = Table::new(device, &rows)?;
            let outcome = table.columns().sort_segments_by(&device.upload(&offsets)?, rule.comparator());
            assert_eq!(matches!(outcome, Err(Error::Panic { .. })), matches!(rule, Rule::PanicsAt(_)), "{outcome:?}");
            let mut found = table.rows()?;
            offsets.windows(2).for_each(|ends| found[ends[0] as usize..ends[1] as usize].sort_by_key(|row| row.1));
            assert_same(&found, rows.iter().copied());
        }
        Ok(())
    });
}

/// These only vary the kernels of the other tests, so they are not worth the time of compiling them for a GPU.
#[cfg(not(feature = "cuda"))]
#[test]
fn chunks_by_key_and_comparator() {
    everywhere(|device| {
        let words: Vec<u32> = device.rng().words(1500).iter().map(|word| word % 10).collect();
        let table = device.upload(&words)?;
        for width in device.share([5, 70, 1400]) {
            let expected = crate::sorted_by_key(&(0..1500).collect::<Vec<_>>(), |&id| (id / width, words[id]));
            let mut x = device.range(0..1500usize).map(|id| [id; 3]).collect()?;
            x.with(&table).sort_chunks_by_key(width, |row, table| table[row[2]])?;
            assert_same(&x.to_vec()?, expected.iter().map(|&id| [id; 3]));

            // Rows so large that their indices are sorted.
            let mut x = device.range(0..1500usize).map(|id| [id; 5]).collect()?;
            x.with(&table).sort_chunks_by(width, |a, b, table| table[a[4]].cmp(&table[b[4]]))?;
            assert_same(&x.to_vec()?, expected.iter().map(|&id| [id; 5]));
        }
        Ok(())
    });
}
