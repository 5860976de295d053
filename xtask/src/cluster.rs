//! `cargo xtask cluster`, and the stages that test impel-cluster.

use crate::{questions, workspace::Workspace};
use anyhow::{Result, ensure};
use std::num::NonZero;
use xshell::{Cmd, cmd};

pub const INSTALL_MPI: &str = "on Debian, `apt-get install libopenmpi-dev openmpi-bin libclang-dev`";

pub const EXAMPLES: [&str; 4] = ["cluster_sparse_indices", "cluster_min_of_row_maxima", "cluster_sort", "cluster_join"];

/// Keeps a job to this machine's shared memory and loopback device, and lets it have more ranks than cores.
pub const MPIRUN_FLAGS: &str = include_str!("../../crates/impel-cluster/tests/cluster/mpirun.flags");

/// A script that starts a rank so that NCCL lets it share a GPU.
pub const SHARE_GPU: &str = include_str!("../../crates/impel-cluster/tests/cluster/share-gpu.sh");

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The number of ranks, which take this machine's GPUs in turn
    #[arg(long, default_value = "4")]
    ranks: NonZero<usize>,
    /// Make each rank a thread, which needs no MPI
    #[arg(long)]
    threads: bool,
    /// Send items by NCCL, over the loopback device if ranks must share a GPU
    #[arg(long, conflicts_with = "threads")]
    nccl: bool,
    #[command(flatten)]
    inputs: questions::Options,
}

pub fn run(workspace: &Workspace, Options { ranks, threads, nccl, inputs }: &Options) -> Result<()> {
    ensure!(!nccl || workspace.gpu().is_some(), "NCCL needs a GPU, and `cargo xtask doctor` says why there is none");
    let shares_gpu = *nccl && workspace.gpu().is_some_and(|gpu| gpu.among < ranks.get());
    let wrapper: &[&str] = if shares_gpu { &["sh", "-c", SHARE_GPU, "sh"] } else { &[] };
    let (sh, ranks) = (&workspace.sh, &ranks.to_string());
    ensure!(*threads || has_mpi(workspace), "no Open MPI: pass `--threads`, or {INSTALL_MPI}");
    questions::answer(workspace, inputs, &EXAMPLES, mpi_feature(workspace).as_slice(), |path| match threads {
        true => cmd!(sh, "{path} --threads={ranks}"),
        false => cmd!(sh, "mpirun -n {ranks}")
            .args(MPIRUN_FLAGS.split_whitespace())
            .args(wrapper)
            .arg(path)
            .args(nccl.then_some("--nccl")),
    })
}

/// Whether Open MPI is there to build with and to run. Only its wrapper of the compiler knows this option.
pub fn has_mpi(workspace: &Workspace) -> bool {
    let answers = |command: Cmd| command.quiet().ignore_stderr().read().is_ok();
    answers(cmd!(workspace.sh, "mpicc --showme:version")) && answers(cmd!(workspace.sh, "mpirun --version"))
}

fn mpi_feature(workspace: &Workspace) -> Option<&'static str> {
    has_mpi(workspace).then_some("--features=mpi")
}

/// Turns on every feature of the workspace that this machine can build.
pub fn all_features<'a>(workspace: &Workspace, cargo: Cmd<'a>) -> Cmd<'a> {
    if has_mpi(workspace) {
        return cargo.arg("--all-features");
    }
    eprintln!("skipped the feature `mpi`: no Open MPI");
    cargo.args(workspace.metadata.packages.iter().flat_map(|package| {
        let features = package.features.keys().filter(|&feature| feature != "mpi");
        features.map(|feature| format!("--features={}/{feature}", package.name))
    }))
}

/// Both stages have the same features, so they share one build.
fn cargo_test(workspace: &Workspace) -> Result<Cmd<'_>> {
    let mpi = mpi_feature(workspace);
    workspace.for_this_machine(cmd!(workspace.sh, "cargo test --no-fail-fast --package=impel-cluster {mpi...}"))
}

pub fn test_on_threads(workspace: &Workspace) -> Result<()> {
    Ok(cargo_test(workspace)?.args(["--", "--skip", "mpirun::"]).run()?)
}

pub fn test_under_mpirun(workspace: &Workspace) -> Result<()> {
    ensure!(has_mpi(workspace), "CI must test under `mpirun`: {INSTALL_MPI}");
    Ok(cargo_test(workspace)?.args(["--test=cluster", "--", "mpirun::", "--test-threads=1"]).run()?)
}
