//! The buffer whose length stays on the device.

use crate::{Device, DeviceSlice, DeviceVec, Element, Result, call::Call};
use impel_kernels::source::Slice;
use std::fmt;

/// A vector of fixed capacity whose length stays on the device, so that the host need not wait to fill it or to go on
/// from it.
///
/// [`collect_bounded`](crate::iter::CollectOps::collect_bounded) fills it. The work of a pipeline over it follows its
/// length, not its capacity.
///
/// ```
/// # use impel::prelude::*;
/// # let device = Device::cpu();
/// let (mut left, mut next) = (BoundedVec::with_capacity(&device, 30)?, BoundedVec::with_capacity(&device, 30)?);
/// device.batch(|| {
///     device.range(2..30).collect_bounded(&mut left)?;
///     for prime in [2, 3, 5] {
///         left.iter().filter(move |&n| n == prime || n % prime != 0).collect_bounded(&mut next)?;
///         std::mem::swap(&mut left, &mut next);
///     }
///     Ok(())
/// })?;
/// assert_eq!(left.to_vec()?, [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]);
/// # Ok::<(), impel::Error>(())
/// ```
pub struct BoundedVec<T> {
    /// It is empty, and its capacity holds the items.
    room: DeviceVec<T>,
    /// One number.
    len: DeviceVec<usize>,
}

impl<T: Element> BoundedVec<T> {
    /// An empty vector with room for `capacity` items.
    pub fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        Call::on(device, |call| {
            call.needs_host(DeviceVec::<T>::NEW_ITEMS)?;
            let (room, mut len) = (DeviceVec::with_capacity(device, capacity)?, DeviceVec::with_capacity(device, 1)?);
            // SAFETY: it has room for a number, and zero bits are one.
            unsafe {
                device.backend().fill(len.as_mut_ptr() as *mut u32, 0, size_of::<usize>() / size_of::<u32>())?;
                len.set_len(1, None);
            }
            Ok(Self { room, len })
        })
    }

    /// The most items that it holds.
    pub fn capacity(&self) -> usize {
        self.room.capacity()
    }

    /// The device that holds the items.
    pub fn device(&self) -> &Device {
        self.room.device()
    }

    /// The number of items, which it waits for.
    pub fn len(&self) -> Result<usize> {
        self.len.get(0)
    }

    /// Whether there are no items, which it waits for.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// The items as a slice, for all that needs their number on the host. It waits for that.
    pub fn as_slice(&self) -> Result<DeviceSlice<'_, T>> {
        Ok(DeviceSlice { raw: self.room.whole().part(0..self.len()?), ..self.room.as_slice() })
    }

    /// Copies the items to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.as_slice()?.to_vec()
    }

    /// The whole capacity, and the place of the length.
    pub(crate) fn bind(&self, call: &mut Call) -> Result<(Slice<T>, Slice<usize>)> {
        Ok((self.room.whole(), self.len.as_slice().bind(call)?))
    }
}

/// Shows the first 16 items, which it waits for.
impl<T: Element + fmt::Debug> fmt::Debug for BoundedVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_slice() {
            Ok(items) => items.fmt(f),
            Err(error) => write!(f, "[items that cannot be read: {error}]"),
        }
    }
}
