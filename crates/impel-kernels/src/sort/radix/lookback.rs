//! How the tiles of a pass share out each bin: every tile posts its counts, and looks back over those before it.

use super::{Bins, DIGITS, Route, route::OUTPUT};
use crate::{
    memory::{read, write},
    simt::Machine,
    tuning::sort::{MAX_RADIX_WINDOW, RADIX_PAUSE, Shaped, radix_window},
    unroll,
};

/// A tile's state for a digit is 0, or one of these two flags beside a count of rows.
const IN_TILE: u32 = 1 << 30;
const UP_TO_TILE: u32 = 1 << 31;
const COUNT: u32 = IN_TILE - 1;

/// What the blocks of one launch share. Thread `d` of each block sees to digit `d`.
///
/// For each method, the memory is there and [`Schedule`](super::Schedule) has run.
#[derive(Clone, Copy)]
pub struct DigitLookBack {
    /// The bins of the first pass.
    pub bins: *mut Bins,
    /// Which pass this is.
    pub pass: usize,
    /// How many launches of this pass came before. Each has fewer than 2^30 rows.
    pub launch: usize,
    /// A state for each tile and digit, all 0.
    pub states: *mut u32,
    /// Those of the next launch, which this one clears.
    pub next_states: *mut u32,
    /// The tiles that there are states for.
    pub most_tiles: usize,
}

impl DigitLookBack {
    /// Where this pass finds its rows, and where it puts them.
    #[inline(always)]
    pub(super) unsafe fn route<M: Machine>(&self) -> Route {
        // SAFETY: only earlier passes write it.
        unsafe { read::<M, Route>(&raw const (*M::global(self.bins).add(self.pass)).route) }
    }

    /// Clears this thread's share of the next launch's states.
    #[inline(always)]
    pub(super) unsafe fn clear_next<M: Machine>(&self, m: M) {
        let mut tile = m.block();
        while tile < self.most_tiles && m.thread() < DIGITS {
            // SAFETY: no other thread uses the state.
            unsafe { write::<M, u32>(M::global(self.next_states).add(tile * DIGITS + m.thread()), 0) };
            tile += m.blocks();
        }
    }

    #[inline(always)]
    fn state<M: Machine>(&self, tile: usize, digit: usize) -> *mut u32 {
        M::global(self.states).wrapping_add(tile * DIGITS + digit)
    }

    /// Posts how many rows of this tile have this thread's digit.
    #[inline(always)]
    pub(super) unsafe fn announce<M: Machine>(&self, m: M, count: u32) {
        // SAFETY: the state is only accessed atomically.
        unsafe { M::post(self.state::<M>(m.block(), m.thread()), IN_TILE | count) }
    }

    /// The rows with a digit in the earlier tiles of this launch.
    ///
    /// # Safety
    /// Every earlier tile posts a state for the digit.
    #[inline(always)]
    unsafe fn look_back<M: Machine, S: Shaped>(&self, m: M, digit: usize) -> u32 {
        let (mut unseen, mut sum) = (m.block() as u32, 0);
        while unseen > 0 {
            let mut states = [0; MAX_RADIX_WINDOW];
            unroll!(M, i < const { radix_window(S::SHAPE) }, {
                // SAFETY: the tile is one of this launch.
                states[i] = unsafe { M::peek(self.state::<M>(unseen.saturating_sub(i as u32 + 1) as usize, digit)) };
            });
            let mut waits = false;
            unroll!(M, i < const { radix_window(S::SHAPE) }, {
                waits |= states[i] == 0 && unseen > 0;
                if !waits && unseen > 0 {
                    sum += states[i] & COUNT;
                    unseen = if states[i] & UP_TO_TILE != 0 { 0 } else { unseen - 1 };
                }
            });
            if waits {
                m.sleep(RADIX_PAUSE);
            }
        }
        sum
    }

    /// Where the `count` rows that this thread announced go, and whether their bin has room for them.
    #[inline(always)]
    pub(super) unsafe fn claim<M: Machine, S: Shaped>(&self, m: M, count: u32) -> (usize, bool) {
        let digit = m.thread() % DIGITS;
        // SAFETY: this launch only reads its own starts, and only its last tile writes those of the next.
        unsafe {
            let bins = M::global(self.bins).add(self.pass);
            let bin_start = read::<M, u64>(&raw const (*bins).starts[self.launch % 2][digit]);
            let bin_end = read::<M, u64>(&raw const (*bins).ends[digit]);
            let before = self.look_back::<M, S>(m, digit);
            M::post(self.state::<M>(m.block(), digit), UP_TO_TILE | (before + count));

            let start = bin_start + u64::from(before);
            let end = start + u64::from(count);
            if m.block() + 1 == m.blocks() {
                write::<M, u64>(&raw mut (*bins).starts[(self.launch + 1) % 2][digit], end);
            }
            (start as usize, end <= bin_end)
        }
    }

    /// Skips the rest of the `passes`, and leaves the rows as this one found them on its `route`. All threads call it.
    #[inline(always)]
    pub(super) unsafe fn call_off<M: Machine>(&self, m: M, passes: usize, route: Route) {
        if m.thread() > self.pass && m.thread() <= passes {
            let route = if m.thread() == passes { Route::new(route.from(), OUTPUT) } else { Route::SKIP };
            // SAFETY: no launch of this pass reads the bins of a later one.
            unsafe { M::post(&raw mut (*M::global(self.bins).add(m.thread())).route.0, route.0) };
        }
    }
}
