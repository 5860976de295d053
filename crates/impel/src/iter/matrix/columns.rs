//! A pipeline seen as the columns of a matrix.

use super::{
    ColumnArgmax, ColumnArgmin, ColumnExclusiveScan, ColumnFlatten, ColumnInclusiveScan, ColumnReduce, ColumnZipTotal,
};
use crate::{
    DeviceClosure, Element,
    iter::{Context, IndexedDeviceIterator, Lending, Map, With},
};
use impel_macros::lending;

/// The columns of a row-major matrix: see [`MatrixOps::columns`](super::MatrixOps::columns).
///
/// An operator must be associative, and need not commute: its operands come in the order of their rows. Float results
/// have the same bits on every run on one device. Each method that gives a pipeline is its one collective stage.
///
/// The scans and `zip_total` read the items twice, so earlier closures run again.
#[derive(Clone, Debug)]
#[must_use = "columns are lazy and do nothing until they are reduced, scanned or flattened"]
pub struct MatrixColumns<I> {
    input: I,
    width: usize,
}

impl<I> MatrixColumns<I> {
    pub(super) fn new(input: I, width: usize) -> Self {
        Self { input, width }
    }
}

#[lending]
impl<I: IndexedDeviceIterator<Item = T>, T> MatrixColumns<I> {
    /// Applies a closure to each item. The columns stay as they are.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let squares = device.range(0..4).columns(2).map(|v| v * v).reduce(|a, b| a + b).collect()?;
    /// assert_eq!(squares.to_vec()?, [4, 10]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn map<U, F: Fn(T) -> U + DeviceClosure>(self, f: F) -> MatrixColumns<Map<I, F>> {
        MatrixColumns::new(Map::new(self.input, f), self.width)
    }

    /// The total of each column. A matrix without rows yields nothing.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[1, 8, 5, 2, 3, 4])?;
    /// assert_eq!(x.iter().columns(2).reduce(i32::max).collect()?.to_vec()?, [5, 8]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn reduce<Op>(self, op: Op) -> ColumnReduce<I, Op>
    where
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        ColumnReduce::new(self.input, self.width, op)
    }

    /// The first least item of each column, as `(row, item)`. The first NaN wins over everything.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[1, 8, 5, 2, 1, 4])?;
    /// assert_eq!(x.iter().columns(2).argmin().collect()?.to_vec()?, [(0, 1), (1, 2)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn argmin(self) -> ColumnArgmin<I>
    where
        T: Element + PartialOrd,
    {
        ColumnArgmin::new(self.input, self.width)
    }

    /// The first greatest item of each column, as `(row, item)`. The first NaN wins over everything.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[1, 8, 5, 2, 5, 4])?;
    /// assert_eq!(x.iter().columns(2).argmax().collect()?.to_vec()?, [(1, 5), (0, 8)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn argmax(self) -> ColumnArgmax<I>
    where
        T: Element + PartialOrd,
    {
        ColumnArgmax::new(self.input, self.width)
    }

    /// The running total down each column, up to and including each item. The result is row-major, like the input.
    ///
    /// Before a reduction, or a consumer that packs what a filter keeps, the whole result is stored first.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let sums = device.range(1..7).columns(2).inclusive_scan(|a, b| a + b).collect()?;
    /// assert_eq!(sums.to_vec()?, [1, 2, 4, 6, 9, 12]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn inclusive_scan<Op>(self, op: Op) -> ColumnInclusiveScan<I, Op>
    where
        I: Clone,
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        ColumnInclusiveScan::new(self.input, self.width, op)
    }

    /// The running total above each item, which starts at `init` in each column. Otherwise it is like
    /// [`inclusive_scan`](Self::inclusive_scan).
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let sums = device.range(1..7).columns(2).exclusive_scan(0, |a, b| a + b).collect()?;
    /// assert_eq!(sums.to_vec()?, [0, 0, 1, 2, 4, 6]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn exclusive_scan<Op>(self, init: T, op: Op) -> ColumnExclusiveScan<I, T, Op>
    where
        I: Clone,
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        ColumnExclusiveScan::new(self.input, self.width, init, op)
    }

    /// Pairs each item with the total of `f` over its column. It may be repeated, and each time reads the items again.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[1.0, 10.0, 3.0, 30.0])?;
    /// let centred = x.iter().columns(2).zip_total(|v| v, |a, b| a + b).map(|(v, sum)| v - sum / 2.0);
    /// assert_eq!(centred.flatten().collect()?.to_vec()?, [-1.0, -10.0, 1.0, 10.0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn zip_total<U, F, Op>(self, f: F, op: Op) -> MatrixColumns<ColumnZipTotal<I, F, Op>>
    where
        I: Clone,
        T: Copy,
        U: Element,
        F: Fn(T) -> U + DeviceClosure,
        Op: Fn(U, U) -> U + DeviceClosure,
    {
        MatrixColumns::new(ColumnZipTotal::new(self.input, self.width, f, op), self.width)
    }

    /// The items, in row-major order again.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let tops = device.upload(&[1, 8, 5, 2])?.iter().columns(2).zip_total(|v| v, i32::max).flatten().collect()?;
    /// assert_eq!(tops.to_vec()?, [(1, 5), (8, 8), (5, 5), (2, 8)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn flatten(self) -> ColumnFlatten<I> {
        ColumnFlatten::new(self.input, self.width)
    }

    /// Gives the closures of the next method one more argument: the buffers, as bounds-checked slices.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (ids, prices) = (device.upload(&[2usize, 0, 1, 1])?, device.upload(&[5, 30, 100])?);
    /// let bills = ids.iter().columns(2).with(&prices).map(|id, prices| prices[id]).reduce(|a, b| a + b);
    /// assert_eq!(bills.collect()?.to_vec()?, [130, 35]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn with<C: Context>(self, buffers: C) -> With<Self, C> {
        With(self, buffers)
    }
}

impl<I, C: Context> With<MatrixColumns<I>, C> {
    fn lend(self) -> (MatrixColumns<Lending<I, C>>, C) {
        let With(MatrixColumns { input, width }, buffers) = self;
        (MatrixColumns::new(Lending::new(input, buffers), width), buffers)
    }
}
