//! The stages in which items meet each other.

use super::{
    DeviceIterator, IndexedDeviceIterator, Segments, expand, lazy,
    level::{AllowsCollective, AllowsKeyedReduce, Collective, Packed},
    segments::{ByOffsets, ByTest, ByWidth},
};
use crate::{DeviceClosure, DeviceSlice, Element, Integer};
use impel_kernels::{
    feed::{Linear, MarkChanges, Scan},
    func::{Func, Operator},
    lookback::Relay,
    pass::Feed,
    source::Source,
    step::{Map, MapSecond, Stepped},
};
use std::{convert::identity, ops::Range};

/// Stages in which items meet each other. A pipeline has at most one, and any per-item stages and consumer follow it in
/// the same pass.
///
/// An operator must be associative, and need not commute. It sees only real items and totals of neighbouring ones, in
/// order. Float results have the same bits on every run on one device.
///
/// The stages that compare neighbours (`dedup`, `chunk_by` and those by key) read the item before each span of work again, so
/// earlier closures may run twice for an item.
pub trait CollectiveOps: DeviceIterator {
    /// The running total up to and including each item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[3, 1, 4, 1])?;
    /// assert_eq!(x.iter().inclusive_scan(|a, b| a + b).collect()?.to_vec()?, [3, 4, 8, 9]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("transform_inclusive_scan", "InclusiveScan", "InclusiveSum", "DeviceScan", "prefix_sum"))]
    fn inclusive_scan<F>(
        self,
        op: F,
    ) -> impl DeviceIterator<Item = Self::Item, Level = <Self::Level as AllowsCollective>::Scanned>
    where
        Self::Item: Element,
        Self::Level: AllowsCollective,
        F: Fn(Self::Item, Self::Item) -> Self::Item + DeviceClosure,
    {
        inclusive_scan(self, op)
    }

    /// The running total before each item, starting at `init`.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[3, 1, 4, 1])?;
    /// assert_eq!(x.iter().exclusive_scan(10, |a, b| a + b).collect()?.to_vec()?, [10, 13, 14, 18]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("transform_exclusive_scan", "ExclusiveScan", "ExclusiveSum"))]
    fn exclusive_scan<F>(
        self,
        init: Self::Item,
        op: F,
    ) -> impl DeviceIterator<Item = Self::Item, Level = <Self::Level as AllowsCollective>::Scanned>
    where
        Self::Item: Element,
        Self::Level: AllowsCollective,
        F: Fn(Self::Item, Self::Item) -> Self::Item + DeviceClosure,
    {
        exclusive_scan(self, init, op)
    }

