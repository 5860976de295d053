//! Numbers and truth values.

use super::{Value, bitmap, private::Sealed};
use crate::{
    Device, DeviceVec, Element, Result,
    iter::{CollectOps, Context, IndexedDeviceIterator},
};
use arrow_array::{ArrayRef, cast::AsArray};
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_data::ArrayDataBuilder;
use arrow_schema::{
    DECIMAL128_MAX_PRECISION, DataType, IntervalUnit,
    TimeUnit::{Microsecond, Millisecond, Nanosecond, Second},
};

/// A [`Number`] or `bool`, of which a pipeline can [make an array](super::ArrowOps::collect_array).
pub trait Scalar: Element + Default + for<'a> Value<Item<'a> = Self> {
    /// Not public API.
    #[doc(hidden)]
    fn store(values: DeviceVec<Self>) -> Result<Self::Stored>;
}

/// A [`Value`] that lies in an array as it does in a [`DeviceVec`].
pub trait Number: Scalar + Value<Stored = DeviceVec<Self>> {}

/// Copies slices to one buffer, in one transfer.
pub(super) fn upload_joined<T: Element>(device: &Device, parts: &[&[T]]) -> Result<DeviceVec<T>> {
    match parts {
        [only] => device.upload(only),
        _ => device.upload(&parts.concat()),
    }
}

macro_rules! numbers {
    ($($type:ty: $plain:expr, $fitting:pat,)*) => {$(
        impl Sealed for $type {}
        impl Number for $type {}

        impl Scalar for $type {
            fn store(values: DeviceVec<Self>) -> Result<DeviceVec<Self>> {
                Ok(values)
            }
        }

        impl Value for $type {
            type Item<'a> = Self;
            type Stored = DeviceVec<Self>;
            type Buffers<'a> = &'a DeviceVec<Self>;

            fn plain_type() -> DataType {
                use DataType::*;
                $plain
            }

            fn fits(data_type: &DataType) -> bool {
                use DataType::*;
                matches!(data_type, $fitting)
            }

            fn upload(device: &Device, _: &DataType, parts: &[ArrayRef]) -> Result<Self::Stored> {
                let values = parts.iter().map(|part| part.to_data());
                let values: Vec<ScalarBuffer<Self>> =
                    values.map(|data| ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())).collect();
                upload_joined(device, &values.iter().map(AsRef::as_ref).collect::<Vec<_>>())
            }

            fn download(stored: &Self::Stored, data_type: &DataType) -> Result<ArrayDataBuilder> {
                Ok(ArrayDataBuilder::new(data_type.clone()).add_buffer(Buffer::from_vec(stored.to_vec()?)))
            }

            fn items(stored: &Self::Stored, _: usize) -> impl IndexedDeviceIterator<Item = Self> + Clone {
                stored.iter()
            }

            fn buffers(stored: &Self::Stored) -> Self::Buffers<'_> {
                stored
            }

            #[inline(always)]
            fn read<'a>(values: <Self::Buffers<'a> as Context>::Slices, index: usize) -> Self::Item<'a> {
                values[index]
            }
        }
    )*};
}

numbers! {
    u8: UInt8, UInt8,
    u16: UInt16, UInt16,
    u32: UInt32, UInt32,
    u64: UInt64, UInt64,
    i8: Int8, Int8,
    i16: Int16, Int16,
    i32: Int32, Int32 | Date32 | Time32(Second | Millisecond) | Decimal32(..) | Interval(IntervalUnit::YearMonth),
    i64: Int64, Int64 | Date64 | Time64(Microsecond | Nanosecond) | Timestamp(..) | Duration(_) | Decimal64(..),
    i128: Decimal128(DECIMAL128_MAX_PRECISION, 0), Decimal128(..),
    half::f16: Float16, Float16,
    f32: Float32, Float32,
    f64: Float64, Float64,
}

impl Sealed for bool {}

impl Scalar for bool {
    // Its kernel must be made in the crate that calls it.
    #[inline]
    fn store(values: DeviceVec<Self>) -> Result<DeviceVec<u8>> {
        values.iter().collect_bits()
    }
}

impl Value for bool {
    type Item<'a> = Self;
    type Stored = DeviceVec<u8>;
    type Buffers<'a> = &'a DeviceVec<u8>;

    fn plain_type() -> DataType {
        DataType::Boolean
    }

    fn fits(data_type: &DataType) -> bool {
        *data_type == DataType::Boolean
    }

    fn upload(device: &Device, _: &DataType, parts: &[ArrayRef]) -> Result<Self::Stored> {
        bitmap::upload(device, parts.iter().map(|part| part.as_boolean().values().clone()))
    }

    fn download(stored: &Self::Stored, data_type: &DataType) -> Result<ArrayDataBuilder> {
        Ok(ArrayDataBuilder::new(data_type.clone()).add_buffer(stored.to_vec()?.into()))
    }

    fn items(stored: &Self::Stored, len: usize) -> impl IndexedDeviceIterator<Item = Self> + Clone {
        bitmap::iter(stored, len)
    }

    fn buffers(stored: &Self::Stored) -> Self::Buffers<'_> {
        stored
    }

    #[inline(always)]
    fn read<'a>(bits: <Self::Buffers<'a> as Context>::Slices, index: usize) -> Self::Item<'a> {
        bitmap::read(bits, index)
    }
}
