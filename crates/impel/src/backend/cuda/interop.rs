//! Shares a stream and memory with other CUDA code.

use super::{Cuda, Owner, api, context::CudaContext, gpu::Card, modules::Modules, sys::*};
use crate::{Error, Result};
#[cfg(feature = "cuda")]
use std::any::Any;
use std::{
    ffi::{c_int, c_uint, c_void},
    ptr,
    sync::{Arc, Mutex},
};

/// `CU_STREAM_PER_THREAD`, which names another stream on each thread.
const PER_THREAD_STREAM: usize = 2;

impl Cuda {
    /// Queues work on a caller's `CUstream`, in that stream's context. Null is the default stream of the calling
    /// thread's context.
    ///
    /// # Safety
    /// The stream is valid, and it and its context outlive the result.
    pub unsafe fn open_on_stream(stream: *mut c_void) -> Result<Self> {
        if stream.addr() == PER_THREAD_STREAM {
            let reason = "a device needs one stream for all threads, which the per-thread default stream is not";
            return Err(Error::InvalidArgument { reason: reason.to_owned() });
        }
        let (stream, mut context) = (stream.cast(), ptr::null_mut());
        // SAFETY: the caller's promise.
        let context = unsafe {
            api::stream_context(stream, &mut context)?;
            CudaContext::from_raw(context)
        };
        let _bound = context.bind()?;
        let gpu = Card::current()?;
        let modules = Modules::of(context, gpu.limits);
        Ok(Self { gpu, stream, context, owner: Owner::Caller, graphs: Mutex::default(), modules, primary: None })
    }

    /// The same for a stream that goes when its owner is dropped. Its context must be a primary one, which can be kept.
    ///
    /// # Safety
    /// The stream is valid until then.
    #[cfg(feature = "cuda")]
    pub unsafe fn adopt_stream(stream: *mut c_void, owner: Box<dyn Any + Send + Sync>) -> Result<Self> {
        // SAFETY: the caller's promise, and it is only returned with a hold on its context.
        let mut cuda = unsafe { Self::open_on_stream(stream) }?;
        let primary = super::Primary::retain(cuda.gpu.handle)?;
        if primary.context != cuda.context {
            return Err(Error::invalid("the stream is not of its GPU's primary context"));
        }
        (cuda.owner, cuda.primary) = (Owner::Value(owner), Some(Arc::new(primary)));
        Ok(cuda)
    }

    #[cfg(feature = "cuda")]
    pub fn stream_owner(&self) -> Option<&(dyn Any + Send + Sync)> {
        if let Owner::Value(owner) = &self.owner { Some(&**owner) } else { None }
    }

    /// A copy to the device that names no stream may return before it is done.
    #[cfg(feature = "cuda")]
    pub fn wait_for_default_stream(&self) -> Result<()> {
        // SAFETY: null is the default stream of the bound context.
        self.bound(|_| unsafe { api::synchronize(ptr::null_mut()) })
    }

    /// The id and the graph of the capture that the stream is in. One that is spoilt has no graph.
    pub(super) fn capture(&self) -> Result<Option<(u64, CUgraph)>> {
        let (mut status, mut id, mut graph) = (CU_STREAM_CAPTURE_STATUS_NONE, 0, ptr::null_mut());
        // Any other stream knows its own context.
        let _bound = (self.stream.addr() <= PER_THREAD_STREAM).then(|| self.context.bind()).transpose()?;
        // SAFETY: it writes one value to each address that is not null.
        unsafe { api::capture_info(self.stream, &mut status, &mut id, &mut graph, ptr::null_mut(), ptr::null_mut()) }?;
        Ok((status != CU_STREAM_CAPTURE_STATUS_NONE).then_some((id, graph)))
    }

    pub(super) fn give_to_capture(&self, token: Arc<()>) -> Result<()> {
        const NO_DESTRUCTOR_SYNC: c_uint = 1;
        const MOVE: c_uint = 1;
        unsafe extern "C" fn destroy(token: *mut c_void) {
            // SAFETY: the driver calls it once, with the pointer from `into_raw`.
            drop(unsafe { Arc::from_raw(token.cast::<()>()) });
        }
        let (graph, mut object) = (self.capture()?.map_or(ptr::null_mut(), |(_, graph)| graph), ptr::null_mut());
        // SAFETY: the object's one reference moves to the graph. If that fails, the token is leaked.
        self.bound(|_| unsafe {
            api::create_user_object(
                &mut object,
                Arc::into_raw(token).cast_mut().cast(),
                Some(destroy),
                1,
                NO_DESTRUCTOR_SYNC,
            )?;
            api::give_user_object(graph, object, 1, MOVE)
        })
    }

    /// The `CUstream` that all work is queued on.
    pub fn raw_stream(&self) -> *mut c_void {
        self.stream.cast()
    }

    /// The `CUcontext` of the stream and of the memory.
    pub fn raw_context(&self) -> *mut c_void {
        self.context.raw().cast()
    }

