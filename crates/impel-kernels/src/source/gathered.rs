//! A source of indices, each looked up in another.

use super::{Source, slice::Registers};
use crate::{
    fault::Fault,
    index::Integer,
    run::Shape,
    simt::Machine,
    step::{Step, Stepped},
    tuning::{self, Profile},
    unroll,
};

/// Looks each index up in a source that may be read any number of times.
#[derive(Clone, Copy)]
pub struct Gather<S>(pub S);
crate::seal!([S] Gather<S>);

impl<I: Integer, S: Source> Step<I> for Gather<S> {
    type Out = S::Item;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, index: I) -> Result<Option<S::Item>, Fault> {
        // SAFETY: the position is in range.
        unsafe { self.0.read::<M>(index.position(self.0.len())?) }.map(Some)
    }
}

/// The same items as the stepped source. Where no closure stands in the way, it starts all the lookups of a haul before
/// any is used, so that they overlap.
#[derive(Clone, Copy)]
pub struct Gathered<I, T>(pub Stepped<I, Gather<T>>);
crate::seal!([I, T] Gathered<I, T>);

impl<I: Source<Item: Integer>, T: Source> Gathered<I, T> {
    const fn stages<M: Machine, S: Shape>() -> bool {
        let bytes = S::ROUNDS * S::WIDTH * size_of::<T::Item>();
        M::LANES > 1
            && I::ONLY_COPIES
            && T::ONLY_COPIES
            && !S::PREFETCHES
            && bytes > 0
            && bytes <= tuning::GATHERED_BYTES
    }
}

impl<I: Source<Item: Integer>, T: Source> Source for Gathered<I, T> {
    type Item = T::Item;
    type Staged = (I::Staged, Registers<T::Item>);
    const PROFILE: Profile = Profile { looks_up: true, ..<Stepped<I, Gather<T>> as Source>::PROFILE };

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.input.len()
    }

    #[inline(always)]
    unsafe fn stage<M: Machine, S: Shape>(&self, (indices, items): &mut Self::Staged, first: usize, stride: isize) {
        let Stepped { input, step: Gather(table) } = &self.0;
        // SAFETY: the caller's promise. Plain sources need no guard, and `stages` says that the registers hold the items.
        unsafe {
            input.stage::<M, S>(indices, first, stride);
            if const { Self::stages::<M, S>() } {
                unroll!(M, slot < S::ROUNDS * S::WIDTH, {
                    let at = first.wrapping_add_signed((slot / S::WIDTH) as isize * stride) + slot % S::WIDTH;
                    if let Ok(position) = input.get::<M, S>(indices, slot, at).unwrap_unchecked().position(table.len())
                    {
                        items.set(slot, table.read::<M>(position).unwrap_unchecked());
                    }
                });
            }
        }
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(
        &self,
        (indices, items): &Self::Staged,
        slot: usize,
        index: usize,
    ) -> Result<T::Item, Fault> {
        // SAFETY: the caller's promise, and `stage` filled the slot if its index is in range.
        unsafe {
            if const { Self::stages::<M, S>() } {
                self.0.input.get::<M, S>(indices, slot, index)?.position(self.0.step.0.len())?;
                Ok(items.get(slot))
            } else {
                self.0.get::<M, S>(indices, slot, index)
            }
        }
    }
}
