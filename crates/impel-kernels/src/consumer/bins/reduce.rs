//! Joins the values of each index with an operator that commutes, where shared memory has room for all bins.
//!
//! A bin of the target lets one thread through at a time, so the blocks do not all send their bins there. They spread them
//! over a few copies, which a second pass [`Settle`]s.

use super::{Cells, Table, Target, check_run, hold, hold_run, join_peers};
use crate::{
    fault::{Fault, Thread},
    func::Operator,
    index::Integer,
    memory,
    pass::{Consumer, Drain, Layout, PassThread},
    run::{Run, Shape, Single},
    simt::{Machine, Waiting},
    step::Step,
    tuning::{self, Limits, Profile},
    unroll,
};

/// Joins the value of each `(index, value)` item into the target, or into the copies. It runs only if it
/// [`fits`](Self::fits).
///
/// With `OWN`, each thread has a replica of every bin to itself, which spares large values their locks.
#[derive(Clone, Copy)]
pub struct Reduce<T, Op, const OWN: bool = false> {
    target: Target<T>,
    op: Op,
    table: Table,
    copies: u32,
    /// [`copy_bytes`](Self::copy_bytes) of zeroed device memory.
    pub copy_memory: *mut u8,
}
crate::seal!([T, Op, const OWN: bool] Reduce<T, Op, OWN>);

impl<T: Copy, Op: Operator<T>, const OWN: bool> Reduce<T, Op, OWN> {
    /// The values have no padding and are valid for any bits.
    pub fn new(target: Target<T>, op: Op) -> Self {
        Self { target, op, table: Table::UNPLACED, copies: 0, copy_memory: core::ptr::null_mut() }
    }

    /// Whether shared memory has room for all bins, once the launch is laid out.
    pub fn fits(&self) -> bool {
        self.copied_bins() == self.target.values.len
    }

    /// The step that follows the pass.
    pub fn settle(self) -> Settle<T, Op> {
        let Self { target, op, table, copies, copy_memory } = self;
        Settle(Reduce { target, op, table, copies, copy_memory })
    }

    /// How many of the first bins have copies, once the launch is laid out.
    pub fn copied_bins(&self) -> usize {
        self.table.bins as usize
    }

    /// The size of the copies.
    pub fn copy_bytes(&self) -> usize {
        self.copies as usize * self.copied_bins() * Cells::<T>::BYTES
    }

    #[inline(always)]
    fn private<M: Machine>(&self, m: M) -> Cells<T> {
        // SAFETY: `reserve` made room for the table, with a replica for each thread if `OWN`. A CPU's block has one thread.
        unsafe { Cells::new(self.table.start(m), OWN || M::LANES == 1) }
    }

    #[inline(always)]
    fn copy<M: Machine>(&self, number: u32) -> Cells<T> {
        let offset = (number & (self.copies - 1)) as usize * self.copied_bins() * Cells::<T>::BYTES;
        // SAFETY: the host has made room for each copy.
        unsafe { Cells::new(M::global(self.copy_memory).wrapping_add(offset), false) }
    }

    /// Joins a value into its cell, or into the target if it does not fit there. The bin is in range.
    #[inline(always)]
    fn join<M: Machine>(&self, t: &Thread<M>, cells: Cells<T>, cell: u32, (bin, value): (usize, T)) {
        if let Some(value) = cells.join(t, &self.op, cell, value) {
            // SAFETY: `accept` has checked the bin.
            unsafe { self.target.join(t, &self.op, bin, value) };
        }
    }

    /// Joins each lane's item into its bin, however long that takes.
    #[inline(always)]
    fn insist<M: Machine>(&self, cx: &PassThread<M>, mut item: Option<(usize, T)>) {
        if cx.m.ballot(item.is_some()).count_ones() >= tuning::bins::CROWD {
            item = join_peers(cx, &self.op, item);
        }
        if let Some(item) = item {
            self.join(cx, self.private(cx.m), self.table.cell(cx.m, item.0 as u32, 0), item);
        }
    }

    /// Sends the table to a copy. The whole block calls it.
    #[inline(always)]
    fn flush<M: Machine>(&self, cx: &PassThread<M>) {
        struct Flushing;
        crate::seal!(Flushing);
        impl Shape for Flushing {
            type Slots<T> = [T; Self::WIDTH];
            const WIDTH: usize = tuning::bins::FLUSH_WIDTH;
            const ROUNDS: usize = 0;
        }
        let (m, table, copy) = (cx.m, self.table, self.copy::<M>(cx.m.block() as u32));
        m.sync_block();
        let mut bin = m.thread() as u32;
        while bin < table.bins && !cx.failed() {
            let (mut run, spare) = (Run::<_, Flushing>::empty(0), bin);
            unroll!(M, k < if Cells::<T>::BYTES <= 8 && M::LANES > 1 { Flushing::WIDTH } else { 1 }, {
                let mut total = None;
                for replica in 0..if bin < table.bins { table.replicas } else { 0 } {
                    total = cx.join(&self.op, total, self.private(m).get::<M>(table.replica(bin, bin + replica)));
                }
                run.set(k, total.map(|total| (bin as usize, total)));
                bin += m.threads() as u32;
            });
            copy.try_join(cx, &self.op, &mut run, (|bin, _| Some(bin as u32), spare));
            while let Some(item) = run.pop::<M>() {
                self.join(cx, copy, item.0 as u32, item);
            }
        }
    }
}

