//! `cargo xtask bundle`

use crate::{
    bench, closures, cluster, install, pytorch, questions,
    workspace::{self, Workspace},
};
use anyhow::{Result, ensure};
use clap::ValueEnum;
use std::{env, fs, path::Path};
use xshell::cmd;

const FOLDER: &str = "bundle";
/// A larger bundle is compressed.
const MOST_MIB: u64 = 60;

#[derive(clap::Args)]
pub struct Options {
    /// What to pack [default: everything, unless --test, --example or --cases is given]
    parts: Vec<Part>,
    /// Pack this test program
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    test: Vec<String>,
    /// Pack this example
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    example: Vec<String>,
    /// Pack only the benchmarks whose group or name starts so, which builds much faster than all
    #[arg(long, value_name = "START", value_delimiter = ',')]
    cases: Vec<String>,
    /// Compile only the peers in these files of benches/baseline, such as `rows,closures`
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    peers: Vec<String>,
    /// Build the tests in release, as everything else is
    #[arg(long)]
    release: bool,
    /// Add to the bundle instead of replacing it
    #[arg(long)]
    keep: bool,
    /// The architecture to build the baseline and the cluster's kernels for [default: this machine's GPU, or sm_90]
    #[arg(long)]
    arch: Option<String>,
    #[command(flatten)]
    closures: closures::Selection,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The test programs in tests/
    Tests,
    /// The unit tests of the crate `impel`, which hold those of the CUDA driver
    Unit,
    /// The programs in examples/
    Examples,
    /// The tests of impel-cluster and its examples, with MPI and NCCL; left out of everything where there is none
    Cluster,
    /// The Python module in examples/pytorch, with its script
    Pytorch,
    /// Random closures, with what compares them; see --seeds and --dev
    Closures,
    /// The benchmarks, with the baseline and what reports on them
    Benches,
    /// The Thrust and CUB benchmark alone
    Baseline,
    /// The README's program, with impel from a git URL and from its archives
    Installs,
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let sh = &workspace.sh;
    let everything = options.parts.is_empty()
        && [&options.test, &options.example, &options.cases].iter().all(|names| names.is_empty());
    let wants = |part| everything || options.parts.contains(&part);
    if !options.keep {
        workspace.empty_folder(FOLDER)?;
    }
    sh.create_dir(FOLDER)?;
    sh.copy_file("xtask/run-bundle.sh", Path::new(FOLDER).join("run"))?;

    if wants(Part::Tests) || !options.test.is_empty() {
        let release = options.release.then_some("--release");
        let cargo = cmd!(sh, "cargo test --no-run --package impel-tests {release...}");
        let names = options.test.iter().map(String::as_str).chain(wants(Part::Tests).then_some("*"));
        let programs = workspace::build(workspace.with_cuda(cargo.args(names.flat_map(|name| ["--test", name])))?)?;
        for test in programs.iter().filter(|program| program.is_test) {
            add(workspace, &test.path, "tests", &test.name)?;
        }
    }
    if wants(Part::Unit) {
        for test in workspace::build(workspace.with_cuda(cmd!(sh, "cargo test --no-run --package impel --lib"))?)? {
            add(workspace, &test.path, "tests", "unit")?;
        }
    }
    if wants(Part::Examples) || !options.example.is_empty() {
        let cargo = workspace.release_build("impel-examples").args(wants(Part::Examples).then_some("--bins"));
        let cargo = cargo.args(options.example.iter().flat_map(|name| ["--bin", name]));
        for example in workspace::build(workspace.with_cuda(cargo)?)? {
            let folder = if questions::NAMES.contains(&example.name.as_str()) { "questions" } else { "examples" };
            add(workspace, &example.path, folder, &example.name)?;
        }
    }
    if options.parts.contains(&Part::Cluster) || everything && cluster::has_mpi(workspace) {
        ensure!(cluster::has_mpi(workspace), "no Open MPI: {}", cluster::INSTALL_MPI);
        let tests = cmd!(sh, "cargo test --no-run --package=impel-cluster --test=cluster");
        let examples =
            workspace.release_build("impel-examples").args(cluster::EXAMPLES.map(|name| format!("--bin={name}")));
        for (cargo, folder) in [(tests, "tests"), (examples, "cluster")] {
            // Every rank would otherwise compile every kernel, while the others wait for it.
            let cargo = cargo.arg("--features=mpi").env("IMPEL_ARCH", workspace.architecture(options.arch.as_deref()));
            for program in workspace::build(workspace.with_cuda(cargo)?)? {
                add(workspace, &program.path, folder, &program.name)?;
            }
        }
        sh.write_file(Path::new(FOLDER).join("mpirun.flags"), cluster::MPIRUN_FLAGS)?;
        sh.write_file(Path::new(FOLDER).join("share-gpu.sh"), cluster::SHARE_GPU)?;
    }
    if wants(Part::Pytorch) {
        add(workspace, &pytorch::build(workspace)?, "pytorch", "impel_rows.so")?;
        sh.remove_path(Path::new(FOLDER).join("pytorch/top_k.py.gz"))?;
        sh.copy_file(Path::new(pytorch::FOLDER).join("top_k.py"), Path::new(FOLDER).join("pytorch"))?;
    }
    if wants(Part::Installs) {
        for program in install::build(workspace, true)? {
            add(workspace, &program.path, "examples", &program.name)?;
        }
    }
    if wants(Part::Closures) {
        for program in workspace::build(workspace.with_cuda(closures::generate(workspace, &options.closures)?)?)? {
            add(workspace, &program.path, "closures", &program.name)?;
        }
        add(workspace, &env::current_exe()?, "tools", "xtask")?;
    }
    let benches = wants(Part::Benches) || !options.cases.is_empty();
    if benches {
        let only = (!options.cases.is_empty()).then(|| ("IMPEL_BENCH_CASES", options.cases.join(",")));
        let program = bench::build(workspace.with_cuda(workspace.release_build(bench::PACKAGE).envs(only))?)?;
        add(workspace, &program, "bench", bench::PACKAGE)?;
        add(workspace, &env::current_exe()?, "tools", "xtask")?;
    }
    if benches || wants(Part::Baseline) {
        let architecture = workspace.architecture(options.arch.as_deref());
        let program = bench::baseline::build(workspace, &architecture, &options.peers)?;
        add(workspace, &program, "bench", "baseline")?;
    }
    fit(workspace)
}

fn add(workspace: &Workspace, program: &Path, folder: &str, name: &str) -> Result<()> {
    let sh = &workspace.sh;
    let copy = sh.create_dir(Path::new(FOLDER).join(folder))?.join(name);
    sh.remove_path(copy.with_file_name(format!("{name}.gz")))?;
    Ok(cmd!(sh, "strip {program} -o {copy}").quiet().run()?)
}

/// Compresses the programs of a large bundle.
fn fit(workspace: &Workspace) -> Result<()> {
    let sh = &workspace.sh;
    let folders: &Vec<_> = &sh.read_dir(FOLDER)?.into_iter().filter(|entry| entry.is_dir()).collect();
    let mebibytes = || -> Result<u64> {
        let mut bytes = 0;
        for folder in folders {
            for program in sh.read_dir(folder)? {
                bytes += fs::metadata(program)?.len();
            }
        }
        Ok(bytes.div_ceil(1 << 20))
    };
    if mebibytes()? > MOST_MIB {
        cmd!(sh, "gzip --recursive --quiet {folders...}").run()?;
    }
    let size = mebibytes()?;
    println!("{FOLDER}/ has {size} MiB. Copy it to the GPU machine and run `bash {FOLDER}/run` there.");
    Ok(())
}
