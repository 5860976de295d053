//! A source seen as a row-major matrix: the totals and scans of its columns, its transpose, and the indices of a grid.
//!
//! The rows are cut into [`Bands`]. A lane walks down a few columns of a band, so operands keep their order, no warp
//! waits for another, and neighbouring lanes load neighbouring items at any width and alignment. The totals of the bands
//! are a shorter matrix, to which the same is done again.

mod bands;
mod by_rows;
mod grid;
mod in_order;
mod narrow;
mod operand;
mod patch;
mod scan;
mod totals;
mod transpose;
mod wide;

pub use bands::Bands;
pub use by_rows::ByRows;
pub use grid::{Cycle, Grid};
pub use in_order::InOrder;
pub use operand::{Operand, WithRow, WithoutRow};
pub use scan::ColumnScan;
pub use totals::{BandTotals, ColumnTotals};
pub use transpose::Transpose;

use crate::{run::Shape, simt::Machine, source::Source, tuning::Profile, unroll};
use core::mem::MaybeUninit;

/// How a feed whose items do not come in order serves its consumer.
#[derive(Clone, Copy, PartialEq)]
#[repr(usize)]
enum Service {
    /// It has not yet been [arranged](crate::pass::Feed::arrange).
    Undecided,
    /// In its own tiles.
    Direct,
    /// In order, as a pass needs just if it looks back.
    InOrder,
}

impl Service {
    fn of(pass: &Profile) -> Self {
        if pass.looks_back { Self::InOrder } else { Self::Direct }
    }

    fn is_direct(self) -> bool {
        assert!(self != Self::Undecided, "each stage after a matrix must let it pick the tile");
        self == Self::Direct
    }
}

/// One item for each lane, which is loaded ahead.
struct Lone;
crate::seal!(Lone);

impl Shape for Lone {
    type Slots<T> = [T; 1];
    const WIDTH: usize = 1;
    const ROUNDS: usize = 1;
}

/// Fills the first `count` of some registers with any bytes, for a value that only some lanes get.
///
/// Left undefined, they would keep their values from the loop's last turn, and so be taken all the time. Filled with a
/// constant, they would let the compiler move a closure to right behind each load, where it holds up the next.
#[inline(always)]
fn clear<M: Machine, T>(m: M, registers: &mut [MaybeUninit<T>], count: usize) {
    // A lone load holds up no other, and its item may be too large to fill in registers.
    if count > 1 {
        // SAFETY: it may hold anything.
        unroll!(M, k < count, { unsafe { registers[k].as_mut_ptr().write_bytes(m.lane() as u8, 1) } });
    }
}

/// The registers that an item takes, as it is loaded or afterwards.
const fn item_bytes<I: Source>() -> usize {
    if I::PROFILE.loaded > size_of::<I::Item>() { I::PROFILE.loaded } else { size_of::<I::Item>() }
}
