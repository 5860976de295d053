//! Merge sort, of all rows or within segments.
//!
//! [`SortTiles`] makes a sorted run of each tile. Each pass then doubles the runs: [`PlanTasks`] cuts the merge of each
//! pair into equal tasks, and [`MergeTasks`] does them. Where two runs meet, only the rows of the segment that lies across
//! the seam change places.
//!
//! Where every segment fits a warp, [`SortShort`] does all the work, and so does [`SortStretches`] for rows that one block
//! can hold.

mod pass;
mod segments;
mod short;
mod stretches;
mod tile;
mod tiles;

pub use pass::{MergeTasks, PlanTasks, Task};
pub use segments::{Bound, CutTiles, Grouping, Length, Split, Whole};
pub use short::SortShort;
pub use stretches::{SortStretches, Stretch};
pub use tiles::SortTiles;

use super::Compare;
use crate::{fault::Thread, simt::Machine};

/// Whether `left` comes strictly before `right`. After a panic nothing does.
#[inline(always)]
fn precedes<M: Machine, T>(t: &Thread<M>, compare: &impl Compare<T>, left: &T, right: &T) -> bool {
    !t.failed()
        && t.call(
            #[inline(always)]
            || compare.call::<M>((left, right)).is_lt(),
        )
        .unwrap_or(false)
}
