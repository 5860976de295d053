//! A pipeline cut into segments.

use super::{
    Boundaries, Compose, Context, DeviceIterator, Func, Identity, IndexedDeviceIterator, Lending, NeverEmpty, Stages,
    With,
    adaptor::adaptor,
    level::{Collective, Packed},
    marks::value_of,
};
use crate::{DeviceClosure, Element, Result, call::Call};
use impel_kernels::{
    feed::{Offsets, Scan},
    pass::Feed,
    rows::{OnSecond, Then, Unchanged},
    source::Source,
    step::{Map, Step, Stepped},
};
use impel_macros::lending;
use std::fmt;

/// A pipeline cut into segments by [`chunks`](super::CollectiveOps::chunks),
/// [`chunk_by`](super::CollectiveOps::chunk_by) or [`segments`](super::CollectiveOps::segments).
///
/// The work is balanced whatever the segments' lengths. `map`, `enumerate`, `zip_total` and `with` leave the segments as they
/// are. Each other method is the pipeline's one collective stage.
///
/// The items of `I` are cut by `B`, and go through the [`Stages`] `S` and then through `F`.
#[derive(Clone)]
#[must_use = "segments are lazy and do nothing until they are reduced or scanned"]
pub struct Segments<I, B, F = Identity, S = Identity> {
    pub(super) input: I,
    pub(super) boundaries: B,
    pub(super) f: F,
    pub(super) stages: S,
}

impl<I, B> Segments<I, B> {
    pub(super) fn new(input: I, boundaries: B) -> Self {
        Self { input, boundaries, f: Identity, stages: Identity }
    }
}

#[lending]
impl<I: IndexedDeviceIterator, B: Boundaries<I::Item>, S: Stages<I::Item>, T, F> Segments<I, B, F, S>
where
    F: Func<(S::Output,), Output = T>,
{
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
    pub fn map<U, G: Fn(T) -> U + DeviceClosure>(self, f: G) -> Segments<I, B, Compose<F, G>, S> {
        Segments { input: self.input, boundaries: self.boundaries, f: Compose(self.f, f), stages: self.stages }
    }

    /// The total of each segment, where none can be empty.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..5).chunks(2).reduce(|a, b| a + b).collect()?.to_vec()?, [1, 5, 4]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn reduce<Op>(self, op: Op) -> SegmentedReduce<Self, T, Op>
    where
        B: NeverEmpty,
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        SegmentedReduce::new(self, None, op)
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
    pub fn reduce_or<Op>(self, empty: T, op: Op) -> SegmentedReduce<Self, T, Op>
    where
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        SegmentedReduce::new(self, Some(empty), op)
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
    pub fn first(self) -> SegmentedFirst<Self> {
        SegmentedFirst::new(self)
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
    pub fn inclusive_scan<Op>(self, op: Op) -> SegmentedInclusiveScan<Self, Op>
    where
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        SegmentedInclusiveScan::new(self, op)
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
    pub fn exclusive_scan<Op>(self, init: T, op: Op) -> SegmentedExclusiveScan<Self, T, Op>
    where
        T: Element,
        Op: Fn(T, T) -> T + DeviceClosure,
    {
        SegmentedExclusiveScan::new(self, init, op)
    }

    /// Gives the next closure one more argument: the buffers, as bounds-checked slices.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (ids, prices) = (device.upload(&[2usize, 0, 1, 1])?, device.upload(&[5, 30, 100])?);
    /// let bills = ids.iter().chunks(2).with(&prices).map(|id, prices| prices[id]).reduce(|a, b| a + b);
    /// assert_eq!(bills.collect()?.to_vec()?, [105, 60]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn with<C: Context>(self, buffers: C) -> With<Self, C> {
        With(self, buffers)
    }

    /// The source, the step that makes the segments' items of it, and the boundaries.
    pub(super) fn bind(
        self,
        call: &mut Call,
    ) -> Result<(impl Source<Item = I::Item> + use<I, B, S, T, F>, impl Step<I::Item, Out = T> + use<I, B, S, T, F>, B)>
    {
        let source = self.input.source(call)?;
        Ok((source, Then(self.stages.step(source, &self.boundaries, call)?, Map(self.f)), self.boundaries))
    }

    /// The items, and where each segment starts among them.
    pub(super) fn parts(
        self,
        call: &mut Call,
    ) -> Result<(impl Source<Item = T> + use<I, B, S, T, F>, impl Offsets + use<I, B, S, T, F>)> {
        let (input, step, boundaries) = self.bind(call)?;
        Ok((Stepped { input, step }, boundaries.offsets(input, call)?))
    }

    fn marked(self, call: &mut Call) -> Result<impl Feed<Item = (bool, T)> + use<I, B, S, T, F>> {
        let (source, step, boundaries) = self.bind(call)?;
        Ok(Stepped { input: boundaries.mark(source, call)?, step: OnSecond::<_, false>(step) })
    }
}

