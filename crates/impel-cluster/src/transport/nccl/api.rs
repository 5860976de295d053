//! The functions of NCCL, and the few of the CUDA driver that go with them. Both libraries are loaded at run time.

use impel::{Error, Result};
use libloading::Library;
use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    ptr,
    sync::LazyLock,
};

/// `ncclComm_t`, `CUcontext` or `CUstream`.
pub type Handle = *mut c_void;

/// The first version with all of [`Config`], as `ncclGetVersion` writes it.
const OLDEST_VERSION: c_int = 21700;

/// `ncclSuccess` and `CUDA_SUCCESS`
const SUCCESS: c_int = 0;
/// `ncclInProgress`
const IN_PROGRESS: c_int = 7;
/// `CUDA_ERROR_NOT_READY`
const NOT_READY: c_int = 600;

/// `ncclUint8`
pub const BYTE: c_int = 1;

/// `ncclUniqueId`
#[repr(C)]
pub struct UniqueId(pub [u8; 128]);

/// `ncclConfig_t` as of the oldest version. A later one takes its defaults for the fields that it has added.
#[repr(C)]
pub struct Config {
    size: usize,
    magic: c_uint,
    version: c_uint,
    blocking: c_int,
    /// `cgaClusterSize`, `minCTAs` and `maxCTAs`
    blocks: [c_int; 3],
    network: *const c_char,
}

impl Config {
    /// `NCCL_CONFIG_INITIALIZER`, but no call waits for another rank.
    pub const NON_BLOCKING: Self = Self {
        size: size_of::<Self>(),
        magic: 0xcafe_beef,
        version: OLDEST_VERSION as c_uint,
        blocking: 0,
        blocks: [c_int::MIN; 3],
        network: ptr::null(),
    };
}

macro_rules! library {
    ($name:ident = $file:literal { $(fn $field:ident = $symbol:ident($($type:ty),*) -> $result:ty;)* }) => {
        pub struct $name {
            $(pub $field: unsafe extern "C" fn($($type),*) -> $result,)*
            _library: Library,
        }

        impl $name {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: loading it has no preconditions, and the signatures are those of its header.
                unsafe {
                    let library = Library::new($file)?;
                    Ok(Self { $($field: *library.get(stringify!($symbol))?,)* _library: library })
                }
            }
        }
    };
}

library!(Nccl = "libnccl.so.2" {
    fn version = ncclGetVersion(*mut c_int) -> c_int;
    fn describe = ncclGetErrorString(c_int) -> *const c_char;
    fn last_warning = ncclGetLastError(Handle) -> *const c_char;
    fn new_id = ncclGetUniqueId(*mut UniqueId) -> c_int;
    fn connect = ncclCommInitRankConfig(*mut Handle, c_int, UniqueId, c_int, *mut Config) -> c_int;
    fn state = ncclCommGetAsyncError(Handle, *mut c_int) -> c_int;
    fn abort = ncclCommAbort(Handle) -> c_int;
    fn start_group = ncclGroupStart() -> c_int;
    fn end_group = ncclGroupEnd() -> c_int;
    fn send = ncclSend(*const c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
    fn receive = ncclRecv(*mut c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
});

library!(Driver = "libcuda.so.1" {
    fn push_context = cuCtxPushCurrent_v2(Handle) -> c_int;
    fn pop_context = cuCtxPopCurrent_v2(*mut Handle) -> c_int;
    fn query = cuStreamQuery(Handle) -> c_int;
});

/// Both libraries, which are never unloaded.
pub struct Api {
    pub nccl: Nccl,
    driver: Driver,
}

pub static API: LazyLock<Result<Api>> = LazyLock::new(|| {
    let missing = |what: &str, error: libloading::Error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        Error::invalid_argument(format!("{what}: {cause}"))
    };
    const NO_NCCL: &str = "NCCL 2.17 or later must be installed, or its folder be in `LD_LIBRARY_PATH`";
    let nccl = Nccl::load().map_err(|error| missing(NO_NCCL, error))?;
    let api = Api { nccl, driver: Driver::load().map_err(|error| missing("NCCL needs the NVIDIA driver", error))? };
    let mut version = 0;
    // SAFETY: it writes one integer.
    api.check("tell its version", unsafe { (api.nccl.version)(&mut version) })?;
    if version < OLDEST_VERSION {
        return Err(Error::invalid_argument(format!("{NO_NCCL}: `libnccl.so.2` has the version code {version}")));
    }
    Ok(api)
});

impl Api {
    /// Fails unless the result of a call says that NCCL has done the task, or is at it.
    pub fn check(&self, task: &str, result: c_int) -> Result<()> {
        if matches!(result, SUCCESS | IN_PROGRESS) {
            return Ok(());
        }
        // SAFETY: each takes any argument, and returns a static C string.
        let texts = unsafe {
            [(self.nccl.describe)(result), (self.nccl.last_warning)(ptr::null_mut())].map(|text| CStr::from_ptr(text))
        };
        let texts: Vec<_> = texts.into_iter().filter(|text| !text.is_empty()).map(CStr::to_string_lossy).collect();
        Err(Error::invalid_argument(format!("NCCL failed to {task}: {}", texts.join(": ").trim_end())))
    }

    /// Whether NCCL has finished the host's part of the task. It also reports the failures of the network.
    ///
    /// # Safety
    /// The communicator is alive.
    pub unsafe fn is_ready(&self, task: &str, communicator: Handle) -> Result<bool> {
        let mut state = SUCCESS;
        // SAFETY: the caller's promise, and it writes one integer.
        self.check(task, unsafe { (self.nccl.state)(communicator, &mut state) })?;
        self.check(task, state).map(|()| state == SUCCESS)
    }

    /// Whether all work of the stream has run.
    ///
    /// # Safety
    /// The stream is alive, and its context is bound.
    pub unsafe fn is_idle(&self, stream: Handle) -> Result<bool> {
        // SAFETY: the caller's promise.
        match unsafe { (self.driver.query)(stream) } {
            NOT_READY => Ok(false),
            result => check_driver("cuStreamQuery", result).map(|()| true),
        }
    }

    /// Runs calls with a context bound, from which NCCL learns its GPU. The thread then has its own context again.
    ///
    /// # Safety
    /// The context is alive.
    pub unsafe fn in_context(&self, context: Handle, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: the caller's promise.
        check_driver("cuCtxPushCurrent", unsafe { (self.driver.push_context)(context) })?;
        let outcome = calls();
        // SAFETY: it pops what was pushed, and writes one handle.
        outcome.and(check_driver("cuCtxPopCurrent", unsafe { (self.driver.pop_context)(&mut ptr::null_mut()) }))
    }
}

fn check_driver(call: &str, result: c_int) -> Result<()> {
    match result {
        SUCCESS => Ok(()),
        code => Err(Error::invalid_argument(format!("{call} failed with CUDA error {code}"))),
    }
}
