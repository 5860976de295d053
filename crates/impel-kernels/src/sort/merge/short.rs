//! Sorts segments so short that some lanes of one warp can hold each.
//!
//! A segment is shared evenly among its team, so no lane has rows of two, and no warp waits for another.

use super::{
    precedes,
    tile::{Seam, split},
};
use crate::{
    fault::{Status, Thread},
    feed::Offsets,
    memory::{read, write},
    simt::{Kernel, Machine},
    sort::{Compare, Held, LANES, Rows, Team, choose},
    source::Source,
    tuning::sort::Shaped,
    unroll,
    warp::{self, From},
};
use core::{marker::PhantomData, mem::MaybeUninit, ops::Range};

/// [`unroll!`] up to `$count`, which it tests only at 0, 1 and each `$stretch` further. A `break` would keep the loop rolled.
macro_rules! up_to {
    ($k:ident < $count:expr, in $stretch:literal, $body:block) => {
        unroll!(M, stretch < (Self::ITEMS - 1).div_ceil($stretch) + 1, {
            if ((stretch * $stretch).saturating_sub($stretch - 1) as u32) < $count {
                unroll!(M, step < $stretch, {
                    let $k = (stretch * $stretch + step).wrapping_sub($stretch - 1);
                    if $k < Self::ITEMS {
                        $body
                    }
                });
            }
        })
    };
}

/// Each warp loads some neighbouring segments, has its teams sort them in turns, and stores them.
#[derive(Clone, Copy)]
pub struct SortShort<R, F, O, S> {
    /// The rows.
    pub rows: R,
    /// Their order.
    pub compare: F,
    /// Their segments. The offsets have been checked.
    pub offsets: O,
    /// The first segment of this launch.
    pub first: usize,
    /// The lanes of a team: a power of two.
    pub lanes: u32,
    /// The most rows of a segment that a lane takes: odd, and at most the shape's items.
    pub items: u32,
    /// The segments of a team, which together fit the shape's items in each lane. Only a team of one lane has several.
    pub turns: usize,
    /// Where a panic goes.
    pub status: Status,
    /// The shape.
    pub shape: PhantomData<S>,
}

/// A warp's shared memory. It holds either its rows as they lie in the columns, or the lanes' runs during a merge.
#[derive(Clone, Copy)]
struct Span<T>(*mut MaybeUninit<T>);

impl<T> Span<T> {
    /// The slot of a row. A gap after each 32 puts segments of any length in different banks.
    #[inline(always)]
    fn row(self, row: u32) -> *mut MaybeUninit<T> {
        self.slot(row + row / LANES as u32)
    }

    #[inline(always)]
    fn slot(self, slot: u32) -> *mut MaybeUninit<T> {
        self.0.wrapping_add(slot as usize)
    }
}

