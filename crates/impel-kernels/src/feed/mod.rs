//! The ways in which a pass gets its items, and the stages that they go through.
//!
//! A stage is a feed that wraps another: it puts a drain of its own in front of the one that it is given. Segments
//! travel as `(starts a segment, item)` pairs.

mod bounded;
mod by_size;
mod expand;
mod linear;
mod loose;
mod mark_changes;
mod mark_offsets;
mod measure;
mod merge;
mod offsets;
mod reduce_marked;
mod reduce_offsets;
mod regroup;
mod scan;
mod spread;
mod step;
mod survivors;

pub use bounded::Bounded;
pub use by_size::BySize;
pub use expand::Expand;
pub use linear::Linear;
pub use loose::{AtOnce, MOST_PART_BYTES};
pub use mark_changes::MarkChanges;
pub use mark_offsets::MarkOffsets;
pub use measure::{AddLengths, Measure};
pub use merge::{Difference, Everything, Intersection, Merge, Rule, SymmetricDifference, Union};
pub use offsets::{Chunks, Offsets, Stored};
pub use reduce_marked::ReduceMarked;
pub(crate) use reduce_marked::{Late, close_segments};
pub use reduce_offsets::ReduceOffsets;
pub use regroup::Regroup;
pub use scan::{Scan, unsegmented};

/// Implements all that concerns size, for a stage that makes no more items than `self.input`.
macro_rules! same_extent {
    () => {
        fn bound(&self) -> usize {
            self.input.bound()
        }

        super::same_work!();
    };
}

/// The same but for `bound`.
macro_rules! same_work {
    () => {
        #[inline(always)]
        fn work(&self) -> usize {
            self.input.work()
        }

        fn stored_len(&self) -> *mut usize {
            self.input.stored_len()
        }

        fn learn<L: $crate::pass::Lengths>(&mut self, lengths: &mut L) -> Result<(), L::Error> {
            self.input.learn(lengths)
        }

        #[inline(always)]
        unsafe fn measure<Mc: Machine>(&self) -> (usize, usize) {
            // SAFETY: the caller's promise.
            unsafe { self.input.measure::<Mc>() }
        }
    };
}
use {same_extent, same_work};
