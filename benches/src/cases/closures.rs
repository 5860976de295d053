//! The group `closures`: closures that loop, beside the plainest kernel that does the same.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{checksum, generate, hashes, splitmix64, unit_f32},
    matrix::{Shape, differences},
};
use anyhow::Result;
use impel::prelude::*;

pub const CASES: Cases = &[
    ("box_7x7", box_7x7),
    ("n_body", n_body),
    ("costly_survivors", costly_survivors),
    ("costly_survivors_collected", costly_survivors_collected),
];

/// The mean of each pixel's square. Pixels near an edge stay as they are.
fn box_7x7(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let Shape { height, width } = Shape::within(bench.scaled(1 << 26), 8192);
    let (x, mut y) = (generate(device, height * width, unit_f32)?, device.zeros(height * width)?);
    let blur = move |[row, column]: [usize; 2], x: &[f32]| {
        if row < 3 || column < 3 || row + 3 >= height || column + 3 >= width {
            return x[row * width + column];
        }
        let mut sum = 0.0;
        for down in 0..7 {
            for right in 0..7 {
                sum += x[(row + down - 3) * width + column + right - 3];
            }
        }
        sum / 49.0
    };
    let timed = bench.time(|| device.grid([height, width]).with(&x).map(blur).write_to(&mut y))?;
    Ok(Outcome::new(x.len(), 0, timed.micros, checksum(&y)?))
}

/// The potential at each of a few bodies on a line, from all of them.
fn n_body(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 14;
    let (x, mut potentials) = (generate(device, N, unit_f32)?, device.zeros(N)?);
    let potential = |a: f32, all: &[f32]| all.iter().map(|b| 1.0 / ((a - b) * (a - b) + 0.01).sqrt()).sum::<f32>();
    let timed = bench.time(|| x.iter().with(&x).map(potential).write_to(&mut potentials))?;
    Ok(Outcome::new(N, 0, timed.micros, checksum(&potentials)?))
}

const CANDIDATES: usize = 1 << 27;

fn survives(v: &u32) -> bool {
    v.is_multiple_of(8)
}

fn costly(v: u32) -> u32 {
    (0..32).fold(v.into(), |v, _| splitmix64(v)) as u32
}

fn costly_survivors(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let n = bench.scaled(CANDIDATES);
    let (x, mut out) = (hashes::<u32>(device, n)?, device.zeros(n)?);
    let timed = bench.time(|| x.iter().filter(survives).map(costly).collect_into(&mut out))?;
    Ok(Outcome::new(n, 0, timed.micros, checksum(&out)?))
}

/// The same in two passes, which the fused one must not lose to.
fn costly_survivors_collected(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let n = bench.scaled(CANDIDATES);
    let (x, mut kept, mut out) = (hashes::<u32>(device, n)?, device.zeros(n)?, device.zeros(n)?);
    let timed = bench.time(|| {
        x.iter().filter(survives).collect_into(&mut kept)?;
        kept.iter().map(costly).collect_into(&mut out)
    })?;
    let wrong = differences(&out, &x.iter().filter(survives).map(costly).collect()?)?;
    Ok(Outcome::new(n, 0, timed.micros, checksum(&out)?).with_wrong_items(wrong))
}
