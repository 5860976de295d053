//! Buffers on a device, and views of them.

mod atomic;
mod pinned;
mod slice;
mod vec;

pub use atomic::AtomicSlice;
pub use pinned::PinnedBuffer;
pub use slice::{DeviceSlice, DeviceSliceMut};
pub(crate) use vec::Buffer;
pub use vec::DeviceVec;

/// The methods of every buffer that can be read. `$view` is the lifetime of what they lend.
macro_rules! reading_methods {
    ($view:lifetime) => {
        /// The number of items. It never waits.
        pub fn len(&self) -> usize {
            self.as_slice().raw.len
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
            self.as_slice().raw.start
        }

        /// Starts a pipeline over the items, which it yields by value.
        pub fn iter(&self) -> $crate::iter::Iter<$view, T> {
            $crate::iter::Iter::new(self.as_slice())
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
            self.as_mut_slice().0.raw.start
        }

        /// Starts a pipeline over `&mut` of the items.
        pub fn iter_mut(&mut self) -> $crate::iter::IterMut<'_, T> {
            $crate::iter::IterMut::new(self.as_mut_slice())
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
            self.as_mut_slice().upload(host)
        }

        /// Sets every item to a value.
        pub fn fill(&mut self, value: T) -> $crate::Result<()> {
            let items = self.device().repeat(value, self.len());
            $crate::iter::CollectOps::write_to(items, self.as_mut_slice()).map(drop)
        }

        /// Lends the items to closures as atomics, through [`with`](crate::iter::DeviceIterator::with).
        pub fn as_atomic(&mut self) -> $crate::AtomicSlice<'_, T>
        where
            T: $crate::Atomic,
        {
            $crate::AtomicSlice(self.as_mut_slice().0)
        }
    };
}
use {reading_methods, writing_methods};
