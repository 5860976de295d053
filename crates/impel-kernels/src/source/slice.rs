//! Sources that read device memory.

use super::{Source, Uninit};
use crate::{
    fault::Fault,
    memory::{self, Wide},
    run::{Ahead, Shape},
    simt::Machine,
    tuning::Profile,
    unroll,
};
use core::{marker::PhantomData, mem::MaybeUninit, ops::Range};

/// Room for what one lane loads ahead from one slice. What a shape leaves unused costs nothing.
#[repr(C, align(16))]
pub struct Registers<T>([T; 0], MaybeUninit<[u8; 256]>);
crate::seal!([T] Registers<T>);

impl<T> Uninit for Registers<T> {
    #[inline(always)]
    fn uninit() -> Self {
        Self([], MaybeUninit::uninit())
    }
}

impl<T> Registers<T> {
    /// # Safety
    /// There is room for the slot.
    #[inline(always)]
    pub(super) unsafe fn set(&mut self, slot: usize, item: T) {
        // SAFETY: the caller's promise.
        unsafe { (&raw mut *self).cast::<T>().add(slot).write(item) }
    }

    /// # Safety
    /// The slot is filled, with an item that may be copied.
    #[inline(always)]
    pub(super) unsafe fn get(&self, slot: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { (&raw const *self).cast::<T>().add(slot).read() }
    }
}

/// The items of a buffer, by value. It is also the sink that writes them.
#[derive(Clone, Copy)]
pub struct Slice<T> {
    pub(crate) start: *mut T,
    pub(crate) len: usize,
}
crate::seal!([T] Slice<T>);

#[expect(clippy::len_without_is_empty)]
impl<T> Slice<T> {
    /// # Safety
    /// Whenever a kernel gets it, it is room for `len` items on that kernel's device. Those that are read are valid by then,
    /// and nothing else uses those that are written.
    pub unsafe fn new(start: *mut T, len: usize) -> Self {
        Self { start, len }
    }

    /// The first item.
    pub fn start(&self) -> *mut T {
        self.start
    }

    /// How many there are.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Some of the items. It panics unless it has them.
    pub fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Self { start: self.start.wrapping_add(range.start), len: range.len() }
    }

    /// The address of an item.
    ///
    /// # Safety
    /// `index` is at most the length.
    #[inline(always)]
    pub unsafe fn at<M: Machine>(&self, index: usize) -> *mut T {
        // SAFETY: the caller's promise.
        unsafe { M::global(self.start).add(index) }
    }

    const fn stages<M: Machine, S: Shape>() -> bool {
        let bytes = S::ROUNDS * S::WIDTH * size_of::<T>();
        M::LANES > 1 && bytes > 0 && bytes <= size_of::<Registers<T>>()
    }
}

impl<T: Copy> Source for Slice<T> {
    type Item = T;
    type Staged = Registers<T>;
    const PROFILE: Profile = Profile { loaded: size_of::<T>(), ..Profile::column::<T>() };
    const ONLY_COPIES: bool = true;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    fn as_slice(&self) -> Option<Self> {
        Some(*self)
    }

    #[inline(always)]
    unsafe fn stage<M: Machine, S: Shape>(&self, staged: &mut Registers<T>, first: usize, stride: isize) {
        let to = (&raw mut *staged).cast::<T>();
        // SAFETY: the runs are in range, and `stages` says that the registers hold them. The stride is a whole number of
        // runs, so all are aligned like the first.
        unsafe {
            let from = |round: usize| self.at::<M>(first).offset(round as isize * stride);
            if const { S::PREFETCHES } {
                unroll!(M, round < S::ROUNDS, { M::prefetch(from(round)) });
            } else if const { Self::stages::<M, S>() } {
                // One branch round all the loads, so that none waits for another.
                if Wide::<M, T, S>::fits(from(0)) {
                    unroll!(M, round < S::ROUNDS, {
                        Wide::<M, T, S>::load(to.add(round * S::WIDTH), from(round), 1, S::STREAMS);
                    });
                } else {
                    unroll!(M, round < S::ROUNDS, {
                        Wide::<M, T, S>::load_run(to.add(round * S::WIDTH), from(round), false);
                    });
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, staged: &Registers<T>, slot: usize, index: usize) -> Result<T, Fault> {
        // SAFETY: `stage` filled the slot, or the index is in range.
        unsafe {
            Ok(if const { Self::stages::<M, S>() } {
                staged.get(slot)
            } else {
                memory::read::<M, T>(self.at::<M>(index))
            })
        }
    }
}

/// The items of a buffer, by `&mut`.
#[derive(Clone, Copy)]
pub struct SliceMut<'a, T>(Slice<T>, PhantomData<&'a ()>);
crate::seal!(['a, T] SliceMut<'a, T>);

impl<T> SliceMut<'_, T> {
    /// # Safety
    /// The items are borrowed to write for its lifetime, and a pass reads each at most once.
    pub unsafe fn new(items: Slice<T>) -> Self {
        Self(items, PhantomData)
    }
}

impl<'a, T: Copy + 'a> Source for SliceMut<'a, T> {
    type Item = &'a mut T;
    type Staged = ();
    // A closure makes its own accesses, which coalesce only if neighbouring lanes have neighbouring items.
    const PROFILE: Profile = Profile { striped: true, ..Slice::<T>::PROFILE };

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len
    }

    #[inline(always)]
    unsafe fn stage<M: Machine, S: Shape>(&self, _: &mut (), first: usize, stride: isize) {
        // No load can pass the closure's store before it, so only the cache can fetch ahead.
        // SAFETY: the caller's promise.
        unsafe { self.0.stage::<M, Ahead<S>>(&mut Uninit::uninit(), first, stride) }
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(&self, _: &(), _: usize, index: usize) -> Result<&'a mut T, Fault> {
        // SAFETY: the index is in range, and no other call has it.
        unsafe {
            let item = self.0.at::<M>(index);
            M::check(item, 1, true);
            Ok(&mut *item)
        }
    }
}
