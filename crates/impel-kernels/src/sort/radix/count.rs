//! Counts the digits of every pass.

use super::{Bins, DIGITS, passes};
use crate::{
    fault::{Status, Thread},
    memory,
    simt::{Kernel, Machine},
    sort::{Held, Key, KeyOf, LANES, Rows},
    source::Source,
    tuning::sort::{COUNTER_BYTES, Shaped},
    unroll,
};
use core::{
    marker::PhantomData,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

/// Adds each row to one bin of each pass. A block strides over fewer than 2^32 rows.
#[derive(Clone, Copy)]
pub struct CountDigits<R, F, K, S> {
    /// The rows.
    pub rows: R,
    /// Gives their keys.
    pub key: F,
    /// The bins of the first pass.
    pub bins: *mut Bins,
    /// Where a panic goes.
    pub status: Status,
    /// The key and the shape.
    pub types: PhantomData<(K, S)>,
}

impl<R, F, K: Key, S> CountDigits<R, F, K, S> {
    const COUNTERS: usize = passes::<K>() * DIGITS;
    /// Each counter has several copies in neighbouring banks, so that few lanes meet in one whatever their digits.
    const COPIES: usize = {
        let affordable = COUNTER_BYTES / (Self::COUNTERS * size_of::<u32>());
        if affordable < LANES { 1 << affordable.ilog2() } else { LANES }
    };
    /// The shared memory of a block.
    pub const SHARED_BYTES: usize = Self::COUNTERS * Self::COPIES * size_of::<u32>();

    /// # Safety
    /// The counters are cleared, and only added to until the next barrier.
    #[inline(always)]
    unsafe fn count<M: Machine, T>(&self, t: &Thread<M>, row: &T)
    where
        F: KeyOf<T, K>,
    {
        let Some(key) = (if t.failed() { None } else { t.call(|| self.key.call::<M>((row,))) }) else { return };
        unroll!(M, pass < passes::<K>(), {
            let counter = pass * DIGITS + usize::from(key.digit(8 * pass as u32));
            // SAFETY: the counter is in shared memory, and the caller's promise.
            unsafe {
                let copy = t.m.shared().cast::<u32>().add(counter * Self::COPIES + t.m.lane() % Self::COPIES);
                AtomicU32::from_ptr(copy).fetch_add(1, Relaxed);
            }
        });
    }
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: KeyOf<T, K>, K: Key, S: Shaped> Kernel for CountDigits<R, F, K, S> {
    const MAX_THREADS: u32 = (S::SHAPE.warps * LANES) as u32;
    const MIN_BLOCKS: u32 = S::SHAPE.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let (counters, len, span) = (m.shared().cast::<u32>(), self.rows.len(), S::SHAPE.items * LANES);
        // SAFETY: barriers part the three uses of the counters, and every row that is read lies below the length.
        unsafe {
            let t = Thread::new(m, self.status);
            for counter in (m.thread()..Self::COUNTERS * Self::COPIES).step_by(m.threads()) {
                memory::write::<M, u32>(counters.add(counter), 0);
            }
            m.sync_block();

            let mut first = (m.block() * m.warps() + m.warp()) * span;
            while first + span <= len {
                let mut rows = Held::<M, T>::new();
                unroll!(M, k < S::SHAPE.items, { rows.put(k, self.rows.row::<M>(first + m.lane() + k * LANES)) });
                unroll!(M, k < S::SHAPE.items, { self.count(&t, rows.get(k).assume_init_ref()) });
                first += m.blocks() * m.warps() * span;
            }
            for index in (first + m.lane()..len).step_by(LANES) {
                self.count(&t, &self.rows.row::<M>(index));
            }
            m.sync_block();

            for counter in (m.thread()..Self::COUNTERS).step_by(m.threads()) {
                let mut total = 0;
                unroll!(M, copy < Self::COPIES, {
                    let rotated = (copy + m.lane()) % Self::COPIES;
                    total += memory::read::<M, u32>(counters.add(counter * Self::COPIES + rotated));
                });
                if total > 0 {
                    let bins = M::global(self.bins).add(counter / DIGITS);
                    AtomicU64::from_ptr(&raw mut (*bins).ends[counter % DIGITS]).fetch_add(total.into(), Relaxed);
                }
            }
            t.finish();
        }
    }
}
