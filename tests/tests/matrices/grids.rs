//! The indices of grids.

use impel::{Error, prelude::*};
use impel_tests::{Kind, assert_same, everywhere, on_hardware, weighted_sum};

#[test]
fn indices_are_row_major() {
    everywhere(|device| {
        for sides in device.share([[0, 3, 3], [4, 0, 1], [1, 1, 1], [700, 1, 1], [300, 2, 1], [9, 31, 3], [3, 5, 257]])
        {
            let [depth, height, width] = sides;
            let all = || (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [z, y, x])));
            assert_same(&device.grid(sides).collect()?.to_vec()?, all());
            // Beside a buffer, a lane takes a run of them.
            let hash = |([z, y, x], word): ([usize; 3], u32)| word ^ (z << 20 | y << 10 | x) as u32;
            let words = device.rng().words(depth * height * width);
            let found = device.grid(sides).rev().zip(&device.upload(&words)?).map(hash).collect()?;
            assert_same(&found.to_vec()?, Vec::from_iter(all()).into_iter().rev().zip(words).map(hash));
        }
        Ok(())
    });
}

#[test]
fn a_grid_may_have_any_size_that_fits() {
    everywhere(|device| {
        let (width, skip) = (5_000_000_011, (1 << 40) * 3);
        let found = device.grid([1 << 30, width]).skip(skip).take(600).collect()?;
        assert_same(&found.to_vec()?, (skip..skip + 600).map(|i| [i / width, i % width]));
        assert_eq!(device.grid([]).count()?, 1);
        assert_eq!(device.grid([usize::MAX, 2, 0]).collect()?.len(), 0);
        assert!(matches!(device.grid([usize::MAX, 2, 1]).collect(), Err(Error::TooLong { .. })));
        Ok(())
    });
}

#[test]
fn columns_of_a_grid_may_have_more_than_2_to_the_32_items() {
    on_hardware(|device| {
        let len = if device.kind == Kind::Gpu && device.is_fast() { 5 << 30 } else { 1 << 16 };
        for width in [3, 1000] {
            let height = len / width;
            let items = device.grid([height, width]).map(|[row, column]| (row * (column + 1)) as u64);
            let sums = items.columns(width).reduce(u64::wrapping_add).collect()?.to_vec()?;
            let rows = (height as u128 * (height as u128 - 1) / 2) as u64;
            assert_eq!(weighted_sum(sums), weighted_sum((1..=width as u64).map(|factor| rows.wrapping_mul(factor))));
        }
        Ok(())
    });
}
