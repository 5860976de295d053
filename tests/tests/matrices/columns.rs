//! Each method of columns, and transposes, before consumers of each kind.

use crate::{columns_of, few_shapes, scanned, shapes, totals, transposed};
use impel::prelude::*;
use impel_emulator::Options;
use impel_tests::{Affine, Kind, Rng, assert_same, emulated, everywhere, is_chosen, on_hardware};
use std::iter;

fn affines(words: Vec<u32>) -> Vec<Affine> {
    words.into_iter().map(Affine::of).collect()
}

#[test]
fn totals_scans_and_transposes_have_their_items_in_order() {
    everywhere(|device| {
        for (height, width) in shapes(device) {
            println!("{height} x {width}");
            let items = affines(device.rng().words(height * width));
            let x = device.upload(&items)?;
            let found = x.iter().columns(width).reduce(Affine::then).collect()?;
            assert_same(&found.to_vec()?, totals(&items, width, Affine::then));
            assert_same(&x.iter().transpose(width).collect()?.to_vec()?, transposed(&items, width));

            let running = scanned(&items, width, Affine::then);
            let found = x.iter().columns(width).inclusive_scan(Affine::then).collect()?;
            assert_same(&found.to_vec()?, running.iter().copied());
            let init = Affine::of(77);
            let found = x.iter().columns(width).exclusive_scan(init, Affine::then).collect()?;
            let above = iter::repeat_n(init, width).chain(running.into_iter().map(|total| init.then(total)));
            assert_same(&found.to_vec()?, above.take(items.len()));
        }
        Ok(())
    });
}

#[test]
fn any_stage_and_consumer_may_follow() {
    fn place((position, map): (usize, Affine)) -> Option<(usize, u32)> {
        (map.shift % 3 != 0).then_some((position, map.scale))
    }
    everywhere(|device| {
        for (height, width) in few_shapes(device) {
            let items = affines(device.rng().words(height * width));
            let x = device.upload(&items)?;
            let placed = |items: Vec<Affine>| items.into_iter().enumerate().filter_map(place);

            let found = x.iter().columns(width).reduce(Affine::then).enumerate().filter_map(place).collect()?;
            assert_same(&found.to_vec()?, placed(totals(&items, width, Affine::then)));
            let found = x.iter().transpose(width).enumerate().filter_map(place).collect()?;
            assert_same(&found.to_vec()?, placed(transposed(&items, width)));

            let (scan, running) =
                (x.iter().columns(width).inclusive_scan(Affine::then), scanned(&items, width, Affine::then));
            assert_eq!(scan.clone().reduce(Affine::then)?, running.iter().copied().reduce(Affine::then));
            let (mut found, mut expected) = (device.zeros::<u32>(items.len())?, vec![0; items.len()]);
            scan.enumerate().filter_map(place).scatter_into(&mut found)?;
            placed(running).for_each(|(position, scale)| expected[position] = scale);
            assert_same(&found.to_vec()?, expected);

            let counts = x.iter().transpose(width).map(|map| map.shift % 5).histogram(5)?;
            assert_same(&counts.to_vec()?, (0..5).map(|bin| items.iter().filter(|map| map.shift % 5 == bin).count()));
        }
        Ok(())
    });
}

#[test]
fn the_first_best_item_or_nan_wins() {
    everywhere(|device| {
        for (height, width) in few_shapes(device) {
            let mut items: Vec<f32> =
                device.rng().words(height * width).iter().map(|word| (word % 40) as f32).collect();
            (items[height / 2 * width + 1], items[(height - 1) * width + 1]) = (-f32::NAN, f32::NAN);
            let x = device.upload(&items)?;
            let bits = |(row, item): (usize, f32)| (row, item.to_bits());
            let best = |sign: f32| {
                let key = move |item: f32| if item.is_nan() { f32::NEG_INFINITY } else { sign * item };
                let first_least = move |a: &(usize, f32), b: &(usize, f32)| key(a.1).total_cmp(&key(b.1));
                columns_of(&items, width).filter_map(move |column| column.enumerate().min_by(first_least)).map(bits)
            };
            let found = |best: DeviceVec<_>| best.to_vec().map(|best| Vec::from_iter(best.into_iter().map(bits)));
            assert_same(&found(x.iter().columns(width).argmin().collect()?)?, best(1.0));
            assert_same(&found(x.iter().columns(width).argmax().collect()?)?, best(-1.0));
        }
        Ok(())
    });
}

