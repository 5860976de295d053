//! Loads the tables from Parquet files, in the types that `tpchgen-cli` writes. The device narrows the columns.

use crate::tables::{Customer, Database, Order};
use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_schema::DataType;
use impel::{DeviceClosure, arrow::Value, prelude::*};
use parquet::arrow::{ProjectionMask, arrow_reader::ParquetRecordBatchReaderBuilder};
use std::{
    fs::File,
    path::{Path, PathBuf},
};

struct Table<'a> {
    device: &'a Device,
    path: PathBuf,
}

impl Table<'_> {
    /// One column, which has no nulls.
    fn read<T: Value>(&self, name: &str) -> Result<DeviceArray<T>> {
        let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(&self.path)?)?;
        let column = ProjectionMask::roots(builder.parquet_schema(), [builder.schema().index_of(name)?]);
        let reader = builder.with_projection(column).with_batch_size(1 << 16).build()?;
        let batches = reader.collect::<Result<Vec<RecordBatch>, _>>()?;
        let array = self.device.upload_arrow_batches(batches.iter().map(|batch| batch.column(0)))?;
        ensure!(array.null_count() == 0, "it has {} nulls", array.null_count());
        if let DataType::Decimal128(_, places) = *array.data_type() {
            ensure!(places == 2 || array.is_empty(), "it has {places} decimal places, not 2");
        }
        Ok(array)
    }

    fn column<T: Value, U: Element>(
        &self,
        name: &str,
        narrow: impl Fn(T::Item<'_>) -> Option<U> + DeviceClosure,
    ) -> Result<DeviceVec<U>> {
        let narrowed = |array: DeviceArray<T>| {
            Ok(array.iter().map(move |value| value.and_then(narrow).expect("a value is out of range")).collect()?)
        };
        self.read(name).and_then(narrowed).with_context(|| format!("in the column {name} of {:?}", self.path))
    }

    fn keys(&self, name: &str) -> Result<DeviceVec<u32>> {
        self.column::<i64, _>(name, |key| key.try_into().ok())
    }

    fn integers(&self, name: &str) -> Result<DeviceVec<i32>> {
        self.column::<i32, _>(name, Some)
    }

    fn hundredths(&self, name: &str) -> Result<DeviceVec<i32>> {
        self.column::<i128, _>(name, |hundredths| hundredths.try_into().ok())
    }

    fn initials(&self, name: &str) -> Result<DeviceVec<u8>> {
        self.column::<String, _>(name, |bytes| bytes.first().copied())
    }
}

pub fn load(device: &Device, folder: &Path) -> Result<Database> {
    let [lines, orders, customers] =
        ["lineitem", "orders", "customer"].map(|name| Table { device, path: folder.join(format!("{name}.parquet")) });
    let whole = |hundredths: i128| i32::try_from(hundredths).ok().filter(|n| n % 100 == 0).map(|n| n / 100);
    let (returned, status) = (lines.initials("l_returnflag")?, lines.initials("l_linestatus")?);
    let order_columns = (
        &orders.keys("o_orderkey")?,
        &orders.keys("o_custkey")?,
        &orders.integers("o_orderdate")?,
        &orders.integers("o_shippriority")?,
    );
    let (keys, segments) = (customers.keys("c_custkey")?, customers.initials("c_mktsegment")?);
    Ok(Database {
        order: lines.keys("l_orderkey")?,
        numbers: [
            lines.column::<i128, _>("l_quantity", whole)?,
            lines.hundredths("l_extendedprice")?,
            lines.hundredths("l_discount")?,
            lines.hundredths("l_tax")?,
            lines.integers("l_shipdate")?,
        ],
        flags: returned.iter().zip(&status).map(<[u8; 2]>::from).collect()?,
        orders: (order_columns.into_device_iter())
            .map(|(key, customer, date, priority)| Order { key, customer, date, priority })
            .collect()?,
        customers: keys.iter().zip(&segments).map(|(key, segment)| Customer { key, segment }).collect()?,
    })
}
