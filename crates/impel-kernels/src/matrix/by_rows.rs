//! Reads a source row by row on a CPU, whose compiler can vectorise a loop only if it finds no column by division.

use crate::{
    divisor::Divisor,
    fault::Fault,
    feed::Linear,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::{Source, Uninit},
    tuning::Profile,
};

/// The shape that stages nothing, and gives each item's column as its slot: the column in a [`Grid`](super::Grid)
/// that is read directly, or else in the matrix to which any [`Cycle`](super::Cycle) in the source belongs. Other
/// sources ignore it.
pub(super) struct InRow<const OF_GRID: bool>;
crate::seal!([const OF_GRID: bool] InRow<OF_GRID>);

impl<const OF_GRID: bool> Shape for InRow<OF_GRID> {
    type Slots<T> = [T; 1];
    const WIDTH: usize = 1;
    const ROUNDS: usize = 0;
}

impl<const OF_GRID: bool> InRow<OF_GRID> {
    /// Whether it is this shape.
    #[inline(always)]
    pub fn is<M: Machine, S>() -> bool {
        if const { M::LANES == 1 } { typeid::of::<S>() == typeid::of::<Self>() } else { false }
    }

    /// Makes an item of the row that begins at `start`, under a guard.
    ///
    /// # Safety
    /// As for [`Source::get`], and the row is one of the grid or of the matrix.
    #[inline(always)]
    pub unsafe fn read<M: Machine, I: Source>(input: &I, start: usize, column: usize) -> Result<I::Item, Fault> {
        // SAFETY: the caller's promise, and nothing need be staged.
        unsafe { input.get::<M, Self>(&Uninit::uninit(), column, start + column) }
    }
}

/// The items of a matrix or a grid, in order.
#[derive(Clone, Copy)]
pub struct ByRows<I, const OF_GRID: bool> {
    input: Linear<I>,
    width: Divisor,
}
crate::seal!([I, const OF_GRID: bool] ByRows<I, OF_GRID>);

impl<I, const OF_GRID: bool> ByRows<I, OF_GRID> {
    /// # Safety
    /// The source is a grid whose last side is the width, or else each [`Cycle`](super::Cycle) in it has rows that wide.
    pub unsafe fn new(input: I, width: usize) -> Self {
        Self { input: Linear(input), width: Divisor::new(width.max(1)) }
    }
}

impl<I: Source, const OF_GRID: bool> Feed for ByRows<I, OF_GRID> {
    type Item = I::Item;
    const EXACT: bool = true;
    const PROFILE: Profile = I::PROFILE;

    #[inline(always)]
    fn work(&self) -> usize {
        self.input.work()
    }

    fn bound(&self) -> usize {
        self.input.bound()
    }

    fn reserve(&mut self, _: &mut Layout) {}

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<I::Item>) {
        if const { M::LANES > 1 } {
            // SAFETY: the caller's promise.
            return unsafe { self.input.push::<M, S>(cx, drain) };
        }
        let mut first = self.width.divide(cx.start).1;
        let mut start = cx.start - first;
        'rows: loop {
            let end = self.width.get().min(cx.end - start);
            for column in first..end {
                // SAFETY: the item lies in the span, which is this thread's alone.
                let item = cx.attempt(|| unsafe { InRow::<OF_GRID>::read::<M, I>(&self.input.0, start, column) });
                if !cx.goes_on(item.is_some()) {
                    break 'rows;
                }
                let mut run = Run::<_, S>::empty(start + column);
                run.set(0, item);
                run.full = true;
                drain.accept(cx, run);
            }
            (start, first) = (start + end, 0);
            if start == cx.end {
                break;
            }
        }
        drain.close(cx);
    }
}
