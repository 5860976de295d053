//! Queues the kernels of a radix sort.

use super::{launch_on_gpu, merge};
use crate::{Error, Result, call::Call};
use impel_kernels::{
    simt::kernel_id,
    sort::{
        Key, KeyOf, Preceding, RankRows, Rows,
        radix::{
            Bins, Clumps, CountDigits, DIGITS, DigitLookBack, MarkTies, Marks, OrderTies, Routing, SampleTies,
            Schedule, Sides, Sweep, Ties, passes,
        },
    },
    source::{Permutation, Slice},
    tuning::sort::{
        ForCounting, ForFewRows, ForRadix, ForTies, MAX_FEW_ROW_BYTES, RANKED, SAMPLE_THREADS, Sample, Shaped,
        Thresholds, is_wide, third_buffer_pays,
    },
};
use std::{marker::PhantomData, mem};

/// Where a sort puts its rows.
#[derive(Clone, Copy)]
pub enum Target<R> {
    InPlace,
    /// The input is only read. For the two, see [`Sides`].
    Apart {
        other: R,
        output: R,
    },
}

/// The key has from 1 to 128 bits. `TRUSTED` says that it is no user code.
pub fn sort<T: Copy, K: Key, R: Rows<T>, F: KeyOf<T, K>, const TRUSTED: bool>(
    call: &mut Call,
    input: R,
    target: Target<R>,
    key: F,
) -> Result<()> {
    let (len, thresholds) = (input.len(), thresholds(call));
    let output = match target {
        Target::InPlace if len > 1 => input,
        Target::Apart { output, .. } if len > 0 => output,
        _ => return Ok(()),
    };
    if len <= thresholds.one_block
        && (by_ranks(call, input, output, key)? || merge::in_one_block(call, input, output, Preceding(key))?)
    {
        return Ok(());
    }
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("sort", kernel = "radix", size = len).entered();
    if const { size_of::<T>() <= MAX_FEW_ROW_BYTES } && len <= thresholds.few_rows {
        shaped::<T, K, R, F, ForFewRows, TRUSTED>(call, input, target, key)
    } else {
        shaped::<T, K, R, F, ForRadix<R, K>, TRUSTED>(call, input, target, key)
    }
}

/// Sorts in one short launch, if the rows are few enough. Returns whether they are.
fn by_ranks<T: Copy, K: Key, R: Rows<T>, F: KeyOf<T, K>>(call: &mut Call, from: R, to: R, key: F) -> Result<bool> {
    let (limits, shared_bytes) = (call.backend().limits, RankRows::<R, F, K>::shared_bytes);
    let warps = from.len().div_ceil(limits.lanes() * RANKED.items).next_power_of_two();
    if warps > limits.merge_warps(RANKED, shared_bytes) {
        return Ok(false);
    }
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("sort", kernel = "ranks", size = from.len()).entered();
    call.prepare(kernel_id::<RankRows<R, F, K>>(), 0)?;
    let status = call.next_step();
    let kernel = RankRows { from, to, key, status, keys: PhantomData::<K> };
    // SAFETY: the call keeps all memory, and the block has a slot for each row.
    unsafe { launch_on_gpu(call, status, kernel, 1, warps * limits.lanes(), shared_bytes(warps)) }.map(|()| true)
}

fn thresholds(call: &Call) -> Thresholds {
    let thresholds = call.backend().limits.sort_thresholds();
    #[cfg(feature = "__tune")]
    let thresholds = call.backend().overrides.apply_to_sorts(thresholds);
    thresholds
}

/// Sets room aside for the rows. It comes after all other scratch memory, since it may do with less.
fn sides<T, R: Rows<T>>(
    call: &mut Call,
    input: R,
    target: Target<R>,
    wants_other: bool,
) -> Result<(Sides<R>, Routing)> {
    let in_place = Sides { input, spare: input.spare(call)?, other: input, output: input };
    match target {
        Target::Apart { other, output } => Ok((Sides { other, output, ..in_place }, Routing::Apart)),
        Target::InPlace => match wants_other.then(|| input.spare(call)) {
            None | Some(Err(Error::OutOfMemory { .. })) => Ok((in_place, Routing::InPlace)),
            Some(other) => Ok((Sides { other: other?, ..in_place }, Routing::InPlaceWithOther)),
        },
    }
}

/// The scratch memory that steers the passes.
struct Books {
    ties: *mut Ties,
    bins: *mut Bins,
    seen: Slice<u32>,
    states: [*mut u32; 2],
    /// The start of all that must be zeros at first, and its words.
    zeros: (*mut u32, usize),
}

impl Books {
    /// All parts share a block, so that one fill clears them.
    fn new(call: &mut Call, passes: usize, most_tiles: usize, slots: usize) -> Result<Self> {
        let seen_at = (size_of::<Ties>() + (passes + 1) * size_of::<Bins>()) / size_of::<u32>();
        let (states_at, states) = (seen_at + slots, most_tiles * DIGITS);
        let words = call.scratch::<u32>(states_at + 2 * states)?;
        let ties = words.start().cast::<Ties>();
        Ok(Self {
            ties,
            bins: ties.wrapping_add(1).cast(),
            seen: words.part(seen_at..states_at),
            states: [0, states].map(|at| words.start().wrapping_add(states_at + at)),
            zeros: (words.start(), states_at + states),
        })
    }
}

