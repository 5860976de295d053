//! A block's hash table, which only ever gains keys.
//!
//! A slot holds some bits of a hash and the number of a key. Keys are numbered as they come, so popular ones tend to have
//! low numbers, and those get the most replicas of their total. A slot never changes once it is set, so a key that has
//! found no room never finds any: the table holds all of a group, or nothing of it.

use super::{draw, maybe::Maybe, shared_word};
use crate::{
    fault::Thread,
    func::Operator,
    memory::{self, Region},
    simt::Machine,
    tuning::keys::{KEYS_PER_POPULAR, SLOTS_PER_KEY},
};
use core::sync::atomic::{
    AtomicU32,
    Ordering::{Acquire, Relaxed, Release},
};

/// A slot or a cell that holds nothing.
const EMPTY: u32 = 0;
/// One that a thread is changing.
const TAKEN: u32 = 1;
/// A cell that holds a total.
const FILLED: u32 = 2;
/// A slot whose key came too late to get a number. It ends every search that reaches it.
const CLOSED: u32 = 2;
/// The part of any other slot that is the number. The highest bit is set.
const NUMBER: u32 = 0xFFFF;

pub(super) struct Table<K, V> {
    /// The count of the numbers drawn, then the slots, then the state of each cell.
    words: Region<u32>,
    keys: Region<K>,
    totals: Region<V>,
    /// A power of two.
    capacity: u32,
    /// The first 2 to this power keys have a cell for each lane. As many again have half as many, and so on.
    popular_bits: u32,
}

impl<K, V> Clone for Table<K, V> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<K, V> Copy for Table<K, V> {}

impl<K: Copy + Eq, V: Copy> Table<K, V> {
    pub const UNPLACED: Self = Self {
        words: Region::UNPLACED,
        keys: Region::UNPLACED,
        totals: Region::UNPLACED,
        capacity: 1,
        popular_bits: 0,
    };
    const HAS_TOTALS: bool = size_of::<V>() > 0;

    /// Places the largest table of at most about `keys` keys that ends within `room` bytes, or else the smallest.
    pub fn place(used: &mut usize, room: usize, lanes: usize, keys: usize) -> Self {
        let (start, mut capacity) = (*used, keys.next_power_of_two().min(NUMBER as usize + 1));
        loop {
            let popular_bits = (capacity / KEYS_PER_POPULAR).max(1).ilog2();
            let mut table = Self { capacity: capacity as u32, popular_bits, ..Self::UNPLACED };
            table.words = Region::place(used, 1, table.words(lanes) as usize);
            table.keys = Region::place(used, 1, capacity);
            table.totals = Region::place(used, 1, table.cells(lanes) as usize);
            if *used <= room || capacity == 1 {
                return table;
            }
            (*used, capacity) = (start, capacity / 2);
        }
    }

