//! Reads a source from start to end.

use super::spread;
use crate::{
    fault::Fault,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Ahead, Run, Shape, Single},
    simt::Machine,
    source::{Slice, Source, Uninit},
    tuning::Profile,
    unroll,
};

/// The items of a source.
#[derive(Clone, Copy)]
pub struct Linear<I>(pub I);
crate::seal!([I] Linear<I>);

impl<I: Source> Feed for Linear<I> {
    type Item = I::Item;
    const EXACT: bool = true;
    const PROFILE: Profile = I::PROFILE;
    const REPEATABLE: bool = I::REPEATABLE;

    #[inline(always)]
    fn work(&self) -> usize {
        self.0.len()
    }

    fn bound(&self) -> usize {
        self.0.len()
    }

    fn as_slice(&self) -> Option<Slice<I::Item>> {
        self.0.as_slice()
    }

    fn reserve(&mut self, _: &mut Layout) {}

    #[inline(always)]
    unsafe fn read<M: Machine>(&self, index: usize) -> Result<I::Item, Fault> {
        // SAFETY: the caller's promise, and a repeatable source has no `&mut` items.
        unsafe { self.0.read::<M>(index) }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<I::Item>) {
        let (round, mut start, mut left) = ((M::LANES * S::WIDTH) as u32, cx.start, (cx.end - cx.start) as u32);
        let size = S::ROUNDS as u32 * round;
        // Two loops, so that the first is as plain as can be.
        macro_rules! read_hauls {
            ($shape:ty, $least:expr, $len:expr, $whole:expr) => {
                while left >= $least && !cx.stopped() {
                    let haul = Haul { start, end: start + $len as usize, whole: $whole };
                    let prefetch = || {
                        if $whole && S::HEAVY && M::LANES > 1 && left >= 2 * size {
                            let first = haul.end + cx.m.lane() * S::WIDTH;
                            // SAFETY: the next haul lies within the span.
                            unsafe { self.0.stage::<M, Ahead<S>>(&mut Uninit::uninit(), first, round as isize) }
                        }
                    };
                    // SAFETY: the span lies within the source, and is this warp's alone.
                    unsafe {
                        haul.read::<M, $shape, I>(
                            cx,
                            &self.0,
                            prefetch,
                            #[inline(always)]
                            |run| drain.accept(cx, run),
                        );
                    }
                    (start, left) = (haul.end, left - $len);
                    M::keep_rolled();
                }
            };
        }
        // SAFETY: the caller's promise.
        if !unsafe { spread::push_if_costly::<M, S, I, _>(cx, &self.0, &mut drain) } {
            if const { S::ROUNDS > 0 } {
                read_hauls!(S, size, size, true);
            }
            if const { S::HEAVY } {
                read_hauls!(Single, 1, left.min(M::LANES as u32), false);
            } else {
                read_hauls!(S, 1, round.min(left), false);
            }
        }
        drain.close(cx);
    }
}

/// The items that a warp reads in one go.
#[derive(Clone, Copy)]
pub struct Haul {
    pub start: usize,
    pub end: usize,
    /// Whether it is `S::ROUNDS` full rounds. Otherwise it is one round, read item by item.
    whole: bool,
}

impl Haul {
    /// The first haul of `start..end`. The next one starts on a whole run, so that it can be loaded wide.
    #[inline(always)]
    pub fn next<M: Machine, S: Shape>(start: usize, end: usize) -> Self {
        let round = M::LANES * S::WIDTH;
        let (left, skew) = (end - start, start % S::WIDTH);
        let whole = skew == 0 && left >= S::ROUNDS * round;
        let end = if whole { start + S::ROUNDS * round } else { (start - skew).saturating_add(round).min(end) };
        Self { start, end, whole }
    }

    /// Starts the loads, calls `meanwhile`, and hands each round to `accept` until a lane fails.
    ///
    /// # Safety
    /// The haul lies within the source, and the contract of [`Source::get`] holds for its items.
    #[inline(always)]
    pub unsafe fn read<M: Machine, S: Shape, I: Source>(
        self,
        cx: &PassThread<M>,
        source: &I,
        meanwhile: impl Fn(),
        mut accept: impl FnMut(Run<I::Item, S>),
    ) {
        let (first, stride) = (self.start + cx.m.lane() * S::WIDTH, M::LANES * S::WIDTH);
        if self.whole {
            let mut staged = I::Staged::uninit();
            // SAFETY: the caller's promise.
            unsafe { source.stage::<M, S>(&mut staged, first, stride as isize) };
            meanwhile();
            unroll!(M, round < S::ROUNDS, {
                let mut run = Run::empty(first + round * stride);
                let read = cx.attempt(
                    #[inline(always)]
                    || {
                        unroll!(M, k < S::WIDTH, {
                            // SAFETY: the caller's promise, and the item was staged.
                            run.set(
                                k,
                                Some(unsafe { source.get::<M, S>(&staged, round * S::WIDTH + k, run.index + k) }?),
                            );
                        });
                        Ok(())
                    },
                );
                if !cx.goes_on(read.is_some()) {
                    return;
                }
                // SAFETY: the attempt has filled every slot, which the compiler cannot see through the vote.
                unroll!(M, k < S::WIDTH, { unsafe { run.assume(k, true) } });
                run.full = true;
                accept(run);
            });
        } else {
            let mut run = Run::empty(first);
            let len = (self.end - self.start) as i32 - (cx.m.lane() * S::WIDTH) as i32;
            cx.attempt(|| {
                unroll!(M, k < S::WIDTH, {
                    if (k as i32) < len {
                        // SAFETY: the caller's promise.
                        run.set(k, Some(unsafe { source.read::<M>(first + k) }?));
                    }
                });
                Ok(())
            });
            meanwhile();
            if !cx.stopped() {
                accept(run);
            }
        }
    }
}
