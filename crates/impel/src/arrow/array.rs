//! The array that a device owns, and its way from Arrow and back.

use super::{Number, Scalar, Value, bitmap};
use crate::{
    Device, DeviceSlice, DeviceVec, Error, Result,
    iter::{CollectOps, DeviceIterator, IndexedDeviceIterator, IndexedOps, ReduceOps},
};
use arrow_array::{
    Array, ArrayRef, PrimitiveArray, make_array,
    types::{Decimal32Type, Decimal64Type, Decimal128Type, DecimalType, validate_decimal_precision_and_scale},
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use std::{any::type_name, fmt};

/// Values of which any may be null, on a device: see [`Device::upload_arrow`].
///
/// [`iter`](Self::iter) starts a pipeline, and [`with`](DeviceIterator::with) lends it to a closure as an
/// [`ArrayView`](super::ArrayView).
pub struct DeviceArray<T: Value> {
    data_type: DataType,
    len: usize,
    null_count: usize,
    /// There is one even without nulls, so that a pipeline needs one kernel for both cases.
    pub(super) validity: DeviceVec<u8>,
    pub(super) stored: T::Stored,
}

impl Device {
    /// Copies an Arrow array to the device. A type that does not hold `T`, by [the table](crate::arrow), is an error.
    ///
    /// Of a sliced array only the slice is copied.
    pub fn upload_arrow<T: Value>(&self, array: &dyn Array) -> Result<DeviceArray<T>> {
        unless_fits::<T>(array.data_type())?;
        DeviceArray::upload(self, array.data_type(), &[make_array(array.to_data())])
    }

    /// The same for a column that comes in batches, which it joins. They must be of one type.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// use arrow_array::record_batch;
    ///
    /// let batches = [record_batch!(("price", Int32, [Some(5), None]))?, record_batch!(("price", Int32, [7]))?];
    /// let prices = device.upload_arrow_batches::<i32>(batches.iter().map(|batch| &batch["price"]))?;
    /// assert_eq!(prices.iter().filter_map(|price| price).sum()?, 12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn upload_arrow_batches<T: Value>(&self, arrays: impl IntoIterator<Item: Array>) -> Result<DeviceArray<T>> {
        let parts: Vec<_> = arrays.into_iter().map(|array| make_array(array.to_data())).collect();
        let data_type = parts.first().map_or_else(T::plain_type, |first| first.data_type().clone());
        if let Some(number) = parts.iter().position(|part| !part.data_type().equals_datatype(&data_type)) {
            let other = parts[number].data_type();
            return Err(Error::invalid(format!("batch {number} is of type {other}, but batch 0 is of {data_type}")));
        }
        unless_fits::<T>(&data_type)?;
        DeviceArray::upload(self, &data_type, &parts)
    }
}

fn unless_fits<T: Value>(data_type: &DataType) -> Result<()> {
    if T::fits(data_type) {
        return Ok(());
    }
    let (value, example) = (type_name::<T>(), T::plain_type());
    Err(Error::invalid(format!("an Arrow array of {data_type} does not hold `{value}`, as one of {example} does")))
}

/// Arrow builds a decimal with any number of digits, which Parquet's writer then cuts off.
fn within_precision(data: ArrayData) -> Result<ArrayData, ArrowError> {
    fn check<D: DecimalType>(data: &ArrayData, precision: u8, scale: i8) -> Result<(), ArrowError> {
        validate_decimal_precision_and_scale::<D>(precision, scale)?;
        PrimitiveArray::<D>::from(data.clone()).validate_decimal_precision(precision)
    }
    match *data.data_type() {
        DataType::Decimal32(precision, scale) => check::<Decimal32Type>(&data, precision, scale)?,
        DataType::Decimal64(precision, scale) => check::<Decimal64Type>(&data, precision, scale)?,
        DataType::Decimal128(precision, scale) => check::<Decimal128Type>(&data, precision, scale)?,
        _ => {}
    }
    Ok(data)
}

