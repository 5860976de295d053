//! Give each column of a row-major table a mean of 0 and a variance of 1.
//!
//! `zip_total` hands every item a total of its column, so the table is never transposed. The variance comes from a second
//! total over the centred items, which keeps its digits where the mean is large.

use impel::{Result, prelude::*};
use impel_examples::{Example, unit};

impel::kernels!();

/// A column whose items are all equal becomes zeros.
fn standardise(table: &DeviceVec<f32>, width: usize, scores: &mut DeviceVec<f32>) -> Result<()> {
    let height = (table.len() / width) as f32;
    table
        .iter()
        .columns(width)
        .zip_total(|v| v, |a, b| a + b)
        .map(move |(v, sum)| v - sum / height)
        .zip_total(|d| d * d, |a, b| a + b)
        .map(move |(d, squares)| if squares > 0.0 { d / (squares / height).sqrt() } else { 0.0 })
        .flatten()
        .collect_into(scores)
}

/// The mean of `f(column, item)` in each column, by a plain loop.
fn means(table: &[f32], width: usize, f: impl Fn(usize, f64) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; width];
    for row in table.chunks(width) {
        for (column, &item) in row.iter().enumerate() {
            sums[column] += f(column, item.into());
        }
    }
    sums.into_iter().map(|sum| sum / (table.len() / width) as f64).collect()
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let (height, width) = example.size((300, 7), (1 << 15, 100), (1 << 18, 250));
    // Each column has a scale of its own, and the first is all zeros.
    let item = move |[row, column]: [usize; 2]| column as f32 * (3.0 + unit((row * width + column) as u64) as f32);
    let table = example.device.grid([height, width]).map(item).collect()?;
    let mut scores = example.device.zeros(table.len())?;
    let ((), time) = example.time(|| standardise(&table, width, &mut scores))?;

    let (table, scores) = (table.to_vec()?, scores.to_vec()?);
    let centres = means(&table, width, |_, v| v);
    let spreads: Vec<_> = means(&table, width, |j, v| (v - centres[j]).powi(2)).into_iter().map(f64::sqrt).collect();
    assert_eq!(scores.len(), table.len());
    for (row, scores) in table.chunks(width).zip(scores.chunks(width)) {
        for j in 0..width {
            let expected = if spreads[j] > 0.0 { (f64::from(row[j]) - centres[j]) / spreads[j] } else { 0.0 };
            assert!((f64::from(scores[j]) - expected).abs() < 1e-4, "column {j}: {} for {expected}", scores[j]);
        }
    }
    example.report(format!("{width} columns of {height} items"), time);
    Ok(())
}
