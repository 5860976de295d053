//! Passes that write over their input.

use impel::prelude::*;
use impel_tests::{Affine, Target, assert_same, everywhere, running};

/// On the emulator, these tiles are small enough for the middling lengths to take more than one launch.
fn lengths(device: &Target) -> impl Iterator<Item = usize> {
    device.lengths().into_iter().filter(|&len| !device.is_slow() || len < 21_000)
}

#[test]
fn retain_keeps_columns_together() {
    everywhere(|device| {
        for len in lengths(device) {
            let words = device.rng().words(len);
            // Dropping very few makes each tile write over its neighbour's items.
            let limit = [u32::MAX - (1 << 23), 1 << 31, 1 << 24, u32::MAX][len % 4];
            let (mut x, mut y) = (device.upload(&words)?, device.upload(&(0..len).collect::<Vec<_>>())?);
            (&mut x, &mut y).retain(move |row| row.0 <= limit)?;
            assert_same(&y.to_vec()?, (0..len).filter(|&i| words[i] <= limit));
            assert_same(&x.to_vec()?, words.into_iter().filter(|&word| word <= limit));
        }
        Ok(())
    });
}

#[test]
fn dedup_reads_neighbours_before_they_move() {
    everywhere(|device| {
        for len in lengths(device) {
            let mut keys = match len % 3 {
                0 => device.rng().keys(len),
                1 => (0..len as u32).map(|i| i - u32::from(i % 1001 == 700)).collect(),
                _ => (0..len as u32).map(|i| i.max(1) % 3).collect(),
            };
            let mut x = device.upload(&keys)?;
            x.dedup()?;
            keys.dedup();
            assert_same(&x.to_vec()?, keys);
        }
        Ok(())
    });
}

#[test]
fn dedup_uses_equality() {
    everywhere(|device| {
        let mut x = device.upload(&[-0.0, 0.0, f32::NAN, f32::NAN, 1.0, 1.0])?;
        x.dedup()?;
        assert_eq!(format!("{x:?}"), "[-0.0, NaN, NaN, 1.0]");
        Ok(())
    });
}

#[test]
fn exclusive_scans_start_at_their_first_value() {
    everywhere(|device| {
        let init = Affine::of(123_456);
        let exclusive = |items: &[Affine]| running([init].iter().chain(items).take(items.len()).copied(), Affine::then);
        for len in device.few_lengths() {
            let items: Vec<_> = device.rng().words(len).into_iter().map(Affine::of).collect();
            let mut x = device.upload(&items)?;
            x.exclusive_scan_in_place(init, Affine::then)?;
            assert_same(&x.to_vec()?, exclusive(&items));

            let (keys, mut rest) = (device.rng().keys(len), &items[..]);
            x.copy_from(&items)?;
            x.exclusive_scan_by_key_in_place(&device.upload(&keys)?, init, Affine::then)?;
            let runs = keys.chunk_by(u32::eq).map(|run| rest.split_off(..run.len()).unwrap());
            assert_same(&x.to_vec()?, runs.flat_map(exclusive));
        }
        Ok(())
    });
}
