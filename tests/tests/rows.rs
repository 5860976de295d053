//! Work on whole segments against `std` iterators, for rows that take a lane, a warp, a block, a cluster and more.

use impel::{
    Error, Result,
    iter::{Boundaries, Segments},
    prelude::*,
};
use impel_tests::{Affine, Kind, Rng, Target, adjoin, assert_same, everywhere};
use std::sync::atomic::Ordering::Relaxed;

impel::kernels!();

/// Widths on both sides of each switch of method, with a length for each.
fn shapes(device: &Target) -> Vec<(usize, usize)> {
    let mut widths = vec![1, 2, 3, 7, 16, 17, 31, 32, 33, 100, 256, 511, 512, 513, 1000, 1024, 1025, 2048, 2049, 4081];
    widths.extend([4096, 4097, 8193, usize::MAX]);
    match device.kind {
        _ if device.is_slow() => {}
        Kind::Gpu => widths.extend([8161, 8192, 65_521, 131_072, 131_073, 262_144, 262_145, 1_100_000]),
        _ => widths.push(65_537),
    }
    let spare = if device.kind == Kind::Gpu { device.long() } else { 2500 };
    let shapes =
        widths.into_iter().map(|width| (width, if width < usize::MAX { 2 * width + spare + width % 7 } else { 5000 }));
    device.share(shapes.chain([(5, 0), (1, 1), (64, 4096), (3000, device.long()), (30_000, 83_001)]))
}

/// Offsets with only short segments, and with giant ones among them.
fn ragged(device: &Target) -> Vec<Vec<u32>> {
    let mut rng = device.rng();
    let mut short = |len: usize, longest: usize| {
        let ends = std::iter::successors(Some(0), |&end| (end < len).then(|| len.min(end + rng.below(longest))));
        ends.map(|end| end as u32).collect()
    };
    let all =
        [short(0, 2), short(3000, 3), short(device.long(), 60), short(9000, 700), device.rng().offsets(device.long())];
    device.share(all.into_iter().chain([vec![0, 0, 9000, 9000]]))
}

fn cut<'a>(words: &'a [u32], offsets: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
    offsets.windows(2).map(|ends| &words[ends[0] as usize..ends[1] as usize])
}

fn total(words: impl IntoIterator<Item = u32>) -> Option<Affine> {
    words.into_iter().map(Affine::of).reduce(Affine::then)
}

fn mix((word, total): (u32, Affine)) -> u32 {
    word.wrapping_mul(total.scale) ^ total.shift
}

fn mixed(row: &[u32]) -> Vec<u32> {
    total(row.iter().copied()).map_or(vec![], |total| row.iter().map(|&word| mix((word, total))).collect())
}

/// Two totals in turn, as in a softmax.
fn mixed_twice<I, B>(rows: Segments<I, B>) -> Result<Vec<u32>>
where
    I: IndexedDeviceIterator<Item = u32> + Clone,
    B: Boundaries<u32>,
{
    rows.zip_total(Affine::of, Affine::then)
        .map(mix)
        .zip_total(Affine::of, Affine::then)
        .map(mix)
        .flatten()
        .collect()?
        .to_vec()
}

#[test]
fn even_rows() {
    everywhere(|device| {
        // Too long for a CPU to hold, or long enough to cover groups of the emulator's tiles and pass into its next launch.
        let longest = if device.is_slow() { (70_000, 140_002) } else { (1_050_000, 1_100_000) };
        for (width, len) in shapes(device).into_iter().chain(device.share([longest])) {
            println!("{len} items in rows of {width}");
            let words = device.rng().words(len + 3);
            let (x, skip) = (device.upload(&words)?, width % 4);
            let (x, rows) = (x.slice(skip..skip + len)?, words[skip..skip + len].chunks(width));
            let totals = x.iter().chunks(width).map(Affine::of).reduce(Affine::then).collect()?.to_vec()?;
            assert_same(&totals, rows.clone().filter_map(|row| total(row.iter().copied())));
            assert_same(&mixed_twice(x.iter().chunks(width))?, rows.flat_map(|row| mixed(&mixed(row))));
        }
        Ok(())
    });
}

