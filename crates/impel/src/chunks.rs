//! Data on the host that passes through a device a chunk at a time.
//!
//! Each direction has two buffers and a thread of its own, so the next chunk is on its way in, and the last on its way
//! out, while the calling thread works on this one.

use crate::{
    Device, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Error, Result,
    backend::{Direction, Transfer},
    call::Call,
};
use std::{
    sync::mpsc::{Receiver, Sender, channel},
    thread::{self, Scope},
};

/// The buffers of each direction.
const DEPTH: usize = 2;

impl Device {
    /// Calls a closure with each chunk of `chunk_len` items on the device, in order, and with the position of its first
    /// item. So it works on more data than the device holds: its memory is that of two chunks.
    ///
    /// The next chunk is on its way while the closure runs. Chunks of 16 MiB or more reach the speed of the link. It stops
    /// at the first error.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (host, mut total) = (Vec::from_iter(0..1000u64), 0);
    /// device.for_each_chunk(&host, 300, |_, chunk| {
    ///     total += chunk.iter().map(|v| v * v).sum()?;
    ///     Ok(())
    /// })?;
    /// assert_eq!(total, 332_833_500);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("stream", "out_of_core"))]
    pub fn for_each_chunk<T: Element>(
        &self,
        host: &[T],
        chunk_len: usize,
        mut each: impl FnMut(usize, DeviceSlice<'_, T>) -> Result<()>,
    ) -> Result<()> {
        if chunk_len == 0 {
            return Err(Error::invalid("the length of a chunk must not be 0"));
        }
        let chunks = || host.chunks(chunk_len).enumerate().map(|(number, items)| (number * chunk_len, items));
        if !self.is_gpu() {
            // SAFETY: the CPU's memory is the host's, and its work is done when a call returns.
            return chunks()
                .try_for_each(|(first, items)| each(first, unsafe { lend(self, items.as_ptr(), items.len()) }.0));
        }
        let mut buffers = self.chunk_buffers::<T>(host.len(), chunk_len)?;
        let places: Vec<_> = buffers.iter_mut().map(DeviceVec::as_mut_ptr).collect();
        let upload = |number: usize, items: &[T]| {
            Transfer::new(Direction::ToDevice, places[number % DEPTH], items.as_ptr(), items.len())
        };
        thread::scope(|scope| {
            let (carrier, mut ahead) = (Carrier::start(scope, self), host.chunks(chunk_len).enumerate());
            // SAFETY: each buffer is idle when it is sent for, and is not used until it has arrived.
            let mut send_next = || ahead.next().map(|(number, items)| unsafe { carrier.send(upload(number, items)) });
            (0..DEPTH).for_each(|_| _ = send_next());
            for (number, (first, items)) in chunks().enumerate() {
                carrier.wait()?;
                // SAFETY: the items have arrived, and stay until the wait below.
                each(first, unsafe { lend(self, places[number % DEPTH], items.len()) }.0)?;
                self.wait_for_chunk()?;
                send_next();
            }
            Ok(())
        })
    }

    /// Like [`for_each_chunk`](Self::for_each_chunk), and the closure also fills the same chunk of an equally long output.
    /// That is on its way back while the next is worked on, so its memory is that of four chunks.
    ///
    /// An item that the closure does not write becomes a copy of the one that `output` had first in that chunk. After an
    /// error the chunks before it are done, and the others unchanged.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut halves = [0.0; 5];
    /// device.map_chunks(&[1, 2, 3, 4, 5], &mut halves, 2, |_, chunk, out| {
    ///     chunk.iter().map(|v| v as f32 / 2.0).write_to(out).map(drop)
    /// })?;
    /// assert_eq!(halves, [0.5, 1.0, 1.5, 2.0, 2.5]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn map_chunks<T: Element, U: Element>(
        &self,
        input: &[T],
        output: &mut [U],
        chunk_len: usize,
        mut each: impl FnMut(usize, DeviceSlice<'_, T>, DeviceSliceMut<'_, U>) -> Result<()>,
    ) -> Result<()> {
        Error::unless_equal(input.len(), output.len())?;
        let mut buffers = self.chunk_buffers::<U>(output.len(), chunk_len.max(1))?;
        let mut outputs = output.chunks_mut(chunk_len.max(1)).enumerate();
        thread::scope(|scope| {
            let (carrier, mut on_their_way) = (Carrier::start(scope, self), 0);
            let outcome = self.for_each_chunk(input, chunk_len, |first, chunk| {
                let (number, host) = outputs.next().expect("the lengths are equal");
                if on_their_way == DEPTH {
                    on_their_way -= 1;
                    carrier.wait()?;
                }
                let buffer = &mut buffers[number % DEPTH];
                buffer.clear();
                buffer.resize(host.len(), host[0])?;
                each(first, chunk, buffer.as_mut_slice())?;
                self.wait_for_chunk()?;
                // SAFETY: no work is queued, and neither side is used again until the copy has arrived.
                unsafe {
                    carrier.send(Transfer::new(Direction::ToHost, host.as_mut_ptr(), buffer.as_ptr(), host.len()))
                };
                on_their_way += 1;
                Ok(())
            });
            (0..on_their_way).map(|_| carrier.wait()).fold(outcome, Result::and)
        })
    }

    /// Buffers that no queued work uses, though they come from the pool.
    fn chunk_buffers<T: Element>(&self, len: usize, chunk_len: usize) -> Result<Vec<DeviceVec<T>>> {
        let buffers =
            (0..len.div_ceil(chunk_len).min(DEPTH)).map(|_| DeviceVec::with_capacity(self, len.min(chunk_len)));
        let buffers = buffers.collect::<Result<_>>()?;
        self.wait_for_chunk().map(|()| buffers)
    }

    fn wait_for_chunk(&self) -> Result<()> {
        Call::on(self, |call| call.synchronize("the work on a chunk"))
    }
}

/// # Safety
/// The items are valid memory of the device for `'a`, and are only read through the result.
unsafe fn lend<'a, T>(device: &'a Device, start: *const T, len: usize) -> DeviceSliceMut<'a, T> {
    // SAFETY: the caller's promise.
    let raw = unsafe { impel_kernels::source::Slice::new(start.cast_mut(), len) };
    DeviceSliceMut(DeviceSlice { device, raw, promise: None })
}

/// A thread that makes copies in order, beside the device's queue. It ends when this is dropped.
struct Carrier {
    orders: Sender<Transfer>,
    receipts: Receiver<Result<()>>,
}

impl Carrier {
    fn start<'s>(scope: &'s Scope<'s, '_>, device: &'s Device) -> Self {
        let ((orders, inbox), (outbox, receipts)) = (channel(), channel());
        scope.spawn(move || {
            // SAFETY: the promise made to `send`.
            inbox.into_iter().try_for_each(|transfer| outbox.send(unsafe { device.backend().transfer_aside(transfer) }))
        });
        Self { orders, receipts }
    }

    /// # Safety
    /// The contract of `transfer_aside` holds until the copy has been [waited for](Self::wait), or the scope has ended.
    unsafe fn send(&self, transfer: Transfer) {
        self.orders.send(transfer).expect("a copy does not panic");
    }

    /// Waits for the oldest copy.
    fn wait(&self) -> Result<()> {
        self.receipts.recv().expect("a copy does not panic")
    }
}
