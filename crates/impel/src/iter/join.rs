//! `join`: an `expand` over the range that a multimap has for each item.

use super::{Context, DeviceIterator, Func, adaptor::adaptor, expand, level::Collective};
use crate::{DeviceMultiMap, Element, MapView, Result, call::Call};
use impel_kernels::{
    func::{self, Beside, View},
    pass::Feed,
    simt::Machine,
    sort::RowAt,
    step::{Map, MapSecond, Stepped},
};
use std::{hash::Hash, ops::Range};

adaptor! {
    /// See [`KeyOps::join`](super::KeyOps::join).
    pub struct Join<I, R, F> { left: I, right: R; key: F }
}

impl<'a, I: DeviceIterator<Item: Element>, K: Element + Eq + Hash, V: Element, F> DeviceIterator
    for Join<I, &'a DeviceMultiMap<K, V>, F>
where
    F: for<'b> Func<(&'b I::Item,), Output = K>,
{
    type Item = (I::Item, V);
    type Level = Collective;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = (I::Item, V)> + use<'a, I, K, V, F>> {
        self.right.bind(call)?;
        let (values, matches) = (self.right.values.as_slice().bind(call)?, Matches(self.right.ranges.view(), self.key));
        let places = expand::prepare(Stepped { input: self.left.feed(call)?, step: Map(Beside(matches)) }, call)?;
        // SAFETY: each range of a multimap lies within its values, which are borrowed.
        Ok(Stepped { input: places, step: MapSecond(unsafe { RowAt::new(values) }) })
    }
}

/// Where the values for an item's key lie.
#[derive(Clone, Copy)]
struct Matches<W, F>(W, F);

impl<'a, T, K: Element + Eq + Hash, W, F> func::Func<(T,)> for Matches<W, F>
where
    W: View<Slices = MapView<'a, K, [usize; 2]>>,
    F: for<'b> Func<(&'b T,), Output = K>,
{
    type Output = Range<usize>;

    #[inline(always)]
    fn call<M: Machine>(&self, (item,): (T,)) -> Range<usize> {
        let [start, end] = self.0.slices::<M>().get(&self.1.call::<M>((&item,))).unwrap_or([0, 0]);
        start..end
    }
}
