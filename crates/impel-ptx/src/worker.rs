//! Runs LLVM in another process, because a fatal error in LLVM ends the process.
//!
//! The only program at hand that has loaded LLVM is rustc. So the worker is a rustc that expands one macro.

use crate::{
    Image, Result,
    cache::Cache,
    check::Captures,
    dependencies::Dependencies,
    failed,
    libraries::Libraries,
    llvm, lower, rustc,
    split::{self, Packed},
    threads,
};
use borsh::{BorshDeserialize, BorshSerialize};
use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

/// Names the folder of a worker's job.
const FOLDER: &str = "IMPEL_WORKER_FOLDER";

/// The kernels of one crate, to be compiled.
pub struct Job {
    /// Holds the input and the output.
    pub folder: PathBuf,
    /// Outlives the job.
    pub cache: PathBuf,
    pub dependencies: Dependencies,
    /// If there are any, only the kernels with these symbols are wanted.
    pub only: BTreeMap<String, Captures>,
}

/// A result for each kernel, by its symbol.
type Answer<T> = BTreeMap<String, Result<T>>;

impl Job {
    /// Where the worker expects the crate's bitcode.
    pub fn bitcode(&self, debug_information: bool) -> PathBuf {
        self.folder.join(if debug_information { "debug.bc" } else { "crate.bc" })
    }

    pub fn compile(&self) -> Result<Answer<Image>> {
        self.run(false)
    }

    /// Does [`lower::explain`] on the bitcode with debug information.
    pub fn explain(&self) -> Result<Answer<(Captures, Option<String>)>> {
        self.run(true)
    }

    /// Starts a worker and waits for its answer.
    fn run<T: BorshDeserialize>(&self, explains: bool) -> Result<Answer<T>> {
        let (cache, Dependencies { direct, folders }) = (self.cache.as_os_str().as_bytes(), &self.dependencies);
        write(&self.folder.join("job"), &(cache, direct, folders, &self.only, explains))?;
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
        read(&self.folder.join("answer"))?
    }

    /// Splits the crate on one thread, while others `work` on the kernels that are ready.
    fn for_each_kernel<T: Send>(
        &self,
        bitcode: &Path,
        work: impl Fn(&Packed) -> Result<T> + Sync,
    ) -> Result<Answer<T>> {
        let bitcode = fs::read(bitcode).map_err(failed("read", bitcode))?;
        let wanted = |symbol: &str| self.only.is_empty() || self.only.contains_key(symbol);
        let results = threads::map(
            |found| split::kernels(&bitcode, wanted, found),
            |packed: Packed| (packed.symbol.clone(), work(&packed)),
        )?;
        Ok(results.into_iter().collect())
    }

    fn images(&self, libraries: &Libraries) -> Result<Answer<Image>> {
        let (cache, unknown) = (Cache::open(&self.cache, &macro_library()?)?, Captures::unknown());
        let images = self.for_each_kernel(&self.bitcode(false), |packed| {
            let (kernel, captures) = (packed.unpack(false)?, self.only.get(&packed.symbol).unwrap_or(&unknown));
            // The captures are no part of the key: code that follows none of them does not, whatever their types.
            let mut image = cache.get_or_compile(&kernel, || lower::compile(&kernel, libraries, captures))?;
            if image.can_fail {
                image.panic_sites.splice(..0, kernel.sites);
            } else {
                image.panic_sites.clear();
            }
            Ok(image)
        })?;
        if self.only.is_empty() {
            cache.retain(images.keys().map(String::as_str))?;
        }
        Ok(images)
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
    let (cache, direct, folders, only, explains) = read(&folder.join("job"))?;
    let job =
        Job { folder, cache: OsString::from_vec(cache).into(), dependencies: Dependencies { direct, folders }, only };
    let (libraries, answer) = (Libraries::new(&job.dependencies), job.folder.join("answer"));
    llvm::initialise();
    if explains {
        let explain = |packed: &Packed| lower::explain(&packed.unpack(true)?, &libraries);
        write(&answer, &job.for_each_kernel(&job.bitcode(true), explain))
    } else {
        write(&answer, &job.images(&libraries))
    }
}
