//! `cargo xtask test`

use crate::{
    api, closures, cluster,
    cuda::INSTALL_TOOLKIT,
    install, ptx, pytorch,
    table::Table,
    workspace::{self, Program, Workspace},
};
use anyhow::{Result, ensure};
use clap::ValueEnum;
use std::{env, process::Command, thread, time::Instant};
use xshell::{Cmd, cmd};

#[derive(clap::Args)]
pub struct Options {
    /// The stages to run [default: all]
    stages: Vec<Stage>,
    /// Does nothing, and is accepted for the scripts that pass it
    #[arg(long, hide = true)]
    bless: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Stage {
    /// `cargo fmt`
    Format,
    /// Clippy, with default features
    Clippy,
    /// Clippy, with all features
    ClippyCuda,
    /// The tests of each crate, and the doctests
    Crates,
    /// The tests of impel-cluster on threads, and its doctests
    Cluster,
    /// The same tests under `mpirun`
    Mpi,
    /// Build the tests and examples with `cuda`, and put every kernel through `ptxas`
    Ptxas,
    /// The tests in tests/ on the CPU and the emulator, the examples, and the Rust blocks of the manual
    Cpu,
    /// The same and the doctests, on the GPU
    Gpu,
    /// A few hundred random closures pass `ptxas` and agree with the host, on the GPU if there is one
    Closures,
    /// `cargo fmt` and Clippy on the Python module in examples/pytorch
    Pytorch,
    /// The documentation builds with no CUDA and no warning
    Docs,
    /// Nothing released is broken, by `cargo-semver-checks` and the released examples and tests
    Api,
    /// The crates are fit to publish, and a new crate runs the README's program from git and from their archives
    Install,
    /// The same with `gpu` and no toolkit, on the GPU if there is one
    #[value(alias = "install-cuda")]
    InstallGpu,
}

/// Much of a stage is serial, so these run side by side, each with its stages in turn.
#[derive(Clone, Copy, PartialEq)]
enum Queue {
    Crates,
    /// The longest. It takes turns with the first to build, and runs its programs while that builds.
    Kernels,
    /// Those that build in the [outside folder](Workspace::outside).
    Outside,
}

/// The packages that hold kernels. Every stage selects both, so that all share one build of them.
const WITH_KERNELS: [&str; 2] = ["--package=impel-tests", "--package=impel-examples"];
/// Builds their test programs, and their other programs as they are run. Neither package has unit tests.
const BUILD: [&str; 4] = ["build", "--profile=test", "--bins", "--test=*"];
/// Where in the target folder their kernels are written.
const DUMPED: &str = "ptx-test";

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let in_ci = env::var_os("CI").is_some_and(|value| !value.is_empty());
    ensure!(!in_ci || workspace.toolkit.is_some(), "CI must check the `cuda` feature: {INSTALL_TOOLKIT}");

    let stages = if options.stages.is_empty() { Stage::value_variants() } else { &options.stages };
    let queues = thread::scope(|scope| {
        let start = |queue| {
            let stages: Vec<_> = stages.iter().copied().filter(|stage| stage.queue() == queue).collect();
            scope.spawn(move || run_in_turn(&stages, in_ci))
        };
        [Queue::Crates, Queue::Kernels, Queue::Outside]
            .map(start)
            .map(|queue| queue.join().expect("a stage has panicked"))
    });
    let (mut summary, mut failures) = (Table::new(&["stage", "result", "seconds"]), 0);
    for row in queues.into_iter().collect::<Result<Vec<_>>>()?.concat() {
        failures += usize::from(row[1] == FAILED);
        summary.push(row);
    }
    print!("\n{summary}");
    ensure!(failures == 0, "{failures} of {} stages failed", stages.len());
    Ok(())
}

const FAILED: &str = "FAILED";

/// Returns a row of the summary for each stage.
fn run_in_turn(stages: &[Stage], in_ci: bool) -> Result<Vec<[String; 3]>> {
    let workspace = Workspace::open()?;
    let row = |stage: &Stage| {
        let name = stage.to_possible_value().expect("no stage is hidden").get_name().to_owned();
        let start = Instant::now();
        let result = if let Some(lack) = stage.lacks(&workspace, in_ci) {
            format!("skipped: no {lack}")
        } else {
            eprintln!("\n==== {name}");
            match stage.run(&workspace) {
                Ok(()) => "passed".into(),
                Err(error) => {
                    eprintln!("error in {name}: {error:#}");
                    FAILED.into()
                }
            }
        };
        [name, result, start.elapsed().as_secs().to_string()]
    };
    Ok(stages.iter().map(row).collect())
}

impl Stage {
    fn queue(self) -> Queue {
        match self {
            Self::Ptxas | Self::Cpu | Self::Gpu => Queue::Kernels,
            Self::Closures | Self::Pytorch | Self::Docs | Self::Api | Self::Install | Self::InstallGpu => {
                Queue::Outside
            }
            _ => Queue::Crates,
        }
    }