impl<T: Value> DeviceArray<T> {
    /// Joins arrays of one type that fits.
    pub(super) fn upload(device: &Device, data_type: &DataType, parts: &[ArrayRef]) -> Result<Self> {
        let validity =
            |part: &ArrayRef| part.nulls().map_or_else(|| BooleanBuffer::new_set(part.len()), |n| n.inner().clone());
        Ok(Self {
            data_type: data_type.clone(),
            len: parts.iter().map(|part| part.len()).sum(),
            null_count: parts.iter().map(|part| part.null_count()).sum(),
            validity: bitmap::upload(device, parts.iter().map(validity))?,
            stored: T::upload(device, data_type, parts)?,
        })
    }

    /// Arrow's form of it, in a type that fits.
    pub(super) fn download(&self, data_type: &DataType) -> Result<ArrayData> {
        let validity = (self.null_count > 0).then(|| self.validity.to_vec()).transpose()?;
        let nulls = validity.map(|bits| NullBuffer::new(BooleanBuffer::new(bits.into(), 0, self.len)));
        let data = T::download(&self.stored, data_type)?.len(self.len).nulls(nulls).build();
        data.and_then(within_precision)
            .map_err(|error| Error::invalid(format!("the values make no array of {data_type}: {error}")))
    }

    /// The number of values, nulls included. It never waits.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the length is 0.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of nulls. It never waits.
    pub fn null_count(&self) -> usize {
        self.null_count
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.validity.device()
    }

    /// The type that it was uploaded from. One that was collected, or joined from no batches, has the first of `T`'s types
    /// in [the table](crate::arrow), and for `i128` `Decimal128(38, 0)`.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// Starts a pipeline over the values, with `None` for each null.
    ///
    /// A string or a list is a reference, so `map` it to an [`Element`](crate::Element) before it is stored, reduced or
    /// grouped.
    pub fn iter(&self) -> impl IndexedDeviceIterator<Item = Option<T::Item<'_>>> + Clone {
        let is_valid = bitmap::iter(&self.validity, self.len);
        T::items(&self.stored, self.len).zip(is_valid).map(|(item, is_valid)| is_valid.then_some(item))
    }

    /// Copies it to an Arrow array of its [`data_type`](Self::data_type). A decimal with too many digits for that is an error.
    pub fn to_arrow(&self) -> Result<ArrayRef> {
        self.to_arrow_as(&self.data_type)
    }

    /// The same in any type that holds `T`. No number is converted: the type says what the numbers mean.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// use arrow_array::{Array, Date32Array};
    ///
    /// let ordered = device.upload_arrow::<i32>(&Date32Array::from(vec![Some(100), None]))?;
    /// let due = ordered.iter().map(|day| Some(day? + 30)).collect_array()?.to_arrow_as(ordered.data_type())?;
    /// assert_eq!(&*due, &Date32Array::from(vec![Some(130), None]) as &dyn Array);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn to_arrow_as(&self, data_type: &DataType) -> Result<ArrayRef> {
        unless_fits::<T>(data_type)?;
        self.download(data_type).map(make_array)
    }
}

impl<T: Scalar> DeviceArray<T> {
    pub(super) fn collect(items: impl DeviceIterator<Item = Option<T>>) -> Result<Self> {
        let (values, is_valid) = items.map(|item| (item.unwrap_or_default(), item.is_some())).unzip()?;
        let (len, validity, stored) = (values.len(), is_valid.iter().collect_bits()?, T::store(values)?);
        // It is last, so that a fault of any pass before it is its error, in a batch too.
        let valid_count = validity.iter().map(|bits| bits.count_ones() as usize).sum()?;
        Ok(Self { data_type: T::plain_type(), len, null_count: len - valid_count, validity, stored })
    }
}

impl<T: Number> DeviceArray<T> {
    /// The numbers as an ordinary slice. A null is an error.
    pub fn as_slice(&self) -> Result<DeviceSlice<'_, T>> {
        if self.null_count > 0 {
            let (nulls, len) = (self.null_count, self.len);
            return Err(Error::invalid(format!("{nulls} of the {len} values are null; `iter` gives `None` for them")));
        }
        Ok(self.stored.as_slice())
    }
}

impl<T: Value> fmt::Debug for DeviceArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("DeviceArray");
        fields.field("data_type", &self.data_type).field("len", &self.len).field("null_count", &self.null_count);
        fields.finish_non_exhaustive()
    }
}
