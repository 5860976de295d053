//! Checks and builds the Python module, which is a workspace of its own.

use crate::workspace::Workspace;
use anyhow::Result;
use std::path::PathBuf;
use xshell::cmd;

pub const FOLDER: &str = "examples/pytorch";

pub fn check(workspace: &Workspace) -> Result<()> {
    let (sh, target) = (&workspace.sh, workspace.outside());
    let _folder = sh.push_dir(FOLDER);
    cmd!(sh, "cargo fmt --check").run()?;
    Ok(cmd!(sh, "cargo clippy --features=gpu --target-dir={target} -- --deny warnings").run()?)
}

/// Returns the library.
pub fn build(workspace: &Workspace) -> Result<PathBuf> {
    let (sh, target) = (&workspace.sh, workspace.outside());
    let _folder = sh.push_dir(FOLDER);
    cmd!(sh, "cargo build --release --features=gpu --target-dir={target}").run()?;
    Ok(target.join("release/libimpel_rows.so"))
}