#[test]
fn ragged_rows() {
    everywhere(|device| {
        for offsets in ragged(device) {
            let words = device.rng().words(offsets[offsets.len() - 1] as usize);
            let (x, stored) = (device.upload(&words)?, device.upload(&offsets)?);
            assert_same(
                &mixed_twice(x.iter().segments(&stored))?,
                cut(&words, &offsets).flat_map(|row| mixed(&mixed(row))),
            );
        }
        Ok(())
    });
}

#[test]
fn runs_of_equal_keys() {
    everywhere(|device| {
        let keys = device.rng().keys(device.long() / 2);
        let found = device
            .upload(&keys)?
            .iter()
            .chunk_by(u32::eq)
            .zip_total(|_| 1, |a, b| a + b)
            .enumerate()
            .flatten()
            .collect()?;
        let runs = keys.chunk_by(u32::eq).flat_map(|run| run.iter().map(|&key| (key, run.len() as u32)).enumerate());
        assert_same(&found.to_vec()?, runs);
        Ok(())
    });
}

#[test]
fn consumers_that_need_the_order() {
    everywhere(|device| {
        for (width, len) in shapes(device).into_iter().step_by(2) {
            let words = device.rng().words(len);
            let x = device.upload(&words)?;
            let items = x.iter().chunks(width).zip_total(Affine::of, Affine::then).map(mix).flatten();
            let expected = || words.chunks(width).flat_map(mixed);
            let kept = items.clone().enumerate().filter(|item| item.1 % 3 != 0).collect()?;
            assert_same(&kept.to_vec()?, expected().enumerate().filter(|item| item.1 % 3 != 0));
            let counts = (0..5).map(|bin| expected().filter(|word| word % 5 == bin).count() as _);
            assert_same(&items.clone().map(|word| word % 5).histogram(5)?.to_vec()?, counts);
            assert_eq!(items.map(Affine::of).reduce(Affine::then)?, total(expected()));
        }
        Ok(())
    });
}

/// A CPU's bins have tiles of their own length, whose ends lie within rows.
#[test]
fn totals_of_rows_go_to_bins() {
    everywhere(|device| {
        for (width, len) in shapes(device) {
            let words = device.rng().words(len);
            let x = device.upload(&words)?;
            let totals = x.iter().chunks(width).map(Affine::of).reduce(Affine::then);
            let mut counts = [0; 61];
            words
                .chunks(width)
                .flat_map(|row| total(row.iter().copied()))
                .for_each(|t| counts[t.shift as usize % 61] += 1);
            assert_same(&totals.map(|total| total.shift % 61).histogram(61)?.to_vec()?, counts);
        }
        Ok(())
    });
}

#[test]
fn other_methods_after_totals_and_positions() {
    everywhere(|device| {
        for offsets in ragged(device) {
            let words = device.rng().words(offsets[offsets.len() - 1] as usize);
            let (x, stored, table) = (device.upload(&words)?, device.upload(&offsets)?, device.upload(&[0, 5u32])?);
            let rows = x.iter().segments(&stored).zip_total(Affine::of, Affine::then).map(mix).enumerate();
            let rows = rows.with(&table).map(|(i, word), table| word ^ i as u32 ^ table[1]);
            let expected = || cut(&words, &offsets).map(|row| (0..).zip(mixed(row)).map(|(i, word)| word ^ i ^ 5));
            let sums = expected().map(|row| row.fold(0, u32::wrapping_add));
            assert_same(&rows.clone().reduce_or(0, u32::wrapping_add).collect()?.to_vec()?, sums);
            assert_same(&rows.first().collect()?.to_vec()?, expected().filter_map(|mut row| row.next()));
        }
        let positions = device.repeat((), 7).chunks(3).enumerate().map(|(i, ())| i).flatten().collect()?;
        assert_eq!(positions.to_vec()?, [0, 1, 2, 0, 1, 2, 0]);
        let scanned = device.range(0..7usize).chunks(3).enumerate().map(|(i, v)| i * v).inclusive_scan(|a, b| a + b);
        assert_eq!(scanned.collect()?.to_vec()?, [0, 1, 5, 0, 4, 14, 0]);
        Ok(())
    });
}

