//! The consumers that sort.

use super::{
    CollectOps, DeviceIterator, IndexedDeviceIterator, IndexedOps, Map, SortKey, SortOps,
    reduce::contains,
    sort::{sort_by, sort_by_key},
};
use crate::{
    DeviceClosure, DeviceVec, Element, Result,
    call::Call,
    launch::collect,
    sort::{self, Selection},
};
use impel_kernels::{
    pass::Feed,
    sort::{Compare, Falling, Itself, Key, KeyOf},
    source::Slice,
};
use impel_macros::lending;
use std::cmp::{Ordering, Reverse};

/// The consumers of any pipeline that sort its items, as [`SortOps`] does. The pipeline's own closures run
/// once for each item.
///
/// On a GPU `sorted`, its kin and `argsort` read a plain `x.iter()` where it is, without a copy, unless its items
/// are large.
#[lending]
pub trait SortedOps: DeviceIterator {
    /// The items in rising order.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(-2..2).map(|i| i * i).sorted()?.to_vec()?, [0, 1, 1, 4]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("sort_copy", "SortKeysCopy"))]
    fn sorted(self) -> Result<DeviceVec<Self::Item>>
    where
        Self::Item: SortKey,
    {
        sorted(self, SortOps::sort, |call, input, output| {
            sort::by_key_into::<_, Self::Item, true>(call, input, output, Itself)
        })
    }

    /// The items in the order of a [key](SortKey). After [`with`](DeviceIterator::with) the key of each item is computed
    /// once, and stored.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..5).sorted_by_key(|i| i % 2)?.to_vec()?, [0, 2, 4, 1, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn sorted_by_key<K: SortKey, F: Fn(&Self::Item) -> K + DeviceClosure>(self, key: F) -> Result<DeviceVec<Self::Item>>
    where
        Self::Item: Element,
    {
        sorted_by_key::<_, K, _>(self, key)
    }

    /// The items in the order of a comparator.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..3).sorted_by(|a, b| b.cmp(a))?.to_vec()?, [2, 1, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "StableSortKeysCopy")]
    fn sorted_by<F>(self, compare: F) -> Result<DeviceVec<Self::Item>>
    where
        Self::Item: Element,
        F: Fn(&Self::Item, &Self::Item) -> Ordering + DeviceClosure,
    {
        sorted_by(self, compare)
    }

    /// The positions of the items, in the order in which [`sorted`](Self::sorted) gives them.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[f32::NAN, 0.0, -1.0, -0.0])?;
    /// assert_eq!(x.iter().argsort()?.to_vec()?, [2, 1, 3, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "sort_indices")]
    fn argsort(self) -> Result<DeviceVec<usize>>
    where
        Self::Item: SortKey,
    {
        if const { sort::is_radix::<(Self::Item, u32), Self::Item>() } {
            Call::run(|call| {
                let feed = self.feed(call)?;
                positions(call, feed)
            })
        } else {
            argsort(self, sort::pairs)
        }
    }

    /// The positions of the items in the order of a [key](SortKey), which is computed once for each.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[-5i32, 1, -3])?;
    /// assert_eq!(x.iter().argsort_by_key(|v| v.abs())?.to_vec()?, [1, 2, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn argsort_by_key<K: SortKey, F: Fn(&Self::Item) -> K + DeviceClosure>(self, key: F) -> Result<DeviceVec<usize>> {
        Map::new(self, move |item: Self::Item| key(&item)).argsort()
    }

    /// The positions of the items in the order of a comparator.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[Some(2), None, Some(1)])?;
    /// assert_eq!(x.iter().argsort_by(|a, b| a.cmp(b))?.to_vec()?, [1, 2, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn argsort_by<F>(self, compare: F) -> Result<DeviceVec<usize>>
    where
        Self::Item: Element,
        F: Fn(&Self::Item, &Self::Item) -> Ordering + DeviceClosure,
    {
        let compare = move |left: &(Self::Item, usize), right: &(Self::Item, usize)| compare(&left.0, &right.0);
        argsort(self, |call, items, order| sort::by(call, (items, order), compare))
    }

    /// The `k` greatest items, or all if there are fewer, from the greatest down. Ties go to the first item, and a NaN
    /// comes after every number.
    ///
    /// It reads the items about once and keeps only the better ones, unless `k` is a sixteenth of them or more. It is fastest
    /// where no closure comes before it, as in `x.iter().enumerate().top_k_by_key(..)`, since it can then look at a sample
    /// first. Any other pipeline goes part by part, and sets room aside for the items of one part.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[3, 9, 1, 7])?.iter().top_k(2)?.to_vec()?, [9, 7]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("DeviceTopK", "MaxKeys", "partial_sort", "k_largest"))]
    fn top_k(self, k: usize) -> Result<DeviceVec<Self::Item>>
    where
        Self::Item: SortKey,
    {
        self.top_k_by_key(k, |&item| item)
    }

    /// The [`top_k`](Self::top_k) by a [key](SortKey). With a key in `Reverse` they are the least.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # use std::cmp::Reverse;
    /// # let device = Device::cpu();
    /// let distances = device.upload(&[0.7, 0.2, 0.9, 0.4])?;
    /// let nearest = distances.iter().enumerate().top_k_by_key(2, |&(_, distance)| Reverse(distance))?;
    /// assert_eq!(nearest.to_vec()?, [(1, 0.2), (3, 0.4)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("MaxPairs", "MinKeys", "MinPairs", "k_smallest"))]
    fn top_k_by_key<K: SortKey, F>(self, k: usize, key: F) -> Result<DeviceVec<Self::Item>>
    where
        Self::Item: Element,
        F: Fn(&Self::Item) -> K + DeviceClosure,
    {
        let selection = Call::run(|call| {
            let feed = self.feed(call)?;
            sort::flat_top_k::<_, K, _>(call, feed, k, key)
        })?;
        let mut items = match selection {
            Selection::Best(best) => return Ok(best),
            Selection::All(items) => items,
        };
        sort_by_key::<_, Reverse<K>, _>(&mut items, Falling(key))?;
        items.truncate(k);
        Call::on(&items.device().clone(), |call| collect::shrink(call, items))
    }

    /// Whether the items are in the order of [`sorted`](Self::sorted). It reads each item twice, and stores none.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert!(device.upload(&[1.0, 1.0, 2.0, f64::NAN])?.iter().is_sorted()?);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[expect(clippy::wrong_self_convention, reason = "as on `Iterator`")]
    fn is_sorted(self) -> Result<bool>
    where
        Self: IndexedDeviceIterator<Item: SortKey> + Clone,
    {
        self.is_sorted_by(|left, right| left.order(right, false).is_le())
    }

    /// Whether each item and the next pass a test. It reads each item twice, and stores none.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert!(!device.upload(&[1, 1, 2])?.iter().is_sorted_by(|a, b| a < b)?);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[expect(clippy::wrong_self_convention, reason = "as on `Iterator`")]
    fn is_sorted_by<F: Fn(&Self::Item, &Self::Item) -> bool + DeviceClosure>(self, in_order: F) -> Result<bool>
    where
        Self: IndexedDeviceIterator + Clone,
    {
        let verdicts = Map::new(self.array_windows(), move |[left, right]: [Self::Item; 2]| in_order(&left, &right));
        Ok(!contains(verdicts, false)?)
    }
}

