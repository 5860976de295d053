//! Allocates and copies, on either kind of device.

use super::{Backend, Block, lock};
use crate::{Error, Result};
use std::{
    alloc::{self, Layout},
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
    const { assert!(align_of::<T>() <= 128, "impel takes items aligned to at most 128 bytes") };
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
        let ask = || {
            self.counters.count_allocation();
            self.driver().map_or_else(|| allocate_in_heap(bytes), |driver| driver.allocate(bytes))
        };
        let start = match ask() {
            Err(Error::OutOfMemory { .. }) => {
                self.trim();
                ask()
            }
            result => result,
        };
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

    /// Gives the pool's idle memory back to the driver.
    pub fn trim(&self) {
        let idle = lock(&self.pool).take_idle();
        for block in idle {
            // SAFETY: the block was allocated the same way, and has no owner.
            unsafe {
                match self.driver() {
                    Some(driver) => driver.free(block.start, block.bytes),
                    None => free_in_heap(block),
                }
            }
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
                Some(driver) => driver.free_host(block.start, block.bytes),
                None => free_in_heap(block),
            }
        }
    }

    /// Copies in order with the queue.
    ///
    /// # Safety
    /// Both are valid for `len` items on the sides that `route` names, and do not overlap.
    pub unsafe fn copy<T>(&self, route: Route, to: *mut T, from: *const T, len: usize) -> Result<()> {
        let (to, from, bytes) = (to.cast::<u8>(), from.cast::<u8>(), len * size_of::<T>());
        // SAFETY: the caller's promise.
        unsafe {
            let Some(driver) = self.driver().filter(|_| bytes > 0) else {
                ptr::copy_nonoverlapping(from, to, bytes);
                return Ok(());
            };
            if route != Route::WithinDevice {
                self.counters.count_wait();
            }
            match route {
                Route::ToDevice => driver.upload(to, from, bytes),
                Route::ToHost => driver.download(to, from, bytes),
                Route::WithinDevice => driver.copy(to, from, bytes),
            }
        }
    }

    /// Fills with zeros in order with the queue.
    ///
    /// # Safety
    /// `to` is device memory, valid for `bytes`, which is not 0.
    pub unsafe fn zero(&self, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.driver() {
                Some(driver) => return driver.zero(to, bytes),
                None => to.write_bytes(0, bytes),
            }
        }
        Ok(())
    }
}

/// The direction of a copy.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    ToDevice,
    ToHost,
    WithinDevice,
}
