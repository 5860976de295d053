//! The checkout, the machine that it is on, and how to build in it.

use crate::cuda::{Driver, Gpu, INSTALL_TOOLKIT, Toolkit};
use anyhow::{Context, Result, bail};
use cargo_metadata::{Message, Metadata, MetadataCommand, Package};
use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process, thread,
};
use xshell::{Cmd, Shell, cmd};

pub struct Workspace {
    /// Its current folder is the root of the checkout.
    pub sh: Shell,
    pub metadata: Metadata,
    pub toolkit: Option<Toolkit>,
    pub driver: Result<Driver>,
}

/// An executable that cargo has built.
pub struct Program {
    pub name: String,
    pub path: PathBuf,
    pub is_test: bool,
    /// It cannot be built without the `cuda` feature.
    pub needs_gpu: bool,
}

impl Workspace {
    pub fn open() -> Result<Self> {
        let metadata = MetadataCommand::new().current_dir(env!("CARGO_MANIFEST_DIR")).no_deps().exec()?;
        let sh = Shell::new()?;
        sh.change_dir(&metadata.workspace_root);
        Ok(Self { sh, metadata, toolkit: Toolkit::find(), driver: Driver::find() })
    }

    /// A path in cargo's target folder.
    pub fn target(&self, path: &str) -> PathBuf {
        self.metadata.target_directory.join(path).into()
    }

    /// The target folder of the builds that use impel from outside the workspace. They share its macros and their
    /// dependencies, as long as their profiles agree on those.
    pub fn outside(&self) -> PathBuf {
        self.target("outside")
    }

    /// Makes `folder` exist and be empty.
    pub fn empty_folder(&self, folder: impl AsRef<Path>) -> Result<PathBuf> {
        self.sh.remove_path(&folder)?;
        Ok(self.sh.create_dir(folder)?)
    }

    /// The crates that are published.
    pub fn published(&self) -> impl Iterator<Item = &Package> {
        self.metadata.packages.iter().filter(|package| package.publish.is_none())
    }

    pub fn gpu(&self) -> Option<&Gpu> {
        self.driver.as_ref().ok()?.gpu.as_ref().ok()
    }

    pub fn require_toolkit(&self) -> Result<&Toolkit> {
        self.toolkit.as_ref().with_context(|| format!("no CUDA toolkit: {INSTALL_TOOLKIT}"))
    }

    /// The GPU architecture to make machine code for: the one asked for, else this machine's, else an H100's.
    pub fn architecture(&self, asked: Option<&str>) -> String {
        asked.map_or_else(|| format!("sm_{}", self.gpu().map_or(90, |gpu| gpu.capability)), String::from)
    }

    /// Lets a cargo command link the driver: through the toolkit, or failing that through a folder made to look like
    /// one, which is all that `cust` asks for.
    pub fn linking_cuda<'a>(&self, cargo: Cmd<'a>) -> Result<Cmd<'a>> {
        let root = match (&self.toolkit, &self.driver) {
            (Some(toolkit), _) => toolkit.root.clone(),
            (None, Ok(driver)) => {
                self.link(&driver.library, "cuda/lib64", "libcuda.so")?;
                self.target("cuda")
            }
            (None, Err(_)) => bail!("the `cuda` feature needs the NVIDIA driver or the toolkit: {INSTALL_TOOLKIT}"),
        };
        Ok(cargo.env("CUDA_LIBRARY_PATH", root))
    }

    /// Turns on the `cuda` feature of the packages that a cargo command selects.
    pub fn with_cuda<'a>(&self, cargo: Cmd<'a>) -> Result<Cmd<'a>> {
        self.linking_cuda(cargo.args(["--features", "cuda"]))
    }

    pub fn with_cuda_if<'a>(&self, wanted: bool, cargo: Cmd<'a>) -> Result<Cmd<'a>> {
        if wanted { self.with_cuda(cargo) } else { Ok(cargo) }
    }

    /// Turns on the `cuda` feature if there is a GPU to use.
    pub fn for_this_machine<'a>(&self, cargo: Cmd<'a>) -> Result<Cmd<'a>> {
        self.with_cuda_if(self.gpu().is_some(), cargo)
    }

    /// Lets a command run programs built with `cuda` where there is no GPU, on the CPU and the emulator.
    pub fn without_gpu<'a>(&self, command: Cmd<'a>) -> Result<Cmd<'a>> {
        let folder = self.link(&self.require_toolkit()?.stub()?, "cuda/stub", "libcuda.so.1")?;
        Ok(command.env("LD_LIBRARY_PATH", folder).env("IMPEL_DEVICE", "cpu").env("IMPEL_TEST_ON", "cpu,emulator"))
    }

    /// Links a file into a folder of the target folder, and returns that. A stage that runs meanwhile never finds it missing.
    fn link(&self, file: &Path, folder: &str, name: &str) -> Result<PathBuf> {
        let folder = self.sh.create_dir(self.target(folder))?;
        let new = folder.join(format!("{name}.{}.{:?}", process::id(), thread::current().id()));
        symlink(file, &new)?;
        fs::rename(new, folder.join(name))?;
        Ok(folder)
    }

    /// A release build of one package.
    pub fn release_build(&self, package: &str) -> Cmd<'_> {
        cmd!(self.sh, "cargo build --release --package {package}")
    }
}

/// Runs a `cargo build` or `cargo test --no-run`, and returns the programs that it made.
pub fn build(cargo: Cmd) -> Result<Vec<Program>> {
    eprintln!("$ {cargo}");
    let messages = cargo.arg("--message-format=json-render-diagnostics").read()?;
    let mut programs = Vec::new();
    for message in Message::parse_stream(messages.as_bytes()) {
        if let Message::CompilerArtifact(artifact) = message?
            && let Some(path) = artifact.executable
        {
            let needs_gpu = artifact.target.required_features.iter().any(|feature| feature == "cuda");
            let (name, is_test) = (artifact.target.name, artifact.profile.test);
            programs.push(Program { name, path: path.into(), is_test, needs_gpu });
        }
    }
    Ok(programs)
}
