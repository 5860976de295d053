//! A block's hash table, which only ever gains keys.
//!
//! A slot holds some bits of a hash and the number of a key. Keys are numbered as they come, so popular ones tend to have
//! low numbers, and those get the most replicas of their total. A slot never changes once it is set, so a key that has
//! found no room never finds any: the table holds all of a group, or nothing of it.

use super::{
    draw,
    maybe::{Maybe, hidden},
    shared_word, write_guarded,
};
use crate::{
    atomic::{AtomicWord, from_bits},
    fault::Thread,
    func::Operator,
    memory::{self, Region},
    simt::{Machine, Word},
    tuning::keys::{KEYS_PER_POPULAR, SLOTS_PER_KEY},
};
use core::{
    hint::select_unpredictable,
    sync::atomic::{
        AtomicU32,
        Ordering::{Acquire, Relaxed, Release},
    },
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
    /// The slots, then the count of the numbers drawn, then the state of each cell.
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
    pub const HAS_TOTALS: bool = size_of::<V>() > 0;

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
        if Self::HAS_TOTALS { self.cell(lanes, self.capacity, 0).0 } else { 0 }
    }

    #[inline(always)]
    fn words(&self, lanes: usize) -> u32 {
        1 + self.slots() + self.cells(lanes)
    }

    /// A lane's cell of a key, and how many the key has: a power of two. They lie in the order of keys and lanes.
    #[inline(always)]
    fn cell(&self, lanes: usize, number: u32, lane: u32) -> (u32, u32) {
        let halvings = ((number >> self.popular_bits).min(lanes as u32 - 1) * 2 + 1).ilog2();
        let earlier = halvings * ((lanes as u32 / 2) << self.popular_bits);
        (earlier + ((number * lanes as u32 + lane) >> halvings), lanes as u32 >> halvings)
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

    /// The number of each lane's key, which is added if there is room, or else one beyond the capacity. It uses the low 47
    /// bits of the hash. A lane that `hurries` looks in one slot, and may miss a key that is there.
    ///
    /// # Safety
    /// The whole warp calls it, and the table is cleared.
    #[inline(always)]
    pub unsafe fn find<M: Machine>(&self, t: &Thread<M>, mut pending: Maybe<(K, V)>, hash: u64, hurries: bool) -> u32 {
        let (m, keys, tag) = (t.m, self.keys.of_warp(t.m, 0), (hash >> 16) as u32 & !NUMBER | 1 << 31);
        let (mut at, mut number) = (hash as u32, u32::MAX);
        // SAFETY: a number is drawn once, and its key is written before the slot that releases it. There are more slots
        // than numbers, so each search ends.
        unsafe {
            let slot = |at: u32| self.word(m, at & (self.slots() - 1));
            loop {
                // As a signed number, a slot differs from the tag by more than a number just if it has another tag.
                let most = select_unpredictable(pending.only_if(!hurries).is_there(), NUMBER as i32, i32::MAX);
                // A loop that each lane leaves by itself would make every vote of the kernel slow.
                let seen = loop {
                    let seen = slot(at).load(Acquire);
                    let moves_on = (seen ^ tag) as i32 > most;
                    at = at.wrapping_add(moves_on.into());
                    if !m.any(moves_on) {
                        break seen;
                    }
                    M::keep_rolled();
                };
                let (alike, held) = (pending.only_if(seen ^ tag <= NUMBER), || keys.add((seen ^ tag) as usize));
                let is_equal = |(key, _)| t.call(|| memory::read::<M, K>(held()) == key).unwrap_or(true);
                let is_found = hidden(alike.get().is_some_and(is_equal));
                let differs = alike.only_if(!is_found).is_there();
                number = select_unpredictable(is_found, seen ^ tag, number);
                pending = pending.only_if((seen < CLOSED) | differs);
                if !m.any(pending.is_there()) {
                    return number;
                }
                at = at.wrapping_add(differs.into());
                let claims = pending.only_if(seen == EMPTY).is_there()
                    && (M::LANES == 1 || slot(at).compare_exchange(EMPTY, TAKEN, Relaxed, Relaxed).is_ok());
                if let Some((key, _)) = pending.only_if(claims).get() {
                    number = draw::<M>(self.word(m, self.slots()));
                    if number < self.capacity {
                        write_guarded::<M, K>(keys.add(number as usize), key);
                    }
                    slot(at).store(if number < self.capacity { tag | number } else { CLOSED }, Release);
                }
                pending = pending.only_if(!claims);
                M::keep_rolled();
            }
        }
    }

    /// Joins each lane's value to a total of the key with that number.
    ///
    /// # Safety
    /// As for [`find`](Self::find). It [has totals](Self::HAS_TOTALS), and the key of each lane with a value.
    #[inline(always)]
    pub unsafe fn join<M: Machine>(&self, t: &Thread<M>, op: &impl Operator<V>, mut pending: Maybe<V>, number: u32) {
        let (m, (cell, _)) = (t.m, self.cell(M::LANES, number & (self.capacity - 1), t.m.lane() as u32));
        // SAFETY: the table has that cell. Its total is used only while it is taken, and read only if it was filled.
        unsafe {
            let (state, total) = (self.word(m, 1 + self.slots() + cell), self.totals.of_warp(m, 0).add(cell as usize));
            if const { M::LANES > 1 && matches!(size_of::<V>(), 4 | 8) } {
                return join_word(t, op, state, total, pending);
            }
            loop {
                let seen = match pending.is_there() {
                    true if M::LANES == 1 => state.load(Relaxed),
                    true => state.swap(TAKEN, Relaxed),
                    false => TAKEN,
                };
                let admitted = pending.only_if(seen != TAKEN);
                pending = pending.only_if(seen == TAKEN);
                let goes_on = m.any(pending.is_there());
                if let Some(value) = admitted.get() {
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
        unsafe { self.word(m, self.slots()) }.load(Relaxed).min(self.capacity)
    }

    /// The key with this number, and its total.
    ///
    /// # Safety
    /// The number is below the [`len`](Self::len). Each key has had a value joined, and a barrier has passed since.
    #[inline(always)]
    pub unsafe fn get<M: Machine>(&self, t: &Thread<M>, op: &impl Operator<V>, number: u32) -> (K, V) {
        let (m, (first, count)) = (t.m, self.cell(M::LANES, number, 0));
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

/// Joins each lane's value to a total of one word by compare-and-swap. Only the first value takes the cell's lock.
///
/// # Safety
/// The whole warp of a GPU calls it. The total has 4 or 8 bytes and is aligned to those. Until the next barrier, threads use it
/// and its state only here.
#[inline(always)]
unsafe fn join_word<M: Machine, V: Copy>(
    t: &Thread<M>,
    op: &impl Operator<V>,
    state: &AtomicU32,
    total: *mut V,
    mut pending: Maybe<V>,
) {
    // SAFETY: the caller's promise. A filled word holds the bytes of a value, whose padding has become numbers.
    unsafe {
        let word = AtomicWord::new::<M>(total.cast(), size_of::<V>(), false);
        let bits = |value: V| {
            let mut words = [Word::new(0); 2];
            words.as_mut_ptr().cast::<V>().write_unaligned(value);
            u64::from(M::freeze(words[0])) | u64::from(M::freeze(words[1])) << 32
        };
        loop {
            let (seen, mut is_done) = (state.load(Acquire), false);
            let old = word.load();
            if let Some(value) = pending.only_if(seen == FILLED).get() {
                is_done = word.replace(old, bits(t.apply(op, from_bits(old), value))).is_ok();
            } else if let Some(value) = pending.only_if(seen == EMPTY).get()
                && state.compare_exchange(EMPTY, TAKEN, Relaxed, Relaxed).is_ok()
            {
                word.swap(bits(value));
                is_done = true;
                state.store(FILLED, Release);
            }
            pending = pending.only_if(!is_done);
            if !t.m.any(pending.is_there()) {
                return;
            }
            M::keep_rolled();
        }
    }
}
