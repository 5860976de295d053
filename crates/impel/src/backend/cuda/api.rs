//! The driver functions that impel calls, each returning a [`Result`]. The driver is loaded when the first is called.

use super::{status, sys::*};
use crate::{Error, Result};
use libloading::Library;
use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    mem, ptr,
    sync::LazyLock,
};

static DRIVER: LazyLock<Result<Functions>> = LazyLock::new(|| {
    // SAFETY: loading the driver has no preconditions.
    let library = unsafe { Library::new("libcuda.so.1") }.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        Error::NoGpu { reason: format!("the NVIDIA driver cannot be loaded: {cause}") }
    })?;
    Functions::find(Box::leak(Box::new(library)))
});

/// # Safety
/// The type is that of the function.
unsafe fn find<F: Copy>(library: &'static Library, symbol: &'static str) -> Result<F> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<F>(symbol) }.map(|function| *function).map_err(|_| status::missing(symbol))
}

macro_rules! functions {
    ($(fn $name:ident = $symbol:ident($($argument:ident: $type:ty),*);)*) => {
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
            describe: unsafe extern "C" fn(u32, *mut *const c_char) -> u32,
        }

        impl Functions {
            fn find(library: &'static Library) -> Result<Self> {
                // SAFETY: the signatures are those of `cuda.h`.
                unsafe {
                    Ok(Self { $($name: find(library, stringify!($symbol))?,)* describe: find(library, "cuGetErrorString")? })
                }
            }
        }

        $(
            // The number of arguments and their sizes agree with `cust`.
            #[cfg(feature = "cuda")]
            #[allow(non_camel_case_types)]
            const _: () = {
                const fn agrees<$($argument),*>(_: unsafe extern "C" fn($($argument),*) -> cust::sys::CUresult) -> bool {
                    true $(&& size_of::<$argument>() == size_of::<$type>())*
                }
                assert!(agrees(cust::sys::$symbol));
            };

            /// # Safety
            /// As the CUDA driver API's documentation says.
            #[inline]
            #[allow(clippy::too_many_arguments)]
            pub unsafe fn $name($($argument: $type),*) -> Result<()> {
                // SAFETY: the caller's promise.
                match unsafe { (DRIVER.as_ref().map_err(Error::clone)?.$name)($($argument),*) } {
                    status::SUCCESS => Ok(()),
                    code => Err(status::error(stringify!($symbol), code, description(code))),
                }
            }
        )*
    };
}

functions! {
    fn init = cuInit(flags: c_uint);
    fn driver_version = cuDriverGetVersion(version: *mut c_int);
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
    fn copy = cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    fn fill = cuMemsetD32Async(to: CUdeviceptr, word: c_uint, len: usize, stream: CUstream);
    fn mapping = cuMemGetAddressRange_v2(start: *mut CUdeviceptr, bytes: *mut usize, address: CUdeviceptr);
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

    fn capture_info = cuStreamGetCaptureInfo_v2(
        stream: CUstream, status: *mut CUstreamCaptureStatus, id: *mut u64, graph: *mut CUgraph,
        dependencies: *mut *const CUgraphNode, count: *mut usize
    );
    fn exchange_capture_mode = cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode);
    fn create_user_object = cuUserObjectCreate(
        object: *mut CUuserObject, data: *mut c_void, destroy: CUhostFn, references: c_uint, flags: c_uint
    );
    fn give_user_object = cuGraphRetainUserObject(graph: CUgraph, object: CUuserObject, references: c_uint, flags: c_uint);

    fn create_graph = cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
    fn destroy_graph = cuGraphDestroy(graph: CUgraph);
    fn add_kernel_node = cuGraphAddKernelNode(
        node: *mut CUgraphNode, graph: CUgraph, dependencies: *const CUgraphNode, count: usize,
        parameters: *const CUDA_KERNEL_NODE_PARAMS
    );
    fn add_edges = cuGraphAddDependencies(graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, count: usize);
    fn instantiate = cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    fn destroy_executable = cuGraphExecDestroy(executable: CUgraphExec);
    fn set_kernel_node = cuGraphExecKernelNodeSetParams(
        executable: CUgraphExec, node: CUgraphNode, parameters: *const CUDA_KERNEL_NODE_PARAMS
    );
    fn launch_graph = cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    fn address_of = cuGetProcAddress(symbol: *const c_char, address: *mut *mut c_void, version: c_int, flags: u64);
}

