//! Columns, transposes and grids, against `std`.

mod columns;
mod faults;
mod grids;
mod layouts;

use impel_tests::{Kind, Target, running};

impel::kernels!();

/// Heights and widths on both sides of each switch of method, with one band and with several levels of them.
fn shapes(device: &Target) -> Vec<(usize, usize)> {
    let mut shapes = vec![(0, 1), (0, 40), (1, 1), (1, 300), (2, 3), (7, 16), (8, 17), (5, 257), (37, 2), (36, 33)];
    shapes.extend([
        (3001, 1),
        (1700, 3),
        (450, 7),
        (333, 11),
        (700, 16),
        (210, 17),
        (330, 32),
        (100, 33),
        (67, 129),
        (20, 520),
    ]);
    // The emulator takes several launches for this.
    shapes.push((2, 25_001));
    if device.kind != Kind::Emulator {
        shapes.extend([(70_001, 1), (66_000, 2), (9001, 16), (1500, 100), (257, 1000), (3, 20_011)]);
    }
    if device.kind == Kind::Gpu && !device.is_slow() {
        shapes.extend([(3_000_001, 1), (400_003, 5), (200_001, 16), (60_007, 33), (10_007, 1000), (130, 16384)]);
        shapes.extend([(37, 210_001), (1, 1_000_003), (3, 1 << 19)]);
    }
    device.share(shapes)
}

/// Fewer, of which one is narrow, one wide and one short.
fn few_shapes(device: &Target) -> Vec<(usize, usize)> {
    let scale = if device.kind == Kind::Emulator { 1 } else { 30 };
    device.share([(430 * scale + 1, 5), (30 * scale + 1, 70), (3, 100 * scale + 1)])
}

fn columns_of<T: Copy>(items: &[T], width: usize) -> impl Iterator<Item = impl Iterator<Item = T>> {
    (0..width.min(items.len())).map(move |column| items[column..].iter().step_by(width).copied())
}

fn totals<T: Copy>(items: &[T], width: usize, op: impl Fn(T, T) -> T) -> Vec<T> {
    columns_of(items, width).filter_map(|column| column.reduce(&op)).collect()
}

fn transposed<T: Copy>(items: &[T], width: usize) -> Vec<T> {
    columns_of(items, width).flatten().collect()
}

fn scanned<T: Copy>(items: &[T], width: usize, op: impl Fn(T, T) -> T) -> Vec<T> {
    let by_column: Vec<T> = columns_of(items, width).flat_map(|column| running(column, &op)).collect();
    transposed(&by_column, items.len() / width)
}
