//! Arrays that `arrow` and `parquet` have written, against what those crates read from them.

use arrow_array::{
    builder::{ListBuilder, StringBuilder},
    cast::AsArray,
    types::{Float32Type, Int32Type, Int64Type},
    *,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use arrow_select::concat::concat;
use impel::{Error, Result, arrow::Value, prelude::*};
use impel_tests::{Target, assert_same, everywhere, h, reason};
use parquet::{
    arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReader},
    file::properties::WriterProperties,
};
use std::{collections::BTreeMap, sync::Arc};

impel::kernels!();

const LEN: usize = 2500;

/// A quarter are null.
fn nullable<T>(len: usize, value: impl Fn(usize) -> T) -> impl Iterator<Item = Option<T>> {
    (0..len).map(move |i| (h(i) >> 30 != 0).then(|| value(i)))
}

/// Some are empty, and some too long to lie inside a view.
fn word(i: usize) -> String {
    ["", "a", "żółw", "\0\n", "longer than twelve bytes"][h(i + 1) as usize % 5].repeat(i % 3)
}

fn numbers(i: usize) -> Vec<Option<i32>> {
    nullable(h(i + 2) as usize % 7, |j| (i * j) as i32 - 900).collect()
}

fn lists_of_words() -> ListArray {
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend(nullable(LEN, |i| nullable(i % 5, move |j| word(i + j))));
    lists.finish()
}

/// The array with more nulls, which keep what they hide.
fn masked(array: &dyn Array, is_valid: impl Fn(usize) -> bool) -> ArrayRef {
    let nulls = NullBuffer::from_iter((0..array.len()).map(|i| array.is_valid(i) && is_valid(i)));
    make_array(array.to_data().into_builder().nulls(Some(nulls)).build().unwrap())
}

fn through_parquet(array: &ArrayRef) -> Vec<ArrayRef> {
    let (batch, file) = (RecordBatch::try_from_iter([("x", array.clone())]).unwrap(), tempfile::tempfile().unwrap());
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(1001)).build();
    let mut writer = ArrowWriter::try_new(&file, batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    ParquetRecordBatchReader::try_new(file, 333).unwrap().map(|batch| batch.unwrap().column(0).clone()).collect()
}

/// Checks the way back of each form that a column takes, and then `check`s it beside Arrow's own joining of the batches.
fn in_each_form<T: Value>(
    device: &Target,
    array: impl Array + 'static,
    check: impl Fn(&DeviceArray<T>, &ArrayRef) -> Result<()>,
) -> Result<()> {
    let array: ArrayRef = Arc::new(array);
    let (len, nulls) = (array.len(), |len| new_null_array(array.data_type(), len));
    let hiding = masked(&array, |i| i % 3 != 1);
    let forms = [
        vec![array.clone()],
        vec![new_empty_array(array.data_type())],
        vec![array.slice(len - 1, 0)],
        vec![nulls(77)],
        vec![masked(&array, |_| false)],
        vec![array.slice(3, 1)],
        vec![array.slice(13, len - 20).slice(6, 1027)],
        vec![hiding.slice(5, len - 9)],
        vec![array.slice(1, 6), nulls(0), hiding.slice(67, 131), nulls(3), array.slice(0, 64), array.slice(9, 1000)],
        through_parquet(&array),
    ];
    for batches in device.share(forms) {
        let joined = concat(&batches.iter().map(AsRef::as_ref).collect::<Vec<_>>()).unwrap();
        let found = match &batches[..] {
            [only] => device.upload_arrow::<T>(only)?,
            _ => device.upload_arrow_batches(&batches)?,
        };
        assert_eq!((found.len(), found.null_count()), (joined.len(), joined.null_count()));
        let back = found.to_arrow()?;
        back.to_data().validate_full().unwrap();
        assert_eq!(&back, &joined);
        check(&found, &joined)?;
    }
    Ok(())
}

