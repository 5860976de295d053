//! Copies between the host and a GPU, at the speed of the link.
//!
//! One thread cannot move ordinary memory that fast, so several each take pieces through page-locked memory of their own.

use super::{Backend, Block, driver::Driver, lock};
use crate::Result;
use std::{
    ptr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

/// Which way a copy goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// A copy between the host and a device.
#[derive(Clone, Copy)]
pub struct Transfer {
    direction: Direction,
    to: *mut u8,
    from: *const u8,
    pub bytes: usize,
}

// SAFETY: whoever runs it vouches for its memory.
unsafe impl Send for Transfer {}
// SAFETY: as above.
unsafe impl Sync for Transfer {}

impl Transfer {
    pub fn new<T>(direction: Direction, to: *mut T, from: *const T, len: usize) -> Self {
        Self { direction, to: to.cast(), from: from.cast(), bytes: len * size_of::<T>() }
    }

    /// # Safety
    /// As for [`Backend::transfer`].
    unsafe fn run_on(self, queue: &dyn Driver) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.direction {
                Direction::ToDevice => queue.upload(self.to, self.from, self.bytes),
                Direction::ToHost => queue.download(self.to, self.from, self.bytes),
            }
        }
    }

    /// # Safety
    /// As for [`Backend::transfer`], and `staging` has room for it.
    unsafe fn run_through(self, queue: &dyn Driver, staging: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.direction == Direction::ToDevice {
                ptr::copy_nonoverlapping(self.from, staging, self.bytes);
                Self { from: staging, ..self }.run_on(queue)
            } else {
                Self { to: staging, ..self }.run_on(queue)?;
                ptr::copy_nonoverlapping(staging, self.to, self.bytes);
                Ok(())
            }
        }
    }

    fn piece(self, start: usize, most: usize) -> Self {
        let (to, from) = (self.to.wrapping_add(start), self.from.wrapping_add(start));
        Self { to, from, bytes: most.min(self.bytes - start), ..self }
    }
}

/// A queue beside the device's own, with page-locked memory for one piece once it needs that.
pub struct Ferry {
    queue: Arc<dyn Driver>,
    pub(super) staging: Block,
}

impl Backend {
    /// Copies after the queued work, and waits for it. Returns whether all work is done, which an empty copy does not see to.
    ///
    /// # Safety
    /// Both sides are valid, lie where the direction says, and do not overlap.
    pub unsafe fn transfer(&self, transfer: Transfer) -> Result<bool> {
        let reason = if transfer.direction == Direction::ToDevice { "an upload" } else { "a download" };
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_cpu() || transfer.bytes == 0 {
                return self.transfer_aside(transfer).map(|()| self.is_cpu());
            }
            let copy = |driver: &dyn Driver| match self.is_worth_staging(driver, transfer) {
                true => driver.synchronize().and_then(|()| self.stage(transfer)),
                false => transfer.run_on(driver),
            };
            self.wait(reason, copy).map(|_| true)
        }
    }

    /// Copies beside the queued work, and waits for the copy alone.
    ///
    /// # Safety
    /// As for `transfer`, and no queued work uses the device's side.
    pub unsafe fn transfer_aside(&self, transfer: Transfer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.driver().filter(|_| transfer.bytes > 0) {
                None => ptr::copy_nonoverlapping(transfer.from, transfer.to, transfer.bytes),
                Some(driver) if self.is_worth_staging(driver, transfer) => self.stage(transfer)?,
                Some(_) => self.with_ferry(|ferry| transfer.run_on(&*ferry.queue))?,
            }
        }
        Ok(())
    }

    fn is_worth_staging(&self, driver: &dyn Driver, Transfer { direction, to, from, bytes }: Transfer) -> bool {
        let host = if direction == Direction::ToDevice { from } else { to };
        bytes >= self.limits.staged_bytes() && !driver.is_pinned(host)
    }

    /// # Safety
    /// As for `transfer_aside`.
    unsafe fn stage(&self, transfer: Transfer) -> Result<()> {
        let (room, next) = (self.limits.staged_bytes(), AtomicUsize::new(0));
        // Each piece costs the driver some time, but a short copy needs its threads too.
        let piece = if transfer.bytes >= 4 * self.limits.staging_threads() * room { room } else { room / 2 };
        let carry = || {
            self.with_ferry(|ferry| {
                if ferry.staging.bytes == 0 {
                    ferry.staging = self.allocate_host::<u8>(room)?;
                }
                while let start = next.fetch_add(piece, Relaxed)
                    && start < transfer.bytes
                {
                    // SAFETY: the caller's promise, and the piece is this thread's.
                    unsafe { transfer.piece(start, piece).run_through(&*ferry.queue, ferry.staging.start.as_ptr()) }?;
                }
                Ok(())
            })
        };
        // Threads of its own, since rayon's may all be waiting for this copy.
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.min(self.limits.staging_threads()).min(transfer.bytes / piece);
        thread::scope(|scope| {
            let others: Vec<_> =
                (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, carry).ok()).collect();
            let own = carry();
            others.into_iter().map(|other| other.join().expect("a copy does not panic")).fold(own, Result::and)
        })
    }

    fn with_ferry(&self, carry: impl FnOnce(&mut Ferry) -> Result<()>) -> Result<()> {
        let idle = lock(&self.ferries).pop();
        let mut ferry = match (idle, &self.driver) {
            (Some(ferry), _) => ferry,
            (None, driver) => {
                Ferry { queue: driver.clone().expect("only a GPU has ferries").side_queue()?, staging: Block::EMPTY }
            }
        };
        let outcome = carry(&mut ferry);
        lock(&self.ferries).push(ferry);
        outcome
    }
}
