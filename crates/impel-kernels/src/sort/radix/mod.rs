//! Radix sort, from the lowest digit up.
//!
//! [`CountDigits`] counts the digits of all passes at once, and [`Schedule`] turns the counts into bins. Each [`Sweep`] then
//! reads and writes every row once, and one more brings the rows home if need be. The host need not wait in between: which passes
//! are skipped, and so where the rows are, is known only on the device.

mod count;
mod lookback;
mod sweep;

pub use count::{CountDigits, Schedule};
pub use lookback::DigitLookBack;
pub use sweep::Sweep;

use super::{Key, LANES};
use crate::{
    memory,
    simt::Machine,
    unroll,
    warp::{From, shuffle},
};
use crate::{
    source::Source,
    tuning::{
        self,
        sort::{ForRadix, Shaped, SortShape},
    },
};
use core::ops::Add;

/// The values of a digit.
pub const DIGITS: usize = 256;

/// The passes that a key takes.
pub const fn passes<K: Key>() -> usize {
    K::BITS.div_ceil(8) as usize
}

/// Where a pass finds its rows.
mod source {
    /// Nowhere: the pass has nothing to do.
    pub const SKIP: u32 = 0;
    pub const HOME: u32 = 1;
    pub const SPARE: u32 = 2;
}

/// What the device knows of one pass. It starts as zeros, and one more after the last says where the rows have ended up.
#[repr(C, align(128))]
pub struct Bins {
    /// The rows with each digit, and after [`Schedule`] the end of each bin.
    ends: [u64; DIGITS],
    /// Where the rows of a launch go in each bin. Launches take turns to read one array and write the other.
    starts: [[u64; DIGITS]; 2],
    source: u32,
}

/// The sum of the values of the threads before this one, among the first [`DIGITS`]. All threads of the block call it.
///
/// # Safety
/// `totals` is shared memory for a value for each warp, which no thread has used since the last barrier.
#[inline(always)]
unsafe fn sum_before<M: Machine, N: Copy + Default + Add<Output = N>>(m: M, totals: *mut N, value: N) -> N {
    let (mut sum, mut before) = (value, N::default());
    unroll!(M, step < LANES.ilog2() as usize, {
        let left = shuffle(m, sum, From::Below(1 << step));
        if m.lane() >= 1 << step {
            (sum, before) = (sum + left, before + left);
        }
    });
    if m.lane() == M::LANES - 1 {
        // SAFETY: the caller's promise.
        unsafe { memory::write::<M, N>(totals.add(m.warp()), sum) };
    }
    m.sync_block();
    unroll!(M, warp < DIGITS / LANES - 1, {
        // SAFETY: it was written before the barrier.
        let total = unsafe { memory::read::<M, N>(totals.add(warp)) };
        if warp < m.warp() {
            before = before + total;
        }
    });
    before
}

impl<R: Source, K: Copy> Shaped for ForRadix<R, K> {
    const SHAPE: SortShape = tuning::sort::radix(size_of::<R::Item>(), R::PROFILE.widest, size_of::<K>());
}
