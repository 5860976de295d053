//! The first pass of `expand`: it stores the rows, and gives their lengths to a scan.

use crate::{
    func::Func,
    index::Integer,
    memory,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape, Single},
    simt::Machine,
    source::Slice,
    tuning::Profile,
    unroll,
};
use core::ops::Range;

/// Stores each `(item, range)` as a row, with the end of its range, and yields its length. What a filter dropped is an
/// empty row, and is not stored.
#[derive(Clone, Copy)]
pub struct Measure<F, T, I> {
    /// It has no collective stage, so each unit of its work has at most one item.
    pub input: F,
    /// Room for a row for each unit.
    pub rows: Slice<(T, I)>,
}
crate::seal!([F, T, I] Measure<F, T, I>);

impl<F: Feed<Item = (T, Range<I>)>, T: Copy, I: Integer> Feed for Measure<F, T, I> {
    type Item = usize;
    const EXACT: bool = true;
    // It stores far more than it loads, so it gains nothing from wide loads, and they would take longer to compile.
    const PROFILE: Profile = Profile { loaded: 0, striped: true, ..F::PROFILE };

    super::same_work!();

    fn bound(&self) -> usize {
        self.input.work()
    }

    fn reserve(&mut self, layout: &mut Layout) {
        self.input.reserve(layout);
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<usize>) {
        // SAFETY: the caller's promise.
        unsafe { self.input.push::<M, Single>(cx, Measuring { rows: self.rows, drain }) }
    }
}

struct Measuring<T, I, D> {
    rows: Slice<(T, I)>,
    drain: D,
}

impl<T: Copy, I: Integer, D: Drain<usize>> Drain<(T, Range<I>)> for Measuring<T, I, D> {
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, mut run: Run<(T, Range<I>), S>) {
        let mut lengths = Run::<usize, S>::empty(run.index);
        unroll!(M, k < S::WIDTH, {
            let mut length = 0;
            if let Some((item, range)) = run.take(k) {
                length = range.start.steps_to(range.end);
                // SAFETY: there is a row for each position, and this one is this lane's.
                unsafe { memory::write::<M, _>(self.rows.at::<M>(run.index + k), (item, range.end)) };
            }
            lengths.set(k, (run.index + k < cx.end).then_some(length));
        });
        self.drain.accept(cx, lengths);
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        self.drain.close(cx);
    }
}

/// Adds the lengths of rows. A sum that overflows is `usize::MAX`.
#[derive(Clone, Copy)]
pub struct AddLengths;

impl Func<(usize, usize)> for AddLengths {
    type Output = usize;
    const NEUTRAL: Option<usize> = Some(0);
    #[inline(always)]
    fn call<M: Machine>(&self, (left, right): (usize, usize)) -> usize {
        left.saturating_add(right)
    }
}
