//! Queues the kernels of a merge sort.

use super::{launch_on_gpu, lengths};
use crate::{Result, call::Call, launch::fold};
use impel_kernels::{
    feed::{Linear, Offsets},
    simt::{Kernel, kernel_id},
    sort::{
        Compare, Rows,
        merge::{
            Bound, CutTiles, Grouping, MergeTasks, PlanTasks, SortShort, SortStretches, SortTiles, Split, Stretch,
            Task, Whole,
        },
    },
    source::Slice,
    status::Status,
    tuning::{
        Limits,
        sort::{ForMerging, ForOneBlock, ForSegments, ForTiles, Shaped},
    },
};
use std::{marker::PhantomData, mem, ptr};

/// How the rows are shared out.
struct Groups {
    count: usize,
    /// The most rows in a group.
    rows: usize,
}

/// The scratch memory of a sort. Later sorts of the same call may use it again, if they have segments of the same width
/// and no more of them, and a comparator that is an order.
pub struct Room<R> {
    cuts: Option<Slice<Bound>>,
    tasks: Option<Slice<Task>>,
    cuts_cross: Option<Slice<u32>>,
    spare: Option<R>,
}

impl<R> Default for Room<R> {
    fn default() -> Self {
        Self { cuts: None, tasks: None, cuts_cross: None, spare: None }
    }
}

fn once<B: Copy>(buffer: &mut Option<B>, allocate: impl FnOnce() -> Result<B>) -> Result<B> {
    Ok(*buffer.insert(buffer.map_or_else(allocate, Ok)?))
}

pub fn sort<T: Copy, R: Rows<T>, F: Compare<T>>(call: &mut Call, rows: R, compare: F) -> Result<()> {
    if rows.len() < 2 { Ok(()) } else { sort_into(call, rows, rows, compare) }
}

/// There is a row. The input is the output, or else is only read.
pub fn sort_into<T: Copy, R: Rows<T>, F: Compare<T>>(call: &mut Call, input: R, output: R, compare: F) -> Result<()> {
    let (len, room) = (input.len(), &mut Room::default());
    let groups = Groups { count: 1, rows: len };
    sort_groups::<T, R, F, _, ForTiles<T>, ForMerging<T>>(call, (input, output), compare, Whole(len), groups, room)
}

/// The same in one launch, if one block can hold the rows. Returns whether it can.
pub fn in_one_block<T: Copy, R: Rows<T>, F: Compare<T>>(call: &mut Call, from: R, to: R, compare: F) -> Result<bool> {
    let (len, limits) = (from.len(), call.backend().limits);
    let shared_bytes = SortTiles::<R, F, Whole, ForOneBlock<T>>::shared_bytes;
    if len > block::<ForOneBlock<T>>(&limits, shared_bytes).1 {
        return Ok(false);
    }
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("sort", kernel = "block", size = len).entered();
    call.prepare(kernel_id::<SortStretches<R, F, ForOneBlock<T>>>(), 0)?;
    let (status, warps) = (call.next_step(), len.div_ceil(limits.lanes() * ForOneBlock::<T>::SHAPE.items));
    let tiles = SortTiles { from, to, compare, segments: Whole(len), status, shape: PhantomData::<ForOneBlock<T>> };
    let sort = SortStretches { tiles, list: ptr::null_mut(), listed: ptr::null_mut() };
    // SAFETY: the call keeps all memory, and the block has a slot for each row.
    unsafe { launch_on_gpu(call, status, sort, 1, warps * limits.lanes(), shared_bytes(warps)) }.map(|()| true)
}

/// Sorts each stretch of a list in place, in the step of this status.
///
/// # Safety
/// The call keeps all memory, and earlier launches leave the list and its length as [`SortStretches`] asks.
pub unsafe fn sort_listed<T: Copy, R: Rows<T>, F: Compare<T>>(
    call: &mut Call,
    status: Status,
    rows: R,
    compare: F,
    list: *mut Stretch,
    listed: *mut usize,
) -> Result<()> {
    let (limits, shared_bytes) = (call.backend().limits, SortTiles::<R, F, Whole, ForOneBlock<T>>::shared_bytes);
    let (warps, _) = block::<ForOneBlock<T>>(&limits, shared_bytes);
    let (segments, shape) = (Whole(rows.len()), PhantomData::<ForOneBlock<T>>);
    let sort =
        SortStretches { tiles: SortTiles { from: rows, to: rows, compare, segments, status, shape }, list, listed };
    // SAFETY: the caller's promise.
    unsafe { launch_on_gpu(call, status, sort, limits.processors, warps * limits.lanes(), shared_bytes(warps)) }
}

