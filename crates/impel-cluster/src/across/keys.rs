//! The consumers that bring equal keys together on one rank.

use super::Across;
use crate::{exchange::Outgoing, operation::Operation};
use impel::{DeviceClosure, Element, Result, prelude::*};
use std::hash::{Hash, Hasher};

impl<T: Element, I: DeviceIterator<Item = T>> Across<'_, I> {
    /// The items whose key belongs to this rank, in their order. Each is sent at most once.
    ///
    /// A key's rank depends only on its hash and the number of ranks. So after this, two sequences whose keys have one
    /// type can be joined rank by rank. A popular key makes its rank's share long.
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// let shares = Cluster::on_devices([Device::cpu(), Device::cpu()], |cluster| {
    ///     cluster.range(0..6).partition_by_key(|i| i % 3)?.to_vec()
    /// })?;
    /// assert!(shares.iter().all(|share| share.iter().all(|i| share.contains(&((i + 3) % 6)))));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("shuffle", "repartition"))]
    pub fn partition_by_key<K, F>(self, key: F) -> Result<DeviceVec<T>>
    where
        K: Element + Eq + Hash,
        F: Fn(&T) -> K + DeviceClosure,
    {
        let (mut operation, share) = self.begin::<(T, F)>("partition_by_key")?;
        partition(&mut operation, share.collect(), key)
    }
}

impl<K: Element + Eq + Hash, V: Element, I: DeviceIterator<Item = (K, V)>> Across<'_, I> {
    /// See [`KeyOps::group_reduce`]. Each key ends on the one rank that [`partition_by_key`](Self::partition_by_key) gives
    /// it to.
    ///
    /// A rank first reduces its own share, so it sends each of its keys at most once, however popular that is.
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// let shares = Cluster::on_devices([Device::cpu(), Device::cpu()], |cluster| {
    ///     cluster.range(0..6).map(|i| (i % 2, i)).group_reduce(|a, b| a + b)?.to_vec()
    /// })?;
    /// let mut totals = shares.concat();
    /// totals.sort();
    /// assert_eq!(totals, [(0, 6), (1, 9)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn group_reduce<F: Fn(V, V) -> V + DeviceClosure>(self, op: F) -> Result<DeviceVec<(K, V)>> {
        let (mut operation, share) = self.begin::<(K, V, F)>("group_reduce")?;
        let groups = partition(&mut operation, share.group_reduce(op), key_of::<K, V>)?;
        if operation.cluster.size() == 1 { Ok(groups) } else { operation.agree(groups.iter().group_reduce(op)) }
    }
}

fn key_of<K: Copy, V>(pair: &(K, V)) -> K {
    pair.0
}

fn partition<T: Element, K: Hash>(
    operation: &mut Operation,
    items: Result<DeviceVec<T>>,
    key: impl Fn(&T) -> K + DeviceClosure,
) -> Result<DeviceVec<T>> {
    let ranks = operation.cluster.size() as u32;
    let outgoing = items.and_then(|mut items| {
        if ranks == 1 {
            return Ok(Outgoing::to_all(items, 1));
        }
        items.sort_by_key(move |item| owner(&key(item), ranks))?;
        let is_before = move |item: &T, &rank: &u32| owner(&key(item), ranks) < rank;
        let cuts = items.device().range(0..ranks + 1).partition_point_in(&items, is_before).collect()?.to_vec()?;
        Outgoing::cut_at(items, &cuts)
    });
    Ok(operation.exchange(outgoing)?.items)
}

/// The rank that a key belongs to.
#[inline]
fn owner(key: &impl Hash, ranks: u32) -> u32 {
    let mut hasher = Spreader(0x243F_6A88_85A3_08D3);
    key.hash(&mut hasher);
    ((hasher.finish() >> 32).wrapping_mul(u64::from(ranks)) >> 32) as u32
}

/// A hash that is the same on every device. It is not that of impel's tables, which would otherwise get only keys that
/// share some of its bits.
struct Spreader(u64);

macro_rules! words {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(&mut self, word: $type) {
            self.write_u64(word as u64);
        }
    )*};
}

impl Hasher for Spreader {
    #[inline]
    fn write_u64(&mut self, word: u64) {
        let product = (self.0 ^ word).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        self.0 = product ^ (product >> 32);
    }

    words!(write_u8: u8, write_u16: u16, write_u32: u32, write_usize: usize);

    #[inline]
    fn write_u128(&mut self, words: u128) {
        self.write_u64(words as u64);
        self.write_u64((words >> 64) as u64);
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for word in bytes.chunks(8) {
            self.write_u64(word.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0.wrapping_mul(0xA076_1D64_78BD_642F)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_keys_spread_evenly() {
        let owners: [fn(u64, u32) -> u32; 5] = [
            |i, ranks| owner(&(i as u32), ranks),
            |i, ranks| owner(&(i << 48), ranks),
            |i, ranks| owner(&(u128::from(i) << 70), ranks),
            |i, ranks| owner(&(i as u8, (i >> 8) as i16), ranks),
            |i, ranks| owner(&[7, 0, i as u32 * 1024], ranks),
        ];
        for (owner, ranks) in owners.into_iter().flat_map(|owner| [2, 3, 16].map(|ranks| (owner, ranks))) {
            let mut counts = vec![0; ranks as usize];
            (0..1000 * u64::from(ranks)).for_each(|i| counts[owner(i, ranks) as usize] += 1);
            assert!(counts.iter().all(|count| (850..1150).contains(count)), "{counts:?}");
        }
    }
}
