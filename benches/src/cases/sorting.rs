//! The group `sorting`, with what goes with it: merging, searching, partitioning and counting.

use super::{Cases, sorts};
use crate::{
    bench::{Bench, Outcome},
    data::{both, checksum, hashes, percent},
};
use anyhow::Result;
use impel::prelude::*;

pub const CASES: Cases = &[
    ("radix_sort", sorts::radix_sort),
    ("sort_pairs", sorts::sort_pairs),
    ("merge_sort", sorts::merge_sort),
    ("segmented_sort", sorts::segmented_sort),
    ("partition", partition),
];

/// Both parts are allocated inside the timing, from the device's pool.
fn partition(bench: &Bench) -> Result<Outcome> {
    const N: usize = 1 << 28;
    let x = hashes::<u32>(&bench.device, N)?;
    let parts = bench.time(|| x.iter().partition(percent(50)))?;
    Ok(Outcome::new(N, 8 * N, parts.micros, both(checksum(&parts.value.0)?, checksum(&parts.value.1)?)))
}
