//! Values that many threads update with any operator. They have no padding, and are valid for any bits.
//!
//! A value of up to eight bytes is kept in one atomic word, and a larger one under a lock.

use crate::{
    atomic::{AtomicWord, from_bits, to_bits},
    fault::Thread,
    func::Operator,
    memory,
    run::{Run, Shape},
    simt::Machine,
    unroll,
};
use core::{
    hint::select_unpredictable,
    marker::PhantomData,
    mem::MaybeUninit,
    sync::atomic::{
        AtomicU32,
        Ordering::{Acquire, Relaxed, Release},
    },
};

/// Runs `f` under a lock whose other states are 0 and 1, unless it is taken. `f` gets the state, and gives the next.
///
/// # Safety
/// Threads access the lock only through this function and [`locked`], and `f` does not panic.
#[inline(always)]
pub(super) unsafe fn try_locked<M: Machine>(m: M, lock: *mut u32, f: impl FnOnce(u32) -> u32) -> bool {
    const TAKEN: u32 = 2;
    M::check(lock, 1, false);
    // SAFETY: the caller's promise.
    let lock = unsafe { AtomicU32::from_ptr(lock) };
    let state = lock.swap(TAKEN, Acquire);
    if state != TAKEN {
        lock.swap(f(state), Release);
    } else if M::LANES == 1 {
        m.sleep(0);
    }
    state != TAKEN
}

/// The same, however long it takes.
///
/// # Safety
/// As for [`try_locked`]. Only one thread has the lock if `alone`.
#[inline(always)]
pub(super) unsafe fn locked<M: Machine>(m: M, lock: *mut u32, alone: bool, f: impl Fn(u32) -> u32) {
    // SAFETY: the caller's promise.
    unsafe {
        if alone {
            return memory::write::<M, u32>(lock, f(memory::read::<M, u32>(lock)));
        }
        while !try_locked(m, lock, &f) {}
    }
}

/// Stores a value by atomic swaps, since `compute-sanitizer` knows no locks and would report a plain store.
///
/// # Safety
/// `to` is room for the value in whole words, under a lock that is held. The value has no padding.
#[inline(always)]
pub(super) unsafe fn store_words<M: Machine, T>(to: *mut u32, value: T) {
    unroll!(M, word < size_of::<T>().div_ceil(4), {
        let (mut bits, bytes) = (0u32, (size_of::<T>() - 4 * word).min(4));
        // SAFETY: the caller's promise.
        unsafe {
            (&raw mut bits).cast::<u8>().copy_from_nonoverlapping((&raw const value).byte_add(4 * word).cast(), bytes);
            AtomicU32::from_ptr(to.add(word)).swap(bits, Relaxed);
        }
    });
}

#[repr(C)]
struct Locked<T> {
    /// The lock, which is 1 once there is a value.
    state: u32,
    value: MaybeUninit<T>,
}

/// Cells that each hold a value or none. Zeroed ones hold none.
#[derive(Clone, Copy)]
pub struct Cells<T> {
    start: *mut u8,
    alone: bool,
    value: PhantomData<T>,
}

impl<T: Copy> Cells<T> {
    const ARE_WORDS: bool = size_of::<T>() <= 8;
    /// The size of one. A large one takes an odd number of its own words, so that neighbours lie in different banks.
    pub const BYTES: usize = match size_of::<T>() {
        0..=4 => 4,
        5..=8 => 8,
        _ => size_of::<Locked<T>>() | align_of::<Locked<T>>(),
    };
    /// A word holds its value's bits XOR these, so the one value that has them does not fit. It is a rare one.
    const EMPTY_BITS: u64 = 0xFFF5_C3A1_FFA5_3C97 & (u64::MAX >> if Self::BYTES == 4 { 32 } else { 0 });

    /// # Safety
    /// The cells that are used start there, aligned for a word and a `T`. Only one thread has them if `alone`.
    #[inline(always)]
    pub(super) unsafe fn new(start: *mut u8, alone: bool) -> Self {
        Self { start, alone, value: PhantomData }
    }

    #[inline(always)]
    fn at(self, cell: u32) -> *mut u8 {
        self.start.wrapping_add(cell as usize * Self::BYTES)
    }

    #[inline(always)]
    fn word<M: Machine>(self, cell: u32) -> AtomicWord {
        // SAFETY: the promise of `new`.
        unsafe { AtomicWord::new::<M>(self.at(cell), Self::BYTES, self.alone) }
    }

    #[inline(always)]
    fn decode(word: u64) -> Option<T> {
        // SAFETY: only a small value is kept in a word.
        (word != 0).then(|| unsafe { from_bits(word ^ Self::EMPTY_BITS) })
    }

    /// The value that does not fit in a cell, if there is one.
    #[inline(always)]
    pub(super) fn like_empty() -> Option<T> {
        // SAFETY: the value is small.
        (size_of::<T>() == Self::BYTES).then(|| unsafe { from_bits(Self::EMPTY_BITS) })
    }

