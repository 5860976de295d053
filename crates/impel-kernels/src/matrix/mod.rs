//! A source seen as a row-major matrix: the totals and scans of its columns, its transpose, and the indices of a grid.
//!
//! The rows are cut into [`Bands`]. A lane walks down a few columns of one band, so operands keep their order, no warp
//! waits for another, and neighbouring lanes load neighbouring items at any width and alignment. The totals of the bands
//! are a shorter matrix, to which the same is done again.

mod bands;
mod grid;
mod in_order;
mod scan;
mod totals;
mod transpose;
mod walk;

pub use bands::Bands;
pub use grid::{Cycle, Grid};
pub use in_order::InOrder;
pub use scan::ColumnScan;
pub use totals::{BandTotals, ColumnTotals};
pub use transpose::Transpose;

use crate::{run::Shape, source::Source};

/// One item for each lane, which is loaded ahead.
struct Lone;
crate::seal!(Lone);

impl Shape for Lone {
    type Slots<T> = [T; 1];
    const WIDTH: usize = 1;
    const ROUNDS: usize = 1;
}

/// The registers that an item takes, as it is loaded or afterwards.
const fn item_bytes<I: Source>() -> usize {
    if I::PROFILE.loaded > size_of::<I::Item>() { I::PROFILE.loaded } else { size_of::<I::Item>() }
}