    /// The most keys that it holds.
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.capacity as usize
    }

    #[inline(always)]
    fn slots(&self) -> u32 {
        self.capacity * SLOTS_PER_KEY
    }

    #[inline(always)]
    fn cells(&self, lanes: usize) -> u32 {
        if Self::HAS_TOTALS { self.replicas(lanes, self.capacity).0 } else { 0 }
    }

    #[inline(always)]
    fn words(&self, lanes: usize) -> u32 {
        1 + self.slots() + self.cells(lanes)
    }

    /// The first cell of a key, and how many it has: a power of two. Those of the next key follow them.
    #[inline(always)]
    fn replicas(&self, lanes: usize, number: u32) -> (u32, u32) {
        let halvings = (u32::BITS - (number >> self.popular_bits).leading_zeros()).min(lanes.ilog2());
        let count = lanes as u32 >> halvings;
        (((halvings * lanes as u32) << self.popular_bits) / 2 + number * count, count)
    }

    /// # Safety
    /// The table is [`clear`](Self::clear)ed, and has that word.
    #[inline(always)]
    unsafe fn word<M: Machine>(&self, m: M, index: u32) -> &AtomicU32 {
        // SAFETY: the caller's promise.
        unsafe { shared_word::<M>(self.words.of_warp(m, 0).add(index as usize)) }
    }

    /// Empties it. The whole block calls it, and a barrier follows.
    ///
    /// # Safety
    /// It was placed for this launch.
    #[inline(always)]
    pub unsafe fn clear<M: Machine>(&self, m: M) {
        let (pieces, mut piece) = (self.words(M::LANES).div_ceil(4) as usize, m.thread());
        while piece < pieces {
            // SAFETY: a region is whole pieces of 16 bytes, and this one is this thread's.
            unsafe { memory::write::<M, u128>(self.words.of_warp(m, 0).cast::<u128>().add(piece), 0) };
            piece += m.threads();
        }
    }

    /// Joins each lane's entry to the total of its key, which is added if there is room. Returns the entry if not. It uses
    /// the low 47 bits of the hash.
    ///
    /// # Safety
    /// The whole warp calls it, and the table is cleared.
    #[inline(always)]
    pub unsafe fn add<M: Machine>(
        &self,
        t: &Thread<M>,
        op: &impl Operator<V>,
        entry: Maybe<(K, V)>,
        hash: u64,
    ) -> Maybe<(K, V)> {
        // SAFETY: the caller's promise, and only a lane with a number joins its value.
        unsafe {
            let number = self.find(t, entry, hash);
            if Self::HAS_TOTALS {
                self.join(t, op, entry.only_if(number < self.capacity), number);
            }
            entry.only_if(number >= self.capacity)
        }
    }

    /// The number of the entry's key, or else one beyond the capacity.
    ///
    /// # Safety
    /// As for [`add`](Self::add).
    #[inline(always)]
    unsafe fn find<M: Machine>(&self, t: &Thread<M>, entry: Maybe<(K, V)>, hash: u64) -> u32 {
        let (m, keys, tag) = (t.m, self.keys.of_warp(t.m, 0), (hash >> 16) as u32 & !NUMBER | 1 << 31);
        let (mut pending, mut at, mut number) = (entry, hash as u32, u32::MAX);
        // SAFETY: a number is drawn once, and its key is written before the slot that releases it. There are more slots
        // than numbers, so each search ends.
        unsafe {
            loop {
                let slot = self.word(m, 1 + (at & (self.slots() - 1)));
                let seen = slot.load(Acquire);
                if let Some((key, _)) = pending.only_if(seen & !NUMBER == tag).get()
                    && t.call(|| memory::read::<M, K>(keys.add((seen & NUMBER) as usize)) == key).unwrap_or(true)
                {
                    number = seen & NUMBER;
                }
                at = at.wrapping_add(u32::from(seen > CLOSED));
                let claims = pending.only_if(seen == EMPTY).is_there()
                    && (M::LANES == 1 || slot.compare_exchange(EMPTY, TAKEN, Relaxed, Relaxed).is_ok());
                pending = pending.only_if((number == u32::MAX) & (seen != CLOSED) & !claims);
                let goes_on = m.any(pending.is_there());
                if let Some((key, _)) = entry.only_if(claims).get() {
                    number = draw::<M>(self.word(m, 0));
                    if number < self.capacity {
                        write_guarded::<M, K>(keys.add(number as usize), key);
                    }
                    slot.store(if number < self.capacity { tag | number } else { CLOSED }, Release);
                }
                if !goes_on {
                    return number;
                }
                M::keep_rolled();
            }
        }
    }

    /// Joins the entry's value to a total of the key with that number.
    ///
    /// # Safety
    /// As for [`add`](Self::add), and the number of each lane with an entry was drawn.
    #[inline(always)]
    unsafe fn join<M: Machine>(&self, t: &Thread<M>, op: &impl Operator<V>, mut pending: Maybe<(K, V)>, number: u32) {
        let (m, (first, count)) = (t.m, self.replicas(M::LANES, number & (self.capacity - 1)));
        let cell = first + (m.lane() as u32 & (count - 1));
        // SAFETY: the table has that cell. Its total is used only while it is taken, and read only if it was filled.
        unsafe {
            let (state, total) = (self.word(m, 1 + self.slots() + cell), self.totals.of_warp(m, 0).add(cell as usize));
            loop {
                let seen = match pending.is_there() {
                    true if M::LANES == 1 => state.load(Relaxed),
                    true => state.swap(TAKEN, Relaxed),
                    false => TAKEN,
                };
                let admitted = pending.only_if(seen != TAKEN);
                pending = pending.only_if(seen == TAKEN);
                let goes_on = m.any(pending.is_there());
                if let Some((_, value)) = admitted.get() {
                    // This acquires what the swap has seen. A swap that did so itself would take a fence.
                    state.load(Acquire);
                    let old = (seen == FILLED).then(|| memory::read::<M, V>(total));
                    write_guarded::<M, V>(total, old.map_or(value, |old| t.apply(op, old, value)));
                    state.store(FILLED, Release);
                }
                if !goes_on {
                    return;
                }
                M::keep_rolled();
            }
        }
    }

    /// How many keys it holds.
    ///
    /// # Safety
    /// A barrier has passed since the last key was added.
    #[inline(always)]
    pub unsafe fn len<M: Machine>(&self, m: M) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { self.word(m, 0) }.load(Relaxed).min(self.capacity)
    }

    /// The key with this number, and its total.
    ///
    /// # Safety
    /// The number is below the [`len`](Self::len). Each key has had a value joined, and a barrier has passed since.
    #[inline(always)]
    pub unsafe fn get<M: Machine>(&self, t: &Thread<M>, op: &impl Operator<V>, number: u32) -> (K, V) {
        let (m, (first, count)) = (t.m, self.replicas(M::LANES, number));
        // SAFETY: the caller's promise, so one of its cells is filled. A value of no size is in every cell.
        unsafe {
            let value = |cell: u32| memory::read::<M, V>(self.totals.of_warp(m, 0).add(cell as usize));
            let mut total = (!Self::HAS_TOTALS).then(|| value(0));
            for replica in 0..if Self::HAS_TOTALS { count } else { 0 } {
                // Neighbouring threads start in different banks.
                let cell = first + ((number + replica) & (count - 1));
                let is_filled = self.word(m, 1 + self.slots() + cell).load(Relaxed) == FILLED;
                total = t.join(op, total, is_filled.then(|| value(cell)));
                M::keep_rolled();
            }
            (memory::read::<M, K>(self.keys.of_warp(m, 0).add(number as usize)), total.unwrap_or_else(|| value(first)))
        }
    }
}

/// A write that an atomic word orders. The emulator knows only barriers, so it is told of the address alone.
///
/// # Safety
/// As for [`memory::write`].
#[inline(always)]
unsafe fn write_guarded<M: Machine, T>(to: *mut T, item: T) {
    M::check(to, 1, false);
    // SAFETY: the caller's promise.
    unsafe { to.write(item) }
}
