//! The indices of a grid.

use crate::{
    Device, Error, Result,
    call::Call,
    iter::{DeviceIterator, IndexedDeviceIterator, level::Indexed},
};
use impel_kernels::{
    matrix::{self, ByRows},
    pass::Feed,
    source::Source,
};

impl Device {
    /// The indices of a grid with these sides, in row-major order: the last changes fastest. They take no memory, and
    /// no division.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let table = device.grid([2, 3]).map(|[row, column]| 10 * row + column).collect()?;
    /// assert_eq!(table.to_vec()?, [0, 1, 2, 10, 11, 12]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("ForEachInExtents", "meshgrid"))]
    pub fn grid<const N: usize>(&self, sides: [usize; N]) -> Grid<N> {
        Grid { device: self.clone(), sides }
    }
}

/// The indices of a grid: see [`Device::grid`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Grid<const N: usize> {
    device: Device,
    sides: [usize; N],
}

impl<const N: usize> DeviceIterator for Grid<N> {
    type Item = [usize; N];
    type Level = Indexed;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = [usize; N]> + use<N>> {
        let width = self.sides.last().copied().unwrap_or(1);
        // SAFETY: that is its last side.
        self.source(call).map(|grid| unsafe { ByRows::<_, true>::new(grid, width) })
    }
}

impl<const N: usize> IndexedDeviceIterator for Grid<N> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = [usize; N]> + use<N>> {
        call.join(&self.device)?;
        matrix::Grid::new(self.sides).ok_or_else(|| Error::TooLong { what: format!("the grid {:?}", self.sides) })
    }
}
