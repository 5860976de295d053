//! Stores each value at the position that comes with it.

use crate::{
    pass::{Consumer, Drain, PassThread},
    run::{Run, Shape, Single},
    simt::Machine,
    source::Slice,
    tuning::{NEAR_STORES, Profile},
    unroll,
    warp::{self, From},
};
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

/// Takes `(position, value)` items.
#[derive(Clone, Copy)]
pub struct Scatter<T>(Slice<T>);
crate::seal!([T] Scatter<T>);

impl<T> Scatter<T> {
    /// # Safety
    /// The positions lie within the target. The values have no padding and are valid for any bits.
    pub unsafe fn new(target: Slice<T>) -> Self {
        Self(target)
    }
}

impl<T: Copy> Consumer<(usize, T)> for Scatter<T> {
    const PROFILE: Profile = Profile::NONE;

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<(usize, T)> {
        Scattering { target: self.0, last: u32::MAX / 2 }
    }
}

struct Scattering<T> {
    target: Slice<T>,
    /// The low bits of a position that this lane has lately stored to.
    last: u32,
}

impl<T: Copy> Drain<(usize, T)> for Scattering<T> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<(usize, T), S>) {
        // A store to part of a sector makes the cache fetch the rest, which it does faster when asked by a prefetch. But
        // neighbouring stores may fill their sector, and in a sweep with gaps a prefetch fetches more than they need.
        let first = run.get(0).map_or(self.last, |(position, _)| position as u32);
        let gap = first.abs_diff(warp::shuffle(cx.m, first, From::Below(1)));
        let step = first.abs_diff(core::mem::replace(&mut self.last, first));
        let sweeps = M::LANES > 1 && cx.m.any((1..=S::WIDTH as u32).contains(&gap) | (1..=NEAR_STORES).contains(&step));
        unroll!(M, k < S::WIDTH, {
            if let Some((position, value)) = run.get(k) {
                // SAFETY: the position is in range. Threads that meet there only store atomic words of one size.
                unsafe {
                    if !sweeps {
                        M::prefetch(self.target.at::<M>(position));
                    }
                    store_words::<M, T>(self.target.at::<M>(position), value);
                }
            }
        });
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<(usize, T), Single>) {
        self.accept(cx, run);
    }

    #[inline(always)]
    fn close<M: Machine>(self, _: &PassThread<M>) {}
}

/// # Safety
/// `to` is valid and only written this way during the pass, and `T` has no padding.
#[inline(always)]
unsafe fn store_words<M: Machine, T>(to: *mut T, value: T) {
    macro_rules! store {
        ($atomic:ty, $word:ty) => {
            unroll!(M, i < size_of::<T>() / size_of::<$word>(), {
                // SAFETY: the caller's promise, and a word is no wider than the alignment of `T`.
                unsafe {
                    let word = (&raw const value).cast::<$word>().add(i).read();
                    <$atomic>::from_ptr(to.cast::<$word>().add(i)).store(word, Relaxed);
                }
            })
        };
    }
    match align_of::<T>() {
        1 => store!(AtomicU8, u8),
        2 => store!(AtomicU16, u16),
        4 => store!(AtomicU32, u32),
        _ => store!(AtomicU64, u64),
    }
}
