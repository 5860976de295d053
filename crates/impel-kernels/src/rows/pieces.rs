//! The totals of the pieces in one lane's stretch.

use super::{room::Sizes, strip::Strip};
use crate::{func::Operator, memory, simt::Machine};
use core::{marker::PhantomData, mem::MaybeUninit};

/// Goes through the totals of a lane's pieces, from the spare one on.
pub struct Cursor<Z, T> {
    /// The place in shared memory. A pointer that a loop carries would lose its address space.
    offset: u32,
    types: PhantomData<(Z, T)>,
}

impl<Z: Sizes, T> Cursor<Z, T> {
    #[inline(always)]
    pub fn new(m: impl Machine, strip: &Strip<Z>) -> Self {
        Self { offset: strip.total_offset::<T>(m, m.lane(), 0), types: PhantomData }
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.offset += Z::TOTAL as u32;
    }

    #[inline(always)]
    pub fn get(&self, m: impl Machine) -> *mut T {
        m.shared().wrapping_add(self.offset as usize).cast()
    }
}

/// Makes the totals of a lane's pieces.
pub struct Folding<Z, T> {
    /// The total of the piece that is under way goes there.
    to: Cursor<Z, T>,
    running: MaybeUninit<T>,
}

impl<Z: Sizes, T: Copy> Folding<Z, T> {
    #[inline(always)]
    pub fn new(m: impl Machine, strip: &Strip<Z>) -> Self {
        Self { to: Cursor::new(m, strip), running: MaybeUninit::uninit() }
    }

    /// Takes a value, under the caller's guard. It overwrites no total but those of earlier pieces.
    ///
    /// # Safety
    /// It is called as [`Strip::walk`] visits the lane's items.
    #[inline(always)]
    pub unsafe fn push<M: Machine>(&mut self, m: M, op: &impl Operator<T>, starts: bool, value: T) {
        // SAFETY: there is room for each piece and a spare, and the first value starts one.
        unsafe {
            if starts {
                self.close(m);
                self.to.advance();
                self.running.write(value);
            } else {
                self.running.write(op.call::<M>((self.running.assume_init(), value)));
            }
        }
    }

    /// Stores the total of the latest piece.
    ///
    /// # Safety
    /// As for `push`.
    #[inline(always)]
    pub unsafe fn close<M: Machine>(&self, m: M) {
        // SAFETY: the caller's promise.
        unsafe { memory::write::<M, MaybeUninit<T>>(self.to.get(m).cast(), self.running) }
    }
}
