//! One rank's handle to all.

use crate::{Transport, transport::Link, tuning::PIECE_BYTES};
use impel::{Device, Error, Result};
use std::{cell::Cell, fmt, marker::PhantomData, thread};

/// One rank among several that run the same program, each on a device of its own.
///
/// All ranks must make the same calls in the same order. A call that fails on one rank returns the same
/// [`Error::Rank`] on all, and the cluster still works. So do calls that differ between ranks. Once a rank has left, by
/// returning or by a panic, every call of the others fails.
///
/// It stays on the thread that made it.
pub struct Cluster {
    pub(crate) link: Link,
    rank: usize,
    size: usize,
    device: Device,
    stats: Cell<Stats>,
    pub(crate) piece_bytes: Cell<usize>,
    /// What the other ranks are told when this one leaves, if it has failed.
    pub(crate) failure: Option<String>,
    stays: PhantomData<*const ()>,
}

/// What one rank has sent to the others: see [`Cluster::stats`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// All bytes: those of items, totals and counts, and those by which the ranks agree.
    pub bytes_sent: u64,
    /// Messages, each to one rank.
    pub messages_sent: u64,
    /// Items that went from this rank's device to another's.
    pub items_sent: u64,
}

impl Cluster {
    pub(crate) fn new(link: Link, rank: usize, size: usize, device: Device) -> Self {
        let (stats, piece_bytes) = (Cell::default(), Cell::new(PIECE_BYTES));
        Self { link, rank, size, device, stats, piece_bytes, failure: None, stays: PhantomData }
    }

    /// This rank's number, from 0. The ranks' items follow each other in this order.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// This rank's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// How items travel between the ranks.
    pub fn transport(&self) -> Transport {
        self.link.transport()
    }

    /// What this rank has sent so far.
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// Cluster::on_devices([Device::cpu(), Device::cpu()], |cluster| {
    ///     cluster.range(0..100_000u64).sum()?;
    ///     assert!(cluster.stats().bytes_sent < 100 && cluster.stats().items_sent == 0);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn stats(&self) -> Stats {
        self.stats.get()
    }

    /// Sets the most bytes of items in one MPI message, from 1 to 2^31 - 1. It is 16 MiB at first. A rank stages two such
    /// pieces in host memory, however much it sends. Where ranks differ, the least counts. NCCL takes no heed of it.
    pub fn set_piece_bytes(&self, bytes: usize) -> Result<()> {
        if bytes == 0 || i32::try_from(bytes).is_err() {
            return Err(Error::invalid_argument(format!("a piece must have 1 to 2^31 - 1 bytes, but has {bytes}")));
        }
        self.piece_bytes.set(bytes);
        Ok(())
    }

    pub(crate) fn note_sent(&self, bytes: usize, messages: usize, items: usize) {
        let Stats { bytes_sent, messages_sent, items_sent } = self.stats.get();
        self.stats.set(Stats {
            bytes_sent: bytes_sent.saturating_add(bytes as u64),
            messages_sent: messages_sent.saturating_add(messages as u64),
            items_sent: items_sent.saturating_add(items as u64),
        });
    }
}

/// Waits until all ranks have left, and meanwhile answers each of their calls with an error.
impl Drop for Cluster {
    fn drop(&mut self) {
        match self.failure.take() {
            Some(failure) => self.leave(&format!("it has left the cluster after this: {failure}")),
            None if thread::panicking() => self.leave("it has left the cluster after a panic"),
            None => self.leave("it has left the cluster"),
        }
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Cluster");
        fields.field("rank", &self.rank).field("size", &self.size).field("device", &self.device);
        fields.field("transport", &self.transport()).finish_non_exhaustive()
    }
}
