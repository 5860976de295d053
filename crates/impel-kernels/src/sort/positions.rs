//! The column of an `argsort`, which moves four bytes for each row and is stored whole only at the end.

use super::{Allocate, Rows};
use crate::{
    fault::Fault,
    memory,
    run::{Run, Shape},
    simt::Machine,
    sink::Sink,
    source::{Slice, Source},
    tuning::Profile,
    unroll,
};
use core::ptr;

/// Which 32 bits of each position a sort carries. Where both are needed it runs twice, and finds the same order.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Half {
    /// Storing it in a whole position clears the other half.
    Low = 0,
    /// Storing it leaves the other half.
    High = 1,
}

/// One [`Half`] of the position that each row had at first.
///
/// All its forms have one type, so that one kernel serves the first pass, the last, and those between.
#[derive(Clone, Copy)]
pub struct Positions {
    /// The first item, or null if each row is still at its position.
    start: *mut u32,
    len: usize,
    /// The bytes from one item to the next.
    stride: u32,
    half: Half,
}
crate::seal!(Positions);

impl Positions {
    /// Those of `len` rows that have not moved, which take no memory.
    ///
    /// # Safety
    /// Nothing writes them.
    pub unsafe fn unmoved(len: usize, half: Half) -> Self {
        Self { start: ptr::null_mut(), len, stride: 4, half }
    }

    /// The halves of whole positions.
    pub fn within(whole: Slice<usize>, half: Half) -> Self {
        // On a GPU the low half comes first.
        let start = whole.start.cast::<u32>().wrapping_add(half as usize);
        Self { start, len: whole.len, stride: 8, half }
    }

    #[inline(always)]
    fn at<M: Machine>(&self, index: usize) -> *mut u32 {
        M::global(self.start).wrapping_byte_add(index * self.stride as usize)
    }
}

impl Source for Positions {
    type Item = u32;
    type Staged = ();
    const PROFILE: Profile = Profile::column::<u32>();

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, _: &(), _: usize, index: usize) -> Result<u32, Fault> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.row::<M>(index) })
    }
}

impl Sink<u32> for Positions {
    const PROFILE: Profile = Profile::column::<u32>();

    #[inline(always)]
    fn room(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn put<M: Machine>(&self, index: usize, item: u32) {
        // Found before the choice, which then needs no branch.
        let to = self.at::<M>(index);
        // SAFETY: the caller's promise, and the low half starts its whole position.
        unsafe {
            if (self.stride == 8) & (self.half == Half::Low) {
                memory::write::<M, u64>(to.cast(), item.into())
            } else {
                memory::write::<M, u32>(to, item)
            }
        }
    }

    #[inline(always)]
    unsafe fn put_run<M: Machine, S: Shape>(&self, mut run: Run<u32, S>) {
        unroll!(M, k < S::WIDTH, {
            if let Some(item) = run.take(k) {
                // SAFETY: the caller's promise.
                unsafe { self.put::<M>(run.index + k, item) }
            }
        });
    }
}

impl Rows<u32> for Positions {
    const COLUMNS: usize = 1;
    const WIDEST: usize = size_of::<u32>();

    #[inline(always)]
    unsafe fn row<M: Machine>(&self, index: usize) -> u32 {
        if self.start.is_null() {
            return (index as u64 >> (u32::BITS * self.half as u32)) as u32;
        }
        // SAFETY: the caller's promise.
        unsafe { memory::read::<M, u32>(self.at::<M>(index)) }
    }

    #[inline(always)]
    fn side_by_side(self) -> Self {
        Self { stride: 4, ..self }
    }

    #[inline(always)]
    unsafe fn stash<M: Machine>(column: usize, stage: *mut u8, place: usize, row: u32) {
        // SAFETY: the caller's promise.
        unsafe { Slice::stash::<M>(column, stage, place, row) }
    }

    #[inline(always)]
    unsafe fn unstash<M: Machine>(&self, _: usize, stage: *const u8, place: usize, index: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.put::<M>(index, memory::read::<M, u32>(stage.cast::<u32>().add(place))) }
    }

    fn spare<A: Allocate>(&self, memory: &mut A) -> Result<Self, A::Error> {
        Ok(Self { start: memory.column(self.len)?.start, stride: 4, ..*self })
    }
}
