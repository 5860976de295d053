//! Reduces marked segments: a segmented scan that hands on the running value wherever the next segment starts.
//!
//! Only the first segment that ends in a span can have begun before it. The others go to the drain at once, so a span
//! can be long, and that one follows late, after the look-back. A lane's run is treated in the same way: only the first
//! segment that ends in it waits for the scan across the warp.

use crate::{
    func::{OnValues, Operator},
    lookback::{Carry, Relay},
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    total::Total,
    tuning::Profile,
    unroll,
    warp::{self, From, Lanes},
};

/// The first key and the total of each segment of `(starts a segment, (key, value))` items.
#[derive(Clone, Copy)]
pub struct ReduceMarked<I, K, V, Op> {
    input: I,
    op: OnValues<Op>,
    relay: Relay<(K, V)>,
}
crate::seal!([I, K, V, Op] ReduceMarked<I, K, V, Op>);

impl<I, K: Copy, V: Copy, Op> ReduceMarked<I, K, V, Op> {
    /// The input has no gaps, and its first item starts a segment.
    pub fn new(input: I, op: Op) -> Self {
        Self { input, op: OnValues(op), relay: Relay::silent() }
    }
}

impl<I: Feed<Item = (bool, (K, V))>, K: Copy, V: Copy, Op: Operator<V>> Feed for ReduceMarked<I, K, V, Op> {
    type Item = (K, V);
    const EXACT: bool = false;
    const PROFILE: Profile = I::PROFILE.and(Profile { looks_back: true, folds: true, keyed: true, ..Profile::NONE });

    super::same_extent!();

    fn reserve(&mut self, layout: &mut Layout) {
        self.input.reserve(layout);
        self.relay.reserve(layout);
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<(K, V)>) {
        let (op, relay, alone) = (&self.op, &self.relay, Total::EMPTY);
        let reducing = Reducing { op, relay, drain, key: None, value: None, alone, closed: false, late: None };
        // SAFETY: the caller's promise.
        unsafe { self.input.push::<M, S>(cx, reducing) }
    }
}

struct Reducing<'a, K, V, Op, D> {
    op: &'a OnValues<Op>,
    relay: &'a Relay<(K, V)>,
    drain: D,
    /// The open segment's first key in the span. Keys take no part in the scan.
    key: Option<K>,
    /// Its total so far.
    value: Option<V>,
    /// What a CPU keeps instead, until the span ends.
    alone: Total<V>,
    /// Whether it began in the span.
    closed: bool,
    /// The total of the items before the span's first head.
    late: Option<(K, V)>,
}

/// What a lane finds in its run on its own.
struct Lane<K, V, S: Shape> {
    /// A bit for each item that starts a segment.
    heads: u32,
    /// The total of the values before the first of them.
    lead: Option<V>,
    /// In slot `k`, the running value before item `k`.
    totals: Run<(K, V), S>,
    /// The running value after the run.
    last: Option<(K, V)>,
}

impl<K: Copy, V: Copy, S: Shape> Lane<K, V, S> {
    #[inline(always)]
    fn fold<M: Machine>(cx: &PassThread<M>, op: &impl Operator<(K, V)>, run: &Run<(bool, (K, V)), S>) -> Self {
        let mut lane = Self { heads: 0, lead: None, totals: Run::empty(0), last: None };
        let mut leads = true;
        unroll!(M, k < S::WIDTH, {
            if let Some((starts, item)) = run.get(k) {
                lane.totals.set(k, lane.last);
                lane.heads |= u32::from(starts) << k;
                let after = warp::extend(cx, op, lane.last, starts, item);
                leads &= !starts;
                (lane.lead, lane.last) = (if leads { Some(after.1) } else { lane.lead }, Some(after));
            }
        });
        lane
    }
}

