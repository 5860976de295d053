//! Picks the sort for a device, a row and a key.
//!
//! Rows and closures hold bare addresses. Those that reach this module come from the [`Call`] that comes with them.

mod cpu;
mod merge;
mod radix;
mod top;

pub use top::{Selection, flat_top_k, top_k, top_k_into};

use crate::{
    Error, Result,
    backend::{Reason, driver::Grid},
    call::Call,
    launch,
};
use impel_kernels::{
    feed::{Linear, Offsets},
    simt::{Kernel, Machine, Waiting},
    sort::{
        Allocate, Borrowing, ByKey, Compare, First, Half, Key, KeyOf, Positions, RowAt, Rows, Through, merge::Length,
    },
    source::{Counting, Slice, Source},
    status::Status,
    step::{Map, Stepped},
    tuning::sort::{ForShort, ForShortKeys, MAX_KEY_BITS, MAX_ROW_BYTES},
};
use radix::Target;

/// Whether a GPU sorts the indices of such rows, and then moves each row once.
const fn is_large<T>() -> bool {
    size_of::<T>() > MAX_ROW_BYTES
}

/// Whether a GPU moves such rows by the digits of such keys.
pub const fn is_radix<T, K: Key>() -> bool {
    K::BITS > 0 && K::BITS <= MAX_KEY_BITS && !is_large::<T>()
}

/// What a sort of segments waits for.
pub const LONGEST_SEGMENT: Reason = "the length of the longest segment";

/// Runs a sort of the CPU's, unless an earlier pass has failed.
fn on_cpu(call: &mut Call, sort: impl FnOnce() -> Result<()>) -> Result<()> {
    call.check("a sort")?;
    call.aside(sort)
}

/// Sorts by a key that is cheap enough to compute in each pass. `TRUSTED` says that it is no user code.
pub fn by_key<T: Copy + Send, K: Key + Send, const TRUSTED: bool>(
    call: &mut Call,
    rows: impl Rows<T>,
    key: impl KeyOf<T, K>,
) -> Result<()> {
    if const { K::BITS == 0 || K::BITS > MAX_KEY_BITS } {
        by(call, rows, ByKey(key))
    } else if const { is_large::<T>() } {
        by_stored_key(call, rows, key)
    } else if call.backend().is_cpu() {
        on_cpu(call, || cpu::sort(rows, ByKey(key)))
    } else {
        radix::sort::<T, K, _, _, TRUSTED>(call, rows, Target::InPlace, key)
    }
}

/// The same from a buffer that is only read, into room for as many items. There is one.
pub fn by_key_into<T: Copy + Send, K: Key + Send, const TRUSTED: bool>(
    call: &mut Call,
    input: Slice<T>,
    output: Slice<T>,
    key: impl KeyOf<T, K>,
) -> Result<()> {
    if const { K::BITS == 0 || K::BITS > MAX_KEY_BITS } {
        by_into(call, input, output, ByKey(key))
    } else if const { is_radix::<T, K>() } && !call.backend().is_cpu() {
        radix::sort::<T, K, _, _, TRUSTED>(call, input, Target::Apart { other: output, output }, key)
    } else {
        launch::write(call, Linear(input), output)?;
        by_key::<T, K, TRUSTED>(call, output, key)
    }
}

/// Stores the positions of keys in their order, and only reads the keys. With a `u32` they make a row that
/// [takes a radix sort](is_radix).
pub fn positions<K: Key + Send>(call: &mut Call, keys: Slice<K>, order: Slice<usize>) -> Result<()> {
    if call.backend().is_cpu() {
        return on_cpu(call, || cpu::argsort(keys, order));
    }
    let high = call.backend().limits.sorts_high_halves(keys.len()).then_some(Half::High);
    let other = (keys, Positions::within(order, Half::Low)).spare(call)?;
    [Half::Low].into_iter().chain(high).try_for_each(|half| {
        // SAFETY: the sort only reads its input.
        let input = (keys, unsafe { Positions::unmoved(keys.len(), half) });
        let output = (other.0, Positions::within(order, half));
        radix::sort::<_, K, _, _, true>(call, input, Target::Apart { other, output }, First)
    })
}

/// Sorts by a key that is computed once for each row.
pub fn by_stored_key<T: Copy, K: Key + Send>(call: &mut Call, rows: impl Rows<T>, key: impl KeyOf<T, K>) -> Result<()> {
    let (keys, order) = (call.scratch::<K>(rows.len())?, call.scratch::<usize>(rows.len())?);
    let keyed = (Stepped { input: rows, step: Map(Borrowing::new(key)) }, indices(rows.len()));
    launch::write(call, Linear(keyed), (keys, order))?;
    pairs(call, keys, order)?;
    permute(call, rows, order)
}

/// Sorts keys together with their indices.
pub fn pairs<K: Key + Send>(call: &mut Call, keys: Slice<K>, order: Slice<usize>) -> Result<()> {
    if const { K::BITS > MAX_KEY_BITS || is_large::<(K, usize)>() } {
        by(call, (keys, order), ByKey(First))
    } else {
        by_key::<_, K, true>(call, (keys, order), First)
    }
}

