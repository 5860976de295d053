//! `cargo xtask questions`

use crate::{
    table::Table,
    workspace::{self, Workspace},
};
use anyhow::{Context, Result, ensure};
use xshell::cmd;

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
    let cargo = workspace.release_build("impel-examples").args(NAMES.iter().flat_map(|name| ["--bin", name]));
    let programs = workspace::build(workspace.for_this_machine(cargo)?)?;
    let size = &options.size.as_ref().map(|size| format!("--size={size}"));

    let mut table = Table::new(&["question", "device", "answer", "time"]);
    for name in NAMES {
        let path = &programs.iter().find(|program| program.name == name).context("cargo left out an example")?.path;
        let output = cmd!(workspace.sh, "{path} {size...}").read()?;
        println!("\n== {name}\n{output}");
        let summary: Vec<&str> = output.lines().last().unwrap_or_default().split(" | ").collect();
        ensure!(summary.len() == 3, "{name} did not end with the line `device | answer | time`");
        table.push([name].into_iter().chain(summary));
    }
    print!("\n{table}");
    Ok(())
}
