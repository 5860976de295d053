//! The project's commands: `cargo xtask --help`.

mod api;
mod bench;
mod bundle;
mod closures;
mod cluster;
mod cuda;
mod doctor;
mod install;
mod ptx;
mod pytorch;
mod questions;
mod table;
mod test;
mod workspace;

use anyhow::Result;
use clap::Parser;
use std::process::ExitCode;
use workspace::Workspace;

/// Builds, tests and measures impel.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Answer the five questions: on the GPU at full size if there is one, else on the CPU
    Questions(questions::Options),
    /// Run the examples of impel-cluster under `mpirun`, by MPI or NCCL, or on threads
    Cluster(cluster::Options),
    /// Run every check that this machine can, and say which it cannot
    Test(test::Options),
    /// Compare random closures on the GPU, or else on the CPU back end, with the same under `std`
    Closures(closures::Options),
    /// Time impel beside Thrust and CUB on the GPU, and beside rayon and plain loops on the CPU
    Bench(bench::Options),
    /// Print the results of a `bench` again, or put them into the docs
    Report(bench::report::Options),
    /// Write the examples' kernels to target/ptx, and list their registers and spills
    Ptx(ptx::Options),
    /// Pack programs and a script that runs them into bundle/, for a GPU machine without Rust
    Bundle(bundle::Options),
    /// Report what impel needs from this machine, with the cure for whatever is missing
    Doctor,
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Questions(options) => questions::run(&Workspace::open()?, &options),
        Task::Cluster(options) => cluster::run(&Workspace::open()?, &options),
        Task::Test(options) => test::run(&Workspace::open()?, &options),
        Task::Closures(options) => closures::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Report(options) => bench::report::run(&Workspace::open()?, &options),
        Task::Ptx(options) => ptx::run(&Workspace::open()?, &options),
        Task::Bundle(options) => bundle::run(&Workspace::open()?, &options),
        Task::Doctor => doctor::run(&Workspace::open()?),
    }
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