/// The first NaN, or else the first of the best, with its bits.
fn best(row: &[f32], is_better: fn(&f32, &f32) -> bool) -> Option<(usize, u32)> {
    let best = (0..row.len()).reduce(|a, b| if is_better(&row[b], &row[a]) { b } else { a });
    row.iter().position(|v| v.is_nan()).or(best).map(|i| (i, row[i].to_bits()))
}

#[test]
fn the_first_best_item_wins() {
    let floats = |mut rng: Rng, len| -> Vec<f32> {
        (0..len)
            .map(
                |_| if rng.below(3000) == 0 { f32::NAN } else { [-0.0, 0.0, 1.0][rng.below(3)] * rng.below(40) as f32 },
            )
            .collect()
    };
    let bits = |(i, v): (usize, f32)| (i, v.to_bits());
    everywhere(|device| {
        for (width, len) in shapes(device) {
            let values = floats(device.rng(), len);
            let found = device.upload(&values)?.iter().chunks(width).argmax().map(bits).collect()?;
            assert_same(&found.to_vec()?, values.chunks(width).filter_map(|row| best(row, f32::gt)));
        }
        let (values, offsets) = (floats(device.rng(), 5000), device.rng().offsets(5000));
        let (x, stored) = (device.upload(&values)?, device.upload(&offsets)?);
        let found = x.iter().segments(&stored).argmin().map(move |least| least.map(bits)).collect()?;
        assert_same(
            &found.to_vec()?,
            offsets.windows(2).map(|ends| best(&values[ends[0] as usize..ends[1] as usize], f32::lt)),
        );
        let found = x.iter().chunk_by(|_, b| *b != 7.0).argmax().map(bits).collect()?;
        assert_same(&found.to_vec()?, values.chunk_by(|_, b| *b != 7.0).filter_map(|row| best(row, f32::gt)));
        Ok(())
    });
}

#[test]
fn a_tuple_that_holds_a_nan_wins_whatever_its_other_members() {
    everywhere(|device| {
        for (width, nan) in [(5, 3), (64, 63), (65, 40), (3000, 2000)] {
            // The first members alone would put each row's best at its start, and then at its end.
            for step in [-1, 1] {
                let row = (0..width).map(|i| (step * i as i32, if i == nan { f32::NAN } else { 0.0 }));
                let x = device.upload(&row.cycle().take(3 * width).collect::<Vec<_>>())?;
                assert_eq!(x.iter().chunks(width).argmax().map(|(i, _)| i).collect()?.to_vec()?, [nan; 3]);
            }
        }
        Ok(())
    });
}

