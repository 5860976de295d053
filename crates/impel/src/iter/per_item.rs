//! The stages that treat each item on its own.

use super::{DeviceIterator, Func, IndexedDeviceIterator, adaptor::adaptor, level::Level};
use crate::{Integer, Result, call::Call};
use impel_kernels::{
    pass::Feed,
    source::{Gathered, Source},
    step::{self, Stepped},
};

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

adaptor! {
    /// See [`DeviceIterator::map`].
    pub struct Map<I, F> { input: I; f: F }
}

keeps_all!(Map<I, F> => F::Output where [F: Func<(I::Item,)>], |self, call| step::Map(self.f));

adaptor! {
    /// See [`DeviceIterator::enumerate`].
    pub struct Enumerate<I> { input: I }
}

keeps_all!(Enumerate<I> => (usize, I::Item) where [], |self, call| step::Enumerate);

adaptor! {
    /// See [`DeviceIterator::gather_from`].
    pub struct GatherFrom<I, S> { input: I, source: S }
}

keeps_all!(
    GatherFrom<I, S> => S::Item where [I::Item: Integer, S: IndexedDeviceIterator],
    |self, call| impel_kernels::source::Gather(self.source.source(call)?), as Gathered
);

adaptor! {
    /// See [`DeviceIterator::filter`].
    pub struct Filter<I, F> { input: I; test: F }
}

impl<I: DeviceIterator, F: for<'a> Func<(&'a I::Item,), Output = bool>> DeviceIterator for Filter<I, F> {
    type Item = I::Item;
    type Level = <I::Level as Level>::Filtered;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = I::Item> + use<I, F>> {
        Ok(Stepped { input: self.input.feed(call)?, step: step::Filter(self.test) })
    }
}

adaptor! {
    /// See [`DeviceIterator::filter_map`].
    pub struct FilterMap<I, F> { input: I; f: F }
}

impl<I: DeviceIterator, U, F: Func<(I::Item,), Output = Option<U>>> DeviceIterator for FilterMap<I, F> {
    type Item = U;
    type Level = <I::Level as Level>::Filtered;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = U> + use<I, U, F>> {
        Ok(Stepped { input: self.input.feed(call)?, step: step::FilterMap(self.f) })
    }
}
