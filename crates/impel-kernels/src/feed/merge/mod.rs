//! Merges two sorted sources, or combines them as multisets.
//!
//! Each tile finds where it starts on the merge path, with the help of a first pass if the inputs are long.

mod path;
mod rule;
mod tile;

pub use rule::{Difference, Everything, Intersection, Rule, SymmetricDifference, Union};

use crate::{
    fault::Fault,
    func::Func,
    memory,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    search,
    simt::Machine,
    source::{Counting, Slice, Source},
    step::{Step, Stepped},
    tuning::Profile,
    unroll,
};
use core::{cmp::Ordering, marker::PhantomData, ops::Range};
use path::{Cut, Path};
use tile::Room;

/// The merge of two sources that may be read any number of times, and whose lengths add up to a `usize`.
#[derive(Clone, Copy)]
pub struct Merge<T, A, B, F, R> {
    a: A,
    b: B,
    compare: F,
    /// The cut after each multiple of `spacing` units within the work, or none at all. They shorten a tile's search.
    cuts: Slice<Cut<usize>>,
    spacing: usize,
    room: Room<T>,
    rule: PhantomData<R>,
}
crate::seal!([T, A, B, F, R] Merge<T, A, B, F, R>);

impl<T: Copy, A: Source<Item = T>, B: Source<Item = T>, F, R: Rule> Merge<T, A, B, F, R>
where
    F: for<'a> Func<(&'a T, &'a T), Output = Ordering>,
{
    /// A merge with no stored cuts.
    pub fn new(a: A, b: B, compare: F) -> Self {
        let cuts = Slice { start: core::ptr::null_mut(), len: 0 };
        Self { a, b, compare, cuts, spacing: 1, room: Room::UNPLACED, rule: PhantomData }
    }

    /// The cuts after each multiple of `spacing` units within the work.
    pub fn cuts(self, spacing: usize) -> impl Source<Item = Cut<usize>> {
        let input = Counting { start: 0, len: self.work().div_ceil(spacing) };
        Stepped { input, step: Cutting(Self { spacing, ..self }) }
    }

    /// The same merge, with its [`cuts`](Self::cuts) stored.
    ///
    /// # Safety
    /// They are by the time that it runs.
    pub unsafe fn with_cuts(self, spacing: usize, cuts: Slice<Cut<usize>>) -> Self {
        Self { cuts, spacing, ..self }
    }

    #[inline(always)]
    fn ends(&self) -> (Cut<usize>, Cut<usize>) {
        (Cut { a: 0, b: 0 }, Cut { a: self.a.len(), b: self.b.len() })
    }

    /// The path between two cuts, read from the sources.
    ///
    /// # Safety
    /// The cuts lie within the sources, whose memory is still there.
    #[inline(always)]
    #[expect(clippy::type_complexity)]
    unsafe fn path<M: Machine>(
        &self,
        (from, to): (Cut<usize>, Cut<usize>),
    ) -> Path<
        usize,
        impl Fn(usize) -> Result<T, Fault>,
        impl Fn(usize) -> Result<T, Fault>,
        impl Fn(&T, &T) -> Ordering,
        R,
    > {
        // SAFETY: a path reads only between its cuts.
        let (a, b) = unsafe { (|i| self.a.read::<M>(i), |i| self.b.read::<M>(i)) };
        Path { from, to, a, b, compare: |a: &T, b: &T| self.compare.call::<M>((a, b)), rule: PhantomData }
    }

    /// The cut after `units` of the work, unless the search fails.
    ///
    /// # Safety
    /// The memory of the sources and the cuts is still there.
    #[inline(always)]
    unsafe fn cut<M: Machine>(&self, cx: &PassThread<M>, units: usize) -> Option<Cut<usize>> {
        let stored = |i| match i < self.cuts.len {
            // SAFETY: the cut is stored.
            true => unsafe { memory::read::<M, _>(self.cuts.at::<M>(i)) },
            false => self.ends().1,
        };
        let nearest = (self.cuts.len > 0).then(|| (stored(units / self.spacing), stored(units.div_ceil(self.spacing))));
        // SAFETY: the caller's promise, and every cut comes from a path within the sources.
        let path = unsafe { self.path::<M>(nearest.filter(|(from, to)| from.precedes(*to)).unwrap_or(self.ends())) };
        cx.attempt(|| path.cut(units))
    }

    /// Pushes one run from `at` on as a CPU does, straight from the sources. Returns the cut after it, or `None` on failure.
    ///
    /// # Safety
    /// `at` lies within the sources, whose memory is still there, and before the span's end.
    #[inline(always)]
    unsafe fn walk_alone<M: Machine, S: Shape>(
        &self,
        cx: &PassThread<M>,
        at: Cut<usize>,
        drain: &mut impl Drain<T>,
    ) -> Option<Cut<usize>> {
        let to = self.ends().1;
        // SAFETY: the caller's promise.
        let (path, mut run) = (unsafe { self.path::<M>((at, to)) }, Run::<T, S>::empty(at.units()));
        let stand_in = cx.attempt(|| if at.a < to.a { (path.a)(at.a) } else { (path.b)(at.b) })?;
        let read_a = |present, i| if present { (path.a)(i) } else { Ok(stand_in) };
        let read_b = |present, i| if present { (path.b)(i) } else { Ok(stand_in) };
        let (emit, left) = (|k, item| run.set(k, Some(item)), cx.end - at.units());
        if left >= 2 * S::WIDTH && (to.a - at.a).min(to.b - at.b) >= S::WIDTH {
            let walk = cx.attempt(
                #[inline(always)]
                || path.walk::<M>(at, (S::WIDTH, true), (read_a, read_b), emit),
            )?;
            run.full = !R::PAIRS;
            // SAFETY: the walk has filled every slot.
            unroll!(M, k < S::WIDTH, { unsafe { run.assume(k, !R::PAIRS || walk.yields >> k & 1 != 0) } });
            drain.accept(cx, run);
            return Some(walk.end);
        }
        let walk = cx.attempt(|| path.walk::<M>(at, (S::WIDTH, false), (read_a, read_b), emit))?;
        let yields = walk.yields_within::<M>(left.min(31) as u32);
        // SAFETY: the walk has filled every slot.
        unroll!(M, k < S::WIDTH, { unsafe { run.assume(k, yields >> k & 1 != 0) } });
        drain.accept(cx, run);
        Some(walk.end)
    }
}

