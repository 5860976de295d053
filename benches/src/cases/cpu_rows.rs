//! The group `cpu_rows`: rows and columns on the CPU back end, beside rayon's `par_chunks`. The number in a name is the
//! width.

use super::{Cases, at_widths, softmax::shares};
use crate::{
    bench::{Bench, Outcome},
    data::{Item, checksum, generate, hashes, host_checksum, unit_f32},
    matrix::Shape,
};
use anyhow::Result;
use impel::prelude::*;
use rayon::prelude::*;

const ITEMS: usize = 1 << 25;

pub const CASES: Cases = at_widths! {
    "cpu_row_sum": row_sum [8, 1000, 131072],
    "cpu_row_argmax": row_argmax [16, 1000],
    "cpu_row_scan": row_scan [1000],
    "cpu_softmax": softmax [64, 4096],
    "cpu_column_sum": column_sum [16, 1000, 16384],
    "cpu_column_scan": column_scan [1000],
    "cpu_transpose": transpose [1000],
};

fn shape(bench: &Bench, width: usize) -> Shape {
    Shape::within(bench.scaled(ITEMS), width)
}

/// Adds the row of `peer`, which gets the input and a buffer like impel's result.
fn beside_rayon<T: Item, U: Item>(
    bench: &Bench,
    micros: f64,
    (x, ours): (&DeviceVec<T>, &DeviceVec<U>),
    peer: impl Fn(&[T], &mut [U]),
) -> Result<Outcome> {
    let (x, mut theirs) = (x.to_vec()?, vec![U::default(); ours.len()]);
    let peer = bench.time_peer("rayon", || peer(&x, &mut theirs))?;
    Ok(Outcome::new(x.len(), 0, micros, checksum(ours)?).with_row("rayon", peer.micros, host_checksum(theirs)))
}

/// Of integers, whose sum the compiler may reorder for the peer.
fn row_sum(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = shape(bench, width);
    let (x, mut sums) = (hashes::<u32>(device, shape.len())?, device.zeros(shape.height)?);
    let ours = bench.time(|| x.iter().chunks(width).reduce(u32::wrapping_add).write_to(&mut sums))?;
    beside_rayon(bench, ours.micros, (&x, &sums), |x, sums| {
        x.par_chunks(width).zip(sums).for_each(|(row, sum)| *sum = row.iter().copied().fold(0, u32::wrapping_add));
    })
}

fn row_argmax(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = shape(bench, width);
    let (x, mut places) = (generate(device, shape.len(), unit_f32)?, device.zeros(shape.height)?);
    let ours = bench.time(|| x.iter().chunks(width).argmax().map(|(place, _)| place as u64).write_to(&mut places))?;
    beside_rayon(bench, ours.micros, (&x, &places), |x, places| {
        x.par_chunks(width).zip(places).for_each(|(row, place)| {
            let items = row.iter().copied().enumerate();
            *place = items.fold((0, row[0]), |best, item| if item.1 > best.1 { item } else { best }).0 as u64;
        });
    })
}

fn row_scan(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let n = shape(bench, width).len();
    let (x, mut sums) = (hashes::<u32>(device, n)?, device.zeros(n)?);
    let ours = bench.time(|| x.iter().chunks(width).inclusive_scan(u32::wrapping_add).write_to(&mut sums))?;
    beside_rayon(bench, ours.micros, (&x, &sums), |x, sums| {
        x.par_chunks(width).zip(sums.par_chunks_mut(width)).for_each(|(row, sums)| {
            let mut total = 0u32;
            for (&item, sum) in row.iter().zip(sums) {
                total = total.wrapping_add(item);
                *sum = total;
            }
        });
    })
}

