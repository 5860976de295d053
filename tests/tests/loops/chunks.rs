//! Copies of any size, and data that passes through a device in chunks.

use impel::{Error, prelude::*};
use impel_tests::{Kind, Target, assert_same, everywhere, h};

/// A length whose copy takes several staged pieces, and a part of one.
fn staged_len(device: &Target) -> usize {
    if device.kind == Kind::Gpu { 3_000_017 } else { 30_011 }
}

fn triples(len: usize) -> Vec<[u8; 3]> {
    (0..len).map(|i| [h(i) >> 24, h(i) >> 16, h(i) >> 8].map(|byte| byte as u8)).collect()
}

#[test]
fn large_copies_keep_their_place_in_the_queue() {
    everywhere(|device| {
        let host = triples(staged_len(device));
        let (mut x, mut pinned) = (device.zeros::<[u8; 3]>(host.len() + 2)?, device.pinned([0u8; 3], host.len())?);
        device.batch(|| {
            x.fill([9; 3])?;
            x.slice_mut(1..=host.len())?.copy_from(&host)?;
            x.reverse()
        })?;
        assert_same(&x.to_vec()?, [[9; 3]].into_iter().chain(host.iter().rev().copied()).chain([[9; 3]]));
        x.slice(1..=host.len())?.copy_to(&mut pinned)?;
        assert_same(&device.upload(&pinned)?.to_vec()?, host.into_iter().rev());
        Ok(())
    });
}

#[test]
fn a_buffer_goes_to_any_device() {
    everywhere(|device| {
        for len in [0, staged_len(device)] {
            let mut copy = device.upload(&triples(len + 1))?.slice(1..)?.to_device(device)?;
            for other in [device.sibling()?, Device::cpu(), Device::cpu(), Device::clone(device)] {
                copy.reverse()?;
                copy = copy.to_device(&other)?;
                assert!(*copy.device() == other);
            }
            assert_same(&copy.to_vec()?, triples(len + 1).into_iter().skip(1));
        }
        Ok(())
    });
}

#[test]
fn a_part_of_a_buffer_is_overwritten_from_any_device() {
    everywhere(|device| {
        let (len, devices) = (staged_len(device), [Device::clone(device), device.sibling()?, Device::cpu()]);
        for (from, to) in devices.iter().flat_map(|from| devices.iter().map(move |to| (from, to))) {
            let (items, mut expected) = (from.upload(&triples(len))?, triples(len + 2));
            let mut target = to.upload(&expected)?;
            assert!(matches!(target.copy_from_device(&items), Err(impel::Error::LengthMismatch { .. })));
            target.slice_mut(1..=len)?.copy_from_device(&items)?;
            expected[1..=len].copy_from_slice(&triples(len));
            assert_same(&target.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn chunks_come_in_order_in_bounded_memory() {
    everywhere(|device| {
        let long = staged_len(device);
        for (len, chunk_len) in
            device.share([(0, 5), (7, usize::MAX), (9, 3), (10, 1), (long, long / 9), (long, long / 2)])
        {
            let (device, host) = (device.sibling()?, Vec::from_iter((0..len).map(h)));
            let (mut totals, mut out) = (Vec::new(), vec![0u64; len]);
            device.for_each_chunk(&host, chunk_len, |first, chunk| {
                totals.push((first, chunk.iter().map(u64::from).sum()?));
                Ok(())
            })?;
            let sums = host.chunks(chunk_len).map(|chunk| chunk.iter().copied().map(u64::from).sum());
            assert_same(&totals, sums.enumerate().map(|(number, sum)| (number * chunk_len, sum)));

            let number = |first: usize, (i, word): (usize, u32)| ((first + i) as u64) << 32 | u64::from(word);
            device.batch(|| {
                device.map_chunks(&host, &mut out, chunk_len, |first, chunk, out| {
                    chunk.iter().enumerate().map(move |item| number(first, item)).write_to(out).map(drop)
                })
            })?;
            assert_same(&out, host.iter().copied().enumerate().map(|item| number(0, item)));
            // The pool rounds a size up to at most twice as much.
            assert!(device.stats().peak_bytes <= 2 * 2 * 12 * len.min(chunk_len) + (80 << 10));
        }
        Ok(())
    });
}

#[test]
fn an_error_leaves_the_earlier_chunks_done() {
    everywhere(|device| {
        let (picks, mut out) = ([0u32, 1, 2, 3, 4, 9, 0, 1, 2], [7u32; 9]);
        let outcome = device.map_chunks(&picks, &mut out, 2, |first, chunk, mut out| {
            let picked = chunk.iter().gather_from(device.range(10..15u32));
            if first == 2 { Ok(()) } else { picked.write_to(&mut out).map(drop) }
        });
        assert!(matches!(outcome, Err(Error::IndexOutOfRange { index: 9, .. })), "{outcome:?}");
        assert_eq!(out, [10, 11, 7, 7, 7, 7, 7, 7, 7]);
        assert!(matches!(device.for_each_chunk(&picks, 0, |_, _| Ok(())), Err(Error::InvalidArgument { .. })));
        assert!(matches!(device.map_chunks(&picks, &mut out, 0, |_, _, _| Ok(())), Err(Error::InvalidArgument { .. })));
        assert!(matches!(
            device.map_chunks(&picks[1..], &mut out, 2, |_, _, _| Ok(())),
            Err(Error::LengthMismatch { .. })
        ));
        Ok(())
    });
}
