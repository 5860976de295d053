//! A pipeline cut into segments.

use super::{
    DeviceIterator, IndexedDeviceIterator,
    collective::{mark_changes, value_of},
    lazy,
    level::{Collective, Keyed, Level, Packed},
};
use crate::{DeviceClosure, DeviceSlice, Element, Error, Integer, Result, call::Call, launch};
use impel_kernels::{
    consumer::Fold,
    feed::{Chunks, MarkOffsets, Offsets, ReduceMarked, ReduceOffsets, Scan, Stored},
    func::{Compose, Func, Identity, Operator},
    lookback::Relay,
    pass::Feed,
    source::Source,
    step::{Enumerate, FilterMap, Map, MapSecond, Stepped},
};
use std::fmt;

/// A pipeline cut into segments by [`chunks`](super::CollectiveOps::chunks),
/// [`chunk_by`](super::CollectiveOps::chunk_by) or [`segments`](super::CollectiveOps::segments).
///
/// The work is balanced whatever the segments' lengths. Each method but `map` is the pipeline's one collective stage.
#[derive(Clone)]
#[must_use = "segments are lazy and do nothing until they are reduced or scanned"]
pub struct Segments<I, B, F = Identity> {
    input: I,
    boundaries: B,
    f: F,
}

impl<I, B> Segments<I, B> {
    pub(super) fn new(input: I, boundaries: B) -> Self {
        Self { input, boundaries, f: Identity }
    }
}

impl<I: IndexedDeviceIterator, B: Boundaries<I::Item>, T, F: Func<(I::Item,), Output = T>> Segments<I, B, F> {
    /// Applies a closure to each item. The segments stay as they are.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let rows = device.upload(&[(1, 2.0), (1, 3.0), (2, 4.0)])?;
    /// let products = rows.iter().chunk_by(|a, b| a.0 == b.0).map(|row| row.1).reduce(|a, b| a * b).collect()?;
    /// assert_eq!(products.to_vec()?, [6.0, 4.0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn map<U, G: Fn(T) -> U + DeviceClosure>(self, f: G) -> Segments<I, B, Compose<F, G>> {
        Segments { input: self.input, boundaries: self.boundaries, f: Compose(self.f, f) }
    }

    /// The total of each segment, where none can be empty.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..5).chunks(2).reduce(|a, b| a + b).collect()?.to_vec()?, [1, 5, 4]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn reduce<Op>(self, op: Op) -> impl DeviceIterator<Item = T, Level = B::Reduced>
    where
        B: NeverEmpty,
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        lazy::stream(move |call| self.boundaries.reduce(self.input.source(call)?, self.f, None, op, call))
    }

    /// The total of each segment, or `empty` for one without items. `empty` is no operand of the others.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let offsets = device.upload(&[0, 0, 3])?;
    /// assert_eq!(device.range(4..7).segments(&offsets).reduce_or(-1, i32::min).collect()?.to_vec()?, [-1, 4]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn reduce_or<Op>(self, empty: T, op: Op) -> impl DeviceIterator<Item = T, Level = B::Reduced>
    where
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        lazy::stream(move |call| self.boundaries.reduce(self.input.source(call)?, self.f, Some(empty), op, call))
    }

    /// The first item of each segment that has one.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[11, 15, 23, 27, 12])?;
    /// assert_eq!(x.iter().chunk_by(|a, b| a / 10 == b / 10).first().collect()?.to_vec()?, [11, 23, 12]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "UniqueByKey")]
    pub fn first(self) -> impl DeviceIterator<Item = T, Level = Packed> {
        lazy::stream(move |call| {
            let input = heads(self.boundaries.mark(self.input.source(call)?, call)?);
            Ok(Stepped { input, step: Map(self.f) })
        })
    }

    /// The running total up to and including each item, which starts afresh in each segment.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let rows = device.range(1..7).chunks(3).inclusive_scan(|a, b| a + b).collect()?;
    /// assert_eq!(rows.to_vec()?, [1, 3, 6, 4, 9, 15]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "DeviceSegmentedScan")]
    pub fn inclusive_scan<Op>(self, op: Op) -> impl DeviceIterator<Item = T, Level = Collective>
    where
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        lazy::stream(move |call| Ok(Scan::segmented_inclusive(self.marked(call)?, op, Relay::silent())))
    }

    /// The running total before each item, which starts at `init` in each segment.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let rows = device.range(1..7).chunks(3).exclusive_scan(0, |a, b| a + b).collect()?;
    /// assert_eq!(rows.to_vec()?, [0, 1, 3, 0, 4, 9]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn exclusive_scan<Op>(self, init: T, op: Op) -> impl DeviceIterator<Item = T, Level = Collective>
    where
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        lazy::stream(move |call| Ok(Scan::segmented_exclusive(self.marked(call)?, init, op)))
    }

    fn marked(self, call: &mut Call) -> Result<impl Feed<Item = (bool, T)> + use<I, B, T, F>> {
        Ok(Stepped { input: self.boundaries.mark(self.input.source(call)?, call)?, step: MapSecond(self.f) })
    }
}

impl<I: fmt::Debug, B, F> fmt::Debug for Segments<I, B, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Segments").field("input", &self.input).finish_non_exhaustive()
    }
}

/// The items that start a segment.
pub(super) fn heads<T>(input: impl Feed<Item = (bool, T)>) -> impl Feed<Item = T> {
    fn head<T>((starts, item): (bool, T)) -> Option<T> {
        starts.then_some(item)
    }
    Stepped { input, step: FilterMap(head::<T>) }
}

