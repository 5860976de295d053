//! What a thread holds in registers.
//!
//! The compiler keeps a struct in local memory if it is only ever copied whole, so such rows are copied word by word.

use crate::{
    simt::{Machine, Word},
    tuning::sort::MAX_ITEMS,
    unroll,
    warp::{self, From},
};
use core::{hint::select_unpredictable, marker::PhantomData, mem::MaybeUninit};

/// A row padded to whole words.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
struct Words<T: Copy>(MaybeUninit<T>);

/// Whether a copy of the row is one of a number.
const fn is_scalar<T>() -> bool {
    matches!(size_of::<T>(), 0 | 1 | 2 | 4 | 8)
}

#[inline(always)]
fn copy_if<M: Machine, T: Copy>(condition: bool, to: &mut Words<T>, from: &Words<T>) {
    let (to, from) = (&raw mut *to, &raw const *from);
    unroll!(M, i < size_of::<Words<T>>() / size_of::<Word>(), {
        // SAFETY: `Words` is a whole number of aligned words, and a `Word` may hold anything.
        unsafe {
            let (to, from) = (to.cast::<Word>().add(i), from.cast::<Word>().add(i));
            *to = select_unpredictable(condition, *from, *to);
        }
    });
}

/// `if condition { yes } else { no }`, without a branch.
#[inline(always)]
pub fn choose<M: Machine, T: Copy>(condition: bool, yes: MaybeUninit<T>, no: MaybeUninit<T>) -> MaybeUninit<T> {
    if const { is_scalar::<T>() } {
        return if condition { yes } else { no };
    }
    let mut chosen = Words(no);
    copy_if::<M, T>(condition, &mut chosen, &Words(yes));
    chosen.0
}

/// Slots that start without rows. Those past a shape's items are never touched, so they cost nothing.
pub struct Held<M, T: Copy>([Words<T>; MAX_ITEMS], PhantomData<M>);

impl<M: Machine, T: Copy> Held<M, T> {
    #[inline(always)]
    pub fn new() -> Self {
        Self([const { Words(MaybeUninit::uninit()) }; MAX_ITEMS], PhantomData)
    }

    #[inline(always)]
    pub fn get(&self, k: usize) -> MaybeUninit<T> {
        if const { is_scalar::<T>() } {
            return self.0[k].0;
        }
        let mut row = Words(MaybeUninit::uninit());
        copy_if::<M, T>(true, &mut row, &self.0[k]);
        row.0
    }

    #[inline(always)]
    pub fn set(&mut self, k: usize, row: MaybeUninit<T>) {
        if const { is_scalar::<T>() } {
            self.0[k].0 = row;
        } else {
            copy_if::<M, T>(true, &mut self.0[k], &Words(row));
        }
    }

    #[inline(always)]
    pub fn put(&mut self, k: usize, row: T) {
        self.set(k, MaybeUninit::new(row));
    }
}

/// A number of `BITS` bits for each of a thread's rows, several to a register.
pub struct Packed<const BITS: usize>([u32; MAX_ITEMS]);

impl<const BITS: usize> Packed<BITS> {
    pub const ZEROS: Self = Self([0; MAX_ITEMS]);

    #[inline(always)]
    pub fn get(&self, k: usize) -> usize {
        (self.0[k * BITS / 32] >> (k * BITS % 32)) as usize % (1 << BITS)
    }

    /// Sets the numbers in order, up to `count` of them. All lanes of the warp call it.
    #[inline(always)]
    pub fn set(&mut self, m: impl Machine, k: usize, count: usize, number: u32) {
        let word = &mut self.0[k * BITS / 32];
        *word |= number << (k * BITS % 32);
        if ((k + 1) * BITS).is_multiple_of(32) || k + 1 == count {
            // The compiler cannot see through a shuffle. Without one it would keep each number in a register of its own.
            *word = warp::shuffle(m, *word, From::Above(0));
        }
    }
}
