//! Finds the NVIDIA driver and the CUDA toolkit. A machine may have either, both or neither.

use anyhow::{Context, Result, ensure};
use libloading::Library;
use std::{
    env,
    ffi::{CStr, c_int, c_uint},
    fs,
    path::{Path, PathBuf},
};

/// What to do when no toolkit is found.
pub const INSTALL_TOOLKIT: &str = "install the CUDA toolkit, and set CUDA_LIBRARY_PATH to its folder unless that is \
    /usr/local/cuda or /opt/cuda";

/// The variables that may name its folder.
pub const TOOLKIT_VARIABLES: [&str; 4] = ["CUDA_LIBRARY_PATH", "CUDA_PATH", "CUDA_HOME", "CUDA_ROOT"];

/// An installed CUDA toolkit.
pub struct Toolkit {
    pub root: PathBuf,
}

impl Toolkit {
    /// Looks where the PTX build does.
    pub fn find() -> Option<Self> {
        let variables = TOOLKIT_VARIABLES.into_iter().filter_map(env::var_os);
        let named = variables.flat_map(|paths| env::split_paths(&paths).collect::<Vec<_>>());
        let usual = ["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from);
        named.chain(usual).map(|root| Self { root }).find(|toolkit| toolkit.program("ptxas").is_file())
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }

    /// The bitcode behind `sin`, `powf` and their kin.
    pub fn libdevice(&self) -> PathBuf {
        self.root.join("nvvm/libdevice/libdevice.10.bc")
    }

    /// A `libcuda` whose every call fails.
    pub fn stub(&self) -> Result<PathBuf> {
        let folders = ["lib64/stubs", "lib/stubs"];
        let stub = folders.iter().map(|folder| self.root.join(folder).join("libcuda.so")).find(|path| path.is_file());
        stub.with_context(|| format!("the CUDA toolkit in {} has no stubs/libcuda.so", self.root.display()))
    }
}

/// The NVIDIA driver.
pub struct Driver {
    /// Its `libcuda`.
    pub library: PathBuf,
    /// The newest CUDA that it supports, as major and minor.
    pub cuda_version: (c_int, c_int),
    /// The first GPU, or why there is none.
    pub gpu: Result<Gpu>,
}

pub struct Gpu {
    pub name: String,
    /// The compute capability: 90 is 9.0.
    pub capability: c_int,
    /// The number of GPUs in the machine, this one too.
    pub among: usize,
}

impl Driver {
    /// Loads the driver as a program built with the `gpu` feature would.
    pub fn find() -> Result<Self> {
        // SAFETY: loading the driver has no preconditions, and it is never unloaded.
        let cuda: &Library = Box::leak(Box::new(unsafe { Library::new("libcuda.so.1") }?));
        let mut version = 0;
        // SAFETY: the signature is that of cuda.h, and the pointer is to a live integer.
        check(unsafe { cuda.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDriverGetVersion")?(&mut version) })?;

        let maps = fs::read_to_string("/proc/self/maps")?;
        let mut files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
        let library = files.find(|file| file.to_string_lossy().contains("/libcuda.so"));
        Ok(Self {
            library: library.context("libcuda.so.1 is loaded from a file of another name")?.to_owned(),
            cuda_version: (version / 1000, version % 1000 / 10),
            gpu: first_gpu(cuda),
        })
    }
}

fn first_gpu(cuda: &Library) -> Result<Gpu> {
    const CAPABILITY_MAJOR: c_int = 75;
    const CAPABILITY_MINOR: c_int = 76;
    let (mut device, mut major, mut minor, mut count, mut name) = (0, 0, 0, 0, [0u8; 256]);
    // SAFETY: the signatures are those of cuda.h, and each pointer is to as much live memory as its call writes.
    unsafe {
        let init = cuda.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit")?;
        let get = cuda.get::<unsafe extern "C" fn(*mut c_int, c_int) -> c_int>("cuDeviceGet")?;
        let get_name = cuda.get::<unsafe extern "C" fn(*mut u8, c_int, c_int) -> c_int>("cuDeviceGetName")?;
        let attribute = cuda.get::<unsafe extern "C" fn(*mut c_int, c_int, c_int) -> c_int>("cuDeviceGetAttribute")?;
        check(init(0))?;
        check(cuda.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDeviceGetCount")?(&mut count))?;
        check(get(&mut device, 0))?;
        check(get_name(name.as_mut_ptr(), name.len() as c_int, device))?;
        check(attribute(&mut major, CAPABILITY_MAJOR, device))?;
        check(attribute(&mut minor, CAPABILITY_MINOR, device))?;
    }
    let name = CStr::from_bytes_until_nul(&name)?.to_string_lossy().into();
    Ok(Gpu { name, capability: 10 * major + minor, among: count as usize })
}

fn check(code: c_int) -> Result<()> {
    ensure!(code == 0, "the driver answers with CUDA error {code}");
    Ok(())
}
