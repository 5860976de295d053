//! Buffers on a device, and views of them.

mod atomic;
mod bounded;
mod map;
mod pinned;
mod slice;
mod undo;
mod vec;

pub use atomic::AtomicSlice;
pub use bounded::BoundedVec;
pub use map::{DeviceMap, DeviceMultiMap, MapView, MultiMapView};
pub use pinned::PinnedBuffer;
pub use slice::{DeviceSlice, DeviceSliceMut};
pub use vec::DeviceVec;

/// The methods of every buffer that can be read. `$view` is the lifetime of what they lend.
macro_rules! reading_methods {
    ($view:lifetime) => {
        /// The number of items. It never waits.
        pub fn len(&self) -> usize {
            self.as_slice().raw.len()
        }

        /// Whether there are no items.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The device that holds the items.
        pub fn device(&self) -> &$view $crate::Device {
            self.as_slice().device
        }

        /// The address of the first item on the device, for other GPU code.
        pub fn as_ptr(&self) -> *const T {
            self.as_slice().raw.start()
        }

        /// A part of the items, at any offset. A range that does not fit is an error.
        pub fn slice(&self, range: impl std::ops::RangeBounds<usize>) -> $crate::Result<$crate::DeviceSlice<$view, T>> {
            self.as_slice().narrow(range)
        }

        /// Copies one item to the host. An index out of range is an error.
        pub fn get(&self, index: usize) -> $crate::Result<T> {
            self.as_slice().download_one(index)
        }

        /// Copies the items to the host.
        pub fn to_vec(&self) -> $crate::Result<Vec<T>> {
            self.as_slice().download_new()
        }

        /// Copies the items to a new buffer on any device, and waits for that unless it is their own.
        ///
        /// ```
        /// # use impel::prelude::*;
        /// let (first, second) = (Device::cpu(), Device::cpu());
        /// let copy = first.upload(&[1, 2])?.to_device(&second)?;
        /// assert_eq!((copy.device(), copy.to_vec()?), (&second, vec![1, 2]));
        /// # Ok::<(), impel::Error>(())
        /// ```
        #[doc(alias = "cudaMemcpyPeer")]
        pub fn to_device(&self, device: &$crate::Device) -> $crate::Result<$crate::DeviceVec<T>> {
            $crate::DeviceVec::copy_of(self.as_slice(), device)
        }

        /// Copies the items into host memory of the same length.
        pub fn copy_to(&self, host: &mut [T]) -> $crate::Result<()> {
            self.as_slice().download(host)
        }
    };
}

/// The methods of every buffer that can be written.
macro_rules! writing_methods {
    () => {
        /// The address of the first item on the device, for other GPU code that writes it.
        pub fn as_mut_ptr(&mut self) -> *mut T {
            self.as_mut_slice().0.raw.start()
        }

        /// A part of the items to write, at any offset. A range that does not fit is an error.
        pub fn slice_mut(
            &mut self,
            range: impl std::ops::RangeBounds<usize>,
        ) -> $crate::Result<$crate::DeviceSliceMut<'_, T>> {
            self.as_mut_slice().0.narrow(range).map($crate::DeviceSliceMut)
        }

        /// The items before `middle` and those from it on, to write both at once.
        pub fn split_at_mut(
            &mut self,
            middle: usize,
        ) -> $crate::Result<($crate::DeviceSliceMut<'_, T>, $crate::DeviceSliceMut<'_, T>)> {
            let whole = self.as_mut_slice().0;
            Ok(($crate::DeviceSliceMut(whole.narrow(..middle)?), $crate::DeviceSliceMut(whole.narrow(middle..)?)))
        }

        /// Overwrites the items with as many from the host. To copy within the device, use
        /// [`write_to`](crate::iter::CollectOps::write_to).
        pub fn copy_from(&mut self, host: &[T]) -> $crate::Result<()> {
            self.as_mut_slice().upload(host, true)
        }

        /// Overwrites the items with as many from a buffer on any device, and waits for that.
        ///
        /// ```
        /// # use impel::prelude::*;
        /// let (part, mut whole) = (Device::cpu().upload(&[1, 2])?, Device::cpu().zeros::<i32>(3)?);
        /// whole.slice_mut(1..)?.copy_from_device(&part)?;
        /// assert_eq!(whole.to_vec()?, [0, 1, 2]);
        /// # Ok::<(), impel::Error>(())
        /// ```
        pub fn copy_from_device<'from>(
            &mut self,
            items: impl Into<$crate::DeviceSlice<'from, T>>,
        ) -> $crate::Result<()> {
            self.as_mut_slice().fetch(items.into())
        }

        /// Lends the items to closures as atomics, through [`with`](crate::iter::DeviceIterator::with).
        pub fn as_atomic(&mut self) -> $crate::AtomicSlice<'_, T>
        where
            T: $crate::AtomicElement,
        {
            $crate::AtomicSlice(self.as_mut_slice().0)
        }
    };
}
use {reading_methods, writing_methods};
