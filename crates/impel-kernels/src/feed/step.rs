//! Passes each item of a feed through a step.

use super::{AtOnce, survivors};
use crate::{
    fault::Fault,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape, Single},
    simt::Machine,
    step::{self, Step, Stepped},
    tuning::{Limits, Profile, SPREAD_COST, Tile},
    unroll,
};
use core::marker::PhantomData;

impl<I: Feed, St: Step<I::Item>> Feed for Stepped<I, St> {
    type Item = St::Out;
    const EXACT: bool = I::EXACT && St::KEEPS_ALL;
    const PROFILE: Profile = I::PROFILE.and(step::profile::<I::Item, St>());
    const HAS_GAPS: bool = I::HAS_GAPS || !St::KEEPS_ALL;
    const REPEATABLE: bool = I::REPEATABLE && St::REPEATABLE;
    const PICKS: bool = I::REPEATABLE && St::ONLY_DROPS;
    const LOOSENS: bool = I::LOOSENS && !St::READS_INDEX;

    super::same_extent!();

    unsafe fn loosened(self, input: *const u8, at_once: Option<AtOnce>) -> impl Feed<Item = St::Out> {
        // SAFETY: the caller's promise.
        Stepped { input: unsafe { self.input.loosened(input, at_once) }, step: self.step }
    }

    fn arrange(&mut self, limits: &Limits, pass: &Profile) -> Option<Tile> {
        self.input.arrange(limits, pass)
    }

    fn reserve(&mut self, layout: &mut Layout) {
        self.input.reserve(layout);
    }

    #[inline(always)]
    unsafe fn read<M: Machine>(&self, index: usize) -> Result<St::Out, Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.step.repeat::<M>(index, self.input.read::<M>(index)?) }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<St::Out>) {
        let stepping = Stepping { step: &self.step, drain, feed: PhantomData::<I> };
        // rustc walks both arms of an `if const`, which here would double the build's work with each step.
        let push: unsafe fn(&I, &PassThread<M>, _) = const {
            if S::CLOSES_GAPS && I::HAS_GAPS && St::CALLS { survivors::push::<M, S, I, St, _> } else { I::push::<M, S> }
        };
        // SAFETY: the caller's promise.
        unsafe { push(&self.input, cx, stepping) }
    }
}

pub(super) struct Stepping<'a, I, St, D> {
    pub feed: PhantomData<I>,
    pub step: &'a St,
    pub drain: D,
}

/// Fills `out` with the run after the step. Returns false if a lane of the warp has failed.
#[inline(always)]
pub(super) fn apply<M: Machine, S: Shape, I: Feed, St: Step<I::Item>>(
    cx: &PassThread<M>,
    step: &St,
    mut run: Run<I::Item, S>,
    out: &mut Run<St::Out, S>,
) -> bool {
    out.full = run.full && St::KEEPS_ALL;
    let present = run.presence();
    let done = cx.attempt(
        #[inline(always)]
        || {
            unroll!(M, k < S::WIDTH, {
                if let Some(item) = run.take(k) {
                    // SAFETY: the promise of `Feed::push`.
                    out.set(k, unsafe { (const { step::applying::<M, _, St>(I::EXACT) })(step, run.index + k, item) }?);
                }
            });
            Ok(())
        },
    );
    let goes_on = cx.goes_on(done.is_some());
    if goes_on && St::KEEPS_ALL {
        // SAFETY: the attempt has filled the same slots, which the compiler cannot see through the vote.
        unroll!(M, k < S::WIDTH, { unsafe { out.assume(k, present[k]) } });
    }
    goes_on
}

impl<In, I: Feed<Item = In>, St: Step<In>, D: Drain<St::Out>> Drain<In> for Stepping<'_, I, St, D> {
    const TAKES_LATE: bool = D::TAKES_LATE;
    const COUNTS_EARLY: bool = St::KEEPS_ALL && D::COUNTS_EARLY;

    #[inline(always)]
    fn is_costly<M: Machine>() -> bool {
        step::is_costly::<M, In, St, SPREAD_COST>() || if const { St::KEEPS_ALL } { D::is_costly::<M>() } else { false }
    }

    #[inline(always)]
    fn has_costly<M: Machine>() -> bool {
        step::is_costly::<M, In, St, SPREAD_COST>() || D::has_costly::<M>()
    }

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<In, S>) {
        let mut out = Run::empty(run.index);
        if apply::<_, _, I, _>(cx, self.step, run, &mut out) {
            self.drain.accept(cx, out);
        }
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<In, Single>) {
        let mut out = Run::empty(run.index);
        if apply::<_, _, I, _>(cx, self.step, run, &mut out) {
            self.drain.prepend(cx, out);
        }
    }

    #[inline(always)]
    fn count_early<M: Machine>(&mut self, cx: &PassThread<M>, late: bool) {
        self.drain.count_early(cx, late);
    }

    #[inline(always)]
    fn resolve_early<M: Machine>(&mut self, cx: &PassThread<M>) {
        self.drain.resolve_early(cx);
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        self.drain.close(cx);
    }
}
