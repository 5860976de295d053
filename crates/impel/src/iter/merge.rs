//! The methods that make one sorted pipeline of two.

use super::{
    Ascending, DeviceIterator, Difference, IndexedDeviceIterator, Intersection, IntoDeviceIterator, Merge, Ordered,
    SortKey, SymmetricDifference, Union, order::ascending,
};
use crate::DeviceClosure;
use impel_macros::lending;
use std::cmp::Ordering;

/// Collective stages over two sorted pipelines. Any per-item stages and consumer follow them in the same pass.
///
/// Both inputs ascend as a sort leaves them: every NaN is last and equal to any other, and the two zeros are equal. For
/// another order, start with [`ordered_by`](Self::ordered_by) or [`ordered_by_key`](Self::ordered_by_key). If an input is
/// not sorted, the result holds unspecified items of the two.
///
/// The set operations treat the inputs as multisets, as Thrust does. Among equal items, the first of one input is paired
/// with the first of the other, the second with the second, and so on; the last of the longer run have no partner.
///
/// Items are read more than once, so earlier closures may run several times for each.
#[lending]
pub trait MergeOps: DeviceIterator {
    /// All items of both, in order. Of equal items, this pipeline's come first.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (a, b) = (device.upload(&[1, 3, 3])?, device.upload(&[2, 3])?);
    /// assert_eq!(a.iter().merge(&b).collect()?.to_vec()?, [1, 2, 3, 3, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("DeviceMerge", "MergeKeys"))]
    fn merge<J>(self, other: J) -> Merge<Self, J::Iter>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, Ascending).merge(other)
    }

    /// All items of this pipeline, and those of the other that have no partner.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (a, b) = (device.upload(&[1, 3, 3])?, device.upload(&[2, 3])?);
    /// assert_eq!(a.iter().union(&b).collect()?.to_vec()?, [1, 2, 3, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "set_union")]
    fn union<J>(self, other: J) -> Union<Self, J::Iter>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, Ascending).union(other)
    }

    /// The items of this pipeline that have a partner in the other.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (a, b) = (device.upload(&[1, 3, 3])?, device.upload(&[2, 3])?);
    /// assert_eq!(a.iter().intersection(&b).collect()?.to_vec()?, [3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "set_intersection")]
    fn intersection<J>(self, other: J) -> Intersection<Self, J::Iter>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, Ascending).intersection(other)
    }

    /// The items of this pipeline that have no partner in the other.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (a, b) = (device.upload(&[1, 3, 3])?, device.upload(&[2, 3])?);
    /// assert_eq!(a.iter().difference(&b).collect()?.to_vec()?, [1, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("set_difference", "includes"))]
    fn difference<J>(self, other: J) -> Difference<Self, J::Iter>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, Ascending).difference(other)
    }

    /// The items of both that have no partner.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (a, b) = (device.upload(&[1, 3, 3])?, device.upload(&[2, 3])?);
    /// assert_eq!(a.iter().symmetric_difference(&b).collect()?.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "set_symmetric_difference")]
    fn symmetric_difference<J>(self, other: J) -> SymmetricDifference<Self, J::Iter>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, Ascending).symmetric_difference(other)
    }

    /// Says that both inputs of the merge or set operation that follows are sorted by a comparator. It sorts nothing.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (a, b) = (device.upload(&[9, 4])?, device.upload(&[7, 4, 1])?);
    /// assert_eq!(a.iter().ordered_by(|x, y| y.cmp(x)).union(&b).collect()?.to_vec()?, [9, 7, 4, 1]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn ordered_by<F>(self, compare: F) -> Ordered<Self, F>
    where
        F: Fn(&Self::Item, &Self::Item) -> Ordering + DeviceClosure,
    {
        Ordered::new(self, compare)
    }

    /// Says that both inputs of the merge or set operation that follows are sorted by a key. It sorts nothing.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (keys, values) = (device.upload(&[1, 5])?, device.upload(&['z', 'y'])?);
    /// let more = device.upload(&[(1, 'a'), (2, 'b')])?;
    /// let (keys, values) = keys.iter().zip(&values).ordered_by_key(|pair| pair.0).merge(&more).unzip()?;
    /// assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![1, 1, 2, 5], vec!['z', 'a', 'b', 'y']));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("merge_by_key", "MergePairs", "set_union_by_key", "set_intersection_by_key"))]
    #[doc(alias("set_difference_by_key", "set_symmetric_difference_by_key"))]
    fn ordered_by_key<T, K: SortKey, F>(self, key: F) -> Ordered<Self, impl Fn(&T, &T) -> Ordering + Copy>
    where
        Self: DeviceIterator<Item = T>,
        F: Fn(&T) -> K + DeviceClosure,
    {
        Ordered::new(self, move |a: &T, b: &T| ascending(&key(a), &key(b)))
    }
}

impl<I: DeviceIterator> MergeOps for I {}
