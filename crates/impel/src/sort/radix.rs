//! Queues the kernels of a radix sort.

use super::launch_on_gpu;
use crate::{Result, call::Call};
use impel_kernels::{
    simt::kernel_id,
    sort::{
        Key, KeyOf, Rows,
        radix::{Bins, CountDigits, DIGITS, DigitLookBack, Schedule, Sweep, passes},
    },
    tuning::sort::{ForCounting, ForRadix, Shaped},
};
use std::{marker::PhantomData, mem};

/// The key has from 1 to 128 bits.
pub fn sort<T: Copy, K: Key, R: Rows<T>, F: KeyOf<T, K>, const TRUSTED: bool>(
    call: &mut Call,
    home: R,
    key: F,
) -> Result<()> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("sort", kernel = "radix", size = home.len()).entered();
    shaped::<T, K, R, F, ForRadix<R, K>, TRUSTED>(call, home, key)
}

fn shaped<T: Copy, K: Key, R: Rows<T>, F: KeyOf<T, K>, S: Shaped, const TRUSTED: bool>(
    call: &mut Call,
    home: R,
    key: F,
) -> Result<()> {
    let (len, limits) = (home.len(), call.backend().limits);
    if len < 2 {
        return Ok(());
    }
    let shared_bytes = Sweep::<R, F, K, S, TRUSTED>::shared_bytes;
    let warps = limits.radix_warps(S::SHAPE, len, shared_bytes);
    let tile = warps * limits.lanes() * S::SHAPE.items;
    let most_tiles = len.div_ceil(tile).min(limits.radix_tiles());

    // The bins and two sets of states share a block, so that one fill clears all that must start as zeros.
    let bins_bytes = (passes::<K>() + 1) * size_of::<Bins>();
    let states_bytes = most_tiles * DIGITS * size_of::<u32>();
    let block = call.scratch::<u8>(bins_bytes + 2 * states_bytes)?.start();
    let bins = block.cast::<Bins>();
    let [states, next_states] = [0, states_bytes].map(|at| block.wrapping_add(bins_bytes + at).cast::<u32>());
    let spare = home.spare(call)?;

    call.prepare(kernel_id::<CountDigits<R, F, K, ForCounting<T>>>(), 0)?;
    // SAFETY: the call keeps all memory, and each kernel gets the block and the shared memory that it asks for, after
    // those whose results it reads.
    unsafe {
        call.backend().fill(block.cast(), 0, (bins_bytes + states_bytes) / size_of::<u32>())?;
        let status = call.next_step();

        let shape = ForCounting::<T>::SHAPE;
        let threads = shape.warps * limits.lanes();
        let blocks = limits.striding_blocks(len.div_ceil(threads * shape.items), shape.blocks as usize).max(len >> 31);
        let count = CountDigits::<R, F, K, ForCounting<T>> { rows: home, key, bins, status, types: PhantomData };
        launch_on_gpu(call, status, count, blocks, threads, CountDigits::<R, F, K, ForCounting<T>>::SHARED_BYTES)?;
        // A key that panics does so here, before any row has moved.
        let status = call.next_step();

        let schedule = Schedule { bins, len, passes: passes::<K>() };
        launch_on_gpu(call, status, schedule, 1, DIGITS, Schedule::SHARED_BYTES)?;

        let lookback = DigitLookBack { bins, pass: 0, launch: 0, states, next_states, most_tiles };
        let mut sweep =
            Sweep::<R, F, K, S, TRUSTED> { home, spare, key, lookback, first: 0, tile, status, types: PhantomData };
        let (threads, shared_bytes) = (DIGITS.max(warps * limits.lanes()), shared_bytes(warps));
        while sweep.lookback.pass < passes::<K>() {
            for (launch, first) in (0..len).step_by(most_tiles * tile).enumerate() {
                (sweep.lookback.launch, sweep.first) = (launch, first);
                launch_on_gpu(
                    call,
                    status,
                    sweep,
                    (len - first).div_ceil(tile).min(most_tiles),
                    threads,
                    shared_bytes,
                )?;
                mem::swap(&mut sweep.lookback.states, &mut sweep.lookback.next_states);
            }
            sweep.lookback.pass += 1;
        }
        let blocks = limits.striding_blocks(len.div_ceil(threads), S::SHAPE.blocks as usize);
        launch_on_gpu(call, status, sweep, blocks, threads, shared_bytes)
    }
}
