//! Inputs aimed at faults that other GPU libraries have had. Those with billions of items are in `huge.rs`.

use impel::prelude::*;
use impel_tests::{Kind, Target, assert_same, everywhere, h, on_hardware, running, weighted_sum};
use std::thread;

impel::kernels!();

/// The emulator takes a case of fixed size with one of its schedules.
fn has_turn(device: &Target, turn: usize) -> bool {
    device.share(0..3).contains(&turn)
}

#[test]
fn operands_keep_their_order() {
    everywhere(|device| {
        if has_turn(device, 1) {
            let items = device.range(0..100_003usize).map(|i| (2 * (h(i) >> 16) + 1, i as u32));
            let total = items.reduce(|(a, b), (c, d)| (a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)))?;
            assert_eq!(total, Some((1_654_200_227, 3_111_136_613)));
        }
        Ok(())
    });
}

#[test]
fn the_accumulator_is_as_wide_as_the_items() {
    everywhere(|device| {
        let sums = device.upload(&[1i64 << 40, 1, 1 << 33, 5])?.iter().exclusive_scan(0, |a, b| a + b).collect()?;
        assert_eq!(sums.to_vec()?, [0, 1_099_511_627_776, 1_099_511_627_777, 1_108_101_562_369]);
        Ok(())
    });
}

#[test]
fn an_operator_gets_no_garbage() {
    everywhere(|device| {
        let reduced = |len: usize, last: usize| {
            let op = move |a: usize, b: usize| {
                assert!((1000..=last).contains(&a) && (1000..=last).contains(&b));
                if h(a) <= h(b) { a } else { b }
            };
            device.range(0..len).map(|i| (i / 1000, 1000 + i)).reduce_by_key(op).collect()?.to_vec()
        };
        assert_eq!(reduced(2305, 3304)?, [(0, 1597), (1, 2207), (2, 3194)]);
        // Any call would panic.
        assert_eq!(reduced(1, 0)?, [(0, 1000)]);
        Ok(())
    });
}

#[test]
fn a_keyed_scan_may_write_over_its_values() {
    everywhere(|device| {
        let (len, rounds) = if device.is_fast() { (1 << 24, 100) } else { (device.long(), 1) };
        let keys = device.range(0..len as u32).map(|i| 5000 + i / 3000).collect()?;
        let mut values = device.zeros::<u32>(len)?;
        let expected = (0..len as u64).map(|i| i % 3000 + 1);
        let expected = if device.is_fast() { 211_170_998_895_220_096 } else { weighted_sum(expected) };
        for _ in 0..rounds {
            values.fill(1)?;
            values.inclusive_scan_by_key_in_place(&keys, |a, b| a + b)?;
            assert_eq!(weighted_sum_on_device(&values)?, expected);
        }
        Ok(())
    });
}

fn weighted_sum_on_device(items: &DeviceVec<u32>) -> impel::Result<u64> {
    let terms = items.iter().enumerate().map(|(i, item)| (i as u64 + 1).wrapping_mul(item.into()));
    Ok(terms.reduce(u64::wrapping_add)?.unwrap_or(0))
}

fn noise(i: usize) -> f64 {
    (f64::from(h(i) % 2001) - 1000.0) / 7.0
}

#[test]
fn float_sums_by_key_do_not_drift() {
    on_hardware(|device| {
        let pairs = || device.range(0..1usize << 20).map(|i| (i / 400_000, noise(i)));
        let sums = || pairs().reduce_by_key(|a, b| a + b).collect()?.to_vec();
        let first = sums()?;
        assert_eq!(first.len(), 3);
        for (found, expected) in first.iter().zip([-300.7142857142858, -697.5714285714287, 2160.857142857143]) {
            assert!((found.1 - expected).abs() < 1e-7, "{found:?}");
        }
        for _ in 0..if device.is_fast() { 200 } else { 1 } {
            assert_eq!(sums()?, first);
        }
        Ok(())
    });
}

#[test]
fn float_bits_do_not_depend_on_the_schedule() {
    // The emulator's runs differ only in their schedules, so they are compared with each other.
    let emulated = std::cell::OnceCell::new();
    everywhere(|device| {
        let len = if device.kind == Kind::Emulator { 17_002 } else { device.long() };
        let x = device.upload(&(0..len).map(|i| noise(i) as f32).collect::<Vec<_>>())?;
        let bits = || -> impel::Result<Vec<u32>> {
            let mut sums = x.iter().inclusive_scan(|a, b| a + b).collect()?.to_vec()?;
            sums.extend(x.iter().chunks(len / 2 + 7).reduce(|a, b| a + b).collect()?.to_vec()?);
            sums.push(x.iter().sum()?);
            Ok(sums.into_iter().map(f32::to_bits).collect())
        };
        let first = bits()?;
        if device.kind == Kind::Emulator {
            assert!(first == *emulated.get_or_init(|| first.clone()));
        }
        for _ in 0..if device.is_slow() { 0 } else { 5 } {
            assert!(bits()? == first);
        }
        Ok(())
    });
}

#[test]
fn nothing_is_ordinary() {
    everywhere(|device| {
        for len in [0, 3000] {
            let x = device.upload(&vec![5; len])?;
            let nothing = || x.iter().filter(|&item| item > 5);
            assert_eq!((nothing().count()?, nothing().collect()?.len(), nothing().argmax()?), (0, 0, None));
        }
        Ok(())
    });
}

#[test]
fn segments_of_any_shape() {
    everywhere(|device| {
        let len = if device.is_fast() { 1 << 24 } else { device.long() };
        let x = device.range(0..len as u32).map(|i| i % 7).collect()?;
        let cases =
            [(1 << 24, 18_446_603_336_246_362_110), (4096, 864_972_517_591_212_030), (4, 1_055_531_338_825_738)];
        for (width, mut expected) in device.share(cases) {
            if !device.is_fast() {
                let items: Vec<_> = (0..len as u64).map(|i| i % 7).collect();
                expected = weighted_sum(items.chunks(width).flat_map(|row| running(row.to_vec(), |a, b| a + b)));
            }
            let sums = x.iter().chunks(width).inclusive_scan(|a, b| a + b).collect()?;
            assert_eq!(weighted_sum_on_device(&sums)?, expected);
        }
        Ok(())
    });
}

#[test]
fn ties_go_to_the_first() {
    everywhere(|device| {
        if has_turn(device, 1) {
            let x = || device.range(0..100_003u32).map(|i| (37 * i + 11) % 1000);
            assert_eq!((x().argmax()?, x().argmin()?), (Some((324, 999)), Some((297, 0))));
        }
        Ok(())
    });
}

#[test]
fn a_warm_loop_on_two_threads_allocates_nothing() {
    everywhere(|device| {
        let x = device.upload(&(0..4096u32).collect::<Vec<_>>())?;
        let round = || {
            let sums = x.iter().filter(|i| i % 3 == 0).inclusive_scan(|a, b| a + b).collect()?;
            assert_eq!((sums.len(), sums.get(1365)?), (1366, 2_796_885));
            impel::Result::Ok(sums)
        };
        let before = device.stats().driver_allocations;
        assert_same(&round()?.to_vec()?, running((0..4096).step_by(3), |a, b| a + b));
        let warm = device.stats().driver_allocations;
        round()?;
        assert_eq!(device.stats().driver_allocations, warm);

        let rounds = if device.is_fast() { 1000 } else { 5 };
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| (0..rounds).for_each(|_| drop(round().unwrap())));
            }
        });
        // The second thread warms up whenever the two first overlap.
        assert!(device.stats().driver_allocations - warm <= warm - before);
        Ok(())
    });
}
