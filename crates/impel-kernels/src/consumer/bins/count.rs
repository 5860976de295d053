//! Counts the items of each index.

use super::{Table, hold, join_lanes};
use crate::{
    index::Integer,
    memory,
    pass::{Consumer, Drain, Layout, PassThread},
    run::{Run, Shape, Single},
    simt::Machine,
    source::Slice,
    tuning::{Limits, Profile},
    unroll,
};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

const CELL_BYTES: usize = size_of::<u32>();

/// Adds one to the bin that each item names.
#[derive(Clone, Copy)]
pub struct Count {
    counts: Slice<usize>,
    table: Table,
}
crate::seal!(Count);

impl Count {
    /// Nothing else uses the counts during the pass.
    pub fn new(counts: Slice<usize>) -> Self {
        Self { counts, table: Table::UNPLACED }
    }

    #[inline(always)]
    fn cell(&self, m: impl Machine, cell: u32) -> *mut u32 {
        self.table.start(m).wrapping_add((cell * CELL_BYTES as u32) as usize).cast()
    }

    /// # Safety
    /// The table has the bin.
    #[inline(always)]
    unsafe fn add_privately<M: Machine>(&self, m: M, bin: u32, turn: usize) {
        let cell = self.cell(m, self.table.cell(m, bin, turn));
        M::check(cell, 1, false);
        // SAFETY: the cell is in the table, where threads only add until the barrier in `close`.
        unsafe {
            if M::LANES == 1 {
                *cell = (*cell).wrapping_add(1);
            } else {
                // The hardware joins lanes that add 1 to the same word.
                AtomicU32::from_ptr(cell).fetch_add(1, Relaxed);
            }
        }
    }

    /// # Safety
    /// The bin is in range.
    #[inline(always)]
    unsafe fn add<M: Machine>(&self, bin: usize, count: usize) {
        // SAFETY: the caller's promise, and threads only add there.
        unsafe {
            M::check(self.counts.at::<M>(bin), 1, false);
            AtomicUsize::from_ptr(self.counts.at::<M>(bin)).fetch_add(count, Relaxed);
        }
    }
}

impl<I: Integer> Consumer<I> for Count {
    const PROFILE: Profile = Profile { bins: true, ..Profile::NONE };

    fn reserve(&mut self, layout: &mut Layout) {
        self.table = Table::place(layout, self.counts.len, CELL_BYTES, 32);
    }

    fn most_tiles(&self, limits: &Limits) -> Option<usize> {
        Some(limits.bin_tiles(self.counts.len, CELL_BYTES))
    }

    #[inline(always)]
    fn prepare<M: Machine>(&self, cx: &PassThread<M>) {
        self.table.clear(cx.m, CELL_BYTES);
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<I> {
        Tallying { count: self, held: None }
    }
}

struct Tallying<'a> {
    count: &'a Count,
    /// The latest bin outside the table, with what this lane still owes it.
    held: Option<(usize, usize)>,
}

#[inline(always)]
fn add(left: usize, right: usize) -> usize {
    left.wrapping_add(right)
}

impl Tallying<'_> {
    /// Counts each lane's index, which the table lacks.
    #[inline(always)]
    fn add_outside<M: Machine>(&mut self, cx: &PassThread<M>, index: Option<impl Integer>) {
        let bin = index.and_then(|index| cx.attempt(|| index.position(self.count.counts.len)));
        let due = hold(cx, &add, &mut self.held, bin.map(|bin| (bin, 1)));
        self.send(cx, due);
    }

    /// Sends each lane's count, whose bin is in range, to device memory.
    #[inline(always)]
    fn send<M: Machine>(&self, cx: &PassThread<M>, item: Option<(usize, usize)>) {
        if let Some((bin, count)) = join_lanes(cx, &add, item) {
            // SAFETY: `add_outside` has checked the bin.
            unsafe { self.count.add::<M>(bin, count) };
        }
    }
}

impl<I: Integer> Drain<I> for Tallying<'_> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, mut run: Run<I, S>) {
        let (m, count) = (cx.m, self.count);
        // A negative index becomes a huge one.
        let is_private = |index: I| (index.widen() as u64) < u64::from(count.table.bins);
        // SAFETY: it is called only for a bin that the table has.
        let add_privately = |index: I, k| unsafe { count.add_privately(m, index.widen() as u32, k) };
        let mut all_private = true;
        unroll!(M, k < S::WIDTH, { all_private &= run.get(k).is_none_or(is_private) });
        if !m.any(!all_private) {
            return unroll!(M, k < S::WIDTH, {
                if let Some(index) = run.get(k) {
                    add_privately(index, k);
                }
            });
        }
        if M::LANES == 1 {
            return unroll!(M, k < S::WIDTH, {
                match run.get(k) {
                    Some(index) if is_private(index) => add_privately(index, k),
                    index => self.add_outside(cx, index),
                }
            });
        }
        unroll!(M, k < S::WIDTH, {
            if let Some(index) = run.get(k).filter(|&index| is_private(index)) {
                add_privately(index, k);
                run.take(k);
            }
        });
        while m.any(!run.is_empty::<M>()) {
            self.add_outside(cx, run.pop::<M>());
        }
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<I, Single>) {
        self.accept(cx, run);
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        let (m, count, table) = (cx.m, self.count, self.count.table);
        self.send(cx, self.held);
        m.sync_block();
        let mut bin = m.thread() as u32;
        while bin < table.bins {
            let mut total = 0;
            for replica in 0..table.replicas {
                // SAFETY: the cell is in the table, and all adding came before the barrier.
                total += unsafe { memory::read::<M, u32>(count.cell(m, table.replica(bin, bin + replica))) };
            }
            if total != 0 {
                // SAFETY: the table has only bins that are in range.
                unsafe { count.add::<M>(bin as usize, total as usize) };
            }
            bin += m.threads() as u32;
        }
    }
}
