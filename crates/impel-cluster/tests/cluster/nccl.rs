//! The jobs that need a GPU and NCCL.

use crate::{
    every_body,
    faults::{assert_names, assert_usable},
    mpirun::{passes, send_more_than_2_gib},
    report,
};
use impel::{Error, Result};
use impel_cluster::{Transport, mpi::topology::SimpleCommunicator, prelude::*};
use std::env;

fn by_nccl(world: &SimpleCommunicator) -> Result<Cluster> {
    let mut cluster = Cluster::on_mpi(world)?;
    cluster.use_nccl()?;
    assert_eq!(cluster.transport(), Transport::Nccl);
    Ok(cluster)
}

/// Asks for NCCL in vain, checks that MPI still works, and returns the rank and the message of the error.
fn refusal(mut cluster: Cluster) -> Result<(usize, String)> {
    let Err(Error::Rank { rank, message, .. }) = cluster.use_nccl() else { panic!("NCCL was not refused") };
    assert_eq!(cluster.transport(), Transport::Mpi);
    assert_usable(&cluster)?;
    report(&cluster, &format!("after rank {rank}: {message}"));
    Ok((rank, message))
}

#[test]
#[ignore = "needs a GPU and NCCL"]
fn four_ranks() {
    passes(4, |world| {
        let mut cluster = by_nccl(world)?;
        let device = if cluster.rank() == 2 { Device::cpu() } else { cluster.device().clone() };
        assert_names(device.range(0..9u32).across(&cluster).to_vec(), 2, "only from the cluster's GPU");
        // Asking again changes nothing.
        cluster.use_nccl()?;
        every_body(&cluster)
    });
}

#[test]
#[ignore = "needs a GPU with 9 GiB, and NCCL"]
fn a_part_of_more_than_2_gib_arrives() {
    passes(2, |world| send_more_than_2_gib(&by_nccl(world)?));
}

#[test]
#[ignore = "needs a GPU and NCCL"]
fn no_rank_waits_for_one_that_cannot_connect() {
    if env::var("OMPI_COMM_WORLD_RANK").is_ok_and(|rank| rank == "1") {
        // SAFETY: a rank runs only this test, and has started neither MPI nor a device.
        unsafe { env::set_var("NCCL_SOCKET_IFNAME", "=missing") };
    }
    passes(2, |world| {
        let (rank, message) = refusal(Cluster::on_mpi(world)?)?;
        assert!(rank == 1 && message.contains("NCCL failed to connect"));
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU and NCCL"]
fn two_ranks_on_one_gpu_are_refused() {
    if env::var_os("OMPI_COMM_WORLD_RANK").is_some() {
        // SAFETY: a rank runs only this test, and has started neither MPI nor a device.
        unsafe { env::remove_var("NCCL_HOSTID") };
    }
    passes(2, |world| {
        let (_, message) = refusal(Cluster::on_mpi_with_device(world, Device::gpu(0)?)?)?;
        assert!(message.contains("NCCL failed to connect"));
        Ok(())
    });
}