impl<I: Integer, T: Copy, Op: Operator<T>, const OWN: bool> Consumer<(I, T)> for Reduce<T, Op, OWN> {
    const PROFILE: Profile =
        Profile { bins: true, locks: !OWN && size_of::<T>() > 8, largest: size_of::<(usize, T)>(), ..Profile::NONE };

    fn reserve(&mut self, layout: &mut Layout) {
        let threads = layout.tile.warps * layout.limits.lanes();
        let (bins, cell_bytes) = (self.target.values.len, Cells::<T>::BYTES);
        self.table = if OWN {
            let replicas = threads.next_power_of_two();
            let fits = layout.limits.has_own_bins(layout.tile, layout.shared_bytes, bins, replicas * cell_bytes);
            Table::of(layout, if fits { bins } else { 0 }, replicas, cell_bytes)
        } else {
            Table::place(layout, bins, cell_bytes, threads)
        };
        self.copies = layout.limits.bin_copies(layout.tiles) as u32;
        if Cells::<T>::BYTES > 8 || Target::needs_locks(self.target.values) {
            layout.waiting = Waiting::Any;
        }
    }

    fn most_tiles(&self, limits: &Limits) -> Option<usize> {
        let replicas = if OWN { tuning::MAX_WARPS * limits.lanes() } else { 1 };
        Some(limits.bin_tiles(self.target.values.len, replicas * Cells::<T>::BYTES))
    }

    #[inline(always)]
    fn prepare<M: Machine>(&self, cx: &PassThread<M>) {
        self.table.clear(cx.m, Cells::<T>::BYTES);
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<(I, T)> {
        Binning { reduce: self, held: None }
    }
}

struct Binning<'a, T, Op, const OWN: bool> {
    reduce: &'a Reduce<T, Op, OWN>,
    /// The latest bin, with what this lane still owes it.
    held: Option<(usize, T)>,
}

impl<T: Copy, Op: Operator<T>, const OWN: bool> Binning<'_, T, Op, OWN> {
    /// Takes an item where no other thread has its cell.
    #[inline(always)]
    fn accept_alone<M: Machine>(&mut self, cx: &PassThread<M>, (bin, value): (usize, T)) {
        let (m, reduce) = (cx.m, self.reduce);
        let left = reduce.private(m).join(cx, &reduce.op, reduce.table.cell(m, bin as u32, 0), value);
        if let Some((bin, value)) = hold(cx, &reduce.op, &mut self.held, left.map(|value| (bin, value))) {
            // SAFETY: `accept` has checked the bin.
            unsafe { reduce.target.join(cx, &reduce.op, bin, value) };
        }
    }
}

impl<I: Integer, T: Copy, Op: Operator<T>, const OWN: bool> Drain<(I, T)> for Binning<'_, T, Op, OWN> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<(I, T), S>) {
        let (m, reduce) = (cx.m, self.reduce);
        if !check_run(cx, &run, reduce.target.values.len) {
            return;
        }
        if const { OWN || M::LANES == 1 } {
            return unroll!(M, k < S::WIDTH, {
                if let Some((index, value)) = run.get(k) {
                    self.accept_alone(cx, (index.widen() as usize, value));
                }
            });
        }
        let mut due = hold_run(cx, &reduce.op, &mut self.held, run);
        if !m.any(!due.is_empty::<M>()) {
            return;
        }
        let cell_of = |bin, turn| Some(reduce.table.cell(m, bin as u32, turn));
        reduce.private(m).try_join(cx, &reduce.op, &mut due, (cell_of, m.lane() as u32));
        while m.any(!due.is_empty::<M>()) {
            reduce.insist(cx, due.pop::<M>());
        }
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<(I, T), Single>) {
        self.accept(cx, run);
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        // Only values that fit a word are held back by a thread with its own cells.
        if const { !OWN || size_of::<T>() <= 8 } {
            self.reduce.insist(cx, self.held);
        }
        self.reduce.flush(cx);
    }
}

/// Joins the copies of each of the [`copied_bins`](Reduce::copied_bins) into the target, after the pass that filled them.
#[derive(Clone, Copy)]
pub struct Settle<T, Op>(pub Reduce<T, Op>);
crate::seal!([T, Op] Settle<T, Op>);

impl<T: Copy, Op: Operator<T>> Step<usize> for Settle<T, Op> {
    type Out = ();

    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, bin: usize) -> Result<Option<()>, Fault> {
        let (reduce, values) = (&self.0, self.0.target.values);
        // SAFETY: the bin is in range, and is this thread's.
        unsafe {
            let mut total = memory::read::<M, T>(values.at::<M>(bin));
            for number in 0..reduce.copies {
                if let Some(value) = reduce.copy::<M>(number).get::<M>(bin as u32) {
                    total = reduce.op.call::<M>((total, value));
                }
            }
            memory::write::<M, T>(values.at::<M>(bin), total);
        }
        Ok(Some(()))
    }
}
