//! `cargo xtask bench` and `cargo xtask report`

pub mod baseline;
mod chart;
mod curves;
mod distinct;
mod goals;
mod peers;
pub mod report;
mod results;
mod widths;

use crate::workspace::{self, Workspace};
use anyhow::{Context, Result, ensure};
use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

#[derive(clap::Args)]
pub struct Options {
    /// Groups, or parts of the names of cases; a final `$` matches the end of a name [default: all]
    filters: Vec<String>,
    /// Time the cases over every combination of these tuning values instead, as in `--sweep warps=4,8 --sweep pause=0,900`
    #[arg(long, value_name = "KNOB=VALUES")]
    sweep: Vec<String>,
    /// Run each case once, for its checksum or for a profiler. Without a GPU, this runs the GPU's cases too
    #[arg(long, conflicts_with = "sweep")]
    once: bool,
    /// Take the median of five runs of each of impel's cases, and leave criterion out
    #[arg(long, conflicts_with_all = ["once", "sweep"])]
    quick: bool,
    /// Make the matrices so many times smaller, to try their cases without a GPU. The peers are left out
    #[arg(long, value_name = "TIMES", requires = "once")]
    shrink: Option<String>,
    /// How much of PyTorch to run
    #[arg(long, default_value = "all")]
    pytorch: peers::PyTorch,
    /// Fail if a target is missed, and not only if a result is wrong
    #[arg(long)]
    strict: bool,
    /// The folder for the results [default: target/bench]
    #[arg(long)]
    out: Option<PathBuf>,
    /// Use these benchmarks, built already
    #[arg(long, requires = "out", hide = true)]
    program: Option<PathBuf>,
    /// Use this baseline, built already
    #[arg(long, requires = "program", hide = true)]
    baseline: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    if let (Some(program), Some(out)) = (&options.program, &options.out) {
        return measure(options, program, options.baseline.as_deref(), out);
    }
    let workspace = Workspace::open()?;
    let program = build(workspace.for_this_machine(workspace.release_build(PACKAGE))?)?;
    let baseline = match (workspace.gpu(), &workspace.toolkit) {
        (Some(_), Some(_)) if options.sweep.is_empty() => {
            Some(baseline::build(&workspace, &workspace.architecture(None), &[])?)
        }
        (Some(_), None) => {
            eprintln!("Thrust and CUB are left out: there is no CUDA toolkit to build them with");
            None
        }
        _ => None,
    };
    measure(options, &program, baseline.as_deref(), &options.out.clone().unwrap_or_else(|| workspace.target("bench")))
}

/// The package of the benchmarks, and the name of its program.
pub const PACKAGE: &str = "impel-benches";

/// Runs a build of [`PACKAGE`], and returns its program.
pub fn build(cargo: xshell::Cmd) -> Result<PathBuf> {
    Ok(workspace::build(cargo)?.pop().context("cargo built no benchmarks")?.path)
}

fn measure(options: &Options, program: &Path, baseline: Option<&Path>, out: &Path) -> Result<()> {
    fs::create_dir_all(out)?;
    let mut benches = Command::new(program);
    benches.args(&options.filters).args(options.once.then_some("--once")).arg("--out").arg(out);
    benches.args(options.quick.then_some("--quick")).args(options.shrink.iter().flat_map(|times| ["--shrink", times]));
    if !options.sweep.is_empty() {
        let status = benches.args(options.sweep.iter().flat_map(|knob| ["--sweep", knob])).status()?;
        ensure!(status.success(), "the sweep ended with {status}");
        return Ok(());
    }

    for stale in [results::RESULTS, results::CASES, results::BASELINE] {
        File::create(out.join(stale))?;
    }
    let impel_ran = run_without_chatter(benches)?;
    let peers_ran = options.shrink.is_some() || peers::add(baseline, options.pytorch, out)?;
    report::print(&results::Results::read(out)?, options.strict)?;
    ensure!(impel_ran && peers_ran, "some cases failed: see above the table");
    Ok(())
}

/// Criterion prints several lines for each case, and only a command line of its own can quieten it.
fn run_without_chatter(mut benches: Command) -> Result<bool> {
    let mut child = benches.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    for line in BufReader::new(child.stderr.take().context("no pipe from the benchmarks")?).lines() {
        let line = line?;
        if !["Benchmarking ", "Warning: Unable to complete"].iter().any(|start| line.starts_with(start))
            && !line.is_empty()
        {
            eprintln!("{line}");
        }
    }
    Ok(child.wait()?.success())
}