fn shaped<T: Copy, K: Key, R: Rows<T>, F: KeyOf<T, K>, S: Shaped, const TRUSTED: bool>(
    call: &mut Call,
    input: R,
    target: Target<R>,
    key: F,
) -> Result<()> {
    let (len, limits, thresholds) = (input.len(), call.backend().limits, thresholds(call));
    let shared_bytes = Sweep::<R, F, K, S, TRUSTED>::shared_bytes;
    let warps = limits.radix_warps(S::SHAPE, len, shared_bytes);
    let (tile, is_few) = (warps * limits.lanes() * S::SHAPE.items, len <= thresholds.few_rows);
    let (passes, most_tiles) = (passes::<K>(), len.div_ceil(tile).min(limits.radix_tiles()));
    let Sample { blocks: sample_blocks, most_left_out, slots } = thresholds.sample(len, K::BITS);

    let Books { ties, bins, seen, states: [states, next_states], zeros } = Books::new(call, passes, most_tiles, slots)?;
    let marked = if most_left_out > 0 { len } else { 0 };
    let (marks, list) = (call.scratch(marked.div_ceil(Marks::ROWS))?, call.scratch(marked / (Marks::ROWS + 1))?);
    let (sides, routing) = sides(call, input, target, !is_few && third_buffer_pays(K::BITS, len * size_of::<T>()))?;
    // A key that changes its answers can end the passes anywhere.
    let copies = !TRUSTED || !is_few || routing.copies(passes as u32);

    call.prepare(kernel_id::<CountDigits<R, F, K, ForCounting<T>>>(), 0)?;
    // SAFETY: the call keeps all memory, and each kernel gets the block and the shared memory that it asks for, after
    // those whose results it reads.
    unsafe {
        call.backend().fill(zeros.0, 0, zeros.1)?;
        let status = call.next_step();

        let shape = ForCounting::<T>::SHAPE;
        let threads = shape.warps * limits.lanes();
        let blocks = limits.striding_blocks(len.div_ceil(threads * shape.items), shape.blocks as usize).max(len >> 31);
        let count = CountDigits::<R, F, K, ForCounting<T>> { rows: input, key, bins, status, types: PhantomData };
        launch_on_gpu(call, status, count, blocks, threads, CountDigits::<R, F, K, ForCounting<T>>::SHARED_BYTES)?;
        if const { is_wide(K::BITS) } && most_left_out > 0 {
            let seed = call.backend().seed(0);
            let (rows, order, types) = (input, Permutation::new(len, seed), PhantomData);
            let sample = SampleTies::<R, F, K> { rows, key, order, seed, most_left_out, seen, ties, status, types };
            launch_on_gpu(call, status, sample, sample_blocks, SAMPLE_THREADS, 0)?;
        }
        // A key that panics does so here, before any row has moved.
        let status = call.next_step();

        let (most_repeats, copy_launches) = (thresholds.repeats, copies.into());
        let schedule = Schedule { bins, ties, len, passes, most_left_out, most_repeats, routing, copy_launches };
        launch_on_gpu(call, status, schedule, 1, DIGITS, Schedule::SHARED_BYTES)?;

        let lookback = DigitLookBack { bins, pass: 0, launch: 0, states, next_states, most_tiles };
        let mut sweep =
            Sweep::<R, F, K, S, TRUSTED> { sides, key, lookback, first: 0, tile, status, types: PhantomData };
        let (threads, shared_bytes) = (DIGITS.max(warps * limits.lanes()), shared_bytes(warps));
        while sweep.lookback.pass < passes {
            for (launch, first) in (0..len).step_by(most_tiles * tile).enumerate() {
                (sweep.lookback.launch, sweep.first) = (launch, first);
                let blocks = (len - first).div_ceil(tile).min(most_tiles);
                launch_on_gpu(call, status, sweep, blocks, threads, shared_bytes)?;
                mem::swap(&mut sweep.lookback.states, &mut sweep.lookback.next_states);
            }
            sweep.lookback.pass += 1;
        }
        if copies {
            let blocks = limits.striding_blocks(len.div_ceil(threads), S::SHAPE.blocks as usize);
            launch_on_gpu(call, status, sweep, blocks, threads, shared_bytes)?;
        }
        if const { is_wide(K::BITS) } && most_left_out > 0 {
            order_ties(call, Clumps { rows: sides.output, key, ties, marks, list, status, types: PhantomData })?;
        }
    }
    Ok(())
}

/// # Safety
/// The clumps are as they ask to be, and the call keeps their memory.
unsafe fn order_ties<T: Copy, K: Key, R: Rows<T>, F: KeyOf<T, K>>(
    call: &mut Call,
    clumps @ Clumps { rows, key, ties, marks, list, status, .. }: Clumps<R, F, K>,
) -> Result<()> {
    let (limits, shape) = (call.backend().limits, ForTies::<T>::SHAPE);
    let threads = shape.warps * limits.lanes();
    let blocks = |per_thread: usize| limits.striding_blocks(marks.len().div_ceil(per_thread), shape.blocks as usize);
    // SAFETY: the caller's promise, and each kernel follows the one whose results it reads.
    unsafe {
        launch_on_gpu(call, status, MarkTies(clumps), blocks(shape.warps * shape.items), threads, 0)?;
        launch_on_gpu(call, status, OrderTies(clumps), blocks(threads), threads, 0)?;
        let listed = ties.wrapping_byte_add(mem::offset_of!(Ties, listed)).cast();
        merge::sort_listed(call, status, rows, Preceding(key), list.start(), listed)
    }
}