    /// The word after one more value, which is 0 if their total does not fit.
    #[inline(always)]
    fn joined<M: Machine>(t: &Thread<M>, op: &impl Operator<T>, word: u64, value: T) -> u64 {
        to_bits(Self::decode(word).map_or(value, |old| t.apply(op, old, value))) ^ Self::EMPTY_BITS
    }

    /// What a cell holds, once no thread changes it.
    #[inline(always)]
    pub(super) fn get<M: Machine>(self, cell: u32) -> Option<T> {
        // SAFETY: the promise of `new`, and a state of 1 says that the value was written.
        unsafe {
            if const { Self::BYTES == 4 } {
                Self::decode(memory::read::<M, u32>(self.at(cell).cast()).into())
            } else if const { Self::ARE_WORDS } {
                Self::decode(memory::read::<M, u64>(self.at(cell).cast()))
            } else {
                let guarded = memory::read::<M, Locked<T>>(self.at(cell).cast());
                (guarded.state == 1).then(|| guarded.value.assume_init())
            }
        }
    }

    /// Joins a value into a cell. If their total does not fit, it is returned and the cell left empty.
    #[inline(always)]
    pub(super) fn join<M: Machine>(self, t: &Thread<M>, op: &impl Operator<T>, cell: u32, value: T) -> Option<T> {
        if const { Self::ARE_WORDS } {
            // Of threads that compare and swap, one gets through at a time. These take the cell's value out and put
            // their total back, and if another came between, go on with that one's. So each turn of each is progress.
            let (word, mut value) = (self.word::<M>(cell), value);
            loop {
                let new = Self::joined(t, op, if self.alone { word.load() } else { word.swap(0) }, value);
                if self.alone {
                    _ = word.replace(0, new);
                }
                match if self.alone || new == 0 { None } else { Self::decode(word.swap(new)) } {
                    Some(other) => value = other,
                    None => return Self::like_empty().filter(|_| new == 0),
                }
            }
        }
        // SAFETY: the promise of `new`, and the lock is held.
        unsafe { locked(t.m, self.at(cell).cast(), self.alone, |state| self.join_locked(t, op, cell, state, value)) };
        None
    }

    /// Joins a value into a cell whose lock had this state, and returns the next.
    ///
    /// # Safety
    /// The cell is one of these, and its lock is held.
    #[inline(always)]
    unsafe fn join_locked<M: Machine>(
        self,
        t: &Thread<M>,
        op: &impl Operator<T>,
        cell: u32,
        state: u32,
        value: T,
    ) -> u32 {
        // SAFETY: the caller's promise, and a state of 1 says that the value was written. It starts on a word of its cell,
        // which is whole words.
        unsafe {
            let room = &raw mut (*self.at(cell).cast::<Locked<T>>()).value;
            let total = if state == 1 { t.apply(op, (*room).assume_init(), value) } else { value };
            if self.alone { room.write(MaybeUninit::new(total)) } else { store_words::<M, T>(room.cast(), total) }
        }
        1
    }

    /// Tries once to join each item into its cell, if it has one, and removes those that got in. A CPU does not try.
    ///
    /// Lanes access a `spare` cell without changing it where they have no item. With no branch between them, all
    /// accesses are in flight together.
    #[inline(always)]
    pub(super) fn try_join<M: Machine, S: Shape>(
        self,
        t: &Thread<M>,
        op: &impl Operator<T>,
        run: &mut Run<(usize, T), S>,
        (cell_of, spare): (impl Fn(usize, usize) -> Option<u32>, u32),
    ) {
        if const { M::LANES == 1 } {
            return;
        }
        let item = |run: &Run<(usize, T), S>, k| run.get(k).and_then(|(bin, value)| Some((cell_of(bin, k)?, value)));
        if const { !Self::ARE_WORDS } {
            return unroll!(M, k < S::WIDTH, {
                if let Some((cell, value)) = item(run, k) {
                    // SAFETY: the promise of `new`, the lock is held, and no slot gains an item.
                    unsafe {
                        let join = |state| self.join_locked(t, op, cell, state, value);
                        run.assume(k, !try_locked(t.m, self.at(cell).cast(), join));
                    }
                }
            });
        }
        let mut seen = Run::<(AtomicWord, u64), S>::empty(0);
        unroll!(M, k < S::WIDTH, {
            let word = self.word::<M>(item(run, k).map_or(spare, |(cell, _)| cell));
            seen.set(k, Some((word, word.load())));
        });
        unroll!(M, k < S::WIDTH, {
            if let Some((word, old)) = seen.get(k) {
                let new = item(run, k).map_or(0, |(_, value)| Self::joined(t, op, old, value));
                let got_in = word.replace(old, select_unpredictable(new == 0, old, new)).is_ok() & (new != 0);
                // SAFETY: no slot gains an item.
                unsafe { run.assume(k, run.has(k) & !got_in) };
            }
        });
    }
}
