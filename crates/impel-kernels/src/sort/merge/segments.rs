//! The segments of a sort, and how they are shared out.
//!
//! A group is a stretch of whole segments that fits a power of two of tiles. Runs are merged only within a group, so the
//! passes follow the longest segment, not the number of rows. Tiles ignore segments, so all lengths balance alike.

use crate::{
    feed::Offsets,
    func::Func,
    memory::{read, write},
    simt::{Kernel, Machine},
    source::Slice,
};
use core::ops::Range;

/// Cuts the rows into segments, groups and tiles. For each method the memory that it was built on is still there.
pub trait Grouping: Copy + crate::sealed::Sealed {
    /// Whether there may be more than one segment.
    const MANY: bool;

    /// The rows of this block's tile, which are at most `capacity`.
    ///
    /// # Safety
    /// The block has a tile.
    unsafe fn tile<M: Machine>(&self, m: M, capacity: usize) -> Range<usize>;

    /// The rows of a group.
    ///
    /// # Safety
    /// The group exists.
    unsafe fn group<M: Machine>(&self, group: usize) -> Range<usize>;

    /// The segment that holds a row.
    ///
    /// # Safety
    /// The row exists.
    unsafe fn segment_at<M: Machine>(&self, row: usize) -> Range<usize>;

    /// Has some thread visit each row of this block's tile, after the first, that starts a segment.
    ///
    /// # Safety
    /// The block has a tile.
    #[inline(always)]
    unsafe fn for_each_head<M: Machine>(&self, _m: M, _visit: impl Fn(usize)) {}
}

/// One segment of so many rows.
#[derive(Clone, Copy)]
pub struct Whole(pub usize);
crate::seal!(Whole);

impl Grouping for Whole {
    const MANY: bool = false;

    #[inline(always)]
    unsafe fn tile<M: Machine>(&self, m: M, capacity: usize) -> Range<usize> {
        m.block() * capacity..self.0.min((m.block() + 1) * capacity)
    }

    #[inline(always)]
    unsafe fn group<M: Machine>(&self, _: usize) -> Range<usize> {
        0..self.0
    }

    #[inline(always)]
    unsafe fn segment_at<M: Machine>(&self, _: usize) -> Range<usize> {
        0..self.0
    }
}

/// Where a tile starts.
#[derive(Clone, Copy)]
pub struct Bound {
    row: usize,
    /// The segment that holds the row, or the number of segments.
    segment: usize,
}

/// Grouping between offsets.
#[derive(Clone, Copy)]
pub struct Split<O> {
    /// The offsets.
    pub offsets: O,
    /// One for each tile and one for the end, once [`CutTiles`] has run.
    pub cuts: Slice<Bound>,
    /// The tiles of each group.
    pub group_tiles: usize,
}
crate::seal!([O] Split<O>);

impl<O: Offsets> Split<O> {
    /// The last offset that is at most `row`.
    #[inline(always)]
    unsafe fn find<M: Machine>(&self, row: usize) -> usize {
        let (mut low, mut high) = (0, self.offsets.segments());
        while low < high {
            let middle = (low + high).div_ceil(2);
            // SAFETY: there is an offset for each segment and one more.
            if unsafe { self.offsets.start::<M>(middle) } <= row { low = middle } else { high = middle - 1 }
        }
        low
    }

    #[inline(always)]
    unsafe fn cut<M: Machine>(&self, tile: usize) -> Bound {
        // SAFETY: the caller passes at most the number of tiles.
        unsafe { read::<M, Bound>(self.cuts.at::<M>(tile)) }
    }
}

impl<O: Offsets> Grouping for Split<O> {
    const MANY: bool = true;

    #[inline(always)]
    unsafe fn tile<M: Machine>(&self, m: M, _: usize) -> Range<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.cut::<M>(m.block()).row..self.cut::<M>(m.block() + 1).row }
    }

    #[inline(always)]
    unsafe fn group<M: Machine>(&self, group: usize) -> Range<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.cut::<M>(group * self.group_tiles).row..self.cut::<M>((group + 1) * self.group_tiles).row }
    }

    #[inline(always)]
    unsafe fn segment_at<M: Machine>(&self, row: usize) -> Range<usize> {
        // SAFETY: the row lies before the last offset.
        unsafe {
            let segment = self.find::<M>(row);
            self.offsets.start::<M>(segment)..self.offsets.start::<M>(segment + 1)
        }
    }

    #[inline(always)]
    unsafe fn for_each_head<M: Machine>(&self, m: M, visit: impl Fn(usize)) {
        // SAFETY: the caller's promise, and cuts hold numbers of offsets.
        unsafe {
            let (start, end) = (self.cut::<M>(m.block()), self.cut::<M>(m.block() + 1));
            let (segments, rows) = (end.segment - start.segment, end.row - start.row);
            // There is no limit to the empty segments in a tile, so where they outnumber its rows, the rows are searched.
            let mut i = m.thread();
            while i < segments.min(rows) {
                let segment = if segments <= rows { start.segment + 1 + i } else { self.find::<M>(start.row + i) };
                let head = self.offsets.start::<M>(segment);
                if start.row < head && head < end.row {
                    visit(head);
                }
                i += m.threads();
            }
        }
    }
}

/// Makes the cuts, one in each thread. Group `g` starts with the segment that holds row `g * stride`.
#[derive(Clone, Copy)]
pub struct CutTiles<O> {
    /// The segments.
    pub split: Split<O>,
    /// So small that any group fits its tiles.
    pub stride: usize,
    /// The most rows in a tile.
    pub tile: usize,
}

impl<O: Offsets> Kernel for CutTiles<O> {
    const MAX_THREADS: u32 = 64;
    const MIN_BLOCKS: u32 = 1;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let (Split { offsets, cuts, group_tiles }, tile) = (self.split, m.block() * m.threads() + m.thread());
        if tile < cuts.len {
            // SAFETY: `find` gives the number of an offset, and the cut is this thread's own.
            unsafe {
                let group_start = |group: usize| offsets.start::<M>(self.split.find::<M>(group * self.stride));
                let mut row = group_start(tile / group_tiles);
                if !tile.is_multiple_of(group_tiles) {
                    row = group_start(tile / group_tiles + 1).min(row + tile % group_tiles * self.tile);
                }
                write::<M, Bound>(cuts.at::<M>(tile), Bound { row, segment: self.split.find::<M>(row) });
            }
        }
    }
}

/// The length of a segment.
#[derive(Clone, Copy)]
pub struct Length<O>(O);

impl<O> Length<O> {
    /// # Safety
    /// It is called only with the numbers of segments, while the offsets are there.
    pub unsafe fn new(offsets: O) -> Self {
        Self(offsets)
    }
}

impl<O: Offsets> Func<(usize,)> for Length<O> {
    type Output = usize;
    #[inline(always)]
    fn call<M: Machine>(&self, (segment,): (usize,)) -> usize {
        // SAFETY: the promise of `new`.
        unsafe { self.0.start::<M>(segment + 1).wrapping_sub(self.0.start::<M>(segment)) }
    }
}
