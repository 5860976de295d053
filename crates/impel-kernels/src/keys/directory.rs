//! Finds a key among a map's entries, which lie side by side in the order of their hashes.
//!
//! A hash picks a word of the directory, and one of its low bits, which is set if an entry has picked it. The high bits count
//! the entries of earlier words. So the directory takes two bytes for each key and tends to stay in the cache, most absent
//! keys need nothing else, and the bits below a key's own nearly always lead straight to its entry.

use super::hash;
use crate::tuning::keys::KEYS_PER_WORD;
use core::{
    hash::Hash,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

/// The low bits of a word.
const BITS: u32 = 24;
const LOW: u64 = (1 << BITS) - 1;

/// How hashes pick from the words of a directory.
///
/// To make one, sort the entries by [`rank`](Self::rank), [`enter`](Self::enter) each into zeroed words, and scan those with
/// [`carry`](Self::carry).
#[derive(Clone, Copy)]
pub struct Directory {
    seed: u64,
    /// All words but the last, which only ends the one before it.
    picked: usize,
}

impl Directory {
    /// One for so many keys.
    pub fn new(seed: u64, keys: usize) -> Self {
        Self { seed, picked: keys / KEYS_PER_WORD + 1 }
    }

    /// How many words it has.
    pub fn words(self) -> usize {
        self.picked + 1
    }

    /// A word, and a bit of it. They rise with the hash.
    #[inline(always)]
    fn pick(self, hash: u64) -> (usize, u32) {
        let scaled = u128::from(hash) * self.picked as u128;
        ((scaled >> 64) as usize, ((u64::from((scaled >> 32) as u32) * u64::from(BITS)) >> 32) as u32)
    }

    /// No search can find a key that differs from itself. Those go to the last word, where they are in nobody's way.
    #[inline(always)]
    fn place<K: Hash + Eq>(self, key: &K) -> (usize, u32) {
        if K::eq(key, key) { self.pick(hash(self.seed, key)) } else { (self.picked, 0) }
    }

    /// What entries are ordered by. It has few bits, so that a radix sort makes few passes.
    #[inline(always)]
    pub fn rank<K: Hash + Eq>(self, key: &K) -> u64 {
        let (word, bit) = self.place(key);
        word as u64 * u64::from(BITS) + u64::from(bit)
    }

    /// Sets a key's bit, and counts it in the next word if there is one.
    #[inline(always)]
    pub fn enter<K: Hash + Eq>(self, words: &[AtomicU64], key: &K) {
        let (word, bit) = self.place(key);
        if let Some([this, next]) = words.get(word..word + 2) {
            this.fetch_or(1 << bit, Relaxed);
            next.fetch_add(1 << BITS, Relaxed);
        }
    }

    /// Adds the count of one word to a later one.
    #[inline(always)]
    pub fn carry(earlier: u64, later: u64) -> u64 {
        (earlier & !LOW) + later
    }

    /// The entry with a key, and its position.
    #[inline(always)]
    pub fn find<K: Copy + Hash + Eq, V: Copy>(self, words: &[u64], entries: &[(K, V)], key: &K) -> Option<(usize, V)> {
        let (word, bit) = self.pick(hash(self.seed, key));
        let this = *words.get(word)?;
        let bits = (this & LOW) as u32;
        if bits >> bit & 1 == 0 {
            return None;
        }
        // Each other bit stands for at least one entry of the word, and so does this one.
        let mut position = (this >> BITS) as usize + (bits & !(u32::MAX << bit)).count_ones() as usize;
        loop {
            let (candidate, value) = *entries.get(position)?;
            if candidate == *key {
                return Some((position, value));
            }
            position += 1;
            if position + (bits >> bit >> 1).count_ones() as usize >= (words.get(word + 1)? >> BITS) as usize {
                return None;
            }
        }
    }
}
