//! The example `tpch` on Parquet files.

use arrow_array::{ArrayRef, Date32Array, Decimal128Array, Int32Array, Int64Array, RecordBatch, StringViewArray};
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};
use std::{fs::File, path::Path, process::Command, sync::Arc};
use tpchgen::{
    distribution::Distributions,
    generators::{CustomerGenerator, LineItemGenerator, OrderGenerator},
    text::TextPool,
};

type Columns = Vec<(&'static str, ArrayRef)>;

/// The three tables of `--size=small`.
fn tables() -> [Columns; 3] {
    let distributions = Distributions::static_default();
    let text = &TextPool::new(1 << 12, distributions);
    macro_rules! table {
        ($generator:ident, |$row:ident| $($name:literal: $array:ident($value:expr) $(.$then:ident $arguments:tt)*,)*) => {{
            let rows = Vec::from_iter($generator::new_with_distributions_and_text_pool(0.002, 1, 1, distributions, text).iter());
            vec![$(($name, Arc::new($array::from_iter_values(rows.iter().map(|$row| $value))$(.$then $arguments)*) as ArrayRef)),*]
        }};
    }
    [
        table!(LineItemGenerator, |line|
            "l_orderkey": Int64Array(line.l_orderkey),
            "l_quantity": Decimal128Array(i128::from(line.l_quantity) * 100).with_precision_and_scale(15, 2).unwrap(),
            "l_extendedprice": Decimal128Array(line.l_extendedprice.0.into()).with_precision_and_scale(15, 2).unwrap(),
            "l_discount": Decimal128Array(line.l_discount.0.into()).with_precision_and_scale(15, 2).unwrap(),
            "l_tax": Decimal128Array(line.l_tax.0.into()).with_precision_and_scale(15, 2).unwrap(),
            "l_returnflag": StringViewArray(line.l_returnflag),
            "l_linestatus": StringViewArray(line.l_linestatus),
            "l_shipdate": Date32Array(line.l_shipdate.to_unix_epoch()),
        ),
        table!(OrderGenerator, |order|
            "o_orderkey": Int64Array(order.o_orderkey),
            "o_custkey": Int64Array(order.o_custkey),
            "o_orderdate": Date32Array(order.o_orderdate.to_unix_epoch()),
            "o_shippriority": Int32Array(order.o_shippriority),
        ),
        table!(CustomerGenerator, |customer|
            "c_custkey": Int64Array(customer.c_custkey),
            "c_mktsegment": StringViewArray(customer.c_mktsegment),
        ),
    ]
}

fn write(folder: &Path, tables: [Columns; 3]) {
    for (name, columns) in ["lineitem", "orders", "customer"].into_iter().zip(tables) {
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let file = File::create(folder.join(format!("{name}.parquet"))).unwrap();
        let properties =
            WriterProperties::builder().set_compression(Compression::SNAPPY).set_max_row_group_row_count(Some(1001));
        let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    }
}

/// The answers without their times, or else the error.
fn run(tables: Option<[Columns; 3]>) -> Result<Vec<String>, String> {
    let (folder, mut tpch) = (tempfile::tempdir().unwrap(), Command::new(env!("CARGO_BIN_EXE_tpch")));
    if let Some(tables) = tables {
        write(folder.path(), tables);
        tpch.arg("--parquet").arg(folder.path());
    }
    let output = tpch.arg("--size=small").output().unwrap();
    let answers = String::from_utf8(output.stdout).unwrap();
    let answers = answers.lines().map(|line| line.split(" | ").nth(1).unwrap().to_owned()).collect();
    if output.status.success() { Ok(answers) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

#[test]
fn files_give_the_answers_of_generated_tables() {
    let generated = run(None).unwrap();
    assert_eq!(generated.len(), 3);
    assert_eq!(run(Some(tables())).unwrap(), generated);
}

#[test]
fn empty_files_give_empty_answers() {
    let empty = tables().map(|columns| columns.into_iter().map(|(name, array)| (name, array.slice(0, 0))).collect());
    let answers = ["query 1: 0 groups of 0 lines, which charge 0.000000", "query 3: no order", "query 6: 0.0000"];
    assert_eq!(run(Some(empty)).unwrap(), answers);
}

#[test]
fn a_bad_column_is_named_with_its_fault() {
    let good = tables();
    let len = good[0][0].1.len();
    let tax = |array: Decimal128Array, places| Arc::new(array.with_precision_and_scale(15, places).unwrap());
    let bad: [(ArrayRef, _); 4] = [
        (tax(Decimal128Array::new_null(len), 2), "nulls"),
        (tax(Decimal128Array::from_value(1, len), 3), "3 decimal places"),
        (tax(Decimal128Array::from_value(1 << 40, len), 2), "out of range"),
        (Arc::new(Int32Array::from_value(1, len)), "Int32"),
    ];
    for (column, fault) in bad {
        let mut tables = good.clone();
        tables[0][4].1 = column;
        let error = run(Some(tables)).unwrap_err();
        assert!(error.contains("l_tax") && error.contains(fault), "{error}");
    }
}
