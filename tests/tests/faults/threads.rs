//! Threads, queued work and long loops.

use crate::{Item, assert_works, items};
use impel::{Error, Result, prelude::*};
use impel_tests::{Kind, Sample, assert_same, everywhere, on_hardware, running};
use std::{sync::mpsc, thread};

/// Succeeds and fails in turn, with results and errors that no other thread has.
fn work(device: &Device, thread: usize, rounds: usize) -> Result<()> {
    let (items, bad) = (items(600 + 171 * thread), 5000 + thread as i64);
    let (x, picks, mut out) = (device.upload(&items)?, device.upload(&[0, bad])?, device.upload(&items)?);
    let expected = running(items, Item::then);
    for _ in 0..rounds {
        x.iter().inclusive_scan(Item::then).write_to(out.slice_mut(..)?)?;
        assert_eq!(x.iter().reduce(Item::then)?.as_ref(), expected.last());
        assert!(out.to_vec()? == expected);
        let error = picks.iter().gather_from(&x).write_to(out.slice_mut(..)?);
        assert!(matches!(error, Err(Error::IndexOutOfRange { index, .. }) if index == bad.into()), "{error:?}");
    }
    Ok(())
}

#[test]
fn threads_share_a_device_or_have_their_own() {
    everywhere(|device| {
        let rounds = if device.is_fast() { 100 } else { 1 };
        let devices = [Device::clone(device), device.sibling()?, device.sibling()?];
        thread::scope(|scope| {
            let picks = [0, 0, 0, 0, 1, 2].into_iter().map(|i| &devices[i]).enumerate();
            let threads: Vec<_> = picks.map(|(i, device)| scope.spawn(move || work(device, i, rounds))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

/// Without overflow checks its kernel cannot fail, so it stays queued.
fn tripled(x: &DeviceVec<u32>) -> Result<DeviceVec<u32>> {
    x.iter().map(|item| item.wrapping_mul(3)).collect()
}

#[test]
fn buffers_are_dropped_elsewhere_with_work_queued() {
    everywhere(|device| {
        let (words, rounds) = (device.rng().words(device.long() / 8), if device.is_fast() { 200 } else { 4 });
        let mut x = device.upload(&words)?;
        let (sender, spent) = mpsc::channel::<DeviceVec<u32>>();
        thread::scope(|scope| {
            scope.spawn(|| {
                for (round, mut buffer) in spent.into_iter().enumerate() {
                    buffer.fill(0).unwrap();
                    drop(buffer);
                    if round % 16 == 1 {
                        device.release_unused_memory();
                    }
                }
            });
            let sender = sender;
            (0..rounds).try_for_each(|_| tripled(&x).map(|next| sender.send(std::mem::replace(&mut x, next)).unwrap()))
        })?;
        assert_same(&x.to_vec()?, words.into_iter().map(|word| word.wrapping_mul(3u32.wrapping_pow(rounds))));
        Ok(())
    });
}

#[test]
fn a_buffer_outlives_the_handle_and_the_thread_of_its_device() {
    everywhere(|device| {
        let made = thread::scope(|scope| scope.spawn(|| tripled(&device.sibling()?.upload(&[1, 2])?)).join().unwrap());
        assert_eq!(made?.to_vec()?, [3, 6]);
        assert_works(device)
    });
}

#[test]
fn a_long_loop_has_flat_memory() {
    on_hardware(|device| {
        let x = device.upload(&items(8))?;
        let round = |i: usize| {
            let part = x.slice(..=i % 8)?;
            part.iter().inclusive_scan(Item::then).collect()?.iter().reduce(Item::then)
        };
        let expected = (0..8).map(round).collect::<Result<Vec<_>>>()?;
        let warm = device.stats();
        for i in 0..if device.is_slow() { 50 } else { 50_000 } {
            assert_eq!(round(i)?, expected[i % 8]);
        }
        let stats = device.stats();
        assert_eq!((stats.driver_allocations, stats.peak_bytes), (warm.driver_allocations, warm.peak_bytes));
        Ok(())
    });
}

#[test]
fn the_host_waits_only_for_what_it_needs() {
    on_hardware(|device| {
        let (x, mut total) = (device.upload(&[1u32; 5000])?, device.upload(&[0u32])?);
        let before = device.stats().host_waits;
        let mut y = tripled(&x)?;
        y.inclusive_scan_in_place(u32::wrapping_add)?;
        y.iter().reduce_into(&mut total, 0, u32::max)?;
        y.fill(0)?;
        drop(y);
        let queued = device.stats().host_waits;
        assert_eq!(queued, before);
        assert_eq!(total.get(0)?, 15_000);
        assert_eq!(device.stats().host_waits, queued + u64::from(device.kind == Kind::Gpu));
        Ok(())
    });
}
