//! Radix sort, from the lowest digit up.
//!
//! [`CountDigits`] counts the digits of all passes at once, and [`Schedule`] turns the counts into bins. Each [`Sweep`] then
//! reads and writes every row once, and one more copies the rows to the output if need be. The host need not wait in between:
//! which passes are skipped, and so where the rows are, is known only on the device.
//!
//! The leading digits of wide keys may tell nearly all rows apart. Where [`SampleTies`] finds that, the passes of the other
//! digits are left out, and [`MarkTies`] and [`OrderTies`] see to the few rows that tie.

mod count;
mod lookback;
mod route;
mod sample;
mod schedule;
mod sweep;
mod ties;

pub use count::CountDigits;
pub use lookback::DigitLookBack;
pub use route::{Routing, Sides};
pub use sample::SampleTies;
pub use schedule::Schedule;
pub use sweep::Sweep;
pub use ties::{Clumps, MarkTies, Marks, OrderTies, Ties};

use super::{Key, KeyOf, LANES};
use crate::{
    fault::Thread,
    memory,
    simt::Machine,
    unroll,
    warp::{From, shuffle},
};
use crate::{
    source::Source,
    tuning::{
        self,
        sort::{ForRadix, MAX_KEY_BITS, Shaped, SortShape},
    },
};
use core::ops::Add;
use route::Route;

/// The values of a digit.
pub const DIGITS: usize = 256;

/// The passes that a key takes. rustc also asks for those of keys that never take a radix sort.
pub const fn passes<K: Key>() -> usize {
    if matches!(K::BITS, 1..=MAX_KEY_BITS) { K::BITS.div_ceil(8) as usize } else { 1 }
}

/// The number of a row's key. After a panic it is 0.
#[inline(always)]
fn number<M: Machine, T, K: Key>(t: &Thread<M>, key: &impl KeyOf<T, K>, row: &T) -> u128 {
    if t.failed() { 0 } else { t.call(|| key.call::<M>((row,)).bits(false)).unwrap_or(0) }
}

/// What the device knows of one pass. It starts as zeros, and one more after the last says where the rows have ended up.
#[repr(C, align(128))]
pub struct Bins {
    /// The rows with each digit, and after [`Schedule`] the end of each bin.
    ends: [u64; DIGITS],
    /// Where the rows of a launch go in each bin. Launches take turns to read one array and write the other.
    starts: [[u64; DIGITS]; 2],
    route: Route,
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
