//! Sorts each tile: first each thread's rows in registers, then ever longer runs in shared memory.

use super::{
    Grouping, precedes,
    tile::{self, Seam, TileRows},
};
use crate::{
    fault::{Status, Thread},
    memory::{read, write},
    simt::{Kernel, Machine},
    sort::{Compare, Held, LANES, Rows, choose},
    source::Source,
    tuning::sort::Shaped,
    unroll,
};
use core::{
    marker::PhantomData,
    ops::Range,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// Sorts the segments, or their parts, in each tile.
#[derive(Clone, Copy)]
pub struct SortTiles<R, F, G, S> {
    /// The rows.
    pub from: R,
    /// Where they go, which may be the same columns.
    pub to: R,
    /// Their order.
    pub compare: F,
    /// Their segments and tiles.
    pub segments: G,
    /// Where a panic goes.
    pub status: Status,
    /// The shape.
    pub shape: PhantomData<S>,
}

/// The first and the last slot of a run at which a segment starts.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
struct Edges {
    /// `u16::MAX` if there is none.
    first: u16,
    /// 0 if there is none.
    last: u16,
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: Compare<T>, G: Grouping, S: Shaped> SortTiles<R, F, G, S> {
    const ITEMS: usize = S::SHAPE.items;
    const THREADS: usize = S::SHAPE.warps * LANES;
    /// The words with a bit for each slot.
    const HEAD_WORDS: usize = S::SHAPE.warps * Self::ITEMS + 1;
    /// Grouping take those words, and the edges of each thread's run for two merges.
    const EXTRA: usize = if G::MANY { (Self::HEAD_WORDS + 2 * Self::THREADS) * size_of::<u32>() } else { 0 };

    /// The shared memory of a block of so many warps.
    pub fn shared_bytes(warps: usize) -> usize {
        const { assert!(Self::ITEMS <= 33 && Self::ITEMS * Self::THREADS < u16::MAX as usize) };
        tile::shared_bytes::<T, S>(warps, Self::EXTRA)
    }

    /// A bit for each slot of this thread at which a segment starts.
    ///
    /// # Safety
    /// All threads call it, with the first row of their tile.
    #[inline(always)]
    unsafe fn heads<M: Machine>(&self, m: M, tile: &TileRows<M, T, S>, start: usize) -> u64 {
        let words = tile.extra().cast::<u32>();
        // SAFETY: the bits are those of slots, and barriers part the three uses of the words.
        unsafe {
            for word in (m.thread()..Self::HEAD_WORDS).step_by(m.threads()) {
                write::<M, u32>(words.add(word), 0);
            }
            m.sync_block();
            self.segments.for_each_head(m, |head| {
                let slot = head - start;
                AtomicU32::from_ptr(words.add(slot / 32)).fetch_or(1 << (slot % 32), Relaxed);
            });
            m.sync_block();
            let word = words.add(tile.first() as usize / 32);
            let both = u64::from(read::<M, u32>(word)) | u64::from(read::<M, u32>(word.add(1))) << 32;
            both >> (tile.first() % 32) & !(u64::MAX << Self::ITEMS)
        }
    }

    /// Sorts by exchanges of neighbours, which keeps equal rows in order. No row passes a slot with a bit in `walls`.
    ///
    /// # Safety
    /// Each slot without a bit holds a row, as does the one before it.
    #[inline(always)]
    unsafe fn sort_own<M: Machine>(&self, t: &Thread<M>, rows: &mut Held<M, T>, walls: u64) {
        for _ in 0..Self::ITEMS.div_ceil(2) {
            unroll!(M, parity < 2, {
                unroll!(M, pair < Self::ITEMS / 2, {
                    let k = 2 * pair + parity + 1;
                    if k < Self::ITEMS {
                        let (left, right) = (rows.get(k - 1), rows.get(k));
                        // SAFETY: the caller's promise.
                        let swaps = walls >> k & 1 == 0
                            && unsafe { precedes(t, &self.compare, right.assume_init_ref(), left.assume_init_ref()) };
                        rows.set(k - 1, choose::<M, T>(swaps, right, left));
                        rows.set(k, choose::<M, T>(swaps, left, right));
                    }
                });
            });
        }
    }

    /// Doubles the runs until one has all `len` rows.
    ///
    /// # Safety
    /// All threads call it, once they have filled their slots.
    #[inline(always)]
    unsafe fn merge_all<M: Machine>(&self, t: &Thread<M>, tile: &TileRows<M, T, S>, len: u32, heads: u64) {
        let (m, items) = (t.m, Self::ITEMS as u32);
        let mut edges = match heads {
            0 => Edges { first: u16::MAX, last: 0 },
            _ => Edges {
                first: (tile.first() + heads.trailing_zeros()) as u16,
                last: (tile.first() + heads.ilog2()) as u16,
            },
        };
        // SAFETY: each merge has barriers, and reads one array of edges while the other is written. The threads of a pair
        // of runs all find the same seam.
        unsafe {
            let edges_of = |level: u32, thread: usize| {
                tile.extra().cast::<Edges>().add(Self::HEAD_WORDS + level as usize % 2 * Self::THREADS + thread)
            };
            if G::MANY {
                write::<M, Edges>(edges_of(0, m.thread()), edges);
            }
            m.sync_block();
            let mut level = 0;
            while items << level < len {
                let (start, run) = ((m.thread() as u32 >> (level + 1) << (level + 1)) * items, items << level);
                let mut seam = Seam { start, middle: start + run, end: len.min(start + 2 * run) };
                if G::MANY {
                    let other = read::<M, Edges>(edges_of(level, m.thread() ^ 1 << level));
                    let (left, right) = if m.thread() >> level & 1 == 0 { (edges, other) } else { (other, edges) };
                    (seam.start, seam.end) = (seam.start.max(left.last.into()), seam.end.min(right.first.into()));
                    edges = Edges { first: left.first.min(right.first), last: left.last.max(right.last) };
                    write::<M, Edges>(edges_of(level + 1, m.thread()), edges);
                }
                tile.merge(t, &self.compare, seam, G::MANY);
                level += 1;
            }
        }
    }

    /// Sorts a tile.
    ///
    /// # Safety
    /// All threads call it, with rows that fit their slots and are the block's own. None is still at an earlier tile.
    #[inline(always)]
    pub(super) unsafe fn sort<M: Machine>(&self, t: &Thread<M>, range: Range<usize>) {
        let m = t.m;
        // SAFETY: the caller's promise, and each step has the barrier before it that it asks for.
        unsafe {
            let (start, len) = (range.start, range.len() as u32);
            let tile = TileRows::<M, T, S>::new(m, len, Self::EXTRA);
            tile.load(&self.from, |slot| start + slot);
            m.sync_warp();
            let heads = if G::MANY { self.heads(m, &tile, start) } else { 0 };

            let own_len = len.saturating_sub(tile.first()).min(Self::ITEMS as u32);
            let mut rows = tile.own();
            if !G::MANY && own_len == Self::ITEMS as u32 {
                self.sort_own(t, &mut rows, 0);
            } else if own_len > 1 {
                self.sort_own(t, &mut rows, heads | u64::MAX << own_len);
            }
            tile.set_own(&rows);

            self.merge_all(t, &tile, len, heads);
            tile.store(&self.to, start, &self.from, |slot| start + slot);
        }
    }
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: Compare<T>, G: Grouping, S: Shaped> Kernel for SortTiles<R, F, G, S> {
    const MAX_THREADS: u32 = Self::THREADS as u32;
    const MIN_BLOCKS: u32 = S::SHAPE.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        // SAFETY: a tile's rows are its block's own.
        unsafe {
            let (t, range) = (Thread::new(m, self.status), self.segments.tile(m, m.threads() * Self::ITEMS));
            self.sort(&t, range);
            t.finish();
        }
    }
}
