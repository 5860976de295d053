//! The sorts of the CPU back end: rayon's parallel merge sort, which keeps every row whatever the comparator does.

use crate::{
    Error, Result,
    backend::{
        Cpu, bytes_of,
        cpu::{Shared, caught},
    },
};
use impel_kernels::{
    feed::Offsets,
    sink::Sink,
    sort::{ByKey, Compare, First, Key, Rows},
    source::Slice,
};
use rayon::prelude::*;
use std::{
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// Fewer rows than this are not worth sharing among threads.
const SERIAL_ROWS: usize = 1 << 12;

pub fn sort<T: Copy + Send>(rows: impl Rows<T>, compare: impl Compare<T>) -> Result<()> {
    as_one_slice(rows, |rows| sort_slice(rows, &Shared(compare)))
}

/// Stores the positions of the keys in their order. There is room for as many.
pub fn argsort<K: Key + Send>(keys: Slice<K>, order: Slice<usize>) -> Result<()> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("sort", kernel = "rayon", size = keys.len()).entered();
    let (keys, order) = (Shared(keys), Shared(order));
    // SAFETY: each index is in range, and is written once. Nothing writes the keys.
    unsafe {
        through_copy(
            keys.get().len(),
            |i| (keys.get().row::<Cpu>(i), i),
            |pairs| sort_slice(pairs, &Shared(ByKey(First))),
            |i, (_, position)| order.get().put::<Cpu>(i, position),
        )
    }
}

pub fn sort_segments<T: Copy + Send>(
    rows: impl Rows<T>,
    offsets: impl Offsets,
    compare: impl Compare<T>,
) -> Result<()> {
    let offsets = Shared(offsets);
    // SAFETY: `sort_each` asks only for offsets that exist.
    let start = |segment| unsafe { offsets.get().start::<Cpu>(segment) };
    as_one_slice(rows, |rows| sort_each(rows, 0..offsets.get().segments(), &start, &Shared(compare)))
}

fn sort_slice<T: Send>(rows: &mut [T], compare: &Shared<impl Compare<T>>) {
    rows.par_sort_by(|left, right| compare.get().call::<Cpu>((left, right)));
}

/// Sorts the segments that make up `rows`.
fn sort_each<T: Send>(
    rows: &mut [T],
    segments: Range<usize>,
    start: &(impl Fn(usize) -> usize + Sync),
    compare: &Shared<impl Compare<T>>,
) {
    let first = start(segments.start);
    if segments.len() < 2 || rows.len() < SERIAL_ROWS {
        for segment in segments {
            sort_slice(&mut rows[start(segment) - first..start(segment + 1) - first], compare);
        }
    } else {
        let middle = segments.start.midpoint(segments.end);
        let (left, right) = rows.split_at_mut(start(middle) - first);
        rayon::join(
            || sort_each(left, segments.start..middle, start, compare),
            || sort_each(right, middle..segments.end, start, compare),
        );
    }
}

/// Runs user code, whose panic becomes an error.
pub fn guarded<R>(f: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(f)).map_err(caught)
}

/// Runs `sort` on the rows side by side, which takes a copy if they are in several columns.
fn as_one_slice<T: Copy + Send>(rows: impl Rows<T>, sort: impl FnOnce(&mut [T])) -> Result<()> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("sort", kernel = "rayon", size = rows.len()).entered();
    let len = rows.len();
    if let Some(start) = rows.contiguous() {
        // SAFETY: the rows are host memory, which this call has borrowed to write.
        return guarded(|| sort(unsafe { std::slice::from_raw_parts_mut(start, len) }));
    }
    let rows = Shared(rows);
    // SAFETY: each index is in range, and is written once, after all reads.
    unsafe { through_copy(len, |i| rows.get().row::<Cpu>(i), sort, |i, row| rows.get().put::<Cpu>(i, row)) }
}

/// Gets each row below `len`, sorts them side by side, and then puts each back.
fn through_copy<T: Send>(
    len: usize,
    get: impl Fn(usize) -> T + Send + Sync,
    sort: impl FnOnce(&mut [T]),
    put: impl Fn(usize, T) + Sync,
) -> Result<()> {
    let (mut copy, bytes) = (Vec::new(), bytes_of::<T>(len)?);
    copy.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { bytes })?;
    copy.par_extend((0..len).into_par_iter().with_min_len(SERIAL_ROWS).map(get));
    guarded(|| sort(&mut copy))?;
    copy.into_par_iter().enumerate().with_min_len(SERIAL_ROWS).for_each(|(i, row)| put(i, row));
    Ok(())
}