/// A way to cut items of type `T` into segments.
pub trait Boundaries<T>: Sized {
    /// The level after a reduce.
    type Reduced: Level;

    /// Marks the first item of each segment.
    fn mark<S: Source<Item = T>>(
        self,
        source: S,
        call: &mut Call,
    ) -> Result<impl Feed<Item = (bool, T)> + use<Self, T, S>>;

    /// The total of `f` over each segment.
    fn reduce<S: Source<Item = T>, U: Copy, F: Func<(T,), Output = U>, Op: Operator<U>>(
        self,
        source: S,
        f: F,
        empty: Option<U>,
        op: Op,
        call: &mut Call,
    ) -> Result<impl Feed<Item = U> + use<Self, T, S, U, F, Op>>;
}

/// The ways that make no empty segment.
#[diagnostic::on_unimplemented(
    message = "a segment between offsets can be empty, and `reduce` has no value for it",
    label = "use `reduce_or(empty, op)`"
)]
pub trait NeverEmpty {}

impl NeverEmpty for ByWidth {}
impl<F> NeverEmpty for ByTest<F> {}

/// The boundaries of `chunk_by`, over items that may be read any number of times.
#[derive(Clone, Copy)]
pub struct ByTest<F>(pub(super) F);

impl<T: Copy, Same: Fn(&T, &T) -> bool + Copy> Boundaries<T> for ByTest<Same> {
    type Reduced = Keyed;

    fn mark<S: Source<Item = T>>(
        self,
        source: S,
        _: &mut Call,
    ) -> Result<impl Feed<Item = (bool, T)> + use<Same, T, S>> {
        Ok(mark_changes(source, self.0))
    }

    fn reduce<S: Source<Item = T>, U: Copy, F: Func<(T,), Output = U>, Op: Operator<U>>(
        self,
        source: S,
        f: F,
        _: Option<U>,
        op: Op,
        _: &mut Call,
    ) -> Result<impl Feed<Item = U> + use<Same, T, S, U, F, Op>> {
        fn keyless<U>(value: U) -> ((), U) {
            ((), value)
        }
        let input = Stepped { input: mark_changes(source, self.0), step: MapSecond(Compose(f, keyless::<U>)) };
        Ok(Stepped { input: ReduceMarked::new(input, op), step: Map(value_of::<(), U>) })
    }
}

/// Boundaries that are known by position.
pub trait Positions: Sized {
    /// The boundaries of `len` items. Whoever uses them must [check](Offsets::check) them first.
    fn offsets(self, len: usize, call: &mut Call) -> Result<impl Offsets + use<Self>>;
}

impl<T, P: Positions> Boundaries<T> for P {
    type Reduced = Collective;

    fn mark<S: Source<Item = T>>(
        self,
        source: S,
        call: &mut Call,
    ) -> Result<impl Feed<Item = (bool, T)> + use<P, T, S>> {
        Ok(MarkOffsets::new(source, self.offsets(source.len(), call)?))
    }

    fn reduce<S: Source<Item = T>, U: Copy, F: Func<(T,), Output = U>, Op: Operator<U>>(
        self,
        source: S,
        f: F,
        empty: Option<U>,
        op: Op,
        call: &mut Call,
    ) -> Result<impl Feed<Item = U> + use<P, T, S, U, F, Op>> {
        let offsets = self.offsets(source.len(), call)?;
        Error::add_lengths(source.len(), offsets.segments())?;
        Ok(ReduceOffsets::new(Stepped { input: source, step: Map(f) }, offsets, empty, op))
    }
}

/// The boundaries of `chunks`.
#[derive(Clone, Copy)]
pub struct ByWidth(pub(super) usize);

impl Positions for ByWidth {
    fn offsets(self, len: usize, _: &mut Call) -> Result<impl Offsets + use<>> {
        match self.0 {
            0 => Err(Error::invalid("the width of `chunks` must not be 0")),
            width => Ok(Chunks::new(len, width)),
        }
    }
}

/// The boundaries of `segments`.
#[derive(Clone, Copy)]
pub struct ByOffsets<'a, N>(pub(super) DeviceSlice<'a, N>);

impl<'a, N: Integer> Positions for ByOffsets<'a, N> {
    fn offsets(self, len: usize, call: &mut Call) -> Result<impl Offsets + use<'a, N>> {
        let offsets = self.0.bind(call)?;
        if offsets.len == 0 {
            return Err(Error::invalid("there must be one offset more than there are segments, but there is none"));
        }
        // The verdict stays on the device, so that the host need not wait between the two passes.
        let first_stray = call.scratch(1)?;
        let stray = move |(position, (starts_rise, offset)): (usize, (bool, N))| {
            ((starts_rise && position > 0) || offset.widen() > len as i128).then_some(position)
        };
        let marked = Stepped { input: mark_changes(offsets, rises::<N>), step: Enumerate };
        let first = Fold::<_, _, _, false> { op: usize::min, relay: Relay::silent(), sink: first_stray };
        call.before(move |call| launch::queue(call, Stepped { input: marked, step: FilterMap(stray) }, first));
        Ok(Stored { offsets, items: len, first_stray })
    }
}

fn rises<N: Integer>(before: &N, offset: &N) -> bool {
    before.widen() <= offset.widen()
}
