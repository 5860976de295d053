//! Runs LLVM in another process, because a fatal error in LLVM ends the process.
//!
//! The only program at hand that has loaded LLVM is rustc. So the worker is a rustc that expands one macro.

use crate::{
    Image, Result,
    cache::Cache,
    failed, llvm, lower, rustc,
    split::{self, Kernel},
};
use std::{
    env, fs,
    path::PathBuf,
    sync::{Mutex, mpsc},
    thread,
};

const FOLDER: &str = "IMPEL_WORKER_FOLDER";
const CACHE: &str = "IMPEL_WORKER_CACHE";

/// LLVM recurses over long chains of values.
const STACK_BYTES: usize = 64 << 20;

/// The kernels of one crate, to be compiled.
pub struct Job {
    /// Holds the input and the output.
    pub folder: PathBuf,
    /// Outlives the job.
    pub cache: PathBuf,
}

impl Job {
    /// Where the worker expects the crate's bitcode.
    pub fn bitcode(&self) -> PathBuf {
        self.folder.join("crate.bc")
    }

    fn answer(&self) -> PathBuf {
        self.folder.join("answer")
    }

    /// Starts a worker and waits for its answer.
    pub fn run(&self) -> Result<Vec<Image>> {
        let source = self.folder.join("worker.rs");
        fs::write(&source, "impel_macros::serve!();").map_err(failed("write", &source))?;
        let mut rustc = rustc::command()?;
        rustc.env(FOLDER, &self.folder).env(CACHE, &self.cache);
        rustc.arg(&source).args(["--edition=2021", "--crate-type=lib", "--emit=metadata", "--out-dir"]);
        rustc.arg(&self.folder).arg(format!("--extern=impel_macros={}", macro_library()?.display()));
        let output = rustc.output().map_err(|error| format!("impel cannot run rustc: {error}"))?;
        match fs::read(self.answer()) {
            Ok(answer) => borsh::from_slice(&answer).map_err(failed("read", &self.answer()))?,
            Err(_) => Err(format!(
                "LLVM failed while it compiled this crate's kernels ({}):\n{}",
                output.status,
                String::from_utf8_lossy(&output.stderr)
            )),
        }
    }

    /// Splits the crate on this thread, while others compile the kernels that are ready.
    fn compile(&self) -> Result<Vec<Image>> {
        llvm::initialise();
        let bitcode = fs::read(self.bitcode()).map_err(failed("read", &self.bitcode()))?;
        let cache = Cache::open(&self.cache, &macro_library()?)?;
        let (sender, receiver) = mpsc::channel();
        let (receiver, results) = (Mutex::new(receiver), Mutex::new(Vec::new()));
        let next = || receiver.lock().expect("no thread panics with the lock").recv().ok();
        let work = || {
            while let Some(kernel) = next() {
                let image = image(&kernel, &cache);
                results.lock().expect("no thread panics with the lock").push((kernel.symbol, image));
            }
        };
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
                let started = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
                started.map_err(|error| format!("impel cannot start a thread: {error}"))?;
            }
            split::kernels(&bitcode, &mut move |kernel| sender.send(kernel).expect("the receiver outlives the scope"))
        })?;
        let mut results = results.into_inner().expect("no thread panics with the lock");
        results.sort_by(|a, b| a.0.cmp(&b.0));
        cache.retain(results.iter().map(|(symbol, _)| symbol.as_str()))?;
        results.into_iter().map(|(_, image)| image).collect()
    }
}

fn image(kernel: &Kernel, cache: &Cache) -> Result<Image> {
    let mut image = cache.get_or_compile(kernel, || lower::compile(kernel))?;
    if image.can_fail {
        image.panic_sites.splice(..0, kernel.sites.iter().cloned());
    } else {
        image.panic_sites.clear();
    }
    Ok(image)
}

fn macro_library() -> Result<PathBuf> {
    process_path::get_dylib_path().ok_or_else(|| "impel cannot find its own macro library".into())
}

/// Does the job for which this process was started.
pub fn serve() -> Result<()> {
    let path = |name| env::var_os(name).map(PathBuf::from).ok_or("this macro is internal to `impel::kernels!()`");
    let job = Job { folder: path(FOLDER)?, cache: path(CACHE)? };
    let answer = borsh::to_vec(&job.compile()).map_err(failed("write", &job.answer()))?;
    fs::write(job.answer(), answer).map_err(failed("write", &job.answer()))
}
