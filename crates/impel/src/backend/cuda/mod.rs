//! NVIDIA GPUs, through the CUDA driver.

mod api;
mod context;
mod gpu;
mod graphs;
mod interop;
mod modules;
mod status;
mod sys;
#[cfg(test)]
mod tests;

pub use gpu::ordinal_for;

use super::{
    driver::{Driver, Launch, Limits, Loaded},
    lock, registry,
};
use crate::{Error, Result};
use api::address;
use context::{CudaContext, Primary, despite_captures};
use gpu::Card;
use graphs::Graphs;
use modules::Modules;
use std::{
    any::Any,
    ptr::{self, NonNull},
    sync::{Arc, Mutex},
};
use sys::*;

/// One stream on one GPU.
pub struct Cuda {
    gpu: Card,
    stream: CUstream,
    context: CudaContext,
    owner: Owner,
    graphs: Mutex<Graphs>,
    modules: Arc<Modules>,
    /// Absent when the context is a caller's. It comes last, since `modules` needs the context to drop.
    primary: Option<Arc<Primary>>,
}

/// Who destroys a stream.
enum Owner {
    Itself,
    Caller,
    /// Something that does so when it is dropped.
    #[cfg(feature = "cuda")]
    Value(Box<dyn Any + Send + Sync>),
}

// SAFETY: the driver is thread-safe, and every method binds the context on the thread that calls it.
unsafe impl Send for Cuda {}
// SAFETY: as above.
unsafe impl Sync for Cuda {}

impl Cuda {
    /// Makes a stream of its own in the primary context of the GPU with this number.
    pub fn open(ordinal: usize) -> Result<Self> {
        let gpu = Card::find(ordinal)?;
        let primary = Primary::retain(gpu.handle)?;
        Self::on_new_stream(gpu, primary.context, Some(Arc::new(primary)))
    }

    fn on_new_stream(gpu: Card, context: CudaContext, primary: Option<Arc<Primary>>) -> Result<Self> {
        let _bound = context.bind()?;
        let mut stream = ptr::null_mut();
        // SAFETY: it writes one handle.
        unsafe { api::create_stream(&mut stream, CU_STREAM_NON_BLOCKING) }?;
        let modules = Modules::of(context, gpu.limits);
        Ok(Self { gpu, stream, context, owner: Owner::Itself, graphs: Mutex::default(), modules, primary })
    }

    /// # Safety
    /// As for `Driver::launch`, and the context is bound. It `overlaps` only if the modules do.
    unsafe fn launch_one(&self, launch: &Launch, overlaps: bool) -> Result<()> {
        let (function, mut argument) = (self.modules.kernel(launch)?.function, launch.argument.cast_mut().cast());
        let (shape @ [blocks, threads, shared_bytes], stream) = (launch.grid.shape(), self.stream);
        // SAFETY: the caller's promise. The entry has one parameter, of the kernel's type, which the driver copies.
        unsafe {
            match overlaps {
                true => api::launch_overlapping(function, shape, stream, &mut argument),
                false => api::launch(
                    function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared_bytes,
                    stream,
                    &mut argument,
                    ptr::null_mut(),
                ),
            }
        }
        .map_err(|error| status::of_kernel(error, launch.type_name, ""))
    }

    /// Calls `f` with the stream while the context is bound.
    #[inline]
    fn bound<T>(&self, f: impl FnOnce(CUstream) -> Result<T>) -> Result<T> {
        let _bound = self.context.bind()?;
        f(self.stream)
    }

    /// Like `bound`, for a copy or a fill, which need not trouble the driver when it is empty.
    fn transfer(&self, bytes: usize, f: impl FnOnce(CUstream) -> Result<()>) -> Result<()> {
        if bytes == 0 { Ok(()) } else { self.bound(f) }
    }

    /// Releases something once the queued work is done. Only a dead context fails here, and it runs no more work.
    fn release(&self, f: impl FnOnce() -> Result<()>) {
        // A wait would spoil a capture.
        if let Ok(None) = self.capture_id() {
            _ = self.synchronize();
        }
        _ = self.bound(|_| f());
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // A caller's stream is waited for too, since its work may use modules that are about to be unloaded.
        self.release(|| {
            *lock(&self.graphs) = Graphs::default();
            // SAFETY: this is the last use of a stream that it made.
            if let Owner::Itself = self.owner { unsafe { api::destroy_stream(self.stream) } } else { Ok(()) }
        });
    }
}

// SAFETY: all work goes to the one stream, which runs it in order. The driver aligns allocations to at least 256 bytes,
// and under unified addressing, which every supported GPU has, mapped host memory has one address on both sides.
unsafe impl Driver for Cuda {
    fn name(&self) -> String {
        self.gpu.name.clone()
    }

