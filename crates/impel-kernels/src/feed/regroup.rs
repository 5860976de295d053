//! A keyed reduce of a stream with gaps and late items, such as another keyed reduce leaves.
//!
//! No item can be read again here, so the running value carries its key, and segments are found while joining.

use crate::{
    func::{Func, Operator},
    lookback::{Carry, Relay},
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape, Single},
    simt::Machine,
    total::Total,
    tuning::Profile,
    unroll,
    warp::{self, From, Lanes},
};

/// The last segment of some neighbouring items.
#[derive(Clone, Copy)]
struct Open<K, V> {
    item: (K, V),
    /// Whether it is their only segment, and so may continue an earlier one.
    alone: bool,
}

impl<K, V> Open<K, V> {
    #[inline(always)]
    fn new(item: (K, V)) -> Self {
        Self { item, alone: true }
    }
}

#[derive(Clone, Copy)]
struct JoinOpen<Op>(Op);

impl<K: PartialEq, V, Op: Operator<V>> Func<(Open<K, V>, Open<K, V>)> for JoinOpen<Op> {
    type Output = Open<K, V>;
    #[inline(always)]
    fn call<M: Machine>(&self, (left, right): (Open<K, V>, Open<K, V>)) -> Open<K, V> {
        if right.alone && left.item.0 == right.item.0 {
            Open { item: (left.item.0, self.0.call::<M>((left.item.1, right.item.1))), alone: left.alone }
        } else {
            Open { item: right.item, alone: false }
        }
    }
}

/// The first key and the total of each run of equal keys.
#[derive(Clone, Copy)]
pub struct Regroup<I, K, V, Op> {
    input: I,
    join: JoinOpen<Op>,
    relay: Relay<Open<K, V>>,
}
crate::seal!([I, K, V, Op] Regroup<I, K, V, Op>);

impl<I, K: Copy, V: Copy, Op> Regroup<I, K, V, Op> {
    /// The input prepends at most one item to each span.
    pub fn new(input: I, op: Op) -> Self {
        Self { input, join: JoinOpen(op), relay: Relay::silent() }
    }
}

impl<I: Feed<Item = (K, V)>, K: Copy + PartialEq, V: Copy, Op: Operator<V>> Feed for Regroup<I, K, V, Op> {
    type Item = (K, V);
    const EXACT: bool = false;
    // It holds a segment on each side of every item.
    const PROFILE: Profile = I::PROFILE.and(Profile { largest: 2 * size_of::<Open<K, V>>(), ..Profile::NONE });

    super::same_extent!();

    fn reserve(&mut self, layout: &mut Layout) {
        self.input.reserve(layout);
        self.relay.reserve(layout);
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<(K, V)>) {
        let regrouping =
            Regrouping { join: &self.join, relay: &self.relay, drain, first: None, open: None, owed: Total::EMPTY };
        // SAFETY: the caller's promise.
        unsafe { self.input.push::<M, S>(cx, regrouping) }
    }
}

/// After the last round, only lane 0's state counts.
struct Regrouping<'a, K, V, Op, D> {
    join: &'a JoinOpen<Op>,
    relay: &'a Relay<Open<K, V>>,
    drain: D,
    /// The span's first finished segment, held back because earlier items may belong to it.
    first: Option<(K, V)>,
    open: Option<Open<K, V>>,
    /// The values that a CPU has yet to join into the open segment.
    owed: Total<V>,
}

