//! `cargo xtask questions`

use crate::{
    table::Table,
    workspace::{self, Workspace},
};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use xshell::{Cmd, cmd};

/// The examples that answer the five questions, in order.
pub const NAMES: [&str; 5] =
    ["ragged_update", "first_argmax", "sparse_indices", "compact_transform", "min_of_row_maxima"];

#[derive(clap::Args)]
pub struct Options {
    /// The size of the inputs [default: full on a GPU, medium on the CPU]
    #[arg(long, value_parser = ["small", "medium", "full"])]
    size: Option<String>,
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    answer(workspace, options, &NAMES, &[], |path| cmd!(workspace.sh, "{path}"))
}

/// Builds examples in release with some more arguments, runs each as `start` says, and prints a table of their answers.
pub fn answer<'a>(
    workspace: &'a Workspace,
    options: &Options,
    names: &[&str],
    build_arguments: &[&str],
    start: impl Fn(&Path) -> Cmd<'a>,
) -> Result<()> {
    let cargo = workspace.release_build("impel-examples").args(names.iter().flat_map(|name| ["--bin", name]));
    let programs = workspace::build(workspace.for_this_machine(cargo.args(build_arguments))?)?;
    let size = &options.size.as_ref().map(|size| format!("--size={size}"));

    let mut table = Table::new(&["question", "device", "answer", "time"]);
    for &name in names {
        let path = &programs.iter().find(|program| program.name == name).context("cargo left out an example")?.path;
        let output = start(path).args(size).read()?;
        println!("\n== {name}\n{output}");
        let summary: Vec<&str> = output.lines().last().unwrap_or_default().split(" | ").collect();
        ensure!(summary.len() == 3, "{name} did not end with the line `device | answer | time`");
        table.push([name].into_iter().chain(summary));
    }
    print!("\n{table}");
    Ok(())
}