    /// Yields `(item, i)` for each `i` in the range that a closure gives for the item, in order.
    ///
    /// The outputs are spread evenly over the threads however the ranges vary, and are never stored. A first pass stores
    /// each input item, and the host waits once for the total.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let runs = device.upload(&[('a', 2), ('b', 0), ('c', 3)])?;
    /// let text = runs.iter().expand(|(_, count)| 0..count).map(|((letter, _), _)| letter).collect()?;
    /// assert_eq!(String::from_iter(text.to_vec()?), "aaccc");
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("flat_map", "load_balance_search", "run_length_decode"))]
    fn expand<N: Integer, F>(self, range: F) -> impl DeviceIterator<Item = (Self::Item, N), Level = Collective>
    where
        Self::Item: Element,
        Self::Level: AllowsCollective,
        F: Fn(Self::Item) -> Range<N> + DeviceClosure,
    {
        expand::expand(self, range)
    }

    /// The first item of each run of equal neighbours.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[1, 1, 2, 2, 1])?;
    /// assert_eq!(x.iter().dedup().collect()?.to_vec()?, [1, 2, 1]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("unique_copy", "unique_count", "Unique"))]
    fn dedup(self) -> impl DeviceIterator<Item = Self::Item, Level = Packed>
    where
        Self: IndexedDeviceIterator + Clone,
        Self::Item: Element + PartialEq,
    {
        self.chunk_by(<Self::Item as PartialEq>::eq).first()
    }

    /// Cuts the items into segments of `width`, of which the last may be shorter. A width of 0 is an error.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let matrix = device.upload(&[1, 9, 3, 4, 5, 6])?;
    /// assert_eq!(matrix.iter().chunks(3).reduce(i32::max).min()?, Some(6));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn chunks(self, width: usize) -> Segments<Self, ByWidth>
    where
        Self: IndexedDeviceIterator,
    {
        Segments::new(self, ByWidth(width))
    }

    /// Cuts the items into segments between each two neighbours for which `same(earlier, later)` is false.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[1, 2, 5, 3, 4, 0])?;
    /// let rises = x.iter().chunk_by(|a, b| a < b).map(|_| 1).reduce(|a, b| a + b).collect()?;
    /// assert_eq!(rises.to_vec()?, [3, 2, 1]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("unique_by_key_copy", "group_by"))]
    fn chunk_by<F>(self, same: F) -> Segments<Self, ByTest<F>>
    where
        Self: IndexedDeviceIterator + Clone,
        Self::Item: Element,
        F: Fn(&Self::Item, &Self::Item) -> bool + DeviceClosure,
    {
        Segments::new(self, ByTest(same))
    }

    /// Cuts the items into segments `offsets[s]..offsets[s + 1]`, which may be empty.
    ///
    /// The offsets must rise from 0 to the number of items without falling, as the row offsets of a CSR matrix do. A
    /// small first pass checks that, and so the consumer waits for the device.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (x, offsets) = (device.upload(&[1, 2, 3, 4])?, device.upload(&[0u32, 3, 3, 4])?);
    /// assert_eq!(x.iter().segments(&offsets).reduce_or(0, |a, b| a + b).collect()?.to_vec()?, [6, 0, 4]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("DeviceSegmentedReduce", "segmented_reduce", "csr"))]
    fn segments<'a, N: Integer>(self, offsets: impl Into<DeviceSlice<'a, N>>) -> Segments<Self, ByOffsets<'a, N>>
    where
        Self: IndexedDeviceIterator,
    {
        Segments::new(self, ByOffsets(offsets.into()))
    }

    /// For each run of `(key, value)` items with equal keys, its first key and the total of its values.
    ///
    /// A second `reduce_by_key` may follow in the same pass.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (keys, values) = (device.upload(&['a', 'a', 'b', 'a'])?, device.upload(&[1, 2, 3, 4])?);
    /// let totals = keys.iter().zip(&values).reduce_by_key(|a, b| a + b).collect()?;
    /// assert_eq!(totals.to_vec()?, [('a', 3), ('b', 3), ('a', 4)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("ReduceByKey", "DeviceRunLengthEncode"))]
    fn reduce_by_key<K: Element + PartialEq, V: Element, F>(
        self,
        op: F,
    ) -> impl DeviceIterator<Item = (K, V), Level = <Self::Level as AllowsKeyedReduce<Self>>::Reduced>
    where
        Self: DeviceIterator<Item = (K, V)>,
        Self::Level: AllowsKeyedReduce<Self>,
        F: Fn(V, V) -> V + DeviceClosure,
    {
        lazy::stream(move |call| Self::Level::reduce(self, op, call))
    }

    /// The running total of the values of `(key, value)` items, which starts afresh with each run of equal keys.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (keys, values) = (device.upload(&[7, 7, 8, 8])?, device.upload(&[1, 2, 3, 4])?);
    /// let totals = keys.iter().zip(&values).inclusive_scan_by_key(|a, b| a + b).collect()?;
    /// assert_eq!(totals.to_vec()?, [1, 3, 3, 7]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("InclusiveScanByKey", "InclusiveSumByKey"))]
    fn inclusive_scan_by_key<K: Element + PartialEq, V: Element, F>(
        self,
        op: F,
    ) -> impl DeviceIterator<Item = V, Level = Collective>
    where
        Self: IndexedDeviceIterator<Item = (K, V)> + Clone,
        F: Fn(V, V) -> V + DeviceClosure,
    {
        lazy::stream(move |call| {
            let values = values_of(mark_key_changes(self.source(call)?));
            Ok(Scan::segmented_inclusive(values, op, Relay::silent()))
        })
    }

    /// The running total before each value of `(key, value)` items, which starts at `init` in each run of equal keys.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let keys = device.upload(&[7, 7, 8, 8, 8])?;
    /// let ranks = keys.iter().map(|key| (key, 1)).exclusive_scan_by_key(0, |a, b| a + b).collect()?;
    /// assert_eq!(ranks.to_vec()?, [0, 1, 0, 1, 2]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("ExclusiveScanByKey", "ExclusiveSumByKey"))]
    fn exclusive_scan_by_key<K: Element + PartialEq, V: Element, F>(
        self,
        init: V,
        op: F,
    ) -> impl DeviceIterator<Item = V, Level = Collective>
    where
        Self: IndexedDeviceIterator<Item = (K, V)> + Clone,
        F: Fn(V, V) -> V + DeviceClosure,
    {
        lazy::stream(move |call| {
            Ok(Scan::segmented_exclusive(values_of(mark_key_changes(self.source(call)?)), init, op))
        })
    }
}

