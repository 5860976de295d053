//! Builds the Thrust and CUB benchmark.

use crate::workspace::Workspace;
use anyhow::{Context, Result};
use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};
use xshell::cmd;

/// Returns the program. `nvcc` takes minutes, so it is kept in the user's cache, under a hash of what goes into it.
pub fn build(workspace: &Workspace, architecture: &str) -> Result<PathBuf> {
    let sh = &workspace.sh;
    let nvcc = workspace.require_toolkit()?.program("nvcc");
    let flags = ["-std=c++17", "-O3", "--extended-lambda", "-cudart", "static", "-arch", architecture];

    let mut hasher = DefaultHasher::new();
    (cmd!(sh, "{nvcc} --version").read()?, flags).hash(&mut hasher);
    for source in sh.read_dir("benches/baseline")? {
        sh.read_file(source)?.hash(&mut hasher);
    }
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = sh.create_dir(cache.context("no home folder to keep the baseline in")?.join("impel"))?;
    let program = folder.join(format!("baseline-{:016x}", hasher.finish()));

    if !program.exists() {
        let unfinished = program.with_extension(std::process::id().to_string());
        cmd!(sh, "nice {nvcc} {flags...} benches/baseline/baseline.cu -o {unfinished}").run()?;
        std::fs::rename(unfinished, &program)?;
    }
    Ok(program)
}
