//! What a device has done so far.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a device has done since it was opened: see [`Device::stats`](crate::Device::stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Kernels launched.
    pub launches: u64,
    /// Allocations that the pool could not serve from memory that it held.
    pub driver_allocations: u64,
    /// How often the host waited for a GPU. Always 0 for the CPU.
    pub host_waits: u64,
    /// The most bytes that buffers and scratch memory took at one time.
    pub peak_bytes: usize,
}

#[derive(Default)]
pub struct Counters {
    launches: AtomicU64,
    driver_allocations: AtomicU64,
    host_waits: AtomicU64,
}

impl Counters {
    pub fn count_launch(&self) {
        self.launches.fetch_add(1, Relaxed);
    }

    pub fn count_allocation(&self) {
        self.driver_allocations.fetch_add(1, Relaxed);
    }

    pub fn count_wait(&self) {
        self.host_waits.fetch_add(1, Relaxed);
    }

    pub fn read(&self, peak_bytes: usize) -> Stats {
        Stats {
            launches: self.launches.load(Relaxed),
            driver_allocations: self.driver_allocations.load(Relaxed),
            host_waits: self.host_waits.load(Relaxed),
            peak_bytes,
        }
    }
}
