//! Times impel through its public API, on the inputs of the C++ baseline. `cargo xtask bench` runs this program and
//! reports on what it writes.

mod bench;
mod cases;
mod clock;
mod data;
mod matrix;
mod record;
mod sweep;

use anyhow::{Result, ensure};
use bench::Effort;
use cases::Case;
use clap::Parser;
use impel::Device;
use std::{env, num::NonZeroUsize, path::PathBuf};

impel::kernels!();

/// Times impel. Writes results.csv and cases.csv.
#[derive(Parser)]
struct Options {
    /// Groups, or parts of the names of cases; a final `$` matches the end of a name [default: all]
    filters: Vec<String>,
    /// Time the cases over every combination of these tuning values, as in `--sweep warps=4,8 --sweep pause=0,900`
    #[arg(long, value_name = "KNOB=VALUES")]
    sweep: Vec<sweep::Knob>,
    /// Run each case once, for its checksum or for a profiler. Without a GPU, this runs the GPU's cases too
    #[arg(long, conflicts_with = "sweep")]
    once: bool,
    /// Take the median of five runs, and leave criterion out
    #[arg(long, conflicts_with = "once")]
    quick: bool,
    /// Make the matrices and the keys so many times smaller, to try their cases without a GPU
    #[arg(long, value_name = "TIMES", default_value = "1", requires = "once")]
    shrink: NonZeroUsize,
    /// The folder for the results
    #[arg(long, default_value = "target/bench")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut cases = select(&options.filters)?;
    let sweeping = !options.sweep.is_empty();
    if sweeping {
        // SAFETY: there is no other thread yet.
        unsafe { env::set_var(sweep::VARIABLE, "") };
    } else if cases.iter().any(|case| case.group == cases::FIRST_USE) {
        // SAFETY: there is no other thread yet.
        unsafe { env::set_var("CUDA_CACHE_DISABLE", "1") };
    }

    // Held to the end, so that the GPU's context and its compiled kernels outlive each case's own device.
    let device = Device::best()?;
    if !device.is_gpu() && !options.once {
        cases.retain(Case::is_on_cpu);
        ensure!(!cases.is_empty(), "these cases are sized for a GPU; `--once` runs them on the CPU all the same");
    }
    std::fs::create_dir_all(&options.out)?;
    if sweeping {
        return sweep::run(&cases, &options.sweep, &options.out);
    }
    let effort = match options {
        Options { once: true, .. } => Effort::Once,
        Options { quick: true, .. } => Effort::Quick,
        _ => Effort::Criterion(options.out.join("criterion")),
    };
    record::run(&cases, &effort, options.shrink.get(), &options.out)
}

fn select(filters: &[String]) -> Result<Vec<Case>> {
    let matches = |filter: &str, case: &Case| match filter.strip_suffix('$') {
        Some(end) => case.name.ends_with(end),
        None if cases::all().any(|case| case.group == filter) => case.group == filter,
        None => case.name.contains(filter),
    };
    for filter in filters {
        let names = || cases::all().map(|case| case.name).collect::<Vec<_>>().join(" ");
        ensure!(
            cases::all().any(|case| matches(filter, &case)),
            "`{filter}` matches no group and none of: {}",
            names()
        );
    }
    Ok(cases::all().filter(|case| filters.is_empty() || filters.iter().any(|filter| matches(filter, case))).collect())
}
