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
    /// The segments of a team, which together have no more rows than the shape gives its lanes.
    pub turns: u32,
    /// Where a panic goes.
    pub status: Status,
    /// The shape.
    pub shape: PhantomData<S>,
}

/// A warp's rows in shared memory. A gap after each 32 puts runs of any even length in different banks.
#[derive(Clone, Copy)]
struct Span<M, T>(*mut MaybeUninit<T>, PhantomData<M>);

impl<M: Machine, T: Copy> Span<M, T> {
    #[inline(always)]
    fn at(self, slot: u32) -> *mut MaybeUninit<T> {
        self.0.wrapping_add((slot + slot / LANES as u32) as usize)
    }

    /// Slot `k` of this lane, where neighbouring lanes have neighbouring slots.
    #[inline(always)]
    fn striped(self, m: M, k: usize) -> *mut MaybeUninit<T> {
        self.0.wrapping_add(m.lane() + k * (LANES + 1))
    }

    /// # Safety
    /// The slot is at most the one after the last, and no lane is writing it.
    #[inline(always)]
    unsafe fn get(self, slot: u32) -> MaybeUninit<T> {
        // SAFETY: the caller's promise.
        unsafe { read::<M, _>(self.at(slot)) }
    }
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: Compare<T>, O: Offsets, S: Shaped> SortShort<R, F, O, S> {
    const ITEMS: usize = S::SHAPE.items;
    /// A merge may load the slot after the last.
    const SLOTS: usize = Self::ITEMS * (LANES + 1) + 1;

    /// The shared memory of a block of so many warps.
    pub fn shared_bytes(warps: usize) -> usize {
        warps * Self::SLOTS * size_of::<T>()
    }

    /// Inserts each of a lane's rows in turn by exchanges of neighbours, which keeps equal rows in order.
    ///
    /// # Safety
    /// The slots hold rows, are the lane's own, and are at most the shape's items.
    #[inline(always)]
    unsafe fn sort_own<M: Machine>(&self, t: &Thread<M>, span: Span<M, T>, first: u32, count: u32) -> Held<M, T> {
        let mut rows = Held::<M, T>::new();
        // SAFETY: the caller's promise.
        unsafe {
            unroll!(M, last < Self::ITEMS, {
                if last as u32 >= count {
                    break;
                }
                rows.set(last, span.get(first + last as u32));
                unroll!(M, back < Self::ITEMS, {
                    if back < last {
                        let k = last - back;
                        let (left, right) = (rows.get(k - 1), rows.get(k));
                        let swaps = precedes(t, &self.compare, right.assume_init_ref(), left.assume_init_ref());
                        rows.set(k - 1, choose::<M, T>(swaps, right, left));
                        rows.set(k, choose::<M, T>(swaps, left, right));
                    }
                });
            });
        }
        rows
    }

    /// # Safety
    /// No other lane is using the slots, which are at most the shape's items.
    #[inline(always)]
    unsafe fn set_own<M: Machine>(span: Span<M, T>, first: u32, count: u32, rows: &Held<M, T>) {
        unroll!(M, k < Self::ITEMS, {
            if (k as u32) < count {
                // SAFETY: the caller's promise.
                unsafe { write::<M, _>(span.at(first + k as u32), rows.get(k)) };
            }
        });
    }

    /// Merges each pair of runs. Only a comparator that is no order can make one lane end elsewhere than the next starts.
    /// That would lose rows, so the warp then leaves them as they are.
    ///
    /// # Safety
    /// All lanes call it, with the slots that they have just filled and the seam that those lie in.
    #[inline(always)]
    unsafe fn merge<M: Machine>(&self, t: &Thread<M>, span: Span<M, T>, first: u32, count: u32, seam: Seam) {
        let (m, Seam { middle, end, .. }, mut rows) = (t.m, seam, Held::<M, T>::new());
        // SAFETY: rows are compared only within the runs, and the barriers part the reads from the writes. A lane stops at
        // its last slot, so one of the runs always has a row for it.
        unsafe {
            m.sync_warp();
            let start = split(seam, first, |left, right| {
                precedes(t, &self.compare, span.get(right).assume_init_ref(), span.get(left).assume_init_ref())
            });
            let (mut left, mut right) = (start, middle + first - start);
            let (mut left_row, mut right_row) = (span.get(left), span.get(right));
            unroll!(M, k < Self::ITEMS, {
                if k as u32 >= count {
                    break;
                }
                let from_right = left >= middle
                    || (right < end
                        && precedes(t, &self.compare, right_row.assume_init_ref(), left_row.assume_init_ref()));
                rows.set(k, choose::<M, T>(from_right, right_row, left_row));
                (left, right) = if from_right { (left, right + 1) } else { (left + 1, right) };
                let row = span.get(if from_right { right } else { left });
                left_row = choose::<M, T>(from_right, left_row, row);
                right_row = choose::<M, T>(from_right, row, right_row);
            });
            let next_start = warp::shuffle(m, start, From::Above(1));
            let loses_rows = m.any((first + count < end) & (next_start != left));
            m.sync_warp();
            Self::set_own(span, first, if loses_rows { 0 } else { count }, &rows);
        }
    }

    /// # Safety
    /// All lanes call it, each with the slots of its team's segment.
    #[inline(always)]
    unsafe fn sort<M: Machine>(&self, t: &Thread<M>, team: Team, span: Span<M, T>, slots: Range<u32>) {
        let items = (slots.end - slots.start + team.lanes - 1) >> team.lanes.trailing_zeros();
        let first_of = |member: u32| slots.end.min(slots.start + member * items);
        let (first, mut run) = (first_of(team.member), 1);
        let count = items.min(slots.end - first);
        // SAFETY: the lanes share out the slots, and those of a pair of runs all find the same seam.
        unsafe {
            Self::set_own(span, first, count, &self.sort_own(t, span, first, count));
            while run < team.lanes {
                let leader = team.member & (2 * run).wrapping_neg();
                let [start, middle, end] = [leader, leader + run, leader + 2 * run].map(first_of);
                self.merge(t, span, first, count, Seam { start, middle, end });
                run *= 2;
                M::keep_rolled();
            }
        }
    }
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: Compare<T>, O: Offsets, S: Shaped> Kernel for SortShort<R, F, O, S> {
    const MAX_THREADS: u32 = (S::SHAPE.warps * LANES) as u32;
    const MIN_BLOCKS: u32 = S::SHAPE.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let (team, segments) = (Team::new(m, self.lanes), self.offsets.segments());
        let share = (team.count * self.turns) as usize;
        let first = self.first + (m.block() * m.warps() + m.warp()) * share;
        let span = Span::<M, T>(m.shared().cast::<MaybeUninit<T>>().wrapping_add(m.warp() * Self::SLOTS), PhantomData);
        // SAFETY: the warp's segments are its own and fit its span, and barriers part the three uses of that.
        unsafe {
            let t = Thread::new(m, self.status);
            let start_of = |segment: usize| self.offsets.start::<M>(segment.min(segments));
            self.offsets.prefetch::<M>(first + m.lane() * share / LANES);
            let start = start_of(first);
            let slot_of = |segment: u32| (start_of(first + segment as usize) - start) as u32;
            let (len, mut slots) = (slot_of(share as u32), slot_of(team.number)..slot_of(team.number + 1));

            let (mut rows, ahead) = (Held::<M, T>::new(), len.saturating_sub(m.lane() as u32));
            unroll!(M, k < Self::ITEMS, {
                if ((k * LANES) as u32) < ahead {
                    rows.put(k, self.rows.row::<M>(start + m.lane() + k * LANES));
                }
            });
            unroll!(M, k < Self::ITEMS, { write::<M, _>(span.striped(m, k), rows.get(k)) });
            m.sync_warp();
            for turn in 1..self.turns + 1 {
                // The next offsets are on their way meanwhile.
                let next = turn * team.count + team.number;
                let next_slots = slot_of(next)..slot_of(next + 1);
                self.sort(&t, team, span, slots);
                slots = next_slots;
                M::keep_rolled();
            }
            m.sync_warp();
            unroll!(M, k < Self::ITEMS, { rows.set(k, read::<M, _>(span.striped(m, k))) });
            unroll!(M, k < Self::ITEMS, {
                if ((k * LANES) as u32) < ahead {
                    self.rows.put::<M>(start + m.lane() + k * LANES, rows.get(k).assume_init());
                }
            });
            t.finish();
        }
    }
}
