//! Items that NCCL takes from GPU to GPU, between the processes of an MPI job.
//!
//! NCCL waits for ever for a rank that has failed. So no call here blocks: a rank polls, and also listens for the alarm
//! that a failed one raises by MPI. It then goes on to the next round as if it were well, so that the error names the rank
//! that is not. After that round all abort the communicator, and their next exchange makes a new one.

mod api;

use super::{Mpi, Route, partners};
use crate::tuning::{EAGER_POLLING, POLLING_PAUSE};
use api::{API, Api, BYTE, Config, Handle, UniqueId};
use impel::{Device, DeviceVec, Element, Error, Result};
use std::{cell::Cell, ffi::c_int, ops::Range, ptr, thread, time::Instant};

/// The most bytes in one send, so that none depends on how a version of NCCL or its network treats 2^31.
const MOST_BYTES: usize = 1 << 30;

pub struct Nccl {
    api: &'static Api,
    /// Null on all ranks or on none, except from a failure until they have recovered.
    communicator: Cell<Handle>,
    context: Handle,
    /// It keeps the context alive.
    device: Device,
}

impl Nccl {
    /// Finds out all that a rank can by itself.
    pub fn load(device: &Device) -> Result<Self> {
        let no_gpu = || Error::invalid_argument(format!("NCCL needs a GPU, but its device is {}", device.name()));
        let context = device.cu_context().ok_or_else(no_gpu)?;
        let api = API.as_ref().map_err(Error::clone)?;
        Ok(Self { api, communicator: Cell::new(ptr::null_mut()), context, device: device.clone() })
    }

    /// What the ranks find each other by. One of them makes it.
    pub fn new_id(&self) -> Result<[u8; 128]> {
        let mut id = UniqueId([0; 128]);
        // SAFETY: it writes one id.
        self.api.check("listen for the other ranks", unsafe { (self.api.nccl.new_id)(&mut id) })?;
        Ok(id.0)
    }

    pub fn is_connected(&self) -> bool {
        !self.communicator.get().is_null()
    }

    /// Makes the communicator. If that fails on any rank, all must [`recover`](Self::recover).
    pub fn connect(&self, mpi: &Mpi, id: [u8; 128]) -> Result<()> {
        const TASK: &str = "connect the ranks";
        // NCCL allocates for itself, and cannot take what the pool keeps.
        self.device.release_unused_memory();
        self.attempt(mpi, || {
            let (size, rank, mut config) = (mpi.size as c_int, mpi.rank as c_int, Config::NON_BLOCKING);
            // SAFETY: it copies the configuration, and has written a communicator unless it fails.
            unsafe {
                let result = (self.api.nccl.connect)(self.communicator.as_ptr(), size, UniqueId(id), rank, &mut config);
                self.api.check(TASK, result)?;
                poll(mpi, || self.api.is_ready(TASK, self.communicator.get()))
            }
        })
    }

    /// Fails unless NCCL can reach the device's buffers.
    pub fn check_device(&self, device: &Device) -> Result<()> {
        if device.cu_context() == Some(self.context) {
            return Ok(());
        }
        let name = device.name();
        Err(Error::invalid_argument(format!("NCCL sends only from the cluster's GPU, but its items are on {name}")))
    }

