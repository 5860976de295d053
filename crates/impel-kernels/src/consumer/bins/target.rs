//! The buffer that a scatter joins its values into. They have no padding, and are valid for any bits.
//!
//! A value that is an aligned word is updated by compare-and-swap, or by the GPU's own sum if that is what the operator
//! does. Any other takes a lock.

use super::cell::{locked, try_locked};
use crate::{
    atomic::{AtomicWord, from_bits, to_bits},
    fault::Thread,
    func::Operator,
    simt::{Machine, Probe, Sum, float_sums},
    source::Slice,
};
use core::marker::PhantomData;

/// The most locks that the values of a [`Target`] share.
pub const LOCKS: usize = 1 << 18;

/// A buffer of values that nothing else uses during the pass.
#[derive(Clone, Copy)]
pub struct Target<T> {
    /// The values.
    pub values: Slice<T>,
    /// A zeroed word for each, or [`LOCKS`] if that is fewer, if it [needs](Self::needs_locks) them.
    pub locks: *mut u32,
}

/// Applies an operator, in the form that [`Machine::sum`] looks for.
struct Applied<T, Op>(PhantomData<(T, Op)>);

impl<T: Copy, Op: Operator<T>> Probe for Applied<T, Op> {
    unsafe extern "C-unwind" fn run<M: Machine>(data: *mut u8) {
        let values = data.cast::<T>();
        // SAFETY: it never runs.
        unsafe {
            let op = values.add(3).cast::<Op>().read();
            values.add(2).write(op.call::<M>((values.read(), values.add(1).read())));
        }
    }
}

/// Which of the GPU's own sums an operator is. A constant.
#[inline(always)]
pub(super) fn sum<M: Machine, T: Copy, Op: Operator<T>>() -> Sum {
    if const { M::LANES > 1 && matches!(size_of::<T>(), 4 | 8) } { M::sum::<Applied<T, Op>>() } else { Sum::None }
}

impl<T: Copy> Target<T> {
    /// Whether its values are no aligned words. A GPU swaps a smaller value as the whole word round it, which must not
    /// reach outside the buffer.
    #[inline(always)]
    pub fn needs_locks(values: Slice<T>) -> bool {
        let (start, size) = (values.start.addr(), size_of::<T>());
        match size {
            1 | 2 => !start.is_multiple_of(4) || !(values.len * size).is_multiple_of(4),
            4 | 8 => align_of::<T>() < size && !start.is_multiple_of(size),
            _ => true,
        }
    }

    /// The lock of a bin, which is in range. Bins that lie a power of two apart do not share theirs.
    #[inline(always)]
    fn lock<M: Machine>(self, bin: usize) -> *mut u32 {
        let turn = (bin / LOCKS).wrapping_mul(0x9E37_79B9) >> 14;
        M::global(self.locks).wrapping_add(bin.wrapping_add(turn) % LOCKS)
    }

    /// # Safety
    /// As for [`join`](Self::join), and it needs no locks.
    #[inline(always)]
    unsafe fn word<M: Machine>(self, bin: usize) -> AtomicWord {
        // SAFETY: the caller's promise.
        unsafe { AtomicWord::new::<M>(self.values.at::<M>(bin).cast(), size_of::<T>(), false) }
    }

    /// Adds a value to a bin with the GPU's own sum, for which no thread waits. Returns whether that was possible.
    ///
    /// # Safety
    /// As for [`join`](Self::join).
    #[inline(always)]
    pub(super) unsafe fn add<M: Machine, Op: Operator<T>>(self, bin: usize, value: T) -> bool {
        let (sum, bits) = (sum::<M, T, Op>(), to_bits(value));
        let is_inexact = size_of::<T>() == 4 && !float_sums::adds_exactly(f32::from_bits(bits as u32));
        if sum == Sum::None || Self::needs_locks(self.values) || sum == Sum::Floats && is_inexact {
            return false;
        }
        // SAFETY: the caller's promise. The value is an aligned word of 4 or 8 bytes, which threads access atomically.
        unsafe { M::add(self.values.at::<M>(bin).cast(), bits, size_of::<T>() == 8, sum) };
        true
    }

    /// What [`try_join`](Self::try_join) is to expect in a bin.
    ///
    /// # Safety
    /// As for [`join`](Self::join).
    #[inline(always)]
    pub(super) unsafe fn look<M: Machine>(self, bin: usize) -> u64 {
        // SAFETY: the caller's promise.
        if Self::needs_locks(self.values) { 0 } else { unsafe { self.word::<M>(bin) }.load() }
    }

    /// Joins a value into a bin, unless another thread is in the way. Returns whether it did.
    ///
    /// # Safety
    /// As for [`join`](Self::join), and `seen` comes from a [`look`](Self::look) at the bin.
    #[inline(always)]
    pub(super) unsafe fn try_join<M: Machine>(
        self,
        t: &Thread<M>,
        op: &impl Operator<T>,
        (bin, value): (usize, T),
        seen: u64,
    ) -> bool {
        if M::is_outrun() {
            return false;
        }
        // SAFETY: the caller's promise, and all threads access the values in the same one of the two ways.
        unsafe {
            if Self::needs_locks(self.values) {
                return try_locked(t.m, self.lock::<M>(bin), |_| self.join_alone(t, op, bin, value));
            }
            // Most values leave a minimum or a maximum as it is.
            let new = to_bits(t.apply(op, from_bits(seen), value));
            new == seen || self.word::<M>(bin).replace(seen, new).is_ok()
        }
    }

    /// Joins a value into a bin, however long that takes.
    ///
    /// # Safety
    /// The bin is in range, and the memory of the target is still there.
    #[inline(always)]
    pub(super) unsafe fn join<M: Machine>(self, t: &Thread<M>, op: &impl Operator<T>, bin: usize, value: T) {
        // SAFETY: the caller's promise, and all threads access the values in the same one of the two ways.
        unsafe {
            if Self::needs_locks(self.values) {
                return locked(t.m, self.lock::<M>(bin), false, |_| self.join_alone(t, op, bin, value));
            }
            let word = self.word::<M>(bin);
            let mut old = word.load();
            while let Err(found) = word.replace(old, to_bits(t.apply(op, from_bits(old), value))) {
                old = found;
            }
        }
    }

    /// Returns the next state of the bin's lock.
    ///
    /// # Safety
    /// As for [`join`](Self::join), and that lock is held.
    #[inline(always)]
    unsafe fn join_alone<M: Machine>(self, t: &Thread<M>, op: &impl Operator<T>, bin: usize, value: T) -> u32 {
        // SAFETY: the caller's promise.
        unsafe {
            let total = self.values.at::<M>(bin);
            M::check(total, 1, false);
            *total = t.apply(op, *total, value);
        }
        0
    }
}
