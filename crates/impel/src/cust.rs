//! Shares streams and buffers with Rust-CUDA's `cust`, with no raw pointers.
//!
//! Whatever calls the driver through `cust` here is inline or generic, so that only a program which uses it links `libcuda`.

use crate::{Device, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Error, Result, backend::cuda::Cuda};
use cust::{
    memory::{DeviceBuffer, DeviceCopy, DevicePointer},
    stream::Stream,
};
use impel_kernels::for_each_tuple;
use std::sync::Arc;

mod private {
    pub trait Sealed {}
}

/// What [`Device::with_cust`] borrows: a `&` or a `&mut` of a `cust` `DeviceBuffer`, or a tuple of them.
pub trait CustBuffers: private::Sealed {
    /// What the closure gets: a [`DeviceSlice`] or a [`DeviceSliceMut`] for each buffer.
    type Slices<'s>;

    /// Not public API.
    ///
    /// # Safety
    /// The buffers are ready, and stay borrowed until the slices are gone and the device is idle.
    #[doc(hidden)]
    unsafe fn slices(self, device: &Device) -> Result<Self::Slices<'_>>;
}

impl<T: DeviceCopy> private::Sealed for &DeviceBuffer<T> {}

impl<T: Element + DeviceCopy> CustBuffers for &DeviceBuffer<T> {
    type Slices<'s> = DeviceSlice<'s, T>;

    unsafe fn slices(self, device: &Device) -> Result<DeviceSlice<'_, T>> {
        // SAFETY: the caller's promise.
        unsafe { DeviceSlice::from_raw_parts(device, self.as_device_ptr().as_ptr(), self.len()) }
    }
}

impl<T: DeviceCopy> private::Sealed for &mut DeviceBuffer<T> {}

impl<T: Element + DeviceCopy> CustBuffers for &mut DeviceBuffer<T> {
    type Slices<'s> = DeviceSliceMut<'s, T>;

    unsafe fn slices(self, device: &Device) -> Result<DeviceSliceMut<'_, T>> {
        // SAFETY: the caller's promise, and the buffer is borrowed to write.
        unsafe { DeviceSliceMut::from_raw_parts(device, self.as_device_ptr().as_mut_ptr(), self.len()) }
    }
}

macro_rules! tuple {
    ($(($type:ident $i:tt))*) => {
        impl<$($type: private::Sealed),*> private::Sealed for ($($type,)*) {}

        impl<$($type: CustBuffers),*> CustBuffers for ($($type,)*) {
            type Slices<'s> = ($($type::Slices<'s>,)*);

            unsafe fn slices(self, device: &Device) -> Result<Self::Slices<'_>> {
                // SAFETY: the caller's promise.
                unsafe { Ok(($(self.$i.slices(device)?,)*)) }
            }
        }
    };
}
for_each_tuple!(tuple);

impl Device {
    /// A device that queues its work on a stream of `cust`, so that the work of both runs in order.
    ///
    /// The stream must be of a primary context, as those of `cust::quick_init` and `Context::new` are. As for any use of a
    /// stream, that context must still be there. From now on the device keeps it.
    #[inline]
    pub fn from_cust_stream(stream: Stream) -> Result<Self> {
        let raw = stream.as_inner().cast();
        // SAFETY: a `Stream` stands for a valid stream, which it destroys only when it is dropped.
        Ok(Self::on(Some(Arc::new(unsafe { Cuda::adopt_stream(raw, Box::new(stream)) }?))))
    }

    /// The stream that it was [made from](Self::from_cust_stream), for `cust::launch!`.
    ///
    /// Within a [`batch`](Self::batch), call it anew before each use: that sends the launches which are held back.
    pub fn cust_stream(&self) -> Option<&Stream> {
        self.cu_stream()?;
        self.cuda()?.stream_owner()?.downcast_ref()
    }

    /// Lends buffers of `cust` to `work` as slices, with no copy. The CPU, or another GPU than theirs, is an error.
    ///
    /// It waits for `cust`'s copies first, and for the device at the end, so do all the work on them in one call. What you
    /// have queued for them on another stream must have finished.
    ///
    /// ```no_run
    /// # use impel::prelude::*;
    /// use cust::memory::DeviceBuffer;
    ///
    /// let _context = cust::quick_init()?;
    /// let (x, mut y) = (DeviceBuffer::from_slice(&[1, 2, 3])?, DeviceBuffer::from_slice(&[0; 3])?);
    /// Device::gpu(0)?.with_cust((&x, &mut y), |(x, mut y)| x.iter().inclusive_scan(|a, b| a + b).write_to(&mut y))?;
    /// assert_eq!(y.as_host_vec()?, [1, 3, 6]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_cust<B: CustBuffers, R>(
        &self,
        buffers: B,
        work: impl for<'s> FnOnce(B::Slices<'s>) -> Result<R>,
    ) -> Result<R> {
        /// Waits even if the work fails or panics.
        struct Loan<'a>(&'a Device);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                // What was sent must end even if the driver refuses the rest of a backlog.
                _ = self.0.backend().queue();
                _ = self.0.backend().driver().map(|driver| driver.synchronize());
            }
        }

        let cuda = self.cuda().ok_or_else(|| Error::invalid("only a GPU can borrow the buffers of `cust`"))?;
        // A capture refuses this, and would outlive the loan.
        self.synchronize()?;
        cuda.wait_for_default_stream()?;
        let _loan = Loan(self);
        // SAFETY: both streams are idle, and the buffers stay borrowed until the loan ends. The slices cannot leave `work`.
        let result = work(unsafe { buffers.slices(self) }?)?;
        self.synchronize().map(|()| result)
    }
}

macro_rules! pointers {
    ($($buffer:ty $(, $mutable:ident)?;)*) => {$(
        impl<T: Element + DeviceCopy> $buffer {
            /// The address of the first item, for a kernel that `cust::launch!` starts and that only reads.
            pub fn as_cust_ptr(&self) -> DevicePointer<T> {
                DevicePointer::from_raw(self.as_ptr().addr() as u64)
            }
            $(
                /// The same for a kernel that writes.
                pub fn $mutable(&mut self) -> DevicePointer<T> {
                    DevicePointer::from_raw(self.as_mut_ptr().addr() as u64)
                }
            )?
        }
    )*};
}
pointers! {
    DeviceVec<T>, as_mut_cust_ptr;
    DeviceSlice<'_, T>;
    DeviceSliceMut<'_, T>, as_mut_cust_ptr;
}
