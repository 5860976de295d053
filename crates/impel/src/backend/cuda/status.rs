//! What the driver's result codes mean to a user.

use crate::Error;

pub const SUCCESS: u32 = 0;
const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
const STUB_LIBRARY: u32 = 34;
const INSUFFICIENT_DRIVER: u32 = 35;
const CALL_REQUIRES_NEWER_DRIVER: u32 = 36;
const DEVICE_UNAVAILABLE: u32 = 46;
const NO_DEVICE: u32 = 100;
const JIT_COMPILER_NOT_FOUND: u32 = 221;
const UNSUPPORTED_PTX_VERSION: u32 = 222;
const JIT_COMPILATION_DISABLED: u32 = 223;
const SYSTEM_NOT_READY: u32 = 802;
const SYSTEM_DRIVER_MISMATCH: u32 = 803;
const COMPAT_NOT_SUPPORTED_ON_DEVICE: u32 = 804;

/// The error of a failed call.
#[cold]
pub fn error(symbol: &'static str, code: u32, description: Option<&str>) -> Error {
    if code == OUT_OF_MEMORY {
        return Error::OutOfMemory { bytes: 0 };
    }
    let description = description.unwrap_or("the driver has no description of it");
    let message = match cure(code) {
        Some(cure) => format!("{description}; {cure}"),
        None => description.to_owned(),
    };
    Error::Driver { call: symbol.trim_end_matches("_v2"), code, message }
}

/// The error for a function that the driver lacks.
pub fn missing(symbol: &'static str) -> Error {
    error(symbol, CALL_REQUIRES_NEWER_DRIVER, Some("the driver has no such function"))
}

fn cure(code: u32) -> Option<&'static str> {
    Some(match code {
        INSUFFICIENT_DRIVER | CALL_REQUIRES_NEWER_DRIVER | UNSUPPORTED_PTX_VERSION => {
            "the NVIDIA driver is too old: install a newer one"
        }
        DEVICE_UNAVAILABLE => "check that no other process holds the GPU in exclusive mode",
        JIT_COMPILER_NOT_FOUND => "install the NVIDIA driver's `libnvidia-ptxjitcompiler`",
        JIT_COMPILATION_DISABLED => "unset `CUDA_DISABLE_PTX_JIT` and `CUDA_DISABLE_JIT`",
        SYSTEM_NOT_READY => "start the driver's daemons, such as `nvidia-fabricmanager`",
        SYSTEM_DRIVER_MISMATCH => "`libcuda` and the kernel module differ in version: reboot, or reinstall the driver",
        COMPAT_NOT_SUPPORTED_ON_DEVICE => "take CUDA's `compat` folder off the library path, or install a newer driver",
        _ => return None,
    })
}

/// The error for a GPU that is not among the `count` that the driver finds.
pub fn no_such_gpu(ordinal: usize, count: usize) -> Error {
    Error::NoGpu { reason: format!("GPU {ordinal} was asked for, but the CUDA driver finds {count}") }
}

/// Tells a machine without a GPU from one whose driver fails to start.
pub fn of_init(error: Error, ordinal: usize) -> Error {
    match error {
        Error::Driver { code: NO_DEVICE, .. } => no_such_gpu(ordinal, 0),
        Error::Driver { code: STUB_LIBRARY, .. } => {
            Error::NoGpu { reason: "`libcuda` is the CUDA toolkit's link stub, not an NVIDIA driver".to_owned() }
        }
        error => error,
    }
}

/// Tells a lack of memory from other failures of an allocation. Only its size can be an invalid value.
pub fn of_allocation(error: Error, bytes: usize) -> Error {
    match error {
        Error::OutOfMemory { .. } | Error::Driver { code: INVALID_VALUE, .. } => Error::OutOfMemory { bytes },
        error => error,
    }
}

/// Adds the kernel's name, and what the driver's compiler said about it.
pub fn of_kernel(mut error: Error, kernel: &str, log: &str) -> Error {
    if let Error::Driver { message, .. } = &mut error {
        *message = format!("{message} (in {kernel})\n{log}").trim_end().to_owned();
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(code: u32) -> Error {
        error("cuCall_v2", code, Some("it broke"))
    }

    #[test]
    fn only_a_missing_gpu_or_the_stub_is_no_gpu() {
        let no_gpu = (1..1000).filter(|&code| matches!(of_init(failure(code), 0), Error::NoGpu { .. }));
        assert!(no_gpu.eq([34, 100]));
        assert_eq!(of_init(failure(100), 2).to_string(), "no GPU: GPU 2 was asked for, but the CUDA driver finds 0");
    }

    #[test]
    fn an_old_driver_is_named_as_the_cause() {
        assert_eq!(
            failure(222).to_string(),
            "cuCall failed with CUDA error 222: it broke; the NVIDIA driver is too old: install a newer one"
        );
    }

    #[test]
    fn an_unknown_code_is_kept() {
        assert!(matches!(error("cuInit", 12345, None), Error::Driver { call: "cuInit", code: 12345, .. }));
    }

    #[test]
    fn a_dead_context_is_not_a_lack_of_memory() {
        assert_eq!(of_allocation(failure(2), 7), Error::OutOfMemory { bytes: 7 });
        assert_eq!(of_allocation(failure(700), 7), failure(700));
    }

    #[test]
    fn any_call_on_a_full_gpu_is_out_of_memory() {
        assert_eq!(of_kernel(of_init(failure(2), 0), "Fill", ""), Error::OutOfMemory { bytes: 0 });
        assert!(failure(2).to_string().contains("setting up a GPU or a kernel; `release_unused_memory` frees"));
    }

    #[test]
    fn a_kernel_that_fails_to_compile_shows_the_log() {
        let message = |log| of_kernel(failure(218), "Fill", log).to_string();
        assert_eq!(message("line 3: bad"), "cuCall failed with CUDA error 218: it broke (in Fill)\nline 3: bad");
        assert!(message("").ends_with("(in Fill)"));
    }
}