/// Sorts by a comparator.
pub fn by<T: Copy + Send>(call: &mut Call, rows: impl Rows<T>, compare: impl Compare<T>) -> Result<()> {
    if call.backend().is_cpu() {
        on_cpu(call, || cpu::sort(rows, compare))
    } else if const { is_large::<T>() } {
        by_indices(call, rows, compare, merge::sort)
    } else {
        merge::sort(call, rows, compare)
    }
}

/// The same from a buffer that is only read, into room for as many items. There is one.
pub fn by_into<T: Copy + Send>(
    call: &mut Call,
    input: Slice<T>,
    output: Slice<T>,
    compare: impl Compare<T>,
) -> Result<()> {
    if const { !is_large::<T>() } && !call.backend().is_cpu() {
        merge::sort_into(call, input, output, compare)
    } else {
        launch::write(call, Linear(input), output)?;
        by(call, output, compare)
    }
}

/// Sorts each segment by a comparator. The offsets have been checked against the rows. `TRUSTED` says that it is no user
/// code.
pub fn segments_by<T: Copy + Send, const TRUSTED: bool>(
    call: &mut Call,
    rows: impl Rows<T>,
    offsets: impl Offsets,
    compare: impl Compare<T>,
) -> Result<()> {
    if call.backend().is_cpu() {
        on_cpu(call, || cpu::sort_segments(rows, offsets, compare))
    } else if const { is_large::<T>() } {
        by_indices(call, rows, compare, |call, order, compare| {
            merge::sort_segments::<_, _, _, _, ForShort<usize>>(call, order, offsets, compare)
        })
    } else if const { TRUSTED } {
        merge::sort_segments::<T, _, _, _, ForShortKeys<T>>(call, rows, offsets, compare)
    } else {
        merge::sort_segments::<T, _, _, _, ForShort<T>>(call, rows, offsets, compare)
    }
}

/// The length of each segment.
fn lengths(offsets: impl Offsets) -> impl Source<Item = usize> {
    // SAFETY: it gets the numbers of the segments.
    Stepped { input: indices(offsets.segments()), step: Map(unsafe { Length::new(offsets) }) }
}

fn indices(len: usize) -> Counting<usize> {
    Counting { start: 0, len }
}

/// Has `sort` order the indices of the rows, and then moves the rows.
fn by_indices<T: Copy, R: Rows<T>, F: Compare<T>>(
    call: &mut Call,
    rows: R,
    compare: F,
    sort: impl FnOnce(&mut Call, Slice<usize>, Through<RowAt<R>, F>) -> Result<()>,
) -> Result<()> {
    let order = call.scratch(rows.len())?;
    launch::write(call, Linear(indices(rows.len())), order)?;
    // SAFETY: a sort compares only the indices that it was given, and the rows stay as they are until it ends.
    sort(call, order, Through(unsafe { RowAt::new(rows) }, compare))?;
    permute(call, rows, order)
}

/// Puts row `order[i]` at `i`. The order holds each index once.
fn permute<T: Copy>(call: &mut Call, rows: impl Rows<T>, order: Slice<usize>) -> Result<()> {
    let spare = rows.spare(call)?;
    launch::write(call, Linear(rows), spare)?;
    // SAFETY: the indices are those of the rows, and the pass does not write the spare ones.
    let gathered = Stepped { input: order, step: Map(unsafe { RowAt::new(spare) }) };
    launch::write(call, Linear(gathered), rows).map(drop)
}

// SAFETY: scratch memory lasts for the call.
unsafe impl Allocate for Call {
    type Error = Error;

    fn column<T>(&mut self, len: usize) -> Result<Slice<T>> {
        self.scratch(len)
    }
}

/// Queues a kernel that is not compiled for the CPU, in the step of this status.
///
/// # Safety
/// As for [`Call::launch`].
unsafe fn launch_on_gpu<K: Kernel>(
    call: &mut Call,
    status: Status,
    kernel: K,
    blocks: usize,
    threads: usize,
    shared_bytes: usize,
) -> Result<()> {
    #[derive(Clone, Copy)]
    struct OnGpu<K>(K, Status);

    impl<K: Kernel> Kernel for OnGpu<K> {
        const MAX_THREADS: u32 = K::MAX_THREADS;
        const MIN_BLOCKS: u32 = K::MIN_BLOCKS;

        #[inline(always)]
        unsafe fn run<M: Machine>(&self, m: M) {
            if const { M::LANES == 1 } {
                unreachable!("the CPU sorts with rayon")
            } else {
                // SAFETY: the caller's promise.
                unsafe {
                    if !self.1.skips(m) {
                        self.0.run(m)
                    }
                }
            }
        }
    }

    Error::unless_shared_room(shared_bytes, call.backend().limits.block_shared_bytes)?;
    // SAFETY: the caller's promise.
    unsafe { call.launch(&OnGpu(kernel, status), Grid { blocks, threads, shared_bytes }, Waiting::Any) }
}
