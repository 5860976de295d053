//! Builds the Thrust and CUB benchmark. `nvcc` takes minutes, so all that goes into it is kept in the user's cache.

use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::{
    collections::BTreeSet,
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::{self, Command},
};
use xshell::cmd;

const SOURCES: &str = "benches/baseline";
/// The file there that every build needs.
const MAIN: &str = "baseline";
/// Has the headers of CCCL 3.6.0, which is newer than any toolkit's.
const CCCL_WHEEL: &str = "cuda-cccl==1.2.1";
/// Rust never fuses a product with a sum, and float checksums must agree.
const FLAGS: [&str; 6] = ["-std=c++17", "-O3", "--extended-lambda", "-fmad=false", "-cudart", "static"];

/// Returns the program. Each `.cu` file is compiled apart, and again only when it or a header changes. It has
/// the peers of the files whose stems are in `only`, or else of all.
pub fn build(workspace: &Workspace, architecture: &str, only: &[String]) -> Result<PathBuf> {
    let sh = &workspace.sh;
    let program = workspace.require_toolkit()?.program("nvcc");
    let home = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = sh.create_dir(home.context("no home folder to keep the baseline in")?.join("impel"))?;

    let wheel = cached(cache.join(CCCL_WHEEL.replace("==", "-")), |folder| {
        let pip = cmd!(sh, "python3 -m pip install --quiet --no-deps --target {folder} {CCCL_WHEEL}");
        pip.run().context("the baseline gets the headers of Thrust and CUB with pip")
    })?;
    let include = wheel.join("cuda/cccl/headers/include");
    let nvcc = |arguments: &[&Path], output: &Path| {
        let mut nvcc = Command::new("nice");
        nvcc.arg(&program).args(FLAGS).args(["-arch", architecture, "-I"]).arg(&include);
        let status = nvcc.args(arguments).arg("-o").arg(output).status()?;
        ensure!(status.success(), "nvcc ended with {status}");
        Ok(())
    };

    let files = sh.read_dir(SOURCES)?;
    let with = |extension: &'static str| files.iter().filter(move |file| file.extension() == Some(extension.as_ref()));
    let headers = with("cuh").map(fs::read).collect::<Result<Vec<_>, _>>()?;
    let setting = (cmd!(sh, "{program} --version").read()?, FLAGS, architecture, CCCL_WHEEL, headers);
    let compile = |source: &PathBuf| {
        cached(cache.join(name_for((&setting, fs::read(source)?)) + ".o"), |object| {
            eprintln!("compiling {}", source.display());
            nvcc(&["--compile".as_ref(), source], object)
        })
    };
    let named = |stem: &str| with("cu").find(|file| file.file_stem() == Some(stem.as_ref()));
    let named = |stem| named(stem).with_context(|| format!("there is no {SOURCES}/{stem}.cu"));
    let sources: BTreeSet<_> = match only {
        [] => with("cu").collect(),
        _ => only.iter().map(String::as_str).chain([MAIN]).map(named).collect::<Result<_>>()?,
    };
    let objects = sources.into_par_iter().map(compile).collect::<Result<Vec<_>>>()?;
    let objects: Vec<&Path> = objects.iter().map(PathBuf::as_path).collect();
    cached(cache.join(name_for(&objects)), |linked| nvcc(&objects, linked))
}

fn name_for(inputs: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    format!("baseline-{:016x}", hasher.finish())
}

/// Makes `path` unless it exists. It appears whole or not at all.
fn cached(path: PathBuf, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if !path.exists() {
        let unfinished = path.with_extension(process::id().to_string());
        make(&unfinished)?;
        fs::rename(unfinished, &path)?;
    }
    Ok(path)
}
