//! Picks the sort for a device, a row and a key.
//!
//! Rows and closures hold bare addresses. Those that reach this module come from the [`Binding`] that comes with them.

mod cpu;
mod merge;
mod radix;

use crate::{
    Error, Result,
    backend::{Session, driver::Grid},
    launch::{self, Binding},
};
use impel_kernels::{
    feed::{Linear, Offsets},
    simt::{Kernel, Machine, Waiting},
    sort::{Allocate, Borrowing, ByKey, Compare, First, Key, KeyOf, RowAt, Rows, Through},
    source::{Counting, Slice},
    step::{Map, Stepped},
    tuning::sort::{MAX_KEY_BITS, MAX_ROW_BYTES},
};

/// Whether a GPU sorts the indices of such rows, and then moves each row once.
const fn is_large<T>() -> bool {
    size_of::<T>() > MAX_ROW_BYTES
}

fn is_on_cpu(binding: &Binding) -> bool {
    binding.device().backend().driver().is_none()
}

/// Sorts by a key that is cheap enough to compute in each pass. `TRUSTED` says that it is no user code.
pub fn by_key<T: Copy + Send, K: Key + Send, const TRUSTED: bool>(
    binding: &mut Binding,
    rows: impl Rows<T>,
    key: impl KeyOf<T, K>,
) -> Result<()> {
    if const { K::BITS == 0 || K::BITS > MAX_KEY_BITS } {
        by(binding, rows, ByKey(key))
    } else if const { is_large::<T>() } {
        by_stored_key(binding, rows, key)
    } else if is_on_cpu(binding) {
        cpu::sort(rows, ByKey(key))
    } else {
        radix::sort::<T, K, _, _, TRUSTED>(binding, rows, key)
    }
}

/// Sorts by a key that is computed once for each row.
pub fn by_stored_key<T: Copy, K: Key + Send>(
    binding: &mut Binding,
    rows: impl Rows<T>,
    key: impl KeyOf<T, K>,
) -> Result<()> {
    let (keys, order) = (binding.scratch::<K>(rows.len())?, binding.scratch::<usize>(rows.len())?);
    let keyed = (Stepped { input: rows, step: Map(Borrowing::new(key)) }, indices(rows.len()));
    launch::write(&mut binding.session()?, Linear(keyed), (keys, order))?;
    pairs(binding, keys, order)?;
    permute(binding, rows, order)
}

/// Sorts keys together with their indices.
pub fn pairs<K: Key + Send>(binding: &mut Binding, keys: Slice<K>, order: Slice<usize>) -> Result<()> {
    if const { K::BITS > MAX_KEY_BITS || is_large::<(K, usize)>() } {
        by(binding, (keys, order), ByKey(First))
    } else {
        by_key::<_, K, true>(binding, (keys, order), First)
    }
}

/// Sorts by a comparator.
pub fn by<T: Copy + Send>(binding: &mut Binding, rows: impl Rows<T>, compare: impl Compare<T>) -> Result<()> {
    if is_on_cpu(binding) {
        cpu::sort(rows, compare)
    } else if const { is_large::<T>() } {
        by_indices(binding, rows, compare, merge::sort)
    } else {
        merge::sort(binding, rows, compare)
    }
}

/// Sorts each segment by a comparator. The offsets have been checked against the rows.
pub fn segments_by<T: Copy + Send>(
    binding: &mut Binding,
    rows: impl Rows<T>,
    offsets: impl Offsets,
    compare: impl Compare<T>,
) -> Result<()> {
    if is_on_cpu(binding) {
        cpu::sort_segments(rows, offsets, compare)
    } else if const { is_large::<T>() } {
        by_indices(binding, rows, compare, |binding, order, compare| {
            merge::sort_segments(binding, order, offsets, compare)
        })
    } else {
        merge::sort_segments(binding, rows, offsets, compare)
    }
}

fn indices(len: usize) -> Counting<usize> {
    Counting { start: 0, len }
}

/// Has `sort` order the indices of the rows, and then moves the rows.
fn by_indices<T: Copy, R: Rows<T>, F: Compare<T>>(
    binding: &mut Binding,
    rows: R,
    compare: F,
    sort: impl FnOnce(&mut Binding, Slice<usize>, Through<RowAt<R>, F>) -> Result<()>,
) -> Result<()> {
    let order = binding.scratch(rows.len())?;
    launch::write(&mut binding.session()?, Linear(indices(rows.len())), order)?;
    // SAFETY: a sort compares only the indices that it was given, and the rows stay as they are until it ends.
    sort(binding, order, Through(unsafe { RowAt::new(rows) }, compare))?;
    permute(binding, rows, order)
}

/// Puts row `order[i]` at `i`. The order holds each index once.
fn permute<T: Copy>(binding: &mut Binding, rows: impl Rows<T>, order: Slice<usize>) -> Result<()> {
    let spare = rows.spare(binding)?;
    launch::write(&mut binding.session()?, Linear(rows), spare)?;
    // SAFETY: the indices are those of the rows, and the pass does not write the spare ones.
    let gathered = Stepped { input: order, step: Map(unsafe { RowAt::new(spare) }) };
    launch::write(&mut binding.session()?, Linear(gathered), rows).map(drop)
}

impl Allocate for Binding {
    type Error = Error;

    fn column<T>(&mut self, len: usize) -> Result<Slice<T>> {
        self.scratch(len)
    }
}

/// Queues a kernel that is not compiled for the CPU.
///
/// # Safety
/// As for [`Session::launch`].
unsafe fn launch_on_gpu<K: Kernel>(
    session: &mut Session<'_>,
    kernel: K,
    blocks: usize,
    threads: usize,
    shared_bytes: usize,
) -> Result<()> {
    #[derive(Clone, Copy)]
    struct OnGpu<K>(K);

    impl<K: Kernel> Kernel for OnGpu<K> {
        const MAX_THREADS: u32 = K::MAX_THREADS;
        const MIN_BLOCKS: u32 = K::MIN_BLOCKS;

        #[inline(always)]
        unsafe fn run<M: Machine>(&self, m: M) {
            if const { M::LANES == 1 } {
                unreachable!("the CPU sorts with rayon")
            } else {
                // SAFETY: the caller's promise.
                unsafe { self.0.run(m) }
            }
        }
    }

    // SAFETY: the caller's promise.
    unsafe { session.launch(&OnGpu(kernel), Grid { blocks, threads, shared_bytes }, Waiting::Any) }
}
