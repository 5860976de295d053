//! Softmax and its kin, of the group `rows`: each item is scaled by totals of its row. The number in a name is the width.

use super::{Cases, at_widths};
use crate::{
    bench::{Bench, Outcome},
    data::{generate, offsets_of, runs_of, splitmix64, unit_f32},
    matrix::Shape,
};
use anyhow::Result;
use impel::{
    fast,
    iter::{Boundaries, Segments, level::Collective},
    prelude::*,
};

pub const CASES: Cases = at_widths! {
    "softmax": softmax [64, 4096, 131072],
    "softmax_2b": softmax_2b [64, 4096, 131072],
    "layer_norm": layer_norm [64, 4096, 131072],
};

pub const RAGGED_CASES: Cases = &[("softmax_ragged", softmax_ragged)];

/// Keeps a layer norm from dividing by zero.
const EPSILON: f32 = 1e-5;
/// How far an `f32` result may be from the reference, relative to its size.
const TOLERANCE: f64 = 2e-5;
/// The same after rounding to the 8 digits of a `bfloat16`.
const TOLERANCE_2B: f64 = TOLERANCE + 1.0 / 256.0;

/// The softmax of each row.
pub fn shares(
    rows: Segments<impl IndexedDeviceIterator<Item = f32> + Clone, impl Boundaries<f32>>,
) -> impl DeviceIterator<Item = f32, Level = Collective> {
    let powers = rows.zip_total(|v| v, f32::max).map(|(v, max)| (v - max).exp());
    powers.zip_total(|e| e, |a, b| a + b).map(|(e, sum)| e / sum).flatten()
}

pub fn softmax(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let n = Shape::of(bench, width).len();
    let (x, mut y) = (generate(device, n, unit_f32)?, device.zeros(n)?);
    let timed = bench.time(|| shares(x.iter().chunks(width)).write_to(&mut y))?;
    let wrong = wrong_shares(&runs_of(device, n, width)?, &x, &y, TOLERANCE)?;
    Ok(Outcome::new(n, 8 * n, timed.micros, products(&x, &y)?).with_wrong_items(wrong))
}

/// A `bfloat16` is the upper half of an `f32`.
fn from_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// Rounds a finite number to the nearest, and a tie to the even one.
fn to_bf16(v: f32) -> u16 {
    let bits = v.to_bits();
    ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16) as u16
}

/// It has no checksum to compare, since the last bit of an `f32` can decide which way a result is rounded.
fn softmax_2b(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let n = Shape::of(bench, width).len();
    let (x, mut y) = (generate(device, n, |i| to_bf16(unit_f32(i)))?, device.zeros(n)?);
    let timed = bench.time(|| shares(x.iter().map(from_bf16).chunks(width)).map(to_bf16).write_to(&mut y))?;
    let (x, y) = (x.iter().map(from_bf16).collect()?, y.iter().map(from_bf16).collect()?);
    let wrong = wrong_shares(&runs_of(device, n, width)?, &x, &y, TOLERANCE_2B)?;
    Ok(Outcome::new(n, 4 * n, timed.micros, "").with_wrong_items(wrong))
}

/// Rows have from 1 to 2047 items.
fn softmax_ragged(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let height = Shape::of(bench, 1024).height;
    let (offsets, n) = offsets_of(device, height, |row| 1 + (splitmix64(row) % 2047) as u32)?;
    let (x, mut y) = (generate(device, n, unit_f32)?, device.zeros(n)?);
    let timed = bench.time(|| shares(x.iter().segments(&offsets)).write_to(&mut y))?;

    let items = device.range(0..height).with(&offsets).expand(|row, offsets| offsets[row]..offsets[row + 1]);
    let wrong = wrong_shares(&items.map(|(row, _)| row as u32).collect()?, &x, &y, TOLERANCE)?;
    Ok(Outcome::new(n, 8 * n + 4 * height, timed.micros, products(&x, &y)?).with_wrong_items(wrong))
}

/// With a gain and a bias for each column.
fn layer_norm(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let (shape, share) = (Shape::of(bench, width), 1.0 / width as f32);
    let (x, mut y) = (generate(device, shape.len(), unit_f32)?, device.zeros(shape.len())?);
    let weights = generate(device, width, |column| (1.0 + unit_f32(column), unit_f32(column)))?;
    let timed = bench.time(|| {
        x.iter()
            .chunks(width)
            .zip_total(|v| v, |a, b| a + b)
            .map(move |(v, sum)| v - sum * share)
            .zip_total(|d| d * d, |a, b| a + b)
            .map(move |(d, squares)| d * fast::rsqrt(squares * share + EPSILON))
            .enumerate()
            .with(&weights)
            .map(|(column, z), weights| z * weights[column].0 + weights[column].1)
            .flatten()
            .write_to(&mut y)
    })?;

    let powers = |i| (f64::from(unit_f32(i)), f64::from(unit_f32(i)).powi(2));
    let totals = shape.rows().totals(device, powers, |a, b| (a.0 + b.0, a.1 + b.1))?;
    let is_right = x.iter().zip(&y).enumerate().with((&totals, &weights)).map(move |(i, (x, y)), (totals, weights)| {
        let ((sum, squares), (gain, bias)) = (totals[i / width], weights[i % width]);
        let mean = sum / width as f64;
        let z = (f64::from(x) - mean) / (squares / width as f64 - mean * mean + f64::from(EPSILON)).sqrt();
        (z * f64::from(gain) + f64::from(bias) - f64::from(y)).abs() < TOLERANCE
    });
    let wrong = is_right.filter(|is_right| !is_right).count()?;
    Ok(Outcome::new(x.len(), 8 * x.len(), timed.micros, products(&x, &y)?).with_wrong_items(wrong))
}

/// How many of `y` are not the softmax of `x`, whose items are small, and lie in the rows that `rows` gives.
fn wrong_shares(rows: &DeviceVec<u32>, x: &DeviceVec<f32>, y: &DeviceVec<f32>, tolerance: f64) -> Result<usize> {
    let powers = x.iter().map(|v| f64::from(v.exp()));
    let mut sums = x.device().zeros(rows.get(rows.len() - 1)? as usize + 1)?;
    rows.iter().zip(powers.clone()).reduce_by_key(|a, b| a + b).map(|(_, sum)| sum).write_to(&mut sums)?;
    let is_right = move |((sum, power), y): ((f64, f64), f32)| (f64::from(y) * sum - power).abs() < tolerance * power;
    Ok(rows.iter().gather_from(&sums).zip(powers).zip(y).filter(move |&item| !is_right(item)).count()?)
}

/// The checksum of results whose last bits follow the order of a sum: their dot product with the input.
fn products(x: &DeviceVec<f32>, y: &DeviceVec<f32>) -> Result<String> {
    Ok(format!("{:.9}", x.iter().zip(y).map(|(x, y)| f64::from(x) * f64::from(y)).sum()?))
}