#[test]
fn items_are_paired_with_totals_again_and_again() {
    everywhere(|device| {
        let salt = device.upload(&[12_345u32])?;
        for (height, width) in few_shapes(device).into_iter().chain(device.share([(0, 4), (700, 1), (300, 2)])) {
            let words = device.rng().words(height * width);
            let found = (device.upload(&words)?.iter().columns(width))
                .zip_total(Affine::of, Affine::then)
                .with(&salt)
                .map(|(word, total), salt| word ^ total.shift ^ salt[0])
                .zip_total(|word| word, u32::max)
                .map(|(word, most)| most - word)
                .flatten()
                .collect()?;
            let first = totals(&affines(words.clone()), width, Affine::then);
            let words: Vec<u32> = words.iter().zip(first.iter().cycle()).map(|(w, t)| w ^ t.shift ^ 12_345).collect();
            let most = totals(&words, width, u32::max);
            assert_same(&found.to_vec()?, words.iter().zip(most.iter().cycle()).map(|(word, most)| most - word));
        }
        Ok(())
    });
}

#[test]
fn long_float_totals_keep_their_digits_and_their_bits() {
    on_hardware(|device| {
        let height = match device.kind {
            Kind::Gpu if device.is_fast() => 1 << 26,
            _ => 1 << 18,
        };
        for width in [2, 33] {
            let (height, add) = (height / width, |a: f32, b: f32| a + b);
            let tenths = device.upload(&vec![0.1f32; height * width])?;
            let tenths = tenths.iter().columns(width);
            let run = || -> impel::Result<Vec<f32>> {
                let last_row = tenths.clone().inclusive_scan(add).collect()?.slice((height - 1) * width..)?.to_vec()?;
                Ok([tenths.clone().reduce(add).collect()?.to_vec()?, last_row].concat())
            };
            let (sums, exact) = (run()?, height as f64 * f64::from(0.1f32));
            assert!(sums.iter().all(|&sum| (f64::from(sum) / exact - 1.0).abs() < 5e-5), "{sums:?} for {exact}");
            assert_eq!(sums, run()?);
        }
        Ok(())
    });
}

#[test]
fn a_batch_of_them_does_not_wait() {
    everywhere(|device| {
        for (height, width) in few_shapes(device) {
            let mut items = affines(device.rng().words(height * width));
            let (mut x, mut y) = (device.upload(&items)?, device.upload(&items)?);
            let waits = device.stats().host_waits;
            device.batch(|| {
                for _ in 0..3 {
                    x.iter().columns(width).inclusive_scan(Affine::then).write_to(&mut y)?;
                    y.iter().transpose(width).write_to(&mut x)?;
                    x.iter().columns(width).reduce(Affine::then).write_to(&mut y)?;
                }
                assert_eq!(device.stats().host_waits, waits);
                Ok(())
            })?;
            (0..3).for_each(|_| items = transposed(&scanned(&items, width, Affine::then), width));
            assert_same(&y.slice(..width)?.to_vec()?, totals(&items, width, Affine::then));
        }
        Ok(())
    });
}

#[test]
fn a_graph_of_them_is_right_on_every_replay() -> impel::Result<()> {
    if !is_chosen("emulator") {
        return Ok(());
    }
    let ((device, emulator), (height, width)) = (emulated(Options::default()), (50, 40));
    let blank = || device.upload(&vec![Affine::of(0); height * width]);
    let (mut x, mut y, mut sums, mut outcome) = (blank()?, blank()?, blank()?, Ok(0));
    let graph = emulator.capture(|| {
        let scan = x.iter().columns(width).inclusive_scan(Affine::then).write_to(&mut y);
        outcome = scan.and_then(|_| y.iter().columns(width).reduce(Affine::then).write_to(&mut sums));
    });
    outcome?;
    for seed in 0..2 {
        let items = affines(Rng::new(seed).words(height * width));
        x.copy_from(&items)?;
        emulator.replay(&graph);
        assert_same(
            &sums.slice(..width)?.to_vec()?,
            totals(&scanned(&items, width, Affine::then), width, Affine::then),
        );
    }
    Ok(())
}
