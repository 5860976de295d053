//! A block's shared memory, with the history of each byte that shows a data race.

use crate::{
    memory::Bytes,
    order::{Stamp, View, access_name},
};
use fastrand::Rng;

/// Who made the reads that no later read is known to follow.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Readers {
    #[default]
    Thread,
    Warp,
    Block,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct History {
    write: Stamp,
    read: Stamp,
    readers: Readers,
}

impl History {
    /// The history after one more access, or the earlier access that it races with.
    fn after(self, view: View, write: bool) -> Result<Self, String> {
        if !view.covers(self.write) {
            return Err(format!("a write by thread {}", self.write.thread));
        }
        let follows_reads = match self.readers {
            Readers::Thread => view.covers(self.read),
            Readers::Warp => view.covers_warp(self.read),
            Readers::Block => view.covers_block(self.read),
        };
        if write {
            return match (follows_reads, self.readers) {
                (true, _) => Ok(Self { write: view.now, ..Self::default() }),
                (false, Readers::Thread) => Err(format!("a read by thread {}", self.read.thread)),
                (false, _) => Err(format!("reads by several threads, the last by thread {}", self.read.thread)),
            };
        }
        let readers = if follows_reads {
            Readers::Thread
        } else if self.readers != Readers::Block && self.read.warp() == view.now.warp() {
            Readers::Warp
        } else {
            Readers::Block
        };
        Ok(Self { write: self.write, read: view.now, readers })
    }
}

pub struct Shared {
    bytes: Bytes,
    len: usize,
    /// Reaches as far as the highest byte that was accessed.
    histories: Vec<History>,
}

impl Shared {
    pub fn new(len: usize, rng: &mut Rng) -> Self {
        Self { bytes: Bytes::new(len, rng).expect("the host is out of memory"), len, histories: Vec::new() }
    }

    pub fn start(&self) -> *mut u8 {
        self.bytes.start()
    }

    /// Makes it fresh for the next block.
    pub fn reset(&mut self, rng: &mut Rng) {
        self.bytes.scramble(rng);
        self.histories.clear();
    }

    /// The offset of an access that lies wholly inside.
    pub fn offset_of(&self, address: usize, len: usize) -> Option<usize> {
        address.checked_sub(self.start().addr()).filter(|offset| offset.saturating_add(len) <= self.len)
    }

    /// Says where a stray address is, if it is closer than any allocation is likely to be.
    pub fn describe_near(&self, address: usize) -> Option<String> {
        let offset = address.wrapping_sub(self.start().addr()) as isize;
        let near = (-256..self.len as isize + 256).contains(&offset);
        near.then(|| format!("at offset {offset} of shared memory, which has {} bytes", self.len))
    }

    pub fn access(&mut self, offset: usize, len: usize, view: View, write: bool) -> Result<(), String> {
        if self.histories.len() < offset + len {
            self.histories.resize(offset + len, History::default());
        }
        // The bytes of an item nearly always share one history.
        for run in self.histories[offset..offset + len].chunk_by_mut(|a, b| a == b) {
            let next = run[0].after(view, write).map_err(|earlier| {
                let access = access_name(write);
                format!(
                    "data race in shared memory: no barrier orders a {access} of {len} bytes at offset {offset} \
                     after {earlier}"
                )
            })?;
            run.fill(next);
        }
        Ok(())
    }
}
