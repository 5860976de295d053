//! The group `fusion`: jobs of two steps, which impel does in one pass.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{checksum, generate, hashes, offsets_of, percent, small, splitmix64},
};
use anyhow::{Context, Result};
use impel::prelude::*;

const N: usize = 1 << 28;

pub const CASES: Cases = &[("filter_sum", filter_sum), ("scan_max", scan_max), ("csr_product", csr_product)];

fn filter_sum(bench: &Bench) -> Result<Outcome> {
    let x = hashes::<u32>(&bench.device, N)?;
    let sum = bench.time(|| x.iter().filter(percent(50)).reduce(|a, b| a.wrapping_add(b)))?;
    Ok(Outcome::new(N, 4 * N, sum.micros, sum.value.unwrap_or(0)))
}

fn scan_max(bench: &Bench) -> Result<Outcome> {
    let steps = generate(&bench.device, N, small)?;
    let highest = bench.time(|| steps.iter().inclusive_scan(|a, b| a + b).max())?;
    Ok(Outcome::new(N, 4 * N, highest.micros, highest.value.context("no greatest item")? as u32))
}

/// One row in k has k entries or more. The numbers are small and whole, so every order of summing gives the same bits.
fn csr_product(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const ROWS: usize = 1 << 22;
    let (offsets, n) = offsets_of(device, ROWS, |row| 65536 / (1 + (splitmix64(row) % 65536) as u32))?;
    let columns = generate(device, n, |i| (splitmix64(i) % ROWS as u64) as u32)?;
    let top_bits = |n, bits: u32| generate(device, n, move |i| (splitmix64(i) >> (64 - bits)) as f32);
    let (values, x, mut y) = (top_bits(n, 2)?, top_bits(ROWS, 3)?, device.zeros(ROWS)?);
    let timed = bench.time(|| {
        let terms = columns.iter().gather_from(&x).zip(&values).map(|(x, value)| value * x);
        terms.segments(&offsets).reduce_or(0.0, |a, b| a + b).write_to(&mut y)
    })?;
    Ok(Outcome::new(n, 8 * n + 12 * ROWS, timed.micros, checksum(&y)?))
}
