//! The driver functions that impel calls, each returning a [`Result`].
//!
//! `cust` reads every result as an enum of CUDA 11.4's codes, so a code of a newer driver would be undefined behaviour.
//! The functions are declared again here to return integers, with their arguments checked against `cust`'s.

use super::status;
use crate::Result;
use cust::sys::{
    self, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUfunction, CUfunction_attribute, CUjit_option,
    CUmodule, CUpointer_attribute, CUstream,
};
use std::{
    ffi::{CStr, c_char, c_int, c_uchar, c_uint, c_void},
    ptr,
};

macro_rules! functions {
    ($(fn $name:ident = $symbol:ident($($argument:ident: $type:ty),*);)*) => {$(
        const _: unsafe extern "C" fn($($type),*) -> sys::CUresult = sys::$symbol;

        /// # Safety
        /// As the CUDA driver API's documentation says.
        #[inline]
        #[allow(clippy::too_many_arguments)]
        pub unsafe fn $name($($argument: $type),*) -> Result<()> {
            unsafe extern "C" {
                fn $symbol($($argument: $type),*) -> u32;
            }
            // SAFETY: the caller's promise.
            match unsafe { $symbol($($argument),*) } {
                status::SUCCESS => Ok(()),
                code => Err(status::error(stringify!($symbol), code, description(code))),
            }
        }
    )*};
}

functions! {
    fn init = cuInit(flags: c_uint);
    fn device_count = cuDeviceGetCount(count: *mut c_int);
    fn device = cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    fn device_name = cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    fn device_attribute = cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);

    fn retain_primary = cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn release_primary = cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    fn current_context = cuCtxGetCurrent(context: *mut CUcontext);
    fn current_device = cuCtxGetDevice(device: *mut CUdevice);
    fn push_context = cuCtxPushCurrent_v2(context: CUcontext);
    fn pop_context = cuCtxPopCurrent_v2(context: *mut CUcontext);

    fn create_stream = cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    fn destroy_stream = cuStreamDestroy_v2(stream: CUstream);
    fn stream_context = cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    fn synchronize = cuStreamSynchronize(stream: CUstream);

    fn allocate = cuMemAlloc_v2(memory: *mut CUdeviceptr, bytes: usize);
    fn free = cuMemFree_v2(memory: CUdeviceptr);
    fn allocate_host = cuMemHostAlloc(memory: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn free_host = cuMemFreeHost(memory: *mut c_void);
    fn upload = cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    fn download = cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn copy = cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn fill = cuMemsetD8Async(to: CUdeviceptr, value: c_uchar, bytes: usize, stream: CUstream);
    fn pointer_attributes = cuPointerGetAttributes(
        count: c_uint, attributes: *mut CUpointer_attribute, values: *mut *mut c_void, pointer: CUdeviceptr
    );

    fn load_module = cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void
    );
    fn unload_module = cuModuleUnload(module: CUmodule);
    fn function = cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn set_function_attribute = cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    fn launch = cuLaunchKernel(
        function: CUfunction,
        blocks_x: c_uint, blocks_y: c_uint, blocks_z: c_uint,
        threads_x: c_uint, threads_y: c_uint, threads_z: c_uint,
        shared_bytes: c_uint, stream: CUstream, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
}

/// The driver's words for a code. The link stub has none.
#[cold]
fn description(code: u32) -> Option<&'static str> {
    unsafe extern "C" {
        fn cuGetErrorString(code: u32, text: *mut *const c_char) -> u32;
    }
    let mut text = ptr::null();
    // SAFETY: it takes any code, and on success points `text` at a static C string.
    unsafe {
        let found = cuGetErrorString(code, &mut text) == status::SUCCESS && !text.is_null();
        found.then(|| CStr::from_ptr(text).to_str().ok()).flatten()
    }
}

/// The text that the driver wrote into a buffer of zeros.
pub fn text(buffer: &[u8]) -> String {
    let end = buffer.iter().position(|&byte| byte == 0).unwrap_or(buffer.len());
    String::from_utf8_lossy(&buffer[..end]).trim_end().to_owned()
}

/// A device address as the driver takes it.
pub fn address(pointer: *const u8) -> CUdeviceptr {
    pointer.addr() as CUdeviceptr
}
