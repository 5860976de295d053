//! The stages that columns and transposes make.

use super::passes::{self, matrix};
use crate::{
    Element, Result,
    call::Call,
    iter::{
        DeviceIterator, Func, IndexedDeviceIterator,
        adaptor::{adaptor, read_linearly},
        best::best_second,
        level::Collective,
    },
};
use impel_kernels::{
    matrix::{self as kernels, ByRows, Cycle, WithRow, WithoutRow},
    pass::Feed,
    source::Source,
    step::{Map, Stepped},
};

/// Implements `DeviceIterator` for a collective stage, whose `$feed` is made from the source of its `input`.
macro_rules! collective {
    (
        $name:ident<I $(, $parameter:ident)*> => $item:ty where [$($bounds:tt)*],
        $method:literal, |$this:ident, $source:ident, $call:ident| $feed:expr
    ) => {
        impl<I: IndexedDeviceIterator $(, $parameter)*> DeviceIterator for $name<I $(, $parameter)*> where $($bounds)* {
            type Item = $item;
            type Level = Collective;

            fn feed($this, $call: &mut Call) -> Result<impl Feed<Item = $item> + use<I $(, $parameter)*>> {
                let $source = matrix($call, $method, $this.input, $this.width)?;
                $feed
            }
        }
    };
}

adaptor! {
    /// See [`MatrixOps::transpose`](super::MatrixOps::transpose).
    pub struct Transpose<I> { input: I, width: usize }
}

collective!(
    Transpose<I> => I::Item where [I::Item: Element],
    "transpose", |self, source, call| Ok(kernels::Transpose::new(source, self.width))
);

adaptor! {
    /// See [`MatrixColumns::reduce`](super::MatrixColumns::reduce).
    pub struct ColumnReduce<I, Op> { input: I, width: usize; op: Op }
}

collective!(
    ColumnReduce<I, Op> => I::Item where [I::Item: Element, Op: Func<(I::Item, I::Item), Output = I::Item>],
    "columns", |self, source, call| passes::totals(call, source, self.width, WithoutRow, self.op)
);

adaptor! {
    /// See [`MatrixColumns::argmin`](super::MatrixColumns::argmin).
    pub struct ColumnArgmin<I> { input: I, width: usize }
}

collective!(
    ColumnArgmin<I> => (usize, I::Item) where [I::Item: Element + PartialOrd],
    "columns", |self, source, call| {
        passes::totals(call, source, self.width, WithRow, best_second::<usize, I::Item, false>)
    }
);

adaptor! {
    /// See [`MatrixColumns::argmax`](super::MatrixColumns::argmax).
    pub struct ColumnArgmax<I> { input: I, width: usize }
}

collective!(
    ColumnArgmax<I> => (usize, I::Item) where [I::Item: Element + PartialOrd],
    "columns", |self, source, call| {
        passes::totals(call, source, self.width, WithRow, best_second::<usize, I::Item, true>)
    }
);

adaptor! {
    /// See [`MatrixColumns::inclusive_scan`](super::MatrixColumns::inclusive_scan).
    pub struct ColumnInclusiveScan<I, Op> { input: I, width: usize; op: Op }
}

collective!(
    ColumnInclusiveScan<I, Op> => I::Item where [I::Item: Element, Op: Func<(I::Item, I::Item), Output = I::Item>],
    "columns", |self, source, call| passes::scan::<_, _, _, false>(call, source, self.width, None, self.op)
);

adaptor! {
    /// See [`MatrixColumns::exclusive_scan`](super::MatrixColumns::exclusive_scan).
    pub struct ColumnExclusiveScan<I, T, Op> { input: I, width: usize; init: T, op: Op }
}

collective!(
    ColumnExclusiveScan<I, T, Op> => T where [I: DeviceIterator<Item = T>, T: Element, Op: Func<(T, T), Output = T>],
    "columns", |self, source, call| passes::scan::<_, _, _, true>(call, source, self.width, Some(self.init), self.op)
);

adaptor! {
    /// See [`MatrixColumns::flatten`](super::MatrixColumns::flatten).
    pub struct ColumnFlatten<I> { input: I, width: usize }
}

collective!(
    ColumnFlatten<I> => I::Item where [],
    // SAFETY: only `zip_total` makes a cycle, and only for these columns.
    "columns", |self, source, call| Ok(unsafe { ByRows::<_, false>::new(source, self.width) })
);

adaptor! {
    /// The items of columns after [`MatrixColumns::zip_total`](super::MatrixColumns::zip_total).
    pub struct ColumnZipTotal<I, F, Op> { input: I, width: usize; f: F, op: Op }
}

read_linearly!(
    [I: IndexedDeviceIterator<Item: Copy>, U: Element, F: Func<(I::Item,), Output = U>, Op: Func<(U, U), Output = U>]
    ColumnZipTotal<I, F, Op> => (I::Item, U), use<I, U, F, Op>
);

impl<I: IndexedDeviceIterator<Item: Copy>, U: Element, F, Op> IndexedDeviceIterator for ColumnZipTotal<I, F, Op>
where
    F: Func<(I::Item,), Output = U>,
    Op: Func<(U, U), Output = U>,
{
    fn source(self, call: &mut Call) -> Result<impl Source<Item = (I::Item, U)> + use<I, U, F, Op>> {
        let input = matrix(call, "columns", self.input, self.width)?;
        let totals = passes::totals(call, Stepped { input, step: Map(self.f) }, self.width, WithoutRow, self.op)?;
        let totals = passes::store(call, totals)?;
        // SAFETY: this stage never leaves its columns, whose methods move no item.
        Ok((input, unsafe { Cycle::new(totals, input.len() / self.width) }))
    }
}
