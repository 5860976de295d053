//! The methods for keys that come in any order.

use super::{DeviceIterator, Join, level::AllowsCollective, maps};
use crate::{
    DeviceClosure, DeviceMap, DeviceMultiMap, DeviceVec, Element, Result, call::Call, groups, launch::collect,
};
use impel_macros::lending;
use std::hash::Hash;

/// Groups and joins by keys that need not be sorted.
///
/// A key is any element with `Eq` and `Hash`: an integer, a tuple, an array, or a struct or enum that derives them. No value
/// of it is reserved, and the number of keys need not be known. If `Hash` or `Eq` contradicts itself, the groups are
/// unspecified. Both may run several times for an item; the pipeline's closures run once.
///
/// All methods but `join` run the pipeline and wait for it, also in a [batch](crate::Device::batch).
#[lending]
pub trait KeyOps: DeviceIterator {
    /// Each key of the `(key, value)` items once, with the total of its values.
    ///
    /// The operator must be associative and commute. It sees only real values and their totals. The order of the groups is
    /// unspecified, and differs from run to run. So does that of the operands, and with it a float sum, by more than its last
    /// bits: an `f32` total that holds 2^24 can lose every 1.0 sent to it. Sum in `f64`, or in integers, which are exact.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (shops, sales) = (device.upload(&['b', 'a', 'b'])?, device.upload(&[2.5, 1.0, 4.0])?);
    /// let totals = shops.iter().zip(&sales).map(|(shop, sale)| (shop, (sale, 1)));
    /// let mut totals = totals.group_reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
    /// totals.sort_by_key(|total| total.0)?;
    /// assert_eq!(totals.to_vec()?, [('a', (1.0, 1)), ('b', (6.5, 2))]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("groupby", "aggregate", "value_counts"))]
    fn group_reduce<K: Element + Eq + Hash, V: Element, F>(self, op: F) -> Result<DeviceVec<(K, V)>>
    where
        Self: DeviceIterator<Item = (K, V)>,
        F: Fn(V, V) -> V + DeviceClosure,
    {
        Call::run(|call| {
            let feed = self.feed(call)?;
            groups::group(call, feed, op, call.backend().seed(0))
        })
    }

    /// Each item once, in an unspecified order.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let digits = device.range(0..100).map(|i| i * i % 10).distinct()?;
    /// assert_eq!(digits.iter().sorted()?.to_vec()?, [0, 1, 4, 5, 6, 9]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("unique", "static_set", "HashSet"))]
    fn distinct(self) -> Result<DeviceVec<Self::Item>>
    where
        Self::Item: Element + Eq + Hash,
    {
        Call::run(|call| {
            let feed = self.feed(call)?;
            groups::distinct(call, feed, call.backend().seed(0))
        })
    }

    /// A map from each key of the `(key, value)` items to the total of its values, as [`group_reduce`](Self::group_reduce)
    /// finds them. Where no key comes twice, any operator will do.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let least = device.upload(&[(7, 3), (9, 1), (7, 2)])?.iter().collect_map(i32::min)?;
    /// let found = device.range(7..10).with(&least).map(|key, least| least.get(&key)).collect()?;
    /// assert_eq!((least.len(), found.to_vec()?), (2, vec![Some(2), None, Some(1)]));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn collect_map<K: Element + Eq + Hash, V: Element, F>(self, op: F) -> Result<DeviceMap<K, V>>
    where
        Self: DeviceIterator<Item = (K, V)>,
        F: Fn(V, V) -> V + DeviceClosure,
    {
        Call::run(|call| {
            let feed = self.feed(call)?;
            let seed = call.backend().seed(0);
            let entries = groups::group(call, feed, op, seed)?;
            call.aside(|| maps::map(entries, seed))
        })
    }

    /// A map from each key of the `(key, value)` items to all its values, in order.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let values = device.upload(&[(7, 3), (9, 1), (7, 2)])?.iter().collect_multimap()?;
    /// let last = device.range(7..10).with(&values).map(|key, values| values.get(&key).last().copied()).collect()?;
    /// assert_eq!((values.len(), last.to_vec()?), (3, vec![Some(2), None, Some(1)]));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn collect_multimap<K: Element + Eq + Hash, V: Element>(self) -> Result<DeviceMultiMap<K, V>>
    where
        Self: DeviceIterator<Item = (K, V)>,
    {
        Call::run(|call| {
            let feed = self.feed(call)?;
            let columns = collect::collect(call, feed)?;
            call.check("the items of a multimap")?;
            call.aside(|| maps::multimap(columns))
        })
    }

    /// Pairs each item with each value that a multimap has for its key. Items keep their order, and so do the values of each.
    ///
    /// The pairs are spread evenly over the threads however many each item has, and are never stored. As in
    /// [`expand`](super::CollectiveOps::expand), a first pass stores each item, and the host waits for their total. Where no
    /// key has two values, a [`DeviceMap`] under `filter_map` needs neither.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let orders = device.upload(&[(2, 50), (1, 10), (2, 70)])?.iter().collect_multimap()?;
    /// let customers = device.upload(&[(1, 'a'), (3, 'c'), (2, 'b')])?;
    /// let pairs = customers.iter().join(&orders, |customer| customer.0).map(|(customer, order)| (customer.1, order));
    /// assert_eq!(pairs.collect()?.to_vec()?, [('a', 10), ('b', 50), ('b', 70)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("hash_join", "inner_join"))]
    fn join<K: Element + Eq + Hash, V: Element, F>(
        self,
        right: &DeviceMultiMap<K, V>,
        key: F,
    ) -> Join<Self, &DeviceMultiMap<K, V>, F>
    where
        Self::Item: Element,
        Self::Level: AllowsCollective,
        F: Fn(&Self::Item) -> K + DeviceClosure,
    {
        Join::new(self, right, key)
    }
}

impl<I: DeviceIterator> KeyOps for I {}
