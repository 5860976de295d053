//! Drains that test each item to see where it goes.

use crate::{
    func::Func,
    pass::{Consumer, Context, Drain, Layout},
    run::{Run, Shape, Single},
    simt::Machine,
    tuning::Profile,
    unroll,
};

/// The items that pass and those that do not. After a panic all pass.
#[inline(always)]
fn split<M: Machine, T: Copy, S: Shape>(
    cx: &Context<M>,
    test: &impl for<'a> Func<(&'a T,), Output = bool>,
    run: Run<T, S>,
) -> (Run<T, S>, Run<T, S>) {
    let (mut yes, mut no) = (Run::empty(run.index), Run::empty(run.index));
    unroll!(M, k < S::WIDTH, {
        if let Some(item) = run.get(k) {
            let passes = cx.failed() || cx.call(|| test.call::<M>((&item,))).unwrap_or(true);
            yes.set(k, Some(item));
            no.set(k, Some(item));
            // SAFETY: both slots were just filled.
            unsafe {
                yes.assume(k, passes);
                no.assume(k, !passes);
            }
        }
    });
    (yes, no)
}

/// Sends the items that pass to one consumer and the rest to another. Both count early.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Partition<F, C> {
    pub test: F,
    pub yes: C,
    pub no: C,
}

impl<T: Copy, F: for<'a> Func<(&'a T,), Output = bool>, C: Consumer<T>> Consumer<T> for Partition<F, C> {
    const PROFILE: Profile = C::PROFILE.and(C::PROFILE);

    fn reserve(&mut self, layout: &mut Layout) {
        self.yes.reserve(layout);
        self.no.reserve(layout);
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<T> {
        // SAFETY: the caller's promise.
        unsafe { Partition { test: &self.test, yes: self.yes.open(), no: self.no.open() } }
    }
}

impl<T: Copy, F: for<'a> Func<(&'a T,), Output = bool>, D: Drain<T>> Drain<T> for Partition<&F, D> {
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &Context<M>, run: Run<T, S>) {
        let (yes, no) = split(cx, self.test, run);
        self.yes.accept(cx, yes);
        self.no.accept(cx, no);
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &Context<M>, run: Run<T, Single>) {
        let (yes, no) = split(cx, self.test, run);
        self.yes.prepend(cx, yes);
        self.no.prepend(cx, no);
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &Context<M>) {
        self.yes.count_early(cx, false);
        self.no.count_early(cx, false);
        cx.m.sync_block();
        self.yes.resolve_early(cx);
        self.no.resolve_early(cx);
        cx.m.sync_block();
        self.yes.close(cx);
        self.no.close(cx);
    }
}

/// Like a filter, but it keeps the items that a panic leaves undecided.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Retain<F, C> {
    pub test: F,
    pub kept: C,
}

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
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &Context<M>, run: Run<T, S>) {
        self.kept.accept(cx, split(cx, self.test, run).0);
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &Context<M>, run: Run<T, Single>) {
        self.kept.prepend(cx, split(cx, self.test, run).0);
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &Context<M>) {
        self.kept.close(cx);
    }
}
