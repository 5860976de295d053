//! A value that one thread posts and others poll for.
//!
//! Each 8-byte word holds 4 bytes of the value beside a tag: the launch's epoch and the flags. A reader takes the value
//! only if all tags agree. So a value of any size needs no fence, and no slot needs clearing between launches.
//!
//! That turns padding into numbers, which only assembly can do on a CPU. There a slot is one tag and the whole value.

use super::Carry;
use crate::{
    simt::{Machine, Word},
    unroll,
};
use core::{
    mem::MaybeUninit,
    sync::atomic::{
        AtomicU32, AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

const PRESENT: u32 = 1;
const CLOSED: u32 = 2;
const FLAG_BITS: u32 = 2;
const MISSING: u32 = 1 << FLAG_BITS;

/// Epochs start at 1 and stay below this, so that no tag is the number of a step.
pub const EPOCHS: u32 = crate::status::STEP_MARK >> FLAG_BITS;

/// A value padded to whole pairs of words, and to at least one.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
union Padded<T: Copy> {
    value: T,
    _pair: u64,
}

/// The size of a slot.
pub const fn bytes<T: Copy>() -> usize {
    2 * size_of::<Padded<T>>()
}

#[inline(always)]
fn tag<T>(epoch: u32, carry: &Carry<T>) -> u32 {
    epoch << FLAG_BITS | (u32::from(carry.value.is_some()) * PRESENT + u32::from(carry.closed) * CLOSED)
}

/// Fills a slot in device memory, or in the host's mailbox.
///
/// # Safety
/// `slot` is valid, aligned to 16, and only ever accessed through this module.
#[inline(always)]
pub unsafe fn post<M: Machine, T: Copy>(slot: *mut u64, epoch: u32, carry: Carry<T>, to_host: bool) {
    let tag = u64::from(tag(epoch, &carry)) << 32;
    let mut padded = MaybeUninit::<Padded<T>>::uninit();
    if let Some(value) = carry.value {
        padded.write(Padded { value });
    }
    unroll!(M, pair < bytes::<T>() / 16, {
        // SAFETY: the pair lies within both, and a `Word` may hold anything.
        unsafe {
            let [first, second] = padded.as_ptr().cast::<[Word; 2]>().add(pair).read();
            let words = [tag | u64::from(M::freeze(first)), tag | u64::from(M::freeze(second))];
            if to_host {
                M::post_pair_to_host(slot.add(2 * pair), words)
            } else {
                M::post_pair(slot.add(2 * pair), words)
            }
        }
    });
}

/// Whether no other thread has asked this of a slot in this epoch.
///
/// # Safety
/// As for [`post`], in device memory. Nothing is posted there in this epoch.
#[inline(always)]
pub unsafe fn is_first(slot: *mut u64, epoch: u32) -> bool {
    let word = u64::from(epoch << FLAG_BITS) << 32;
    // SAFETY: the caller's promise.
    unsafe { AtomicU64::from_ptr(slot) }.swap(word, Relaxed) != word
}

/// What a reader has found in a slot. It takes less code to poll with than an `Option<Carry<T>>`.
#[derive(Clone, Copy)]
pub struct Seen<T: Copy> {
    flags: u32,
    padded: MaybeUninit<Padded<T>>,
}

impl<T: Copy> Seen<T> {
    /// Nothing has arrived.
    #[inline(always)]
    pub fn missing() -> Self {
        Self { flags: MISSING, padded: MaybeUninit::uninit() }
    }

    /// Stands in for a post with no value.
    #[inline(always)]
    pub fn empty(closed: bool) -> Self {
        Self { flags: u32::from(closed) * CLOSED, padded: MaybeUninit::uninit() }
    }

    /// Whether nothing has arrived.
    #[inline(always)]
    pub fn is_missing(&self) -> bool {
        self.flags == MISSING
    }

    /// Whether a closed post has arrived.
    #[inline(always)]
    pub fn is_closed(&self) -> bool {
        self.flags & CLOSED != 0
    }

    /// The value that has arrived.
    #[inline(always)]
    pub fn value(&self) -> Option<T> {
        // SAFETY: only `peek` sets the flag, where all words come from one post that held a value.
        if self.flags & PRESENT != 0 { Some(unsafe { self.padded.assume_init().value }) } else { None }
    }

    /// The post, if it has arrived.
    #[inline(always)]
    pub fn carry(&self) -> Option<Carry<T>> {
        (!self.is_missing()).then_some(Carry { value: self.value(), closed: self.is_closed() })
    }
}

/// What was posted in this epoch, if it has all arrived.
///
/// # Safety
/// As for [`post`]. Whatever is posted there in this epoch is a `T`, and two posts differ in their flags.
#[inline(always)]
pub unsafe fn peek<M: Machine, T: Copy>(slot: *const u64, epoch: u32) -> Seen<T> {
    let mut padded = MaybeUninit::<Padded<T>>::uninit();
    let (mut tag, mut agree) = (0, true);
    unroll!(M, pair < bytes::<T>() / 16, {
        // SAFETY: the pair lies within both.
        let [first, second] = unsafe {
            let words = M::peek_pair(slot.add(2 * pair));
            padded.as_mut_ptr().cast::<[u32; 2]>().add(pair).write([words[0] as u32, words[1] as u32]);
            [(words[0] >> 32) as u32, (words[1] >> 32) as u32]
        };
        if pair == 0 {
            tag = first;
        }
        agree &= (first == tag) & (second == tag);
    });
    let flags = tag ^ epoch << FLAG_BITS;
    Seen { flags: if agree && flags < MISSING { flags } else { MISSING }, padded }
}

/// Fills a slot of a CPU.
///
/// # Safety
/// `slot` is valid and aligned to 8, and is not posted again while a thread may [`peek_whole`] at it for this epoch.
#[inline(always)]
pub unsafe fn post_whole<T: Copy>(slot: *mut u64, epoch: u32, carry: Carry<T>) {
    // SAFETY: a slot has room for a word and a value, which nobody reads before they see the tag.
    unsafe {
        if let Some(value) = carry.value {
            slot.add(1).cast::<T>().write_unaligned(value);
        }
        AtomicU32::from_ptr(slot.cast()).store(tag(epoch, &carry), Release);
    }
}

/// What was posted to a slot of a CPU in this epoch.
///
/// # Safety
/// As for [`post_whole`]. The slot's first word is zero or a tag, and whatever is posted there in this epoch is a `T`.
#[inline(always)]
pub unsafe fn peek_whole<T: Copy>(slot: *mut u64, epoch: u32) -> Option<Carry<T>> {
    // SAFETY: the caller's promise, and the tag says whether a value was written before it.
    unsafe {
        let flags = AtomicU32::from_ptr(slot.cast()).load(Acquire) ^ epoch << FLAG_BITS;
        let value = || (flags & PRESENT != 0).then(|| slot.add(1).cast::<T>().read_unaligned());
        (flags < MISSING).then(|| Carry { value: value(), closed: flags & CLOSED != 0 })
    }
}
