//! The shared memory of strips, and how items move in and out of its slots.

use super::Places;
use crate::{
    memory::{self, Region},
    pass::Layout,
    run::Shape,
    simt::Machine,
    tuning::rows::{self, Needs},
    unroll,
};
use core::{marker::PhantomData, mem::MaybeUninit};

/// The sizes that a strip is laid out for. Items of several types take turns in its slots, and so do totals.
pub trait Sizes {
    /// The bytes of an item's slot, from [`rows::slot`].
    const SLOT: usize;
    /// The same for a total.
    const TOTAL: usize;
    /// Even rows of at most this width are not cut into pieces.
    const NARROW: usize = 0;
    /// The items of a lane.
    const STRETCH: usize = rows::stretch(Self::SLOT, Self::TOTAL);
    /// The bytes between two lanes' items. The gap keeps them out of each other's banks.
    const STRIDE: usize = Self::STRETCH * Self::SLOT + rows::gap(Self::SLOT);
}

/// Aligned for any item.
#[repr(C, align(128))]
pub struct Line([u8; 128]);

/// The room for each warp's strip.
#[derive(Clone, Copy)]
pub struct Room {
    pub items: Region<Line>,
    pub totals: Region<Line>,
    /// The totals of a lane.
    pub pieces: usize,
}

impl Room {
    pub const UNPLACED: Self = Self { items: Region::UNPLACED, totals: Region::UNPLACED, pieces: 0 };

    /// One for each row that a stretch can touch, and a spare before them. An odd number spreads them over the banks.
    fn pieces<Z: Sizes>(places: &impl Places) -> usize {
        match places.width() {
            Some(width) if width <= Z::NARROW => 0,
            width => (2 + (Z::STRETCH - 1).div_ceil(width.unwrap_or(1))) | 1,
        }
    }

    /// What a pass over these rows asks of its tile.
    pub fn needs<Z: Sizes>(places: &impl Places) -> Needs {
        let room = 32 * (Z::STRIDE + Self::pieces::<Z>(places) * Z::TOTAL);
        Needs { len: places.len(), width: places.width(), stretch: Z::STRETCH, slot: Z::SLOT, room }
    }

    /// A CPU keeps only items, as many as its span has.
    pub fn reserve<Z: Sizes>(&mut self, layout: &mut Layout, places: &impl Places) {
        let (warps, lanes) = (layout.tile.warps, layout.limits.lanes());
        let mut place =
            |bytes: usize| Region::place(&mut layout.shared_bytes, warps, bytes.div_ceil(size_of::<Line>()));
        if lanes == 1 {
            self.items = place(layout.tile.span * Z::SLOT);
        } else {
            self.pieces = Self::pieces::<Z>(places);
            (self.items, self.totals) = (place(lanes * Z::STRIDE), place(lanes * self.pieces * Z::TOTAL));
        }
    }

    /// The slot of a position in a CPU's row.
    #[inline(always)]
    pub fn slot_alone<Z: Sizes, T>(&self, m: impl Machine, position: usize) -> *mut T {
        self.items.mine(m).wrapping_byte_add(position * Z::SLOT).cast()
    }
}

/// The slots of a run on their way between registers and a strip. Large items go straight, one by one.
#[repr(C, align(16))]
pub struct Slots<M, Z, S, T> {
    bytes: MaybeUninit<[u8; 256]>,
    at: *mut u8,
    types: PhantomData<(M, Z, S, T)>,
}

impl<M: Machine, Z: Sizes, S: Shape, T> Slots<M, Z, S, T> {
    /// The wide copies that move them all, or 0.
    const COPIES: usize = if Z::SLOT <= 16 { S::WIDTH * Z::SLOT / 16 } else { 0 };

    /// # Safety
    /// `at` starts the slots of a run, which are this lane's for now.
    #[inline(always)]
    pub unsafe fn new(at: *mut u8) -> Self {
        const { assert!(rows::slot::<T>() <= Z::SLOT) };
        Self { bytes: MaybeUninit::uninit(), at, types: PhantomData }
    }

    #[inline(always)]
    fn local(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr().cast()
    }

    /// Comes before `get`.
    #[inline(always)]
    pub fn fetch(&mut self) {
        // SAFETY: the promise of `new`.
        unroll!(M, i < Self::COPIES, { unsafe { M::load_wide(self.local().add(16 * i), self.at.add(16 * i), false) } });
    }

    /// Comes after `set`.
    #[inline(always)]
    pub fn flush(&mut self) {
        // SAFETY: the promise of `new`.
        unroll!(M, i < Self::COPIES, { unsafe { M::store_wide(self.at.add(16 * i), self.local().add(16 * i)) } });
    }

    /// # Safety
    /// There is such a slot, and it holds a `T`.
    #[inline(always)]
    pub unsafe fn get(&mut self, k: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe {
            match Self::COPIES {
                0 => memory::read_whole::<M, T>(self.at.add(k * Z::SLOT).cast()),
                _ => self.local().add(k * Z::SLOT).cast::<T>().read(),
            }
        }
    }

    /// # Safety
    /// There is such a slot.
    #[inline(always)]
    pub unsafe fn set(&mut self, k: usize, item: T) {
        // SAFETY: the caller's promise.
        unsafe {
            match Self::COPIES {
                0 => memory::write_whole::<M, T>(self.at.add(k * Z::SLOT).cast(), item),
                _ => self.local().add(k * Z::SLOT).cast::<T>().write(item),
            }
        }
    }
}