#[test]
fn numbers_are_options() {
    everywhere(|device| {
        in_each_form::<i64>(device, Int64Array::from_iter(nullable(LEN, |i| h(i).into())), |x, host| {
            let expected = host.as_primitive::<Int64Type>();
            assert_eq!(&x.iter().collect_array()?.to_arrow()?, host);
            let backwards = device.range(0..x.len()).rev().with(x).map(|i, x| x.value(i)).collect()?;
            assert_same(&backwards.to_vec()?, expected.iter().rev());
            let odd = x.iter().filter(|value| value.is_none_or(|value| value % 2 != 0)).collect_array()?.to_arrow()?;
            let kept = expected.iter().filter(|value| value.is_none_or(|value| value % 2 != 0));
            assert_eq!(odd.as_primitive(), &Int64Array::from_iter(kept));
            Ok(())
        })
    });
}

#[test]
fn booleans_are_options() {
    everywhere(|device| {
        in_each_form::<bool>(device, BooleanArray::from_iter(nullable(LEN, |i| h(i) & 64 != 0)), |x, host| {
            let by_index = device.range(0..x.len()).with(x).map(|i, x| x.value(i));
            let both = x.iter().zip(by_index).map(|(first, second)| first.filter(|_| first == second));
            assert_eq!(&both.collect_array()?.to_arrow()?, host);
            Ok(())
        })
    });
}

#[test]
fn every_number_keeps_its_type_and_bits() {
    fn check<T: Value>(device: &Target, width: usize, types: &[DataType]) -> Result<()> {
        for data_type in types {
            // A decimal must keep within its digits.
            let word = |i| if data_type.is_decimal() && (i + 1) % (width / 4) == 0 { h(i) >> 6 } else { h(i) };
            let bytes = arrow_buffer::Buffer::from_iter((0..LEN * width / 4).map(word));
            let data = new_null_array(data_type, LEN).to_data().into_builder().nulls(None).buffers(vec![bytes]);
            let array = masked(&make_array(data.build().unwrap()), |i| i % 7 != 0).slice(11, 99);
            assert_eq!(&device.upload_arrow::<T>(&array)?.to_arrow()?, &array);
        }
        Ok(())
    }
    everywhere(|device| {
        use {DataType::*, TimeUnit::*};
        check::<u8>(device, 1, &[UInt8])?;
        check::<i8>(device, 1, &[Int8])?;
        check::<u16>(device, 2, &[UInt16])?;
        check::<i16>(device, 2, &[Int16])?;
        check::<half::f16>(device, 2, &[Float16])?;
        check::<u32>(device, 4, &[UInt32])?;
        check::<i32>(device, 4, &[Int32, Date32, Time32(Second), Decimal32(9, 2), Interval(IntervalUnit::YearMonth)])?;
        check::<f32>(device, 4, &[Float32])?;
        check::<u64>(device, 8, &[UInt64])?;
        let zoned = Timestamp(Microsecond, Some("+01:00".into()));
        check::<i64>(device, 8, &[Int64, Date64, Time64(Nanosecond), zoned, Duration(Second), Decimal64(18, 3)])?;
        check::<f64>(device, 8, &[Float64])?;
        check::<i128>(device, 16, &[Decimal128(38, 5)])
    });
}

fn digest(bytes: &[u8]) -> u32 {
    bytes.iter().fold(1, |digest, &byte| digest.wrapping_mul(31).wrapping_add(byte.into()))
}

#[test]
fn a_closure_reads_strings_as_bytes() {
    fn check(x: &DeviceArray<String>, expected: Vec<Option<&str>>) -> Result<()> {
        let expected = || expected.iter().map(|string| string.map(str::as_bytes));
        assert_same(&x.iter().map(|bytes| bytes.map(digest)).collect()?.to_vec()?, expected().map(|s| s.map(digest)));
        let is_wanted = |bytes: &&[u8]| *bytes == b"aa" || bytes.ends_with("łw".as_bytes());
        let wanted = x.iter().filter_map(|bytes| bytes).filter(is_wanted).map(digest).collect()?;
        assert_same(&wanted.to_vec()?, expected().flatten().filter(is_wanted).map(digest));
        assert_same(&x.values().to_vec()?, expected().flatten().flatten().copied());
        assert_eq!(x.offsets().get(x.len())?, x.values().len());
        Ok(())
    }
    everywhere(|device| {
        let words = || nullable(LEN, word);
        in_each_form(device, StringArray::from_iter(words()), |x, y| check(x, y.as_string::<i32>().iter().collect()))?;
        let large = LargeStringArray::from_iter(words());
        in_each_form(device, large, |x, y| check(x, y.as_string::<i64>().iter().collect()))?;
        in_each_form(device, StringViewArray::from_iter(words()), |x, y| check(x, y.as_string_view().iter().collect()))
    });
}

