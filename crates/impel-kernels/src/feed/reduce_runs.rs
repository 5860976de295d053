//! Reduces marked segments: a segmented scan that hands on the running value wherever the next segment starts.
//!
//! Only the first segment that ends in a span can have begun before it. The others go to the drain at once, so a span
//! can be long, and that one follows late, after the look-back.

use crate::{
    func::Operator,
    lookback::{Carry, Relay},
    pass::{Context, Drain, Feed, Layout},
    run::{Run, Shape, Single},
    simt::Machine,
    tuning::Profile,
    unroll,
    warp::{self, From},
};

/// The total of each segment of `(starts a segment, value)` items.
#[derive(Clone, Copy)]
pub struct ReduceRuns<I, T, Op> {
    input: I,
    op: Op,
    relay: Relay<T>,
}

impl<I, T: Copy, Op> ReduceRuns<I, T, Op> {
    /// The input has no gaps, and its first item starts a segment.
    pub fn new(input: I, op: Op) -> Self {
        Self { input, op, relay: Relay::silent() }
    }
}

impl<I: Feed<Item = (bool, T)>, T: Copy, Op: Operator<T>> Feed for ReduceRuns<I, T, Op> {
    type Item = T;
    const EXACT: bool = false;
    const PROFILE: Profile = I::PROFILE.and(Profile { looks_back: true, folds: true, ..Profile::NONE });

    super::same_extent!();

    fn reserve(&mut self, layout: &mut Layout) {
        self.input.reserve(layout);
        self.relay.reserve(layout);
    }

    #[inline(always)]
    unsafe fn run<M: Machine, S: Shape>(&self, cx: &Context<M>, drain: impl Drain<T>) {
        let reducing = Reducing { op: &self.op, relay: &self.relay, drain, running: Carry::open(None), late: None };
        // SAFETY: the caller's promise.
        unsafe { self.input.run::<M, S>(cx, reducing) }
    }
}

struct Reducing<'a, T, Op, D> {
    op: &'a Op,
    relay: &'a Relay<T>,
    drain: D,
    running: Carry<T>,
    /// The total of the items before the span's first head.
    late: Option<T>,
}

impl<T: Copy, Op: Operator<T>, D: Drain<T>> Drain<(bool, T)> for Reducing<'_, T, Op, D> {
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &Context<M>, run: Run<(bool, T), S>) {
        // Slot `k` holds the running value before item `k`, and `ends` has a bit for each that is a segment's total.
        let (mut totals, mut ends) = (Run::<T, S>::empty(0), 0u32);
        let heads = warp::scan_round(
            cx,
            self.op,
            &run,
            true,
            &mut self.running.value,
            #[inline(always)]
            |k, starts, before, _| {
                totals.set(k, before);
                ends |= u32::from(starts) << k;
            },
        );
        if heads == 0 {
            return;
        }
        if !self.running.closed {
            self.running.closed = true;
            let (first_lane, first_end) = (heads.trailing_zeros(), ends.trailing_zeros());
            let mut late = totals.get(0);
            unroll!(M, k < S::WIDTH, { late = if k as u32 == first_end { totals.get(k) } else { late } });
            self.late = warp::shuffle_some(cx.m, late, false, From::Lane(first_lane));
            ends &= ends.wrapping_sub(u32::from(cx.m.lane() as u32 == first_lane));
        }
        // SAFETY: only the first item of a span has no running value before it, and if it is a head it is the first.
        unroll!(M, k < S::WIDTH, { unsafe { totals.assume(k, ends >> k & 1 != 0) } });
        self.drain.accept(cx, totals);
    }

    fn prepend<M: Machine>(&mut self, _: &Context<M>, _: Run<(bool, T), Single>) {
        unreachable!("segments follow no collective stage")
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &Context<M>) {
        // The end of the input ends a segment as a head would.
        if cx.is_last && self.running.closed {
            self.drain.accept(cx, Run::single(0, self.running.value.filter(|_| cx.m.lane() == 0)));
        } else if cx.is_last {
            self.late = self.running.value;
        }
        let late = (cx.start > 0 && (self.running.closed || cx.is_last)).then_some(Late { index: 0, part: self.late });
        close_segments(cx, self.op, self.relay, self.running, late, self.drain);
    }
}

/// A segment that ends in this span but was begun before it.
pub struct Late<T> {
    /// Its position among the segments, where that is known.
    pub index: usize,
    /// The total of its items in this span.
    pub part: Option<T>,
}

/// Looks back with the span's `running` value, completes the late segment, and closes the drain.
#[inline(always)]
pub fn close_segments<M: Machine, T: Copy, D: Drain<T>>(
    cx: &Context<M>,
    op: &impl Operator<T>,
    relay: &Relay<T>,
    running: Carry<T>,
    late: Option<Late<T>>,
    mut drain: D,
) {
    relay.post(cx, running);
    if D::COUNTS_EARLY {
        drain.count_early(cx, late.is_some());
    }
    cx.m.sync_block();
    relay.resolve(cx, op);
    if D::COUNTS_EARLY {
        drain.resolve_early(cx);
    }
    cx.m.sync_block();
    if let Some(late) = late {
        let total = if cx.m.lane() == 0 { cx.join(op, relay.take(cx), late.part) } else { None };
        drain.prepend(cx, Run::single(late.index, total));
    }
    drain.close(cx);
}
