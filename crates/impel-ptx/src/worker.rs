//! Runs LLVM in another process, because a fatal error in LLVM ends the process.
//!
//! The only program at hand that has loaded LLVM is rustc. So the worker is a rustc that expands one macro.

use crate::{
    Image, Result,
    cache::Cache,
    dependencies::Dependencies,
    failed,
    libraries::Libraries,
    llvm, lower, rustc,
    split::{self, Kernel, Packed},
};
use borsh::{BorshDeserialize, BorshSerialize};
use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    sync::{Mutex, mpsc},
    thread,
};

/// Names the folder of a worker's job.
const FOLDER: &str = "IMPEL_WORKER_FOLDER";

/// LLVM recurses over long chains of values.
const STACK_BYTES: usize = 64 << 20;

/// The kernels of one crate, to be compiled.
pub struct Job {
    /// Holds the input and the output.
    pub folder: PathBuf,
    /// Outlives the job.
    pub cache: PathBuf,
    pub dependencies: Dependencies,
    /// If there are any, the bitcode has debug information, and only these kernels' errors are wanted.
    pub explain: Vec<String>,
}

/// The kernels that compiled, and the symbol and the error of each that did not.
type Answer = (Vec<Image>, Vec<(String, String)>);

impl Job {
    /// Where the worker expects the crate's bitcode.
    pub fn bitcode(&self) -> PathBuf {
        self.folder.join("crate.bc")
    }

    fn answer(&self) -> PathBuf {
        self.folder.join(if self.explain.is_empty() { "images" } else { "errors" })
    }

    /// Starts a worker and waits for its answer.
    pub fn run(&self) -> Result<Answer> {
        let Dependencies { direct, folders } = &self.dependencies;
        write(&self.folder.join("job"), &(self.cache.as_os_str().as_bytes(), direct, folders, &self.explain))?;
        let source = self.folder.join("worker.rs");
        fs::write(&source, "impel_macros::serve!();").map_err(failed("write", &source))?;
        let mut rustc = rustc::command()?;
        rustc.env(FOLDER, &self.folder);
        rustc.arg(&source).args(["--edition=2021", "--crate-type=lib", "--emit=metadata", "--out-dir"]);
        rustc.arg(&self.folder).arg(format!("--extern=impel_macros={}", macro_library()?.display()));
        let output = rustc.output().map_err(|error| format!("impel cannot run rustc: {error}"))?;
        if !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            return Err(format!("LLVM cannot compile this crate's kernels ({}):\n{}", output.status, errors.trim()));
        }
        read(&self.answer())?
    }

    /// Splits the crate on this thread, while others compile the kernels that are ready.
    fn compile(&self) -> Result<Answer> {
        llvm::initialise();
        let bitcode = fs::read(self.bitcode()).map_err(failed("read", &self.bitcode()))?;
        let cache = Cache::open(&self.cache, &macro_library()?)?;
        let libraries = Libraries::new(&self.dependencies);
        let wanted = |symbol: &str| self.explain.is_empty() || self.explain.iter().any(|failed| failed == symbol);
        let (sender, receiver) = mpsc::channel::<Packed>();
        let (receiver, results) = (Mutex::new(receiver), Mutex::new(Vec::new()));
        let next = || receiver.lock().expect("no thread panics with the lock").recv().ok();
        let work = || {
            while let Some(packed) = next() {
                let image = packed.unpack().and_then(|kernel| self.image(&kernel, &cache, &libraries));
                results.lock().expect("no thread panics with the lock").push((packed.symbol, image));
            }
        };
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
                let started = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
                started.map_err(|error| format!("impel cannot start a thread: {error}"))?;
            }
            split::kernels(&bitcode, wanted, &mut move |kernel| {
                sender.send(kernel).expect("the receiver outlives the scope")
            })
        })?;
        let mut results = results.into_inner().expect("no thread panics with the lock");
        results.sort_by(|a, b| a.0.cmp(&b.0));
        if self.explain.is_empty() {
            cache.retain(results.iter().map(|(symbol, _)| symbol.as_str()))?;
        }
        let (mut images, mut failures) = Answer::default();
        for (symbol, result) in results {
            match result {
                Ok(image) => images.push(image),
                Err(message) => failures.push((symbol, message)),
            }
        }
        Ok((images, failures))
    }

    fn image(&self, kernel: &Kernel, cache: &Cache, libraries: &Libraries) -> Result<Image> {
        if !self.explain.is_empty() {
            return Ok(lower::compile(kernel, libraries, true)?.image);
        }
        let mut image = cache.get_or_compile(kernel, || lower::compile(kernel, libraries, false))?;
        if image.can_fail {
            image.panic_sites.splice(..0, kernel.sites.iter().cloned());
        } else {
            image.panic_sites.clear();
        }
        Ok(image)
    }
}

fn macro_library() -> Result<PathBuf> {
    process_path::get_dylib_path().ok_or_else(|| "impel cannot find its own macro library".into())
}

fn write(path: &Path, value: &impl BorshSerialize) -> Result<()> {
    borsh::to_vec(value).and_then(|bytes| fs::write(path, bytes)).map_err(failed("write", path))
}

fn read<T: BorshDeserialize>(path: &Path) -> Result<T> {
    fs::read(path).and_then(|bytes| borsh::from_slice(&bytes)).map_err(failed("read", path))
}

/// Does the job for which this process was started.
pub fn serve() -> Result<()> {
    let folder = PathBuf::from(env::var_os(FOLDER).ok_or("this macro is internal to `impel::kernels!()`")?);
    let (cache, direct, folders, explain) = read(&folder.join("job"))?;
    let job = Job {
        folder,
        cache: OsString::from_vec(cache).into(),
        dependencies: Dependencies { direct, folders },
        explain,
    };
    write(&job.answer(), &job.compile())
}
