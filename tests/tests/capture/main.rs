//! Calls in other code's graph.
//!
//! They are a program of their own and take turns, since the strictest capture forbids much to all of a process's threads.

mod graph;

use graph::with_capture;
use impel::{Error, prelude::*};
use impel_tests::{Affine, Kind, Rng, assert_same, running};

impel::kernels!();

#[test]
fn a_scan_a_reduce_a_filter_and_sorts_are_right_on_every_replay() {
    with_capture(|device, capture| {
        let (len, replays) = if device.is_slow() { (1300, 3) } else { (100_003, 100) };
        let (mut x, mut sorted, mut falling) =
            (device.zeros::<u32>(len)?, device.zeros::<u32>(len)?, device.zeros(len)?);
        let (mut totals, mut total) = (device.zeros::<Affine>(len)?, device.zeros::<Affine>(1)?);
        let (mut odd, mut twice) =
            (BoundedVec::with_capacity(device, len)?, BoundedVec::with_capacity(device, 2 * len)?);
        let graph = capture(&mut || {
            x.iter().map(Affine::of).inclusive_scan(Affine::then).write_to(&mut totals)?;
            x.iter().map(Affine::of).reduce_into(&mut total, Affine::of(3), Affine::then)?;
            device.batch(|| x.iter().filter(|word| word % 2 == 1).collect_bounded(&mut odd))?;
            odd.iter().expand(|_| 0..2).map(|(word, _)| word).collect_bounded(&mut twice)?;
            x.iter().map(|word| (word, word)).write_to((&mut sorted, &mut falling))?;
            sorted.sort()?;
            falling.sort_by(|a: &u32, b| b.cmp(a))
        })?;
        for replay in 0..replays {
            let mut words = Rng::new(replay).words(len);
            x.copy_from(&words)?;
            // Other work takes whatever memory is idle, and gives it back to the driver.
            let other = x.iter().map(|word| !word).sorted()?.iter().inclusive_scan(u32::wrapping_add).max()?;
            assert!(other.is_some());
            if replay % 8 == 0 {
                device.release_unused_memory();
            }
            graph();
            let maps = || words.iter().copied().map(Affine::of);
            assert_same(&totals.to_vec()?, running(maps(), Affine::then));
            assert_eq!(total.get(0)?, maps().fold(Affine::of(3), Affine::then));
            assert_same(&twice.to_vec()?, words.iter().filter(|&word| word % 2 == 1).flat_map(|&word| [word; 2]));
            words.sort();
            assert_same(&sorted.to_vec()?, words.iter().copied());
            assert_same(&falling.to_vec()?, words.into_iter().rev());
        }
        Ok(())
    });
}

#[test]
fn the_top_k_of_rows_is_right_on_every_replay() {
    with_capture(|device, capture| {
        // Many rows go through the sieve, and one with many winners through the tournament.
        for (height, width, k) in [(40, 100, 3), (1, 4000, 1500)] {
            let (mut x, mut top) = (device.zeros::<u32>(height * width)?, device.zeros::<u32>(height * k)?);
            let graph = capture(&mut || x.iter().chunks(width).top_k_by_key_into(&mut top, k, |&word| word).map(drop))?;
            for replay in 0..2 {
                let mut words = Rng::new(replay).words(height * width);
                x.copy_from(&words)?;
                graph();
                words.chunks_mut(width).for_each(|row| row.sort_by(|a, b| b.cmp(a)));
                assert_same(&top.to_vec()?, words.chunks(width).flat_map(|row| &row[..k]).copied());
            }
        }
        Ok(())
    });
}

#[test]
fn a_call_that_needs_the_host_queues_nothing_and_spoils_nothing() {
    with_capture(|device, capture| {
        let (mut x, offsets, bounded) =
            (device.upload(&[3u32, 1, 2])?, device.upload(&[0, 3])?, BoundedVec::<u32>::with_capacity(device, 1)?);
        let (mut top, mut pinned) = (device.zeros::<u32>(1)?, Some(device.pinned(0u8, 100)?));
        let graph = capture(&mut || {
            let errors = [
                x.iter().sum().map(drop),
                x.iter().collect().map(drop),
                x.iter().filter(|&word| word > 1).write_to(discard()).map(drop),
                x.iter().expand(|word| 0..word).for_each(drop),
                x.iter().histogram(4).map(drop),
                x.to_vec().map(drop),
                x.try_clone().map(drop),
                x.copy_from(&[0; 3]),
                x.resize(4, 0),
                x.retain(|&word| word > 1),
                x.sort_segments(&offsets),
                x.slice(1..)?.iter().segments(&offsets).top_k_by_key_into(&mut top, 1, |&word| word).map(drop),
                bounded.len().map(drop),
                BoundedVec::<u8>::with_capacity(device, 1).map(drop),
                device.for_each_chunk(&[1], 1, |_, _| Ok(())),
                device.synchronize(),
                x.iter().distinct().map(drop),
            ];
            for (i, error) in errors.into_iter().enumerate() {
                assert!(matches!(error, Err(Error::Capturing { .. })), "call {i}: {error:?}");
            }
            pinned = None;
            device.release_unused_memory();
            x.iter_mut().for_each(|word| *word *= 2)
        })?;
        assert_eq!(x.to_vec()?, [3, 1, 2]);
        graph();
        assert_eq!(x.to_vec()?, [6, 2, 4]);
        Ok(())
    });
}

#[test]
fn the_next_wait_reports_the_fault_of_a_replay() {
    with_capture(|device, capture| {
        let (mut picks, mut out, mut replays) =
            (device.upload(&[1i32])?, device.zeros::<u32>(1)?, device.zeros::<u32>(1)?);
        let graph = capture(&mut || {
            picks.iter().gather_from(device.range(5..9u32)).write_to(&mut out)?;
            replays.iter_mut().for_each(|count| *count += 1)
        })?;
        for (pick, expected) in [(2, Ok(7)), (-3, Err(-3)), (3, Ok(8))] {
            picks.copy_from(&[pick])?;
            graph();
            let index = |error| {
                if let Error::IndexOutOfRange { index, len: 4, .. } = error { index } else { panic!("{error}") }
            };
            assert_eq!(out.get(0).map_err(index), expected);
        }
        assert_eq!(replays.get(0)?, 2);
        Ok(())
    });
}

#[test]
fn the_scratch_goes_with_the_graph() {
    with_capture(|device, capture| {
        let len = if device.is_slow() { 100_000 } else { 1 << 24 };
        let mut x = device.zeros::<u32>(len)?;
        let mut peaks = Vec::new();
        for round in 0..12 {
            drop(capture(&mut || (0..3).try_for_each(|_| x.sort()))?);
            if device.kind == Kind::Gpu {
                // The driver tells on a thread of its own.
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            // Until it is freed, the next graph may have it.
            if round < 6 {
                device.release_unused_memory();
            }
            peaks.push(device.stats().peak_bytes);
        }
        // Three sorts that shared no scratch would take 16 bytes for each item.
        assert!(peaks[0] < 14 * len && peaks[11] < 2 * peaks[0], "{peaks:?}");
        Ok(())
    });
}
