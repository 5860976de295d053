//! The stages that make one sorted pipeline of two.

use super::{
    DeviceIterator, IndexedDeviceIterator, IntoDeviceIterator, SortKey, lazy,
    level::{Collective, Level, Packed},
};
use crate::{DeviceClosure, Element, Error, launch};
use impel_kernels::{
    feed::{Difference, Everything, Intersection, Linear, Merge, Rule, SymmetricDifference, Union},
    func::Func,
    pass::Feed,
    source::Source,
};
use std::{cmp::Ordering, fmt};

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
    fn merge<J>(self, other: J) -> impl DeviceIterator<Item = Self::Item, Level = Collective>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, natural::<Self::Item>).merge(other)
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
    fn union<J>(self, other: J) -> impl DeviceIterator<Item = Self::Item, Level = Packed>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, natural::<Self::Item>).union(other)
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
    fn intersection<J>(self, other: J) -> impl DeviceIterator<Item = Self::Item, Level = Packed>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, natural::<Self::Item>).intersection(other)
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
    fn difference<J>(self, other: J) -> impl DeviceIterator<Item = Self::Item, Level = Packed>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, natural::<Self::Item>).difference(other)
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
    fn symmetric_difference<J>(self, other: J) -> impl DeviceIterator<Item = Self::Item, Level = Packed>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator + Clone>,
    {
        Ordered::new(self, natural::<Self::Item>).symmetric_difference(other)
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
        Ordered::new(self, move |a: &T, b: &T| natural(&key(a), &key(b)))
    }
}

impl<I: DeviceIterator> MergeOps for I {}

/// The order of the sorts.
pub(super) fn natural<T: SortKey>(a: &T, b: &T) -> Ordering {
    a.order(b, false)
}

/// A pipeline with the order that it is sorted in: see [`MergeOps::ordered_by`].
#[derive(Clone)]
#[must_use = "an order does nothing until a merge or a set operation follows"]
pub struct Ordered<I, F> {
    input: I,
    compare: F,
}

impl<I, F> Ordered<I, F> {
    pub(super) fn new(input: I, compare: F) -> Self {
        Self { input, compare }
    }
}

macro_rules! operations {
    ($($method:ident: $rule:ident => $level:ident;)*) => {$(
        #[doc = concat!("See [`MergeOps::", stringify!($method), "`].")]
        pub fn $method<J>(self, other: J) -> impl DeviceIterator<Item = T, Level = $level>
        where
            J: IntoDeviceIterator<Item = T, Iter: IndexedDeviceIterator + Clone>,
        {
            self.combine::<$rule, $level>(other.into_device_iter())
        }
    )*};
}

impl<T: Element, I: IndexedDeviceIterator<Item = T> + Clone, F> Ordered<I, F>
where
    F: for<'a> Func<(&'a T, &'a T), Output = Ordering>,
{
    operations! {
        merge: Everything => Collective;
        union: Union => Packed;
        intersection: Intersection => Packed;
        difference: Difference => Packed;
        symmetric_difference: SymmetricDifference => Packed;
    }

    fn combine<R: Rule, L: Level>(
        self,
        other: impl IndexedDeviceIterator<Item = T>,
    ) -> impl DeviceIterator<Item = T, Level = L> {
        lazy::stream(move |call| {
            let (a, b) = (self.input.source(call)?, other.source(call)?);
            Error::add_lengths(a.len(), b.len())?;
            let merge = Merge::<T, _, _, _, R>::new(a, b, self.compare);
            let limits = call.backend().limits;
            let Some(spacing) = limits.cut_spacing(size_of::<T>(), merge.work()) else { return Ok(merge) };
            let cuts = merge.cuts(spacing);
            let stored = call.scratch(cuts.len())?;
            call.before(move |call| launch::write(call, Linear(cuts), stored).map(drop));
            Ok(merge.with_cuts(spacing, stored))
        })
    }
}

impl<I: fmt::Debug, F> fmt::Debug for Ordered<I, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ordered").field("input", &self.input).finish_non_exhaustive()
    }
}
