//! The buffer that owns its items.

use super::undo::Undo;
use crate::{
    Device, DeviceSlice, DeviceSliceMut, Element, Error, Result,
    backend::{Block, Reason},
    call::{Call, Promise},
};
use impel_kernels::source::Slice;
use std::{fmt, marker::PhantomData};

/// Memory from a device's pool, which goes back there when dropped. Queued work may still use it then.
struct Buffer {
    device: Device,
    block: Block,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.backend().release(std::mem::take(&mut self.block));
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
    /// Unless `undo` says otherwise.
    len: usize,
    capacity: usize,
    undo: Option<Box<Undo>>,
    items: PhantomData<T>,
}

impl<T: Element> DeviceVec<T> {
    /// Why a graph cannot capture a call that makes a buffer longer: nothing is written until that graph is launched.
    pub(crate) const NEW_ITEMS: Reason = "the new items of a buffer (write to items that exist, or to a `BoundedVec`)";

    /// An empty buffer with room for `capacity` items.
    pub fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        let buffer = Buffer { device: device.clone(), block: device.backend().allocate::<T>(capacity)? };
        Ok(Self { buffer, len: 0, capacity, undo: None, items: PhantomData })
    }

    super::reading_methods!('_);
    super::writing_methods!();

    /// All the items, to read.
    pub fn as_slice(&self) -> DeviceSlice<'_, T> {
        let (len, promise) = self.undo.as_ref().map_or((self.len, None), |undo| undo.apply(self.len));
        DeviceSlice { device: &self.buffer.device, raw: self.whole().part(0..len), promise }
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
        self.pin_len()?;
        let needed = Error::add_lengths(self.len, additional)?;
        if needed > self.capacity {
            if self.undo.is_some() {
                // A copy would not know the lengths to go back to.
                Call::on(self.device(), |call| call.check("the faults before a vector moves"))?;
                self.settle();
            }
            let roomy = needed.max(self.capacity.saturating_add(self.capacity / 2));
            *self = self.copy_with_capacity(roomy).or_else(|_| self.copy_with_capacity(needed))?;
        }
        Ok(())
    }

    /// Keeps at most the first `len` items, and the capacity. Unlike [`resize`](Self::resize), it does so even after a fault
    /// in a [batch](Device::batch).
    pub fn truncate(&mut self, len: usize) {
        self.settle();
        self.len = self.len.min(len);
        self.undo.iter_mut().for_each(|undo| undo.forget_from(len));
    }

    /// Drops all items, and keeps the capacity. It does so even after a fault in a [batch](Device::batch).
    pub fn clear(&mut self) {
        (self.len, self.undo) = (0, None);
    }

    /// Sets the length without writing any item, for other code that fills the capacity. A length beyond that is an error.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// let mut x = DeviceVec::with_capacity(&Device::cpu(), 2)?;
    /// // SAFETY: the next line writes both items.
    /// unsafe { x.assume_len(2) }?;
    /// x.copy_from(&[7, 8])?;
    /// assert_eq!(x.to_vec()?, [7, 8]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    ///
    /// # Safety
    /// No new item is read before it has been written. After an error, or a fault in a batch, a write may not have
    /// happened.
    #[doc(alias = "set_len")]
    pub unsafe fn assume_len(&mut self, len: usize) -> Result<()> {
        if len > self.capacity {
            return Err(Error::BadRange { start: 0, end: len, len: self.capacity });
        }
        self.pin_len()?;
        Call::on(self.device(), |call| call.check_unless_captured("the faults before a vector is given a length"))?;
        // SAFETY: the caller's promise, and the old items rest on none any more.
        unsafe { self.set_len(len, None) };
        Ok(())
    }

    /// Appends items from the host.
    pub fn extend_from_slice(&mut self, host: &[T]) -> Result<()> {
        // If a batch fails, the room may hold items again.
        let is_visible = self.undo.is_some();
        self.room_for(host.len())?.upload(host, is_visible)?;
        if !host.is_empty() {
            // SAFETY: the upload has waited for the earlier items, and written the new ones.
            unsafe { self.set_len(self.len + host.len(), None) };
        }
        Ok(())
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        self.copy_with_capacity(self.len())
    }

    fn copy_with_capacity(&self, capacity: usize) -> Result<Self> {
        Call::on(self.device(), |call| {
            let mut copy = Self::with_capacity(self.device(), capacity)?;
            copy.append(call, self.as_slice())?;
            Ok(copy)
        })
    }

    /// A copy on any device.
    pub(super) fn copy_of(items: DeviceSlice<'_, T>, device: &Device) -> Result<Self> {
        let mut copy = Self::with_capacity(device, items.len())?;
        if items.device == device {
            Call::on(device, |call| copy.append(call, items))?;
        } else {
            copy.room_for(items.len())?.fetch(items)?;
            // SAFETY: the copy is done.
            unsafe { copy.set_len(items.len(), None) };
        }
        Ok(copy)
    }

    /// Queues a copy of the items to its end. It has room for them, and its own items rest on no promise.
    pub(crate) fn append(&mut self, call: &mut Call, items: DeviceSlice<'_, T>) -> Result<()> {
        let (from, len) = (items.bind(call)?, self.len);
        if from.len() > 0 {
            call.needs_host(Self::NEW_ITEMS)?;
            assert!(from.len() <= self.capacity - len);
            // SAFETY: both have room for them, and one is borrowed to write. A copy is never skipped, so the new items are
            // as valid as the old.
            unsafe {
                call.backend().copy(self.whole().start().add(len), from.start(), from.len())?;
                self.set_len(len + from.len(), items.promise.cloned());
            }
        }
        Ok(())
    }

    /// Room for `count` items after the last, which must not be read.
    pub(crate) fn room_for(&mut self, count: usize) -> Result<DeviceSliceMut<'_, T>> {
        self.reserve(count)?;
        let raw = self.whole().part(self.len..self.len + count);
        Ok(DeviceSliceMut(DeviceSlice { raw, ..self.as_slice() }))
    }

    /// The whole capacity, which may only be written through a buffer that is borrowed to write.
    pub(crate) fn whole(&self) -> Slice<T> {
        // SAFETY: the block has that room, and only the first `len` items are lent to be read.
        unsafe { Slice::new(self.buffer.block.start.as_ptr().cast(), self.capacity) }
    }

    /// Makes sure that no batch of another thread can take back the length any more.
    pub(crate) fn pin_len(&mut self) -> Result<()> {
        if self.undo.is_some() {
            Call::run(|call| self.as_slice().bind(call))?;
            self.settle();
        }
        Ok(())
    }

    /// Whether a failed batch has taken back its length.
    pub(crate) fn is_undone(&self) -> bool {
        self.undo.as_ref().is_some_and(|undo| undo.has_happened())
    }

    /// Forgets a promise whose verdict is known.
    fn settle(&mut self) {
        if let DeviceSlice { raw, promise: None, .. } = self.as_slice() {
            (self.len, self.undo) = (raw.len(), None);
        }
    }

    /// # Safety
    /// The first `len` items are initialised once the queued work is done, if the promise is kept. Otherwise those that
    /// were valid before still are.
    pub(crate) unsafe fn set_len(&mut self, len: usize, promise: Option<Promise>) {
        assert!(len <= self.capacity);
        self.settle();
        match promise {
            Some(_) if len == self.len => {}
            Some(promise) => Undo::extend(&mut self.undo, promise, self.len),
            None => self.undo = None,
        }
        self.len = len;
    }
}

impl Device {
    /// Copies items to a new buffer.
    ///
    /// ```
    /// # let device = impel::Device::cpu();
    /// let x = device.upload(&[1, 2, 3])?;
    /// assert_eq!(x.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "device_vector")]
    pub fn upload<T: Element>(&self, items: &[T]) -> Result<DeviceVec<T>> {
        let mut vec = DeviceVec::with_capacity(self, items.len())?;
        vec.extend_from_slice(items)?;
        Ok(vec)
    }
}

impl<'a, T: Element> From<&'a DeviceVec<T>> for DeviceSlice<'a, T> {
    fn from(vec: &'a DeviceVec<T>) -> Self {
        vec.as_slice()
    }
}

impl<'a, T: Element> From<&'a mut DeviceVec<T>> for DeviceSliceMut<'a, T> {
    fn from(vec: &'a mut DeviceVec<T>) -> Self {
        vec.as_mut_slice()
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