    pub fn move_items<T: Element>(
        &self,
        mpi: &Mpi,
        items: &DeviceVec<T>,
        target: &mut DeviceVec<T>,
        route: &Route,
    ) -> (usize, Result<()>) {
        const TASK: &str = "move items";
        let steps = || partners(mpi.rank, mpi.size);
        let sends: Vec<_> = steps().flat_map(|(to, _)| messages(to, &route.sent[to], size_of::<T>())).collect();
        let receives: Vec<_> =
            steps().flat_map(|(_, from)| messages(from, &route.received[from], size_of::<T>())).collect();
        if sends.is_empty() && receives.is_empty() {
            return (0, Ok(()));
        }
        let (api, communicator) = (self.api, self.communicator.get());
        let (from, to) = (items.as_ptr().cast::<u8>(), target.as_mut_ptr().cast::<u8>());
        let stream = items.device().cu_stream().expect("the device has been checked");

        // SAFETY: the ranks are connected, and the stream is of the bound context. Each message lies in its buffer, and
        // its peer has one of the same length in the same place of their order. The buffers stay until the stream is idle,
        // or else until the ranks have recovered. The host reads none of their bytes, so padding does no harm.
        let outcome = self.attempt(mpi, || unsafe {
            let send = |(peer, bytes): &(c_int, Range<usize>)| {
                (api.nccl.send)(from.wrapping_add(bytes.start).cast(), bytes.len(), BYTE, *peer, communicator, stream)
            };
            let receive = |(peer, bytes): &(c_int, Range<usize>)| {
                (api.nccl.receive)(to.wrapping_add(bytes.start).cast(), bytes.len(), BYTE, *peer, communicator, stream)
            };
            api.check(TASK, (api.nccl.start_group)())?;
            let listed =
                sends.iter().map(send).chain(receives.iter().map(receive)).try_for_each(|call| api.check(TASK, call));
            // The group is the thread's, so it must end even after a failure.
            listed.and(api.check(TASK, (api.nccl.end_group)()))?;
            // The stream has the work only once NCCL is ready.
            poll(mpi, || Ok(api.is_ready(TASK, communicator)? && api.is_idle(stream)?))
        });
        (sends.len(), outcome)
    }

    /// Ends all that NCCL has in hand. All ranks do so together, after the round that has told them of a failure.
    pub fn recover(&self, mpi: &Mpi) {
        mpi.clear_alarms();
        self.disconnect();
    }

    /// Makes calls that the other ranks wait for.
    fn attempt(&self, mpi: &Mpi, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: the device keeps the context.
        unsafe { self.api.in_context(self.context, calls) }.inspect_err(|_| mpi.raise_alarm())
    }

    /// An abort also serves when all is well: every message has arrived by then, and it waits for no other rank.
    fn disconnect(&self) {
        let abort = || match self.communicator.replace(ptr::null_mut()) {
            communicator if communicator.is_null() => Ok(()),
            // SAFETY: this is its last use.
            communicator => self.api.check("stop", unsafe { (self.api.nccl.abort)(communicator) }),
        };
        // SAFETY: the device keeps the context. If that cannot be bound, NCCL's threads must still be stopped.
        _ = unsafe { self.api.in_context(self.context, abort) }.or_else(|_| abort());
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        self.disconnect();
    }
}

/// Waits until something is done, or another rank has failed.
fn poll(mpi: &Mpi, is_done: impl Fn() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_done()? && !mpi.hears_alarm() {
        if start.elapsed() < EAGER_POLLING { thread::yield_now() } else { thread::sleep(POLLING_PAUSE) }
    }
    Ok(())
}

/// The peer and the bytes of each message for a part. An empty part has none, on either side.
fn messages(peer: usize, part: &Range<usize>, item_bytes: usize) -> impl Iterator<Item = (c_int, Range<usize>)> {
    let (start, end) = (part.start * item_bytes, part.end * item_bytes);
    (start..end).step_by(MOST_BYTES).map(move |first| (peer as c_int, first..end.min(first + MOST_BYTES)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_cut_a_part_alike_wherever_it_lies() {
        const GIB: usize = 1 << 30;
        for first in [0, 7, 1 << 33] {
            let found = Vec::from_iter(messages(2, &(first..first + GIB - 1), 3));
            let at = 3 * first;
            assert_eq!(found, [at..at + GIB, at + GIB..at + 2 * GIB, at + 2 * GIB..at + 3 * GIB - 3].map(|at| (2, at)));
        }
        assert_eq!(messages(0, &(5..5), 4).chain(messages(0, &(0..9), 0)).count(), 0);
    }
}