/// `S` is the shape for short segments. It waits unless the offsets have a width.
pub fn sort_segments<T: Copy, R: Rows<T>, F: Compare<T>, O: Offsets, S: Shaped>(
    call: &mut Call,
    rows: R,
    offsets: O,
    compare: F,
) -> Result<()> {
    let longest = match offsets.width() {
        Some(width) => width.min(rows.len()),
        None => {
            let longest = fold::reduce(call, Linear(lengths(offsets)), usize::max)?;
            call.wait(longest)?.unwrap_or(0)
        }
    };
    if longest < 2 {
        return Ok(());
    }
    match call.backend().limits.short_lanes(S::SHAPE, rows.len(), offsets.segments(), longest) {
        Some(lanes) => sort_short::<T, R, F, O, S>(call, rows, offsets, longest, compare, lanes),
        None => sort_in_tiles(call, rows, offsets, longest, compare, &mut Room::default()),
    }
}

fn sort_short<T: Copy, R: Rows<T>, F: Compare<T>, O: Offsets, S: Shaped>(
    call: &mut Call,
    rows: R,
    offsets: O,
    longest: usize,
    compare: F,
    lanes: usize,
) -> Result<()> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("sort", kernel = "short", size = rows.len()).entered();
    let (limits, shared_bytes) = (call.backend().limits, SortShort::<R, F, O, S>::shared_bytes);
    let (warps, turns) = (limits.merge_warps(S::SHAPE, shared_bytes), lanes * S::SHAPE.items / longest);
    let (threads, items) = (warps * limits.lanes(), longest.div_ceil(lanes) as u32 | 1);
    let (block, lanes) = (threads / lanes * turns, lanes as u32);
    let most = limits.launch_segments(block);

    call.prepare(kernel_id::<SortShort<R, F, O, S>>(), 0)?;
    (0..offsets.segments()).step_by(most).try_for_each(|first| {
        let (status, blocks) = (call.next_step(), most.min(offsets.segments() - first).div_ceil(block));
        let sort =
            SortShort::<R, F, O, S> { rows, compare, offsets, first, lanes, items, turns, status, shape: PhantomData };
        // SAFETY: the call keeps all memory, and the segments of a team fit its lanes even if each is the longest.
        // Were there room for two of those, half as many lanes would have been chosen.
        unsafe { launch_on_gpu(call, status, sort, blocks, threads, shared_bytes(warps)) }
    })
}

/// Sorts segments of any lengths up to `longest`, which is not 0.
pub fn sort_in_tiles<T: Copy, R: Rows<T>, F: Compare<T>, O: Offsets>(
    call: &mut Call,
    rows: R,
    offsets: O,
    longest: usize,
    compare: F,
    room: &mut Room<R>,
) -> Result<()> {
    let (len, limits) = (rows.len(), call.backend().limits);
    let (_, tile) = block::<ForSegments<T>>(&limits, SortTiles::<R, F, Split<O>, ForSegments<T>>::shared_bytes);
    let capacity = |rows: usize| rows.div_ceil(tile).next_power_of_two() * tile;
    let (stride, group_rows) = if offsets.width().is_some() {
        let whole_segments = len.min(capacity(longest) / longest * longest);
        (whole_segments, whole_segments)
    } else {
        // A group may start up to a segment early. With room for two, at least half of its tiles are used.
        let capacity = capacity(2 * longest);
        if capacity < len { (capacity - longest, capacity) } else { (len, len) }
    };
    let (groups, group_tiles) = (Groups { count: len.div_ceil(stride), rows: group_rows }, group_rows.div_ceil(tile));
    let cuts = groups.count * group_tiles + 1;
    let split = Split { offsets, cuts: once(&mut room.cuts, || call.scratch(cuts))?.part(0..cuts), group_tiles };

    call.prepare(kernel_id::<CutTiles<O>>(), 0)?;
    let threads = CutTiles::<O>::MAX_THREADS as usize;
    let blocks = split.cuts.len().div_ceil(threads);
    let status = call.next_step();
    // SAFETY: the call keeps all memory, and there is a thread for each cut.
    unsafe { launch_on_gpu(call, status, CutTiles { split, stride, tile }, blocks, threads, 0) }?;
    sort_groups::<T, R, F, _, ForSegments<T>, ForMerging<T>>(call, (rows, rows), compare, split, groups, room)
}

