//! The methods that look for a position in another pipeline.

use super::{
    DeviceIterator, IndexedDeviceIterator, IntoDeviceIterator, PartitionPoints, SortKey, mismatch::first_difference,
    order::ascending,
};
use crate::{DeviceClosure, Element, Result, call::Call};
use impel_kernels::source::Source;
use impel_macros::lending;

/// Searches for many queries at once, and comparisons of two pipelines.
///
/// A search is a per-item stage: each item is a query, and becomes a position in `sorted`. That ascends as a sort leaves
/// it, with every NaN last and the two zeros equal; if it does not, the position is any from 0 to its length. Its closures
/// run once for each item that a search looks at. Where both are long, a first pass copies evenly spaced items of `sorted`
/// to a table that fits in the cache.
#[lending]
pub trait SearchOps: DeviceIterator {
    /// For each item, how many of `sorted` are less: the first position at which it could be inserted.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let sorted = device.upload(&[1, 3, 3, 4])?;
    /// assert_eq!(device.range(2..6).lower_bound_in(&sorted).collect()?.to_vec()?, [1, 1, 3, 4]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("lower_bound", "binary_search", "searchsorted"))]
    fn lower_bound_in<T: SortKey, S>(
        self,
        sorted: S,
    ) -> PartitionPoints<Self, S::Iter, impl Fn(&T, &T) -> bool + Copy + use<Self, T, S>>
    where
        Self: DeviceIterator<Item = T>,
        S: IntoDeviceIterator<Item = T, Iter: IndexedDeviceIterator + Clone>,
    {
        self.partition_point_in(sorted, |item: &T, query: &T| ascending(item, query).is_lt())
    }

    /// For each item, how many of `sorted` are less or equal: the last position at which it could be inserted.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (edges, x) = (device.upload(&[1.0, 10.0])?, device.upload(&[0.5, 1.0, 7.0, 80.0])?);
    /// assert_eq!(x.iter().upper_bound_in(&edges).histogram(3)?.to_vec()?, [1, 2, 1]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    ///
    /// To draw items by weight, search the running sums of *integer* weights. Those of floats can rise or fall at an
    /// item of weight 0, and such items are then drawn.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let weights = device.upload(&[0.3f32, 0.0, 0.5, 0.4, 0.0])?;
    /// let ends = weights.iter().map(|w| (w * 1e4).round() as u64).inclusive_scan(|a, b| a + b).collect()?;
    /// // A draw is a random number below the total. Here each comes once.
    /// let draws = device.range(0..ends.get(ends.len() - 1)?);
    /// assert_eq!(draws.upper_bound_in(&ends).histogram(5)?.to_vec()?, [3000, 0, 5000, 4000, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("upper_bound", "equal_range", "digitize"))]
    fn upper_bound_in<T: SortKey, S>(
        self,
        sorted: S,
    ) -> PartitionPoints<Self, S::Iter, impl Fn(&T, &T) -> bool + Copy + use<Self, T, S>>
    where
        Self: DeviceIterator<Item = T>,
        S: IntoDeviceIterator<Item = T, Iter: IndexedDeviceIterator + Clone>,
    {
        self.partition_point_in(sorted, |item: &T, query: &T| ascending(item, query).is_le())
    }

    /// For each query, the position of the first item of `sorted` for which `is_before(item, query)` is false.
    ///
    /// This gives both bounds in any order and by any key, and the queries may have another type than the items.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (ranking, scores) = (device.upload(&[('b', 90), ('c', 70), ('a', 40)])?, device.upload(&[70, 10])?);
    /// let better = scores.iter().partition_point_in(&ranking, |entry, &score| entry.1 > score).collect()?;
    /// assert_eq!(better.to_vec()?, [1, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("lower_bound_by", "upper_bound_by"))]
    fn partition_point_in<S, F>(self, sorted: S, is_before: F) -> PartitionPoints<Self, S::Iter, F>
    where
        S: IntoDeviceIterator<Item: Element, Iter: IndexedDeviceIterator + Clone>,
        F: Fn(&S::Item, &Self::Item) -> bool + DeviceClosure,
    {
        PartitionPoints::new(self, sorted.into_device_iter(), is_before)
    }

    /// The first position at which two pipelines differ by `==`, or at which only one of them has ended.
    ///
    /// It stops early, as [`any`](super::ReduceOps::any) does.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[0, 1, 7])?;
    /// assert_eq!(x.iter().mismatch(device.range(0..3))?, Some(2));
    /// assert_eq!(x.iter().mismatch(device.range(0..1))?, Some(1));
    /// assert_eq!(x.iter().mismatch(&x)?, None);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn mismatch<J>(self, other: J) -> Result<Option<usize>>
    where
        Self: IndexedDeviceIterator<Item: PartialEq<J::Item>>,
        J: IntoDeviceIterator<Iter: IndexedDeviceIterator>,
    {
        Call::run(|call| {
            let (a, b) = (self.source(call)?, other.into_device_iter().source(call)?);
            first_difference(call, a, b)
        })
    }

    /// Whether two pipelines have the same length and equal items. It stops early, as [`any`](super::ReduceOps::any) does.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let word = device.upload(b"level")?;
    /// assert!(word.iter().eq(word.iter().rev())?);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "equal")]
    fn eq<J>(self, other: J) -> Result<bool>
    where
        Self: IndexedDeviceIterator<Item: PartialEq<J::Item>>,
        J: IntoDeviceIterator<Iter: IndexedDeviceIterator>,
    {
        Call::run(|call| {
            let (a, b) = (self.source(call)?, other.into_device_iter().source(call)?);
            Ok(a.len() == b.len() && first_difference(call, a, b)?.is_none())
        })
    }
}

impl<I: DeviceIterator> SearchOps for I {}
