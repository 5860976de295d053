//! The stage that searches a sorted pipeline for each item.

use super::{DeviceIterator, Func, IndexedDeviceIterator, adaptor::adaptor};
use crate::{Element, Result, call::Call, launch};
use impel_kernels::{
    feed::Linear,
    pass::Feed,
    search::Search,
    source::{Reindex, Source},
    step::Stepped,
};

adaptor! {
    /// See [`SearchOps::partition_point_in`](super::SearchOps::partition_point_in).
    pub struct PartitionPoints<I, S, F> { queries: I, sorted: S; is_before: F }
}

impl<I: DeviceIterator, S: IndexedDeviceIterator<Item: Element>, F> DeviceIterator for PartitionPoints<I, S, F>
where
    F: for<'a> Func<(&'a S::Item, &'a I::Item), Output = bool>,
{
    type Item = usize;
    type Level = I::Level;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = usize> + use<I, S, F>> {
        let (input, sorted) = (self.queries.feed(call)?, self.sorted.source(call)?);
        Ok(Stepped { input, step: search(call, sorted, input.bound(), self.is_before)? })
    }
}

impl<I: IndexedDeviceIterator, S: IndexedDeviceIterator<Item: Element>, F> IndexedDeviceIterator
    for PartitionPoints<I, S, F>
where
    F: for<'a> Func<(&'a S::Item, &'a I::Item), Output = bool>,
{
    fn source(self, call: &mut Call) -> Result<impl Source<Item = usize> + use<I, S, F>> {
        let (input, sorted) = (self.queries.source(call)?, self.sorted.source(call)?);
        Ok(Stepped { input, step: search(call, sorted, input.len(), self.is_before)? })
    }
}

/// The step for at most so many queries.
fn search<T: Element, S: Source<Item = T>, F>(
    call: &mut Call,
    sorted: S,
    queries: usize,
    is_before: F,
) -> Result<Search<S, T, F>> {
    let Some(spacing) = call.backend().limits.sample_spacing(size_of::<T>(), sorted.len(), queries) else {
        // SAFETY: there are no samples.
        return call.scratch(0).map(|none| unsafe { Search::new(sorted, none, 1, is_before) });
    };
    let samples = call.scratch(sorted.len() / spacing)?;
    call.before(move |call| launch::write(call, Linear(last_of_each(sorted, spacing)), samples).map(drop));
    // SAFETY: that pass takes the samples.
    Ok(unsafe { Search::new(sorted, samples, spacing, is_before) })
}

/// The last item of each whole stretch of `spacing`.
fn last_of_each<S: Source>(input: S, spacing: usize) -> impl Source<Item = S::Item> {
    let last = move |i: usize| i.wrapping_mul(spacing).wrapping_add(spacing - 1);
    // SAFETY: whole stretches lie within the input.
    unsafe { Reindex::new(input, input.len() / spacing, last) }
}
