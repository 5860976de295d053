//! The consumers that sort. Each rank sorts its share, sends each part once, and merges the parts that it gets.

use super::{Across, cuts};
use crate::{
    exchange::{Incoming, Outgoing},
    operation::Operation,
};
use impel::{DeviceClosure, Element, Result, iter::SortKey, prelude::*};
use std::mem;

impl<T: Element, I: DeviceIterator<Item = T>> Across<'_, I> {
    /// This rank's share of the items in rising order. It is as long as its share was before, whatever the keys.
    ///
    /// The sort is stable, and sends each item at most once. It takes twice the memory of the share.
    pub fn sorted(self) -> Result<DeviceVec<T>>
    where
        T: SortKey,
    {
        let (mut operation, share) = self.begin::<T>("sorted")?;
        sort(&mut operation, share.sorted(), itself::<T>)
    }

    /// The same in the order of a key.
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// let shares = Cluster::on_devices([Device::cpu(), Device::cpu()], |cluster| {
    ///     cluster.range(0..5).sorted_by_key(|i| i % 2)?.to_vec()
    /// })?;
    /// assert_eq!(shares, [vec![0, 2, 4], vec![1, 3]]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn sorted_by_key<K: SortKey, F: Fn(&T) -> K + DeviceClosure>(self, key: F) -> Result<DeviceVec<T>> {
        let (mut operation, share) = self.begin::<(T, F)>("sorted_by_key")?;
        sort(&mut operation, share.sorted_by_key(key), key)
    }

    /// See [`SortedOps::top_k`]. Every rank gets them all, and sends every other at most `k` items.
    pub fn top_k(self, k: usize) -> Result<DeviceVec<T>>
    where
        T: SortKey,
    {
        let (operation, share) = self.begin::<T>("top_k")?;
        top(operation.with_argument(k), share.top_k(k), |all| all.iter().top_k(k))
    }

    /// The [`top_k`](Self::top_k) by a key.
    pub fn top_k_by_key<K: SortKey, F: Fn(&T) -> K + DeviceClosure>(self, k: usize, key: F) -> Result<DeviceVec<T>> {
        let (operation, share) = self.begin::<(T, F)>("top_k_by_key")?;
        top(operation.with_argument(k), share.top_k_by_key(k, key), |all| all.iter().top_k_by_key(k, key))
    }
}

fn itself<T: Copy>(item: &T) -> T {
    *item
}

fn sort<T: Element, K: SortKey>(
    operation: &mut Operation,
    sorted: Result<DeviceVec<T>>,
    key: impl Fn(&T) -> K + DeviceClosure,
) -> Result<DeviceVec<T>> {
    let cuts = cuts::find(operation, sorted.as_ref(), key)?;
    let incoming = operation.exchange(Outgoing::cut_at(sorted?, &cuts))?;
    operation.agree(merge(incoming, key))
}

/// Gathers each rank's best, and has `select` take the best of those. They lie in rank order, which settles ties.
fn top<T: Element>(
    mut operation: Operation,
    best: Result<DeviceVec<T>>,
    select: impl FnOnce(&DeviceVec<T>) -> Result<DeviceVec<T>>,
) -> Result<DeviceVec<T>> {
    let ranks = operation.cluster.size();
    let Incoming { items, parts, .. } = operation.exchange(best.map(|best| Outgoing::to_all(best, ranks)))?;
    // Every rank has the same parts, so all or none take the last round.
    if parts.iter().filter(|part| !part.is_empty()).count() < 2 { Ok(items) } else { operation.agree(select(&items)) }
}

/// Merges sorted parts in pairs until one is left. Of equal keys, that of the lower rank comes first.
fn merge<T: Element, K: SortKey>(
    Incoming { mut items, mut parts, spare }: Incoming<T>,
    key: impl Fn(&T) -> K + DeviceClosure,
) -> Result<DeviceVec<T>> {
    parts.retain(|part| !part.is_empty());
    if parts.len() < 2 {
        return Ok(items);
    }
    let mut merged = spare.filter(|spare| spare.len() == items.len()).map_or_else(|| items.try_clone(), Ok)?;
    while parts.len() > 1 {
        let merge_pair = |pair: &[std::ops::Range<usize>]| {
            let (start, middle, end) = (pair[0].start, pair[0].end, pair[pair.len() - 1].end);
            let (first, second) = (items.slice(start..middle)?, items.slice(middle..end)?);
            first.iter().ordered_by_key(key).merge(second).write_to(merged.slice_mut(start..end)?)?;
            Ok(start..end)
        };
        parts = parts.chunks(2).map(merge_pair).collect::<Result<_>>()?;
        mem::swap(&mut items, &mut merged);
    }
    Ok(items)
}
