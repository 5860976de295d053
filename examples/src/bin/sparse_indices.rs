//! Among far more indices than memory could hold, list the few that meet a condition, in order.
//!
//! A range takes no memory, and `collect` needs no size: its memory follows the output.

use impel::{Result, prelude::*};
use impel_examples::{Example, checksum, hash};

impel::kernels!();

/// True for about one index in a million.
fn is_rare(i: u64) -> bool {
    hash(i).is_multiple_of(1 << 20)
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let device = &example.device;

    let values = device.range(1..(1 << 20) + 1u32);
    let places = values.enumerate().filter(|(_, value)| value % 10_000 == 0).map(|(i, _)| i).collect()?;
    println!("the multiples of 10000 among 1 to 2^20 are at {places:?}");
    assert!(places.to_vec()?.into_iter().eq((9999..=1_039_999).step_by(10_000)));

    let n = example.size(1 << 22, 1 << 28, 1u64 << 36);
    let (hits, time) = example.time(|| device.range(0..n).filter(|&i| is_rare(i)).collect())?;

    let (hits, peak) = (hits.to_vec()?, device.stats().peak_bytes);
    assert!(hits.is_sorted_by(|a, b| a < b) && hits.iter().all(|&i| is_rare(i)));
    assert_eq!(hits.len(), device.range(0..n).filter(|&i| is_rare(i)).count()?);
    assert!(peak < 2 * size_of_val(&hits[..]) + (1 << 30));
    println!("peak memory: {} MiB", peak >> 20);
    example.report(format!("{} of {n} indices: checksum {}", hits.len(), checksum(hits)), time);
    Ok(())
}
