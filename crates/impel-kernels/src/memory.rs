//! Moves items between registers and device or shared memory, 16 bytes at a time where their size allows.

use crate::{
    run::{Run, Shape, Single},
    simt::Machine,
    tuning::check_alignment,
    unroll,
};
use core::{marker::PhantomData, mem::MaybeUninit};

/// Reads one item.
///
/// # Safety
/// `from` points to an item in device or shared memory that no other thread is writing.
#[inline(always)]
pub unsafe fn read<M: Machine, T>(from: *const T) -> T {
    M::check(from, 1, false);
    // SAFETY: the caller's promise.
    unsafe { from.read() }
}

/// Writes one item.
///
/// # Safety
/// `to` points to room for an item in device or shared memory that no other thread is using.
#[inline(always)]
pub unsafe fn write<M: Machine, T>(to: *mut T, item: T) {
    M::check(to, 1, true);
    // SAFETY: the caller's promise.
    unsafe { to.write(item) }
}

/// Reads one item in pieces as wide as its size allows.
///
/// # Safety
/// As for [`read`], and it is aligned to a piece, as in an array that starts at a multiple of 16 bytes.
#[inline(always)]
pub unsafe fn read_whole<M: Machine, T>(from: *const T) -> T {
    let mut run = Run::<T, Single>::empty(0);
    // SAFETY: the caller's promise, so the item fits its pieces.
    unsafe {
        Wide::<M, T, Single>::load_run(run.slots(), from, Wide::<M, T, Single>::APPLIES);
        run.slots().read()
    }
}

/// Writes one in the same way.
///
/// # Safety
/// As for [`write()`], and it is aligned as for [`read_whole`].
#[inline(always)]
pub unsafe fn write_whole<M: Machine, T>(to: *mut T, item: T) {
    let mut run = Run::<T, Single>::empty(0);
    // SAFETY: the caller's promise, so the item fits its pieces.
    unsafe {
        run.slots().write(item);
        Wide::<M, T, Single>::store_run(to, run.slots(), Wide::<M, T, Single>::APPLIES);
    }
}

/// Copies the `S::WIDTH` items of a run in equal pieces.
pub struct Wide<M, T, S>(PhantomData<(M, T, S)>);

impl<M: Machine, T, S: Shape> Wide<M, T, S> {
    const BYTES: usize = S::WIDTH * size_of::<T>();
    /// The bytes of one access, or 0 where items go one by one. A CPU's compiler does better with whole items.
    const PIECE: usize = match Self::BYTES.trailing_zeros() {
        _ if M::LANES == 1 || Self::BYTES == 0 => 0,
        0 | 1 => 0,
        2 => 4,
        3 => 8,
        _ => 16,
    };
    /// Whether runs have pieces at all.
    pub const APPLIES: bool = Self::PIECE != 0;
    const PIECES: usize = if Self::APPLIES { Self::BYTES / Self::PIECE } else { 0 };

    /// Whether the run at `start` can be copied in pieces.
    #[inline(always)]
    pub fn fits(start: *const T) -> bool {
        Self::APPLIES && (Self::PIECE <= align_of::<T>() || start.addr().is_multiple_of(Self::PIECE))
    }

    /// Loads a run whose pieces lie `spacing` pieces apart.
    ///
    /// # Safety
    /// `to` is a local with room for the run, aligned to a piece. `from` [`fits`](Self::fits), and may be read. It
    /// is device memory if it [`streams`](Machine::load_wide).
    #[inline(always)]
    pub unsafe fn load(to: *mut T, from: *const T, spacing: usize, streams: bool) {
        unroll!(M, piece < Self::PIECES, {
            // SAFETY: the caller's promise.
            unsafe {
                let (to, from) = (to.byte_add(piece * Self::PIECE), from.byte_add(piece * Self::PIECE * spacing));
                match Self::PIECE {
                    16 => M::load_wide(to.cast(), from.cast(), streams),
                    8 => *to.cast() = read::<M, MaybeUninit<u64>>(from.cast()),
                    _ => *to.cast() = read::<M, MaybeUninit<u32>>(from.cast()),
                }
            }
        });
    }

