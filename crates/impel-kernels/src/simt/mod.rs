//! What a thread can do. Kernels are written against [`Machine`], which is a GPU or one CPU core.

pub mod float_sums;
mod gpu;
pub mod intrinsics;

pub use gpu::{Gpu, absent_entry, entry, instantiate_entry, kernel_id};

use crate::status::{Control, Report};
use core::{mem::MaybeUninit, num::NonZeroU32};

/// Four bytes of any value, which may be padding.
pub type Word = MaybeUninit<u32>;

/// Says which panic happened. On a GPU it counts from 1 in the kernel's table of source locations.
pub type PanicSite = NonZeroU32;

/// Stands for the position of an item where there is none.
pub const NO_POSITION: usize = usize::MAX;

/// `for $i in 0..$n`, fully unrolled on a GPU so that arrays indexed by `$i` stay in registers.
///
/// `$n` must be a constant, and the body must not `continue`.
#[macro_export]
macro_rules! unroll {
    ($machine:ty, $i:ident < $n:expr, $body:block) => {{
        let mut $i: usize = 0;
        while $i < $n {
            $body;
            $i += 1;
            <$machine as $crate::simt::Machine>::unroll();
        }
    }};
}

/// Which blocks of a grid may wait for others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waiting {
    /// No block.
    #[default]
    Never,
    /// The last one.
    Last,
    /// Any block: for an earlier one, or for the holder of a lock.
    Any,
}

/// A program for a grid of blocks. Its bytes are the launch's one argument.
pub trait Kernel: Copy {
    /// The most threads that a block may be launched with.
    const MAX_THREADS: u32;
    /// How many such blocks must fit on one multiprocessor, which caps the registers of a thread.
    const MIN_BLOCKS: u32;

    /// The work of one thread.
    ///
    /// # Safety
    /// Every thread of the grid runs it, with the memory and the launch shape that the kernel was built for.
    unsafe fn run<M: Machine>(&self, m: M);
}

/// An atomic sum that a GPU has for numbers of 4 and 8 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Sum {
    /// Neither.
    #[default]
    None = 0,
    /// That of integers, which wraps.
    Integers = 1,
    /// That of floats.
    Floats = 2,
}

/// Code that is never run, only examined: see [`Machine::is_costly`] and [`Machine::sum`].
pub trait Probe {
    /// The cost from which it counts as costly, in about the instructions of a GPU. Any loop costs more.
    const COSTLY: u32 = u32::MAX;

    /// Reads its inputs from `data` and writes its result there, both of which are free.
    ///
    /// # Safety
    /// Nothing calls it.
    unsafe extern "C-unwind" fn run<M: Machine>(data: *mut u8);
}

/// One thread of a grid. On a CPU a warp has one lane and a block has one warp.
///
/// All lanes of a warp must reach each shuffle, vote and warp barrier together, and all threads of a block each block
/// barrier. A block may wait for blocks with lower numbers only.
///
/// # Safety
/// Each method does what it says.
pub unsafe trait Machine: Copy {
    /// The threads in a warp.
    const LANES: usize;
    /// An array as long as the longest run of a pass.
    type Slots<T>;
    /// Whether it keeps track of the item that user code works on, for a panic to name.
    const NAMES_ITEMS: bool;
    /// Lasts while user code works on an item.
    type Visit;

    /// The `kernel_id` of the kernel that it runs, on a GPU.
    fn kernel(self) -> u64;
    /// This thread's number in its block.
    fn thread(self) -> usize;
    /// The threads in a block.
    fn threads(self) -> usize;
    /// This block's number in the grid.
    fn block(self) -> usize;
    /// The blocks in the grid.
    fn blocks(self) -> usize;
    /// The block's shared memory, aligned to 128 bytes and not initialised.
    fn shared(self) -> *mut u8;

    /// This thread's number in its warp.
    #[inline(always)]
    fn lane(self) -> usize {
        self.thread() % Self::LANES
    }
    /// This warp's number in its block.
    #[inline(always)]
    fn warp(self) -> usize {
        self.thread() / Self::LANES
    }
    /// The warps in a block.
    #[inline(always)]
    fn warps(self) -> usize {
        self.threads() / Self::LANES
    }

    /// Waits for the block, and orders its threads' memory accesses.
    #[track_caller]
    fn sync_block(self);
    /// Waits for the warp, and orders its lanes' memory accesses.
    #[track_caller]
    fn sync_warp(self);
    /// An acquire and release fence across the device.
    #[track_caller]
    fn fence(self);
    /// Pauses between polls of another block's state.
    fn sleep(self, nanoseconds: u32);

    /// The word that lane `from` passed.
    fn shuffle(self, word: Word, from: u32) -> Word;
    /// The word of the lane `distance` below, or this lane's own where there is none.
    fn shuffle_up(self, word: Word, distance: u32) -> Word;
    /// The word of the lane `distance` above, or this lane's own where there is none.
    fn shuffle_down(self, word: Word, distance: u32) -> Word;
    /// One bit for each lane that passed `true`.
    fn ballot(self, vote: bool) -> u32;
    /// One bit for each lane whose word has the same low byte as this lane's.
    fn match_byte(self, word: u32) -> u32;
    /// Whether any lane passed `true`.
    #[inline(always)]
    fn any(self, vote: bool) -> bool {
        self.ballot(vote) != 0
    }
    /// Shows `ptxas` that a condition is the same in all lanes. Where it cannot tell, it guards each later shuffle against
    /// divergence, which slows the kernel and nearly doubles its code.
    #[inline(always)]
    fn agreed(self, condition: bool) -> bool {
        self.any(condition)
    }
    /// Whether any lane has failed. Costs nothing in a kernel where every such vote is a constant `false`.
    fn any_failed(self, failed: bool) -> bool;

