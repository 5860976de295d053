//! Searches that one thread makes alone. Each result lies in its range, or at the end, whatever the test says.

use crate::{
    fault::Fault,
    func::Func,
    simt::Machine,
    source::{Slice, Source},
    step::Step,
};
use core::ops::{Add, Range, Shr, Sub};

/// A `usize` in a whole sequence, or a `u32` in shared memory.
pub trait Position:
    Copy + Ord + Add<Output = Self> + Sub<Output = Self> + Shr<u32, Output = Self> + From<bool> + crate::index::Integer
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;

    /// The middle of `self..end`.
    #[inline(always)]
    fn between(self, end: Self) -> Self {
        self + ((end - self) >> 1)
    }
}

impl Position for u32 {
    const ZERO: Self = 0;
    const ONE: Self = 1;

    /// Shared memory is too small for the sum to overflow.
    #[inline(always)]
    fn between(self, end: Self) -> Self {
        (self + end) >> 1
    }
}

impl Position for usize {
    const ZERO: Self = 0;
    const ONE: Self = 1;
}

/// The first position in `range` for which `is_before` is false.
#[inline(always)]
pub fn partition_point<P: Position, E>(range: Range<P>, is_before: impl Fn(P) -> Result<bool, E>) -> Result<P, E> {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low.between(high);
        let passes = is_before(middle)?;
        low = core::hint::select_unpredictable(passes, middle + P::ONE, low);
        high = core::hint::select_unpredictable(passes, high, middle);
    }
    Ok(low)
}

/// How far a stable merge has come in its left input, when its positions in the two add up to `sum`.
///
/// `goes_first(left, right)` compares the items at two positions. The left one is among the `candidates`.
#[inline(always)]
pub fn merge_path<P: Position, E>(
    sum: P,
    candidates: Range<P>,
    goes_first: impl Fn(P, P) -> Result<bool, E>,
) -> Result<P, E> {
    partition_point(
        candidates,
        #[inline(always)]
        |left| goes_first(left, sum - P::ONE - left),
    )
}

/// A [`partition_point`] in `0..end`, at a cost that follows the result.
#[inline(always)]
pub fn gallop<P: Position>(end: P, is_before: impl Fn(P) -> Result<bool, Fault>) -> Result<P, Fault> {
    let mut low = P::ZERO;
    while low < end {
        let probe = low + low.min(end - low - P::ONE);
        if !is_before(probe)? {
            return partition_point(low..probe, is_before);
        }
        low = probe + P::ONE;
    }
    Ok(low)
}

/// Turns each query into the number of sorted items that come before it.
#[derive(Clone, Copy)]
pub struct Search<S, T, F> {
    sorted: S,
    samples: Slice<T>,
    spacing: usize,
    /// Takes an item and the query.
    is_before: F,
}
crate::seal!([S, T, F] Search<S, T, F>);

impl<S, T, F> Search<S, T, F> {
    /// # Safety
    /// The items may be read any number of times. When it runs, the samples are the last of each whole stretch of `spacing`,
    /// or there are none.
    pub unsafe fn new(sorted: S, samples: Slice<T>, spacing: usize, is_before: F) -> Self {
        Self { sorted, samples, spacing, is_before }
    }
}

impl<Q, T: Copy, S: Source<Item = T>, F: for<'a> Func<(&'a T, &'a Q), Output = bool>> Step<Q> for Search<S, T, F> {
    type Out = usize;
    const VISITS: bool = true;

    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, query: Q) -> Result<Option<usize>, Fault> {
        let is_before = |item: T| self.is_before.call::<M>((&item, &query));
        // SAFETY: the position is a sample's.
        let passed = partition_point(0..self.samples.len, |i| unsafe { self.samples.read::<M>(i) }.map(is_before))?;
        let start = passed * self.spacing;
        let end = if passed < self.samples.len { start + self.spacing - 1 } else { self.sorted.len() };
        // SAFETY: the stretches lie within the items.
        partition_point(start..end, |i| unsafe { self.sorted.read::<M>(i) }.map(is_before)).map(Some)
    }
}