impl<I: DeviceIterator> CollectiveOps for I {}

pub(super) fn inclusive_scan<T: Element, L: AllowsCollective>(
    input: impl DeviceIterator<Item = T, Level = L>,
    op: impl Operator<T>,
) -> impl DeviceIterator<Item = T, Level = L::Scanned> {
    lazy::stream(move |call| Ok(Scan::inclusive(unsegmented(input.feed(call)?), op, Relay::silent())))
}

pub(super) fn exclusive_scan<T: Element, L: AllowsCollective>(
    input: impl DeviceIterator<Item = T, Level = L>,
    init: T,
    op: impl Operator<T>,
) -> impl DeviceIterator<Item = T, Level = L::Scanned> {
    lazy::stream(move |call| Ok(Scan::exclusive(unsegmented(input.feed(call)?), init, op)))
}

/// Marks no item as the start of a segment.
pub(super) fn unsegmented<T>(input: impl Feed<Item = T>) -> impl Feed<Item = (bool, T)> {
    fn unmarked<T>(item: T) -> (bool, T) {
        (false, item)
    }
    Stepped { input, step: Map(unmarked::<T>) }
}

/// Marks each item that is not the `same` as the one before. The source may be read any number of times.
pub(super) fn mark_changes<T: Copy>(
    source: impl Source<Item = T>,
    same: impl for<'a> Func<(&'a T, &'a T), Output = bool>,
) -> impl Feed<Item = (bool, T)> {
    MarkChanges { input: Linear(source), keys: source, key: identity::<T>, same }
}

/// Marks each item whose key differs from that of the one before. The source may be read any number of times.
pub(super) fn mark_key_changes<K: Copy + PartialEq, V: Copy>(
    pairs: impl Source<Item = (K, V)>,
) -> impl Feed<Item = (bool, (K, V))> {
    mark_key_changes_with(pairs, Stepped { input: pairs, step: Map(key_of::<K, V>) })
}

/// The same, where only the `keys` may be read again.
pub(super) fn mark_key_changes_with<K: Copy + PartialEq, V: Copy>(
    pairs: impl Source<Item = (K, V)>,
    keys: impl Source<Item = K>,
) -> impl Feed<Item = (bool, (K, V))> {
    MarkChanges { input: Linear(pairs), keys, key: key_of::<K, V>, same: K::eq }
}

pub(super) fn values_of<K, V>(input: impl Feed<Item = (bool, (K, V))>) -> impl Feed<Item = (bool, V)> {
    Stepped { input, step: MapSecond(value_of::<K, V>) }
}

fn key_of<K, V>(pair: (K, V)) -> K {
    pair.0
}

pub(super) fn value_of<K, V>(pair: (K, V)) -> V {
    pair.1
}