impl<I: fmt::Debug, B, F, S> fmt::Debug for Segments<I, B, F, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Segments").field("input", &self.input).finish_non_exhaustive()
    }
}

impl<I, B, F, S, C: Context> With<Segments<I, B, F, S>, C> {
    pub(super) fn lend(self) -> (Segments<Lending<I, C>, B, F, S>, C) {
        let With(Segments { input, boundaries, f, stages }, buffers) = self;
        (Segments { input: Lending::new(input, buffers), boundaries, f, stages }, buffers)
    }
}

adaptor! {
    /// See [`Segments::reduce`] and [`Segments::reduce_or`].
    pub struct SegmentedReduce<S, T, Op> { segments: S; empty: Option<T>, op: Op }
}

impl<I, B, F, S, T: Element, Op> DeviceIterator for SegmentedReduce<Segments<I, B, F, S>, T, Op>
where
    I: IndexedDeviceIterator,
    B: Boundaries<I::Item>,
    S: Stages<I::Item>,
    F: Func<(S::Output,), Output = T>,
    Op: Func<(T, T), Output = T>,
{
    type Item = T;
    type Level = B::Reduced;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = T> + use<I, B, F, S, T, Op>> {
        let (source, step, boundaries) = self.segments.bind(call)?;
        boundaries.reduce(source, step, Unchanged, self.empty, self.op, call)
    }
}

adaptor! {
    /// See [`Segments::first`].
    pub struct SegmentedFirst<S> { segments: S }
}

impl<I, B, F, S, T> DeviceIterator for SegmentedFirst<Segments<I, B, F, S>>
where
    I: IndexedDeviceIterator,
    B: Boundaries<I::Item>,
    S: Stages<I::Item>,
    F: Func<(S::Output,), Output = T>,
{
    type Item = T;
    type Level = Packed;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = T> + use<I, B, F, S, T>> {
        let (source, step, boundaries) = self.segments.bind(call)?;
        let heads = Stepped { input: boundaries.mark(source, call)?, step: OnSecond::<_, true>(step) };
        Ok(Stepped { input: heads, step: Map(value_of::<bool, T>) })
    }
}

adaptor! {
    /// See [`Segments::inclusive_scan`].
    pub struct SegmentedInclusiveScan<S, Op> { segments: S; op: Op }
}

impl<I, B, F, S, T: Element, Op> DeviceIterator for SegmentedInclusiveScan<Segments<I, B, F, S>, Op>
where
    I: IndexedDeviceIterator,
    B: Boundaries<I::Item>,
    S: Stages<I::Item>,
    F: Func<(S::Output,), Output = T>,
    Op: Func<(T, T), Output = T>,
{
    type Item = T;
    type Level = Collective;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = T> + use<I, B, F, S, T, Op>> {
        Ok(Scan::segmented_inclusive(self.segments.marked(call)?, self.op))
    }
}

adaptor! {
    /// See [`Segments::exclusive_scan`].
    pub struct SegmentedExclusiveScan<S, T, Op> { segments: S; init: T, op: Op }
}

impl<I, B, F, S, T: Element, Op> DeviceIterator for SegmentedExclusiveScan<Segments<I, B, F, S>, T, Op>
where
    I: IndexedDeviceIterator,
    B: Boundaries<I::Item>,
    S: Stages<I::Item>,
    F: Func<(S::Output,), Output = T>,
    Op: Func<(T, T), Output = T>,
{
    type Item = T;
    type Level = Collective;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = T> + use<I, B, F, S, T, Op>> {
        Ok(Scan::segmented_exclusive(self.segments.marked(call)?, self.init, self.op))
    }
}
