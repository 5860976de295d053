//! Where pipelines start.

use super::{DeviceIterator, IndexedDeviceIterator, IntoDeviceIterator, adaptor::read_linearly, level::Filtered};
use crate::{BoundedVec, Device, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Integer, Result, call::Call};
use impel_kernels::{
    feed::Bounded,
    pass::Feed,
    source::{self, Source},
};
use std::fmt;

/// The items of a buffer, by value: see [`DeviceVec::iter`].
#[derive(Clone, Copy)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Iter<'a, T>(DeviceSlice<'a, T>);

read_linearly!(['a, T: Element] Iter<'a, T> => T, use<'a, T>);

impl<'a, T: Element> IndexedDeviceIterator for Iter<'a, T> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = T> + use<'a, T>> {
        self.0.bind(call)
    }
}

impl<T> fmt::Debug for Iter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iter").field("len", &self.0.raw.len()).finish_non_exhaustive()
    }
}

/// The items of a buffer, by `&mut`: see [`DeviceVec::iter_mut`].
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct IterMut<'a, T>(DeviceSliceMut<'a, T>);

read_linearly!(['a, T: Element] IterMut<'a, T> => &'a mut T, use<'a, T>);

impl<'a, T: Element> IndexedDeviceIterator for IterMut<'a, T> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = &'a mut T> + use<'a, T>> {
        // SAFETY: they are borrowed to write, and every stage that reads an item again wants a pipeline that is `Clone`.
        self.0.0.bind(call).map(|items| unsafe { source::SliceMut::new(items) })
    }
}

impl<T> fmt::Debug for IterMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IterMut").field("len", &self.0.0.raw.len()).finish_non_exhaustive()
    }
}

macro_rules! into_iter {
    ($($buffer:ty => $iter:ident<$item:ty>),*) => {$(
        impl<'a, T: Element> IntoDeviceIterator for $buffer {
            type Item = $item;
            type Iter = $iter<'a, T>;

            fn into_device_iter(self) -> Self::Iter {
                $iter(self.into())
            }
        }
    )*};
}
into_iter!(&'a DeviceVec<T> => Iter<T>, DeviceSlice<'a, T> => Iter<T>, &DeviceSlice<'a, T> => Iter<T>);
into_iter!(&'a DeviceSliceMut<'_, T> => Iter<T>, &'a mut DeviceSliceMut<'_, T> => IterMut<&'a mut T>);
into_iter!(&'a mut DeviceVec<T> => IterMut<&'a mut T>, DeviceSliceMut<'a, T> => IterMut<&'a mut T>);

macro_rules! iter_methods {
    ($($buffer:ty, $view:lifetime;)*) => {$(
        #[allow(single_use_lifetimes, clippy::extra_unused_lifetimes)]
        impl<'a, T: Element> $buffer {
            /// Starts a pipeline over the items, which it yields by value.
            pub fn iter(&self) -> Iter<$view, T> {
                Iter(self.into())
            }
        }
    )*};
}
iter_methods! {
    DeviceVec<T>, '_;
    DeviceSlice<'a, T>, 'a;
    DeviceSliceMut<'a, T>, '_;
}

macro_rules! iter_mut_methods {
    ($($buffer:ty),*) => {$(
        impl<T: Element> $buffer {
            /// Starts a pipeline over `&mut` of the items.
            pub fn iter_mut(&mut self) -> IterMut<'_, T> {
                IterMut(self.into())
            }
        }
    )*};
}
iter_mut_methods!(DeviceVec<T>, DeviceSliceMut<'_, T>);

/// The items of a bounded vector, by value: see [`BoundedVec::iter`].
#[derive(Clone, Copy)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct BoundedIter<'a, T>(&'a BoundedVec<T>);

impl<T: Element> BoundedVec<T> {
    /// Starts a pipeline over the items. As after a `filter`, their number is not known, so it cannot be zipped.
    ///
    /// `for_each`, `reduce_into`, `collect_bounded`, `histogram` and the scatters do not wait for that number. The other
    /// consumers do, also in a [batch](Device::batch), and after an `expand` all but `collect_bounded`.
    pub fn iter(&self) -> BoundedIter<'_, T> {
        BoundedIter(self)
    }
}

impl<'a, T: Element> DeviceIterator for BoundedIter<'a, T> {
    type Item = T;
    type Level = Filtered;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = T> + use<'a, T>> {
        // SAFETY: a bounded vector keeps its length true.
        self.0.bind(call).map(|(room, len)| unsafe { Bounded::new(room, len) })
    }
}

impl<'a, T: Element> IntoDeviceIterator for &'a BoundedVec<T> {
    type Item = T;
    type Iter = BoundedIter<'a, T>;

    fn into_device_iter(self) -> Self::Iter {
        self.iter()
    }
}

impl<T: Element> fmt::Debug for BoundedIter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoundedIter").field("capacity", &self.0.capacity()).finish_non_exhaustive()
    }
}

impl Device {
    /// The integers of a range, which take no memory.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(1..5u32).sum()?, 10);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("counting_iterator", "sequence", "tabulate"))]
    pub fn range<T: Integer>(&self, range: std::ops::Range<T>) -> Range<T> {
        Range { device: self.clone(), range }
    }

    /// One value `len` times, which takes no memory.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.repeat(7, 3).collect()?.to_vec()?, [7, 7, 7]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "constant_iterator")]
    pub fn repeat<T: Element>(&self, value: T, len: usize) -> Repeat<T> {
        Repeat { device: self.clone(), value, len }
    }
}

/// The integers of a range: see [`Device::range`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Range<T> {
    device: Device,
    range: std::ops::Range<T>,
}

read_linearly!([T: Integer] Range<T> => T, use<T>);

impl<T: Integer> IndexedDeviceIterator for Range<T> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = T> + use<T>> {
        call.join(&self.device)?;
        Ok(source::Counting { start: self.range.start, len: self.range.start.steps_to(self.range.end) })
    }
}

/// One value many times: see [`Device::repeat`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Repeat<T> {
    device: Device,
    value: T,
    len: usize,
}

read_linearly!([T: Element] Repeat<T> => T, use<T>);

impl<T: Element> IndexedDeviceIterator for Repeat<T> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = T> + use<T>> {
        call.join(&self.device)?;
        Ok(source::Repeat { value: self.value, len: self.len })
    }
}
