//! Sort records that are spread over the ranks, a third of which have the same key, and check the result where it lies.

use impel::Result;
use impel_cluster::prelude::*;
use impel_examples::{cluster, hash};

impel::kernels!();

/// A key, and the position that the record came from.
type Record = (u32, u32);

fn record(position: u32) -> Record {
    (if position.is_multiple_of(3) { 1 << 31 } else { hash(position.into()) as u32 }, position)
}

fn main() -> Result<()> {
    cluster::run(|example, cluster| {
        let n = example.size(1 << 12, 1 << 22, 1 << 28);
        let records = cluster.range(0..n).map(record).collect()?;

        let (sorted, time) = example.time(|| records.iter().across(cluster).sorted_by_key(|record| record.0))?;

        // It ran twice.
        assert!(sorted.len() == records.len() && cluster.stats().items_sent <= 2 * records.len() as u64);
        // Each record is one of the input, and none comes twice, since keys and then positions rise all the way.
        assert!(sorted.iter().across(cluster).all(move |found| found.1 < n && found == record(found.1))?);
        assert!(sorted.iter().is_sorted_by(|a, b| a < b)?);
        let ends = sorted.iter().step_by(sorted.len().max(2) - 1).across(cluster).to_vec()?;
        assert!(ends.is_sorted_by(|a, b| a < b));
        Ok((format!("{n} records in order, up to key {}", ends[ends.len() - 1].0), time))
    })
}
