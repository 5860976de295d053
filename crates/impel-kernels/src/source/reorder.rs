//! Sources that yield the items of others at new positions.

use super::Source;
use crate::{fault::Fault, run::Shape, simt::Machine, tuning::Profile, unroll};
use core::mem::MaybeUninit;

/// The items at `skip..skip + len`, which lie within the input.
#[derive(Clone, Copy)]
pub struct Subrange<I> {
    input: I,
    skip: usize,
    len: usize,
}
crate::seal!([I] Subrange<I>);

impl<I: Source> Subrange<I> {
    /// At most `len` items, as many as there are after `skip`.
    pub fn new(input: I, skip: usize, len: usize) -> Self {
        Self { input, skip, len: input.len().saturating_sub(skip).min(len) }
    }
}

impl<I: Source> Source for Subrange<I> {
    type Item = I::Item;
    type Staged = I::Staged;
    const PROFILE: Profile = I::PROFILE;
    const ONLY_COPIES: bool = I::ONLY_COPIES;
    const REPEATABLE: bool = I::REPEATABLE;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn stage<M: Machine, S: Shape>(&self, staged: &mut I::Staged, first: usize, stride: isize) {
        // SAFETY: the window lies within the input.
        unsafe { self.input.stage::<M, S>(staged, self.skip + first, stride) }
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(
        &self,
        staged: &I::Staged,
        slot: usize,
        index: usize,
    ) -> Result<I::Item, Fault> {
        // SAFETY: as in `stage`.
        unsafe { self.input.get::<M, S>(staged, slot, self.skip + index) }
    }
}

/// The items from last to first.
#[derive(Clone, Copy)]
pub struct Rev<I>(pub I);
crate::seal!([I] Rev<I>);

impl<I: Source> Source for Rev<I> {
    type Item = I::Item;
    type Staged = I::Staged;
    const PROFILE: Profile = I::PROFILE;
    const ONLY_COPIES: bool = I::ONLY_COPIES;
    const REPEATABLE: bool = I::REPEATABLE;

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    unsafe fn stage<M: Machine, S: Shape>(&self, staged: &mut I::Staged, first: usize, stride: isize) {
        // SAFETY: the mirror image of a run in range is in range.
        unsafe { self.0.stage::<M, S>(staged, self.len() - first - S::WIDTH, -stride) }
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(
        &self,
        staged: &I::Staged,
        slot: usize,
        index: usize,
    ) -> Result<I::Item, Fault> {
        // SAFETY: as in `stage`, which loaded each run back to front.
        unsafe { self.0.get::<M, S>(staged, slot ^ (S::WIDTH - 1), self.len() - 1 - index) }
    }
}

/// What a source adds to a pass when it is read item by item.
const fn unstaged<I: Source>() -> Profile {
    Profile { loaded: 0, ..I::PROFILE }
}

/// `len` items, of which item `i` is item `position(i)` of the input.
#[derive(Clone, Copy)]
pub struct Reindex<I, F> {
    input: I,
    len: usize,
    position: F,
}
crate::seal!([I, F] Reindex<I, F>);

impl<I, F: Fn(usize) -> usize> Reindex<I, F> {
    /// # Safety
    /// Each position lies within the input, and none comes twice unless the input may be read again.
    pub unsafe fn new(input: I, len: usize, position: F) -> Self {
        Self { input, len, position }
    }
}

impl<I: Source, F: Fn(usize) -> usize + Copy> Source for Reindex<I, F> {
    type Item = I::Item;
    type Staged = ();
    const PROFILE: Profile = unstaged::<I>();
    const REPEATABLE: bool = I::REPEATABLE;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, _: &(), _: usize, index: usize) -> Result<I::Item, Fault> {
        // SAFETY: the position lies within the input.
        unsafe { self.input.read::<M>((self.position)(index)) }
    }
}

/// One source and then another. The sum of their lengths fits in a `usize`.
#[derive(Clone, Copy)]
pub struct Chain<A, B>(pub A, pub B);
crate::seal!([A, B] Chain<A, B>);

impl<A: Source, B: Source<Item = A::Item>> Source for Chain<A, B> {
    type Item = A::Item;
    type Staged = ();
    const PROFILE: Profile = unstaged::<A>().and(unstaged::<B>());
    const REPEATABLE: bool = A::REPEATABLE && B::REPEATABLE;

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len() + self.1.len()
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, _: &(), _: usize, index: usize) -> Result<A::Item, Fault> {
        // SAFETY: the index lies within one or the other.
        unsafe {
            match index.checked_sub(self.0.len()) {
                None => self.0.read::<M>(index),
                Some(index) => self.1.read::<M>(index),
            }
        }
    }
}

/// Every `N` neighbours of an input that may be read any number of times. `N` is not 0.
#[derive(Clone, Copy)]
pub struct Windows<I, const N: usize>(pub I);
crate::seal!([I, const N: usize] Windows<I, N>);

impl<I: Source, const N: usize> Source for Windows<I, N> {
    type Item = [I::Item; N];
    type Staged = ();
    const PROFILE: Profile = Profile { largest: size_of::<Self::Item>(), ..unstaged::<I>() };

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len().saturating_sub(N - 1)
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, _: &(), _: usize, index: usize) -> Result<Self::Item, Fault> {
        let mut window = MaybeUninit::<Self::Item>::uninit();
        // SAFETY: the window lies within the input, and each of its slots is written.
        unsafe {
            unroll!(M, k < N, { window.as_mut_ptr().cast::<I::Item>().add(k).write(self.0.read::<M>(index + k)?) });
            Ok(window.assume_init())
        }
    }
}
