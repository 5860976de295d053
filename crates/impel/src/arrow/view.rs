//! An array as a closure sees it.

use super::{DeviceArray, Value, bitmap};
use crate::{Result, call::Call, iter::Context};
use impel_kernels::{
    func::{SliceView, View},
    simt::Machine,
};
use std::fmt;

/// A [`DeviceArray`] that is lent to a closure, or the values of one list.
///
/// ```
/// # use impel::prelude::*;
/// # let device = Device::cpu();
/// let names = device.upload_arrow::<String>(&arrow_array::StringArray::from(vec![Some("b"), None, Some("a")]))?;
/// let order = device.range(0..names.len()).with(&names).sorted_by(|&i, &j, names| names.value(i).cmp(&names.value(j)))?;
/// assert_eq!(order.to_vec()?, [1, 2, 0]);
/// # Ok::<(), impel::Error>(())
/// ```
pub struct ArrayView<'a, T: Value> {
    validity: &'a [u8],
    stored: <T::Buffers<'a> as Context>::Slices,
    start: usize,
    len: usize,
}

impl<'a, T: Value> ArrayView<'a, T> {
    /// The number of values, nulls included.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the length is 0.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The value at an index, or `None` for a null. An index out of range panics.
    #[inline(always)]
    #[track_caller]
    pub fn value(&self, index: usize) -> Option<T::Item<'a>> {
        assert!(index < self.len, "the index is out of range for the array");
        let index = self.start + index;
        bitmap::read(self.validity, index).then(|| T::read(self.stored, index))
    }

    /// The values, with `None` for each null.
    #[inline(always)]
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = Option<T::Item<'a>>> + ExactSizeIterator + Clone + use<'a, T> {
        let view = *self;
        (0..self.len).map(move |index| view.value(index))
    }

    /// The values between two offsets into the whole array.
    #[inline(always)]
    pub(super) fn part(self, start: usize, end: usize) -> Self {
        Self { start, len: end - start, ..self }
    }
}

/// What a kernel makes an [`ArrayView`] from.
#[expect(unnameable_types, missing_debug_implementations)]
pub struct LentArray<'a, T: Value>(SliceView<'a, u8>, <T::Buffers<'a> as Context>::View, usize);

impl<'a, T: Value> View for LentArray<'a, T> {
    type Slices = ArrayView<'a, T>;

    #[inline(always)]
    fn slices<M: Machine>(&self) -> Self::Slices {
        ArrayView { validity: self.0.slices::<M>(), stored: self.1.slices::<M>(), start: 0, len: self.2 }
    }
}

impl<'a, T: Value> Context for &'a DeviceArray<T> {
    type Slices = ArrayView<'a, T>;
    type View = LentArray<'a, T>;

    fn view(self) -> Self::View {
        LentArray(self.validity.view(), T::buffers(&self.stored).view(), self.len())
    }

    fn bind(self, call: &mut Call) -> Result<()> {
        (&self.validity, T::buffers(&self.stored)).bind(call)
    }

    fn undone(self) -> usize {
        (&self.validity, T::buffers(&self.stored)).undone()
    }
}

/// A derive would ask that `T` is `Copy`, which `String` is not.
macro_rules! copy {
    ($($name:ident),*) => {$(
        impl<T: Value> Clone for $name<'_, T> {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }
        impl<T: Value> Copy for $name<'_, T> {}
    )*};
}
copy!(ArrayView, LentArray);

impl<T: Value> fmt::Debug for ArrayView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrayView").field("len", &self.len).finish_non_exhaustive()
    }
}