#[test]
fn lists_are_views_and_segments() {
    fn check<O: OffsetSizeTrait>(x: &DeviceArray<Vec<i32>>, host: &ArrayRef) -> Result<()> {
        let lists = || host.as_list::<O>().iter().map(|list| Some(Vec::from_iter(list?.as_primitive::<Int32Type>())));
        let ends = x.iter().map(|list| list.map(|list| (list.len(), list.iter().next_back()))).collect()?;
        assert_same(&ends.to_vec()?, lists().map(|list| list.map(|list| (list.len(), list.last().copied()))));
        let values = x.values().iter().map(|value| value.unwrap_or(0));
        let sums = values.segments(x.offsets()).reduce_or(0, |a, b| a + b).collect()?;
        assert_same(&sums.to_vec()?, lists().map(|list| list.into_iter().flatten().flatten().sum()));
        Ok(())
    }
    everywhere(|device| {
        let lists = || nullable(LEN, numbers);
        in_each_form(device, ListArray::from_iter_primitive::<Int32Type, _, _>(lists()), check::<i32>)?;
        in_each_form(device, LargeListArray::from_iter_primitive::<Int32Type, _, _>(lists()), check::<i64>)
    });
}

#[test]
fn lists_nest() {
    fn longest(lists: &dyn Array) -> Option<usize> {
        let words = lists.as_list::<i32>().iter().flatten();
        words.filter_map(|words| words.as_string::<i32>().iter().flatten().map(str::len).max()).max()
    }
    everywhere(|device| {
        let inner = Arc::new(lists_of_words());
        let field = Arc::new(Field::new_list_field(inner.data_type().clone(), true));
        let outer = ListArray::new(field, OffsetBuffer::from_lengths((0..LEN / 2).map(|i| i % 4)), inner, None);
        in_each_form::<Vec<Vec<String>>>(device, outer, |x, host| {
            let found = x.iter().map(|lists| {
                lists?.iter().flatten().filter_map(|words| words.iter().flatten().map(<[u8]>::len).max()).max()
            });
            assert_same(&found.collect()?.to_vec()?, host.as_list::<i32>().iter().map(|lists| longest(&lists?)));
            Ok(())
        })
    });
}

#[test]
fn a_null_is_a_key_like_any_other() {
    everywhere(|device| {
        let keys = Int32Array::from_iter(nullable(device.long(), |i| h(i) as i32 % 5));
        let mut expected = BTreeMap::new();
        keys.iter().for_each(|key| *expected.entry(key).or_insert(0) += 1u32);
        let keys = device.upload_arrow::<i32>(&keys)?;
        let counts = keys.iter().map(|key| (key, 1u32)).group_reduce(|a, b| a + b)?;
        assert_eq!(BTreeMap::from_iter(counts.to_vec()?), expected);
        Ok(())
    });
}

#[test]
fn another_type_is_an_error_that_names_it() {
    everywhere(|device| {
        let dictionary = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
        let fixed = DataType::new_fixed_size_list(DataType::Int32, 2, true);
        let (floats, record) = (DataType::new_list(DataType::Float32, true), DataType::Struct(Default::default()));
        for other in [DataType::UInt32, DataType::Null, DataType::Binary, dictionary, fixed, floats, record] {
            let (array, name) = (new_empty_array(&other), other.to_string());
            assert!(reason(device.upload_arrow::<i32>(&array)).contains(&name));
            assert!(reason(device.upload_arrow::<bool>(&array)).contains(&name));
            assert!(reason(device.upload_arrow::<String>(&array)).contains(&name));
            assert!(reason(device.upload_arrow::<Vec<i32>>(&array)).contains(&name));
            assert!(reason(device.upload_arrow::<i32>(&Int32Array::new_null(1))?.to_arrow_as(&other)).contains(&name));
        }
        let times = [TimeUnit::Second, TimeUnit::Millisecond].map(|unit| new_null_array(&DataType::Duration(unit), 1));
        assert_eq!(
            reason(device.upload_arrow_batches::<i64>(times)),
            "batch 1 is of type Duration(ms), but batch 0 is of Duration(s)"
        );
        Ok(())
    });
}

