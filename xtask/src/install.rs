//! Uses impel as a stranger would: a new crate outside the checkout runs the README's program.

use crate::{
    cuda::TOOLKIT_VARIABLES,
    workspace::{self, Program, Workspace},
};
use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;
use std::path::{Path, PathBuf};
use xshell::{TempDir, cmd};

const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

/// Runs the program with impel from each source, with or without the `gpu` feature. Neither may need a driver.
pub fn check(workspace: &Workspace, gpu: bool) -> Result<()> {
    for Program { path, .. } in build(workspace, gpu)? {
        cmd!(workspace.sh, "{path}").run()?;
    }
    Ok(())
}

/// Builds the program with impel from a git URL, and installs it with impel from the packaged archives. No variable
/// names a toolkit meanwhile.
pub fn build(workspace: &Workspace, gpu: bool) -> Result<[Program; 2]> {
    let sh = &workspace.sh;
    let _shared_builds = sh.push_env("CARGO_TARGET_DIR", workspace.outside());
    let _no_toolkit = TOOLKIT_VARIABLES.map(|name| sh.push_env(name, ""));
    let features = gpu.then_some("--features=gpu");

    let source = format!("impel = {{ git = 'file://{}' }}", repository(workspace)?.display());
    let from_git = new_crate(workspace, "readme_from_git", &source)?;
    let manifest = from_git.path().join("Cargo.toml");
    let built = workspace::build(cmd!(sh, "cargo build --manifest-path {manifest} {features...}"))?.pop();

    let name = "readme_from_archives";
    let from_archives = new_crate(workspace, name, &archives(workspace)?)?;
    let (path, root) = (from_archives.path(), workspace.empty_folder(workspace.target("install/root"))?);
    cmd!(sh, "cargo install --debug --path {path} --root {root} {features...}").run()?;
    let installed = Program { name: name.into(), path: root.join("bin").join(name), is_test: false, needs_gpu: false };
    Ok([built.context("cargo built no program")?, installed])
}

fn new_crate(workspace: &Workspace, name: &str, dependency: &str) -> Result<TempDir> {
    let sh = &workspace.sh;
    let readme = sh.read_file("README.md")?;
    let mut blocks = readme.split("```rust").skip(1).filter_map(|rest| rest.split_once('\n')?.1.split("```").next());
    let program = blocks.find(|code| code.contains("fn main")).context("the README shows no whole program")?;
    let manifest = format!(
        "[package]
        name = '{name}'
        version = '0.1.0'
        edition = '2024'
        [profile.dev]
        debug = false
        [features]
        gpu = ['impel/gpu']
        [dependencies]
        {dependency}"
    );
    let folder = sh.create_temp_dir()?;
    sh.write_file(folder.path().join("Cargo.toml"), manifest)?;
    sh.write_file(folder.path().join("src/main.rs"), program)?;
    Ok(folder)
}

/// A git repository of the files as they are now, committed or not.
fn repository(workspace: &Workspace) -> Result<PathBuf> {
    let sh = &workspace.sh;
    let folder = workspace.empty_folder(workspace.target("install/impel.git"))?;
    cmd!(sh, "git init --quiet --bare {folder}").quiet().run()?;
    let git =
        || cmd!(sh, "git --git-dir {folder} --work-tree . -c user.name=xtask -c user.email=xtask@invalid").quiet();
    git().args(["add", "--all"]).run()?;
    // With fixed dates the same files make the same commit, which cargo has built already.
    let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2000-01-01T00:00:00Z"));
    git().args(["commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=Snapshot"]).envs(dates).run()?;
    Ok(folder)
}

/// Packages and unpacks each published crate, and returns the manifest lines that depend on the results.
fn archives(workspace: &Workspace) -> Result<String> {
    let sh = &workspace.sh;
    let packages = workspace.published().map(|package| format!("--package={}", package.name));
    cmd!(sh, "cargo package --quiet --no-verify --allow-dirty {packages...}").run()?;

    let unpacked = workspace.empty_folder(workspace.target("install/crates"))?;
    let mut lines = String::from("impel = '*'\n[patch.crates-io]\n");
    for package in workspace.published() {
        let stem = format!("{}-{}", package.name, package.version);
        let archive = workspace.outside().join(format!("package/{stem}.crate"));
        // The archive's own dates are fixed, so cargo would take new sources for the ones that it has built.
        cmd!(sh, "tar --extract --touch --file {archive} --directory {unpacked}").quiet().run()?;
        let folder = unpacked.join(stem);
        check_package(workspace, package, &folder)
            .with_context(|| format!("{} is not fit to publish", package.name))?;
        lines += &format!("{} = {{ path = '{}' }}\n", package.name, folder.display());
    }
    Ok(lines)
}

fn check_package(workspace: &Workspace, package: &Package, unpacked: &Path) -> Result<()> {
    ensure!(package.description.is_some(), "it has no `description`");
    ensure!(package.license.is_some(), "it has no `license`");
    ensure!(package.rust_version.is_some(), "it has no `rust-version`");
    if package.name == "impel" {
        ensure!(package.readme.is_some(), "it has no `readme`");
        ensure!(!package.keywords.is_empty() && !package.categories.is_empty(), "it lacks `keywords` or `categories`");
    }
    for licence in LICENCES {
        let text = workspace.sh.read_file(licence)?;
        let is_packed = workspace.sh.read_file(unpacked.join(licence)).is_ok_and(|packed| packed == text);
        ensure!(is_packed, "it lacks {licence}: link the one at the root into its folder");
    }
    Ok(())
}
