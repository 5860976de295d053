//! The driver's types and numbers, by their names in `cuda.h`. With the `cuda` feature each is checked against `cust`'s.
//!
//! An enum is a plain number here, since a newer driver may return one that no Rust enum has.
#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_int, c_uint, c_void};

pub type CUdevice = c_int;
pub type CUdeviceptr = u64;
pub type CUhostFn = Option<unsafe extern "C" fn(*mut c_void)>;

macro_rules! handles {
    ($($handle:ident: $opaque:ident),*) => {$(
        #[repr(C)]
        pub struct $opaque([u8; 0]);
        pub type $handle = *mut $opaque;
    )*};
}
handles!(
    CUcontext: CUctx_st, CUfunction: CUfunc_st, CUgraph: CUgraph_st, CUgraphExec: CUgraphExec_st,
    CUgraphNode: CUgraphNode_st, CUmodule: CUmod_st, CUstream: CUstream_st, CUuserObject: CUuserObject_st
);

macro_rules! enums {
    ($($type:ident { $($name:ident = $value:literal),* })*) => {$(
        pub type $type = c_uint;
        $(
            pub const $name: $type = $value;
            #[cfg(feature = "cuda")]
            const _: () = assert!($name == cust::sys::$type::$name as c_uint);
        )*
    )*};
}
enums! {
    CUdevice_attribute {
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
        CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38,
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97
    }
    CUfunction_attribute { CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 }
    CUjit_option { CU_JIT_ERROR_LOG_BUFFER = 5, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6 }
    CUmemorytype { CU_MEMORYTYPE_DEVICE = 2 }
    CUpointer_attribute {
        CU_POINTER_ATTRIBUTE_CONTEXT = 1,
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12,
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS = 16
    }
    CUstream_flags { CU_STREAM_NON_BLOCKING = 1 }
    CUstreamCaptureMode { CU_STREAM_CAPTURE_MODE_RELAXED = 2 }
    CUstreamCaptureStatus { CU_STREAM_CAPTURE_STATUS_NONE = 0 }
}

pub const CU_MEMHOSTALLOC_PORTABLE: c_uint = 1;
pub const CU_MEMHOSTALLOC_DEVICEMAP: c_uint = 2;
#[cfg(feature = "cuda")]
const _: () = assert!(
    CU_MEMHOSTALLOC_PORTABLE == cust::sys::CU_MEMHOSTALLOC_PORTABLE
        && CU_MEMHOSTALLOC_DEVICEMAP == cust::sys::CU_MEMHOSTALLOC_DEVICEMAP
);

macro_rules! structure {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type),*
        }
        #[cfg(feature = "cuda")]
        const _: () = {
            use std::mem::offset_of;
            assert!(size_of::<$name>() == size_of::<cust::sys::$name>());
            $(assert!(offset_of!($name, $field) == offset_of!(cust::sys::$name, $field));)*
        };
    };
}
structure!(CUDA_KERNEL_NODE_PARAMS {
    func: CUfunction,
    gridDimX: c_uint, gridDimY: c_uint, gridDimZ: c_uint,
    blockDimX: c_uint, blockDimY: c_uint, blockDimZ: c_uint,
    sharedMemBytes: c_uint,
    kernelParams: *mut *mut c_void,
    extra: *mut *mut c_void
});
