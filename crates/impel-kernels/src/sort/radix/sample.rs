//! Estimates how many ties the leading digits would leave.
//!
//! The counts of single digits cannot tell, since digits may depend on each other. But two of `s` random rows out of `n`
//! tie about `t * s * s / 2 / n` times, where the average row ties with `t` others. Ordering the ties takes time in
//! proportion to `t * n`, so a few repeats in the sample bound it, whatever the keys are.

use super::{Ties, number};
use crate::{
    fault::{Status, Thread},
    keys::hash,
    simt::{Kernel, Machine},
    sort::{Key, KeyOf, Rows},
    source::{Permutation, Slice, Source},
    tuning::sort::{LEAST_SAVED_PASSES, SAMPLE_THREADS},
    warp::{self, From},
};
use core::{
    marker::PhantomData,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// Each thread takes a row. For each number of passes that might be left out, it counts a repeat if another row of the
/// sample has come first with the same digits in the other passes.
#[derive(Clone, Copy)]
pub struct SampleTies<R, F, K> {
    /// The rows, which are at least as many as the threads.
    pub rows: R,
    /// Gives their keys.
    pub key: F,
    /// Picks the rows.
    pub order: Permutation,
    /// Seeds the hash.
    pub seed: u64,
    /// The most passes that might be left out.
    pub most_left_out: usize,
    /// A table of hashes that starts as zeros. Its length is a power of two, and more than all threads enter.
    pub seen: Slice<u32>,
    /// Takes the counts.
    pub ties: *mut Ties,
    /// Where a panic goes.
    pub status: Status,
    /// The key.
    pub types: PhantomData<K>,
}

impl<R, F, K> SampleTies<R, F, K> {
    /// Enters a hash in the table, and says whether it was there.
    ///
    /// # Safety
    /// As for [`Kernel::run`].
    #[inline(always)]
    unsafe fn enter<M: Machine>(&self, hash: u64) -> bool {
        let (mut slot, tag) = ((hash >> 32) as usize, hash as u32 | 1);
        loop {
            // SAFETY: the slot is in the table, which is only accessed atomically.
            let held = unsafe { AtomicU32::from_ptr(self.seen.at::<M>(slot & (self.seen.len - 1))) };
            match held.compare_exchange(0, tag, Relaxed, Relaxed) {
                Ok(_) => return false,
                Err(held) if held == tag => return true,
                Err(_) => slot += 1,
            }
        }
    }
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: KeyOf<T, K>, K: Key> Kernel for SampleTies<R, F, K> {
    const MAX_THREADS: u32 = SAMPLE_THREADS as u32;
    const MIN_BLOCKS: u32 = 1;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        // SAFETY: the permutation gives a row for each thread, and the counts are only added to.
        unsafe {
            let t = Thread::new(m, self.status);
            let number =
                number(&t, &self.key, &self.rows.row::<M>(self.order.at(m.block() * m.threads() + m.thread())));
            for first in LEAST_SAVED_PASSES..self.most_left_out + 1 {
                let hash = hash(self.seed, &(first, number >> (8 * first)));
                // One lane goes to the table for all with its hash, or popular digits would queue at one slot.
                let leader = m.match_byte(hash as u32).trailing_zeros();
                let follows = (warp::shuffle(m, hash, From::Lane(leader)) == hash) & (leader != m.lane() as u32);
                let repeats = m.ballot(follows || self.enter::<M>(hash)).count_ones();
                if m.lane() == 0 && repeats > 0 {
                    AtomicU32::from_ptr(Ties::repeats::<M>(self.ties, first)).fetch_add(repeats, Relaxed);
                }
                M::keep_rolled();
            }
            t.finish();
        }
    }
}