impl<T: Copy, A: Source<Item = T>, B: Source<Item = T>, F, R: Rule> Feed for Merge<T, A, B, F, R>
where
    F: for<'a> Func<(&'a T, &'a T), Output = Ordering>,
{
    type Item = T;
    const EXACT: bool = !R::PAIRS;
    const PROFILE: Profile = Profile {
        merged: if size_of::<T>() == 0 { 1 } else { size_of::<T>() },
        largest: size_of::<T>(),
        ..Profile::NONE
    };

    #[inline(always)]
    fn work(&self) -> usize {
        self.a.len() + self.b.len()
    }

    /// No rule has a tighter bound, since the spans of unsorted inputs may overlap.
    fn bound(&self) -> usize {
        self.work()
    }

    fn reserve(&mut self, layout: &mut Layout) {
        if !R::yields(true, false) && !R::yields(false, true) {
            // Each item takes two units. A lane's last pair may end one unit late.
            layout.yields = (layout.tile.span + layout.limits.lanes()).div_ceil(2).min(layout.tile.span);
        }
        if layout.limits.lanes() > 1 {
            self.room = Room::place(layout);
        }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        // SAFETY: the caller's promise, and every cut comes from a path within the sources.
        unsafe {
            if const { M::LANES > 1 } {
                self.run_tile(cx, &mut drain);
            } else if !cx.stopped() {
                let mut next = self.cut(cx, cx.start);
                while let Some(at) = next.filter(|at| at.units() < cx.end && !cx.stopped()) {
                    next = self.walk_alone::<M, S>(cx, at, &mut drain);
                }
            }
        }
        drain.close(cx);
    }
}

/// Turns a number into the cut after that many spacings.
#[derive(Clone, Copy)]
struct Cutting<G>(G);
crate::seal!([G] Cutting<G>);

impl<T: Copy, A: Source<Item = T>, B: Source<Item = T>, F, R: Rule> Step<usize> for Cutting<Merge<T, A, B, F, R>>
where
    F: for<'a> Func<(&'a T, &'a T), Output = Ordering>,
{
    type Out = Cut<usize>;

    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, number: usize) -> Result<Option<Cut<usize>>, Fault> {
        // SAFETY: the caller's promise.
        let (path, spacing) = (unsafe { self.0.path::<M>(self.0.ends()) }, self.0.spacing);
        let units = number * spacing;
        let Range { start, end } = path.candidates(units);
        // All threads probe the same few items first, which therefore stay in the cache.
        let coarse = start.div_ceil(spacing)..end.div_ceil(spacing);
        let passed = search::partition_point(coarse, |i| path.goes_first(i * spacing, units - 1 - i * spacing))?
            .saturating_mul(spacing);
        path.cut_among(units, start.max(passed.saturating_sub(spacing - 1))..end.min(passed)).map(Some)
    }
}
