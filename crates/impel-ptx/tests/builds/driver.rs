//! A `libcuda` that runs nothing, and remembers the PTX of each thread's last launch.
//!
//! The caller of a C function also removes its arguments, so each takes only as many as it reads.
#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

use std::{
    alloc::{Layout, alloc_zeroed},
    cell::Cell,
    ffi::{CStr, CString, c_char},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

thread_local!(static LAUNCHED: Cell<*const c_char> = Cell::new(c"".as_ptr()));

static LOADED: AtomicUsize = AtomicUsize::new(0);

const INVALID_IMAGE: u32 = 200;
const NOT_FOUND: u32 = 500;

macro_rules! succeed {
    ($($name:ident$(($($argument:ident: $type:ty),*) $body:block)?,)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($($argument: $type),*)?) -> u32 {
            $($body;)?
            0
        }
    )*};
}

succeed! {
    cuCtxGetCurrent, cuCtxGetDevice, cuCtxPopCurrent_v2, cuCtxPushCurrent_v2, cuDeviceGet, cuDeviceGetName,
    cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRetain, cuFuncSetAttribute, cuGetErrorString, cuInit, cuMemFreeHost,
    cuMemFree_v2, cuMemcpyAsync, cuMemcpyDtoHAsync_v2, cuMemcpyHtoDAsync_v2, cuMemsetD32Async, cuModuleUnload,
    cuPointerGetAttributes, cuStreamCreate, cuStreamDestroy_v2, cuStreamGetCtx, cuStreamQuery, cuStreamSynchronize,
    cuDriverGetVersion, cuGetProcAddress, cuGraphAddDependencies, cuGraphAddKernelNode, cuGraphCreate, cuGraphDestroy,
    cuGraphExecDestroy, cuGraphExecKernelNodeSetParams, cuGraphInstantiateWithFlags, cuGraphLaunch, cuGraphRetainUserObject,
    cuMemGetAddressRange_v2, cuStreamGetCaptureInfo_v2, cuThreadExchangeStreamCaptureMode, cuUserObjectCreate,
    cuDeviceGetCount(count: *mut i32) { *count = 1 },
    cuDeviceGetAttribute(value: *mut i32, attribute: u32) {
        // The processors, their threads, the compute capability, and sizes of memory.
        *value = match attribute { 16 => 132, 39 => 2048, 75 => 9, 76 => 0, _ => 227 << 10 }
    },
    cuMemAlloc_v2(memory: *mut *mut u8, bytes: usize) { *memory = alloc_zeroed(Layout::from_size_align(bytes, 256).unwrap()) },
    cuMemHostAlloc(memory: *mut *mut u8, bytes: usize) { cuMemAlloc_v2(memory, bytes) },
    cuLaunchKernel(function: *const c_char) { LAUNCHED.set(function) },
}

/// It refuses the code that `REFUSED` starts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadDataEx(module: *mut *mut c_char, code: *const c_char) -> u32 {
    if std::env::var("REFUSED").is_ok_and(|start| CStr::from_ptr(code).to_bytes().starts_with(start.as_bytes())) {
        return INVALID_IMAGE;
    }
    *module = CString::from(CStr::from_ptr(code)).into_raw();
    LOADED.fetch_add(1, Relaxed);
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn loaded_modules() -> usize {
    LOADED.load(Relaxed)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetFunction(
    function: *mut *const c_char,
    ptx: *const c_char,
    name: *const c_char,
) -> u32 {
    *function = ptx;
    let entry = format!(".entry {}(", CStr::from_ptr(name).to_string_lossy());
    if CStr::from_ptr(ptx).to_string_lossy().contains(&entry) { 0 } else { NOT_FOUND }
}

#[unsafe(no_mangle)]
pub extern "C" fn launched_ptx() -> *const c_char {
    LAUNCHED.get()
}