impl<K: Copy, V: Copy, Op: Operator<V>, D: Drain<(K, V)>> Reducing<'_, K, V, Op, D> {
    /// A lone lane takes an item as a plain loop would.
    #[inline(always)]
    fn accept_alone<M: Machine>(&mut self, cx: &PassThread<M>, (starts, (key, value)): (bool, (K, V))) {
        if starts {
            let ended = self.key.take().zip(self.alone.take(cx, &self.op.0));
            if core::mem::replace(&mut self.closed, true) {
                self.drain.accept(cx, Run::single(0, ended));
            } else {
                self.late = ended;
            }
        }
        self.key = self.key.or(Some(key));
        self.alone.push(cx, &self.op.0, Some(value));
    }
}

impl<K: Copy, V: Copy, Op: Operator<V>, D: Drain<(K, V)>> Drain<(bool, (K, V))> for Reducing<'_, K, V, Op, D> {
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<(bool, (K, V)), S>) {
        if const { M::LANES == 1 } {
            return run.get(0).map_or((), |item| self.accept_alone(cx, item));
        }
        let (m, op) = (cx.m, &self.op.0);
        let Lane { heads, lead, mut totals, last } = Lane::fold(cx, self.op, &run);
        let (head_lanes, lanes) = (m.ballot(heads != 0), if run.full { Lanes::Full } else { Lanes::First(M::LANES) });
        let before = warp::scan(cx, op, last.map(|last| last.1), lanes, head_lanes, &mut self.value);
        // The last key in the highest of some lanes, or in lane 0.
        let last_key_of =
            |lanes: u32| warp::shuffle_some(m, last.map(|last| last.0), run.full, From::Lane((lanes | 1).ilog2()));
        let (open_key, newest_key) = (self.key, last_key_of(head_lanes));
        if head_lanes != 0 || open_key.is_none() {
            self.key = newest_key;
        }
        if head_lanes == 0 {
            return;
        }

        // The first segment that ends in this lane. The late one takes its key from the look-back, so any will do for it.
        let lower = warp::below(m, head_lanes);
        let lower_key = last_key_of(lower);
        let key = if lower == 0 { open_key.or(newest_key) } else { lower_key };
        let mut first = if heads != 0 { key.zip(cx.join(op, before, lead)) } else { None };
        if !m.agreed(self.closed) {
            self.closed = true;
            self.late = warp::shuffle_some(m, first, false, From::Lane(head_lanes.trailing_zeros()));
            first = first.filter(|_| lower != 0);
        }

        // It moves to slot 0. Unless segments are short, no lane has another, and the later stages have less to do.
        let others = heads & heads.wrapping_sub(1);
        if S::WIDTH == 1 || !m.any(others != 0) {
            return self.drain.accept(cx, Run::single(0, first));
        }
        // SAFETY: there is a running value before each item but the first.
        unroll!(M, k < S::WIDTH, { unsafe { totals.assume(k, others >> k & 1 != 0) } });
        totals.set(0, first);
        self.drain.accept(cx, totals);
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &PassThread<M>) {
        if const { M::LANES == 1 } {
            self.value = self.alone.get(cx, &self.op.0);
        }
        let running = Carry { value: self.key.zip(self.value), closed: cx.m.agreed(self.closed) };
        // The end of the input ends a segment as a head would.
        if cx.is_last && running.closed {
            self.drain.accept(cx, Run::single(0, running.value.filter(|_| cx.m.lane() == 0)));
        } else if cx.is_last {
            self.late = running.value;
        }
        let late = (cx.start > 0 && (running.closed || cx.is_last)).then_some(Late { index: 0, part: self.late });
        close_segments(cx, self.op, self.relay, running, (late, true), self.drain);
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
///
/// All warps agree on whether any of them may have a late segment. Only then does the tile wait.
#[inline(always)]
pub fn close_segments<M: Machine, T: Copy, D: Drain<T>>(
    cx: &PassThread<M>,
    op: &impl Operator<T>,
    relay: &Relay<T>,
    running: Carry<T>,
    (late, may_be_late): (Option<Late<T>>, bool),
    mut drain: D,
) {
    const { assert!(D::TAKES_LATE) };
    relay.post(cx, running);
    if D::COUNTS_EARLY {
        drain.count_early(cx, late.is_some());
    }
    cx.m.sync_block();
    relay.resolve_if(cx, op, may_be_late);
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