    /// What this machine would need to run the stage.
    fn lacks(self, workspace: &Workspace, in_ci: bool) -> Option<&'static str> {
        match self {
            Self::ClippyCuda | Self::Ptxas if workspace.toolkit.is_none() => Some("CUDA toolkit"),
            Self::Gpu if workspace.gpu().is_none() => Some("GPU"),
            Self::Mpi if !in_ci && !cluster::has_mpi(workspace) => Some("Open MPI"),
            Self::Api if !in_ci && !api::has_checker(workspace) => Some("cargo-semver-checks"),
            _ => None,
        }
    }

    fn run(self, workspace: &Workspace) -> Result<()> {
        let sh = &workspace.sh;
        let clippy = || cmd!(sh, "cargo clippy --workspace --all-targets");
        let deny_warnings = ["--", "--deny", "warnings"];
        match self {
            Self::Format => cmd!(sh, "cargo fmt --all --check").run()?,
            Self::Clippy => clippy().args(deny_warnings).run()?,
            Self::ClippyCuda => {
                workspace.linking_cuda(cluster::all_features(workspace, clippy()).args(deny_warnings))?.run()?
            }
            Self::Crates => {
                cmd!(sh, "cargo test --no-fail-fast --workspace --exclude=impel-tests --exclude=impel-examples")
                    .args(["--exclude=impel-cluster", "--features=impel/arrow,impel/dlpack,impel/tracing"])
                    .run()?
            }
            Self::Cluster => cluster::test_on_threads(workspace)?,
            Self::Mpi => cluster::test_under_mpirun(workspace)?,
            Self::Ptxas => {
                cmd!(sh, "cargo clean --quiet {WITH_KERNELS...}").run()?;
                let build = workspace.with_cuda(on_kernels(workspace, &BUILD))?;
                let kernels = ptx::dump(workspace, build, &workspace.target(DUMPED))?;
                // The oldest architecture accepts the least. Its virtual form checks each instruction and symbol in a
                // quarter of the time that machine code takes, which the cures and the random closures get.
                ptx::assemble(workspace.require_toolkit()?, &kernels, &["--gpu-name", "compute_75"])?;
                eprintln!("ptxas accepts all {} kernels", kernels.len());
                ptx::check_cures(workspace)?;
            }
            // The programs built with `cuda` hold the other back ends too, which saves building them again.
            Self::Cpu if workspace.toolkit.is_some() => {
                run_programs(workspace, |command| workspace.without_gpu(command), Cuda::WithoutGpu)?
            }
            Self::Cpu => run_programs(workspace, Ok, Cuda::Off)?,
            Self::Gpu => {
                let _device = (sh.push_env("IMPEL_DEVICE", "gpu"), sh.push_env("IMPEL_TEST_ON", "gpu"));
                run_programs(workspace, Ok, Cuda::WithGpu)?;
                workspace.with_cuda(cmd!(sh, "cargo test --no-fail-fast --package=impel"))?.run()?;
                // The driver's tests, which are ignored because they need a GPU.
                workspace.with_cuda(cmd!(sh, "cargo test --package=impel --lib"))?.args(["--", "--ignored"]).run()?;
            }
            Self::Closures => closures::test(workspace)?,
            Self::Pytorch => pytorch::check(workspace)?,
            Self::Docs => api::document(workspace)?,
            Self::Api => api::check(workspace)?,
            Self::Install => install::check(workspace, false)?,
            Self::InstallGpu => install::check(workspace, true)?,
        }
        Ok(())
    }
}

fn on_kernels<'a>(workspace: &'a Workspace, arguments: &[&str]) -> Cmd<'a> {
    // Set in every stage, since a change in the variable rebuilds the kernels.
    cmd!(workspace.sh, "cargo {arguments...} {WITH_KERNELS...}").env(ptx::DUMP_VARIABLE, workspace.target(DUMPED))
}

/// How much of the `cuda` feature a run has.
#[derive(Clone, Copy, PartialEq)]
enum Cuda {
    Off,
    WithoutGpu,
    WithGpu,
}

/// Runs the tests and the examples, each in the environment that `prepare` gives it.
fn run_programs<'a>(workspace: &'a Workspace, prepare: impl Fn(Cmd<'a>) -> Result<Cmd<'a>>, cuda: Cuda) -> Result<()> {
    let cargo = |arguments| workspace.with_cuda_if(cuda != Cuda::Off, on_kernels(workspace, arguments));
    let programs = workspace::build(cargo(&BUILD)?)?;
    // The manual takes long to build, which fills the gaps that the programs leave. But some tests want a GPU's whole memory.
    let mut manual = Command::from(prepare(cargo(&["test", "--no-fail-fast", "--doc"])?)?).spawn()?;
    if cuda == Cuda::WithGpu {
        manual.wait()?;
    }
    let run_others = || -> Result<()> {
        for Program { path, is_test, needs_gpu, .. } in programs {
            if !is_test && (!needs_gpu || cuda == Cuda::WithGpu) {
                prepare(cmd!(workspace.sh, "{path} --size=small"))?.run()?;
            }
        }
        Ok(prepare(cargo(&["test", "--no-fail-fast", "--test=*"])?)?.run()?)
    };
    let others = run_others();
    ensure!(manual.wait()?.success(), "the doctests of the manual failed");
    others
}
