//! Gathers the entries of a partition in shared memory until they fill whole sectors of the cache.
//!
//! The cache writes a sector back soon, and must read it first if only part of it is there. With hundreds of partitions that
//! befalls most entries that go alone, and makes a spill three times as slow.

use super::{maybe::Maybe, shared_word, write_guarded};
use crate::{
    memory::{self, Region},
    simt::Machine,
    tuning::keys::{MOST_TRAY_BYTES, TRAY_TRIES, tray_entries, wants_trays},
    unroll,
};
use core::{
    marker::PhantomData,
    mem::MaybeUninit,
    sync::atomic::{
        AtomicU32,
        Ordering::{Acquire, Relaxed, Release},
    },
};

/// Stands for the count of a tray while a thread changes it.
const TAKEN: u32 = u32::MAX;

/// The entries of a full tray.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Sectors([MaybeUninit<u8>; MOST_TRAY_BYTES]);

#[derive(Clone, Copy)]
pub(super) struct Trays<T> {
    counts: Region<u32>,
    entries: Region<u128>,
    /// 0, or a power of two that is at least the partitions. Each of those has as many as it can.
    len: u32,
    entry: PhantomData<T>,
}

impl<T: Copy> Trays<T> {
    pub const UNPLACED: Self = Self { counts: Region::UNPLACED, entries: Region::UNPLACED, len: 0, entry: PhantomData };
    /// The entries of one, or 1 if there are no trays for them.
    pub const ENTRIES: usize = tray_entries(size_of::<T>());
    const PIECES: usize = if Self::ENTRIES > 1 { Self::ENTRIES * size_of::<T>() / 16 } else { 0 };

    pub fn place(used: &mut usize, len: usize) -> Self {
        let (counts, entries) = (Region::place(used, 1, len), Region::place(used, 1, len * Self::PIECES));
        Self { counts, entries, len: len as u32, entry: PhantomData }
    }

    /// Whether a block with so many partitions uses them.
    #[inline(always)]
    pub fn serve<M: Machine>(&self, partitions: u32) -> bool {
        M::LANES > 1 && Self::ENTRIES > 1 && (partitions <= self.len) & wants_trays(partitions, self.len)
    }

    /// A partition has 2 to this power.
    #[inline(always)]
    fn share_bits(&self, partitions: u32) -> u32 {
        (partitions - 1).leading_zeros() - (self.len - 1).leading_zeros()
    }

    /// # Safety
    /// They are [`clear`](Self::clear)ed, and there is such a tray.
    #[inline(always)]
    unsafe fn count<M: Machine>(&self, m: M, tray: u32) -> &AtomicU32 {
        // SAFETY: the caller's promise.
        unsafe { shared_word::<M>(self.counts.of_warp(m, 0).add(tray as usize)) }
    }

    #[inline(always)]
    fn entry(&self, m: impl Machine, index: u32) -> *mut T {
        self.entries.of_warp(m, 0).cast::<T>().wrapping_add(index as usize)
    }

    /// Empties them. The whole block calls it, and a barrier follows.
    ///
    /// # Safety
    /// They were placed for this launch.
    #[inline(always)]
    pub unsafe fn clear<M: Machine>(&self, m: M) {
        for tray in (m.thread() as u32..self.len).step_by(m.threads()) {
            // SAFETY: the caller's promise, and the word is this thread's.
            unsafe { memory::write::<M, u32>(self.counts.of_warp(m, 0).add(tray as usize), 0) };
            M::keep_rolled();
        }
    }

    /// Puts each lane's entry on a tray of its partition. Returns the entry if those were busy, or a tray that it has filled.
    ///
    /// # Safety
    /// The whole warp calls it. They are cleared, and [`serve`](Self::serve) these partitions.
    #[inline(always)]
    pub unsafe fn gather<M: Machine>(
        &self,
        m: M,
        partitions: u32,
        partition: u32,
        mut pending: Maybe<T>,
    ) -> (Maybe<T>, Maybe<Sectors>) {
        let (bits, mut full, mut tries) = (self.share_bits(partitions), Maybe::new(None), 0);
        // SAFETY: the partition has that tray, which is used only while it is taken. Its count is below its room.
        unsafe {
            loop {
                let tray = partition << bits | (m.thread() as u32 + tries) & ((1 << bits) - 1);
                let (count, first) = (self.count(m, tray), self.entry(m, tray * Self::ENTRIES as u32));
                let seen = if pending.is_there() { count.swap(TAKEN, Relaxed) } else { TAKEN };
                let admitted = pending.only_if(seen != TAKEN);
                (pending, tries) = (pending.only_if(seen == TAKEN), tries + 1);
                let goes_on = m.any(pending.is_there()) & (tries < TRAY_TRIES);
                if let Some(entry) = admitted.get() {
                    // This acquires what the swap has seen, as in the table.
                    count.load(Acquire);
                    write_guarded::<M, T>(first.add(seen as usize), entry);
                    let mut sectors = Sectors([MaybeUninit::uninit(); MOST_TRAY_BYTES]);
                    unroll!(M, piece < Self::PIECES, {
                        M::load_wide(
                            sectors.0.as_mut_ptr().add(16 * piece).cast(),
                            first.byte_add(16 * piece).cast(),
                            false,
                        );
                    });
                    let next = (seen + 1) % Self::ENTRIES as u32;
                    full = Maybe::new(Some(sectors)).only_if(next == 0);
                    count.store(next, Release);
                }
                if !goes_on {
                    return (pending, full);
                }
                M::keep_rolled();
            }
        }
    }

    /// Stores a full tray.
    ///
    /// # Safety
    /// `to` is this thread's room for its entries, and aligned to 16 bytes.
    #[inline(always)]
    pub unsafe fn store<M: Machine>(to: *mut T, sectors: Sectors) {
        unroll!(M, piece < Self::PIECES, {
            // SAFETY: the caller's promise.
            unsafe { M::store_wide(to.byte_add(16 * piece).cast(), sectors.0.as_ptr().add(16 * piece).cast()) };
        });
    }

    /// How many places for entries they have.
    #[inline(always)]
    pub fn places(&self) -> u32 {
        self.len * Self::ENTRIES as u32
    }

    /// The entry that is left in a place, if any, and its partition.
    ///
    /// # Safety
    /// As for [`gather`](Self::gather), and a barrier has passed since its last call.
    #[inline(always)]
    pub unsafe fn left<M: Machine>(&self, m: M, partitions: u32, place: u32) -> (Maybe<T>, u32) {
        let (tray, nth) = (place / Self::ENTRIES as u32, place % Self::ENTRIES as u32);
        // SAFETY: the caller's promise, and a tray's count says how many entries it holds.
        unsafe {
            let is_there = tray < self.len && nth < self.count(m, tray).load(Relaxed);
            let partition = if is_there { tray >> self.share_bits(partitions) } else { 0 };
            (Maybe::new(super::maybe::hidden(is_there).then(|| memory::read::<M, T>(self.entry(m, place)))), partition)
        }
    }
}
