//! Compiles a crate's kernels to PTX while rustc compiles the crate. Nothing here is public API: use the `impel` crate.
//!
//! `rustc` gets the crate's unoptimised bitcode. A `worker` process then `split`s it into one module for each kernel,
//! and `lower`s those that are not in the `cache`.

mod cache;
mod llvm;
mod lower;
mod names;
mod rustc;
mod sites;
mod split;
mod worker;

pub use worker::serve;

use std::{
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

/// Compiles the kernels of the crate that this process is compiling. Only a procedural macro may call it.
///
/// There are none if the process makes no machine code, or if an earlier call has returned them.
pub fn build() -> Result<Vec<Image>> {
    // The doctests of a crate are merged into one program, with a `kernels!()` from each.
    static BUILT: AtomicBool = AtomicBool::new(false);
    let Some(invocation) = rustc::Invocation::current()? else { return Ok(Vec::new()) };
    if BUILT.swap(true, Ordering::Relaxed) {
        return Ok(Vec::new());
    }
    let folder = invocation.folder();
    fs::create_dir_all(&folder).map_err(failed("create", &folder))?;
    let scratch = tempfile::tempdir_in(&folder).map_err(failed("create a folder in", &folder))?;
    let job = worker::Job { folder: scratch.path().into(), cache: folder.join("kernels") };
    if !invocation.emit_bitcode(&job.bitcode())? {
        // The crate has errors of its own, which this process is about to report.
        return Ok(Vec::new());
    }
    let images = job.run()?;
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
