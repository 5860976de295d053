//! The group `cluster`: each operation across one rank, beside the same without a cluster.

use super::{Cases, bins::counts_checksum};
use crate::{
    bench::{Bench, Outcome},
    data::{Item, checksum, hashes, runs_of},
};
use anyhow::Result;
use impel_cluster::prelude::*;

const N: usize = 1 << 26;

/// A case whose `$work` starts from the pipeline `$items`, which is `$start` with and without `across`.
macro_rules! case {
    ($name:literal, |$x:ident, $keys:ident| $start:expr, |$items:ident| $work:expr, $checksum:expr) => {
        ($name, |bench| {
            on_one_rank(bench, |cluster, $x, $keys| {
                let across = bench.time(|| {
                    let $items = $start.across(cluster);
                    $work
                })?;
                let plain = bench.time(|| {
                    let $items = $start;
                    $work
                })?;
                let outcome = Outcome::new($x.len(), 0, across.micros, $checksum(across.value)?);
                Ok(outcome.with_row("plain", plain.micros, $checksum(plain.value)?))
            })
        })
    };
}

pub const CASES: Cases = &[
    case!("cluster_reduce", |x, _keys| x.iter(), |items| items.reduce(u32::plus), of_value),
    case!(
        "cluster_argmax",
        |x, _keys| x.iter(),
        |items| items.argmax().map(|best| best.map(|best| best.0 as u32)),
        of_value
    ),
    case!("cluster_filter", |x, _keys| x.iter(), |items| items.filter(|v| v.is_multiple_of(2)).collect(), in_order),
    case!("cluster_scan", |x, _keys| x.iter(), |items| items.inclusive_scan(u32::plus).collect(), in_order),
    case!(
        "cluster_reduce_by_key",
        |x, keys| keys.iter().zip(x),
        |items| items.reduce_by_key(u32::plus).collect(),
        in_any_order
    ),
    case!("cluster_histogram", |x, _keys| x.iter().map(|v| v as u8), |items| items.histogram(256), |counts| {
        counts_checksum(&counts)
    }),
    case!("cluster_top_k", |x, _keys| x.iter(), |items| items.top_k(100), in_order),
    case!("cluster_sorted", |x, _keys| x.iter(), |items| items.sorted(), in_order),
    case!("cluster_group_reduce", |x, keys| keys.iter().zip(x), |items| items.group_reduce(u32::plus), in_any_order),
];

/// Gives the case random items, and keys in runs of 16.
fn on_one_rank(
    bench: &Bench,
    case: impl Fn(&Cluster, &DeviceVec<u32>, &DeviceVec<u32>) -> Result<Outcome> + Sync,
) -> Result<Outcome> {
    let (x, keys) = (hashes(&bench.device, bench.scaled(N))?, runs_of(&bench.device, bench.scaled(N), 16)?);
    Cluster::on_devices([bench.device.clone()], |cluster| Ok(case(cluster, &x, &keys)))?.remove(0)
}

fn of_value(value: Option<u32>) -> impel::Result<u32> {
    Ok(value.unwrap_or(0))
}

fn in_order(items: DeviceVec<u32>) -> impel::Result<u64> {
    checksum(&items)
}

fn in_any_order(totals: DeviceVec<(u32, u32)>) -> impel::Result<u32> {
    of_value(totals.iter().map(|(key, total)| key.wrapping_mul(total)).reduce(u32::plus)?)
}
