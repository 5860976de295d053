//! Long totals of floats keep their digits, and their bits from run to run.

use impel::{Result, prelude::*};
use impel_tests::{Kind, Target, on_hardware};

impel::kernels!();

const TENTH: f32 = 0.1;

fn add(a: f32, b: f32) -> f32 {
    a + b
}

/// The total of `len` tenths by each operation that makes one.
fn totals(device: &Device, len: usize) -> Result<[(&str, Option<f32>); 12]> {
    let (tenths, offsets) = (|| device.repeat(TENTH, len), device.upload(&[0, len])?);
    let last = |_, later| later;
    let each_alone = device.range(0..len).zip(tenths()).reduce_by_key(add);
    Ok([
        ("sum", Some(tenths().sum()?)),
        ("filtered", Some(tenths().filter(|&v| v > 0.0).sum()?)),
        ("inclusive scan", tenths().inclusive_scan(add).reduce(last)?),
        ("exclusive scan", tenths().exclusive_scan(TENTH, add).reduce(last)?),
        ("scan of a segment", tenths().chunks(len).inclusive_scan(add).reduce(last)?),
        ("segment", tenths().segments(&offsets).reduce_or(0.0, add).reduce(last)?),
        ("row", tenths().chunks(len).reduce(add).reduce(last)?),
        ("zipped", tenths().chunks(len).zip_total(|v| v, add).map(|(_, total)| total).flatten().reduce(|_, b| b)?),
        ("short segments", tenths().chunks(1).reduce(add).reduce(add)?),
        ("keyed", tenths().map(|v| (7, v)).reduce_by_key(add).map(|(_, v)| v).reduce(last)?),
        ("keyed twice", each_alone.map(|(_, v)| (7, v)).reduce_by_key(add).map(|(_, v)| v).reduce(last)?),
        ("expanded", device.repeat(len, 1).expand(|len| 0..len).map(|_| TENTH).reduce(add)?),
    ])
}

fn check(device: &Target, len: usize, tolerance: f64) -> Result<()> {
    let (found, exact) = (totals(device, len)?, f64::from(TENTH) * len as f64);
    for (name, total) in found {
        let error = (f64::from(total.unwrap()) / exact - 1.0).abs();
        assert!(error < tolerance, "{name} of {len} is off by {error:e}");
    }
    assert_eq!(totals(device, len)?, found);
    Ok(())
}

#[test]
fn a_million_tenths() {
    on_hardware(|device| check(device, if device.is_slow() { 10_000 } else { 1_000_000 }, 1e-5));
}

#[test]
#[ignore = "takes an optimised build, or a GPU"]
fn a_billion_tenths() {
    on_hardware(|device| {
        assert!(device.kind == Kind::Gpu || !cfg!(debug_assertions), "use `--release`, or `IMPEL_TEST_ON=gpu`");
        check(device, 1_000_000_000, 1e-4)
    });
}
