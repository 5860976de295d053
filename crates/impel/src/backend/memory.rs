//! Allocates and copies, on either kind of device.

use super::{Backend, Block, lock};
use crate::{Error, Result};
use std::{
    alloc::{self, Layout},
    mem,
    ptr::{self, NonNull},
};

fn layout(bytes: usize) -> Result<Layout> {
    Layout::from_size_align(bytes, Block::ALIGN).map_err(|_| Error::OutOfMemory { bytes })
}

/// `bytes` is not 0.
fn allocate_in_heap(bytes: usize) -> Result<NonNull<u8>> {
    // SAFETY: the size is not 0.
    NonNull::new(unsafe { alloc::alloc(layout(bytes)?) }).ok_or(Error::OutOfMemory { bytes })
}

/// # Safety
/// The block came from `allocate_in_heap`, and nothing uses it later.
unsafe fn free_in_heap(block: Block) {
    // SAFETY: the caller's promise, which includes that the layout is valid.
    unsafe { alloc::dealloc(block.start.as_ptr(), Layout::from_size_align_unchecked(block.bytes, Block::ALIGN)) }
}

/// The size of `len` items.
pub fn bytes_of<T>(len: usize) -> Result<usize> {
    impel_kernels::tuning::check_alignment::<T>();
    Layout::array::<T>(len)
        .map(|layout| layout.size())
        .map_err(|_| Error::TooLong { what: format!("the size of {len} items of {} bytes", size_of::<T>()) })
}

impl Backend {
    /// Device memory for `len` items, not initialised. It must come back through [`release`](Self::release).
    pub fn allocate<T>(&self, len: usize) -> Result<Block> {
        self.allocate_bytes(bytes_of::<T>(len)?)
    }

    fn allocate_bytes(&self, wanted: usize) -> Result<Block> {
        if wanted == 0 {
            return Ok(Block::EMPTY);
        }
        let mut pool = lock(&self.pool);
        let bytes = pool.rounded(wanted);
        if let Some(block) = pool.reuse(bytes) {
            return Ok(block);
        }
        let hoarding = pool.is_hoarding();
        drop(pool);
        if hoarding {
            self.trim();
        }
        self.allocate_new(wanted)
    }

    /// Device memory that no queued work uses. `wanted` is not 0.
    pub(super) fn allocate_new(&self, wanted: usize) -> Result<Block> {
        let bytes = lock(&self.pool).rounded(wanted);
        let start = self.with_room(|| {
            self.counters.count_allocation();
            self.driver().map_or_else(|| allocate_in_heap(bytes), |driver| driver.allocate(bytes))
        });
        let start = start.map_err(|error| match error {
            Error::OutOfMemory { .. } => Error::OutOfMemory { bytes: wanted },
            other => other,
        })?;
        let block = Block { start, bytes };
        lock(&self.pool).count_in(&block);
        Ok(block)
    }

    /// Takes a block of this back end into the pool. Queued work may still use it.
    pub fn release(&self, block: Block) {
        if block.bytes > 0 {
            lock(&self.pool).give_back(block);
        }
    }

    /// Gives idle memory back to the driver. That waits for the queued work, so it does nothing during a capture.
    pub fn trim(&self) {
        if self.is_capturing() {
            return;
        }
        self.free_captures(|capture| capture.workspace.failed_step().is_none());
        let idle = lock(&self.pool).take_idle();
        // A launch that was held back may use one of them. If it is refused, it uses none, and later calls fail.
        _ = self.queue();
        for block in idle {
            // SAFETY: the block was allocated the same way, and has no owner.
            unsafe {
                match self.driver() {
                    Some(driver) => driver.free(block.start, block.bytes),
                    None => free_in_heap(block),
                }
            }
        }
        let (orphans, ferries) = (mem::take(&mut *lock(&self.orphans)), mem::take(&mut *lock(&self.ferries)));
        for block in orphans.into_iter().chain(ferries.into_iter().map(|ferry| ferry.staging)) {
            // SAFETY: it is host memory without an owner.
            unsafe { self.free_host(block) };
        }
    }

    /// Host memory for `len` items that the device can reach directly, not initialised.
    pub fn allocate_host<T>(&self, len: usize) -> Result<Block> {
        let bytes = bytes_of::<T>(len)?;
        if bytes == 0 {
            return Ok(Block::EMPTY);
        }
        self.counters.count_allocation();
        let start = self.driver().map_or_else(|| allocate_in_heap(bytes), |driver| driver.allocate_host(bytes))?;
        Ok(Block { start, bytes })
    }

    /// # Safety
    /// The block came from this back end's `allocate_host`, and nothing uses it later.
    pub unsafe fn free_host(&self, block: Block) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.driver() {
                _ if block.bytes == 0 => {}
                _ if self.is_capturing() => lock(&self.orphans).push(block),
                Some(driver) => driver.free_host(block.start, block.bytes),
                None => free_in_heap(block),
            }
        }
    }

    /// Queues a copy within the device.
    ///
    /// # Safety
    /// Both are valid for `len` items, and do not overlap.
    pub unsafe fn copy<T>(&self, to: *mut T, from: *const T, len: usize) -> Result<()> {
        let bytes = len * size_of::<T>();
        // SAFETY: the caller's promise.
        unsafe {
            match if bytes == 0 { None } else { self.queue()? } {
                Some(driver) => return driver.copy(to.cast(), from.cast(), bytes),
                None => ptr::copy_nonoverlapping(from, to, len),
            }
        }
        Ok(())
    }

    /// Queues a fill.
    ///
    /// # Safety
    /// `to` is device memory, valid for `len` words.
    pub unsafe fn fill(&self, to: *mut u32, word: u32, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match if len == 0 { None } else { self.queue()? } {
                Some(driver) => return driver.fill(to, word, len),
                None => std::slice::from_raw_parts_mut(to.cast(), len).fill(mem::MaybeUninit::new(word)),
            }
        }
        Ok(())
    }
}
