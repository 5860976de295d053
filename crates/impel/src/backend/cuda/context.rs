//! Keeps a CUDA context alive, and binds it to a thread for the length of a call.

use super::{api, sys::*};
use crate::Result;
use std::{marker::PhantomData, ptr};

/// A context that some [`Primary`], or the caller of `open_on_stream`, keeps alive for as long as this is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CudaContext(CUcontext);

// SAFETY: a context may be current on any number of threads at once.
unsafe impl Send for CudaContext {}
// SAFETY: as above.
unsafe impl Sync for CudaContext {}

impl CudaContext {
    /// # Safety
    /// The context outlives every use of the result and of its copies.
    pub unsafe fn from_raw(raw: CUcontext) -> Self {
        Self(raw)
    }

    pub fn raw(self) -> CUcontext {
        self.0
    }

    /// Makes it the thread's context until the result is dropped.
    #[inline]
    pub fn bind(self) -> Result<Bound> {
        let mut current = ptr::null_mut();
        // SAFETY: it writes one handle.
        unsafe { api::current_context(&mut current) }?;
        let pushed = current != self.0;
        if pushed {
            // SAFETY: the context is alive.
            unsafe { api::push_context(self.0) }?;
        }
        Ok(Bound { pushed, stays_on_thread: PhantomData })
    }
}

/// Gives the thread its earlier context back when dropped.
#[must_use]
pub struct Bound {
    pushed: bool,
    stays_on_thread: PhantomData<*const ()>,
}

impl Drop for Bound {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: it pops what `bind` pushed on this thread, and writes one handle.
            _ = unsafe { api::pop_context(&mut ptr::null_mut()) };
        }
    }
}

/// A hold on a GPU's primary context, which the CUDA runtime, `cust` and `cudarc` use too.
pub struct Primary {
    pub context: CudaContext,
    device: CUdevice,
}

impl Primary {
    pub fn retain(device: CUdevice) -> Result<Self> {
        let mut context = ptr::null_mut();
        // SAFETY: it writes one handle, and binds nothing.
        unsafe { api::retain_primary(&mut context, device) }?;
        Ok(Self { context: CudaContext(context), device })
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        // SAFETY: it balances `retain`.
        _ = unsafe { api::release_primary(self.device) };
    }
}

/// Runs calls that CUDA refuses while any stream is being captured, though they are no work for a stream.
pub fn despite_captures<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: it swaps the thread's mode with this one.
    unsafe { api::exchange_capture_mode(&mut mode) }?;
    let result = calls();
    // SAFETY: as above.
    unsafe { api::exchange_capture_mode(&mut mode) }.and(result)
}
