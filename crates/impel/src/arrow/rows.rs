//! Strings and lists: values between offsets.

use super::{ArrayView, DeviceArray, Value, private::Sealed, scalars::upload_joined};
use crate::{
    Device, DeviceSlice, DeviceVec, Error, Result,
    iter::{Context, DeviceIterator, IndexedDeviceIterator, IndexedOps},
};
use arrow_array::{
    Array, ArrayRef, GenericListArray, GenericStringArray, LargeStringArray, OffsetSizeTrait, StringViewArray,
    cast::AsArray,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::ArrayDataBuilder;
use arrow_schema::{DataType, FieldRef};
use std::ops::Range;

/// The offsets of joined arrays. They start at 0, and a null is empty: Arrow lets it hide values, which segments would see.
struct Offsets(Vec<usize>);

impl Offsets {
    fn new() -> Self {
        Self(vec![0])
    }

    fn push(&mut self, len: usize) {
        self.0.push(self.0[self.0.len() - 1] + len);
    }

    /// Adds the rows of an array, and returns the ranges of its values that they hold.
    fn append<O: OffsetSizeTrait>(&mut self, offsets: &[O], nulls: Option<&NullBuffer>) -> Vec<Range<usize>> {
        let mut held: Vec<Range<usize>> = Vec::new();
        for (index, ends) in offsets.windows(2).enumerate() {
            let is_null = nulls.is_some_and(|nulls| nulls.is_null(index));
            let row = ends[0].as_usize()..ends[usize::from(!is_null)].as_usize();
            self.push(row.len());
            match held.last_mut() {
                Some(last) if last.end == row.start => last.end = row.end,
                _ if row.is_empty() => {}
                _ => held.push(row),
            }
        }
        held
    }

    fn append_strings<'a, O: OffsetSizeTrait>(&mut self, array: &'a GenericStringArray<O>) -> Vec<&'a [u8]> {
        self.append(array.offsets(), array.nulls()).into_iter().map(|range| &array.value_data()[range]).collect()
    }

    fn append_lists<O: OffsetSizeTrait>(&mut self, array: &GenericListArray<O>) -> Vec<ArrayRef> {
        let held = self.append(array.offsets(), array.nulls());
        held.into_iter().map(|range| array.values().slice(range.start, range.len())).collect()
    }
}

/// Starts an array of a type that has offsets.
fn download_offsets(offsets: &DeviceVec<usize>, data_type: &DataType) -> Result<ArrayDataBuilder> {
    fn narrowed<O: OffsetSizeTrait>(offsets: &[usize]) -> Option<Buffer> {
        offsets.iter().map(|&offset| O::from_usize(offset)).collect::<Option<Vec<_>>>().map(Buffer::from_vec)
    }
    let offsets = offsets.to_vec()?;
    let is_large = matches!(data_type, DataType::LargeUtf8 | DataType::LargeList(_));
    let buffer = if is_large { narrowed::<i64>(&offsets) } else { narrowed::<i32>(&offsets) }.ok_or_else(|| {
        let last = offsets[offsets.len() - 1];
        Error::invalid(format!("the offset {last} is too large for {data_type}; give `to_arrow_as` its large form"))
    })?;
    Ok(ArrayDataBuilder::new(data_type.clone()).add_buffer(buffer))
}

impl Sealed for String {}

impl Value for String {
    type Item<'a> = &'a [u8];
    type Stored = (DeviceVec<usize>, DeviceVec<u8>);
    type Buffers<'a> = (&'a DeviceVec<usize>, &'a DeviceVec<u8>);

    fn plain_type() -> DataType {
        DataType::Utf8
    }

    fn fits(data_type: &DataType) -> bool {
        data_type.is_string()
    }

    fn upload(device: &Device, data_type: &DataType, parts: &[ArrayRef]) -> Result<Self::Stored> {
        let (mut offsets, mut bytes) = (Offsets::new(), Vec::new());
        for part in parts {
            match data_type {
                DataType::Utf8 => bytes.extend(offsets.append_strings(part.as_string::<i32>())),
                DataType::LargeUtf8 => bytes.extend(offsets.append_strings(part.as_string::<i64>())),
                _ => {
                    for string in part.as_string_view().iter().map(Option::unwrap_or_default) {
                        offsets.push(string.len());
                        bytes.push(string.as_bytes());
                    }
                }
            }
        }
        Ok((device.upload(&offsets.0)?, upload_joined(device, &bytes)?))
    }

