//! The buffer that owns its items.

use crate::{
    Device, DeviceSlice, DeviceSliceMut, Element, Error, Result,
    backend::{Block, Route},
};
use impel_kernels::source::Slice;
use std::{fmt, marker::PhantomData};

/// Memory from a device's pool, which goes back there when dropped. Queued work may still use it then.
pub(crate) struct Buffer {
    device: Device,
    block: Block,
}

impl Buffer {
    /// Room for `len` items, not initialised.
    pub fn new<T>(device: &Device, len: usize) -> Result<Self> {
        Ok(Self { device: device.clone(), block: device.backend().allocate::<T>(len)? })
    }

    /// The first `len` items, for a kernel.
    pub fn raw<T>(&self, len: usize) -> Slice<T> {
        debug_assert!(len * size_of::<T>() <= self.block.bytes);
        Slice { start: self.block.start.as_ptr().cast(), len }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.backend().release(std::mem::replace(&mut self.block, Block::EMPTY));
    }
}

/// A growable array in the memory of a [`Device`].
///
/// It may be dropped at any time and on any thread, also while queued work still uses it.
///
/// ```
/// # use impel::prelude::*;
/// # let device = Device::cpu();
/// let mut x = device.upload(&[1, 2, 3, 4])?;
/// x.slice_mut(1..3)?.fill(0)?;
/// x.iter_mut().for_each(|v| *v += 10)?;
/// x.extend_from_slice(&[5, 6])?;
/// x.truncate(5);
/// assert_eq!(x.to_vec()?, [11, 10, 10, 14, 5]);
/// assert_eq!(x.get(3)?, 14);
/// assert_eq!(x.slice(3..)?.iter().sum()?, 19);
/// # Ok::<(), impel::Error>(())
/// ```
#[doc(alias = "device_vector")]
pub struct DeviceVec<T> {
    buffer: Buffer,
    len: usize,
    capacity: usize,
    items: PhantomData<T>,
}

impl<T: Element> DeviceVec<T> {
    /// An empty buffer with room for `capacity` items.
    pub fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        Ok(Self { buffer: Buffer::new::<T>(device, capacity)?, len: 0, capacity, items: PhantomData })
    }

    super::reading_methods!('_);
    super::writing_methods!();

    /// All the items, to read.
    pub fn as_slice(&self) -> DeviceSlice<'_, T> {
        DeviceSlice { device: &self.buffer.device, raw: self.buffer.raw(self.len) }
    }

    /// All the items, to write.
    pub fn as_mut_slice(&mut self) -> DeviceSliceMut<'_, T> {
        DeviceSliceMut(self.as_slice())
    }

    /// How many items it holds before it must move.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Makes room for at least `additional` more items.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let needed = Error::add_lengths(self.len, additional)?;
        if needed > self.capacity {
            let roomy = needed.max(self.capacity.saturating_add(self.capacity / 2));
            *self = self.copy_with_capacity(roomy).or_else(|_| self.copy_with_capacity(needed))?;
        }
        Ok(())
    }

    /// Keeps at most the first `len` items, and the capacity.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Drops all items, and keeps the capacity.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Truncates, or extends with copies of a value.
    ///
    /// ```
    /// # let device = impel::Device::cpu();
    /// let mut x = device.upload(&[1, 2])?;
    /// x.resize(4, 9)?;
    /// assert_eq!(x.to_vec()?, [1, 2, 9, 9]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn resize(&mut self, len: usize, value: T) -> Result<()> {
        self.truncate(len);
        self.extend_with(len - self.len, |mut new| new.fill(value))
    }

    /// Appends items from the host.
    pub fn extend_from_slice(&mut self, host: &[T]) -> Result<()> {
        self.extend_with(host.len(), |new| new.upload(host))
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        self.copy_with_capacity(self.len)
    }

    fn copy_with_capacity(&self, capacity: usize) -> Result<Self> {
        let mut copy = Self::with_capacity(self.device(), capacity)?;
        copy.append(self)?;
        Ok(copy)
    }

    /// Appends the items of a buffer on the same device.
    pub(crate) fn append(&mut self, other: &Self) -> Result<()> {
        self.extend_with(other.len, |mut new| {
            // SAFETY: both are that long, and one is borrowed to write.
            unsafe { other.device().backend().copy(Route::WithinDevice, new.as_mut_ptr(), other.as_ptr(), other.len) }
        })
    }

    /// Appends `count` items, which `write` fills without reading them.
    fn extend_with(&mut self, count: usize, write: impl FnOnce(DeviceSliceMut<'_, T>) -> Result<()>) -> Result<()> {
        self.reserve(count)?;
        let raw = Slice { start: self.as_mut_ptr().wrapping_add(self.len), len: count };
        write(DeviceSliceMut(DeviceSlice { device: self.device(), raw }))?;
        self.len += count;
        Ok(())
    }

    /// The whole capacity, for a kernel to write.
    pub(crate) fn room(&mut self) -> Slice<T> {
        self.buffer.raw(self.capacity)
    }

    /// # Safety
    /// The first `len` items are initialised once the queued work is done.
    pub(crate) unsafe fn set_len(&mut self, len: usize) {
        assert!(len <= self.capacity);
        self.len = len;
    }
}

/// Panics where [`try_clone`](DeviceVec::try_clone) fails.
impl<T: Element> Clone for DeviceVec<T> {
    fn clone(&self) -> Self {
        self.try_clone().unwrap_or_else(|error| panic!("cannot clone a `DeviceVec`: {error}"))
    }
}

/// Shows the first 16 items, which it waits for.
impl<T: Element + fmt::Debug> fmt::Debug for DeviceVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}