    /// Stores a run with its pieces `spacing` pieces apart.
    ///
    /// # Safety
    /// `from` is a local with the run, aligned to a piece. `to` [`fits`](Self::fits), and may be written.
    #[inline(always)]
    pub unsafe fn store(to: *mut T, from: *const T, spacing: usize) {
        unroll!(M, piece < Self::PIECES, {
            // SAFETY: the caller's promise.
            unsafe {
                let (to, from) = (to.byte_add(piece * Self::PIECE * spacing), from.byte_add(piece * Self::PIECE));
                match Self::PIECE {
                    16 => M::store_wide(to.cast(), from.cast()),
                    8 => write::<M, MaybeUninit<u64>>(to.cast(), *from.cast()),
                    _ => write::<M, MaybeUninit<u32>>(to.cast(), *from.cast()),
                }
            }
        });
    }

    /// Loads a run of neighbours, valid or not.
    ///
    /// # Safety
    /// `to` is as for [`load`](Self::load). `from` may be read, and [`fits`](Self::fits) if `wide`.
    #[inline(always)]
    pub unsafe fn load_run(to: *mut T, from: *const T, wide: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            if wide {
                Self::load(to, from, 1, false);
            } else {
                unroll!(M, k < S::WIDTH, { *to.add(k).cast() = read::<M, MaybeUninit<T>>(from.add(k).cast()) });
            }
        }
    }

    /// Stores a run of neighbours, valid or not.
    ///
    /// # Safety
    /// `from` is as for [`store`](Self::store). `to` may be written, and [`fits`](Self::fits) if `wide`.
    #[inline(always)]
    pub unsafe fn store_run(to: *mut T, from: *const T, wide: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            if wide {
                Self::store(to, from, 1);
            } else {
                unroll!(M, k < S::WIDTH, {
                    write::<M, MaybeUninit<T>>(to.add(k).cast(), from.add(k).cast::<MaybeUninit<T>>().read())
                });
            }
        }
    }

    /// Puts this lane's run into the room for a round in shared memory, in an order that meets no bank conflict.
    ///
    /// # Safety
    /// `from` is as for [`store`](Self::store). `round` is this warp's room for a round, aligned to a piece.
    #[inline(always)]
    pub unsafe fn park(m: M, round: *mut T, from: *const T) {
        // SAFETY: either way each lane has its own share of the round.
        unsafe {
            if Self::APPLIES {
                Self::store(round.byte_add(m.lane() * Self::PIECE), from, M::LANES);
            } else {
                Self::store_run(round.add(m.lane() * S::WIDTH), from, false);
            }
        }
    }

    /// Gets back what this lane [`park`](Self::park)ed.
    ///
    /// # Safety
    /// `to` is as for [`load`](Self::load), and `round` as for `park`.
    #[inline(always)]
    pub unsafe fn unpark(m: M, to: *mut T, round: *const T) {
        // SAFETY: the same addresses as in `park`.
        unsafe {
            if Self::APPLIES {
                Self::load(to, round.byte_add(m.lane() * Self::PIECE), M::LANES, false);
            } else {
                Self::load_run(to, round.add(m.lane() * S::WIDTH), false);
            }
        }
    }
}

/// A part of shared memory, with an equal share for each warp.
pub struct Region<T> {
    offset: u32,
    stride: u32,
    item: PhantomData<T>,
}

impl<T> Clone for Region<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Region<T> {}

impl<T> Region<T> {
    /// Stands in until the launch is laid out.
    pub const UNPLACED: Self = Self { offset: 0, stride: 0, item: PhantomData };

    /// Places `count` items for each of `warps` warps after the `used` bytes, and counts them in.
    pub fn place(used: &mut usize, warps: usize, count: usize) -> Self {
        check_alignment::<T>();
        let align = align_of::<T>().max(16);
        let (offset, stride) = (used.next_multiple_of(align), (count * size_of::<T>()).next_multiple_of(align));
        *used = offset + warps * stride;
        Self { offset: offset as u32, stride: stride as u32, item: PhantomData }
    }

    /// Where the share of one warp starts.
    #[inline(always)]
    pub fn offset(self, warp: usize) -> u32 {
        self.offset + warp as u32 * self.stride
    }

    /// The share of one warp.
    #[inline(always)]
    pub fn of_warp(self, m: impl Machine, warp: usize) -> *mut T {
        m.shared().wrapping_add(self.offset(warp) as usize).cast()
    }

    /// The share of this warp.
    #[inline(always)]
    pub fn mine(self, m: impl Machine) -> *mut T {
        self.of_warp(m, m.warp())
    }
}
