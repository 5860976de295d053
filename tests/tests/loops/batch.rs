//! `Device::batch` means what the plain loop means.

use crate::counting_waits;
use impel::{Error, Result, prelude::*};
use impel_tests::{Affine, Kind, Target, assert_same, everywhere, running};
use std::{mem, panic::AssertUnwindSafe, thread};

/// Enough for several windows of launches, and on a GPU for their graphs.
fn rounds(device: &Target) -> u32 {
    if device.is_slow() { 70 } else { 700 }
}

/// `next[i] = total of x[..=i], then of round`, which panics in the round `bad`.
fn advance(x: &DeviceVec<Affine>, next: &mut DeviceVec<Affine>, round: u32, bad: u32) -> Result<()> {
    let step = move |total: Affine| {
        assert!(round != bad, "bad round");
        total.then(Affine::of(round))
    };
    x.iter().inclusive_scan(Affine::then).map(step).collect_into(next)
}

fn advance_on_host(x: &[Affine], round: u32) -> Vec<Affine> {
    running(x.iter().copied(), Affine::then).into_iter().map(|total| total.then(Affine::of(round))).collect()
}

fn maps(len: usize) -> Vec<Affine> {
    (0..len).map(|i| Affine::of(impel_tests::h(i))).collect()
}

#[test]
fn a_loop_swaps_buffers_captures_its_counter_and_waits_once() {
    everywhere(|device| {
        let start = maps(if device.is_slow() { 300 } else { 5000 });
        let (mut x, mut next) = (device.upload(&start)?, DeviceVec::with_capacity(device, 0)?);
        let (mut expected, mut first) = (start, device.upload(&[Affine::of(1)])?);
        // A second batch finds the graphs of the first.
        for _ in 0..2 {
            let turn = |round| {
                advance(&x, &mut next, round, u32::MAX)?;
                mem::swap(&mut x, &mut next);
                x.iter().reduce_into(&mut first, Affine::of(5), Affine::then)
            };
            let ((), waits) = counting_waits(device, || device.batch(|| (0..rounds(device)).try_for_each(turn)))?;
            assert_eq!(waits, u64::from(device.kind != Kind::Cpu));
            expected = (0..rounds(device)).fold(expected, |x, round| advance_on_host(&x, round));
            assert_same(&x.to_vec()?, expected.clone());
            assert_eq!(first.get(0)?, expected.iter().fold(Affine::of(5), |total, &map| total.then(map)));
        }
        Ok(())
    });
}

#[test]
fn after_a_fault_nothing_changes_and_nothing_new_can_be_read() {
    everywhere(|device| {
        for bad in device.share([0, 33, rounds(device) - 1]) {
            let (mut x, mut next) = (device.upload(&maps(200))?, device.upload(&maps(200))?);
            let (mut rounds_done, mut shrunk) = (device.zeros::<u32>(1)?, device.upload(&[7u32, 8, 9])?);
            let (mut before, mut after, mut grown) = (None, None, device.upload(&[1u32])?);
            // The closure drops every error, as careless code would.
            let outcome = device.batch(|| {
                before = x.iter().map(|_| 1u32).collect().ok();
                for round in 0..rounds(device) {
                    _ = advance(&x, &mut next, round, bad);
                    _ = rounds_done.iter_mut().for_each(|count| *count += 1);
                    mem::swap(&mut x, &mut next);
                }
                after = x.iter().map(|_| true).collect().ok().and_then(|new| new.try_clone().ok());
                _ = device.range(0..2u32).collect_into(&mut shrunk);
                _ = grown.resize(5, 2);
                _ = shrunk.sort_by_key(|&item| !item);
                Ok(())
            });
            let Err(Error::Panic { message, .. }) = outcome else { panic!("{outcome:?}") };
            assert!(message.contains(if device.kind == Kind::Gpu { "batch.rs:" } else { "bad round" }), "{message}");
            assert_eq!(rounds_done.get(0)?, bad);
            let input = if (rounds(device) - bad).is_multiple_of(2) { x } else { next };
            assert_same(&input.to_vec()?, (0..bad).fold(maps(200), |x, round| advance_on_host(&x, round)));
            assert_eq!(before.unwrap().to_vec()?, [1; 200]);
            assert!(after.is_none_or(|after| after.is_empty()));
            assert_eq!((shrunk.to_vec()?, grown.to_vec()?), (vec![7, 8, 9], vec![1]));
        }
        Ok(())
    });
}

#[test]
fn a_collect_after_a_fault_leaves_its_target() {
    everywhere(|device| {
        for (len, filters) in device.share([(3, false), (3, true), (5000, false), (5000, true)]) {
            let (mut target, items) = (device.upload(&[7u32, 8, 9])?, device.range(0..len));
            assert!(is_the_fault(device.batch(|| {
                fail(device)?;
                if filters { items.filter(is_even).collect_into(&mut target) } else { items.collect_into(&mut target) }
            })));
            assert_eq!(target.to_vec()?, [7, 8, 9]);
        }
        Ok(())
    });
}

