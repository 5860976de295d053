//! Drops the items that fail a test, and loses none to a panic.

use crate::{
    func::Func,
    pass::{Consumer, Drain, Layout, PassThread},
    run::{Run, Shape, Single},
    simt::Machine,
    step::{self, Filter},
    tuning::{Profile, SPREAD_COST},
    unroll,
};

/// Whether an item passes a test. After a panic all do.
#[inline(always)]
pub(super) fn passes<M: Machine, T>(
    cx: &PassThread<M>,
    test: &impl for<'a> Func<(&'a T,), Output = bool>,
    item: T,
) -> bool {
    cx.failed() || cx.call(|| test.call::<M>((&item,))).unwrap_or(true)
}

/// The items that pass.
#[inline(always)]
fn passing<M: Machine, T: Copy, S: Shape>(
    cx: &PassThread<M>,
    test: &impl for<'a> Func<(&'a T,), Output = bool>,
    run: Run<T, S>,
) -> Run<T, S> {
    let mut kept = Run::empty(run.index);
    unroll!(M, k < S::WIDTH, {
        if let Some(item) = run.get(k) {
            kept.set(k, Some(item));
            // SAFETY: the slot was just filled.
            unsafe { kept.assume(k, passes(cx, test, item)) };
        }
    });
    kept
}

/// Like a filter, but it keeps the items that a panic leaves undecided.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Retain<F, C> {
    pub test: F,
    pub kept: C,
}
crate::seal!([F, C] Retain<F, C>);

impl<T: Copy, F: for<'a> Func<(&'a T,), Output = bool>, C: Consumer<T>> Consumer<T> for Retain<F, C> {
    const PROFILE: Profile = C::PROFILE;
    const IN_PLACE: bool = C::IN_PLACE;

    fn reserve(&mut self, layout: &mut Layout) {
        self.kept.reserve(layout);
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<T> {
        // SAFETY: the caller's promise.
        Retain { test: &self.test, kept: unsafe { self.kept.open() } }
    }
}

impl<T: Copy, F: for<'a> Func<(&'a T,), Output = bool>, D: Drain<T>> Drain<T> for Retain<&F, D> {
    const TAKES_LATE: bool = D::TAKES_LATE;

    #[inline(always)]
    fn is_costly<M: Machine>() -> bool {
        step::is_costly::<M, T, Filter<F>, SPREAD_COST>()
    }

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<T, S>) {
        self.kept.accept(cx, passing(cx, self.test, run));
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<T, Single>) {
        self.kept.prepend(cx, passing(cx, self.test, run));
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        self.kept.close(cx);
    }
}
