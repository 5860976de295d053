//! Keep the items of large magnitude, and replace each with a function of its value and its old index.
//!
//! It is one pass with no buffer in between, and the function runs only on the items that are kept.

use impel::{Result, prelude::*};
use impel_examples::{Example, checksum, hash};

impel::kernels!();

fn compact(x: &DeviceVec<i32>, kept: &mut DeviceVec<i32>) -> Result<()> {
    x.iter().enumerate().filter(|&(_, v)| v.abs() > 5).map(|(i, v)| v - i as i32).collect_into(kept)
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let device = &example.device;
    let n = example.size(1 << 14, 1 << 24, 1 << 28);
    let mut kept = DeviceVec::with_capacity(device, n)?;

    compact(&device.upload(&[10, -1, -10, 2])?, &mut kept)?;
    println!("10, -1, -10, 2 becomes {kept:?}");
    assert_eq!(kept.to_vec()?, [10, -12]);

    let item = |i: usize| (hash(i as u64) % 21) as i32 - 10;
    let x = device.range(0..n).map(item).collect()?;
    let launches = device.stats().launches;
    let ((), time) = example.time(|| compact(&x, &mut kept))?;
    assert_eq!(device.stats().launches - launches, 2, "one launch for each of the two runs");

    let kept = kept.to_vec()?;
    assert!(kept.iter().copied().eq((0..n).filter(|&i| item(i).abs() > 5).map(|i| item(i) - i as i32)));
    let sum = checksum(kept.iter().map(|&v| u64::from(v as u32)));
    example.report(format!("{} of {n} items kept: checksum {sum}", kept.len()), time);
    Ok(())
}