/// The functions for kernels that start before the one before them has ended. A driver before CUDA 12.3 lacks them.
struct Overlapping {
    launch: unsafe extern "C" fn(*const LaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void) -> u32,
    add_edges: unsafe extern "C" fn(CUgraph, *const CUgraphNode, *const CUgraphNode, *const [u8; 8], usize) -> u32,
}

static OVERLAPPING: LazyLock<Option<Overlapping>> = LazyLock::new(|| {
    let find = |symbol: &CStr, version| {
        let mut address = ptr::null_mut();
        // SAFETY: it writes one address.
        unsafe { address_of(symbol.as_ptr(), &mut address, version, 0) }.ok().and(ptr::NonNull::new(address))
    };
    let mut version = 0;
    // SAFETY: it writes one integer.
    unsafe { driver_version(&mut version) }.ok().filter(|()| version >= 12030)?;
    let (launch, add_edges) = (find(c"cuLaunchKernelEx", 12030)?, find(c"cuGraphAddDependencies", 12030)?);
    // SAFETY: these are their signatures in that version.
    #[expect(clippy::missing_transmute_annotations)]
    Some(unsafe { Overlapping { launch: mem::transmute(launch), add_edges: mem::transmute(add_edges) } })
});

/// `CUlaunchConfig`
#[repr(C)]
struct LaunchConfig {
    blocks: [c_uint; 3],
    threads: [c_uint; 3],
    shared_bytes: c_uint,
    stream: CUstream,
    /// Each is an id, and then 64 bytes of value.
    attributes: *const [u64; 9],
    count: c_uint,
}

/// Whether the driver can let kernels overlap.
pub fn can_overlap() -> bool {
    OVERLAPPING.is_some()
}

fn overlapping(symbol: &'static str, call: impl FnOnce(&Overlapping) -> u32) -> Result<()> {
    match call(OVERLAPPING.as_ref().expect("only a driver that can overlap kernels is asked to")) {
        status::SUCCESS => Ok(()),
        code => Err(status::error(symbol, code, description(code))),
    }
}

/// Like [`launch`], for a kernel that waits for the earlier work by itself.
///
/// # Safety
/// As for `launch`.
pub unsafe fn launch_overlapping(
    function: CUfunction,
    shape: [c_uint; 3],
    stream: CUstream,
    arguments: *mut *mut c_void,
) -> Result<()> {
    const PROGRAMMATIC_STREAM_SERIALIZATION: [u64; 9] = [6, 1, 0, 0, 0, 0, 0, 0, 0];
    let ([blocks, threads, shared_bytes], attributes) = (shape, &PROGRAMMATIC_STREAM_SERIALIZATION);
    let config =
        LaunchConfig { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes, stream, attributes, count: 1 };
    // SAFETY: the caller's promise.
    overlapping("cuLaunchKernelEx", |api| unsafe { (api.launch)(&config, function, arguments, ptr::null_mut()) })
}

/// Like [`add_edges`], to the node of a kernel that waits for the earlier one by itself.
///
/// # Safety
/// Both are kernel nodes of the graph.
pub unsafe fn add_overlapping_edge(graph: CUgraph, from: CUgraphNode, to: CUgraphNode) -> Result<()> {
    /// A `CUgraphEdgeData`: from the programmatic port, to the whole node, of the programmatic type.
    const PROGRAMMATIC: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];
    // SAFETY: the caller's promise.
    overlapping("cuGraphAddDependencies", |api| unsafe { (api.add_edges)(graph, &from, &to, &PROGRAMMATIC, 1) })
}

/// The driver's words for a code. The link stub has none.
#[cold]
fn description(code: u32) -> Option<&'static str> {
    let (mut text, describe) = (ptr::null(), DRIVER.as_ref().ok()?.describe);
    // SAFETY: it takes any code, and on success points `text` at a static C string.
    unsafe {
        let found = describe(code, &mut text) == status::SUCCESS && !text.is_null();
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
