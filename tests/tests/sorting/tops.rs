//! The best items of each segment, against a stable sort of it.

use crate::long;
use impel::{DeviceSlice, Error, Result, prelude::*};
use impel_emulator::Options;
use impel_tests::{Kind, Target, assert_same, emulated, everywhere, h, on_gpu, on_hardware};
use std::cmp::Ordering;

/// Random with NaNs, many ties, rising, falling, all equal, and nearly all NaN.
pub fn input(device: &Target, kind: usize, len: usize) -> Vec<f32> {
    let item = |(i, word): (usize, u32)| match kind % 6 {
        0 if word % 50 == 0 => f32::from_bits(word | 0x7FC0_0000),
        0 => word as i32 as f32,
        1 => [0.0, -0.0, -1.0, f32::NEG_INFINITY][word as usize % 4],
        2 => i as f32,
        3 => -(i as f32),
        4 => 7.0,
        _ if word % 100 == 0 => f32::NEG_INFINITY,
        _ => f32::NAN,
    };
    device.rng().words(len).into_iter().enumerate().map(item).collect()
}

/// The positions of the winners.
fn winners(offsets: &[u32], k: usize, order: impl Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let best = |ends: &[u32]| {
        let mut positions: Vec<usize> = (ends[0] as usize..ends[1] as usize).collect();
        positions.sort_by(|&a, &b| order(a, b));
        positions.into_iter().take(k)
    };
    offsets.windows(2).flat_map(best).collect()
}

fn offsets_of(len: usize, width: usize) -> Vec<u32> {
    (0..len).step_by(width).chain([len]).map(|offset| offset as u32).collect()
}

#[track_caller]
pub fn assert_best(found: &DeviceVec<(usize, f32)>, items: &[f32], offsets: &[u32], k: usize) -> Result<()> {
    let falling = |a: usize, b: usize| {
        items[b].partial_cmp(&items[a]).unwrap_or_else(|| items[a].is_nan().cmp(&items[b].is_nan()))
    };
    let found: Vec<_> = found.to_vec()?.into_iter().map(|(i, item)| (i, item.to_bits())).collect();
    let place = |i: usize| i - offsets[offsets.partition_point(|&offset| offset as usize <= i) - 1] as usize;
    assert_same(&found, winners(offsets, k, falling).into_iter().map(|i| (place(i), items[i].to_bits())));
    Ok(())
}

fn top_of_chunks(x: DeviceSlice<f32>, width: usize, k: usize) -> Result<DeviceVec<(usize, f32)>> {
    x.iter().chunks(width).enumerate().top_k_by_key(k, |item| item.1)
}

/// The key panics at a place in a segment.
fn top_of_segments(x: &DeviceVec<f32>, offsets: &[u32], k: usize, bad: usize) -> Result<DeviceVec<(usize, f32)>> {
    let key = move |item: &(usize, f32)| if item.0 == bad { panic!("a bad item") } else { item.1 };
    x.iter().segments(&x.device().upload(offsets)?).enumerate().top_k_by_key(k, key)
}

fn check_chunks(device: &Target, kind: usize, len: usize, width: usize, k: usize) -> Result<()> {
    println!("input {kind} of {len}, width {width}, k {k}");
    let (skipped, items) = (kind / 6 % 2, input(device, kind, len + 1));
    let found = top_of_chunks(device.upload(&items)?.slice(skipped..skipped + len)?, width, k)?;
    assert_best(&found, &items[skipped..], &offsets_of(len, width), k)
}

#[test]
fn chunks_of_any_width_and_k() {
    #[rustfmt::skip]
    const CASES: [(usize, usize); 22] = [
        (1, 1), (2, 5), (3, 2), (8, 1), (13, 4), (32, 8), (33, 33), (100, 3), (256, 8), (257, 1), (512, 32), (700, 50),
        (699, 128), (300, 129), (701, 2), (1500, 300), (4096, 32), (4097, 1024), (9001, 1025), (20_000, 0),
        (usize::MAX, 10), (usize::MAX, usize::MAX),
    ];
    everywhere(|device| {
        for (number, (width, k)) in device.share(CASES.into_iter().enumerate()) {
            let len = if device.is_slow() { width.saturating_mul(9).clamp(600, 2500) + 5 } else { 30_003 };
            for kind in if device.kind == Kind::Gpu { [0, 1, 2, 3, 4, 11].to_vec() } else { [0, number + 1].to_vec() } {
                check_chunks(device, kind, len, width, k)?;
            }
        }
        [0, 1, 7, 8, 9].into_iter().try_for_each(|len| check_chunks(device, 0, len, 5, 2))
    });
}

