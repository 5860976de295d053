//! Errors reach every rank, and leave the cluster usable.

use crate::moves::{Row, key};
use impel::{Error, Result};
use impel_cluster::prelude::*;
use impel_tests::{Affine, adjoin};

/// Fails unless the error names the rank, and says something.
#[track_caller]
pub fn assert_names<T>(result: Result<T>, culprit: usize, words: &str) {
    match result.map(drop) {
        Err(Error::Rank { rank, message, .. }) if rank == culprit && message.contains(words) => {}
        other => panic!("expected `{words}` on rank {culprit}, but got {other:?}"),
    }
}

/// Every rank still takes part, with an operation that moves items.
pub fn assert_usable(cluster: &Cluster) -> Result<()> {
    let rank = cluster.device().upload(&[cluster.rank() as u32])?;
    assert!(rank.iter().across(cluster).to_vec()?.into_iter().eq(0..cluster.size() as u32));
    Ok(())
}

pub fn an_error_on_one_rank_is_one_on_all(cluster: &Cluster) -> Result<()> {
    let device = cluster.device();
    for culprit in 0..cluster.size() {
        let is_culprit = cluster.rank() == culprit;
        let x = device.upload(&[1, 0, if is_culprit { 9u32 } else { 2 }])?;
        assert_names(x.iter().across(cluster).histogram(3), culprit, "index 9 is out of range for length 3");

        // Each kind of operation, on a share that cannot be read.
        let rows: DeviceVec<Row> = device.upload(&[(1.0, 2, None); 3])?;
        let broken = || rows.iter().step_by(usize::from(!is_culprit)).across(cluster);
        assert_names(broken().collect(), culprit, "step");
        assert_names(broken().rebalance(), culprit, "step");
        assert_names(broken().to_vec(), culprit, "step");
        assert_names(broken().sorted_by_key(key), culprit, "step");
        assert_names(broken().enumerate().into_share(), culprit, "step");
        let scanned = broken().map(|row| Affine::of(row.1)).inclusive_scan(Affine::then);
        assert_names(scanned.count(), culprit, "step");

        let len = if is_culprit { 1 << 58 } else { 1 };
        assert_names(device.repeat(0u32, len).across(cluster).rebalance(), culprit, "out of device memory");
        assert_names(x.iter().across(cluster).map(|v| 1 / (v ^ 9)).max(), culprit, "a closure panicked");
        assert_usable(cluster)?;
    }
    Ok(())
}

pub fn a_panic_between_ranks_is_an_error_on_all(cluster: &Cluster) -> Result<()> {
    let (rank, last) = (cluster.rank() as u32, cluster.size() - 1);
    // Each rank's own items adjoin, so only the host's fold can notice the gap before the last rank's.
    for gap in [0, 1] {
        let start = 2 * rank + if rank as usize == last && last > 0 { gap } else { 0 };
        let x = cluster.device().upload(&[(start, start + 1), (start + 1, start + 2)])?;
        match x.iter().across(cluster).reduce(adjoin) {
            total if gap == 0 || last == 0 => assert_eq!(total?, Some((0, 2 * cluster.size() as u32))),
            total => assert_names(total, last, "a closure panicked"),
        }
    }
    assert_usable(cluster)
}

pub fn different_calls_are_an_error(cluster: &Cluster) -> Result<()> {
    if cluster.size() == 1 {
        return assert_usable(cluster);
    }
    let (odd, device) = (cluster.size() - 1, cluster.device());
    let is_odd = cluster.rank() == odd;
    let (floats, words, maps) = (device.upload(&[1f32])?, device.upload(&[1u32])?, device.upload(&[Affine::of(1)])?);
    let (floats, words, maps) =
        (floats.iter().across(cluster), words.iter().across(cluster), maps.iter().across(cluster));

    let call = if is_odd { floats.clone().min() } else { floats.clone().max() };
    assert_names(call, odd, "it called `min`");
    let call = if is_odd { floats.clone().to_vec().map(drop) } else { words.clone().to_vec().map(drop) };
    assert_names(call, odd, "it called `to_vec` for `f32`, but rank 0 called `to_vec` for `u32`");
    assert_names(words.clone().histogram(if is_odd { 3 } else { 2 }), odd, "`histogram(3)`");
    assert_names(cluster.range(i64::from(is_odd)..9).into_share(), odd, "another range");
    let call = if is_odd { maps.clone().reduce(|a, b| b.then(a)) } else { maps.clone().reduce(Affine::then) };
    assert_names(call, odd, "{{closure}}");
    let call = if is_odd { words.clone().min_by_key(|v| !v) } else { words.clone().min_by_key(|&v| v) };
    assert_names(call, odd, "it called `min_by_key`");
    let call = if is_odd { words.clone().max_by_key(|v| !v) } else { words.clone().max_by_key(|&v| v) };
    assert_names(call, odd, "it called `max_by_key`");
    // One call has more rounds than the other, and a stage of its own.
    let call =
        if is_odd { maps.inclusive_scan(Affine::then).enumerate().collect().map(drop) } else { floats.sum().map(drop) };
    assert_names(call, odd, "it called `inclusive_scan`");
    assert_usable(cluster)
}
