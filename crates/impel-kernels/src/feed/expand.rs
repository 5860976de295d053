//! Turns each row into a range of items, balanced over threads.
//!
//! A warp takes the rows a *window* at a time, one to a lane. The work is the outputs, with one wide round added after
//! each window. So empty and enormous rows balance alike, and yet spans start on whole rounds of outputs: accesses that
//! follow the outputs use whole cache lines.

use super::loose::{self, AtOnce, Loose};
use crate::{
    fault::Fault,
    index::Integer,
    memory,
    pass::{Drain, Feed, Layout, Lengths, PassThread},
    run::{Run, Shape},
    simt::{Gpu, Machine},
    source::Slice,
    tuning::{EXPANDED_WIDTH, Profile},
    unroll,
    warp::{self, From},
};
use core::ops::Range;

/// `(item, i)` for each `i` in the range of each row.
#[derive(Clone, Copy)]
pub struct Expand<F, T, I> {
    /// It yields the rows. Only the [loosened](Feed::loosened) form runs it.
    pub(super) input: F,
    pub(super) rows: Slice<(T, I)>,
    pub(super) ends: Slice<usize>,
    /// Where the number of rows is, unless that is the length of `rows`.
    stored_rows: *mut usize,
    outputs: usize,
    work: usize,
    rows_per_unit: f32,
}
crate::seal!([F, T, I] Expand<F, T, I>);

impl<F: Feed, T: Copy, I: Integer> Expand<F, T, I> {
    /// # Safety
    /// The input has no collective stage, and both slices have room for each unit of its work. When it runs, other than
    /// [at once](AtOnce), they hold the [measured](super::Measure) rows and the inclusive scan of their lengths.
    pub unsafe fn new(input: F, rows: Slice<(T, I)>, ends: Slice<usize>) -> Self {
        let stored_rows = input.stored_len();
        Self { input, rows, ends, stored_rows, outputs: usize::MAX, work: usize::MAX, rows_per_unit: 0.0 }
    }

    /// The same with its size. Work that does not fit in a `usize` is `usize::MAX`.
    #[inline(always)]
    fn sized(self, len: usize, outputs: usize) -> Self {
        let work = outputs.saturating_add(EXPANDED_WIDTH * (len.div_ceil(Gpu::LANES) * Gpu::LANES));
        Self { rows: Slice { len, ..self.rows }, outputs, work, rows_per_unit: len as f32 / work as f32, ..self }
    }

    /// # Safety
    /// As for [`Feed::measure`].
    #[inline(always)]
    unsafe fn measured<M: Machine>(self) -> Self {
        // SAFETY: the caller's promise, and there is an end for each row.
        unsafe {
            let read = |at: *mut usize| memory::read::<M, usize>(M::global(at));
            let len = if self.stored_rows.is_null() { self.rows.len } else { read(self.stored_rows) };
            self.sized(len, if len == 0 { 0 } else { read(self.ends.start.add(len - 1)) })
        }
    }
}

/// How far a warp has come. Positions count outputs from `origin`.
pub(super) struct Cursor {
    /// The first row of the window.
    pub window: usize,
    /// The first output of the round in which the span starts.
    pub origin: usize,
    /// The position of the next output.
    pub next: u32,
    /// The position at which the span ends, if it does so in this window.
    pub limit: u32,
}

impl Cursor {
    #[inline(always)]
    pub fn leave_window<M: Machine>(&mut self) {
        self.window += M::LANES;
        self.limit = self.limit.saturating_sub((EXPANDED_WIDTH * M::LANES) as u32);
    }
}

impl<F: Feed<Item = (T, Range<I>)>, T: Copy, I: Integer> Feed for Expand<F, T, I> {
    type Item = (T, I);
    const EXACT: bool = true;
    const PROFILE: Profile = Profile { largest: size_of::<(T, I)>(), searches: true, expands: true, ..Profile::NONE };
    const LOOSENS: bool = !F::PROFILE.bounded && size_of::<(T, I)>() <= loose::MOST_ROW_BYTES;

    #[inline(always)]
    fn work(&self) -> usize {
        self.work
    }

    fn bound(&self) -> usize {
        self.outputs
    }

    fn learn<L: Lengths>(&mut self, lengths: &mut L) -> Result<(), L::Error> {
        *self = if self.stored_rows.is_null() {
            self.sized(self.rows.len, lengths.expanded()?)
        } else {
            // SAFETY: the promise of `new`, and there is an end for each row.
            unsafe {
                let len = lengths.read(self.stored_rows)?;
                self.sized(len, if len == 0 { 0 } else { lengths.read(self.ends.start.wrapping_add(len - 1))? })
            }
        };
        if self.work == usize::MAX { Err(lengths.error(Fault::TooLong { rows: self.rows.len })) } else { Ok(()) }
    }

    #[inline(always)]
    unsafe fn measure<M: Machine>(&self) -> (usize, usize) {
        // SAFETY: the caller's promise.
        let measured = unsafe { self.measured::<M>() };
        (measured.work, measured.rows.len)
    }

    fn loosened(self, at_once: Option<AtOnce>) -> impl Feed<Item = (T, I)> {
        Loose::new(self, at_once)
    }

