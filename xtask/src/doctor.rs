//! `cargo xtask doctor`

use crate::{cluster, cuda::INSTALL_TOOLKIT, workspace::Workspace};
use anyhow::{Context, Result};
use xshell::cmd;

const OLDEST_CAPABILITY: i32 = 75;

pub fn run(workspace: &Workspace) -> Result<()> {
    compiler(workspace)?;
    toolkit(workspace)?;
    driver(workspace);
    match cluster::has_mpi(workspace) {
        true => found("MPI", "Open MPI"),
        false => missing("MPI", "the ranks of a cluster can only be threads", cluster::INSTALL_MPI),
    }
    match workspace.gpu() {
        Some(gpu) if gpu.capability >= OLDEST_CAPABILITY => println!("\nPipelines can run on the GPU and the CPU."),
        _ => println!("\nPipelines can run on the CPU, which needs only Rust."),
    }
    Ok(())
}

fn found(part: &str, what: impl std::fmt::Display) {
    println!("{part:10} {what}");
}

fn missing(part: &str, what: &str, cure: &str) {
    println!("{part:10} MISSING: {what}\n{:10} cure: {cure}", "");
}

fn compiler(workspace: &Workspace) -> Result<()> {
    let version = cmd!(workspace.sh, "rustc --version --verbose").read()?;
    let field = |name: &str| version.lines().find_map(|line| line.strip_prefix(name));
    found("Rust", field("release: ").context("rustc does not tell its version")?);

    let knows_gpus = cmd!(workspace.sh, "rustc --target nvptx64-nvidia-cuda --print target-cpus").ignore_stderr();
    match field("LLVM version: ") {
        Some(llvm) if knows_gpus.read().is_ok_and(|cpus| cpus.contains("sm_75")) => found("LLVM", llvm),
        _ => missing("LLVM", "this rustc has no NVPTX back end to compile kernels with", "install Rust with rustup"),
    }
    Ok(())
}

fn toolkit(workspace: &Workspace) -> Result<()> {
    let needs_libdevice = "closures on the GPU cannot use float `%`, `sin`, `powf` and the like";
    let Some(toolkit) = &workspace.toolkit else {
        missing("toolkit", "`gpu` builds without it, but `cuda` and IMPEL_ARCH need it", INSTALL_TOOLKIT);
        missing("libdevice", needs_libdevice, "it comes with the toolkit");
        return Ok(());
    };
    let ptxas = toolkit.program("ptxas");
    let version = cmd!(workspace.sh, "{ptxas} --version").read()?;
    let release = version.lines().find_map(|line| line.split_once("release ")).context("ptxas tells no release")?.1;
    found("toolkit", format_args!("CUDA {release}, in {}", toolkit.root.display()));

    let libdevice = toolkit.libdevice();
    if libdevice.is_file() {
        found("libdevice", libdevice.display());
    } else {
        missing("libdevice", needs_libdevice, &format!("install the toolkit's NVVM, for {}", libdevice.display()));
    }
    Ok(())
}

fn driver(workspace: &Workspace) {
    let driver = match &workspace.driver {
        Ok(driver) => driver,
        Err(error) => {
            let cure = "install the NVIDIA driver; start a container with `--gpus all`";
            missing("driver", &format!("{error:#}"), cure);
            return missing("GPU", "none can be seen without the driver", "install the driver first");
        }
    };
    let (major, minor) = driver.cuda_version;
    found("driver", format_args!("for CUDA up to {major}.{minor}, in {}", driver.library.display()));
    match &driver.gpu {
        Ok(gpu) => {
            let what = format!("{}, compute capability {}.{}", gpu.name, gpu.capability / 10, gpu.capability % 10);
            if gpu.capability >= OLDEST_CAPABILITY {
                found("GPU", what);
            } else {
                missing("GPU", &what, "use a GPU of compute capability 7.5 or later, or set IMPEL_DEVICE=cpu");
            }
        }
        Err(error) => {
            let cure = "see that `nvidia-smi` lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it";
            missing("GPU", &error.to_string(), cure);
        }
    }
}
