//! Totals that are still owed to some bins. Each bin has one slot that it may take, and pushes out whatever is there.

use super::cell::store_words;
use crate::{fault::Thread, func::Operator, memory, simt::Machine};
use core::{
    mem::MaybeUninit,
    sync::atomic::{
        AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

/// A slot's tag is 0 while it is empty, this while a thread has it, and otherwise one more than its bin.
const TAKEN: u64 = u64::MAX;

/// Room for a value in whole words.
#[repr(C, align(4))]
struct Room<T>(MaybeUninit<T>);

/// Mixes the bits of a bin into the high ones.
#[inline(always)]
pub(super) fn scramble(bin: usize, seed: u32) -> u32 {
    let high = ((bin as u64 >> 32) as u32).wrapping_add(seed).wrapping_mul(0x85EB_CA6B);
    let mixed = (bin as u32 ^ high).wrapping_mul(0x9E37_79B9);
    (mixed ^ mixed >> 15).wrapping_mul(0x2C1B_3C6D)
}

/// The slots in shared or device memory. Zeroed ones are empty.
#[derive(Clone, Copy)]
pub(super) struct Cache<T> {
    values: *mut Room<T>,
    pub slots: u32,
    /// Users with the same seed give a bin the same slot.
    seed: u32,
}

impl<T: Copy> Cache<T> {
    pub const SLOT_BYTES: usize = size_of::<Room<T>>() + size_of::<u64>();

    /// # Safety
    /// So many slots start there, aligned for a tag and a `T`. Their number is even, and 0 if `T` has no bytes: then the
    /// bins could be so many that one has the tag of a taken slot. The values have no padding.
    #[inline(always)]
    pub unsafe fn new(start: *mut u8, slots: u32, seed: u32) -> Self {
        Self { values: start.cast(), slots, seed }
    }

    #[inline(always)]
    fn slot(self, bin: usize) -> u32 {
        ((u64::from(scramble(bin, self.seed)) * u64::from(self.slots)) >> 32) as u32
    }

    #[inline(always)]
    fn tag_at(self, slot: u32) -> *mut u64 {
        self.values.wrapping_add(self.slots as usize).cast::<u64>().wrapping_add(slot as usize)
    }

    /// # Safety
    /// The slot is in range.
    #[inline(always)]
    unsafe fn tag<'a, M: Machine>(self, slot: u32) -> &'a AtomicU64 {
        M::check(self.tag_at(slot), 1, false);
        // SAFETY: the caller's promise and that of `new`. Threads access tags atomically while any may change.
        unsafe { AtomicU64::from_ptr(self.tag_at(slot)) }
    }

    /// Whether it seems to have the bin. A slot that is taken most likely belongs to a popular one.
    #[inline(always)]
    pub fn may_have<M: Machine>(self, bin: usize) -> bool {
        if const { size_of::<T>() == 0 } {
            return false;
        }
        // SAFETY: only a cache in shared memory is asked, which has slots if its values have bytes.
        let tag = unsafe { self.tag::<M>(self.slot(bin)) }.load(Relaxed);
        (tag == bin as u64 + 1) | (tag == TAKEN)
    }

    /// Takes an item, and returns the one that has to make way. With no slots that is the item itself.
    #[inline(always)]
    pub fn put<M: Machine>(self, t: &Thread<M>, op: &impl Operator<T>, item: (usize, T)) -> Option<(usize, T)> {
        if self.slots == 0 {
            return Some(item);
        }
        let (slot, (bin, value)) = (self.slot(item.0), item);
        let (own, room) = (bin as u64 + 1, self.values.wrapping_add(slot as usize));
        M::check(room, 1, false);
        // SAFETY: the slot is in range. Its value is used only while it is taken, and was written unless it was empty. A
        // CPU's cache has one thread.
        unsafe {
            let tag = self.tag::<M>(slot);
            loop {
                let found = if M::LANES == 1 { tag.load(Relaxed) } else { tag.swap(TAKEN, Acquire) };
                if found != TAKEN {
                    let old = (found != 0).then(|| (found as usize - 1, (*room).0.assume_init()));
                    let total = old.filter(|_| found == own).map_or(value, |old| t.apply(op, old.1, value));
                    if M::LANES == 1 {
                        (*room).0.write(total);
                        tag.store(own, Relaxed);
                    } else {
                        store_words::<M, T>(room.cast(), total);
                        tag.swap(own, Release);
                    }
                    return old.filter(|_| found != own);
                }
            }
        }
    }

    /// What a slot holds, if there is such a slot.
    ///
    /// # Safety
    /// No thread changes the cache any more.
    #[inline(always)]
    pub unsafe fn get<M: Machine>(self, slot: usize) -> Option<(usize, T)> {
        if slot >= self.slots as usize {
            return None;
        }
        // SAFETY: the caller's promise, and the value was written unless the slot is empty.
        unsafe {
            let bin = memory::read::<M, u64>(self.tag_at(slot as u32)).checked_sub(1)?;
            Some((bin as usize, memory::read::<M, T>(self.values.add(slot).cast())))
        }
    }
}
