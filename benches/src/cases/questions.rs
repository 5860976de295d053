//! The group `questions`: the pipelines of the five examples.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{checksum, generate, hashes, runs_of, small, splitmix64, unit_f64},
};
use anyhow::{Context, Result};
use impel::prelude::*;

pub const CASES: Cases = &[
    ("ragged_256", |bench| ragged(bench, Some(256))),
    ("ragged_128", |bench| ragged(bench, Some(128))),
    ("ragged_4", |bench| ragged(bench, Some(4))),
    ("ragged_skewed", |bench| ragged(bench, None)),
    ("argmax", argmax),
    ("sparse_search", sparse_search),
    ("compact_by_index", compact_by_index),
    ("min_of_maxima_1", |bench| min_of_maxima(bench, 1)),
    ("min_of_maxima_256", |bench| min_of_maxima(bench, 256)),
];

/// Rows have `length` live cells, or else a skewed mix. The update is idempotent, so nothing is restored.
fn ragged(bench @ Bench { device, .. }: &Bench, length: Option<u32>) -> Result<Outcome> {
    const ROWS: usize = 100_000;
    const WIDTH: usize = 256;
    const CELLS: usize = ROWS * WIDTH;
    let lengths = generate(device, ROWS, move |row| length.unwrap_or(if row % 100 == 0 { 256 } else { 2 }))?;
    let uniform = |n, seed: usize| generate(device, n, move |i| unit_f64(seed as u64 + i));
    let (mut values, data, limits) = (uniform(CELLS, 0)?, uniform(CELLS, CELLS)?, uniform(ROWS, 2 * CELLS)?);
    let timed = bench.time(|| {
        lengths
            .iter()
            .enumerate()
            .expand(|(_, length)| 0..length as usize)
            .map(|((row, _), k)| (row, row * WIDTH + k))
            .with((&data, &limits))
            .filter(|&(row, cell), (data, limits)| data[cell] >= limits[row])
            .map(|(_, cell)| (cell, 0.0))
            .scatter_into(&mut values)
    })?;
    let live = lengths.iter().sum()? as usize;
    // Each live cell's datum is read, and about half of the values are written.
    Ok(Outcome::new(live, 12 * (live + ROWS), timed.micros, checksum(&values)?))
}

fn argmax(bench: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 28;
    let x = generate(&bench.device, N, |i| (splitmix64(i) & 0x7FFF) as i32)?;
    let best = bench.time(|| x.iter().map(|x| 256 - (x - 256) * (x - 256)).argmax())?;
    Ok(Outcome::new(N, 4 * N, best.micros, best.value.context("no greatest item")?.0))
}

/// The size of the output is not known beforehand, so allocating it is timed too.
fn sparse_search(bench: &Bench) -> Result<Outcome> {
    const N: u64 = 1 << 36;
    let hits = bench.time(|| bench.device.range(0..N).filter(|&i| splitmix64(i).is_multiple_of(1 << 20)).collect())?;
    Ok(Outcome::new(N as usize, 0, hits.micros, checksum(&hits.value)?))
}

fn compact_by_index(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 28;
    let (x, mut out) = (generate(device, N, small)?, device.zeros(N)?);
    let timed = bench.time(|| {
        x.iter().enumerate().filter(|&(_, v)| v.abs() > 5).map(|(i, v)| v - i as i32).collect_into(&mut out)
    })?;
    Ok(Outcome::new(N, 4 * (N + out.len()), timed.micros, checksum(&out)?))
}

fn min_of_maxima(bench @ Bench { device, .. }: &Bench, run: usize) -> Result<Outcome> {
    const N: usize = 1 << 30;
    let keys = runs_of(device, N, run)?;
    let values = if run == 1 { generate(device, N, |i| i as i32 + 1)? } else { hashes(device, N)? };
    let least = bench.time(|| keys.iter().zip(&values).reduce_by_key(|a, b| a.max(b)).map(|(_, max)| max).min())?;
    Ok(Outcome::new(N, 8 * N, least.micros, least.value.context("no least item")? as u32))
}