/// The same number, as far as the compiler knows another. It would keep every test and address that is made twice of one.
#[inline(always)]
fn afresh(m: impl Machine, number: u32) -> u32 {
    warp::shuffle(m, number, From::Above(0))
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: Compare<T>, O: Offsets, S: Shaped> SortShort<R, F, O, S> {
    const ITEMS: usize = S::SHAPE.items;
    const SLOTS: usize = Self::ITEMS * (LANES + 1);

    /// The shared memory of a block of so many warps.
    pub fn shared_bytes(warps: usize) -> usize {
        const { assert!(Self::ITEMS % 2 == 1) };
        warps * Self::SLOTS * size_of::<T>()
    }

    /// Fills the span with `len` rows from `start` on.
    ///
    /// # Safety
    /// They may be read, and fit.
    #[inline(always)]
    unsafe fn load<M: Machine>(&self, m: M, span: Span<T>, start: usize, len: u32) {
        let (mut rows, lane) = (Held::<M, T>::new(), m.lane() as u32);
        // SAFETY: the caller's promise.
        unsafe {
            // Loading the last row again takes fewer registers than a test for each slot.
            up_to!(k < len.div_ceil(LANES as u32), in 8, {
                rows.put(k, self.rows.row::<M>(start + (lane + (k * LANES) as u32).min(len - 1) as usize));
            });
            unroll!(M, k < Self::ITEMS, { write::<M, _>(span.slot(lane).add(k * (LANES + 1)), rows.get(k)) });
        }
    }

    /// # Safety
    /// The span holds the rows that were [loaded](Self::load), and no lane is writing it.
    #[inline(always)]
    unsafe fn store<M: Machine>(&self, m: M, span: Span<T>, start: usize, len: u32) {
        const BATCH: usize = 4;
        // SAFETY: the caller's promise.
        let store = |row: u32, k: usize| unsafe {
            let slot = span.row(row).add(k * (LANES + 1));
            self.rows.put::<M>(start + row as usize + k * LANES, read::<M, T>(slot.cast()));
        };
        let mut row = m.lane() as u32;
        while row + (((BATCH - 1) * LANES) as u32) < len {
            unroll!(M, k < BATCH, { store(row, k) });
            row += (BATCH * LANES) as u32;
            M::keep_rolled();
        }
        while row < len {
            store(row, 0);
            row += LANES as u32;
            M::keep_rolled();
        }
    }

    /// Inserts each of a lane's rows in turn by exchanges of neighbours, which keeps equal rows in order.
    ///
    /// # Safety
    /// The span holds those rows, which are at most the shape's items.
    #[inline(always)]
    unsafe fn sort_own<M: Machine>(&self, t: &Thread<M>, span: Span<T>, first: u32, count: u32) -> Held<M, T> {
        let mut rows = Held::<M, T>::new();
        // SAFETY: the caller's promise.
        unsafe {
            up_to!(last < count, in 4, {
                if (last as u32) < count {
                    rows.set(last, read::<M, _>(span.row(first + last as u32)));
                    unroll!(M, back < Self::ITEMS, {
                        if back < last {
                            let k = last - back;
                            let (left, right) = (rows.get(k - 1), rows.get(k));
                            let swaps = precedes(t, &self.compare, right.assume_init_ref(), left.assume_init_ref());
                            rows.set(k - 1, choose::<M, T>(swaps, right, left));
                            rows.set(k, choose::<M, T>(swaps, left, right));
                        }
                    });
                }
            });
        }
        rows
    }

    /// Merges each pair of runs, of which each lane holds a share before and after. Returns whether this lane ends where
    /// the next starts. Only a comparator that is no order can make it end elsewhere, which loses rows.
    ///
    /// # Safety
    /// All lanes call it, those of a pair of runs with the same seam. Each holds the rows of its slots within that.
    #[inline(always)]
    unsafe fn merge<M: Machine>(&self, t: &Thread<M>, span: Span<T>, rows: &mut Held<M, T>, seam: Seam) -> bool {
        let (m, Seam { middle, end, .. }, items) = (t.m, seam, afresh(t.m, self.items));
        let first = m.lane() as u32 * items;
        let (takes_part, mut start, mut left) = (first < end && middle < end, 0, 0);
        // SAFETY: rows are compared only within the runs, and the barriers part the reads from the writes. A slot in the seam
        // gets a row, as `right` passes its end only after `left` has reached the middle.
        unsafe {
            let get = |slot: u32| read::<M, MaybeUninit<T>>(span.slot(slot));
            m.sync_warp();
            up_to!(k < items, in 2, { write::<M, _>(span.slot(first).add(k), rows.get(k)) });
            m.sync_warp();
            let items = afresh(m, items);
            if takes_part {
                start = split(seam, first, |left, right| {
                    precedes(t, &self.compare, get(right).assume_init_ref(), get(left).assume_init_ref())
                });
                left = start;
                let mut right = middle + first - left;
                let (mut left_row, mut right_row) = (get(left), get(right));
                up_to!(k < items, in 2, {
                    let from_right = left >= middle
                        || (right < end
                            && precedes(t, &self.compare, right_row.assume_init_ref(), left_row.assume_init_ref()));
                    rows.set(k, choose::<M, T>(from_right, right_row, left_row));
                    (left, right) = if from_right { (left, right + 1) } else { (left + 1, right) };
                    let row = get(if from_right { right } else { left });
                    left_row = choose::<M, T>(from_right, left_row, row);
                    right_row = choose::<M, T>(from_right, row, right_row);
                });
            }
        }
        (warp::shuffle(m, start, From::Above(1)) == left) | (first + items >= end)
    }

    /// Sorts a segment for each team. Returns whether this lane has lost no rows.
    ///
    /// # Safety
    /// All lanes call it, each with the rows of its team's segment in the span.
    #[inline(always)]
    unsafe fn sort<M: Machine>(&self, t: &Thread<M>, team: Team, span: Span<T>, segment: Range<u32>) -> bool {
        let (m, first) = (t.m, segment.start + team.member * self.items);
        let (count, mut run, mut is_intact) = (segment.end.saturating_sub(first).min(self.items), 1, true);
        // SAFETY: the lanes share out the rows. Where they merge, they hold all of the warp's, so the span is free.
        unsafe {
            let mut rows = self.sort_own(t, span, first, count);
            let end = team.number * team.lanes * self.items + segment.end - segment.start;
            while run < team.lanes {
                let start = (m.lane() as u32 & (2 * run).wrapping_neg()) * self.items;
                let (middle, end) = (start + run * self.items, end.min(start + 2 * run * self.items));
                is_intact &= self.merge(t, span, &mut rows, Seam { start, middle, end });
                run *= 2;
                M::keep_rolled();
            }
            m.sync_warp();
            let (first, count) = (afresh(m, first), afresh(m, count));
            up_to!(k < count, in 8, {
                if (k as u32) < count {
                    write::<M, _>(span.row(first + k as u32), rows.get(k));
                }
            });
        }
        is_intact
    }
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: Compare<T>, O: Offsets, S: Shaped> Kernel for SortShort<R, F, O, S> {
    const MAX_THREADS: u32 = (S::SHAPE.warps * LANES) as u32;
    const MIN_BLOCKS: u32 = S::SHAPE.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let team = Team::new(m, self.lanes);
        let share = team.count * self.turns as u32;
        let first = self.first + (m.block() * m.warps() + m.warp()) * share as usize;
        let segments = self.offsets.segments().saturating_sub(first).min(share as usize) as u32;
        let span = Span(m.shared().cast::<MaybeUninit<T>>().wrapping_add(m.warp() * Self::SLOTS));
        if segments == 0 {
            return;
        }
        // SAFETY: the warp's segments are its own and fit its span, and barriers part the three uses of that.
        unsafe {
            let (t, start) = (Thread::new(m, self.status), self.offsets.start::<M>(first));
            let row_of =
                |segment: u32| (self.offsets.start::<M>(first + segment.min(segments) as usize) - start) as u32;
            let (len, mut segment, mut is_intact) = (row_of(share), team.number, true);
            let mut rows = row_of(segment)..row_of(segment + 1);
            self.offsets.prefetch::<M>(first + m.lane() * self.turns);
            self.load(m, span, start, len);
            m.sync_warp();
            while m.any(segment < segments) {
                // The next offsets are on their way meanwhile.
                segment += team.count;
                let next = row_of(segment)..row_of(segment + 1);
                is_intact &= self.sort(&t, team, span, rows);
                rows = next;
                M::keep_rolled();
            }
            m.sync_warp();
            if !m.any(!is_intact) {
                self.store(m, span, start, len);
            }
            t.finish();
        }
    }
}
