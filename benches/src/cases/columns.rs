//! Jobs on the columns of a matrix of `f32`, of the group `rows`. The number in a name is the width.

use super::{Cases, at_widths, rows};
use crate::{
    bench::{Bench, Outcome},
    data::{checksum, generate, hashes, unit_f32},
    matrix::Shape,
};
use anyhow::Result;
use impel::prelude::*;

pub const CASES: Cases = at_widths! {
    "column_sum": column_sum [16, 1000, 16384],
    "column_scan": column_scan [16, 1000, 16384],
    "transpose": transpose [16, 1000, 16384],
};

pub fn column_sum(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = Shape::of(bench, width);
    let (x, mut sums) = (hashes::<f32>(device, shape.len())?, device.zeros(width)?);
    let timed = bench.time(|| x.iter().columns(width).reduce(|a, b| a + b).write_to(&mut sums))?;
    rows::of_sums(shape.columns(), &sums, timed.micros)
}

fn column_scan(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = Shape::of(bench, width);
    let (x, mut sums) = (hashes::<f32>(device, shape.len())?, device.zeros(shape.len())?);
    let timed = bench.time(|| x.iter().columns(width).inclusive_scan(|a, b| a + b).write_to(&mut sums))?;
    let wrong = shape.columns().wrong_sums(&x, &sums)?;
    Ok(Outcome::new(x.len(), 8 * x.len(), timed.micros, checksum(&sums)?).with_wrong_items(wrong))
}

fn transpose(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = Shape::of(bench, width);
    let (x, mut y) = (generate(device, shape.len(), unit_f32)?, device.zeros(shape.len())?);
    let timed = bench.time(|| x.iter().transpose(width).write_to(&mut y))?;
    let columns = shape.columns();
    let wrong = y.iter().enumerate().filter(move |&(i, v)| v != unit_f32(columns.index(i) as u64)).count()?;
    Ok(Outcome::new(x.len(), 8 * x.len(), timed.micros, checksum(&y)?).with_wrong_items(wrong))
}