    /// The GPU's number.
    #[cfg(feature = "dlpack")]
    pub fn ordinal(&self) -> usize {
        self.gpu.ordinal
    }

    /// Checks that `bytes` bytes at `pointer` lie in one allocation of this GPU's memory, and are all mapped. Any empty range does.
    pub fn check_pointer(&self, pointer: *const u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let _bound = self.context.bind()?;
        let address = api::address(pointer);
        let refused = |fault| Error::InvalidArgument { reason: format!("the pointer {address:#x} {fault}") };
        Allocation::at(address)?.check(address, bytes, self.gpu.ordinal, self.context.raw()).map_err(refused)?;

        // An allocation of virtual memory is only a range of addresses, into which its owner maps any number of pieces.
        let mut mapped = 0;
        while mapped < bytes {
            let (next, mut start, mut size) = (address + mapped as CUdeviceptr, 0, 0);
            // SAFETY: it writes two numbers, and the address is only looked up.
            if unsafe { api::mapping(&mut start, &mut size, next) }.is_err() || Allocation::at(next)?.access == 0 {
                return Err(refused(format!("has {mapped} bytes that this GPU can access, but {bytes} are needed")));
            }
            mapped = (start + size as CUdeviceptr - address) as usize;
        }
        Ok(())
    }
}

/// Whether the driver has allocated or registered an address. The context must be bound.
pub fn is_known(pointer: *const u8) -> Result<bool> {
    Ok(Allocation::at(api::address(pointer))?.memory_type != 0)
}

/// What the driver knows of an address. It leaves zeros for one that it does not know.
#[derive(Clone, Copy)]
struct Allocation {
    memory_type: CUmemorytype,
    ordinal: c_int,
    /// Null for memory from a pool, which belongs to the whole GPU.
    context: CUcontext,
    start: CUdeviceptr,
    bytes: usize,
    /// 0 if the current GPU may not even read it.
    access: c_uint,
}

impl Allocation {
    const UNKNOWN: Self = Self { memory_type: 0, ordinal: 0, context: ptr::null_mut(), start: 0, bytes: 0, access: 0 };

    fn at(address: CUdeviceptr) -> Result<Self> {
        let mut found = Self::UNKNOWN;
        let fields: [(_, *mut c_void); 6] = [
            (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut found.memory_type).cast()),
            (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut found.ordinal).cast()),
            (CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut found.context).cast()),
            (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut found.start).cast()),
            (CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut found.bytes).cast()),
            (CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, (&raw mut found.access).cast()),
        ];
        let (mut attributes, mut values) = (fields.map(|field| field.0), fields.map(|field| field.1));
        // SAFETY: each field has the type of its attribute, and the address is only looked up.
        unsafe {
            api::pointer_attributes(fields.len() as c_uint, attributes.as_mut_ptr(), values.as_mut_ptr(), address)
        }?;
        Ok(found)
    }

    fn check(self, address: CUdeviceptr, bytes: usize, ordinal: usize, context: CUcontext) -> Result<(), String> {
        let room = address.checked_sub(self.start).map_or(0, |offset| self.bytes.saturating_sub(offset as usize));
        if self.memory_type != CU_MEMORYTYPE_DEVICE {
            Err("is not GPU memory".to_owned())
        } else if self.ordinal as usize != ordinal {
            Err(format!("is memory of GPU {}, not of GPU {ordinal}", self.ordinal))
        } else if !self.context.is_null() && self.context != context {
            Err("is memory of another CUDA context".to_owned())
        } else if bytes > room {
            Err(format!("has {room} bytes to the end of its allocation, but {bytes} are needed"))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_must_lie_in_one_allocation_of_this_gpu() {
        let [ours, theirs] = [8, 16].map(ptr::without_provenance_mut);
        let good = Allocation { memory_type: 2, ordinal: 1, context: ours, start: 4096, bytes: 100, access: 3 };
        let fault = |allocation: Allocation, bytes| allocation.check(4100, bytes, 1, ours).err().unwrap_or_default();

        assert_eq!(fault(good, 96), "");
        assert_eq!(fault(Allocation { context: ptr::null_mut(), ..good }, 96), "");
        assert_eq!(fault(good, 97), "has 96 bytes to the end of its allocation, but 97 are needed");
        assert!(fault(good, usize::MAX).starts_with("has 96 bytes"));
        assert_eq!(fault(Allocation::UNKNOWN, 1), "is not GPU memory");
        assert_eq!(fault(Allocation { memory_type: 1, ..good }, 1), "is not GPU memory");
        assert_eq!(fault(Allocation { ordinal: 0, ..good }, 1), "is memory of GPU 0, not of GPU 1");
        assert_eq!(fault(Allocation { context: theirs, ..good }, 1), "is memory of another CUDA context");
    }

    #[test]
    fn the_per_thread_stream_is_refused() {
        // SAFETY: the handle is refused before it is used.
        let outcome = unsafe { Cuda::open_on_stream(ptr::without_provenance_mut(PER_THREAD_STREAM)) };
        assert!(matches!(outcome, Err(Error::InvalidArgument { .. })));
    }
}