#[test]
fn long_chunks() {
    on_hardware(|device| {
        // On a GPU: warps with short lists and the longest, tournaments of few and many heats, and one in several parts.
        let cases = [(131_072, 50), (131_073, 50), (usize::MAX, 1), (100_003, 2000), (4097, 1024), (4500, 1100)];
        let len = if device.kind == Kind::Gpu && !device.is_slow() { 4_500_001 } else { 140_001 };
        (0..).zip(cases).try_for_each(|(kind, (width, k))| check_chunks(device, kind % 3, len, width, k))
    });
}

#[test]
fn ragged_segments() {
    everywhere(|device| {
        let len = if device.kind == Kind::Gpu && !device.is_slow() { 1_000_003 } else { long(device) / 2 };
        for (kind, k) in device.share([0, 1, 3, 40, 1100, usize::MAX].into_iter().enumerate()) {
            let (items, offsets) = (input(device, kind + 5, len), device.rng().offsets(len));
            assert_best(&top_of_segments(&device.upload(&items)?, &offsets, k, usize::MAX)?, &items, &offsets, k)?;
        }
        for offsets in [&[0][..], &[0, 0, 0]] {
            assert_eq!(top_of_segments(&device.zeros(0)?, offsets, 3, usize::MAX)?.len(), 0);
        }
        Ok(())
    });
}

#[test]
fn faults_are_errors() {
    everywhere(|device| {
        let x = device.upload(&input(device, 0, 2000))?;
        assert!(matches!(top_of_chunks(x.as_slice(), 0, 1), Err(Error::InvalidArgument { .. })));
        for (offsets, k) in [(&[0, 2][..], 1), (&[1, 2000], 0), (&[0, 9, 8, 2000], 3), (&[0, 2001], 3)] {
            let outcome = top_of_segments(&x, offsets, k, usize::MAX);
            assert!(matches!(outcome, Err(Error::BadOffsets { len: 2000, .. })), "{outcome:?}");
        }
        for (bad, k) in device.share([(3, 2), (300, 2), (1499, 1100)]) {
            let outcome = top_of_segments(&x, &[0, 7, 500, 2000], k, bad);
            assert!(matches!(outcome, Err(Error::Panic { .. })), "{outcome:?}");
            let outcome = device.batch(|| top_of_segments(&x, &[0, 7, 500, 2000], k, bad));
            assert!(matches!(outcome, Err(Error::Panic { .. })), "{outcome:?}");
        }
        Ok(())
    });
}

#[test]
fn chunks_need_no_wait_and_no_room_for_the_input() -> Result<()> {
    const LEN: usize = 1 << 16;
    let (device, _) = emulated(Options { device_races: true, ..Options::default() });
    let items = input(&device, 0, LEN);
    let x = device.upload(&items)?;
    for (width, k) in [(512, 3), (LEN, 130)] {
        let before = device.stats();
        let (found, after) = device.batch(|| Ok((top_of_chunks(x.as_slice(), width, k)?, device.stats())))?;
        assert_eq!(after.host_waits, before.host_waits);
        assert!(after.peak_bytes - before.peak_bytes < size_of_val(&items[..]) / 2, "{before:?}, then {after:?}");
        assert_best(&found, &items, &offsets_of(LEN, width), k)?;
    }
    Ok(())
}

#[test]
fn wide_keys_between_tests() {
    let item = |i: usize| (h(i) >> 30, u64::from(h(i) % 7) << 40, (i * i / 1_000_000) as u32);
    everywhere(|device| {
        let items: Vec<_> = (0..3000).map(item).collect();
        let starts = (0..3000).filter(|&i| i == 0 || items[i].2 != items[i - 1].2);
        let offsets: Vec<u32> = starts.chain([3000]).map(|offset| offset as u32).collect();
        let x = device.upload(&items)?;
        for k in device.share([1, 20, 1100]) {
            let found = x.iter().chunk_by(|a, b| a.2 == b.2).top_k(k)?;
            assert_same(&found.to_vec()?, winners(&offsets, k, |a, b| items[b].cmp(&items[a])).into_iter().map(item));
        }
        Ok(())
    });
}

