//! Which accesses of a block happen before which others. Only barriers order two of its threads.

use crate::LANES;

/// When a thread made an access, by its block's clock.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp {
    pub thread: u32,
    pub time: u32,
}

impl Stamp {
    pub fn warp(self) -> usize {
        self.thread as usize / LANES
    }
}

/// The part of a block's past that happens before one point in one thread.
#[derive(Clone, Copy)]
pub struct View {
    pub now: Stamp,
    warp_synced: u32,
    block_synced: u32,
}

impl View {
    /// Whether the access happens before this point.
    pub fn covers(self, access: Stamp) -> bool {
        self.covers_warp(access) || (access.thread == self.now.thread && access.time <= self.now.time)
    }

    /// Whether it would, had any lane of its warp made it.
    pub fn covers_warp(self, access: Stamp) -> bool {
        self.covers_block(access) || (access.warp() == self.now.warp() && access.time < self.warp_synced)
    }

    /// Whether it would, had any thread of the block made it.
    pub fn covers_block(self, access: Stamp) -> bool {
        access.time < self.block_synced
    }
}

/// A block's time, which moves on at each barrier and fence. Time 0 is before everything.
pub struct Clock {
    now: u32,
    warp_synced: Vec<u32>,
    block_synced: u32,
}

impl Clock {
    pub fn new(warps: usize) -> Self {
        Self { now: 1, warp_synced: vec![0; warps], block_synced: 1 }
    }

    pub fn tick(&mut self) -> u32 {
        self.now += 1;
        self.now
    }

    pub fn sync_warp(&mut self, warp: usize) {
        self.warp_synced[warp] = self.tick();
    }

    pub fn sync_block(&mut self) {
        self.block_synced = self.tick();
    }

    pub fn view(&self, thread: usize) -> View {
        View {
            now: Stamp { thread: thread as u32, time: self.now },
            warp_synced: self.warp_synced[thread / LANES],
            block_synced: self.block_synced,
        }
    }
}

/// Names an access in a message.
pub fn access_name(write: bool) -> &'static str {
    if write { "write" } else { "read" }
}
