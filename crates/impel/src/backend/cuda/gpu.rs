//! Finds a GPU and asks what it is.

use super::{api, status, sys::*};
use crate::{Error, Result};
use impel_kernels::tuning::{Architecture, Limits};
use std::ffi::c_int;

/// The lowest compute capability that impel's PTX runs on: 75 is 7.5.
const MIN_CAPABILITY: u32 = 75;

/// A GPU that can run impel's kernels.
#[derive(Clone)]
pub struct Card {
    pub handle: CUdevice,
    pub ordinal: usize,
    pub name: String,
    pub limits: Limits,
}

impl Card {
    /// Starts the driver and finds the GPU with this number.
    pub fn find(ordinal: usize) -> Result<Self> {
        let count = start(ordinal)?;
        if ordinal >= count {
            return Err(status::no_such_gpu(ordinal, count));
        }
        Self::describe(handle(ordinal)?, ordinal)
    }

    /// The GPU of the calling thread's context.
    pub fn current() -> Result<Self> {
        let mut current = 0;
        // SAFETY: it writes one handle.
        unsafe { api::current_device(&mut current) }?;
        for ordinal in 0..count()? {
            if handle(ordinal)? == current {
                return Self::describe(current, ordinal);
            }
        }
        Err(Error::NoGpu { reason: "the CUDA driver does not list the stream's GPU".to_owned() })
    }

    fn describe(handle: CUdevice, ordinal: usize) -> Result<Self> {
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { api::device_attribute(&mut value, attribute, handle) }.map(|()| value as usize)
        };
        let mut name = [0u8; 256];
        // SAFETY: it writes at most the given length.
        unsafe { api::device_name(name.as_mut_ptr().cast(), name.len() as c_int, handle) }?;
        let name = api::text(&name);

        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let capability = (major * 10 + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as u32;
        check_capability(&name, capability)?;
        let limits = Limits {
            architecture: Architecture::Sm(capability),
            processors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            block_shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            processor_shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
            processor_threads: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            cache_bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        };
        Ok(Self { handle, ordinal, name, limits })
    }
}

/// Starts the driver, and deals its GPUs out to workers in turn.
pub fn ordinal_for(worker: usize) -> Result<usize> {
    start(0).map(|count| worker % count.max(1))
}

/// Starts the driver for the sake of the GPU with this number, and counts the GPUs.
fn start(ordinal: usize) -> Result<usize> {
    // SAFETY: 0 is the one valid flag, and it may be called any number of times.
    unsafe { api::init(0) }.map_err(|error| status::of_init(error, ordinal))?;
    count()
}

fn count() -> Result<usize> {
    let mut count = 0;
    // SAFETY: it writes one integer.
    unsafe { api::device_count(&mut count) }.map(|()| count as usize)
}

fn handle(ordinal: usize) -> Result<CUdevice> {
    let mut handle = 0;
    // SAFETY: it writes one handle.
    unsafe { api::device(&mut handle, ordinal as c_int) }.map(|()| handle)
}

fn check_capability(name: &str, capability: u32) -> Result<()> {
    if capability >= MIN_CAPABILITY {
        return Ok(());
    }
    let [has, needs] = [capability, MIN_CAPABILITY].map(|number| format!("{}.{}", number / 10, number % 10));
    let reason = format!("{name} has compute capability {has}, but impel needs {needs} or higher");
    Err(Error::InvalidArgument { reason })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_that_is_too_old_is_refused() {
        let error = check_capability("Tesla V100", 70).unwrap_err();
        assert_eq!(error.to_string(), "Tesla V100 has compute capability 7.0, but impel needs 7.5 or higher");
        assert_eq!(check_capability("Tesla T4", 75), Ok(()));
    }

    #[test]
    fn a_gpu_that_is_not_there_is_no_gpu() {
        for ordinal in [1000, 1 << 32, usize::MAX] {
            assert!(matches!(Card::find(ordinal), Err(Error::NoGpu { .. })));
        }
    }
}
