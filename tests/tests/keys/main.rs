//! Groups, maps and joins by unsorted keys, against the maps of `std`.

mod faults;
mod groups;
mod maps;

use impel_tests::{Rng, Target};
use std::collections::BTreeMap;

impel::kernels!();

/// Keys below about `distinct` in stretches: even, popular, in runs, and all the same. They include 0 and `u64::MAX`, and
/// differ in steps of a random power of two.
fn keys(rng: &mut Rng, len: usize, distinct: usize) -> Vec<u64> {
    let (mut keys, shift) = (Vec::new(), rng.below(40));
    while keys.len() < len {
        let (kind, first) = (rng.below(7), rng.below(distinct));
        let stretch = 0..1 + rng.below(len.min(3000));
        let ranks = stretch.map(|i| match kind {
            0 => rng.below(distinct) >> rng.below(16),
            1 => (first + i / 7) % distinct,
            2 => first,
            _ => rng.below(distinct),
        });
        keys.extend(ranks.map(|rank| ((rank as u64) << shift).wrapping_sub(rank as u64 & 1)));
    }
    keys.truncate(len);
    keys.iter_mut().skip(5).step_by(1009).for_each(|key| *key = u64::MAX);
    keys
}

/// Lengths, with numbers of keys that fit a block's table many times, barely, and not even when they are partitioned.
fn cases(device: &Target) -> Vec<(usize, usize)> {
    let short = device.few_lengths().into_iter().map(|len| (len, 1 + len / (1 + len % 3 * 20)));
    let long = device.share([1, 16, 300, 5000, 40_000, usize::MAX >> 41]).into_iter();
    short.chain(long.map(|distinct| (device.long(), distinct))).collect()
}

/// What `group_reduce` should give, in the order of the keys.
fn totals<K: Ord, V: Copy>(entries: impl IntoIterator<Item = (K, V)>, op: impl Fn(V, V) -> V) -> Vec<(K, V)> {
    let mut totals = BTreeMap::new();
    for (key, value) in entries {
        totals.entry(key).and_modify(|total| *total = op(*total, value)).or_insert(value);
    }
    totals.into_iter().collect()
}

fn by_key<K: Ord + Copy, V>(mut groups: Vec<(K, V)>) -> Vec<(K, V)> {
    groups.sort_by_key(|group| group.0);
    groups
}
