//! Host memory that a GPU reaches without a staging copy.

use crate::{Device, Element, Result, backend::Block};
use std::{
    fmt,
    marker::PhantomData,
    ops::{Deref, DerefMut},
    slice,
};

/// A slice in page-locked host memory: see [`Device::pinned`].
pub struct PinnedBuffer<T> {
    device: Device,
    block: Block,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Element> PinnedBuffer<T> {
    fn new(device: &Device, value: T, len: usize) -> Result<Self> {
        let block = device.backend().allocate_host::<T>(len)?;
        // SAFETY: the block is new and has room for the items.
        unsafe { slice::from_raw_parts_mut(block.start.as_ptr().cast(), len) }.fill(std::mem::MaybeUninit::new(value));
        Ok(Self { device: device.clone(), block, len, items: PhantomData })
    }
}

impl<T> Deref for PinnedBuffer<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        // SAFETY: the items are initialised, and no copy outlives the call that started it.
        unsafe { slice::from_raw_parts(self.block.start.as_ptr().cast(), self.len) }
    }
}

impl<T> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { slice::from_raw_parts_mut(self.block.start.as_ptr().cast(), self.len) }
    }
}

impl<T> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        // SAFETY: it came from there, and its owner is gone.
        unsafe { self.device.backend().free_host(std::mem::replace(&mut self.block, Block::EMPTY)) }
    }
}

impl<T: fmt::Debug> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::slice::debug_cut_short(f, self, self.len)
    }
}

impl Device {
    /// Page-locked host memory with `len` copies of a value. Copies to and from it run at the full speed of the link.
    ///
    /// ```
    /// # let device = impel::Device::cpu();
    /// let mut host = device.pinned(0u32, 3)?;
    /// device.upload(&[4, 5, 6])?.copy_to(&mut host)?;
    /// assert_eq!(*host, [4, 5, 6]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn pinned<T: Element>(&self, value: T, len: usize) -> Result<PinnedBuffer<T>> {
        PinnedBuffer::new(self, value, len)
    }
}