#[test]
fn it_goes_back_as_any_type_that_fits() {
    everywhere(|device| {
        let words = device.upload_arrow::<String>(&StringArray::from_iter(nullable(99, word)))?;
        let views = words.to_arrow_as(&DataType::Utf8View)?;
        assert_eq!(views.as_string_view(), &StringViewArray::from_iter(nullable(99, word)));

        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>(nullable(99, numbers));
        let lists = device.upload_arrow::<Vec<i32>>(&lists)?;
        let large = lists.to_arrow_as(&DataType::new_large_list(DataType::Int32, true))?;
        assert_eq!(large.as_list(), &LargeListArray::from_iter_primitive::<Int32Type, _, _>(nullable(99, numbers)));
        assert!(reason(lists.to_arrow_as(&DataType::new_list(DataType::Int32, false))).contains("null"));

        let wide = device.upload_arrow_batches::<i32>([Int32Array::from(vec![7]), Int32Array::from(vec![1000])])?;
        assert_eq!(wide.to_arrow_as(&DataType::Decimal32(4, 1))?.len(), 2);
        for unfit in [DataType::Decimal32(3, 1), DataType::Decimal32(99, 0), DataType::Time32(TimeUnit::Nanosecond)] {
            assert!(reason(wide.to_arrow_as(&unfit)).contains(&unfit.to_string()));
        }

        let none = device.upload_arrow_batches::<Vec<String>>(Vec::<ArrayRef>::new())?.to_arrow()?;
        assert_eq!(&none, &new_empty_array(&DataType::new_list(DataType::Utf8, true)));
        Ok(())
    });
}

#[test]
fn only_numbers_without_nulls_are_a_slice() {
    everywhere(|device| {
        let host = PrimitiveArray::<Float32Type>::from(vec![None, Some(1.5), Some(2.5)]);
        assert_eq!(device.upload_arrow::<f32>(&host.slice(1, 2))?.as_slice()?.to_vec()?, [1.5, 2.5]);
        assert!(reason(device.upload_arrow::<f32>(&host)?.as_slice()).starts_with("1 of the 3 values are null"));
        Ok(())
    });
}

#[test]
fn a_view_ends_with_its_list_and_stays_on_its_device() {
    everywhere(|device| {
        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1)]), Some(vec![Some(2); 2])]);
        let lists = device.upload_arrow::<Vec<i32>>(&lists)?;
        let second = |lists: &DeviceArray<Vec<i32>>, device: &Device, row| {
            device.range(row..row + 1).with(lists).map(|row, lists| lists.value(row)?.value(1)).collect()?.get(0)
        };
        assert_eq!(second(&lists, device, 1)?, Some(2));
        assert!(matches!(second(&lists, device, 0), Err(Error::Panic { .. })));
        assert!(matches!(second(&lists, device, 2), Err(Error::Panic { .. })));
        assert!(matches!(second(&lists, &device.sibling()?, 1), Err(Error::DeviceMismatch { .. })));
        Ok(())
    });
}

#[test]
#[ignore = "takes 7 GiB"]
fn batches_may_join_to_more_than_one_array_of_their_type_holds() {
    impel_tests::on_hardware(|device| {
        let batch: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(1 << 20)]));
        let strings = device.upload_arrow_batches::<String>(vec![batch; 2049])?;
        assert!(reason(strings.to_arrow()).contains("too large for Utf8"));
        let large = strings.to_arrow_as(&DataType::LargeUtf8)?;
        assert_eq!(large.as_string::<i64>().value(2048), "x".repeat(1 << 20));
        Ok(())
    });
}