#[test]
fn a_vector_that_grows_twice_after_a_fault_keeps_its_items() {
    everywhere(|device| {
        let mut x = device.upload(&[1u32, 2, 3])?;
        // The second time, its kernels are known and so are held back.
        for _ in 0..2 {
            assert!(is_the_fault(
                device.batch(|| fail(device).and_then(|_| x.resize(4, 0)).and_then(|()| x.resize(900, 0)))
            ));
            assert_eq!(x.to_vec()?, [1, 2, 3]);
        }
        Ok(())
    });
}

/// Makes one of the changes that a vector can undergo, and the same to its model. `mark` tells its items from all others.
fn change(x: &mut DeviceVec<u32>, model: &mut Vec<u32>, (kind, len): (usize, usize), mark: u32) -> Result<()> {
    let new = mark..mark + len as u32;
    let items = x.device().range(new.clone());
    match kind {
        0..=2 => model.resize(len, mark),
        3 => model.extend(new.clone()),
        4 => model.fill(mark),
        5 => model.retain(is_above_1),
        6 => *model = new.clone().filter(is_even).collect(),
        7 | 8 => *model = new.clone().collect(),
        _ => {}
    }
    match kind {
        0..=2 => x.resize(len, mark)?,
        3 => x.extend_from_slice(&new.collect::<Vec<_>>())?,
        4 => x.fill(mark)?,
        5 => x.retain(is_above_1)?,
        6 => items.filter(is_even).collect_into(x)?,
        7 | 8 => items.collect_into(x)?,
        9 => x.reserve(len)?,
        // It could fail, and does not.
        _ => _ = x.device().range(0..5u32).gather_from(x.device().range(0..5u32)).collect()?,
    }
    Ok(())
}

#[test]
fn whatever_changes_a_vector_takes_effect_only_before_the_fault() {
    everywhere(|device| {
        let mut rng = device.rng();
        for _ in 0..600 {
            let changes: Vec<_> = (0..5).map(|_| (rng.below(11), [0, 2, 4, 7, 30][rng.below(5)])).collect();
            let (mut model, fault) = (vec![1, 2, 3, 4, 5], rng.below(changes.len() + 1));
            let mut x = device.upload(&model)?;
            let outcome = device.batch(|| {
                for (i, &next) in changes.iter().enumerate() {
                    if i == fault {
                        _ = fail(device);
                    }
                    let model = if i < fault { &mut model } else { &mut Vec::new() };
                    _ = change(&mut x, model, next, 100 * (i as u32 + 1));
                }
                Ok(())
            });
            assert!(if fault < changes.len() { is_the_fault(outcome) } else { outcome.is_ok() });
            assert_eq!(x.to_vec()?, model, "{changes:?} with a fault before change {fault}");
        }
        Ok(())
    });
}

#[test]
fn truncate_and_clear_take_effect_even_after_a_fault() {
    everywhere(|device| {
        for _ in 0..2 {
            let (mut x, mut y) = (device.upload(&[1u32, 2, 3])?, device.upload(&[4u32])?);
            assert!(is_the_fault(device.batch(|| {
                _ = fail(device).and_then(|_| x.resize(1, 0)).and_then(|()| device.synchronize());
                x.truncate(2);
                y.clear();
                Ok(())
            })));
            assert_eq!((x.to_vec()?, y.len()), (vec![1, 2], 0));
        }
        Ok(())
    });
}

#[test]
fn items_of_no_bytes_do_not_hide_a_fault() {
    everywhere(|device| {
        for _ in 0..2 {
            let (mut x, mut host) = (device.upload(&[(); 3])?, None);
            assert!(is_the_fault(device.batch(|| fail(device).and_then(|_| x.extend_from_slice(&[(); 2])))));
            assert!(is_the_fault(
                device.batch(|| fail(device).and_then(|_| x.to_vec()).map(|items| host = Some(items)))
            ));
            assert_eq!((x.len(), host), (3, None));
        }
        Ok(())
    });
}

#[test]
fn a_closure_never_gets_a_length_that_a_batch_has_taken_back() {
    everywhere(|device| {
        for _ in 0..3 {
            let (mut x, mut lengths) = (DeviceVec::with_capacity(device, 4)?, None);
            let (lent, pipeline) = (&mut x, &mut lengths);
            assert!(is_the_fault(device.batch(move || {
                _ = fail(device).and_then(|_| device.range(0..4u32).collect_into(lent));
                *pipeline = Some(device.range(0..1).with(&*{ lent }).map(|_, x| x.len()));
                Ok(())
            })));
            match lengths.unwrap().collect() {
                Ok(lengths) => assert_eq!(lengths.to_vec()?, [0]),
                Err(error) => assert!(error.to_string().contains("has failed"), "{error}"),
            }
        }
        Ok(())
    });
}

