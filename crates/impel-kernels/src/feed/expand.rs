//! Turns each row into a range of items, balanced over threads.

use super::Offsets;
use crate::{
    index::Integer,
    memory,
    pass::{Context, Drain, Feed, Layout},
    run::{Run, Shape},
    simt::Machine,
    source::Slice,
    tuning::Profile,
    unroll,
    warp::{self, From},
};
use core::ops::Range;

/// What the preparatory pass keeps of an input item.
#[derive(Clone, Copy)]
pub struct Row<T, I> {
    /// The item.
    pub item: T,
    /// The end of its range.
    pub range_end: I,
    /// The number of outputs of this row and those before it, or `usize::MAX` if that overflows.
    pub end: usize,
}

impl<T, I: Integer> Row<T, I> {
    /// A row on its own.
    #[inline(always)]
    pub fn new((item, range): (T, Range<I>)) -> Self {
        Self { item, range_end: range.end, end: range.start.steps_to(range.end) }
    }

    /// The operator whose scan gives the rows their ends.
    #[inline(always)]
    pub fn after(before: Self, row: Self) -> Self {
        Self { end: before.end.saturating_add(row.end), ..row }
    }
}

/// `(item, i)` for each `i` in the range of each row.
#[derive(Clone, Copy)]
pub struct Expand<T, I> {
    /// The scanned rows.
    pub rows: Slice<Row<T, I>>,
    /// The end of the last. This plus the rows fits in a `usize`.
    pub outputs: usize,
}

impl<T: Copy, I: Copy> Offsets for Expand<T, I> {
    #[inline(always)]
    fn segments(&self) -> usize {
        self.rows.len
    }

    #[inline(always)]
    unsafe fn start<M: Machine>(&self, row: usize) -> usize {
        // SAFETY: the row before is in range.
        if row == 0 { 0 } else { unsafe { memory::read::<M, usize>(&raw const (*self.rows.at::<M>(row - 1)).end) } }
    }
}

impl<T: Copy, I: Integer> Feed for Expand<T, I> {
    type Item = (T, I);
    const EXACT: bool = true;
    const PROFILE: Profile =
        Profile { largest: size_of::<Row<T, I>>(), searches: true, striped: true, ..Profile::NONE };

    #[inline(always)]
    fn work(&self) -> usize {
        self.rows.len + self.outputs
    }

    fn bound(&self) -> usize {
        self.outputs
    }

    fn reserve(&mut self, _: &mut Layout) {}

    #[inline(always)]
    unsafe fn run<M: Machine, S: Shape>(&self, cx: &Context<M>, mut drain: impl Drain<(T, I)>) {
        let m = cx.m;
        // SAFETY: the work is as `share` asks.
        let (rows, outputs) = unsafe { self.share(cx, self.outputs) };
        // Positions count outputs from the start of the span.
        let (len, mut done, mut window) = (outputs.len() as u32, 0, rows.start);
        while done < len && !cx.stopped() {
            // Each lane holds one row of a window, and each output finds its row among them.
            // SAFETY: there are outputs, so there is a last row.
            let row = unsafe { memory::read::<M, _>(self.rows.at::<M>((window + m.lane()).min(self.rows.len - 1))) };
            let end = row.end - outputs.start;
            // The row's item, and the index that it would give the output at position 0.
            let (record, end) = ((row.item, row.range_end.advance(end.wrapping_neg())), end.min(len as usize) as u32);
            let window_end = warp::shuffle(m, end, From::Lane(M::LANES as u32 - 1));
            while done < window_end && !cx.stopped() {
                let (position, round_end) = (done + m.lane() as u32, window_end.min(done + M::LANES as u32));
                let (first, last) = (m.ballot(end <= done).count_ones(), m.ballot(end < round_end).count_ones());
                let lane = if first == last { first } else { lanes_up_to(m, end, position) };
                let (item, first_index) = warp::shuffle(m, record, From::Lane(lane));
                let output = (position < round_end).then_some((item, first_index.advance(position as usize)));
                drain.accept(cx, Run::single(outputs.start + position as usize, output));
                done = round_end;
            }
            window += M::LANES;
        }
        drain.close(cx);
    }
}

/// How many lanes but the last have an `end` of at most `position`. The ends rise with the lanes.
#[inline(always)]
fn lanes_up_to<M: Machine>(m: M, end: u32, position: u32) -> u32 {
    let mut count = 0;
    unroll!(M, step < M::LANES.ilog2() as usize, {
        let half = M::LANES as u32 >> (step + 1);
        if warp::shuffle(m, end, From::Lane(count + half - 1)) <= position {
            count += half;
        }
    });
    count
}
