//! Where pipelines start.

use super::{IndexedDeviceIterator, IntoDeviceIterator, read_linearly};
use crate::{Device, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Integer, Result, launch::Binding};
use impel_kernels::source::{self, Source};
use std::{fmt, marker::PhantomData};

/// The items of a buffer, by value: see [`DeviceVec::iter`].
#[derive(Clone, Copy)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Iter<'a, T>(DeviceSlice<'a, T>);

impl<'a, T> Iter<'a, T> {
    pub(crate) fn new(slice: DeviceSlice<'a, T>) -> Self {
        Self(slice)
    }
}

read_linearly!(['a, T: Element] Iter<'a, T> => T, use<'a, T>);

impl<'a, T: Element> IndexedDeviceIterator for Iter<'a, T> {
    fn source(self, binding: &mut Binding) -> Result<impl Source<Item = T> + use<'a, T>> {
        binding.slice(self.0)
    }
}

impl<T> fmt::Debug for Iter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iter").field("len", &self.0.raw.len).finish_non_exhaustive()
    }
}

/// The items of a buffer, by `&mut`: see [`DeviceVec::iter_mut`].
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct IterMut<'a, T>(DeviceSliceMut<'a, T>);

impl<'a, T> IterMut<'a, T> {
    pub(crate) fn new(slice: DeviceSliceMut<'a, T>) -> Self {
        Self(slice)
    }
}

read_linearly!(['a, T: Element] IterMut<'a, T> => &'a mut T, use<'a, T>);

impl<'a, T: Element> IndexedDeviceIterator for IterMut<'a, T> {
    fn source(self, binding: &mut Binding) -> Result<impl Source<Item = &'a mut T> + use<'a, T>> {
        Ok(source::SliceMut(binding.slice(self.0.0)?, PhantomData))
    }
}

impl<T> fmt::Debug for IterMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IterMut").field("len", &self.0.0.raw.len).finish_non_exhaustive()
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

/// The integers of a range: see [`Device::range`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Range<T> {
    device: Device,
    range: std::ops::Range<T>,
}

impl<T> Range<T> {
    pub(crate) fn new(device: &Device, range: std::ops::Range<T>) -> Self {
        Self { device: device.clone(), range }
    }
}

read_linearly!([T: Integer] Range<T> => T, use<T>);

impl<T: Integer> IndexedDeviceIterator for Range<T> {
    fn source(self, binding: &mut Binding) -> Result<impl Source<Item = T> + use<T>> {
        binding.join(&self.device)?;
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

impl<T> Repeat<T> {
    pub(crate) fn new(device: &Device, value: T, len: usize) -> Self {
        Self { device: device.clone(), value, len }
    }
}

read_linearly!([T: Element] Repeat<T> => T, use<T>);

impl<T: Element> IndexedDeviceIterator for Repeat<T> {
    fn source(self, binding: &mut Binding) -> Result<impl Source<Item = T> + use<T>> {
        binding.join(&self.device)?;
        Ok(source::Repeat { value: self.value, len: self.len })
    }
}
