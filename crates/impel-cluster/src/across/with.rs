//! Per-item stages that read a rank's own buffers.

use super::Across;
use impel::{
    DeviceClosure, Result,
    iter::{Context, DeviceIterator, Filter, FilterMap, InContext, Lending, Map},
};
use std::fmt;

/// A distributed sequence whose next closure takes buffers as its last argument: see [`Across::with`].
#[derive(Clone)]
#[must_use = "`with` does nothing until a closure follows"]
pub struct AcrossWith<'c, I, C>(Across<'c, I>, C);

impl<I, C> fmt::Debug for AcrossWith<'_, I, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AcrossWith").field(&self.0).finish_non_exhaustive()
    }
}

impl<'c, I: DeviceIterator> Across<'c, I> {
    /// Gives the closure of the next per-item stage one more argument: buffers of this rank, as
    /// [`DeviceIterator::with`] does.
    pub fn with<C: Context>(self, buffers: C) -> AcrossWith<'c, I, C> {
        AcrossWith(self, buffers)
    }
}

impl<'c, I: DeviceIterator, C: Context> AcrossWith<'c, I, C> {
    /// See [`Across::map`].
    pub fn map<U, F>(self, f: F) -> Across<'c, Map<Lending<I, C>, InContext<F, C>>>
    where
        F: Fn(I::Item, C::Slices) -> U + DeviceClosure,
    {
        self.0.per_item(|share| share.with(self.1).map(f))
    }

    /// See [`Across::filter`].
    pub fn filter<F>(self, test: F) -> Across<'c, Filter<Lending<I, C>, InContext<F, C>>>
    where
        F: Fn(&I::Item, C::Slices) -> bool + DeviceClosure,
    {
        self.0.per_item(|share| share.with(self.1).filter(test))
    }

    /// See [`Across::filter_map`].
    pub fn filter_map<U, F>(self, f: F) -> Across<'c, FilterMap<Lending<I, C>, InContext<F, C>>>
    where
        F: Fn(I::Item, C::Slices) -> Option<U> + DeviceClosure,
    {
        self.0.per_item(|share| share.with(self.1).filter_map(f))
    }

    /// See [`Across::for_each`].
    pub fn for_each<F: Fn(I::Item, C::Slices) + DeviceClosure>(self, f: F) -> Result<()> {
        self.0.on_share::<(), _>("for_each", |share| share.with(self.1).for_each(f))
    }
}
