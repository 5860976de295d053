//! The stages in which items meet each other.

use super::{
    ByOffsets, ByTest, ByWidth, Dedup, DeviceIterator, ExclusiveScan, ExclusiveScanByKey, Expand, InclusiveScan,
    InclusiveScanByKey, IndexedDeviceIterator, ReduceByKey, Segments,
    level::{AllowsCollective, AllowsKeyedReduce},
};
use crate::{DeviceClosure, DeviceSlice, Element, Integer};
use impel_macros::lending;
use std::ops::Range;

/// Stages in which items meet each other. A pipeline has at most one, and any per-item stages and consumer follow it in
/// the same pass.
///
/// An operator must be associative, and need not commute. It sees only real items and totals of neighbouring ones, in
/// order. Float results have the same bits on every run on one device.
///
/// Each total of a scan groups its operands in its own way, so running sums of floats can fall although no item is
/// negative: those of `[0.3f32, 0.4, 0.5, 0.5, 0.6, 0.1, 0.7, 0.4, 0.0]` end in 3.5000002 and 3.5 on a GPU. Where they
/// must be sorted, as for [sampling by weight](super::SearchOps::upper_bound_in), scan integers.
///
/// The stages that compare neighbours (`dedup`, `chunk_by` and those by key) read the item before each span of work
/// again, so earlier closures may run twice for an item.
#[lending]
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
    fn inclusive_scan<F>(self, op: F) -> InclusiveScan<Self, F>
    where
        Self::Item: Element,
        Self::Level: AllowsCollective,
        F: Fn(Self::Item, Self::Item) -> Self::Item + DeviceClosure,
    {
        InclusiveScan::new(self, op)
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
    fn exclusive_scan<F>(self, init: Self::Item, op: F) -> ExclusiveScan<Self, Self::Item, F>
    where
        Self::Item: Element,
        Self::Level: AllowsCollective,
        F: Fn(Self::Item, Self::Item) -> Self::Item + DeviceClosure,
    {
        ExclusiveScan::new(self, init, op)
    }

    /// Yields `(item, i)` for each `i` in the range that a closure gives for the item, in order.
    ///
    /// The outputs are spread evenly over the threads however the ranges vary, and are never stored. A first pass stores
    /// each input item, and the host waits once for the total, also in a [batch](crate::Device::batch). Only
    /// [`collect_bounded`](super::CollectOps::collect_bounded) does without that wait. On a GPU, `for_each` and `scatter_into`
    /// mostly need no first pass: the host then waits for their one kernel instead.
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
    fn expand<N: Integer, F>(self, range: F) -> Expand<Self, F>
    where
        Self::Item: Element,
        Self::Level: AllowsCollective,
        F: Fn(Self::Item) -> Range<N> + DeviceClosure,
    {
        Expand::new(self, range)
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
    fn dedup(self) -> Dedup<Self>
    where
        Self: IndexedDeviceIterator + Clone,
        Self::Item: Element + PartialEq,
    {
        Dedup::new(self)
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
    /// small first pass checks that, and so the consumer waits for the device unless it is in a
    /// [batch](crate::Device::batch).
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
    fn reduce_by_key<K: Element + PartialEq, V: Element, F>(self, op: F) -> ReduceByKey<Self, F>
    where
        Self: DeviceIterator<Item = (K, V)>,
        Self::Level: AllowsKeyedReduce<Self>,
        F: Fn(V, V) -> V + DeviceClosure,
    {
        ReduceByKey::new(self, op)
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
    fn inclusive_scan_by_key<K: Element + PartialEq, V: Element, F>(self, op: F) -> InclusiveScanByKey<Self, F>
    where
        Self: IndexedDeviceIterator<Item = (K, V)> + Clone,
        F: Fn(V, V) -> V + DeviceClosure,
    {
        InclusiveScanByKey::new(self, op)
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
    ) -> ExclusiveScanByKey<Self, V, F>
    where
        Self: IndexedDeviceIterator<Item = (K, V)> + Clone,
        F: Fn(V, V) -> V + DeviceClosure,
    {
        ExclusiveScanByKey::new(self, init, op)
    }
}

impl<I: DeviceIterator> CollectiveOps for I {}
