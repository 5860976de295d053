//! The stages that treat each item on its own.

use super::{
    DeviceIterator, IndexedDeviceIterator, lazy,
    level::{KnowsPositions, Level},
};
use crate::{Integer, Result, call::Call};
use impel_kernels::{
    func::Func,
    pass::Feed,
    source::{Gathered, Source},
    step::{self, Step, Stepped},
};
use std::fmt;

/// The pipeline after a step that may drop items.
pub(super) fn thinned<I: DeviceIterator, S: Step<I::Item>>(
    input: I,
    step: S,
) -> impl DeviceIterator<Item = S::Out, Level = <I::Level as Level>::Filtered> {
    lazy::stream(move |call| Ok(Stepped { input: input.feed(call)?, step }))
}

/// Implements both traits for a stage that keeps every item, and so the level of its `input`. As a source, it may be
/// wrapped in a faster one.
macro_rules! keeps_all {
    (
        $name:ident<I $(, $parameter:ident)*> => $item:ty where [$($bounds:tt)*],
        |$this:ident, $call:ident| $step:expr $(, as $source:path)?
    ) => {
        impl<I: DeviceIterator $(, $parameter)*> DeviceIterator for $name<I $(, $parameter)*> where $($bounds)* {
            type Item = $item;
            type Level = I::Level;

            fn feed($this, $call: &mut Call) -> Result<impl Feed<Item = $item> + use<I $(, $parameter)*>> {
                Ok(Stepped { input: $this.input.feed($call)?, step: $step })
            }
        }

        impl<I: IndexedDeviceIterator $(, $parameter)*> IndexedDeviceIterator for $name<I $(, $parameter)*>
        where
            $($bounds)*
        {
            fn source($this, $call: &mut Call) -> Result<impl Source<Item = $item> + use<I $(, $parameter)*>> {
                Ok($($source)?(Stepped { input: $this.input.source($call)?, step: $step }))
            }
        }
    };
}

/// See [`DeviceIterator::map`].
#[derive(Clone)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Map<I, F> {
    input: I,
    f: F,
}

impl<I, F> Map<I, F> {
    pub(super) fn new(input: I, f: F) -> Self {
        Self { input, f }
    }
}

keeps_all!(Map<I, F> => F::Output where [F: Func<(I::Item,)>], |self, call| step::Map(self.f));

impl<I: fmt::Debug, F> fmt::Debug for Map<I, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("input", &self.input).finish_non_exhaustive()
    }
}

/// See [`DeviceIterator::enumerate`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Enumerate<I> {
    input: I,
}

impl<I: DeviceIterator<Level: KnowsPositions>> Enumerate<I> {
    pub(super) fn new(input: I) -> Self {
        Self { input }
    }
}

keeps_all!(Enumerate<I> => (usize, I::Item) where [], |self, call| step::Enumerate);

/// See [`DeviceIterator::gather_from`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct GatherFrom<I, S> {
    input: I,
    source: S,
}

impl<I, S: Clone> GatherFrom<I, S> {
    pub(super) fn new(input: I, source: S) -> Self {
        Self { input, source }
    }
}

keeps_all!(
    GatherFrom<I, S> => S::Item where [I::Item: Integer, S: IndexedDeviceIterator],
    |self, call| impel_kernels::source::Gather(self.source.source(call)?), as Gathered
);
