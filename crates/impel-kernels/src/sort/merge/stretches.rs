//! Sorts stretches of rows that need no more than one block each.

use super::{SortTiles, Whole};
use crate::{
    fault::Thread,
    memory::read,
    simt::{Kernel, Machine},
    sort::{Compare, Rows},
    source::Source,
    tuning::sort::Shaped,
};

/// The rows `start..end`.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
#[allow(missing_docs)]
pub struct Stretch {
    pub start: usize,
    pub end: usize,
}

/// The blocks take turns at a list of stretches, or else one block sorts all rows.
///
/// A stretch that is longer than a tile must be sorted in place, and takes time quadratic in its tiles: a tile slides along
/// it by halves, and so carries the greatest half to its end.
#[derive(Clone, Copy)]
pub struct SortStretches<R, F, S> {
    /// The rows and their order.
    pub tiles: SortTiles<R, F, Whole, S>,
    /// Stretches that share no row.
    pub list: *mut Stretch,
    /// How many there are, or null for one of all rows.
    pub listed: *mut usize,
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: Compare<T>, S: Shaped> Kernel for SortStretches<R, F, S> {
    const MAX_THREADS: u32 = SortTiles::<R, F, Whole, S>::MAX_THREADS;
    const MIN_BLOCKS: u32 = S::SHAPE.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let (tile, is_whole) = (m.threads() * S::SHAPE.items, self.listed.is_null());
        // SAFETY: a stretch is its block's own, and a barrier parts each tile from the next.
        unsafe {
            let t = Thread::new(m, self.tiles.status);
            let count = if is_whole { 1 } else { read::<M, usize>(M::global(self.listed)) };
            let mut number = m.block();
            while number < count {
                let Stretch { start, mut end } = match is_whole {
                    true => Stretch { start: 0, end: self.tiles.segments.0 },
                    false => read::<M, Stretch>(M::global(self.list).add(number)),
                };
                let mut first = start;
                loop {
                    self.tiles.sort(&t, first..end.min(first + tile));
                    m.sync_block();
                    if first + tile < end {
                        first += tile / 2;
                    } else if first > start {
                        (first, end) = (start, end - tile / 2);
                    } else {
                        break;
                    }
                    M::keep_rolled();
                }
                number += m.blocks();
            }
            t.finish();
        }
    }
}
