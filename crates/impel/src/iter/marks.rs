//! Feeds whose items are marked where a segment starts.

use impel_kernels::{
    feed::{Linear, MarkChanges},
    func::Func,
    pass::Feed,
    source::Source,
    step::{FilterMap, Map, MapSecond, Stepped},
};
use std::convert::identity;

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

/// The items that start a segment.
pub(super) fn heads<T>(input: impl Feed<Item = (bool, T)>) -> impl Feed<Item = T> {
    fn head<T>((starts, item): (bool, T)) -> Option<T> {
        starts.then_some(item)
    }
    Stepped { input, step: FilterMap(head::<T>) }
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