/// The warps of a block, and the rows that it holds.
fn block<S: Shaped>(limits: &Limits, shared_bytes: fn(usize) -> usize) -> (usize, usize) {
    let warps = limits.merge_warps(S::SHAPE, shared_bytes);
    (warps, warps * limits.lanes() * S::SHAPE.items)
}

fn sort_groups<T: Copy, R: Rows<T>, F: Compare<T>, G: Grouping, TileShape: Shaped, MergeShape: Shaped>(
    call: &mut Call,
    (input, home): (R, R),
    compare: F,
    segments: G,
    groups: Groups,
    room: &mut Room<R>,
) -> Result<()> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("sort", kernel = "merge", size = home.len()).entered();
    let limits = call.backend().limits;
    let (sort_bytes, merge_bytes) =
        (SortTiles::<R, F, G, TileShape>::shared_bytes, MergeTasks::<R, F, G, MergeShape>::shared_bytes);
    let (sort_warps, first_run) = block::<TileShape>(&limits, sort_bytes);
    let (merge_warps, tile) = block::<MergeShape>(&limits, merge_bytes);

    let group_tiles = groups.rows.div_ceil(first_run);
    let passes = group_tiles.next_power_of_two().ilog2();
    let group_tasks = |pass: u32| {
        let pair = (2 * first_run) << pass;
        groups.rows / pair * pair.div_ceil(tile) + (groups.rows % pair).div_ceil(tile)
    };
    let most_tasks = groups.count * (0..passes).map(group_tasks).max().unwrap_or(0);
    let tasks = once(&mut room.tasks, || call.scratch(most_tasks))?;
    let cuts_cross = once(&mut room.cuts_cross, || call.zeroed(passes as usize))?.part(0..passes as usize);
    let spare = if passes == 0 { home } else { once(&mut room.spare, || home.spare(call))? };
    // The last pass must write the caller's columns.
    let (mut to, mut from) = if passes.is_multiple_of(2) { (home, spare) } else { (spare, home) };

    call.prepare(kernel_id::<SortTiles<R, F, G, TileShape>>(), 0)?;
    // It is all one step, so that the passes go on after a panic and bring all rows home.
    let status = call.next_step();
    // SAFETY: the call keeps all memory, and each kernel gets the block and the shared memory that it asks for, after
    // those whose results it reads.
    unsafe {
        let sort = SortTiles::<R, F, G, TileShape> { from: input, to, compare, segments, status, shape: PhantomData };
        launch_on_gpu(
            call,
            status,
            sort,
            groups.count * group_tiles,
            sort_warps * limits.lanes(),
            sort_bytes(sort_warps),
        )?;

        for pass in 0..passes {
            mem::swap(&mut from, &mut to);
            let (run, group_tasks, cuts_cross) =
                (first_run << pass, group_tasks(pass), cuts_cross.start().add(pass as usize));
            let tasks = tasks.part(0..groups.count * group_tasks);

            let threads = PlanTasks::<R, F, G>::MAX_THREADS as usize;
            let blocks = tasks.len().div_ceil(threads / limits.lanes() * PlanTasks::<R, F, G>::WARP_TASKS);
            let partition = PlanTasks { from, compare, segments, run, tile, group_tasks, tasks, cuts_cross, status };
            launch_on_gpu(call, status, partition, blocks, threads, 0)?;

            let backwards = pass.is_multiple_of(2);
            let merge = MergeTasks::<R, F, G, MergeShape> {
                from,
                to,
                compare,
                tasks,
                backwards,
                cuts_cross,
                status,
                types: PhantomData,
            };
            launch_on_gpu(call, status, merge, tasks.len(), merge_warps * limits.lanes(), merge_bytes(merge_warps))?;
        }
    }
    Ok(())
}