#[test]
fn items_and_totals_of_other_sizes() {
    everywhere(|device| {
        for width in device.share([1, 5, 40, 700, 1500, 2500]) {
            let bytes: Vec<u8> = device.rng().words(3000).into_iter().map(|word| word as u8).collect();
            let x = device.upload(&bytes)?;
            let sum = |row: &[u8]| row.iter().map(|&byte| u64::from(byte)).sum::<u64>();
            let rows = x.iter().chunks(width).zip_total(u64::from, |a, b| a + b);
            let narrow = rows.clone().map(|(byte, sum)| byte ^ sum as u8).flatten().collect()?;
            assert_same(
                &narrow.to_vec()?,
                bytes
                    .chunks(width)
                    .flat_map(|row| std::iter::repeat(sum(row)).zip(row))
                    .map(|(sum, byte)| byte ^ sum as u8),
            );
            let large = rows.map(|(byte, sum)| ([byte; 3], [sum; 17])).flatten().collect()?;
            let expected = bytes
                .chunks(width)
                .flat_map(|row| std::iter::repeat(sum(row)).zip(row))
                .map(|(sum, &byte)| ([byte; 3], [sum; 17]));
            assert_same(&large.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn an_operator_meets_only_neighbours_in_one_row() {
    everywhere(|device| {
        for (width, len) in shapes(device).into_iter().step_by(2) {
            let rows = device.range(0..len).map(move |i| ((i % width) as u32, (i % width) as u32 + 1)).chunks(width);
            let lengths = rows.zip_total(|range| range, adjoin).map(|(_, row)| row.1).flatten().collect()?;
            assert_same(&lengths.to_vec()?, (0..len).map(|i| width.min(len - i / width * width) as u32));
        }
        Ok(())
    });
}

#[test]
fn large_totals_fit_shared_memory() {
    everywhere(|device| {
        let (rows, host) = (|width| device.range(0..5001u32).chunks(width), Vec::from_iter(0..5001u32));
        let xors = |width| host.chunks(width).map(|row| row.iter().fold(0, |a, b| a ^ b));
        let (even, odd) = rows(1024).reduce(|a, b| a ^ b).map(|xor| [xor; 16]).partition(|item| item[0] % 2 == 0)?;
        assert_eq!((even.to_vec()?, odd.to_vec()?), xors(1024).map(|xor| [xor; 16]).partition(|item| item[0] % 2 == 0));
        let wide = rows(10).map(|i| [i; 40]).reduce(|a, b| [a[0] ^ b[0]; 40]).map(|item| item[39]).collect()?;
        assert_same(&wide.to_vec()?, xors(10));
        Ok(())
    });
}

#[test]
fn rows_that_fit_are_read_once_and_a_panic_is_an_error() {
    everywhere(|device| {
        for width in device.share([3, 64, 1000, 2047, 5000, 20_000]) {
            let len = 4 * width + 1500;
            // Counts the calls of the first closure. The one with the number `culprit` panics at the end of the third row.
            let run = |culprit: u32| {
                let check = move |number: u32, i: u32| assert!(number != culprit || i != 3 * width as u32 - 1);
                let mut calls = device.zeros::<u32>(1)?;
                let items = device.range(0..len as u32).with(calls.as_atomic()).map(move |i, calls| {
                    calls[0].fetch_add(1, Relaxed);
                    check(1, i);
                    i
                });
                let last = move |_, i| {
                    check(2, i);
                    i
                };
                let rest = move |(i, last): (u32, u32)| {
                    check(3, i);
                    last.wrapping_sub(i)
                };
                let found = items.chunks(width).zip_total(|i| i, last).map(rest).flatten().collect()?.to_vec()?;
                Ok((found, calls.get(0)? as usize))
            };
            for culprit in 1..=3 {
                assert!(matches!(run(culprit), Err(Error::Panic { .. })), "closure {culprit}, width {width}");
            }
            let (found, calls) = run(0)?;
            assert_same(&found, (0..len).map(|i| (len.min((i / width + 1) * width) - 1 - i) as u32));
            assert_eq!(calls, if device.kind == Kind::Emulator && width > 8192 { 2 * len } else { len });
        }
        Ok(())
    });
}

#[test]
fn floats_have_the_same_bits_in_a_batch_that_does_not_wait() {
    everywhere(|device| {
        for (width, len) in shapes(device).into_iter().step_by(3) {
            let values = Vec::from_iter(device.rng().words(len).into_iter().map(|word| word as f32));
            let (x, mut y, mut z) = (device.upload(&values)?, device.zeros::<f32>(len)?, device.zeros::<f32>(len)?);
            let sums = x.iter().chunks(width).zip_total(|v| v, |a, b| a + b).map(|(_, sum)| sum).flatten();
            device.batch(|| {
                let before = device.stats().host_waits;
                sums.clone().write_to(&mut y)?;
                sums.write_to(&mut z)?;
                assert_eq!(device.stats().host_waits, before);
                Ok(())
            })?;
            let found = y.to_vec()?;
            assert_same(&z.to_vec()?, found.iter().copied());
            for (row, sums) in values.chunks(width).zip(found.chunks(width)) {
                let exact: f64 = row.iter().copied().map(f64::from).sum();
                assert!(sums.iter().all(|&sum| sum == sums[0]) && (f64::from(sums[0]) - exact).abs() <= 1e-5 * exact);
            }
        }
        Ok(())
    });
}

#[test]
fn bad_boundaries_are_errors() {
    everywhere(|device| {
        let x = device.upload(&[1u32; 100])?;
        assert!(matches!(mixed_twice(x.as_slice().iter().chunks(0)), Err(Error::InvalidArgument { .. })));
        for offsets in [[0, 70, 60, 100u32], [1, 2, 3, 100], [0, 5, 9, 101]] {
            assert!(matches!(mixed_twice(x.iter().segments(&device.upload(&offsets)?)), Err(Error::BadOffsets { .. })));
        }
        Ok(())
    });
}
