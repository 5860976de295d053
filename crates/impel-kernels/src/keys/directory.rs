//! Finds a key among a map's entries, which lie side by side in the order of the words that their hashes pick.
//!
//! A hash picks a word of the directory, and one of its low bits, which is set if an entry has picked it. The high bits count
//! the entries of earlier words. A word's entries are one for each set bit in turn, and then the *latecomers*, which found their
//! bit set. So the directory takes a few bytes for each key and tends to stay in the cache, most absent keys need nothing else,
//! and the bits below a key's own mostly lead straight to its entry.

use super::hash;
use core::{
    hash::Hash,
    mem::MaybeUninit,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

/// The low bits of a word.
const BITS: u32 = 24;
const LOW: u64 = (1 << BITS) - 1;

/// An entry's word, and its bit there. The latecomers count on from the last bit.
pub type Ticket = [usize; 2];

/// How hashes pick from the words of a directory.
///
/// To make one, [`enter`](Self::enter) each key into zeroed words, scan those with [`carry`](Self::carry), and move each entry to
/// its [`position`](Self::position).
#[derive(Clone, Copy)]
pub struct Directory {
    seed: u64,
    /// The words that hashes pick from.
    picked: u32,
}

impl Directory {
    /// One whose hashes pick from so many words, which is at least one, or from as many as a `u32` counts.
    pub fn new(seed: u64, picked: usize) -> Self {
        Self { seed, picked: picked.try_into().unwrap_or(u32::MAX) }
    }

    /// How many words it has. One more takes the keys that differ from themselves, and the last only ends that one.
    pub fn words(self) -> usize {
        self.picked as usize + 2
    }

    /// A word, and a bit of it. They rise with the hash, as the partitions of a grouping do.
    #[inline(always)]
    fn pick<K: Hash>(self, key: &K) -> (usize, u32) {
        let (hash, picked) = (hash(self.seed, key), u64::from(self.picked));
        let scaled = (hash >> 32) * picked + ((u64::from(hash as u32) * picked) >> 32);
        ((scaled >> 32) as usize, ((u64::from(scaled as u32) * u64::from(BITS)) >> 32) as u32)
    }

    /// Sets a key's bit, or else counts it in the next word.
    #[inline(always)]
    pub fn enter<K: Hash + Eq>(self, words: &[AtomicU64], key: &K) -> Ticket {
        // No search can find a key that differs from itself, so those go where they are in nobody's way.
        let (word, bit) = if K::eq(key, key) { self.pick(key) } else { (self.picked as usize, 0) };
        match words.get(word..word + 2) {
            Some([this, next]) if this.fetch_or(1 << bit, Relaxed) >> bit & 1 != 0 => {
                [word, BITS as usize + (next.fetch_add(1 << BITS, Relaxed) >> BITS) as usize]
            }
            _ => [word, bit as usize],
        }
    }

    /// Adds the entries up to the end of one word's bits to the count of a later word.
    #[inline(always)]
    pub fn carry(earlier: u64, later: u64) -> u64 {
        ((position_in(earlier, BITS) as u64) << BITS) + later
    }

    /// Where an entry belongs.
    #[inline(always)]
    pub fn position(words: &[u64], [word, number]: Ticket) -> usize {
        let bit = number.min(BITS as usize);
        position_in(words[word], bit as u32) + (number - bit)
    }

    /// The entry with a key, and its position.
    ///
    /// # Safety
    /// The entries start at a multiple of 16 bytes, unless there are none or they take no room.
    #[inline(always)]
    pub unsafe fn find<K: Copy + Hash + Eq, V: Copy>(
        self,
        words: &[u64],
        entries: &[(K, V)],
        key: &K,
    ) -> Option<(usize, V)> {
        let (word, bit) = self.pick(key);
        let this = *words.get(word)?;
        if this >> bit & 1 == 0 {
            return None;
        }
        let (mut position, mut latecomer) = (position_in(this, bit), position_in(this, BITS));
        loop {
            // SAFETY: the caller's promise.
            let (candidate, value) = unsafe { copy_whole(entries.get(position)?) };
            if candidate == *key {
                return Some((position, value));
            } else if latecomer >= (words.get(word + 1)? >> BITS) as usize {
                return None;
            }
            (position, latecomer) = (latecomer, latecomer + 1);
        }
    }
}

/// The position of the entry for a bit of a word, or of its first latecomer.
#[inline(always)]
fn position_in(word: u64, bit: u32) -> usize {
    (word >> BITS) as usize + ((word & LOW) as u32 & !(u32::MAX << bit)).count_ones() as usize
}

/// Copies a small entry with one load. Where lanes look far apart, each load takes the cache a turn for every lane.
///
/// # Safety
/// It lies in an array that starts at a multiple of 16 bytes, or takes no room.
#[inline(always)]
unsafe fn copy_whole<T: Copy>(entry: &T) -> T {
    #[derive(Clone, Copy)]
    #[repr(C)]
    union Whole<T: Copy, W: Copy> {
        entry: T,
        word: MaybeUninit<W>,
    }
    let from = core::ptr::from_ref(entry);
    // SAFETY: the word has the entry's size, to a multiple of which it is aligned. It may hold anything.
    unsafe {
        match size_of::<T>() {
            4 => Whole { word: from.cast::<MaybeUninit<u32>>().read() }.entry,
            8 => Whole { word: from.cast::<MaybeUninit<u64>>().read() }.entry,
            16 => Whole { word: from.cast::<MaybeUninit<u128>>().read() }.entry,
            _ => *entry,
        }
    }
}
