//! A pipeline seen as a row-major matrix.

mod columns;
mod grid;
mod passes;
mod stages;

pub use columns::MatrixColumns;
pub use grid::Grid;
pub use stages::{
    ColumnArgmax, ColumnArgmin, ColumnExclusiveScan, ColumnFlatten, ColumnInclusiveScan, ColumnReduce, ColumnZipTotal,
    Transpose,
};

use super::{DeviceIterator, IndexedDeviceIterator};
use crate::Element;

/// Stages that see the items as a row-major matrix.
///
/// A width of 0, and a length that is no multiple of the width, are an
/// [`InvalidArgument`](crate::Error::InvalidArgument) of the call that runs the pipeline.
pub trait MatrixOps: DeviceIterator {
    /// The columns of a matrix whose rows have `width` items.
    ///
    /// For its rows, see [`chunks`](super::CollectiveOps::chunks).
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[1, 2, 3, 10, 20, 30])?;
    /// assert_eq!(x.iter().columns(3).reduce(|a, b| a + b).collect()?.to_vec()?, [11, 22, 33]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn columns(self, width: usize) -> MatrixColumns<Self>
    where
        Self: IndexedDeviceIterator,
    {
        MatrixColumns::new(self, width)
    }

    /// The items of a matrix whose rows have `width` items, column by column.
    ///
    /// It is the pipeline's one collective stage, and is fastest before a consumer that goes by position, such as
    /// `write_to` or `collect`. A reduction, or a `collect` after a filter, reads down the columns item by item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..6).transpose(3).collect()?.to_vec()?, [0, 3, 1, 4, 2, 5]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn transpose(self, width: usize) -> Transpose<Self>
    where
        Self: IndexedDeviceIterator,
        Self::Item: Element,
    {
        Transpose::new(self, width)
    }
}

impl<I: DeviceIterator> MatrixOps for I {}