    fn download(stored @ (offsets, bytes): &Self::Stored, data_type: &DataType) -> Result<ArrayDataBuilder> {
        if *data_type != DataType::Utf8View {
            return Ok(download_offsets(offsets, data_type)?.add_buffer(bytes.to_vec()?.into()));
        }
        let large = Self::download(stored, &DataType::LargeUtf8)?.len(offsets.len() - 1).build();
        let large = LargeStringArray::from(large.map_err(|error| Error::invalid(error.to_string()))?);
        Ok(StringViewArray::from(&large).into_data().into_builder())
    }

    fn items((offsets, bytes): &Self::Stored, _: usize) -> impl IndexedDeviceIterator<Item = &[u8]> + Clone {
        offsets.iter().array_windows().with(bytes).map(|[start, end], bytes| &bytes[start..end])
    }

    fn buffers((offsets, bytes): &Self::Stored) -> Self::Buffers<'_> {
        (offsets, bytes)
    }

    #[inline(always)]
    fn read<'a>((offsets, bytes): <Self::Buffers<'a> as Context>::Slices, index: usize) -> Self::Item<'a> {
        &bytes[offsets[index]..offsets[index + 1]]
    }
}

fn field(data_type: &DataType) -> Option<&FieldRef> {
    if let DataType::List(field) | DataType::LargeList(field) = data_type { Some(field) } else { None }
}

fn value_type(list: &DataType) -> &DataType {
    field(list).expect("the type fits").data_type()
}

impl<T: Value> Sealed for Vec<T> {}

impl<T: Value> Value for Vec<T> {
    type Item<'a> = ArrayView<'a, T>;
    type Stored = (DeviceVec<usize>, DeviceArray<T>);
    type Buffers<'a> = (&'a DeviceVec<usize>, &'a DeviceArray<T>);

    fn plain_type() -> DataType {
        DataType::new_list(T::plain_type(), true)
    }

    fn fits(data_type: &DataType) -> bool {
        field(data_type).is_some_and(|field| T::fits(field.data_type()))
    }

    fn upload(device: &Device, data_type: &DataType, parts: &[ArrayRef]) -> Result<Self::Stored> {
        let (mut offsets, mut values) = (Offsets::new(), Vec::new());
        for part in parts {
            values.extend(match data_type {
                DataType::List(_) => offsets.append_lists(part.as_list::<i32>()),
                _ => offsets.append_lists(part.as_list::<i64>()),
            });
        }
        Ok((device.upload(&offsets.0)?, DeviceArray::upload(device, value_type(data_type), &values)?))
    }

    fn download((offsets, values): &Self::Stored, data_type: &DataType) -> Result<ArrayDataBuilder> {
        Ok(download_offsets(offsets, data_type)?.add_child_data(values.download(value_type(data_type))?))
    }

    fn items(
        (offsets, values): &Self::Stored,
        _: usize,
    ) -> impl IndexedDeviceIterator<Item = ArrayView<'_, T>> + Clone {
        offsets.iter().array_windows().with(values).map(|[start, end], values| values.part(start, end))
    }

    fn buffers((offsets, values): &Self::Stored) -> Self::Buffers<'_> {
        (offsets, values)
    }

    #[inline(always)]
    fn read<'a>((offsets, values): <Self::Buffers<'a> as Context>::Slices, index: usize) -> Self::Item<'a> {
        values.part(offsets[index], offsets[index + 1])
    }
}

impl DeviceArray<String> {
    /// The bytes of all strings, one after the other.
    pub fn values(&self) -> DeviceSlice<'_, u8> {
        self.stored.1.as_slice()
    }

    /// Where each string starts in the [`values`](Self::values), and the last one ends. A null is empty.
    pub fn offsets(&self) -> DeviceSlice<'_, usize> {
        self.stored.0.as_slice()
    }
}

impl<T: Value> DeviceArray<Vec<T>> {
    /// The values of all lists, one after the other.
    ///
    /// A closure reads a list in one thread. Long or skewed lists are faster as [`segments`](crate::iter::CollectiveOps::segments):
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// use arrow_array::{ListArray, types::Int32Type};
    ///
    /// let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), Some(2)]), None, Some([None, Some(5)])]);
    /// let lists = device.upload_arrow::<Vec<i32>>(&lists)?;
    /// let sums = lists.values().iter().map(|value| value.unwrap_or(0)).segments(lists.offsets()).reduce_or(0, |a, b| a + b);
    /// assert_eq!(sums.collect()?.to_vec()?, [3, 0, 5]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn values(&self) -> &DeviceArray<T> {
        &self.stored.1
    }

    /// Where each list starts in the [`values`](Self::values), and the last one ends. A null is empty.
    pub fn offsets(&self) -> DeviceSlice<'_, usize> {
        self.stored.0.as_slice()
    }
}
