//! Arrays of Apache Arrow on a device, with the types of `arrow` 60.
//!
//! ```
//! use arrow_array::{Array, Int32Array, StringArray};
//! use impel::prelude::*;
//!
//! # let device = Device::cpu();
//! let names = device.upload_arrow::<String>(&StringArray::from(vec![Some("ada"), None, Some("alan")]))?;
//! let lengths = names.iter().map(|name| name.map(|bytes| bytes.len() as i32)).collect_array()?;
//! assert_eq!(&*lengths.to_arrow()?, &Int32Array::from(vec![Some(3), None, Some(4)]) as &dyn Array);
//! # Ok::<(), impel::Error>(())
//! ```
//!
//! | `T` of [`DeviceArray<T>`] | Arrow's types | A closure sees an `Option` of |
//! |---|---|---|
//! | Integers of 8 to 64 bits, `f16`, `f32`, `f64` | The number of that name | `T` |
//! | `i32`, too | `Date32`, `Time32`, `Decimal32`, `Interval(YearMonth)` | The stored number, in the type's unit |
//! | `i64`, too | `Date64`, `Time64`, `Timestamp`, `Duration`, `Decimal64` | The same |
//! | `i128` | `Decimal128` | The same |
//! | `bool` | `Boolean` | `bool` |
//! | `String` | `Utf8`, `LargeUtf8`, `Utf8View` | `&[u8]` |
//! | `Vec<T>`, for any `T` of this table | `List`, `LargeList` | [`ArrayView<T>`] |
#![warn(unnameable_types, missing_debug_implementations)]

mod array;
mod bitmap;
mod rows;
mod scalars;
mod view;

pub use array::DeviceArray;
pub use scalars::{Number, Scalar};
pub use view::ArrayView;

use crate::{
    Device, Result,
    iter::{Context, DeviceIterator, IndexedDeviceIterator},
};
use arrow_array::ArrayRef;
use arrow_data::ArrayDataBuilder;
use arrow_schema::DataType;

mod private {
    #[expect(unnameable_types)]
    pub trait Sealed {}
}

/// What a [`DeviceArray`] can hold: see [the table](self). No other crate can implement it.
#[diagnostic::on_unimplemented(
    message = "no Arrow array holds `{Self}` on a device",
    note = "an array holds numbers, `bool`, `String`, or a `Vec` of any of these"
)]
pub trait Value: Sized + 'static + private::Sealed {
    /// What a closure sees of a value that is not null.
    type Item<'a>: Copy;

    /// Not public API: all of an array but its validity.
    #[doc(hidden)]
    type Stored: Send + Sync;
    /// Not public API.
    #[doc(hidden)]
    type Buffers<'a>: Context;

    /// Not public API: the type of an array that does not come from Arrow.
    #[doc(hidden)]
    fn plain_type() -> DataType;
    /// Not public API: whether that type stores such values.
    #[doc(hidden)]
    fn fits(data_type: &DataType) -> bool;

    /// Not public API: joins arrays of one type that fits.
    #[doc(hidden)]
    fn upload(device: &Device, data_type: &DataType, parts: &[ArrayRef]) -> Result<Self::Stored>;
    /// Not public API: the buffers and children of an array whose type fits.
    #[doc(hidden)]
    fn download(stored: &Self::Stored, data_type: &DataType) -> Result<ArrayDataBuilder>;

    /// Not public API: every value, with any in the place of a null.
    #[doc(hidden)]
    fn items(stored: &Self::Stored, len: usize) -> impl IndexedDeviceIterator<Item = Self::Item<'_>> + Clone;
    /// Not public API.
    #[doc(hidden)]
    fn buffers(stored: &Self::Stored) -> Self::Buffers<'_>;
    /// Not public API: one of the `items`, in a closure.
    #[doc(hidden)]
    fn read<'a>(slices: <Self::Buffers<'a> as Context>::Slices, index: usize) -> Self::Item<'a>;
}

/// The consumer that makes an array.
pub trait ArrowOps: DeviceIterator {
    /// The items in a new array, in which `None` is null. It waits for the number of nulls.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let quotients = device.range(0..4u32).map(|i| 12u32.checked_div(i)).collect_array()?;
    /// assert_eq!((quotients.len(), quotients.null_count()), (4, 1));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn collect_array<T: Scalar>(self) -> Result<DeviceArray<T>>
    where
        Self: DeviceIterator<Item = Option<T>>,
    {
        DeviceArray::collect(self)
    }
}

impl<I: DeviceIterator> ArrowOps for I {}
