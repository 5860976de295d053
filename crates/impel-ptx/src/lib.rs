//! Compiles a crate's kernels to PTX while rustc compiles the crate. Nothing here is public API: use the `impel` crate.
//!
//! `rustc` gets the crate's unoptimised bitcode. A `worker` process then `split`s it into one module for each kernel,
//! and `lower`s those that are not in the `cache`. `check` refuses what a GPU cannot do, and `harden`
//! keeps the PTX clear of the faults of NVIDIA's assembler. `assemble` runs that, if machine code is asked for.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod assemble;
mod cache;
mod check;
mod dependencies;
mod harden;
mod libraries;
mod llvm;
mod lower;
mod maths;
mod messages;
mod names;
mod rustc;
mod sites;
mod size;
mod split;
mod threads;
mod toolkit;
mod worker;

pub use toolkit::find_libdevice;
pub use worker::serve;

use check::Captures;
use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsString,
    fs,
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
    /// Where each panic is, and its message if that is known. Site 1 comes first.
    pub panic_sites: Vec<String>,
    /// The path of the first closure that the user wrote.
    pub closure: Option<String>,
    /// Whether it holds code from the file that [`find_libdevice`] finds.
    pub uses_libdevice: bool,
    /// What `ptxas` has made of it for some compute capabilities, which rise.
    pub machine_code: Vec<(u32, Vec<u8>)>,
}

/// Why a crate has no kernels.
pub enum Errors {
    /// The text of each build error. Kernels that share a faulty closure share one.
    Messages(BTreeSet<String>),
    /// The second run of rustc found errors in the source. This is an error only if the first finds none.
    UnlessReported(String),
}

impl From<String> for Errors {
    fn from(message: String) -> Self {
        Self::Messages([message].into())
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
    let job = worker::Job {
        folder: scratch.path().into(),
        cache: folder.join("kernels"),
        dependencies: invocation.dependencies(),
        only: BTreeMap::new(),
    };
    let mut images = compile(&invocation, job)?;
    if let Some(list) = variable(assemble::VARIABLE) {
        let capabilities = assemble::capabilities(&list.to_string_lossy())?;
        match toolkit::find_ptxas() {
            Some(ptxas) => assemble::assemble(&mut images, &ptxas, &capabilities, &folder.join("machine-code"))?,
            None => {
                invocation.warn("IMPEL_ARCH needs `ptxas`, in the CUDA toolkit or on PATH, so impel embeds only PTX")
            }
        }
    }
    if variable(size::ALLOW_LARGE).is_none() {
        images.iter().filter_map(size::warning).collect::<BTreeSet<_>>().iter().for_each(|text| invocation.warn(text));
    }
    if let Some(folder) = variable("IMPEL_DUMP_PTX") {
        dump(&images, folder.as_ref())?;
    }
    Ok(images)
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Debug information would slow every build and defeat the cache, so only a kernel that fails without it pays for it.
///
/// It gives an error its places in the source. It also has the types of the captures, with which the kernel may pass.
fn compile(invocation: &rustc::Invocation, mut job: worker::Job) -> Result<Vec<Image>, Errors> {
    invocation.emit_bitcode(&job.bitcode(false), false)?;
    let mut results = job.compile()?;
    let failures = results.iter().filter(|(_, result)| result.is_err());
    job.only = failures.map(|(symbol, _)| (symbol.clone(), Captures::unknown())).collect();
    let mut explanations = BTreeMap::new();
    if !job.only.is_empty() {
        invocation.emit_bitcode(&job.bitcode(true), true)?;
        for (symbol, explained) in job.explain()? {
            let (captures, error) = explained?;
            explanations.extend(error.map(|error| (symbol.clone(), error)));
            job.only.insert(symbol, captures);
        }
        results.append(&mut job.compile()?);
    }
    let (mut images, mut messages) = (Vec::new(), BTreeSet::new());
    for (symbol, result) in results {
        match result {
            Ok(image) => images.push(image),
            Err(message) => _ = messages.insert(explanations.remove(&symbol).unwrap_or(message)),
        }
    }
    if messages.is_empty() { Ok(images) } else { Err(Errors::Messages(messages)) }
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
