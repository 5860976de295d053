//! The group `rows`: jobs on each row of a matrix of `f32`. The number in a name is the width.

use super::{Cases, at_widths};
use crate::{
    bench::{Bench, Outcome},
    data::{Item, checksum, generate, hashes, unit_f32},
    matrix::{Lines, Shape, differences},
};
use anyhow::{Result, ensure};
use impel::prelude::*;

pub const CASES: Cases = at_widths! {
    "row_sum": row_sum [3, 32, 100, 1000, 131072, 67108864],
    "row_argmax": row_argmax [32, 1000, 131072],
    "row_scan": row_scan [32, 1000, 131072],
};

pub const TOP_CASES: Cases = &[
    ("row_top_256", |bench| row_top(bench, 256, 8)),
    ("row_top_4096", |bench| row_top(bench, 4096, 32)),
    ("row_top_131072", |bench| row_top(bench, 131072, 50)),
];

pub fn row_sum(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = Shape::of(bench, width);
    let (x, mut sums) = (hashes::<f32>(device, shape.len())?, device.zeros(shape.height)?);
    let timed = bench.time(|| x.iter().chunks(width).reduce(|a, b| a + b).write_to(&mut sums))?;
    of_sums(shape.rows(), &sums, timed.micros)
}

/// The outcome of summing lines of hashed items.
pub fn of_sums(lines: Lines, sums: &DeviceVec<f32>, micros: f64) -> Result<Outcome> {
    let wrong = differences(sums, &lines.totals(sums.device(), f32::hashed, f32::plus)?)?;
    let n = lines.count * lines.length;
    Ok(Outcome::new(n, 4 * (n + lines.count), micros, checksum(sums)?).with_wrong_items(wrong))
}

/// Stores the places alone, as PyTorch does. CUB stores as many bytes.
pub fn row_argmax(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = Shape::of(bench, width);
    let (x, mut places) = (generate(device, shape.len(), unit_f32)?, device.zeros(shape.height)?);
    let timed = bench.time(|| x.iter().chunks(width).argmax().map(|(place, _)| place as u64).write_to(&mut places))?;

    let best = shape.rows().totals(device, |i| (i as u32, unit_f32(i)), |a, b| if b.1 > a.1 { b } else { a })?;
    let is_wrong = move |&((index, _), place): &((u32, f32), u64)| u64::from(index) % width as u64 != place;
    let wrong = best.iter().zip(&places).filter(is_wrong).count()?;
    Ok(Outcome::new(x.len(), 4 * x.len() + 8 * shape.height, timed.micros, checksum(&places)?).with_wrong_items(wrong))
}

fn row_scan(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = Shape::of(bench, width);
    let (x, mut sums) = (hashes::<f32>(device, shape.len())?, device.zeros(shape.len())?);
    let timed = bench.time(|| x.iter().chunks(width).inclusive_scan(|a, b| a + b).write_to(&mut sums))?;
    let wrong = shape.rows().wrong_sums(&x, &sums)?;
    Ok(Outcome::new(x.len(), 8 * x.len(), timed.micros, checksum(&sums)?).with_wrong_items(wrong))
}

/// The result is allocated inside the timing, from the device's pool. The checksum sees only each row's values, since
/// CUB gives no order and no places, and PyTorch any of equal items.
fn row_top(bench @ Bench { device, .. }: &Bench, width: usize, k: usize) -> Result<Outcome> {
    let shape = Shape::of(bench, width);
    let x = generate(device, shape.len(), unit_f32)?;
    let timed = bench.time(|| x.iter().chunks(width).enumerate().top_k_by_key(k, |item| item.1))?;
    let top = timed.value;
    ensure!(top.len() == k * shape.height, "{} items for {} rows", top.len(), shape.height);

    let is_right = move |i: usize, x: &[f32], top: &[(usize, f32)]| {
        let (place, value) = top[i];
        let follows = |(earlier, better): (usize, f32)| better > value || better == value && earlier < place;
        place < width && x[i / k * width + place] == value && (i.is_multiple_of(k) || follows(top[i - 1]))
    };
    let wrong = device.range(0..top.len()).with((&x, &top)).filter(move |&i, (x, top)| !is_right(i, x, top)).count()?;
    let by_row = top.iter().enumerate().map(move |(i, (_, value))| ((i / k + 1) as u64).wrapping_mul(value.bits()));
    let sum = by_row.reduce(u64::plus)?.unwrap_or(0);
    Ok(Outcome::new(x.len(), 4 * x.len(), timed.micros, sum).with_wrong_items(wrong))
}
