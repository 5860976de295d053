//! Arguments that make no sense.

use crate::{Item, assert_fails, assert_works, items};
use impel::{Error, prelude::*};
use impel_tests::{Sample, assert_same, everywhere};

#[test]
fn indices_out_of_range() {
    everywhere(|device| {
        for (position, bad) in device.share([(0, -1i64), (1500, 2000), (1999, i64::MIN), (33, (1 << 32) + 5)]) {
            let mut indices: Vec<i64> = (0..2000).collect();
            indices[position] = bad;
            let (picks, x) = (device.upload(&indices)?, device.upload(&items(2000))?);
            let mut out = device.upload(&items(2002))?;
            let errors = [
                picks.iter().gather_from(&x).write_to(out.slice_mut(1..2001)?).map(drop),
                picks.iter().gather_from(&x).rev().write_to(out.slice_mut(1..2001)?).map(drop),
                picks.iter().zip(&x).scatter_into(out.slice_mut(1..2001)?),
            ];
            for error in errors {
                let named =
                    matches!(error, Err(Error::IndexOutOfRange { index, len: 2000, .. }) if index == bad.into());
                assert!(named, "{error:?}");
            }
            assert_works(device)?;
            assert_eq!((out.get(0)?, out.get(2001)?), (items(1)[0], items(2002)[2001]));
            assert_same(&x.to_vec()?, items(2000));
            assert_same(&picks.to_vec()?, indices);
        }
        Ok(())
    });
}

#[test]
fn unequal_lengths() {
    everywhere(|device| {
        let (picks, mut x, mut y) = (device.upload(&[0i64; 4])?, device.upload(&items(3))?, device.upload(&items(5))?);
        assert_fails!(
            device,
            picks.iter().zip(&x).scatter_into(&mut y),
            Error::LengthMismatch { left: 4, right: 3, .. }
        );
        assert_fails!(device, (&mut x, &mut y).reverse(), Error::LengthMismatch { left: 3, right: 5, .. });
        let scanned = x.inclusive_scan_by_key_in_place(&picks, Item::then);
        assert_fails!(device, scanned, Error::LengthMismatch { left: 3, right: 4, .. });
        assert_eq!((x.to_vec()?, y.to_vec()?), (items(3), items(5)));
        Ok(())
    });
}

#[test]
fn a_short_sink() {
    everywhere(|device| {
        for room in device.share([0, 1, 700, 999]) {
            let (x, mut out) = (device.upload(&items(1000))?, device.upload(&[Item::of(3); 1000])?);
            let known = x.iter().inclusive_scan(Item::then).write_to(out.slice_mut(..room)?);
            assert_fails!(device, known, Error::SinkTooShort { items: 1000, .. });
            assert_same(&out.to_vec()?, [Item::of(3); 1000]);
            let counted = x.iter().filter(|item| item[0] % 2 == 1).write_to(out.slice_mut(..room)?);
            assert_fails!(device, counted, Error::SinkTooShort { items: 1000, .. });
            assert_same(&out.to_vec()?, items(room).into_iter().chain(vec![Item::of(3); 1000 - room]));
            let total = x.iter().reduce_into(out.slice_mut(..0)?, Item::of(1), Item::then);
            assert!(matches!(total, Err(Error::SinkTooShort { room: 0, items: 1, .. })));
        }
        Ok(())
    });
}

#[test]
fn bad_offsets() {
    everywhere(|device| {
        let x = device.upload(&items(10))?;
        let totals =
            |offsets: &[i64]| x.iter().segments(&device.upload(offsets)?).reduce_or(Item::of(1), Item::then).collect();
        assert_fails!(device, totals(&[0, 99, 10]), Error::BadOffsets { position: 1, offset: 99, len: 10, .. });
        assert_fails!(device, totals(&[0, 7, 6, 10]), Error::BadOffsets { position: 2, offset: 6, len: 10, .. });
        for offsets in
            device.share([&[1, 10][..], &[-1, 10], &[0, 9], &[0, 11], &[0, i64::MAX, 10], &[0], &[0, 10 + (1 << 32)]])
        {
            assert_fails!(device, totals(offsets), Error::BadOffsets { .. });
        }
        assert_fails!(device, totals(&[]), Error::InvalidArgument { .. });
        assert_same(&x.to_vec()?, items(10));
        Ok(())
    });
}