impl<K: Copy + PartialEq, V: Copy, Op: Operator<V>, D: Drain<(K, V)>> Regrouping<'_, K, V, Op, D> {
    /// The two as one segment, if they are one.
    #[inline(always)]
    fn merge<M: Machine>(&self, cx: &PassThread<M>, left: (K, V), right: (K, V)) -> Option<(K, V)> {
        let joined = cx.apply(self.join, Open::new(left), Open::new(right));
        joined.alone.then_some(joined.item)
    }

    #[inline(always)]
    fn settle<M: Machine>(&mut self, cx: &PassThread<M>) {
        if const { M::LANES == 1 }
            && let (Some(open), Some(owed)) = (&mut self.open, self.owed.take(cx, &self.join.0))
        {
            open.item.1 = cx.apply(&self.join.0, open.item.1, owed);
        }
    }

    /// A lone lane takes an item as a plain loop would.
    #[inline(always)]
    fn accept_alone<M: Machine>(&mut self, cx: &PassThread<M>, item: (K, V)) {
        if self.open.is_some_and(|open| cx.call(|| open.item.0 == item.0).unwrap_or(true)) {
            self.owed.push(cx, &self.join.0, Some(item.1));
            return;
        }
        self.settle(cx);
        match self.open.replace(Open { item, alone: self.open.is_none() }) {
            Some(Open { item, alone: true }) => self.first = Some(item),
            ended => self.drain.accept(cx, Run::single(0, ended.map(|open| open.item))),
        }
    }

    /// Puts lane 0's item before the span.
    #[inline(always)]
    fn put_before<M: Machine>(&mut self, cx: &PassThread<M>, item: Option<(K, V)>) {
        const { assert!(D::TAKES_LATE) };
        self.settle(cx);
        let mut finished = None;
        match (item.filter(|_| cx.m.lane() == 0), self.first, self.open) {
            (None, ..) => {}
            (Some(item), Some(first), _) => match self.merge(cx, item, first) {
                None => (finished, self.first) = (Some(first), Some(item)),
                merged => self.first = merged,
            },
            (Some(item), None, Some(open)) => match self.merge(cx, item, open.item) {
                None => (self.first, self.open) = (Some(item), Some(Open { alone: false, ..open })),
                merged => self.open = merged.map(Open::new),
            },
            (Some(item), None, None) => self.open = Some(Open::new(item)),
        }
        self.drain.prepend(cx, Run::single(0, finished));
    }
}

impl<K: Copy + PartialEq, V: Copy, Op: Operator<V>, D: Drain<(K, V)>> Drain<(K, V)> for Regrouping<'_, K, V, Op, D> {
    const TAKES_LATE: bool = D::TAKES_LATE;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<(K, V), S>) {
        if const { M::LANES == 1 } {
            return run.get(0).map_or((), |item| self.accept_alone(cx, item));
        }
        let mut total = None;
        unroll!(M, k < S::WIDTH, { total = cx.join(self.join, total, run.get(k).map(Open::new)) });
        let mut open = warp::scan(cx, self.join, total, Lanes::Sparse, 0, &mut self.open);

        let (mut finished, mut first) = (Run::<_, S>::empty(0), None);
        unroll!(M, k < S::WIDTH, {
            match (open, run.get(k)) {
                (_, None) => {}
                (None, Some(item)) => open = Some(Open::new(item)),
                (Some(before), Some(item)) => match self.merge(cx, before.item, item) {
                    Some(item) => open = Some(Open { item, ..before }),
                    None => {
                        if before.alone {
                            first = Some(before.item)
                        } else {
                            finished.set(k, Some(before.item))
                        }
                        open = Some(Open { item, alone: false });
                    }
                },
            }
        });
        let holders = cx.m.ballot(first.is_some());
        if holders != 0 {
            self.first = warp::shuffle_some(cx.m, first, false, From::Lane(holders.trailing_zeros()));
        }
        self.drain.accept(cx, finished);
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<(K, V), Single>) {
        self.put_before(cx, run.get(0));
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &PassThread<M>) {
        self.settle(cx);
        let summary = Carry { value: self.open, closed: self.open.is_some_and(|open| !open.alone) };
        let before = self.relay.exchange(cx, self.join, summary);
        self.put_before(cx, before.map(|open| open.item));
        let is_lane_0 = cx.m.lane() == 0;
        self.drain.prepend(cx, Run::single(0, self.first.filter(|_| is_lane_0)));
        if cx.is_last {
            self.drain.accept(cx, Run::single(0, self.open.map(|open| open.item).filter(|_| is_lane_0)));
        }
        self.drain.close(cx);
    }
}
