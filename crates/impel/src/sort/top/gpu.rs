//! Queues the kernels of a selection.

use crate::{
    Result,
    call::Call,
    sort::{
        launch_on_gpu,
        merge::{self, Room},
    },
};
use impel_kernels::{
    divisor::Divisor,
    feed::{Chunks, Offsets},
    simt::kernel_id,
    sort::{
        Key, KeyOf,
        top::{Award, BestFirst, Contest, Entry, Heat, Rank, RankOf, Sieve},
    },
    source::{Slice, Source},
    tuning::sort::{HEAT_ROUNDS, SieveShape, TOP_WARPS},
};
use std::marker::PhantomData;

/// Selects from segments of at most `width` items, which is no less than their `k`.
pub fn select<S: Source<Item: Copy>, O: Offsets, F: KeyOf<S::Item, K>, K: Key>(
    call: &mut Call,
    contest: Contest<S, O>,
    width: usize,
    key: F,
) -> Result<()> {
    if const { K::BITS <= u32::BITS } {
        ranked::<S, O, F, K, u32>(call, contest, width, key)
    } else if const { K::BITS <= u64::BITS } {
        ranked::<S, O, F, K, u64>(call, contest, width, key)
    } else if const { K::BITS <= u128::BITS } {
        ranked::<S, O, F, K, u128>(call, contest, width, key)
    } else {
        ranked::<S, O, F, K, Option<K>>(call, contest, width, key)
    }
}

fn ranked<S: Source<Item: Copy>, O: Offsets, F: KeyOf<S::Item, K>, K: Key, R: RankOf<K>>(
    call: &mut Call,
    contest: Contest<S, O>,
    width: usize,
    key: F,
) -> Result<()> {
    let (limits, group) = (call.backend().limits, Sieve::<S, O, F, K, R>::GROUP);
    let fits = |&shape: &SieveShape| Sieve::<S, O, F, K, R>::warp_bytes(shape) <= limits.block_shared_bytes;
    match limits.sieve(contest.count, width, contest.k, group).filter(fits) {
        Some(shape) if contest.source.len() >= group => sieve::<S, O, F, K, R>(call, contest, shape, key),
        _ => tournament::<S, O, F, K, R>(call, contest, width, key),
    }
}

/// The contest in parts of at most so many segments, the largest first.
fn parts<S: Source<Item: Copy>, O: Copy>(contest: Contest<S, O>, most: usize) -> impl Iterator<Item = Contest<S, O>> {
    (0..contest.count).step_by(most).map(move |first| Contest {
        first,
        count: most.min(contest.count - first),
        ..contest
    })
}

fn sieve<S: Source<Item: Copy>, O: Offsets, F: KeyOf<S::Item, K>, K: Key, R: RankOf<K>>(
    call: &mut Call,
    contest: Contest<S, O>,
    shape: SieveShape,
    key: F,
) -> Result<()> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("top_k", kernel = "sieve", size = contest.count).entered();
    let (limits, room) = (call.backend().limits, Sieve::<S, O, F, K, R>::room(shape));
    let (warp_bytes, teams) = (Sieve::<S, O, F, K, R>::warp_bytes(shape), limits.lanes() / shape.lanes as usize);
    let warps = limits.sieve_warps(contest.count.div_ceil(teams), warp_bytes);
    call.prepare(kernel_id::<Sieve<S, O, F, K, R>>(), 0)?;
    parts(contest, limits.launch_segments(warps * teams)).try_for_each(|contest| {
        let (status, blocks) = (call.next_step(), contest.count.div_ceil(warps * teams));
        let sieve = Sieve::<S, O, F, K, R> { contest, key, shape, room, status, types: PhantomData };
        // SAFETY: the call keeps all memory, and each segment has a team with its room.
        unsafe { launch_on_gpu(call, status, sieve, blocks, warps * limits.lanes(), warps * warp_bytes) }
    })
}

fn tournament<S: Source<Item: Copy>, O: Offsets, F: KeyOf<S::Item, K>, K: Key, R: RankOf<K>>(
    call: &mut Call,
    contest: Contest<S, O>,
    width: usize,
    key: F,
) -> Result<()> {
    #[cfg(feature = "tracing")]
    let _span = tracing::info_span!("top_k", kernel = "tournament", size = contest.count).entered();
    let (limits, k) = (call.backend().limits, contest.k);
    let ways = limits.tournament_ways(contest.count.saturating_mul(k));
    let slots = width.min(k.saturating_mul(ways));
    let most = (limits.tournament_groups() / slots).clamp(1, contest.count);
    let first_group = width.div_ceil(slots).next_power_of_two();
    let parents_len = if first_group > 1 { most * slots } else { 0 };
    let (buffers, mut room) = ([call.scratch(most * slots)?, call.scratch(parents_len)?], Room::default());
    let threads = TOP_WARPS * limits.lanes();

    call.prepare(kernel_id::<Heat<S, O, F, K, R>>(), 0)?;
    parts(contest, most).try_for_each(|contest| {
        let (mut parents, mut group, mut cuts) = (buffers[0].part(0..0), first_group, 0);
        for buffer in buffers.iter().cycle() {
            let (entries, status) = (buffer.part(0..contest.count * slots), call.next_step());
            let lanes = (group / HEAT_ROUNDS).clamp(1, limits.lanes());
            let heat = Heat::<S, O, F, K, R> {
                contest,
                key,
                slots: Divisor::new(slots),
                parents,
                entries,
                group,
                cuts,
                lanes: lanes as u32,
                status,
                types: PhantomData,
            };
            // SAFETY: the call keeps all memory, and each entry has a team.
            unsafe { launch_on_gpu(call, status, heat, entries.len().div_ceil(threads / lanes), threads, 0) }?;
            rank(call, entries, slots, &mut room)?;
            (parents, cuts) = (entries, ways.min(group).ilog2());
            if group == 1 {
                break;
            }
            group >>= cuts;
        }
        let status = call.next_step();
        let award = Award { contest, k: Divisor::new(k), slots, entries: parents, status };
        // SAFETY: the call keeps all memory, and each winner has a thread.
        unsafe { launch_on_gpu(call, status, award, (contest.count * k).div_ceil(threads), threads, 0) }
    })
}

/// Sorts the entries of each segment.
fn rank<R: Rank>(
    call: &mut Call,
    entries: Slice<Entry<R, usize>>,
    slots: usize,
    room: &mut Room<Slice<Entry<R, usize>>>,
) -> Result<()> {
    merge::sort_in_tiles(call, entries, Chunks::new(entries.len(), slots), slots, BestFirst, room)
}
