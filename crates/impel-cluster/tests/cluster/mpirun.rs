//! Each test here starts Open MPI's `mpirun` on this program and its own name, and is then run again by every rank.

use crate::{
    emulator, every_body,
    faults::{assert_names, assert_usable},
    moves, report,
    shares::traffic,
};
use impel::{Error, Result};
use impel_cluster::{
    Transport,
    mpi::{
        self, Threading,
        topology::{Color, SimpleCommunicator},
        traits::*,
    },
    prelude::*,
};
use std::{
    env,
    process::{self, Command, Output},
    thread,
};

/// Keeps a job to shared memory and the loopback device, and lets it have more ranks than cores.
const FLAGS: &str = include_str!("mpirun.flags");

/// Lets ranks share a GPU under NCCL.
const SHARE_GPU: &str = include_str!("share-gpu.sh");

/// Returns how the job ended, unless this is one of its ranks.
fn job(ranks: usize, body: impl FnOnce(&SimpleCommunicator) -> Result<()>) -> Option<Output> {
    if env::var_os("OMPI_COMM_WORLD_SIZE").is_some() {
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).unwrap();
        body(&universe.world()).unwrap();
        return None;
    }
    let mut mpirun = Command::new("mpirun");
    mpirun
        .args(FLAGS.split_whitespace())
        .args(["--timeout", "300", "-n", &ranks.to_string()])
        .args(["sh", "-c", SHARE_GPU, "sh"])
        .arg(env::current_exe().unwrap());
    Some(mpirun.args(["--include-ignored", "--exact", thread::current().name().unwrap()]).output().unwrap())
}

pub fn passes(ranks: usize, body: impl FnOnce(&SimpleCommunicator) -> Result<()>) {
    if let Some(Output { status, stdout, stderr }) = job(ranks, body) {
        let log = String::from_utf8_lossy(&stdout) + String::from_utf8_lossy(&stderr);
        assert!(status.success() && log.matches(" 1 passed").count() == ranks, "{status}\n{log}");
    }
}

fn every_body_by_mpi(world: &SimpleCommunicator) -> Result<()> {
    let cluster = Cluster::on_mpi(world)?;
    assert_eq!((cluster.rank(), cluster.size()), (world.rank() as usize, world.size() as usize));
    assert_eq!(cluster.transport(), Transport::Mpi);
    every_body(&cluster)
}

#[test]
fn one_rank() {
    passes(1, every_body_by_mpi);
}

#[test]
fn two_ranks() {
    passes(2, every_body_by_mpi);
}

#[test]
fn three_ranks() {
    passes(3, every_body_by_mpi);
}

#[test]
#[ignore = "for comparison with four ranks by NCCL"]
fn four_ranks() {
    passes(4, every_body_by_mpi);
}

#[test]
fn five_ranks() {
    passes(5, every_body_by_mpi);
}

#[test]
fn items_go_in_pieces_that_need_not_hold_whole_ones() {
    passes(3, |world| {
        let cluster = Cluster::on_mpi_with_device(world, if world.rank() == 1 { Device::cpu() } else { emulator() })?;
        let x = cluster.device().upload(&[7u32; 250])?;
        let (_, whole) = traffic(&cluster, || x.iter().across(&cluster).to_vec())?;
        cluster.set_piece_bytes(101 + 50 * cluster.rank())?;
        let (all, pieces) = traffic(&cluster, || x.iter().across(&cluster).to_vec())?;
        assert_eq!((all, pieces.bytes_sent), (vec![7; 750], whole.bytes_sent));
        assert_eq!(pieces.messages_sent - whole.messages_sent, 2 * (10 - 1));
        moves::sorts_are_stable_and_keep_each_length(&cluster)?;
        moves::rebalancing_sends_only_what_must_move(&cluster)
    });
}

#[test]
fn it_fits_in_a_program_that_uses_mpi() {
    passes(3, |world| {
        let half = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
        let (all, some) = (Cluster::on_mpi(world)?, Cluster::on_mpi(&half)?);
        assert_eq!(some.size(), [2, 1, 2][all.rank()]);
        mpi::request::scope(|scope| {
            // The program's own message is on its way while the clusters send theirs.
            let sending = world.process_at_rank((world.rank() + 1) % 3).immediate_send(scope, b"own");
            let outcome = assert_usable(&all).and(assert_usable(&some));
            assert_eq!(world.any_process().receive_vec::<u8>().0, b"own");
            sending.wait();
            outcome
        })?;
        assert_eq!(all.range(0..3u32).across(&some).to_vec()?, [&[0, 2][..], &[1]][all.rank() % 2]);
        drop(some);
        if all.rank() != 1 {
            assert_names(assert_usable(&all), 1, "it has left the cluster");
        }
        Ok(())
    });
}

#[test]
fn asking_for_nccl_in_vain_is_an_error_on_all_and_leaves_mpi() {
    passes(2, |world| {
        let mut cluster = Cluster::on_mpi_with_device(world, Device::cpu())?;
        assert_names(cluster.use_nccl(), 0, "NCCL needs a GPU");
        let call = if cluster.rank() == 1 { cluster.use_nccl() } else { assert_usable(&cluster) };
        assert_names(call, 1, "it called `use_nccl`");
        assert_eq!(cluster.transport(), Transport::Mpi);
        assert_usable(&cluster)
    });
}

#[test]
fn a_cluster_that_outlives_mpi_gives_errors() {
    if env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
        return passes(2, |_| Ok(()));
    }
    let cluster = Cluster::on_mpi(&mpi::initialize().unwrap().world()).unwrap();
    assert!(matches!(assert_usable(&cluster), Err(Error::InvalidArgument { .. })));
    assert!(matches!(Cluster::on_mpi(&SimpleCommunicator::world()), Err(Error::InvalidArgument { .. })));
}

#[test]
fn a_process_that_dies_ends_the_job() {
    let output = job(3, |world| {
        let cluster = Cluster::on_mpi(world)?;
        assert_usable(&cluster)?;
        if cluster.rank() == 1 {
            Command::new("sh").args(["-c", &format!("kill -KILL {}", process::id())]).status().unwrap();
        }
        assert_usable(&cluster)
    });
    // A job that hangs until its time is up has another status.
    assert_eq!(output.expect("no rank gets here").status.code(), Some(128 + 9));
}

#[test]
#[ignore = "needs 9 GiB of memory"]
fn a_part_of_more_than_2_gib_arrives() {
    passes(2, |world| send_more_than_2_gib(&Cluster::on_mpi(world)?));
}

pub fn send_more_than_2_gib(cluster: &Cluster) -> Result<()> {
    const HALF: usize = (1 << 23) + 3;
    let line = |i: usize| [i as u64; 32];
    let own = cluster.device().range(0..[2 * HALF, 0][cluster.rank()]).map(line);
    let (share, sent) = traffic(cluster, || own.across(cluster).rebalance())?;
    assert!(cluster.rank() == 1 || sent.bytes_sent > 1 << 31);
    assert_eq!(share.len(), HALF);
    assert!(share.iter().across(cluster).enumerate().all(move |(i, found)| found == line(i))?);
    report(cluster, &format!("{sent:?}"));
    Ok(())
}
