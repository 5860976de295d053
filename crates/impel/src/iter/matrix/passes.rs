//! The first passes over the columns of a matrix, each of which leaves a shorter one.

use crate::{Error, Result, call::Call, iter::IndexedDeviceIterator, launch};
use impel_kernels::{
    feed::Linear,
    func::Operator,
    matrix::{BandTotals, Bands, ColumnScan, ColumnTotals, InOrder, Operand, WithoutRow},
    pass::Feed,
    source::{Repeat, Slice, Source},
};

/// The most items of a matrix. Its work is rounded up to whole tiles on both sides, and must still fit a `usize`.
const MOST_ITEMS: usize = 1 << 58;

/// The source of a pipeline that `method` sees as a matrix, unless it is none.
pub fn matrix<I: IndexedDeviceIterator>(
    call: &mut Call,
    method: &str,
    input: I,
    width: usize,
) -> Result<impl Source<Item = I::Item> + use<I>> {
    let source = input.source(call)?;
    match source.len() {
        _ if width == 0 => Err(Error::invalid(format!("the width of `{method}` must not be 0"))),
        len if !len.is_multiple_of(width) => Err(Error::invalid(format!(
            "`{method}` needs whole rows, but {len} items are no multiple of the width {width}"
        ))),
        len if len > MOST_ITEMS => Err(Error::TooLong { what: format!("the work of `{method}` on {len} items") }),
        _ => Ok(source),
    }
}

/// Adds a first pass that stores the items of an exact feed.
pub fn store<T: Copy>(call: &mut Call, feed: impl Feed<Item = T>) -> Result<Slice<T>> {
    let items = call.scratch(feed.bound())?;
    call.before(move |call| launch::write(call, feed, items).map(drop));
    Ok(items)
}

/// The total of each column, over the operands that `F` makes.
pub fn totals<S: Source<Item: Copy>, T: Copy, F: Operand<S::Item, Total = T>, Op: Operator<T>>(
    call: &mut Call,
    input: S,
    width: usize,
    _: F,
    op: Op,
) -> Result<impl Feed<Item = T> + use<S, T, F, Op>> {
    let (limits, mut stored) = (call.backend().limits, call.scratch::<T>(0)?);
    let is_tall = |len: usize| len / width > limits.short_band();
    // SAFETY: each pass has the bands of its source, and the last matrix is short.
    unsafe {
        if is_tall(input.len()) {
            let bands = Bands::new::<S, T>(&limits, &input, width, false);
            stored = store(call, BandTotals::<_, _, F, _>::new(input, bands, op))?;
        }
        while is_tall(stored.len()) {
            let bands = Bands::new::<_, T>(&limits, &stored, width, false);
            stored = store(call, BandTotals::<_, _, WithoutRow, _>::new(stored, bands, op))?;
        }
        Ok(ColumnTotals::<_, _, F, _>::new(&limits, width, input, stored, op))
    }
}

/// The running totals down each column, for a consumer that goes by position. It reads the source twice.
fn scan_in_any_order<S: Source<Item = T>, T: Copy, Op: Operator<T>, const EXCLUSIVE: bool>(
    call: &mut Call,
    input: S,
    width: usize,
    init: Option<T>,
    op: Op,
) -> Result<ColumnScan<S, T, Op, EXCLUSIVE>> {
    let (bands, mut ends) = (Bands::new::<S, T>(&call.backend().limits, &input, width, true), call.scratch(0)?);
    // SAFETY: the bands are the source's, and `ends` gets a row for each but the last.
    unsafe {
        if bands.count() > 1 {
            ends = store(call, BandTotals::<_, _, WithoutRow, _>::new(input, bands.but_last(), op))?;
        }
        if bands.count() > 2 {
            let running = scan_in_any_order::<_, T, Op, false>(call, ends, width, None, op)?;
            ends = store(call, running)?;
        }
        Ok(ColumnScan::new(input, bands, ends, init, op))
    }
}

/// The same for any consumer.
pub fn scan<S: Source<Item = T>, T: Copy, Op: Operator<T>, const EXCLUSIVE: bool>(
    call: &mut Call,
    input: S,
    width: usize,
    init: Option<T>,
    op: Op,
) -> Result<impl Feed<Item = T> + use<S, T, Op, EXCLUSIVE>> {
    let (scan, address) = (scan_in_any_order::<S, T, Op, EXCLUSIVE>(call, input, width, init, op)?, call.scratch(1)?);
    call.before(move |call| {
        if call.held_row != InOrder::<ColumnScan<S, T, Op, EXCLUSIVE>>::HOLDS_ALL {
            let copy = call.scratch::<T>(scan.bound())?;
            launch::write(call, scan, copy)?;
            launch::write(call, Linear(Repeat { value: copy.start().expose_provenance(), len: 1 }), address)?;
        }
        Ok(())
    });
    // SAFETY: that pass stores the items and their address.
    Ok(unsafe { InOrder::new(scan, address) })
}
