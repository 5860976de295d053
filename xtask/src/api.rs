//! Builds the documentation, and checks that nothing released is broken.

use crate::workspace::Workspace;
use anyhow::{Context, Result};
use std::path::PathBuf;
use xshell::{Cmd, cmd};

/// The last release.
const RELEASED: &str = "3eaa960e383fe0e45e746bb2c1de7d4240d65294";
/// The public crates that it has. The other one is `impel-cluster`.
const RELEASED_CRATES: &[&str] = &["--package=impel"];

/// The emulator is not public, and is free to change. The released tests are checked with this in its place.
const EMULATOR: &str = "
    #[derive(Default)]
    pub struct Options { pub seed: u64, pub schedule: Schedule, pub memory_limit: usize, pub device_races: bool }
    #[derive(Default)]
    pub struct Schedule;
    impl Schedule { pub const ALL: [Self; 0] = []; }
    pub struct Emulator;
    impl Emulator {
        pub fn new(_: Options) -> Self { Self }
        pub fn allocated_bytes(&self) -> usize { 0 }
    }";

/// Documents the published crates as docs.rs does: with every public feature, and no CUDA.
pub fn document(workspace: &Workspace) -> Result<()> {
    let packages = workspace.published().map(|package| format!("--package={}", package.name));
    let features = public_features(workspace)?.map(|feature| format!("--features=impel/{feature}"));
    let cargo = cmd!(workspace.sh, "cargo doc --no-deps {packages...} {features...}").arg(own_subfolder(workspace)?);
    Ok(without_cuda(workspace, cargo).env("RUSTDOCFLAGS", "--deny warnings").run()?)
}

pub fn has_checker(workspace: &Workspace) -> bool {
    cmd!(workspace.sh, "cargo semver-checks --version").quiet().ignore_stderr().read().is_ok()
}

/// Fails if anything of [`RELEASED`] is broken. Additions pass.
pub fn check(workspace: &Workspace) -> Result<()> {
    let sh = &workspace.sh;
    // The tool turns on every feature whose name does not start with `_`. Left to read the release type from the
    // versions, it would accept a break beside a new one.
    let checker = cmd!(sh, "cargo semver-checks {RELEASED_CRATES...} --baseline-rev={RELEASED} --release-type=minor");
    without_cuda(workspace, checker).run()?;

    // It does not see changed types and bounds, which the release's own programs do.
    let manifest = released_programs(workspace)?;
    for selection in [&["--workspace"][..], &["--package=impel-examples", "--features=cuda"]] {
        let cargo = cmd!(sh, "cargo check --all-targets --manifest-path {manifest} {selection...}");
        without_cuda(workspace, cargo.arg(own_subfolder(workspace)?))
            .run()
            .context("the examples and tests of the last release must compile")?;
    }
    Ok(())
}

fn public_features(workspace: &Workspace) -> Result<impl Iterator<Item = &String>> {
    let impel = workspace.published().find(|package| package.name == "impel").context("impel is not published")?;
    Ok(impel.features.keys().filter(|name| !name.starts_with("__")))
}

/// Lets a cargo command that links nothing have the `cuda` feature with no CUDA installed.
fn without_cuda<'a>(workspace: &Workspace, cargo: Cmd<'a>) -> Cmd<'a> {
    cargo.env_remove("CUDA_LIBRARY_PATH").env("DOCS_RS", "1").env("CARGO_TARGET_DIR", workspace.outside())
}

/// The option with which a build shares only macros and build scripts with the others, which must not inherit a `cust` that
/// was told to link nothing.
fn own_subfolder(workspace: &Workspace) -> Result<String> {
    Ok(format!("--target={}", cmd!(workspace.sh, "rustc --print=host-tuple").quiet().read()?))
}

/// Makes a workspace of the examples and tests of [`RELEASED`] that uses today's impel, and returns its manifest.
fn released_programs(workspace: &Workspace) -> Result<PathBuf> {
    let sh = &workspace.sh;
    let folder = workspace.empty_folder(workspace.target("released"))?;
    let archive = folder.join("programs.tar");
    // `barriers` tests the emulator.
    cmd!(sh, "git archive --output {archive} {RELEASED} examples tests :!tests/tests/barriers.rs").quiet().run()?;
    cmd!(sh, "tar --extract --file {archive} --directory {folder}").quiet().run()?;
    sh.copy_file("Cargo.lock", &folder)?;

    let _inside = sh.push_dir(&folder);
    let impel = workspace.metadata.workspace_root.join("crates/impel");
    let manifest = format!(
        "[workspace]
        resolver = '3'
        members = ['examples', 'tests']
        package = {{ version = '0.1.0', edition = '2024', rust-version = '1.88', license = 'MIT OR Apache-2.0' }}
        dependencies.impel.path = '{impel}'
        lints.rust.warnings = 'allow'
        [profile.dev]
        debug = false"
    );
    sh.write_file("Cargo.toml", manifest)?;
    sh.write_file("crates/impel-emulator/Cargo.toml", "package = { name = 'impel-emulator', edition = '2024' }")?;
    sh.write_file("crates/impel-emulator/src/lib.rs", EMULATOR)?;
    let targets = "tests/src/targets.rs";
    sh.write_file(targets, sh.read_file(targets)?.replace("Device::__emulated(emulator.clone())", "Device::cpu()"))?;
    Ok(folder.join("Cargo.toml"))
}
