//! Tasks with running totals.

use crate::numbers;
use impel::prelude::*;
use impel_tests::{assert_same, on_hardware};

fn add(a: u32, b: u32) -> u32 {
    a + b
}

#[test]
fn running_sums_that_restart_at_key_changes_or_start_flags() {
    on_hardware(|device| {
        let values = device.upload(&[1, 2, 3, 4, 5, 6])?;
        let (inclusive, exclusive) = ([1, 3, 6, 4, 5, 11], [0, 1, 3, 0, 0, 5]);

        let keys = device.upload(&[7, 7, 7, 2, 7, 7])?;
        assert_eq!(keys.iter().zip(&values).inclusive_scan_by_key(add).collect()?.to_vec()?, inclusive);
        assert_eq!(keys.iter().zip(&values).exclusive_scan_by_key(0, add).collect()?.to_vec()?, exclusive);

        let starts = device.upload(&[true, false, false, true, true, false])?;
        let segments = starts.iter().zip(&values).chunk_by(|_, &(starts, _)| !starts).map(|(_, value)| value);
        assert_eq!(segments.clone().inclusive_scan(add).collect()?.to_vec()?, inclusive);
        assert_eq!(segments.exclusive_scan(0, add).collect()?.to_vec()?, exclusive);
        Ok(())
    });
}

#[test]
fn running_sum_along_each_matrix_row() {
    on_hardware(|device| {
        let (mut matrix, expected) = (device.range(1..7).collect()?, [1, 3, 6, 4, 9, 15]);
        assert_eq!(matrix.iter().chunks(3).inclusive_scan(add).collect()?.to_vec()?, expected);
        matrix.inclusive_scan_by_key_in_place(device.range(0..2).repeat_each(3), add)?;
        assert_eq!(matrix.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn mean_over_a_sliding_window() {
    on_hardware(|device| {
        let (host, width) = (numbers(1, 1000), 5);
        let sums = device.repeat(0, 1).chain(&device.upload(&host)?).inclusive_scan(add).collect()?;
        let ends = sums.iter().take(sums.len() - width).zip(sums.iter().skip(width));
        let means = ends.map(move |(before, after)| (after - before) as f32 / width as f32).collect()?;
        assert_same(&means.to_vec()?, host.windows(width).map(|window| window.iter().sum::<u32>() as f32 / 5.0));
        Ok(())
    });
}

#[test]
fn two_dimensional_running_sum() {
    on_hardware(|device| {
        let (height, width) = (23, 41);
        let host = &numbers(1, 1000)[..height * width];
        let mut table = device.upload(host)?;
        // Each round sums down the columns and leaves the result transposed.
        for (height, width) in [(height, width), (width, height)] {
            let transposed = device.range(0..host.len()).map(move |i| i % height * width + i / height);
            table = transposed.gather_from(&table).chunks(height).inclusive_scan(add).collect()?;
        }
        let corner_sum = |i: usize| (0..=i).filter(|j| j % width <= i % width).map(|j| host[j]).sum();
        assert_same(&table.to_vec()?, (0..host.len()).map(corner_sum));
        Ok(())
    });
}
