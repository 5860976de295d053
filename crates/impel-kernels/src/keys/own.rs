//! The totals that each thread keeps by itself, for the first keys of its block's table. They need no lock, so a pass with a
//! handful of groups has no thread wait for another.

use crate::{
    fault::Thread,
    func::Operator,
    memory::{self, Region},
    simt::Machine,
};

#[derive(Clone, Copy)]
pub(super) struct Own<V> {
    /// Key by key, one for each thread.
    totals: Region<V>,
    /// How many keys have them: at most 32, since a thread has a bit for each.
    pub keys: u32,
    /// The keys for which this thread has one.
    filled: u32,
}

impl<V: Copy> Own<V> {
    pub const NONE: Self = Self { totals: Region::UNPLACED, keys: 0, filled: 0 };

    pub fn place(used: &mut usize, keys: usize, threads: usize) -> Self {
        assert!(keys <= u32::BITS as usize);
        Self { totals: Region::place(used, 1, keys * threads), keys: keys as u32, filled: 0 }
    }

    #[inline(always)]
    fn total(&self, m: impl Machine, number: u32) -> *mut V {
        self.totals.of_warp(m, 0).wrapping_add((number * m.threads() as u32 + m.thread() as u32) as usize)
    }

    /// This thread's total for a key, if it has one.
    ///
    /// # Safety
    /// It was placed for this launch, and the number is below `keys`.
    #[inline(always)]
    pub unsafe fn get<M: Machine>(&self, m: M, number: u32) -> Option<V> {
        // SAFETY: the caller's promise, and the bit says that this thread has written it.
        (self.filled >> number & 1 != 0).then(|| unsafe { memory::read_whole::<M, V>(self.total(m, number)) })
    }

    /// Joins a value to it.
    ///
    /// # Safety
    /// As for [`get`](Self::get).
    #[inline(always)]
    pub unsafe fn join<M: Machine>(&mut self, t: &Thread<M>, op: &impl Operator<V>, number: u32, value: V) {
        // SAFETY: the caller's promise, and it is this thread's alone.
        unsafe {
            let total = self.get(t.m, number).map_or(value, |old| t.apply(op, old, value));
            memory::write_whole::<M, V>(self.total(t.m, number), total);
        }
        self.filled |= 1 << number;
    }
}
