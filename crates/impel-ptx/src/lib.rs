//! Compiles a crate's kernels to PTX while rustc compiles the crate. Nothing here is public API: use the `impel` crate.
//!
//! `rustc` gets the crate's unoptimised bitcode. A `worker` process then `split`s it into one module for each kernel,
//! and `lower`s those that are not in the `cache`. `check` refuses what a GPU cannot do, and `harden`
//! keeps the PTX clear of the faults of NVIDIA's assembler.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod cache;
mod check;
mod dependencies;
mod harden;
mod libraries;
mod llvm;
mod lower;
mod names;
mod rustc;
mod sites;
mod split;
mod worker;

pub use worker::serve;

use std::{
    collections::{BTreeSet, HashMap},
    env, fs,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

/// An error is the text of a build error.
type Result<T, E = String> = std::result::Result<T, E>;

/// One compiled kernel.
pub struct Image {
    /// The `kernel_id` of its type.
    pub id: u64,
    /// The name of the module's one entry.
    pub name: String,
    /// A whole PTX module.
    pub ptx: String,
    /// Whether it can report a fault.
    pub can_fail: bool,
    /// Where each panic is. Site 1 comes first.
    pub panic_sites: Vec<String>,
}

/// The text of each build error. Kernels that share a faulty closure share one.
pub struct Errors(pub BTreeSet<String>);

impl From<String> for Errors {
    fn from(message: String) -> Self {
        Self([message].into())
    }
}

/// Compiles the kernels of the crate that this process is compiling. Only a procedural macro may call it.
///
/// There are none if the process makes no machine code, or if an earlier call has returned them.
pub fn build() -> Result<Vec<Image>, Errors> {
    // The doctests of a crate are merged into one program, with a `kernels!()` from each.
    static BUILT: AtomicBool = AtomicBool::new(false);
    let Some(invocation) = rustc::Invocation::current()? else { return Ok(Vec::new()) };
    if BUILT.swap(true, Ordering::Relaxed) {
        return Ok(Vec::new());
    }
    let folder = invocation.folder();
    fs::create_dir_all(&folder).map_err(failed("create", &folder))?;
    let scratch = tempfile::tempdir_in(&folder).map_err(failed("create a folder in", &folder))?;
    let mut job = worker::Job {
        folder: scratch.path().into(),
        cache: folder.join("kernels"),
        dependencies: invocation.dependencies(),
        explain: Vec::new(),
    };
    if !invocation.emit_bitcode(&job.bitcode(), false)? {
        // The crate has errors of its own, which this process is about to report.
        return Ok(Vec::new());
    }
    let (images, failures) = job.run()?;
    if !failures.is_empty() {
        // Debug information would slow every build and defeat the cache, so only a failure pays for it.
        job.explain = failures.iter().map(|(symbol, _)| symbol.clone()).collect();
        invocation.emit_bitcode(&job.bitcode(), true)?;
        let mut explained: HashMap<_, _> = job.run()?.1.into_iter().collect();
        let messages = failures.into_iter().map(|(symbol, message)| explained.remove(&symbol).unwrap_or(message));
        return Err(Errors(messages.collect()));
    }
    if let Some(folder) = env::var_os("IMPEL_DUMP_PTX").filter(|folder| !folder.is_empty()) {
        dump(&images, folder.as_ref())?;
    }
    Ok(images)
}

fn dump(images: &[Image], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(failed("create", folder))?;
    for image in images {
        let path = folder.join(format!("{}.ptx", image.name));
        fs::write(&path, &image.ptx).map_err(failed("write", &path))?;
    }
    Ok(())
}

fn failed(action: &str, path: &Path) -> impl FnOnce(std::io::Error) -> String {
    move |error| format!("impel cannot {action} {}: {error}", path.display())
}
