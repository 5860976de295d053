//! Buffers that are changed together, row by row.

use crate::{DeviceSliceMut, DeviceVec, Element, Error, Result, launch::Binding};
use impel_kernels::{
    for_each_tuple,
    sort::Rows,
    source::{Slice, Source},
};

/// One mutable buffer, or a tuple of equally long ones, whose rows are then tuples.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be changed in place",
    note = "that takes a `DeviceVec`, a `slice_mut`, or a tuple such as `(&mut a, &mut b)`"
)]
pub trait Columns {
    /// One row.
    type Row: Element;
    /// Not public API: the addresses, to read and to write.
    #[doc(hidden)]
    type Raw: Rows<Self::Row>;

    /// Not public API.
    #[doc(hidden)]
    fn bind(&mut self, binding: &mut Binding) -> Result<Self::Raw>;
}

/// Columns whose length can change: a `DeviceVec`, or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot become shorter",
    note = "that takes a `DeviceVec`, or a tuple such as `(&mut a, &mut b)`, and no slice"
)]
pub trait GrowableColumns: Columns {
    /// Not public API.
    #[doc(hidden)]
    fn truncate_rows(&mut self, len: usize, binding: &Binding);
}

impl<T: Element> Columns for DeviceSliceMut<'_, T> {
    type Row = T;
    type Raw = Slice<T>;

    fn bind(&mut self, binding: &mut Binding) -> Result<Slice<T>> {
        binding.slice(self.0)
    }
}

impl<T: Element> Columns for DeviceVec<T> {
    type Row = T;
    type Raw = Slice<T>;

    fn bind(&mut self, binding: &mut Binding) -> Result<Slice<T>> {
        binding.slice(self.as_slice())
    }
}

impl<T: Element> GrowableColumns for DeviceVec<T> {
    fn truncate_rows(&mut self, len: usize, _: &Binding) {
        self.truncate(len);
    }
}

impl<C: Columns> Columns for &mut C {
    type Row = C::Row;
    type Raw = C::Raw;

    fn bind(&mut self, binding: &mut Binding) -> Result<C::Raw> {
        C::bind(self, binding)
    }
}

impl<C: GrowableColumns> GrowableColumns for &mut C {
    fn truncate_rows(&mut self, len: usize, binding: &Binding) {
        C::truncate_rows(self, len, binding);
    }
}

macro_rules! tuple {
    ($(($type:ident $i:tt))*) => {
        impl<$($type: Columns),*> Columns for ($($type,)*) {
            type Row = ($($type::Row,)*);
            type Raw = ($($type::Raw,)*);

            fn bind(&mut self, binding: &mut Binding) -> Result<Self::Raw> {
                let raw = ($(self.$i.bind(binding)?,)*);
                $(Error::unless_equal(raw.0.len(), raw.$i.len())?;)*
                Ok(raw)
            }
        }

        impl<$($type: GrowableColumns),*> GrowableColumns for ($($type,)*) {
            fn truncate_rows(&mut self, len: usize, binding: &Binding) {
                $(self.$i.truncate_rows(len, binding);)*
            }
        }
    };
}
for_each_tuple!(tuple);