    fn limits(&self) -> Limits {
        self.gpu.limits
    }

    fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        let mut memory = 0;
        self.bound(|_| {
            // SAFETY: it writes one address.
            despite_captures(|| unsafe { api::allocate(&mut memory, bytes) })
                .map_err(|error| status::of_allocation(error, bytes))
        })?;
        NonNull::new(ptr::with_exposed_provenance_mut(memory as usize)).ok_or(Error::OutOfMemory { bytes })
    }

    unsafe fn free(&self, memory: NonNull<u8>, _bytes: usize) {
        // SAFETY: the caller's promise, and the queued work is done.
        self.release(|| unsafe { api::free(address(memory.as_ptr())) });
    }

    fn allocate_host(&self, bytes: usize) -> Result<NonNull<u8>> {
        let (mut memory, flags) = (ptr::null_mut(), CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
        self.bound(|_| {
            // SAFETY: it writes one address.
            despite_captures(|| unsafe { api::allocate_host(&mut memory, bytes, flags) })
                .map_err(|error| status::of_allocation(error, bytes))
        })?;
        NonNull::new(memory.cast()).ok_or(Error::OutOfMemory { bytes })
    }

    unsafe fn free_host(&self, memory: NonNull<u8>, _bytes: usize) {
        // SAFETY: the caller's promise, and the queued work is done.
        self.release(|| unsafe { api::free_host(memory.as_ptr().cast()) });
    }

    unsafe fn upload(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise holds until the copy is done. The wait is needed for pinned memory, which the
        // GPU reads directly, and the driver does not promise to have staged any other kind by the time it returns.
        self.transfer(bytes, |stream| unsafe {
            api::upload(address(to), from.cast(), bytes, stream)?;
            api::synchronize(stream)
        })
    }

    unsafe fn download(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise holds until the copy is done.
        self.bound(|stream| unsafe {
            if bytes > 0 {
                api::download(to.cast(), address(from), bytes, stream)?;
            }
            api::synchronize(stream)
        })
    }

    unsafe fn copy(&self, to: *mut u8, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise, and `free` waits for the stream.
        self.transfer(bytes, |stream| unsafe { api::copy(address(to), address(from), bytes, stream) })
    }

    unsafe fn fill(&self, to: *mut u32, word: u32, len: usize) -> Result<()> {
        // SAFETY: the caller's promise, and `free` waits for the stream.
        self.transfer(len, |stream| unsafe { api::fill(address(to.cast()), word, len, stream) })
    }

    fn is_pinned(&self, host: *const u8) -> bool {
        self.bound(|_| interop::is_known(host)).unwrap_or(false)
    }

    fn reaches(&self, other: &dyn Driver) -> bool {
        (other as &dyn Any).is::<Self>()
    }

    fn side_queue(self: Arc<Self>) -> Result<Arc<dyn Driver>> {
        Ok(Arc::new(Self::on_new_stream(self.gpu.clone(), self.context, self.primary.clone())?))
    }

    fn capture_id(&self) -> Result<Option<u64>> {
        Ok(self.capture()?.map(|(id, _)| id))
    }

    fn give_to_graph(&self, token: Arc<()>) -> Result<()> {
        self.give_to_capture(token)
    }

    fn spreads(&self, id: u64) -> bool {
        super::registry::spreads(id)
    }

    fn load(&self, launch: &Launch) -> Result<Loaded> {
        Ok(Loaded { can_fail: self.modules.kernel(launch)?.can_fail })
    }

    fn load_all(&self) -> Result<()> {
        self.modules.load_all()
    }

    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        // SAFETY: the caller's promise.
        self.bound(|_| unsafe { self.launch_one(launch, false) })
    }

    unsafe fn launch_all(&self, launches: &[Launch]) -> Result<()> {
        let (overlaps, kernel) = (self.modules.overlaps, |launch: &Launch| self.modules.kernel(launch));
        // SAFETY: the caller's promise.
        self.bound(|stream| unsafe {
            if lock(&self.graphs).replay(launches, kernel, overlaps, stream)? {
                return Ok(());
            }
            launches.iter().try_for_each(|launch| self.launch_one(launch, overlaps))
        })
    }

    fn describe_panic(&self, id: u64, site: u32) -> String {
        let location = registry::find(id).and_then(|image| image.panic_sites.get((site as usize).checked_sub(1)?));
        location.map_or_else(|| format!("an unknown place (site {site})"), |&location| location.to_owned())
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.bound(|stream| unsafe { api::synchronize(stream) })
    }
}
