//! Reduces the items, in order.

use crate::{
    func::Operator,
    lookback::{Carry, Relay},
    pass::{Consumer, Drain, Layout, PassThread},
    run::{Run, Shape, Single},
    simt::Machine,
    sink::Sink,
    total::Total,
    tuning::Profile,
    unroll,
    warp::{self, Lanes},
};

/// Reports the total through its relay, and stores it first in a sink that has room for it.
///
/// If the operator `COMMUTES`, lanes keep their own totals until the end.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Fold<T, Op, K, const COMMUTES: bool> {
    pub op: Op,
    pub relay: Relay<T>,
    pub sink: K,
}
crate::seal!([T, Op, K, const COMMUTES: bool] Fold<T, Op, K, COMMUTES>);

impl<T: Copy, Op: Operator<T>, K: Sink<Option<T>>, const COMMUTES: bool> Consumer<T> for Fold<T, Op, K, COMMUTES> {
    const PROFILE: Profile = Profile { looks_back: true, folds: true, ..Profile::NONE };

    fn reserve(&mut self, layout: &mut Layout) {
        self.relay.reserve_for_total(layout);
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<T> {
        Folding { fold: self, total: None, alone: Total::EMPTY }
    }
}

struct Folding<'a, T, Op, K, const COMMUTES: bool> {
    fold: &'a Fold<T, Op, K, COMMUTES>,
    total: Option<T>,
    /// That of the items after `total`, on a CPU.
    alone: Total<T>,
}

impl<T: Copy, Op: Operator<T>, K: Sink<Option<T>>, const COMMUTES: bool> Drain<T> for Folding<'_, T, Op, K, COMMUTES> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<T, S>) {
        let op = &self.fold.op;
        if const { M::LANES == 1 } {
            return unroll!(M, k < S::WIDTH, { self.alone.push(cx, op, run.get(k)) });
        }
        if !COMMUTES && !run.full && !cx.m.any(!run.is_empty::<M>()) {
            return;
        }
        let mut value = None;
        unroll!(M, k < S::WIDTH, { value = cx.join(op, value, run.get(k)) });
        if !COMMUTES {
            value = warp::reduce(cx, op, value, Lanes::of(&run));
        }
        if COMMUTES || cx.m.lane() == 0 {
            self.total = cx.join(op, self.total, value);
        }
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<T, Single>) {
        self.total = cx.join(&self.fold.op, run.get(0), self.total);
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        let Fold { op, relay, sink } = self.fold;
        let total = match COMMUTES {
            _ if M::LANES == 1 => cx.join(op, self.total, self.alone.get(cx, op)),
            true => warp::reduce(cx, op, self.total, Lanes::Sparse),
            false => self.total,
        };
        relay.post(cx, Carry::open(total));
        cx.m.sync_block();
        if let Some(total) = relay.total(cx, op) {
            // SAFETY: the sink has room, and only this thread has the total.
            cx.call(|| unsafe { sink.put::<M>(0, total) });
        }
    }
}
