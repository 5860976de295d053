//! Lays out the bins of every pass, and picks the passes that run.

use super::{Bins, DIGITS, Route, Routing, Ties, route::OUTPUT, sum_before};
use crate::{
    memory::{read, write},
    simt::{Kernel, Machine},
    sort::LANES,
    tuning::sort::LEAST_SAVED_PASSES,
};

/// Turns counts into bins, and gives each pass its route. One block, with a thread for each digit.
///
/// It skips a pass whose digit is the same in all rows, and leaves out the first passes if the others leave few ties.
#[derive(Clone, Copy)]
pub struct Schedule {
    /// The bins of the first pass.
    pub bins: *mut Bins,
    /// What the sample has found.
    pub ties: *mut Ties,
    /// The number of rows.
    pub len: usize,
    /// The number of passes.
    pub passes: usize,
    /// That of [`SampleTies`](super::SampleTies), or 0 if there is no sample.
    pub most_left_out: usize,
    /// The repeats in the sample that still count as few ties.
    pub most_repeats: usize,
    /// The buffers that there are.
    pub routing: Routing,
    /// 0 if no launch follows that could copy the rows to the output. All passes together then need none.
    pub copy_launches: usize,
}

impl Schedule {
    /// The shared memory of the block.
    pub const SHARED_BYTES: usize = DIGITS / LANES * size_of::<u64>() + size_of::<u32>();

    /// A bit for each pass that runs, given those whose digit varies, and how many passes are left out.
    ///
    /// # Safety
    /// The sample has ended.
    #[inline(always)]
    unsafe fn choose<M: Machine>(&self, varying: u32) -> (u32, usize) {
        let copies = |runs: u32| self.routing.copies(runs.count_ones());
        let cost = |runs: u32| runs.count_ones() as usize + usize::from(copies(runs));
        let (mut runs, mut left_out) = (varying, 0);
        for first in LEAST_SAVED_PASSES..self.most_left_out + 1 {
            // SAFETY: the caller's promise, and there is a count for each pass.
            let repeats = unsafe { read::<M, u32>(Ties::repeats::<M>(self.ties, first)) };
            let fewer = varying >> first << first;
            let saves = !copies(fewer) && cost(fewer) + LEAST_SAVED_PASSES <= cost(varying);
            if saves && repeats as usize <= self.most_repeats {
                (runs, left_out) = (fewer, first);
            }
            M::keep_rolled();
        }
        while self.copy_launches == 0 && copies(runs) {
            // One more pass stands in for the copy.
            runs |= runs + 1;
        }
        (runs, left_out)
    }
}

impl Kernel for Schedule {
    const MAX_THREADS: u32 = DIGITS as u32;
    const MIN_BLOCKS: u32 = 1;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let digit = m.thread() % DIGITS;
        // SAFETY: each thread has its own digit's bins and its own pass's route, at most one digit has all the rows, and
        // barriers part the uses of shared memory.
        unsafe {
            let (bins, totals) = (M::global(self.bins), m.shared().cast::<u64>());
            let skipped = totals.add(DIGITS / LANES).cast::<u32>();
            if digit == 0 {
                write::<M, u32>(skipped, 0);
            }
            let mut next = read::<M, u64>(&raw const (*bins).ends[digit]);
            for pass in 0..self.passes {
                let (bins, count) = (bins.add(pass), next);
                // Asked for a pass ahead, since a short sort waits for this kernel.
                next = read::<M, u64>(&raw const (*bins.add(1)).ends[digit]);
                let start = sum_before(m, totals, count);
                write::<M, u64>(&raw mut (*bins).starts[0][digit], start);
                write::<M, u64>(&raw mut (*bins).ends[digit], start + count);
                if count == self.len as u64 {
                    write::<M, u32>(skipped, read::<M, u32>(skipped) | 1 << pass);
                }
                m.sync_block();
            }
            let pass = digit;
            if pass <= self.passes {
                let (runs, left_out) = self.choose::<M>(!read::<M, u32>(skipped) & ((1 << self.passes) - 1));
                let side = |done| self.routing.side(done, runs.count_ones());
                let done = (runs & ((1 << pass) - 1)).count_ones();
                let route = match runs >> pass & 1 {
                    1 => Route::new(side(done), side(done + 1)),
                    _ if pass == self.passes => Route::new(side(done), OUTPUT),
                    _ => Route::SKIP,
                };
                write::<M, Route>(&raw mut (*bins.add(pass)).route, route);
                if pass == 0 {
                    write::<M, usize>(&raw mut (*M::global(self.ties)).left_out, left_out);
                }
            }
        }
    }
}
