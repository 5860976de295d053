//! Buffers that are changed together, row by row.

use crate::{DeviceSliceMut, DeviceVec, Element, Error, Result, call::Call};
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
    fn bind(&mut self, call: &mut Call) -> Result<Self::Raw>;
}

/// Columns whose length can change: a `DeviceVec`, or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot become shorter",
    note = "that takes a `DeviceVec`, or a tuple such as `(&mut a, &mut b)`, and no slice"
)]
pub trait GrowableColumns: Columns {
    /// Not public API.
    #[doc(hidden)]
    fn truncate_rows(&mut self, len: usize, call: &Call);
}

impl<T: Element> Columns for DeviceSliceMut<'_, T> {
    type Row = T;
    type Raw = Slice<T>;

    fn bind(&mut self, call: &mut Call) -> Result<Slice<T>> {
        self.0.bind(call)
    }
}

impl<T: Element> Columns for DeviceVec<T> {
    type Row = T;
    type Raw = Slice<T>;

    fn bind(&mut self, call: &mut Call) -> Result<Slice<T>> {
        self.as_slice().bind(call)
    }
}

impl<T: Element> GrowableColumns for DeviceVec<T> {
    fn truncate_rows(&mut self, len: usize, _: &Call) {
        self.truncate(len);
    }
}

impl<C: Columns> Columns for &mut C {
    type Row = C::Row;
    type Raw = C::Raw;

    fn bind(&mut self, call: &mut Call) -> Result<C::Raw> {
        C::bind(self, call)
    }
}

impl<C: GrowableColumns> GrowableColumns for &mut C {
    fn truncate_rows(&mut self, len: usize, call: &Call) {
        C::truncate_rows(self, len, call);
    }
}

macro_rules! tuple {
    ($(($type:ident $i:tt))*) => {
        impl<$($type: Columns),*> Columns for ($($type,)*) {
            type Row = ($($type::Row,)*);
            type Raw = ($($type::Raw,)*);

            fn bind(&mut self, call: &mut Call) -> Result<Self::Raw> {
                let raw = ($(self.$i.bind(call)?,)*);
                $(Error::unless_equal(raw.0.len(), raw.$i.len())?;)*
                Ok(raw)
            }
        }

        impl<$($type: GrowableColumns),*> GrowableColumns for ($($type,)*) {
            fn truncate_rows(&mut self, len: usize, call: &Call) {
                $(self.$i.truncate_rows(len, call);)*
            }
        }
    };
}
for_each_tuple!(tuple);