#[test]
fn a_vector_shrinks_without_a_wait() {
    everywhere(|device| {
        let mut x = device.upload(&[1u32, 2, 3])?;
        let calls = || {
            for len in [2, 1, 0] {
                device.range(0..3u32).gather_from(device.range(0..5u32)).collect_into(&mut x)?;
                x.resize(len, 0)?;
                assert_eq!(x.len(), len);
            }
            Ok(())
        };
        assert_eq!(counting_waits(device, || device.batch(calls))?.1, u64::from(device.kind != Kind::Cpu));
        assert!(x.is_empty());
        Ok(())
    });
}

fn fail(device: &Device) -> Result<DeviceVec<u32>> {
    device.range(0..9u32).gather_from(device.range(0..5u32)).collect()
}

fn is_even(item: &u32) -> bool {
    item.is_multiple_of(2)
}

fn is_above_1(item: &u32) -> bool {
    *item > 1
}

fn is_the_fault<T>(outcome: Result<T>) -> bool {
    matches!(outcome, Err(Error::IndexOutOfRange { len: 5, .. }))
}

#[test]
fn a_call_that_returns_data_reports_an_earlier_fault() {
    everywhere(|device| {
        let (mut x, mut host) = (device.upload(&[3u32, 1, 2])?, [0; 3]);
        for call in device.share(0..7) {
            assert!(is_the_fault(device.batch(|| {
                _ = fail(device);
                let outcome = match call {
                    0 => x.get(0).map(drop),
                    1 => x.iter().sum().map(drop),
                    2 => x.copy_to(&mut host),
                    3 => x.copy_from(&host),
                    4 => x.retain(is_above_1),
                    5 => x.iter().partition(|&item| item > 1).map(drop),
                    _ => device.synchronize(),
                };
                assert!(is_the_fault(outcome), "call {call}");
                // The fault came first.
                x.get(3)
            })));
            assert_eq!((x.to_vec()?, host), (vec![3, 1, 2], [0; 3]));
        }
        Ok(())
    });
}

#[test]
fn a_promised_buffer_is_safe_in_any_hands() {
    everywhere(|device| {
        let (mut good, mut bad, mut escaped) = (None, None, None);
        let (good, bad) = (&mut good, &mut bad);
        let outcome = device.batch(|| {
            let good = &*good.insert(device.range(0..3u32).gather_from(device.range(0..5u32)).collect()?);
            let bad = &*{ bad }.insert(fail(device)?);
            escaped = Some(bad.as_slice());
            thread::scope(|scope| {
                scope.spawn(|| assert_eq!((good.to_vec(), bad.to_vec().is_err()), (Ok(vec![0, 1, 2]), true)));
            });
            Ok(())
        });
        assert!(is_the_fault(outcome));
        assert!(escaped.is_none_or(|slice| slice.to_vec().is_err() && slice.iter().sum().is_err()));
        Ok(())
    });
}

#[test]
fn a_batch_ends_with_its_closure() {
    everywhere(|device| {
        assert!(is_the_fault(device.batch(|| device.batch(|| fail(device).map(drop)))));
        let unwinds = || device.batch(|| -> Result<()> { panic!("{:?}", fail(device).is_ok()) });
        assert!(std::panic::catch_unwind(AssertUnwindSafe(unwinds)).is_err());
        assert_eq!(device.range(0..5u32).sum()?, 10);
        assert!(is_the_fault(fail(device)));
        Ok(())
    });
}

#[test]
fn stages_with_first_passes_and_sorts_do_not_wait() {
    everywhere(|device| {
        let words = device.rng().words(1500);
        let (mut x, offsets) = (device.upload(&words)?, device.upload(&[0u32, 700, 700, 1500])?);
        let (mut highs, mut bins) = (device.zeros::<u32>(3)?, device.zeros::<u32>(2)?);
        let calls = || {
            x.sort_by(|a, b| b.cmp(a))?;
            x.sort_by_key(|word| word / (word | 1))?;
            x.sort()?;
            device.range(0..1500).gather_from(&x).segments(&offsets).reduce_or(0, u32::max).write_to(&mut highs)?;
            x.iter().map(|word| (word % 2, 1)).scatter_reduce_into(&mut bins, |a, b| a + b)
        };
        assert_eq!(counting_waits(device, || device.batch(calls))?.1, u64::from(device.kind != Kind::Cpu));
        let (mut sorted, odd) = (words.clone(), words.iter().filter(|&word| word % 2 == 1).count() as u32);
        sorted.sort();
        assert_eq!((highs.to_vec()?, bins.to_vec()?), (vec![sorted[699], 0, sorted[1499]], vec![1500 - odd, odd]));
        Ok(())
    });
}
