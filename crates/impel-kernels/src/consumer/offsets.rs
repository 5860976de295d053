//! Finds out whether stored offsets are sound, with no look-back and no wait on the host.
//!
//! One pass leaves the position of the first stray offset in a word that is never cleared. Whatever that holds is only a
//! *suspect*, which each reader tests against the offsets.

use super::Write;
use crate::{
    feed::{Offsets, Stored},
    index::Integer,
    pass::{Consumer, Drain, PassThread},
    run::{Run, Shape},
    simt::Machine,
    sink::Discard,
    tuning::Profile,
    unroll,
};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Takes these offsets, each with whether it is less than the one before it, and makes the first stray one the suspect.
#[derive(Clone, Copy)]
pub struct FindStray<T>(pub Stored<T>);
crate::seal!([T] FindStray<T>);

impl<T: Integer> Consumer<(bool, T)> for FindStray<T> {
    const PROFILE: Profile = Profile::NONE;

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<(bool, T)> {
        Finding { offsets: &self.0, first: usize::MAX }
    }
}

struct Finding<'a, T> {
    offsets: &'a Stored<T>,
    /// The position of this lane's first stray.
    first: usize,
}

impl<T: Integer> Drain<(bool, T)> for Finding<'_, T> {
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, _: &PassThread<M>, run: Run<(bool, T), S>) {
        unroll!(M, k < S::WIDTH, {
            let is_stray = |(falls, offset): (bool, T)| falls || offset.widen() > self.offsets.items as i128;
            if run.get(k).is_some_and(is_stray) && run.index + k > 0 {
                self.first = self.first.min(run.index + k);
            }
        });
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        if self.first != usize::MAX {
            // SAFETY: the promise of `open`, and this pass only accesses the suspect atomically.
            unsafe {
                let replace = |other| (other > self.first || !self.offsets.is_stray::<M>(other)).then_some(self.first);
                _ = AtomicUsize::from_ptr(cx.header.status.suspect::<M>()).fetch_update(Relaxed, Relaxed, replace);
            }
        }
    }
}

/// Fails if the offsets are bad, and does nothing else.
#[derive(Clone, Copy)]
pub struct Check<O>(pub O);
crate::seal!([O] Check<O>);

impl<O: Offsets> Consumer<()> for Check<O> {
    const PROFILE: Profile = Profile::NONE;

    #[inline(always)]
    fn prepare<M: Machine>(&self, cx: &PassThread<M>) {
        // SAFETY: a pass has the memory that its consumer was built on.
        unsafe { self.0.admit(cx) };
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<()> {
        // SAFETY: it uses no memory.
        unsafe { const { &Write(Discard) }.open() }
    }
}
