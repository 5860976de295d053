//! The stages over runs of equal neighbours.

use super::{
    ByTest, DeviceIterator, Func, IndexedDeviceIterator, Segments,
    adaptor::adaptor,
    level::{AllowsKeyedReduce, Collective, Packed},
    marks::{mark_key_changes, values_of},
};
use crate::{Element, Result, call::Call};
use impel_kernels::{feed::Scan, pass::Feed};

adaptor! {
    /// See [`CollectiveOps::dedup`](super::CollectiveOps::dedup).
    pub struct Dedup<I> { input: I }
}

impl<I: IndexedDeviceIterator<Item: Element + PartialEq>> DeviceIterator for Dedup<I> {
    type Item = I::Item;
    type Level = Packed;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = I::Item> + use<I>> {
        Segments::new(self.input, ByTest(<I::Item as PartialEq>::eq)).first().feed(call)
    }
}

adaptor! {
    /// See [`CollectiveOps::reduce_by_key`](super::CollectiveOps::reduce_by_key).
    pub struct ReduceByKey<I, F> { input: I; op: F }
}

impl<I, K: Element + PartialEq, V: Element, F> DeviceIterator for ReduceByKey<I, F>
where
    I: DeviceIterator<Item = (K, V), Level: AllowsKeyedReduce<I>>,
    F: Func<(V, V), Output = V>,
{
    type Item = (K, V);
    type Level = <I::Level as AllowsKeyedReduce<I>>::Reduced;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = (K, V)> + use<I, K, V, F>> {
        I::Level::reduce(self.input, self.op, call)
    }
}

adaptor! {
    /// See [`CollectiveOps::inclusive_scan_by_key`](super::CollectiveOps::inclusive_scan_by_key).
    pub struct InclusiveScanByKey<I, F> { input: I; op: F }
}

impl<I, K: Element + PartialEq, V: Element, F> DeviceIterator for InclusiveScanByKey<I, F>
where
    I: IndexedDeviceIterator<Item = (K, V)>,
    F: Func<(V, V), Output = V>,
{
    type Item = V;
    type Level = Collective;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = V> + use<I, K, V, F>> {
        let values = values_of(mark_key_changes(self.input.source(call)?));
        Ok(Scan::segmented_inclusive(values, self.op))
    }
}

adaptor! {
    /// See [`CollectiveOps::exclusive_scan_by_key`](super::CollectiveOps::exclusive_scan_by_key).
    pub struct ExclusiveScanByKey<I, V, F> { input: I; init: V, op: F }
}

impl<I, K: Element + PartialEq, V: Element, F> DeviceIterator for ExclusiveScanByKey<I, V, F>
where
    I: IndexedDeviceIterator<Item = (K, V)>,
    F: Func<(V, V), Output = V>,
{
    type Item = V;
    type Level = Collective;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = V> + use<I, K, V, F>> {
        let values = values_of(mark_key_changes(self.input.source(call)?));
        Ok(Scan::segmented_exclusive(values, self.init, self.op))
    }
}
