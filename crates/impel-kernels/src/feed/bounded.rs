//! Reads a buffer whose length is on the device.

use super::Linear;
use crate::{
    memory,
    pass::{Drain, Feed, Layout, Lengths, PassThread},
    run::Shape,
    simt::Machine,
    source::Slice,
    tuning::Profile,
};

/// The first items of a buffer. Until the host [learns](Feed::learn) how many, its work and its bound are the capacity.
#[derive(Clone, Copy)]
pub struct Bounded<T> {
    items: Linear<Slice<T>>,
    len: *mut usize,
}
crate::seal!([T] Bounded<T>);

impl<T> Bounded<T> {
    /// # Safety
    /// `len` holds one number, which is at most the length of `room`. That many of its items are valid.
    pub unsafe fn new(room: Slice<T>, len: Slice<usize>) -> Self {
        Self { items: Linear(room), len: len.start }
    }
}

impl<T: Copy> Feed for Bounded<T> {
    type Item = T;
    const EXACT: bool = false;
    const PROFILE: Profile = Profile { bounded: true, ..Linear::<Slice<T>>::PROFILE };

    #[inline(always)]
    fn work(&self) -> usize {
        self.items.work()
    }

    fn bound(&self) -> usize {
        self.items.bound()
    }

    fn stored_len(&self) -> *mut usize {
        self.len
    }

    fn learn<L: Lengths>(&mut self, lengths: &mut L) -> Result<(), L::Error> {
        // SAFETY: the promise of `new`.
        self.items.0.len = unsafe { lengths.read(self.len) }?;
        Ok(())
    }

    #[inline(always)]
    unsafe fn measure<M: Machine>(&self) -> (usize, usize) {
        // SAFETY: the caller's promise.
        let len = unsafe { memory::read::<M, usize>(M::global(self.len)) };
        (len, len)
    }

    fn reserve(&mut self, _: &mut Layout) {}

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<T>) {
        // SAFETY: the caller's promise, and the span lies within the length.
        unsafe { self.items.push::<M, S>(cx, drain) }
    }
}
