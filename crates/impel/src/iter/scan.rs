//! The scans of a whole pipeline.

use super::{DeviceIterator, Func, adaptor::adaptor, level::AllowsCollective};
use crate::{Element, Result, call::Call};
use impel_kernels::{
    feed::{Scan, unsegmented},
    lookback::Relay,
    pass::Feed,
};

adaptor! {
    /// See [`CollectiveOps::inclusive_scan`](super::CollectiveOps::inclusive_scan).
    pub struct InclusiveScan<I, F> { input: I; op: F }
}

impl<I, F> DeviceIterator for InclusiveScan<I, F>
where
    I: DeviceIterator<Item: Element, Level: AllowsCollective>,
    F: Func<(I::Item, I::Item), Output = I::Item>,
{
    type Item = I::Item;
    type Level = <I::Level as AllowsCollective>::Scanned;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = I::Item> + use<I, F>> {
        Ok(Scan::inclusive(unsegmented(self.input.feed(call)?), self.op, Relay::silent()))
    }
}

adaptor! {
    /// See [`CollectiveOps::exclusive_scan`](super::CollectiveOps::exclusive_scan).
    pub struct ExclusiveScan<I, T, F> { input: I; init: T, op: F }
}

impl<I, T: Element, F> DeviceIterator for ExclusiveScan<I, T, F>
where
    I: DeviceIterator<Item = T, Level: AllowsCollective>,
    F: Func<(T, T), Output = T>,
{
    type Item = T;
    type Level = <I::Level as AllowsCollective>::Scanned;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = T> + use<I, T, F>> {
        Ok(Scan::exclusive(unsegmented(self.input.feed(call)?), self.init, self.op))
    }
}
