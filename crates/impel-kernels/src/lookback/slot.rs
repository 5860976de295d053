//! A value that one thread posts and others poll for.
//!
//! Each 8-byte word holds 4 bytes of the value beside a tag: the launch's epoch and the flags. A reader takes the value
//! only if all tags agree. So a value of any size needs no fence, and no slot needs clearing between launches.

use super::Carry;
use crate::{
    simt::{Machine, Word},
    unroll,
};
use core::mem::MaybeUninit;

const PRESENT: u32 = 1;
const CLOSED: u32 = 2;
const FLAG_BITS: u32 = 2;

/// Epochs start at 1 and stay below this.
pub const EPOCHS: u32 = 1 << (32 - FLAG_BITS);

/// A value padded to whole pairs of words, and to at least one.
#[repr(C, align(8))]
union Padded<T: Copy> {
    value: T,
    _pair: u64,
}

/// The size of a slot.
pub const fn bytes<T: Copy>() -> usize {
    2 * size_of::<Padded<T>>()
}

/// Fills a slot in device memory, or in the host's mailbox.
///
/// # Safety
/// `slot` is valid, aligned to 16, and only ever accessed through this module.
#[inline(always)]
pub unsafe fn post<M: Machine, T: Copy>(slot: *mut u64, epoch: u32, carry: Carry<T>, to_host: bool) {
    let flags = u32::from(carry.value.is_some()) * PRESENT + u32::from(carry.closed) * CLOSED;
    let tag = u64::from(epoch << FLAG_BITS | flags) << 32;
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

/// What was posted in this epoch, if it has all arrived.
///
/// # Safety
/// As for [`post`]. Whatever is posted there in this epoch is a `T`, and two posts differ in their flags.
#[inline(always)]
pub unsafe fn peek<M: Machine, T: Copy>(slot: *const u64, epoch: u32) -> Option<Carry<T>> {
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
    if !agree || tag >> FLAG_BITS != epoch {
        return None;
    }
    // SAFETY: equal tags mean that all words come from one post, and the flag that it held a value.
    let value = if tag & PRESENT != 0 { Some(unsafe { padded.assume_init().value }) } else { None };
    Some(Carry { value, closed: tag & CLOSED != 0 })
}
