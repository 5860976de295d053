//! The neighbouring items that one lane holds in registers.

use crate::{simt::Machine, tuning::MAX_WIDTH, unroll};
use core::{hint::select_unpredictable, marker::PhantomData, mem::MaybeUninit};

/// How a warp walks its items: in rounds that give each lane `WIDTH` neighbours, with `ROUNDS` rounds loaded at once.
pub trait Shape: crate::sealed::Sealed {
    /// An array of at least `WIDTH` items. Without optimisation, every copy of a run takes that much of the stack.
    type Slots<T>;
    /// A power of two, at most [`MAX_WIDTH`].
    const WIDTH: usize;
    /// 0 where nothing is loaded ahead.
    const ROUNDS: usize;
    /// Whether hauls are loaded as streams, to leave the cache to the pass's other loads.
    const STREAMS: bool = false;
    /// Whether a round takes long, to run and to compile. Then the next haul is prefetched meanwhile, and the items after
    /// the last whole one go one to a lane, which takes far less code.
    const HEAVY: bool = false;
    /// Whether the pass has closures that make loads of their own.
    const READS_BUFFERS: bool = false;
    /// Whether staging only brings the runs into the cache.
    const PREFETCHES: bool = false;
    /// Whether the consumer needs the items in order: by warp, then by round, then by lane. The others go by `Run::index`.
    const IN_ORDER: bool = true;
    /// Whether items may move into the gaps that a filter has left, which loses their `Run::index`.
    const CLOSES_GAPS: bool = false;
}

/// One item for each lane, and nothing loaded ahead.
pub struct Single;
crate::seal!(Single);

impl Shape for Single {
    type Slots<T> = [T; 1];
    const WIDTH: usize = 1;
    const ROUNDS: usize = 0;
}

/// The same runs as `S`, which are only brought into the cache.
pub struct Ahead<S>(PhantomData<S>);
crate::seal!([S] Ahead<S>);

impl<S: Shape> Shape for Ahead<S> {
    type Slots<T> = S::Slots<T>;
    const WIDTH: usize = S::WIDTH;
    const ROUNDS: usize = S::ROUNDS;
    const PREFETCHES: bool = true;
}

/// Room for a run, aligned for wide copies. The slots past a shape's width are never touched.
#[repr(C, align(16))]
struct Aligned<A>(MaybeUninit<A>);

/// Up to `S::WIDTH` neighbouring items. A slot is empty where a filter dropped its item or the input ended.
pub struct Run<T, S: Shape> {
    slots: Aligned<S::Slots<T>>,
    present: [bool; MAX_WIDTH],
    /// Whether no slot is empty, in any lane of the warp. A constant after inlining, so it picks code and costs none.
    pub full: bool,
    /// The position of slot 0, in a stream whose length is exact.
    pub index: usize,
}

impl<T, S: Shape> Run<T, S> {
    /// A run with no items yet.
    #[inline(always)]
    pub fn empty(index: usize) -> Self {
        const { assert!(size_of::<S::Slots<u8>>() >= S::WIDTH) };
        Self { slots: Aligned(MaybeUninit::uninit()), present: [false; MAX_WIDTH], full: false, index }
    }

    /// Fills slot `k`, or empties it.
    #[inline(always)]
    pub fn set(&mut self, k: usize, item: Option<T>) {
        assert!(k < S::WIDTH);
        self.present[k] = item.is_some();
        if let Some(item) = item {
            // SAFETY: there are at least `WIDTH` slots.
            unsafe { self.slots().add(k).write(item) };
        }
    }

    /// Whether slot `k` holds an item.
    #[inline(always)]
    pub fn has(&self, k: usize) -> bool {
        self.present[k]
    }

    /// For each slot, whether it holds an item.
    #[inline(always)]
    pub fn presence(&self) -> [bool; MAX_WIDTH] {
        self.present
    }

    /// Moves the item out of slot `k`.
    #[inline(always)]
    pub fn take(&mut self, k: usize) -> Option<T> {
        if core::mem::replace(&mut self.present[k], false) {
            // SAFETY: a present slot is initialised, and is marked empty as its item leaves.
            Some(unsafe { self.slots().add(k).read() })
        } else {
            None
        }
    }

    /// Takes the first item out.
    #[inline(always)]
    pub fn pop<M: Machine>(&mut self) -> Option<T>
    where
        T: Copy,
    {
        let (mut first, mut found) = (MaybeUninit::uninit(), false);
        unroll!(M, k < S::WIDTH, {
            // SAFETY: the slot is in the run, and is copied whether or not it holds an item. No slot gains one.
            unsafe {
                first = select_unpredictable(found, first, self.slots().cast::<MaybeUninit<T>>().add(k).read());
                let stays = self.has(k) & found;
                found |= self.has(k);
                self.assume(k, stays);
            }
        });
        // SAFETY: the last slot that was copied held an item.
        found.then(|| unsafe { first.assume_init() })
    }

    /// Copies the item in slot `k`.
    #[inline(always)]
    pub fn get(&self, k: usize) -> Option<T>
    where
        T: Copy,
    {
        // SAFETY: a present slot is initialised.
        if self.present[k] { Some(unsafe { self.slots.0.as_ptr().cast::<T>().add(k).read() }) } else { None }
    }

    /// How many slots hold an item.
    #[inline(always)]
    pub fn count<M: Machine>(&self) -> u32 {
        let mut count = 0;
        unroll!(M, k < S::WIDTH, { count += u32::from(self.present[k]) });
        count
    }

    /// Whether no slot holds an item.
    #[inline(always)]
    pub fn is_empty<M: Machine>(&self) -> bool {
        let mut any = false;
        unroll!(M, k < S::WIDTH, { any |= self.present[k] });
        !any
    }

    /// The slots, for a wide copy.
    #[inline(always)]
    pub fn slots(&mut self) -> *mut T {
        self.slots.0.as_mut_ptr().cast()
    }

    /// Declares whether slot `k` holds an item.
    ///
    /// # Safety
    /// If `present`, the slot was initialised through [`slots`](Self::slots).
    #[inline(always)]
    pub unsafe fn assume(&mut self, k: usize, present: bool) {
        self.present[k] = present;
    }
}

impl<T> Run<T, Single> {
    /// A run of this lane's item, if it has one.
    #[inline(always)]
    pub fn single(index: usize, item: Option<T>) -> Self {
        let mut run = Self::empty(index);
        run.set(0, item);
        run
    }
}
