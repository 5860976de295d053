//! What the examples of `impel-cluster` share.

use crate::{Example, Options};
use clap::{Args, Parser};
use impel::Result;
use impel_cluster::prelude::*;
use std::{fmt::Display, time::Duration};

#[derive(Args)]
struct Ranks {
    /// Run so many ranks as threads [default: the processes of `mpirun` with the `mpi` feature, and else 4 threads]
    #[arg(long)]
    threads: Option<usize>,
    /// Send items from GPU to GPU by NCCL, and not through host memory by MPI
    #[cfg(feature = "mpi")]
    #[arg(long, conflicts_with = "threads")]
    nccl: bool,
}

/// Reads the command line, and runs a program on every rank. It returns its answer and the time that it took.
pub fn run<A: Display>(program: impl Fn(&Example, &Cluster) -> Result<(A, Duration)> + Sync) -> Result<()> {
    let Options { size, more: ranks } = Options::<Ranks>::parse();
    let on_rank = |cluster: &Cluster| {
        let (answer, time) = program(&Example::sized(cluster.device().clone(), size), cluster)?;
        if cluster.rank() == 0 {
            let (ranks, transport) = (cluster.size(), cluster.transport());
            println!("rank 0 in all: {:?}", cluster.stats());
            println!("{ranks} ranks by {transport} on {} | {answer} | {time:.2?}", cluster.device().name());
        }
        Ok(())
    };
    #[cfg(feature = "mpi")]
    if ranks.threads.is_none() {
        use impel_cluster::mpi::{Threading, initialize_with_threading};
        let (universe, _) = initialize_with_threading(Threading::Funneled).expect("MPI starts once");
        let mut cluster = Cluster::on_mpi(&universe.world())?;
        if ranks.nccl {
            cluster.use_nccl()?;
        }
        return on_rank(&cluster);
    }
    let devices = (0..ranks.threads.unwrap_or(4)).map(Device::best_for).collect::<Result<Vec<_>>>()?;
    Cluster::on_devices(devices, on_rank).map(drop)
}