impl<I: DeviceIterator> SortedOps for I {}

/// Has `into` sort the items if they are those of a buffer, and otherwise stores them for `in_place`.
fn sorted<T: Element>(
    input: impl DeviceIterator<Item = T>,
    in_place: impl FnOnce(&mut DeviceVec<T>) -> Result<()>,
    into: impl FnOnce(&mut Call, Slice<T>, Slice<T>) -> Result<()>,
) -> Result<DeviceVec<T>> {
    /// The items, and whether they are sorted.
    fn store<T: Element, F: Feed<Item = T>>(
        call: &mut Call,
        feed: F,
        into: impl FnOnce(&mut Call, Slice<T>, Slice<T>) -> Result<()>,
    ) -> Result<(DeviceVec<T>, bool)> {
        if const { F::REPEATABLE }
            && let Some(input) = feed.as_slice()
        {
            // SAFETY: a sort writes each row.
            Ok((unsafe { collect::written(call, input.len(), |call, output| into(call, input, output)) }?, true))
        } else {
            Ok((collect::collect(call, feed)?, false))
        }
    }
    let (mut items, is_sorted) = Call::run(|call| {
        let feed = input.feed(call)?;
        store(call, feed, into)
    })?;
    if is_sorted { Ok(items) } else { in_place(&mut items).map(|()| items) }
}

fn sorted_by_key<T: Element, K: SortKey, F: KeyOf<T, K>>(
    input: impl DeviceIterator<Item = T>,
    key: F,
) -> Result<DeviceVec<T>> {
    let in_place = |items: &mut DeviceVec<T>| sort_by_key::<_, K, _>(items, key);
    if const { F::READS_BUFFERS } {
        let mut items = input.collect()?;
        in_place(&mut items).map(|()| items)
    } else {
        sorted(input, in_place, |call, input, output| sort::by_key_into::<T, K, false>(call, input, output, key))
    }
}

fn sorted_by<T: Element>(input: impl DeviceIterator<Item = T>, compare: impl Compare<T>) -> Result<DeviceVec<T>> {
    sorted(input, |items| sort_by(items, compare), |call, input, output| sort::by_into(call, input, output, compare))
}

/// The positions of keys in their order. It stores the keys unless they are those of a buffer.
fn positions<K: SortKey>(call: &mut Call, feed: impl Feed<Item = K>) -> Result<DeviceVec<usize>> {
    let stored: DeviceVec<K>;
    let keys = match feed.as_slice() {
        Some(keys) => keys,
        None => {
            stored = collect::collect(call, feed)?;
            stored.as_slice().bind(call)?
        }
    };
    // SAFETY: the sort writes a position for each key.
    unsafe { collect::written(call, keys.len(), |call, order| sort::positions(call, keys, order)) }
}

/// Stores the items and their positions, and has `sort` order both.
fn argsort<T: Element>(
    input: impl DeviceIterator<Item = T>,
    sort: impl FnOnce(&mut Call, Slice<T>, Slice<usize>) -> Result<()>,
) -> Result<DeviceVec<usize>> {
    let items = input.collect()?;
    let order = items.device().range(0..items.len()).collect()?;
    Call::run(|call| {
        let (raw_items, raw_order) = (items.as_slice().bind(call)?, order.as_slice().bind(call)?);
        sort(call, raw_items, raw_order)
    })?;
    Ok(order)
}
