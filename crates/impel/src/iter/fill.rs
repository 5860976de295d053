//! The methods of buffers that run a pipeline.

use super::{CollectOps, DeviceIterator};
use crate::{BoundedVec, Device, DeviceSliceMut, DeviceVec, Element, Result, call::Call, launch};

impl Device {
    /// A buffer of `T::default()`, which is zero for numbers.
    ///
    /// ```
    /// # let device = impel::Device::cpu();
    /// assert_eq!(device.zeros::<f32>(2)?.to_vec()?, [0.0, 0.0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn zeros<T: Element + Default>(&self, len: usize) -> Result<DeviceVec<T>> {
        self.repeat(T::default(), len).collect()
    }
}

impl<T: Element> DeviceSliceMut<'_, T> {
    /// Sets every item to a value.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.device().repeat(value, self.len()).write_to(self).map(drop)
    }
}

impl<T: Element> DeviceVec<T> {
    /// Sets every item to a value.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.as_mut_slice().fill(value)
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
        self.pin_len()?;
        let more = len.saturating_sub(self.len());
        let (new, room) = (self.device().repeat(value, more), self.room_for(more)?);
        let promise = Call::run(|call| {
            let (room, feed) = (room.0.bind(call)?, new.feed(call)?);
            if more > 0 {
                call.needs_host(Self::NEW_ITEMS)?;
                launch::write(call, feed, room)?;
            }
            call.promise()
        })?;
        // SAFETY: the pass writes the new items, and no others.
        unsafe { self.set_len(len, promise) };
        Ok(())
    }
}

impl<T: Element> BoundedVec<T> {
    /// A copy on the same device, with the same capacity. It runs a pipeline, which need not wait for the length.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::with_capacity(self.device(), self.capacity())?;
        self.iter().collect_bounded(&mut copy).map(|()| copy)
    }
}

/// Panics where [`try_clone`](BoundedVec::try_clone) fails.
impl<T: Element> Clone for BoundedVec<T> {
    fn clone(&self) -> Self {
        self.try_clone().unwrap_or_else(|error| panic!("cannot clone a `BoundedVec`: {error}"))
    }
}