    /// Runs user code. A panic in it comes back as an error, so the thread still reaches every barrier.
    ///
    /// `f` must not shuffle, vote or wait.
    fn guard<R>(self, f: impl FnOnce() -> R) -> Result<R, PanicSite>;

    /// Notes that the user code of a guard starts on the item at this position. Visits may nest.
    fn visit(position: usize) -> Self::Visit;
    /// Notes that it has returned.
    fn leave(visit: Self::Visit);
    /// After a guard has caught a panic, the position of the innermost visit that it ended. It is [`NO_POSITION`] if there
    /// was none, or if the site tells it.
    #[inline(always)]
    fn take_position() -> usize {
        NO_POSITION
    }

    /// Tells the user code of this thread where it can [print](crate::log). Costs nothing in a kernel where none does.
    #[inline(always)]
    fn lend_status(_control: *mut Control, _report: *mut Report) {}

    /// Marks the path that reports a fault. The host waits only for kernels in which this call survives optimisation.
    fn may_fail();
    /// Whether the probe's code is costly. The PTX build makes it a constant, so that it picks code and costs none.
    /// The kernel must be right with either answer.
    #[inline(always)]
    fn is_costly<P: Probe>() -> bool {
        false
    }
    /// Which sum the probe is, if all that it does is to add the first two numbers of its data and store that as the third.
    /// The PTX build makes it a constant. `None` is always a right answer.
    #[inline(always)]
    fn sum<P: Probe>() -> Sum {
        Sum::None
    }
    /// Whether to act as if another thread had got to an atomic first. Only the emulator says so, by lot, since its threads
    /// hardly ever meet there.
    #[inline(always)]
    fn is_outrun() -> bool {
        false
    }
    /// Marks the path that gives each lane one item at a time. Where it is taken, the host picks the tile to suit.
    #[inline(always)]
    fn spread() {}
    /// Ends each turn of an [`unroll!`] loop.
    fn unroll();
    /// Ends each turn of a loop that must not be unrolled, since the driver takes longer to compile a longer kernel.
    fn keep_rolled();
    /// Gives padding an arbitrary but fixed value. Only a GPU can.
    fn freeze(word: Word) -> u32;
    /// Vouches that a pointer from the kernel's argument is device memory. Every access starts from such a pointer.
    fn global<T>(pointer: *mut T) -> *mut T;
    /// Announces a plain access of `count` items, for the emulator to check.
    fn check<T>(pointer: *const T, count: usize, write: bool);
    /// Starts to bring an address of device memory into the cache.
    fn prefetch<T>(pointer: *const T);

    /// Copies 16 bytes from device or shared memory into a local with one instruction. If it `streams`, the cache drops
    /// them first.
    ///
    /// # Safety
    /// Both are valid for 16 bytes; `from` is aligned to 16 and `to` to 4. Only device memory streams.
    unsafe fn load_wide(to: *mut u8, from: *const u8, streams: bool);
    /// Copies 16 bytes from a local into device or shared memory with one instruction.
    ///
    /// # Safety
    /// Both are valid for 16 bytes; `to` is aligned to 16 and `from` to 4.
    unsafe fn store_wide(to: *mut u8, from: *const u8);

    /// Adds the bits of a number to one of 4 bytes, or of 8 if it `is_long`, in relaxed order and without waiting. A sum of
    /// `f32` takes subnormal numbers for zero.
    ///
    /// # Safety
    /// `to` is as for [`peek`](Self::peek), and `sum` is an answer of [`sum`](Self::sum) other than `None`.
    #[inline(always)]
    unsafe fn add(_to: *mut u8, _bits: u64, _is_long: bool, _sum: Sum) {
        unreachable!("only a GPU has sums of its own")
    }

    /// A relaxed atomic load of state that another block posts.
    ///
    /// # Safety
    /// `from` is valid, aligned device memory that is only accessed atomically during the launch.
    unsafe fn peek(from: *const u32) -> u32;
    /// A load of a word that other blocks may be changing. It may give any value that the word has had during the launch,
    /// and so is served from the multiprocessor's own cache.
    ///
    /// # Safety
    /// As for [`peek`](Self::peek).
    unsafe fn glance(from: *const u32) -> u32;
    /// A relaxed atomic store of state that another block peeks at.
    ///
    /// # Safety
    /// As for [`peek`](Self::peek).
    unsafe fn post(to: *mut u32, value: u32);
    /// Two relaxed atomic loads in one instruction. Each half is indivisible; the pair is not.
    ///
    /// # Safety
    /// As for [`peek`](Self::peek), and aligned to 16.
    unsafe fn peek_pair(from: *const u64) -> [u64; 2];
    /// Two relaxed atomic stores in one instruction. Each half is indivisible; the pair is not.
    ///
    /// # Safety
    /// As for [`peek_pair`](Self::peek_pair).
    unsafe fn post_pair(to: *mut u64, values: [u64; 2]);
    /// Like [`post_pair`](Self::post_pair), to host memory that the host may be polling.
    ///
    /// # Safety
    /// `to` lies in a mailbox and is aligned to 16.
    unsafe fn post_pair_to_host(to: *mut u64, values: [u64; 2]);
}
