//! Find the least of the row maxima, where there may be too many maxima to store.
//!
//! Any consumer follows a keyed reduce in the same pass, and so does a second keyed reduce.

use impel::{Result, prelude::*};
use impel_examples::{Example, hash};

impel::kernels!();

/// The rows are runs of equal keys.
fn with_keys(keys: &DeviceVec<i32>, values: &DeviceVec<i32>) -> Result<Option<i32>> {
    keys.iter().zip(values).reduce_by_key(i32::max).map(|(_, max)| max).min()
}

/// The rows have one width.
fn without_keys(matrix: &DeviceVec<i32>, width: usize) -> Result<Option<i32>> {
    matrix.iter().chunks(width).reduce(i32::max).min()
}

/// The least row maximum of each band of rows, where each of `n` generated items is a row.
fn by_band(device: &Device, n: u64, band: u64) -> Result<DeviceVec<(u64, u32)>> {
    let rows = device.range(0..n).map(|i| (i, hash(i) as u32));
    let shift = band.ilog2();
    rows.reduce_by_key(u32::max).map(move |(row, max)| (row >> shift, max)).reduce_by_key(u32::min).collect()
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let device = &example.device;

    let (n, band) = example.size((1 << 16, 1 << 8), (1 << 26, 1 << 20), (1 << 34, 1 << 20));
    let (bands, time) = example.time(|| by_band(device, n, band))?;
    let (bands, peak) = (bands.to_vec()?, device.stats().peak_bytes);
    println!("{n} generated rows in {} bands: {time:.2?}, peak memory {} MiB", bands.len(), peak >> 20);
    assert!(bands.iter().map(|&(key, _)| key).eq(0..n / band) && peak <= 1 << 30);
    for &(key, least) in bands.iter().step_by(bands.len() / 64) {
        assert_eq!(Some(least), (key * band..(key + 1) * band).map(|i| hash(i) as u32).min());
    }

    // A fresh device, so that its peak is that of what follows.
    let example = Example::start()?;
    let device = &example.device;
    let (n, width, item) = (example.size(1 << 14, 1 << 24, 1 << 30), 256, |i| hash(i as u64) as i32);
    let (mut keys, mut values) =
        (device.range(0..n).map(|i| i / 256).collect()?, device.range(0..n).map(item).collect()?);
    let expected = (0..n / 256).filter_map(|row| (row * 256..(row + 1) * 256).map(item).max()).min();
    let (least, time) = example.time(|| with_keys(&keys, &values))?;
    println!("rows of {width} by key: {least:?} in {time:.2?}");
    assert_eq!(least, expected);
    let (least, time) = example.time(|| without_keys(&values, width))?;
    println!("rows of {width} with no keys: {least:?} in {time:.2?}");
    assert_eq!(least, expected);

    device.range(0..n).map(|i| (i, i + 1)).write_to((&mut keys, &mut values))?;
    let (least, time) = example.time(|| with_keys(&keys, &values))?;
    assert_eq!((least, without_keys(&values, 1)?), (Some(1), Some(1)));
    let scratch = device.stats().peak_bytes - 2 * size_of::<i32>() * n as usize;
    println!("scratch memory: {} KiB", scratch >> 10);
    assert!(scratch < 64 << 20);
    example.report(format!("{n} rows of 1: minimum {}", least.expect("there are rows")), time);
    Ok(())
}
