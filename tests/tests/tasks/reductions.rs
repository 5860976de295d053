//! Tasks that give one value, or one for each row or run.

use crate::{N, numbers};
use impel::prelude::*;
use impel_tests::{assert_same, on_hardware};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::f64::consts::PI;

#[test]
fn total_of_an_array_and_its_smallest_and_largest_item_in_one_pass() {
    on_hardware(|device| {
        let host = numbers(1, 100_000);
        let x = device.upload(&host)?;
        assert_eq!(x.iter().sum()?, host.iter().sum());
        let extremes = x.iter().map(|v| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        assert_eq!(extremes, host.iter().copied().min().zip(host.iter().copied().max()));
        Ok(())
    });
}

#[test]
fn smallest_rectangle_around_points() {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    struct Rectangle {
        low: [f32; 2],
        high: [f32; 2],
    }
    on_hardware(|device| {
        let points = device.upload(&[[0.5, 2.0], [-1.0, 3.0], [4.0, -2.5], [0.0, 0.0]])?;
        let bounds = points.iter().map(|point| Rectangle { low: point, high: point }).reduce(|a, b| Rectangle {
            low: [0, 1].map(|k| a.low[k].min(b.low[k])),
            high: [0, 1].map(|k| a.high[k].max(b.high[k])),
        })?;
        assert_eq!(bounds, Some(Rectangle { low: [-1.0, -2.5], high: [4.0, 3.0] }));
        Ok(())
    });
}

#[test]
fn largest_gap_between_matching_items() {
    on_hardware(|device| {
        let (a, b) = (device.upload(&[1.0f32, 2.0, 3.0, 4.0])?, device.upload(&[2.0, 4.5, 3.0, 0.5])?);
        assert_eq!(a.iter().zip(&b).map(|(a, b)| (a - b).abs()).max()?, Some(3.5));
        Ok(())
    });
}

#[test]
fn euclidean_length() {
    on_hardware(|device| {
        assert_eq!(device.upload(&[1.0f32, -2.0, 4.0, 10.0])?.iter().map(|v| v * v).sum()?.sqrt(), 11.0);
        Ok(())
    });
}

#[test]
fn extremes_of_a_grid_without_its_row_padding() {
    on_hardware(|device| {
        let (grid, width, pitch) = (device.upload(&[4, 2, 7, 99, 3, 8, 5, -99])?, 3, 4);
        let cells = grid.iter().enumerate().filter(move |(i, _)| i % pitch < width);
        assert_eq!(cells.map(|(_, v)| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?, Some((2, 8)));
        Ok(())
    });
}

const THROWS: u64 = 100;

/// How many of `THROWS` points in the unit square lie in the unit circle.
fn hits(mut random: impl FnMut() -> f32) -> u32 {
    (0..THROWS).map(|_| u32::from(random().powi(2) + random().powi(2) <= 1.0)).sum()
}

fn assert_estimates_pi(hits: u32) {
    let estimate = 4.0 * f64::from(hits) / (N as u64 * THROWS) as f64;
    assert!((estimate - PI).abs() < 0.01, "{estimate}");
}

#[test]
fn estimate_pi_with_a_hashed_seed_for_each_item() {
    on_hardware(|device| {
        let trial = |seed| {
            let mut rng = SmallRng::seed_from_u64(seed);
            hits(|| rng.random())
        };
        let total = device.range(0..N as u64).map(trial).sum()?;
        assert_eq!(total, (0..N as u64).map(trial).sum());
        assert_estimates_pi(total);
        Ok(())
    });
}

#[test]
fn estimate_pi_from_parts_of_one_random_stream() {
    /// A multiplicative generator, which skips ahead by a power of its multiplier.
    struct Stream(u64);
    impl Stream {
        const MULTIPLIER: u64 = 0xF135_7AEA_2E62_A9C5;
        fn at(position: u32) -> Self {
            Self(Self::MULTIPLIER.wrapping_pow(position))
        }
        fn draw(&mut self) -> f32 {
            self.0 = self.0.wrapping_mul(Self::MULTIPLIER);
            (self.0 >> 40) as f32 / (1 << 24) as f32
        }
    }
    on_hardware(|device| {
        let part = |i: u32| {
            let mut stream = Stream::at(i * 2 * THROWS as u32);
            hits(|| stream.draw())
        };
        let (total, mut whole) = (device.range(0..N as u32).map(part).sum()?, Stream::at(0));
        assert_eq!(total, (0..N).map(|_| hits(|| whole.draw())).sum());
        assert_estimates_pi(total);
        Ok(())
    });
}

#[test]
fn count_extremes_and_four_moments_in_one_pass() {
    #[derive(Clone, Copy, Element)]
    struct Summary {
        min: f64,
        max: f64,
        /// The sums of the powers from 0 to 4.
        sums: [f64; 5],
    }
    on_hardware(|device| {
        let x = device.upload(&[2.0f64, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0])?;
        let summaries = x.iter().map(|v| Summary { min: v, max: v, sums: [0, 1, 2, 3, 4].map(|k| v.powi(k)) });
        let total = summaries.reduce(|a, b| Summary {
            min: a.min.min(b.min),
            max: a.max.max(b.max),
            sums: std::array::from_fn(|k| a.sums[k] + b.sums[k]),
        })?;
        let Summary { min, max, sums } = total.expect("there are items");
        let [_, mean, second, third, fourth] = sums.map(|sum| sum / sums[0]);
        let variance = second - mean * mean;
        let skewness = (third - 3.0 * mean * variance - mean.powi(3)) / (variance * variance.sqrt());
        let kurtosis =
            (fourth - 4.0 * mean * third + 6.0 * mean * mean * second - 3.0 * mean.powi(4)) / variance.powi(2);
        assert_eq!(
            [sums[0], min, max, mean, variance, skewness, kurtosis],
            [8.0, 2.0, 9.0, 5.0, 4.0, 0.65625, 2.78125]
        );
        Ok(())
    });
}

#[test]
fn total_of_each_matrix_row_and_of_each_column() {
    on_hardware(|device| {
        let (height, width) = (73, 137);
        let host = &numbers(1, 1000)[..height * width];
        let matrix = device.upload(host)?;

        let rows = matrix.iter().chunks(width).reduce(|a, b| a + b).collect()?;
        assert_same(&rows.to_vec()?, host.chunks(width).map(|row| row.iter().sum()));

        let transposed = device.range(0..host.len()).map(move |i| i % height * width + i / height).gather_from(&matrix);
        let columns = transposed.chunks(height).reduce(|a, b| a + b).collect()?;
        assert_same(&columns.to_vec()?, (0..width).map(|column| host[column..].iter().step_by(width).sum()));
        Ok(())
    });
}

#[test]
fn turn_text_into_symbol_and_count_pairs() {
    on_hardware(|device| {
        let runs =
            device.upload(b"aaabccaa")?.iter().map(|symbol| (symbol, 1)).reduce_by_key(|a, b| a + b).collect()?;
        assert_eq!(runs.to_vec()?, [(b'a', 3), (b'b', 1), (b'c', 2), (b'a', 2)]);
        Ok(())
    });
}