#[test]
fn bad_offsets_stop_the_pass_before_it_starts() {
    everywhere(|device| {
        let len = device.long();
        let (mut x, mut out) = (device.upload(&items(len))?, device.zeros::<Item>(len)?);
        // Offsets that are too large, round the edges of runs, rounds and spans, and the first that does not fit.
        for (bad, position) in
            device.share([(&[0][..], 0), (&[7], 8), (&[255], 256), (&[4095, 9000], 4096), (&[len], len)])
        {
            let mut offsets: Vec<i64> = (0..=len as i64).collect();
            bad.iter().for_each(|&at| offsets[at] += 2);
            let (on_device, expected) = (device.upload(&offsets)?, (position, offsets[position].into()));
            let segments = || x.iter().segments(&on_device).map(|_| -> Item { panic!("a closure ran") });
            let errors = [
                segments().reduce_or(Item::of(1), Item::then).write_to(&mut out).map(drop),
                segments().inclusive_scan(Item::then).write_to(&mut out).map(drop),
                segments().first().collect().map(drop),
                x.sort_segments(&on_device),
            ];
            for error in errors {
                let named =
                    matches!(error, Err(Error::BadOffsets { position, offset, .. }) if (position, offset) == expected);
                assert!(named, "{error:?}");
            }
        }
        assert_same(&x.to_vec()?, items(len));
        assert_same(&out.to_vec()?, vec![[0; 3]; len]);
        assert_works(device)
    });
}

#[test]
fn lengths_that_overflow_or_make_no_sense() {
    everywhere(|device| {
        let endless = device.range(0..u64::MAX);
        // One kernel serves all: what is wrong is found before it runs.
        let length =
            |first: u64, step, times| device.range(0..first).chain(endless.clone()).step_by(step).tile(times).count();
        assert_fails!(device, length(1, 1, 1), Error::TooLong { .. });
        assert_fails!(device, length(0, 2, 2), Error::TooLong { .. });
        assert_fails!(device, length(0, 0, 1), Error::InvalidArgument { .. });
        let expanded = device.upload(&[u64::MAX / 2, 7, u64::MAX / 2])?.iter().expand(|len| 0..len).count();
        assert_fails!(device, expanded, Error::TooLong { .. });
        assert_fails!(device, endless.chunks(0).first().count(), Error::InvalidArgument { .. });
        for len in [usize::MAX, usize::MAX / 12 + 1] {
            assert!(matches!(device.zeros::<Item>(len), Err(Error::TooLong { .. })));
            assert!(matches!(device.pinned(Item::of(1), len), Err(Error::TooLong { .. })));
            assert_fails!(device, device.upload(&items(1))?.reserve(len), Error::TooLong { .. });
        }
        Ok(())
    });
}

#[test]
fn an_operator_that_is_not_associative_moves_no_item() {
    everywhere(|device| {
        let (len, mix) = (device.long() / 3, |a: u32, b: u32| a.wrapping_mul(a).wrapping_sub(b));
        let (keys, mut out) = (device.rng().keys(len), device.upload(&vec![(9, 9); len])?);
        let pairs = device.upload(&keys)?;
        let runs = pairs.iter().map(|key| (key, key + 3)).reduce_by_key(mix).write_to(&mut out)?;
        let mut expected: Vec<_> = keys.chunk_by(u32::eq).map(|run| run[0]).collect();
        assert_eq!(runs, expected.len());
        expected.resize(len, 9);
        assert_same(&expected, out.to_vec()?.into_iter().map(|run| run.0));
        assert_works(device)
    });
}

#[test]
fn buffers_of_two_devices() {
    everywhere(|device| {
        for other in [device.sibling()?, Device::cpu()] {
            let (picks, mut x, mut y) =
                (device.upload(&[0i64; 3])?, device.upload(&items(3))?, other.upload(&items(3))?);
            let errors = [
                picks.iter().gather_from(&y).write_to(x.slice_mut(..)?).map(drop),
                picks.iter().zip(&y).scatter_into(&mut x),
                picks.iter().zip(&x).scatter_into(&mut y),
                x.iter().inclusive_scan(Item::then).write_to(y.slice_mut(..)?).map(drop),
                x.iter().inclusive_scan(Item::then).collect_into(&mut y),
                x.iter().with(&y).for_each(|item, y| assert_eq!(item, y[0])),
                y.iter().segments(&picks).reduce_or(Item::of(1), Item::then).collect().map(drop),
                y.inclusive_scan_by_key_in_place(&picks, Item::then),
                (&mut x, &mut y).reverse(),
            ];
            for (i, error) in errors.into_iter().enumerate() {
                assert!(matches!(error, Err(Error::DeviceMismatch { .. })), "call {i}: {error:?}");
            }
            assert_eq!((x.to_vec()?, y.to_vec()?), (items(3), items(3)));
            assert_works(device)?;
        }
        Ok(())
    });
}

#[test]
fn a_gpu_that_is_not_there() {
    let error = Device::gpu(999).unwrap_err();
    assert!(matches!(error, Error::NoGpu { .. }), "{error}");
}
