//! Reads a source from start to end.

use crate::{
    pass::{Context, Drain, Feed, Layout},
    run::{Run, Shape},
    simt::Machine,
    source::{Source, Uninit},
    tuning::Profile,
    unroll,
};

/// The items of a source.
#[derive(Clone, Copy)]
pub struct Linear<I>(pub I);

impl<I: Source> Feed for Linear<I> {
    type Item = I::Item;
    const EXACT: bool = true;
    const PROFILE: Profile = I::PROFILE;

    #[inline(always)]
    fn work(&self) -> usize {
        self.0.len()
    }

    fn bound(&self) -> usize {
        self.0.len()
    }

    fn reserve(&mut self, _: &mut Layout) {}

    #[inline(always)]
    unsafe fn run<M: Machine, S: Shape>(&self, cx: &Context<M>, mut drain: impl Drain<I::Item>) {
        let (round, mut start, mut left) = ((M::LANES * S::WIDTH) as u32, cx.start, (cx.end - cx.start) as u32);
        // Two loops, so that the first is as plain as can be.
        macro_rules! read_batches {
            ($least:expr, $len:expr, $whole:expr) => {
                while left >= $least && !cx.stopped() {
                    let batch = Batch { start, end: start + $len as usize, whole: $whole };
                    // SAFETY: the span lies within the source, and is this warp's alone.
                    unsafe {
                        batch.read::<M, S, I>(
                            cx,
                            &self.0,
                            || {},
                            #[inline(always)]
                            |run| drain.accept(cx, run),
                        );
                    }
                    (start, left) = (batch.end, left - $len);
                }
            };
        }
        read_batches!(S::ROUNDS as u32 * round, S::ROUNDS as u32 * round, true);
        read_batches!(1, round.min(left), false);
        drain.close(cx);
    }
}

/// The items that a warp reads in one go.
#[derive(Clone, Copy)]
pub struct Batch {
    pub start: usize,
    pub end: usize,
    /// Whether it is `S::ROUNDS` full rounds. Otherwise it is one round, read item by item.
    whole: bool,
}

impl Batch {
    /// The first batch of `start..end`. The next one starts on a whole run, so that it can be loaded wide.
    #[inline(always)]
    pub fn next<M: Machine, S: Shape>(start: usize, end: usize) -> Self {
        let round = (M::LANES * S::WIDTH) as u32;
        let (left, skew) = ((end - start) as u32, (start % S::WIDTH) as u32);
        let whole = skew == 0 && left >= S::ROUNDS as u32 * round;
        let len = if whole { S::ROUNDS as u32 * round } else { (round - skew).min(left) };
        Self { start, end: start + len as usize, whole }
    }

    /// Starts the loads, calls `meanwhile`, and hands each round to `accept` until a lane fails.
    ///
    /// # Safety
    /// The batch lies within the source, and the contract of [`Source::get`] holds for its items.
    #[inline(always)]
    pub unsafe fn read<M: Machine, S: Shape, I: Source>(
        self,
        cx: &Context<M>,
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
                // The second test adds nothing at run time, but shows the compiler that every slot is filled.
                if cx.stopped() || read.is_none() {
                    return;
                }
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
