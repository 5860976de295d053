//! Joins the values of each index with an operator that commutes.
//!
//! Compare-and-swap lets one thread through at a time, so the blocks do not all send their bins to the target. They
//! spread them over a few copies, which a second pass [`Settle`]s.

use super::{Cells, Table, Target, hold, join_lanes, pop};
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

/// Joins the value of each `(index, value)` item into the target, or into the copies.
#[derive(Clone, Copy)]
pub struct Reduce<T, Op> {
    target: Target<T>,
    op: Op,
    table: Table,
    copies: u32,
    /// [`copy_bytes`](Self::copy_bytes) of zeroed device memory.
    pub copy_memory: *mut u8,
}
crate::seal!([T, Op] Reduce<T, Op>);

impl<T: Copy, Op: Operator<T>> Reduce<T, Op> {
    /// The values have no padding and are valid for any bits.
    pub fn new(target: Target<T>, op: Op) -> Self {
        Self { target, op, table: Table::UNPLACED, copies: 0, copy_memory: core::ptr::null_mut() }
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
        // SAFETY: `reserve` made room for the table, and a CPU's block has one thread.
        unsafe { Cells::new(self.table.start(m), M::LANES == 1) }
    }

    #[inline(always)]
    fn copy<M: Machine>(&self, number: u32) -> Cells<T> {
        let offset = (number & (self.copies - 1)) as usize * self.copied_bins() * Cells::<T>::BYTES;
        // SAFETY: the host has made room for each copy.
        unsafe { Cells::new(M::global(self.copy_memory).wrapping_add(offset), false) }
    }

    /// Joins a value into its cell, or into the target if it has none or does not fit there. The bin is in range.
    #[inline(always)]
    fn join<M: Machine>(&self, t: &Thread<M>, cells: Cells<T>, cell: Option<u32>, (bin, value): (usize, T)) {
        let left = match cell {
            Some(cell) => cells.join(t, &self.op, cell, value),
            None => Some(value),
        };
        if let Some(value) = left {
            // SAFETY: `accept` has checked the bin.
            unsafe { self.target.join(t, &self.op, bin, value) };
        }
    }

    #[inline(always)]
    fn private_cell<M: Machine>(&self, m: M, bin: usize, turn: usize) -> Option<u32> {
        (bin < self.copied_bins()).then(|| self.table.cell(m, bin as u32, turn))
    }

    /// Joins each lane's item into its bin, however long that takes.
    #[inline(always)]
    fn insist<M: Machine>(&self, cx: &PassThread<M>, item: Option<(usize, T)>) {
        if let Some(item) = join_lanes(cx, &self.op, item) {
            self.join(cx, self.private(cx.m), self.private_cell(cx.m, item.0, 0), item);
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
            while let Some(item) = pop::<M, _, _>(&mut run) {
                self.join(cx, copy, Some(item.0 as u32), item);
            }
        }
    }
}

impl<I: Integer, T: Copy, Op: Operator<T>> Consumer<(I, T)> for Reduce<T, Op> {
    const PROFILE: Profile = Profile { bins: true, largest: size_of::<(usize, T)>(), ..Profile::NONE };

    fn reserve(&mut self, layout: &mut Layout) {
        let threads = layout.tile.warps * layout.limits.lanes();
        self.table = Table::place(layout, self.target.values.len, Cells::<T>::BYTES, threads);
        self.copies = layout.limits.bin_copies(layout.tiles) as u32;
        if Cells::<T>::BYTES > 8 || Target::needs_locks(self.target.values) {
            layout.waiting = Waiting::Any;
        }
    }

    fn most_tiles(&self, limits: &Limits) -> Option<usize> {
        Some(limits.bin_tiles(self.target.values.len, Cells::<T>::BYTES))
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

struct Binning<'a, T, Op> {
    reduce: &'a Reduce<T, Op>,
    /// The latest bin, with what this lane still owes it.
    held: Option<(usize, T)>,
}

impl<T: Copy, Op: Operator<T>> Binning<'_, T, Op> {
    /// Takes an item on a CPU, where no other thread has the table.
    #[inline(always)]
    fn accept_alone<M: Machine>(&mut self, cx: &PassThread<M>, (bin, value): (usize, T)) {
        let (m, reduce) = (cx.m, self.reduce);
        let left = match reduce.private_cell(m, bin, 0) {
            Some(cell) => reduce.private(m).join(cx, &reduce.op, cell, value),
            None => Some(value),
        };
        if let Some(value) = left {
            reduce.insist(cx, hold(cx, &reduce.op, &mut self.held, Some((bin, value))));
        }
    }
}

impl<I: Integer, T: Copy, Op: Operator<T>> Drain<(I, T)> for Binning<'_, T, Op> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<(I, T), S>) {
        let (m, reduce, len) = (cx.m, self.reduce, self.reduce.target.values.len);
        // One test for the whole run. The step `Locate`, which ends a run at each index, makes the pass a fifth slower.
        let mut in_range = true;
        unroll!(M, k < S::WIDTH, { in_range &= run.get(k).is_none_or(|(index, _)| index.position(len).is_ok()) });
        if m.any(!in_range) {
            cx.attempt(|| {
                unroll!(M, k < S::WIDTH, {
                    run.get(k).map(|(index, _)| index.position(len)).transpose()?;
                });
                Ok(())
            });
            return;
        }
        let item = |k| run.get(k).map(|(index, value)| (index.widen() as usize, value));
        if M::LANES == 1 {
            return item(0).map_or((), |item| self.accept_alone(cx, item));
        }
        let mut due = Run::<_, S>::empty(0);
        unroll!(M, k < S::WIDTH, { due.set(k, hold(cx, &reduce.op, &mut self.held, item(k))) });
        if !m.any(!due.is_empty::<M>()) {
            return;
        }
        let cell_of = |bin, turn| reduce.private_cell(m, bin, turn);
        reduce.private(m).try_join(cx, &reduce.op, &mut due, (cell_of, m.lane() as u32));
        while m.any(!due.is_empty::<M>()) {
            reduce.insist(cx, pop::<M, _, _>(&mut due));
        }
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<(I, T), Single>) {
        self.accept(cx, run);
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        self.reduce.insist(cx, self.held);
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
