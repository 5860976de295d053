//! `cargo xtask ptx`, and the use of `ptxas`.

mod forms;

use crate::{cuda::Toolkit, table::Table, workspace::Workspace};
use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use xshell::{Cmd, cmd};

/// Names the folder to which a build writes its kernels.
pub const DUMP_VARIABLE: &str = "IMPEL_DUMP_PTX";

#[derive(clap::Args)]
pub struct Options {
    /// The package whose kernels to list
    #[arg(long, short, default_value = "impel-examples")]
    package: String,
    /// Only the kernels of this program
    #[arg(long)]
    bin: Option<String>,
    /// The architecture to count for [default: this machine's GPU, or sm_90]
    #[arg(long)]
    arch: Option<String>,
}

pub fn run(workspace: &Workspace, Options { package, bin, arch }: &Options) -> Result<()> {
    let toolkit = workspace.require_toolkit()?;
    let folder = workspace.target("ptx");
    cmd!(workspace.sh, "cargo clean --quiet --release --package {package}").run()?;
    let cargo = workspace.release_build(package).args(bin.iter().flat_map(|bin| ["--bin", bin]));
    let kernels = dump(workspace, workspace.with_cuda(cargo)?, &folder)?;

    let architecture = workspace.architecture(arch.as_deref());
    let logs = assemble(toolkit, &kernels, &["--verbose", "--gpu-name", &architecture])?;
    let mut table = Table::new(&["kernel", "registers", "spilled bytes", "stack bytes"]);
    for (kernel, log) in kernels.iter().zip(&logs) {
        let name = kernel.file_stem().unwrap_or_default().display().to_string();
        let usage = Usage::parse(log).with_context(|| format!("ptxas gave no counts for {name}:\n{log}"))?;
        table.push([name, usage.registers.to_string(), usage.spilled.to_string(), usage.stack.to_string()]);
    }
    println!("{table}\n{} kernels for {architecture}, in {}", kernels.len(), folder.display());
    Ok(())
}

/// Runs a build, and returns a file in `folder` for each kernel. Crates that were up to date contribute none.
pub fn dump(workspace: &Workspace, cargo: Cmd, folder: &Path) -> Result<Vec<PathBuf>> {
    cargo.env(DUMP_VARIABLE, workspace.empty_folder(folder)?).run()?;
    let kernels = workspace.sh.read_dir(folder)?;
    ensure!(!kernels.is_empty(), "the build wrote no kernel to {}", folder.display());
    Ok(kernels)
}

/// Runs the tests which read the machine code of the closures that the assembler is known to get wrong.
pub fn check_cures(workspace: &Workspace) -> Result<()> {
    let others = env::var_os("PATH").unwrap_or_default();
    let path =
        env::join_paths([workspace.require_toolkit()?.root.join("bin")].into_iter().chain(env::split_paths(&others)))?;
    Ok(cmd!(workspace.sh, "cargo test --package=impel-ptx --test=assembler -- --ignored").env("PATH", path).run()?)
}

/// Turns each kernel into a `.cubin` beside it, and returns what `ptxas` said about each. A kernel with a form that it is
/// known to get wrong is an error.
pub fn assemble(toolkit: &Toolkit, kernels: &[PathBuf], flags: &[&str]) -> Result<Vec<String>> {
    let assemble_one = |kernel: &PathBuf| {
        if let Some(form) = forms::first_unsafe(&fs::read_to_string(kernel)?) {
            bail!("{} holds `{form}`, which NVIDIA's assembler can get wrong", kernel.display());
        }
        let mut ptxas = Command::new(toolkit.program("ptxas"));
        let output = ptxas.args(flags).arg(kernel).arg("-o").arg(kernel.with_extension("cubin")).output()?;
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(output.status.success(), "ptxas rejects {}:\n{log}", kernel.display());
        Ok(log)
    };
    kernels.par_iter().map(assemble_one).collect()
}

/// What one thread of a kernel needs.
#[derive(Debug, PartialEq)]
struct Usage {
    registers: u32,
    spilled: u32,
    stack: u32,
}

impl Usage {
    /// Reads the output of `ptxas --verbose`, which has a line for each function that was not inlined too.
    fn parse(log: &str) -> Option<Self> {
        let most = |unit: &str| {
            let word_before = |(at, _)| log[..at].split_whitespace().next_back()?.parse().ok();
            log.match_indices(unit).filter_map(word_before).max()
        };
        Some(Self {
            registers: most("registers")?,
            spilled: most("bytes spill stores")?,
            stack: most("bytes stack frame")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_counts_the_worst_function() {
        let log = "ptxas info    : Function properties for scan_registers
    16 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 64 registers, used 1 barriers, 16 bytes cumulative stack size
ptxas info    : Function properties for helper
    0 bytes stack frame, 12 bytes spill stores, 8 bytes spill loads";
        assert_eq!(Usage::parse(log), Some(Usage { registers: 64, spilled: 12, stack: 16 }));
        assert_eq!(Usage::parse("ptxas info    : 0 bytes gmem"), None);
    }
}
