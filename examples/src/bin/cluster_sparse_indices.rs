//! Among more indices than one GPU gets through in time, list the few that meet a condition, in order.
//!
//! Each rank searches its part of the range, and sends nothing but what it finds.

use impel::Result;
use impel_cluster::prelude::*;
use impel_examples::{checksum, cluster, hash};

impel::kernels!();

/// True for about one index in a million.
fn is_rare(i: &u64) -> bool {
    hash(*i).is_multiple_of(1 << 20)
}

fn main() -> Result<()> {
    cluster::run(|example, cluster| {
        let n = example.size(1 << 22, 1 << 28, 1u64 << 40);
        let (own, time) = example.time(|| cluster.range(0..n).filter(is_rare).collect())?;

        let hits = own.iter().across(cluster).to_vec()?;
        assert!(hits.is_sorted_by(|a, b| a < b) && hits.iter().all(is_rare));
        assert_eq!(hits.len(), cluster.range(0..n).filter(is_rare).count()?);
        // The host searches on both sides of each place where a share ends.
        for middle in (0..=cluster.size() as u64).map(|rank| n / cluster.size() as u64 * rank) {
            let near = middle.saturating_sub(1 << 19)..n.min(middle + (1 << 19));
            assert!(near.clone().filter(is_rare).eq(hits.iter().copied().filter(|i| near.contains(i))));
        }
        Ok((format!("{} of {n} indices: checksum {}", hits.len(), checksum(hits)), time))
    })
}