    fn reserve(&mut self, _: &mut Layout) {}

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<(T, I)>) {
        // SAFETY: the caller's promise, and the loop tests the window.
        unsafe {
            let this = if cx.is_open() { self.measured::<M>() } else { *self };
            let mut at = this.find_span(cx);
            while cx.m.agreed(at.next < at.limit && at.window < this.rows.len) && !cx.stopped() {
                let end = this.end_in_window(cx.m, &at);
                walk_window::<M, S, T, I>(cx, &mut at, end, false, |at, place| this.row::<M>(at, place), &mut drain);
                at.leave_window::<M>();
            }
        }
        drain.close(cx);
    }
}

impl<F, T: Copy, I: Integer> Expand<F, T, I> {
    /// The number of outputs up to the end of a row. Rows past the last are empty.
    ///
    /// # Safety
    /// There is a row, and the memory of the ends is still there.
    #[inline(always)]
    unsafe fn end_of<M: Machine>(&self, row: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { memory::read::<M, usize>(self.ends.at::<M>(row.min(self.rows.len - 1))) }
    }

    /// # Safety
    /// The memory of the ends is still there.
    #[inline(always)]
    pub(super) unsafe fn find_span<M: Machine>(&self, cx: &PassThread<M>) -> Cursor {
        // SAFETY: it is called only for windows, which have a row.
        let outputs_before = |row: usize| unsafe { self.end_of::<M>(row - 1) };
        let is_passed = |rows: usize| outputs_before(rows) + EXPANDED_WIDTH * rows <= cx.start;
        // Unless the rows' lengths drift, the span lies as far through the rows as it does through the work.
        let (windows, guess) = (self.rows.len.div_ceil(M::LANES), (cx.start as f32 * self.rows_per_unit) as usize);
        let passed = warp::partition_point_near(cx.m, windows, guess / M::LANES, |i| is_passed((i + 1) * M::LANES));
        let window = passed * M::LANES;
        if window >= self.rows.len {
            return Cursor { window, origin: 0, next: 0, limit: 0 };
        }
        let (start, end) = (cx.start - EXPANDED_WIDTH * window, cx.end - EXPANDED_WIDTH * window);
        let first = start.min(outputs_before(window + M::LANES));
        let origin = first - first % M::LANES;
        Cursor { window, origin, next: (first - origin) as u32, limit: (end - origin) as u32 }
    }

    /// The position at which this lane's row of the window ends, or else the span.
    ///
    /// # Safety
    /// The window has a row, and the memory of the ends is still there.
    #[inline(always)]
    pub(super) unsafe fn end_in_window<M: Machine>(&self, m: M, at: &Cursor) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { self.end_of::<M>(at.window + m.lane()) }.saturating_sub(at.origin).min(at.limit as usize) as u32
    }

    /// The item of a row of the window, and the index that its range would have at position 0.
    ///
    /// # Safety
    /// The row has an output, so it was stored. The memory of the rows and ends is still there.
    #[inline(always)]
    pub(super) unsafe fn row<M: Machine>(&self, at: &Cursor, place: u32) -> (T, I) {
        let row = at.window + place as usize;
        // SAFETY: the caller's promise.
        unsafe {
            let (item, range_end) = memory::read::<M, _>(self.rows.at::<M>(row));
            (item, range_end.advance(at.origin.wrapping_sub(self.end_of::<M>(row))))
        }
    }
}

/// Hands on the outputs of a window that lie in the span.
///
/// Each lane holds the `end` of one row, and each output finds its row's place among them. All lanes together ask for the
/// [`row`](Expand::row) at a place, which has an output. If runs are `striped`, their slots lie a round apart and
/// `Run::index` does not hold. Each of the drain's accesses then covers whole sectors.
#[inline(always)]
pub(super) fn walk_window<M: Machine, S: Shape, T: Copy, I: Integer>(
    cx: &PassThread<M>,
    at: &mut Cursor,
    end: u32,
    striped: bool,
    row: impl Fn(&Cursor, u32) -> (T, I),
    drain: &mut impl Drain<(T, I)>,
) {
    let (m, lane, round, wide) = (cx.m, cx.m.lane() as u32, M::LANES as u32, (M::LANES * S::WIDTH) as u32);
    let (lane_stride, slot_stride) = if striped { (1, round) } else { (S::WIDTH as u32, 1) };
    let window_end = warp::shuffle(m, end, From::Lane(round - 1));
    while m.agreed(at.next < window_end) && !cx.stopped() {
        let mut place = m.ballot(end <= at.next).count_ones();
        let row_end = warp::shuffle(m, end, From::Lane(place));
        let round_end = window_end.min(at.next / round * round + round);
        if m.agreed(row_end < round_end) {
            place = lanes_up_to(m, end, (at.next + lane).min(round_end - 1));
        }
        let ((item, index_at_origin), origin) = (row(at, place), at.origin);
        let output = |position: u32| (item, index_at_origin.advance(position as usize));

        if m.agreed(!at.next.is_multiple_of(round) || row_end - at.next < wide) {
            let position = at.next + lane;
            drain.accept(cx, Run::single(origin + position as usize, (position < round_end).then(|| output(position))));
            at.next = round_end;
            continue;
        }
        while m.agreed(row_end - at.next >= wide) && !cx.stopped() {
            let position = at.next + lane * lane_stride;
            let mut run = Run::<_, S>::empty(origin + position as usize);
            unroll!(M, k < S::WIDTH, { run.set(k, Some(output(position + k as u32 * slot_stride))) });
            run.full = true;
            drain.accept(cx, run);
            at.next += wide;
            M::keep_rolled();
        }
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
