//! What only threads can do: run out of an emulator's memory, and leave in plain sight.

use crate::{
    every_body,
    faults::{assert_names, assert_usable},
    moves::Row,
};
use impel::{Error, Result};
use impel_cluster::{Transport, prelude::*};
use impel_emulator::Options;
use impel_tests::emulated;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

fn cpus() -> [Device; 3] {
    [(); 3].map(|()| Device::cpu())
}

#[test]
#[ignore = "for comparison with four ranks by NCCL"]
fn four_ranks() -> Result<()> {
    Cluster::on_devices((0..4).map(Device::best_for).collect::<Result<Vec<_>>>()?, every_body).map(drop)
}

#[test]
fn a_rank_that_leaves_fails_the_calls_of_the_others() {
    type Leave = fn(&Cluster) -> Result<()>;
    let ways: [(Leave, &str); 3] = [
        (|_| Ok(()), "it has left the cluster"),
        (|cluster| cluster.device().upload(&[1])?.get(5).map(drop), "index 5 is out of range"),
        (|_| panic!("on purpose"), "its thread panicked: on purpose"),
    ];
    for (leave, words) in ways {
        let told = AtomicUsize::new(0);
        let outcome = Cluster::on_devices(cpus(), |cluster| {
            assert_usable(cluster)?;
            if cluster.rank() == 1 {
                return leave(cluster);
            }
            (0..=cluster.rank()).for_each(|_| assert_names(assert_usable(cluster), 1, words));
            told.fetch_add(1, SeqCst);
            if cluster.rank() == 0 { assert_usable(cluster) } else { Ok(()) }
        });
        assert_names(outcome, 1, words);
        assert_eq!(told.into_inner(), 2);
    }
}

#[test]
fn a_rank_with_no_room_for_what_it_would_get_fails_all() {
    let small = emulated(Options { memory_limit: 4 << 20, ..Options::default() }).0.clone();
    let outcome = Cluster::on_devices([Device::cpu(), small], |cluster| {
        let rows: DeviceVec<Row> = cluster.device().upload(&vec![(0.0, 0, None); [1 << 20, 0][cluster.rank()]])?;
        assert_names(rows.iter().across(cluster).rebalance(), 1, "out of device memory");
        assert_eq!(cluster.stats().items_sent, 0);
        assert_usable(cluster)
    });
    assert_eq!(outcome, Ok(vec![(), ()]));
}

#[test]
fn a_cluster_says_what_it_is_and_refuses_nonsense() {
    let devices = cpus();
    let ranks = Cluster::on_devices(devices.clone(), |cluster| {
        assert_eq!((cluster.size(), cluster.transport()), (3, Transport::Threads));
        for bytes in [0, 1 << 31] {
            assert!(matches!(cluster.set_piece_bytes(bytes), Err(Error::InvalidArgument { .. })));
        }
        let huge = cluster.device().range(0..i64::MAX).across(cluster);
        assert_names(huge.enumerate().into_share(), 2, "overflows");
        Ok((cluster.rank(), cluster.device().clone()))
    });
    assert_eq!(ranks, Ok(devices.into_iter().enumerate().collect()));
    assert!(matches!(Cluster::on_devices([], |_| Ok(())), Err(Error::InvalidArgument { .. })));
}
