//! A table has rows of one width, but only the first `lengths[row]` cells of each are in use. Zero each such value whose
//! datum reaches the row's limit.
//!
//! `expand` spreads the live cells evenly over the threads, however the rows vary, and stores nothing for each cell.

use impel::{Result, prelude::*};
use impel_examples::{Example, checksum, unit};

impel::kernels!();

struct Table {
    width: usize,
    lengths: DeviceVec<u32>,
    limits: DeviceVec<f64>,
    data: DeviceVec<f64>,
}

fn update(table: &Table, values: &mut DeviceVec<f64>) -> Result<()> {
    let &Table { width, ref lengths, ref limits, ref data } = table;
    lengths
        .iter()
        .enumerate()
        .expand(|(_, length)| 0..length as usize)
        .map(move |((row, _), k)| (row, row * width + k))
        .with((data, limits))
        .filter(|&(row, cell), (data, limits)| data[cell] >= limits[row])
        .map(|(_, cell)| (cell, 0.0))
        .scatter_into(values)
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let device = &example.device;

    let data = [[5.1, 4.9, 3.0, 0.0, 0.0], [2.9, 3.1, 0.0, 0.0, 0.0], [8.1, 7.8, 9.1, 200.0, -1.0]];
    let values = [[1.0, 1.0, 1.0, 0.0, 0.0], [1.0, 1.0, 0.0, 0.0, 0.0], [1.0; 5]];
    let table = Table {
        width: 5,
        lengths: device.upload(&[3, 2, 5])?,
        limits: device.upload(&[5.0, 3.0, 9.0])?,
        data: device.upload(data.as_flattened())?,
    };
    let mut values = device.upload(values.as_flattened())?;
    update(&table, &mut values)?;
    let values = values.to_vec()?;
    println!("3 x 5 table: {:?}", values.chunks(5).collect::<Vec<_>>());
    assert_eq!(values, [0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 1].map(f64::from));

    let (rows, width) = (example.size(100, 10_000, 100_000), 256);
    let cells = rows * width;
    let numbers = |start: usize, len: usize| device.range(start as u64..(start + len) as u64).map(unit).collect();
    let mut last = None;
    for (shape, usual, every_100th) in [("skewed", 2, 256), ("4", 4, 4), ("128", 128, 128), ("256", 256, 256)] {
        let length = move |row: usize| if row.is_multiple_of(100) { every_100th } else { usual };
        let lengths = device.range(0..rows).map(length).collect()?;
        let table = Table { width, lengths, limits: numbers(2 * cells, rows)?, data: numbers(cells, cells)? };
        let mut values = numbers(0, cells)?;
        let ((), time) = example.time(|| update(&table, &mut values))?;

        let (values, number) = (values.to_vec()?, |i: usize| unit(i as u64));
        for (cell, &value) in values.iter().enumerate() {
            let (row, k) = (cell / width, cell % width);
            let zeroed = k < length(row) as usize && number(cells + cell) >= number(2 * cells + row);
            assert_eq!(value, if zeroed { 0.0 } else { number(cell) }, "cell {cell}");
        }
        let answer = format!("{rows} rows of {shape}: checksum {}", checksum(values.into_iter().map(f64::to_bits)));
        println!("{answer} in {time:.2?}");
        last = Some((answer, time));
    }
    let (answer, time) = last.expect("there are shapes");
    example.report(answer, time);
    Ok(())
}
