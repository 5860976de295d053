//! Sequences of known length that can be read anywhere.

mod bits;
mod gathered;
mod generated;
mod permutation;
mod reorder;
mod slice;

pub use bits::Bits;
pub use gathered::{Gather, Gathered};
pub use generated::{Counting, Repeat};
pub use permutation::Permutation;
pub use reorder::{Chain, Reindex, Rev, Subrange, Windows};
pub use slice::{Slice, SliceMut};

use crate::{
    fault::Fault,
    run::{Shape, Single},
    simt::Machine,
    step::{self, Step, Stepped},
    tuning::Profile,
};

/// A lazy sequence.
///
/// A warp reads it a haul at a time, in two phases: [`stage`](Self::stage) starts every load, and only then does
/// [`get`](Self::get) run closures. So loads stay wide and overlap, whatever lies between a slice and its consumer.
#[allow(clippy::len_without_is_empty)]
pub trait Source: Copy + crate::sealed::Sealed {
    /// What it yields.
    type Item;
    /// The registers that hold a haul of one lane.
    type Staged: Uninit;
    /// What it adds to a pass.
    const PROFILE: Profile;
    /// Whether it only copies items: it runs no closure and finds no fault, so it may be read early, again and unguarded.
    const ONLY_COPIES: bool = false;
    /// Whether it runs no closure and has no `&mut` items, so that nobody can tell how often it is read.
    const REPEATABLE: bool = Self::ONLY_COPIES;

    /// How many items it has.
    fn len(&self) -> usize;

    /// The buffer whose items these are, in its order.
    fn as_slice(&self) -> Option<Slice<Self::Item>> {
        None
    }

    /// Starts to load `S::ROUNDS` runs. The first begins at `first`, and each other `stride` items on.
    ///
    /// # Safety
    /// The runs lie within the length, and the memory that the source was built on is still there.
    #[inline(always)]
    unsafe fn stage<M: Machine, S: Shape>(&self, _staged: &mut Self::Staged, _first: usize, _stride: isize) {}

    /// Makes the item at `index`, under a guard. It is item `slot` of the staged runs, if `S` stages any.
    ///
    /// # Safety
    /// As for `stage`, which was called with the same `S`. Only a source without `&mut` items is read twice at an index.
    unsafe fn get<M: Machine, S: Shape>(
        &self,
        staged: &Self::Staged,
        slot: usize,
        index: usize,
    ) -> Result<Self::Item, Fault>;

    /// Makes the item at `index`, under a guard.
    ///
    /// # Safety
    /// As for `get`.
    #[inline(always)]
    unsafe fn read<M: Machine>(&self, index: usize) -> Result<Self::Item, Fault> {
        // SAFETY: the caller's promise, and `Single` stages nothing.
        unsafe { self.get::<M, Single>(&Uninit::uninit(), 0, index) }
    }
}

/// Registers that need no first value.
pub trait Uninit: crate::sealed::Sealed {
    /// Fresh ones.
    fn uninit() -> Self;
}

impl Uninit for () {
    #[inline(always)]
    fn uninit() {}
}

impl<I: Source, S: Step<I::Item>> Source for Stepped<I, S> {
    type Item = S::Out;
    type Staged = I::Staged;
    const PROFILE: Profile = I::PROFILE.and(step::profile::<I::Item, S>());
    const REPEATABLE: bool = I::REPEATABLE && S::REPEATABLE;

    #[inline(always)]
    fn len(&self) -> usize {
        self.input.len()
    }

    #[inline(always)]
    unsafe fn stage<M: Machine, Sh: Shape>(&self, staged: &mut I::Staged, first: usize, stride: isize) {
        // SAFETY: the caller's promise.
        unsafe { self.input.stage::<M, Sh>(staged, first, stride) }
    }

    #[inline(always)]
    unsafe fn get<M: Machine, Sh: Shape>(
        &self,
        staged: &I::Staged,
        slot: usize,
        index: usize,
    ) -> Result<S::Out, Fault> {
        const { assert!(S::KEEPS_ALL) };
        // SAFETY: the caller's promise, and a step that keeps all never gives `None`.
        unsafe {
            Ok(const { step::applying::<M, I::Item, S>(true) }(
                &self.step,
                index,
                self.input.get::<M, Sh>(staged, slot, index)?,
            )?
            .unwrap_unchecked())
        }
    }
}

/// A tuple of equally long sources is their zip.
macro_rules! zip {
    ($(($type:ident $i:tt))*) => {
        impl<$($type: Uninit),*> Uninit for ($($type,)*) {
            #[inline(always)]
            fn uninit() -> Self {
                ($($type::uninit(),)*)
            }
        }

        impl<$($type: Source),*> Source for ($($type,)*) {
            type Item = ($($type::Item,)*);
            type Staged = ($($type::Staged,)*);
            const PROFILE: Profile = Profile { largest: size_of::<Self::Item>(), ..Profile::NONE }$(.and($type::PROFILE))*;
            const ONLY_COPIES: bool = $($type::ONLY_COPIES)&&*;
            const REPEATABLE: bool = $($type::REPEATABLE)&&*;

            #[inline(always)]
            fn len(&self) -> usize {
                usize::MAX$(.min(self.$i.len()))*
            }

            #[inline(always)]
            unsafe fn stage<M: Machine, S: Shape>(&self, staged: &mut Self::Staged, first: usize, stride: isize) {
                // SAFETY: the caller's promise holds for each, as none is shorter.
                unsafe { $(self.$i.stage::<M, S>(&mut staged.$i, first, stride);)* }
            }

            #[inline(always)]
            unsafe fn get<M: Machine, S: Shape>(
                &self,
                staged: &Self::Staged,
                slot: usize,
                index: usize,
            ) -> Result<Self::Item, Fault> {
                // SAFETY: as in `stage`.
                unsafe { Ok(($(self.$i.get::<M, S>(&staged.$i, slot, index)?,)*)) }
            }
        }
    };
}
crate::for_each_tuple!(zip);
