//! `cargo xtask closures`: random closures must give the same results on a device as under `std`.

mod grammar;
mod kernel;
mod report;
mod types;
mod writer;

use crate::{
    ptx,
    workspace::{self, Program, Workspace},
};
use anyhow::{Context, Result, ensure};
use kernel::Kernel;
use rayon::prelude::*;
use report::Report;
use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
};
use xshell::{Cmd, cmd};

/// Where in the target folder the programs are written.
const FOLDER: &str = "closures";
/// The seeds of one program. More would need more memory to build, and fewer more room and CUDA contexts.
const PROGRAM_SEEDS: u64 = 4000;
/// A program's name starts with its profile.
const DEV: &str = "dev";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Run the programs in this folder instead of building any
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["seeds", "dev"])]
    programs: Option<PathBuf>,
    /// The folder for closures.log, which lists every closure that differs [default: target/closures]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// The seconds that each program may take
    #[arg(long, default_value_t = 300)]
    timeout: u32,
}

/// Which closures to build, and how.
#[derive(clap::Args)]
pub struct Selection {
    /// The seed of one closure, or a range such as 0..5000. Those that share their kernels come too.
    #[arg(long, default_value = "0..300", value_parser = parse_seeds)]
    seeds: Range<u64>,
    /// Build the closures with overflow checks and debug assertions
    #[arg(long)]
    dev: bool,
}

fn parse_seeds(text: &str) -> Result<Range<u64>> {
    let number = |text: &str| text.parse::<u32>().map(u64::from);
    let seeds = match text.split_once("..") {
        Some((start, end)) => number(start)?..number(end)?,
        None => number(text)?..number(text)? + 1,
    };
    ensure!(!seeds.is_empty(), "the range is empty");
    Ok(seeds)
}

pub fn run(options: &Options) -> Result<()> {
    let (programs, folder) = match &options.programs {
        Some(folder) => (xshell::Shell::new()?.read_dir(folder)?, folder.clone()),
        None => {
            let workspace = Workspace::open()?;
            let cargo = workspace.for_this_machine(generate(&workspace, &options.selection)?)?;
            (paths(workspace::build(cargo)?), workspace.target(FOLDER))
        }
    };
    compare(&programs, options.out.as_ref().unwrap_or(&folder), options.timeout)
}

/// The stage of `cargo xtask test`.
pub fn test(workspace: &Workspace) -> Result<()> {
    let cargo = generate(workspace, &Selection { seeds: 0..300, dev: false })?;
    let (cuda, dumped) = (workspace.toolkit.is_some() || workspace.gpu().is_some(), workspace.target("ptx-closures"));
    let cargo = workspace.with_cuda_if(cuda, cargo)?.env(ptx::DUMP_VARIABLE, workspace.empty_folder(&dumped)?);
    let programs = paths(workspace::build(cargo)?);
    if let Some(toolkit) = &workspace.toolkit {
        let kernels = workspace.sh.read_dir(dumped)?;
        ensure!(!kernels.is_empty(), "the build wrote no kernel");
        ptx::assemble(toolkit, &kernels, &["--gpu-name", "sm_75", "--opt-level", "0"])?;
    }
    let (xtask, folder) = (std::env::current_exe()?, workspace.empty_folder(workspace.target("closures/tested"))?);
    for program in programs {
        workspace.sh.copy_file(program, &folder)?;
    }
    let run = cmd!(workspace.sh, "{xtask} closures --programs {folder} --out").arg(workspace.target(FOLDER));
    Ok(if cuda && workspace.gpu().is_none() { workspace.without_gpu(run)? } else { run }.run()?)
}

fn paths(programs: Vec<Program>) -> Vec<PathBuf> {
    programs.into_iter().map(|program| program.path).collect()
}

/// Writes a package of programs, and returns the command that builds them.
pub fn generate<'a>(workspace: &'a Workspace, Selection { seeds, dev }: &Selection) -> Result<Cmd<'a>> {
    let (sh, root, folder) = (&workspace.sh, &workspace.metadata.workspace_root, workspace.target(FOLDER));
    let sources = workspace.empty_folder(folder.join("src/bin"))?;
    let kernels = Vec::from_iter(Kernel::holding(seeds.clone()));
    for kernels in kernels.chunk_by(|a, b| a.seeds.start / PROGRAM_SEEDS == b.seeds.start / PROGRAM_SEEDS) {
        let name = format!("{}-{}.rs", if *dev { DEV } else { "release" }, kernels[0].seeds.start);
        sh.write_file(sources.join(name), kernel::program(kernels))?;
    }
    // Optimising the PTX build takes as long as a thousand closures do.
    let compiler_level = u8::from(seeds.end - seeds.start > 5000);
    // Of a profile, only the checks reach the PTX. The rest is chosen for small programs that build fast, and so that
    // the macros' dependencies are those of any dev build.
    let manifest = format!(
        "[workspace]
        [package]
        name = 'generated'
        edition = '2024'
        [features]
        cuda = ['impel/gpu']
        [dependencies]
        impel.path = '{root}/crates/impel'
        impel-closures.path = '{root}/closures'
        [profile.dev]
        debug = false
        debug-assertions = {dev}
        overflow-checks = {dev}
        build-override = {{ debug-assertions = true, overflow-checks = true }}
        package.generated = {{ opt-level = 'z', codegen-units = 1, incremental = false, strip = true }}
        package.impel-closures.opt-level = 2
        package.impel-ptx.opt-level = {compiler_level}"
    );
    let path = folder.join("Cargo.toml");
    sh.write_file(&path, manifest)?;
    sh.copy_file("Cargo.lock", &folder)?;
    let cargo = cmd!(sh, "cargo build --keep-going --manifest-path {path} --target-dir").arg(workspace.outside());
    Ok(cargo.env("IMPEL_ALLOW_LARGE_KERNELS", "1"))
}

/// Runs the programs on all cores, in processes of their own, since the driver compiles a kernel on one.
fn compare(programs: &[PathBuf], out: &Path, timeout: u32) -> Result<()> {
    ensure!(!programs.is_empty(), "there is no program to run");
    let shares = rayon::current_num_threads().div_ceil(programs.len());
    let jobs = programs.iter().flat_map(|program| (0..shares).map(move |share| (program, share)));
    let run = |(program, share): (&PathBuf, usize)| {
        let mut command = Command::new("timeout");
        command.args(["--verbose", "--kill-after=5", &timeout.to_string()]).arg(program);
        let output = command.args([share, shares].map(|number| number.to_string())).output();
        Ok((program.file_name().unwrap_or_default().display().to_string(), output.context("cannot run `timeout`")?))
    };
    let mut report = Report::default();
    for (name, output) in jobs.par_bridge().map(run).collect::<Result<Vec<_>>>()? {
        let (lines, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        report.read(name.split('-').next().unwrap_or_default(), &lines)?;
        if !output.status.success() {
            let last = lines.lines().skip(1).last().and_then(|line| line.split('\t').next()).unwrap_or("none");
            report.fail(format!("{name} ended early ({}; last seed: {last}): {}", output.status, errors.trim()));
        }
    }
    fs::create_dir_all(out)?;
    let log = out.join("closures.log");
    fs::write(&log, report.log())?;
    print!("{}", report.summary());
    ensure!(report.passed(), "not all closures agree with the host: see {}", log.display());
    Ok(())
}
