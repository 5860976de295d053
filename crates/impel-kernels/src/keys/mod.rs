//! Groups `(key, value)` entries whose keys come in any order, and finds them again by a [`Directory`].
//!
//! A block joins entries in a hash table in its shared memory. Those that find no room *spill* to device memory, into the
//! pages of a partition that their hash picks. [`Combine`] ends a pass so, and spills its tables too. [`Finish`] then gives
//! each partition to one block, whose table holds whole groups; what spills again is finished in the same way.
//!
//! Where a lane needs what another holds, its whole warp goes round a loop. So none waits while it holds something.

mod combine;
mod directory;
mod finish;
mod grouping;
mod hash;
mod maybe;
mod own;
mod spill;
mod table;
mod trays;

pub use combine::Combine;
pub use directory::{Directory, Ticket};
pub use finish::Finish;
pub use hash::hash;
pub use spill::{Page, Pool, Tally};

use crate::simt::Machine;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A word of shared memory that the block's threads access only atomically until their next barrier.
///
/// # Safety
/// It is such a word.
#[inline(always)]
unsafe fn shared_word<'a, M: Machine>(at: *mut u32) -> &'a AtomicU32 {
    M::check(at, 1, false);
    // SAFETY: the caller's promise.
    unsafe { AtomicU32::from_ptr(at) }
}

/// Adds 1 to such a word, and returns what it held. A CPU's block has one thread, which needs no locked instruction.
#[inline(always)]
fn draw<M: Machine>(word: &AtomicU32) -> u32 {
    if M::LANES > 1 {
        return word.fetch_add(1, Relaxed);
    }
    let number = word.load(Relaxed);
    word.store(number + 1, Relaxed);
    number
}

/// A write that an atomic word orders. The emulator knows only barriers, so it is told of the address alone.
///
/// # Safety
/// As for [`memory::write`](crate::memory::write).
#[inline(always)]
unsafe fn write_guarded<M: Machine, T>(to: *mut T, item: T) {
    M::check(to, 1, false);
    // SAFETY: the caller's promise.
    unsafe { to.write(item) }
}
