//! What carries messages and items between ranks.
//!
//! A transport has two jobs, which share nothing: to trade messages between hosts, and to move items between devices.
//! Ranks use either only once they have agreed to, so a transport checks nothing and knows no operation.

#[cfg(feature = "mpi")]
mod mpi;
#[cfg(feature = "mpi")]
mod nccl;
mod threads;

#[cfg(feature = "mpi")]
pub use mpi::Mpi;
#[cfg(feature = "mpi")]
pub use nccl::Nccl;
pub use threads::Threads;

use impel::{Device, DeviceVec, Element, Result};
use std::{fmt, ops::Range, sync::Arc};

/// How items travel between ranks: see [`Cluster::transport`](crate::Cluster::transport).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transport {
    /// The ranks are threads, and copy from each other's devices.
    Threads,
    /// The ranks are processes, and send MPI messages through host memory.
    Mpi,
    /// The ranks are processes, and NCCL takes items from GPU to GPU. Totals and counts still go by MPI.
    Nccl,
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Threads => "threads",
            Self::Mpi => "MPI",
            Self::Nccl => "NCCL",
        })
    }
}

/// Which items a rank sends to each, and where it puts those from each.
pub struct Route {
    pub sent: Vec<Range<usize>>,
    pub received: Vec<Range<usize>>,
    /// The most bytes in an MPI message, which is the same on all ranks.
    #[cfg_attr(not(feature = "mpi"), expect(dead_code))]
    pub piece_bytes: usize,
}

impl Route {
    /// Copies the part of a rank's items that is meant for this one.
    pub fn copy<T: Element>(
        &self,
        items: &DeviceVec<T>,
        part: Range<usize>,
        target: &mut DeviceVec<T>,
        from: usize,
    ) -> Result<()> {
        if part.is_empty() {
            return Ok(());
        }
        target.slice_mut(self.received[from].clone())?.copy_from_device(items.slice(part)?)
    }
}

/// One rank's end of a transport.
pub enum Link {
    Threads(Threads),
    /// NCCL, once it is there, moves the items.
    #[cfg(feature = "mpi")]
    Mpi(Mpi, Option<Nccl>),
}

impl Link {
    pub fn transport(&self) -> Transport {
        match self {
            Self::Threads(_) => Transport::Threads,
            #[cfg(feature = "mpi")]
            Self::Mpi(_, None) => Transport::Mpi,
            #[cfg(feature = "mpi")]
            Self::Mpi(_, Some(_)) => Transport::Nccl,
        }
    }

    /// Fails if it can no longer be used.
    pub fn check_open(&self) -> Result<()> {
        match self {
            Self::Threads(_) => Ok(()),
            #[cfg(feature = "mpi")]
            Self::Mpi(..) => Mpi::check_running(),
        }
    }

    /// Sends each rank its message, and returns the message from each. That of a rank which is not there is empty.
    pub fn trade(&self, messages: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        match self {
            Self::Threads(threads) => threads.trade(messages),
            #[cfg(feature = "mpi")]
            Self::Mpi(mpi, _) => mpi.trade(messages),
        }
    }

    /// Gets all that [`move_items`](Self::move_items) needs, while a rank can still refuse.
    #[cfg_attr(not(feature = "mpi"), expect(unused_variables, clippy::extra_unused_type_parameters))]
    pub fn prepare<T>(&self, device: &Device, route: &Route) -> Result<()> {
        match self {
            Self::Threads(_) => Ok(()),
            #[cfg(feature = "mpi")]
            Self::Mpi(mpi, None) => mpi.prepare(device, route, size_of::<T>()),
            #[cfg(feature = "mpi")]
            Self::Mpi(_, Some(nccl)) => nccl.check_device(device),
        }
    }

    /// Sends and receives all parts but the rank's own, and returns the number of messages. No work on the items is still
    /// queued. An error leaves no rank waiting. If any rank has one, all must [`recover`](Self::recover) before they
    /// touch the buffers or their device.
    pub fn move_items<T: Element>(
        &self,
        items: &Arc<DeviceVec<T>>,
        target: &mut DeviceVec<T>,
        route: &Route,
    ) -> (usize, Result<()>) {
        match self {
            Self::Threads(threads) => threads.move_items(items, target, route),
            #[cfg(feature = "mpi")]
            Self::Mpi(mpi, None) => mpi.move_items(items, target, route),
            #[cfg(feature = "mpi")]
            Self::Mpi(mpi, Some(nccl)) => nccl.move_items(mpi, items, target, route),
        }
    }

    /// Ends what is left of a move that has failed on some rank.
    pub fn recover(&self) {
        #[cfg(feature = "mpi")]
        if let Self::Mpi(mpi, Some(nccl)) = self {
            nccl.recover(mpi);
        }
    }
}

/// The ranks to send to and to receive from, step by step. In each step every rank has one of each, so none is crowded.
fn partners(rank: usize, size: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..size).map(move |shift| ((rank + shift) % size, (rank + size - shift) % size))
}
