//! Find the first index at which a function of an array's items is greatest.
//!
//! The function's values are never stored, and no atomic is needed: `argmax` gives ties to the first item.

use impel::{Result, prelude::*};
use impel_examples::{Example, hash};

impel::kernels!();

/// Greatest, 256, at 256.
fn f(x: i32) -> i32 {
    256 - (x - 256) * (x - 256)
}

fn first_best(x: &DeviceVec<i32>) -> Result<Option<(usize, i32)>> {
    x.iter().map(f).argmax()
}

fn main() -> Result<()> {
    let example = Example::start()?;

    let mut x = example.device.range(0..32768).collect()?;
    assert_eq!(first_best(&x)?, Some((256, 256)));
    x.slice_mut(1024..1025)?.copy_from(&[256])?;
    let best = first_best(&x)?;
    println!("x[i] = i but for x[1024] = 256: {best:?}");
    assert_eq!(best, Some((256, 256)));

    let (n, item) = (example.size(1 << 14, 1 << 24, 1u64 << 28), |i| (hash(i) & 0x7FFF) as i32);
    let x = example.device.range(0..n).map(item).collect()?;
    let (best, time) = example.time(|| first_best(&x))?;
    assert_eq!(best, (0..n).map(item).map(f).enumerate().min_by_key(|&(_, value)| -value));
    let (index, value) = best.expect("there are items");
    example.report(format!("{n} items: value {value} at index {index}"), time);
    Ok(())
}
