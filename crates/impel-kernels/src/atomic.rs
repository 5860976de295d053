//! A value of up to eight bytes as the bits of a word that threads share.

use crate::simt::Machine;
use core::{
    mem::MaybeUninit,
    sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed},
};

/// The bits of a value that has no padding.
#[inline(always)]
pub fn to_bits<T>(value: T) -> u64 {
    let mut bits = 0u64;
    // SAFETY: no more is copied than both have, and the value has no padding.
    unsafe { (&raw mut bits).cast::<u8>().copy_from_nonoverlapping((&raw const value).cast(), size_of::<T>().min(8)) };
    bits
}

/// The value that has these bits.
///
/// # Safety
/// `T` has at most eight bytes, and these are a valid one.
#[inline(always)]
pub unsafe fn from_bits<T>(bits: u64) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the caller's promise, so the bits fill the value.
    unsafe {
        value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping((&raw const bits).cast(), size_of::<T>().min(8));
        value.assume_init()
    }
}

/// An aligned word of 1, 2, 4 or 8 bytes that threads access only through this type.
#[derive(Clone, Copy)]
pub struct AtomicWord {
    at: *mut u8,
    bytes: usize,
    /// Whether only one thread has it.
    alone: bool,
}

macro_rules! with_atomic {
    ($word:ident, |$atomic:ident| $body:expr) => {
        with_atomic!(@ $word, $atomic, $body, 1 => AtomicU8, 2 => AtomicU16, 4 => AtomicU32, _ => AtomicU64)
    };
    (@ $word:ident, $atomic:ident, $body:expr, $($bytes:pat => $type:ty),*) => {
        match $word.bytes {
            $($bytes => {
                // SAFETY: the promise of `AtomicWord::new`.
                let $atomic = unsafe { <$type>::from_ptr($word.at.cast()) };
                $body
            })*
        }
    };
}

#[allow(clippy::useless_conversion)]
impl AtomicWord {
    /// # Safety
    /// It is such a word.
    #[inline(always)]
    pub unsafe fn new<M: Machine>(at: *mut u8, bytes: usize, alone: bool) -> Self {
        M::check(at, bytes, false);
        Self { at, bytes, alone }
    }

    #[inline(always)]
    pub fn load(self) -> u64 {
        with_atomic!(self, |atomic| atomic.load(Relaxed).into())
    }

    #[inline(always)]
    pub fn swap(self, new: u64) -> u64 {
        with_atomic!(self, |atomic| atomic.swap(new as _, Relaxed).into())
    }

    /// Stores `new` if it still holds `old`, and otherwise returns what it holds.
    #[inline(always)]
    pub fn replace(self, old: u64, new: u64) -> Result<(), u64> {
        if self.alone {
            with_atomic!(self, |atomic| atomic.store(new as _, Relaxed));
            return Ok(());
        }
        with_atomic!(self, |atomic| {
            atomic.compare_exchange(old as _, new as _, Relaxed, Relaxed).map(drop).map_err(u64::from)
        })
    }
}