fn softmax(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let n = shape(bench, width).len();
    let (x, mut y) = (generate(device, n, unit_f32)?, device.zeros(n)?);
    let ours = bench.time(|| shares(x.iter().chunks(width)).write_to(&mut y))?;

    let (x, mut theirs) = (x.to_vec()?, vec![0.0; n]);
    let peer = bench.time_peer("rayon", || {
        x.par_chunks(width).zip(theirs.par_chunks_mut(width)).for_each(|(row, shares)| {
            let (max, mut sum) = (row.iter().copied().fold(f32::MIN, f32::max), 0.0);
            for (v, share) in row.iter().zip(&mut *shares) {
                *share = (v - max).exp();
                sum += *share;
            }
            shares.iter_mut().for_each(|share| *share /= sum);
        });
    })?;
    // The last bits follow the order of the sum.
    let products = |y: &[f32]| format!("{:.9}", x.iter().zip(y).map(|(x, y)| f64::from(x * y)).sum::<f64>());
    Ok(Outcome::new(n, 0, ours.micros, products(&y.to_vec()?)).with_row("rayon", peer.micros, products(&theirs)))
}

/// The items of a band of whole rows. There are a few bands for each thread.
fn band(Shape { height, width }: Shape) -> usize {
    height.div_ceil(4 * rayon::current_num_threads()) * width
}

fn add_row(sums: &mut [f32], row: &[f32]) {
    sums.iter_mut().zip(row).for_each(|(sum, item)| *sum += item);
}

/// The column sums of each band.
fn band_sums(x: &[f32], shape: Shape) -> Vec<Vec<f32>> {
    let of_band = |band: &[f32]| {
        let mut sums = vec![0.0; shape.width];
        band.chunks(shape.width).for_each(|row| add_row(&mut sums, row));
        sums
    };
    x.par_chunks(band(shape)).map(of_band).collect()
}

fn column_sum(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = shape(bench, width);
    let (x, mut sums) = (hashes::<f32>(device, shape.len())?, device.zeros(width)?);
    let ours = bench.time(|| x.iter().columns(width).reduce(|a, b| a + b).write_to(&mut sums))?;
    beside_rayon(bench, ours.micros, (&x, &sums), |x, sums| {
        sums.fill(0.0);
        band_sums(x, shape).iter().for_each(|band| add_row(sums, band));
    })
}

fn column_scan(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    let shape = shape(bench, width);
    let (x, mut sums) = (hashes::<f32>(device, shape.len())?, device.zeros(shape.len())?);
    let ours = bench.time(|| x.iter().columns(width).inclusive_scan(|a, b| a + b).write_to(&mut sums))?;
    beside_rayon(bench, ours.micros, (&x, &sums), |x, sums| {
        let (mut above, mut total) = (band_sums(x, shape), vec![0.0; width]);
        for band in &mut above {
            std::mem::swap(band, &mut total);
            add_row(&mut total, band);
        }
        let bands = x.par_chunks(band(shape)).zip(sums.par_chunks_mut(band(shape)));
        bands.zip(above).for_each(|((band, sums), mut total)| {
            for (row, sums) in band.chunks(width).zip(sums.chunks_mut(width)) {
                add_row(&mut total, row);
                sums.copy_from_slice(&total);
            }
        });
    })
}

/// The peer takes as many columns at once as a line of the cache holds.
fn transpose(bench @ Bench { device, .. }: &Bench, width: usize) -> Result<Outcome> {
    const ABREAST: usize = 16;
    let shape @ Shape { height, .. } = shape(bench, width);
    let (x, mut y) = (generate(device, shape.len(), unit_f32)?, device.zeros(shape.len())?);
    let ours = bench.time(|| x.iter().transpose(width).write_to(&mut y))?;
    beside_rayon(bench, ours.micros, (&x, &y), |x, y| {
        y.par_chunks_mut(ABREAST * height).enumerate().for_each(|(strip, columns)| {
            for (row, items) in x.chunks(width).enumerate() {
                let slots = columns[row..].iter_mut().step_by(height);
                slots.zip(&items[ABREAST * strip..]).for_each(|(slot, &item)| *slot = item);
            }
        });
    })
}