#[test]
fn the_winners_go_to_a_sink_or_leave_it_untouched() {
    everywhere(|device| {
        let words = device.rng().words(1003);
        let (x, mut out) = (device.upload(&words)?, device.zeros::<u32>(1003)?);
        for (width, k) in device.share([(100, 7), (1003, 0), (600, 500)]) {
            let expected = winners(&offsets_of(words.len(), width), k, |a, b| words[b].cmp(&words[a]));
            let top = |first: usize, sink: impel::DeviceSliceMut<u32>| {
                let items = device.range(first..first + 1003).gather_from(&x);
                items.chunks(width).top_k_by_key_into(sink, k, |&word| word)
            };
            out.fill(0)?;
            if k > 0 {
                assert!(matches!(top(0, out.slice_mut(1..expected.len())?), Err(Error::SinkTooShort { .. })));
                assert!(matches!(top(1, out.as_mut_slice()), Err(Error::IndexOutOfRange { .. })));
                assert!(matches!(device.batch(|| top(1, out.as_mut_slice())), Err(Error::IndexOutOfRange { .. })));
            }
            assert_same(&out.to_vec()?, [0; 1003]);
            assert_eq!(top(0, out.as_mut_slice())?, expected.len());
            assert_same(&out.to_vec()?, expected.iter().map(|&id| words[id]).chain([0; 1003]).take(1003));
        }
        Ok(())
    });
}

/// These only vary the kernels of the other tests, so they are not worth the time of compiling them for a GPU.
#[cfg(not(feature = "cuda"))]
#[test]
fn other_sources_items_and_keys() {
    use std::{
        cmp::Reverse,
        sync::atomic::{AtomicU32, Ordering::Relaxed},
    };
    everywhere(|device| {
        let words: Vec<u64> = device.rng().words(2003).iter().map(|&word| u64::from(word % 99) << 30).collect();
        let (table, mut calls) = (device.upload(&words)?, device.zeros::<u32>(1)?);
        for (width, k) in device.share([(9, 2), (301, 7), (1500, 7)]) {
            let offsets = offsets_of(words.len(), width);
            let rows = device.range(0..words.len()).map(|id| [id; 9]).collect()?;
            let least =
                rows.iter().chunks(width).with(&table).top_k_by_key(k, |row, table| Reverse([table[row[8]]; 3]))?;
            let expected = winners(&offsets, k, |a, b| words[a].cmp(&words[b]));
            assert_same(&least.to_vec()?, expected.iter().map(|&id| [id; 9]));

            let backwards = |id: usize| words[words.len() - 1 - id];
            let expected = winners(&offsets, k, |a, b| backwards(b).cmp(&backwards(a)));
            assert_same(
                &table.iter().rev().chunks(width).top_k(k)?.to_vec()?,
                expected.iter().map(|&id| backwards(id)),
            );

            // A key that gets worse with each call still gives items of the right segments.
            let ids = device.range(0..words.len()).chunks(width).with(calls.as_atomic());
            let any = ids.top_k_by_key(k, |_, calls: &[AtomicU32]| !calls[0].fetch_add(1, Relaxed))?.to_vec()?;
            assert_same(&any.iter().map(|id| id / width).collect::<Vec<_>>(), expected.iter().map(|id| id / width));

            let outcome = device.range(1..words.len() + 1).gather_from(&table).chunks(width).top_k(k);
            assert!(matches!(outcome, Err(Error::IndexOutOfRange { index: 2003, .. })), "{outcome:?}");
        }
        Ok(())
    });
}

#[test]
#[ignore = "takes 16 GiB on a GPU"]
fn past_2_to_the_32_items() {
    const LEN: usize = (1 << 32) + (1 << 20);
    on_gpu(|device| {
        let x = device.range(0..LEN).map(|i| (i / 1024) as f32).collect()?;
        for width in [1 << 20, LEN] {
            let best = |row: usize| [0, 1, 2].map(|nth| (width - 1024 + nth, (row * width / 1024 - 1) as f32));
            assert_same(&top_of_chunks(x.as_slice(), width, 3)?.to_vec()?, (1..=LEN / width).flat_map(best));
        }
        Ok(())
    });
}
