//! Queues the kernels that join the values of equal keys.
//!
//! A chunk of the pass fills a pool, whose pages are then sorted by partition and finished, until nothing spills any more.
//! The groups of several chunks are grouped again.

use crate::{
    Device, DeviceVec, Element, Error, Result,
    backend::{Reason, driver::Grid},
    call::Call,
    launch::{Launcher, collect},
    sort,
};
use impel_kernels::{
    feed::Linear,
    func::{Beside, Func, Operator},
    keys::{Combine, Finish, Page, Pool, Tally},
    pass::{Feed, Pass},
    simt::{Machine, Waiting, kernel_id},
    sort::{Borrowing, First},
    step::{Map, Stepped},
    tuning::{GROUP, bins::gang, keys::partitions_of_a_block},
};
use std::hash::Hash;

const REASON: Reason = "the number of groups";

/// Each item once.
pub fn distinct<K: Element + Eq + Hash>(call: &mut Call, feed: impl Feed<Item = K>, seed: u64) -> Result<DeviceVec<K>> {
    /// Not a closure, whose type would differ from feed to feed, and with it each later kernel.
    #[derive(Clone, Copy)]
    struct Nothing;
    impl<A> Func<A> for Nothing {
        type Output = ();
        fn call<M: Machine>(&self, _: A) {}
    }
    let groups = group(call, Stepped { input: feed, step: Map(Beside(Nothing)) }, Nothing, seed)?;
    let keys = Stepped { input: groups.as_slice().bind(call)?, step: Map(Borrowing::new(First)) };
    collect::collect(call, Linear(keys))
}

/// Each key once, with the total of its values. Most groups come in the order of the leading bits of their hashes by `seed`.
pub fn group<K: Element + Eq + Hash, V: Element>(
    call: &mut Call,
    mut feed: impl Feed<Item = (K, V)>,
    op: impl Operator<V>,
    seed: u64,
) -> Result<DeviceVec<(K, V)>> {
    call.needs_host(REASON)?;
    feed.learn(call)?;
    let chunk = call.backend().limits.grouping_chunk(feed.work(), size_of::<(K, V)>());
    in_chunks(call, feed, op, seed, Some(chunk))
}

/// The feed has learnt its size. A chunk has about so many units of work, or else all.
fn in_chunks<K: Element + Eq + Hash, V: Element, F: Feed<Item = (K, V)>, Op: Operator<V>>(
    call: &mut Call,
    feed: F,
    op: Op,
    seed: u64,
    chunk: Option<usize>,
) -> Result<DeviceVec<(K, V)>> {
    let (device, profile) = (call.device().clone(), Pass::<F, Combine<K, V, Op>>::PROFILE);
    let (may_shrink, chunk) = (chunk.is_some(), chunk.unwrap_or(usize::MAX));
    let most_tiles = device.backend().limits.grouping_tiles(feed.work(), chunk, gang(&profile));
    let mut launcher = Launcher::new(call, feed, Combine::new(op, seed, most_tiles))?;
    let least = if profile.looks_back { GROUP } else { 1 };
    let mut tiles = chunk.div_ceil(launcher.plan.tile_work()).min(launcher.plan.remaining()).next_multiple_of(least);
    let mut partial = Vec::new();
    while launcher.plan.remaining() > 0 {
        let pages = tiles.min(launcher.plan.remaining()) * launcher.pass.consumer.tile_pages();
        let pool = OwnedPool::new(&device, pages);
        // Smaller chunks are slower only where there are many groups. Once the pass has run it is too late for them.
        let room_to_finish = || OwnedPool::<(K, V)>::new(&device, pages + pages / 4);
        if may_shrink && tiles > least && (pool.is_err() || room_to_finish().is_err()) {
            tiles = (tiles / 2).next_multiple_of(least);
            continue;
        }
        let pool = pool?;
        let first = launcher.plan.done;
        while launcher.plan.done - first < tiles && launcher.plan.remaining() > 0 {
            let done = launcher.plan.done - first;
            // SAFETY: the pool has the pages of all these tiles, and is released only after they are queued.
            unsafe { launcher.pass.consumer.aim(pool.raw(), done) };
            launcher.launch(tiles - done)?;
        }
        let (tally, partitions) = (pool.tally(launcher.call)?, launcher.pass.consumer.partitions());

        // Calls of their own leave the look-back of the pass as it is, and give their scratch back for the next chunk.
        let is_last = launcher.plan.remaining() == 0;
        launcher.call.aside(|| {
            let groups = Call::on(&device, |call| finish(call, pool, Tally { partitions, ..tally }, op))?;
            partial.extend((!groups.is_empty()).then_some(groups));
            if is_merge_due(&partial, chunk, is_last) {
                partial = vec![Call::on(&device, |call| merge(call, std::mem::take(&mut partial), op))?];
            }
            Ok(())
        })?;
    }
    partial.pop().map_or_else(|| DeviceVec::with_capacity(&device, 0), Ok)
}

/// Whether to group the results of chunks again now. The first is what the last merge left, so each at least halves or
/// doubles the entries, and memory follows the number of keys.
fn is_merge_due<T: Element>(partial: &[DeviceVec<T>], chunk: usize, is_last: bool) -> bool {
    let [first, later @ ..] = partial else { return false };
    let new: usize = later.iter().map(DeviceVec::len).sum();
    new > 0 && (is_last || new >= first.len().max(chunk / 8))
}

fn merge<K: Element + Eq + Hash, V: Element>(
    call: &mut Call,
    partial: Vec<DeviceVec<(K, V)>>,
    op: impl Operator<V>,
) -> Result<DeviceVec<(K, V)>> {
    let entries = joined(call, partial)?;
    let feed = Linear(entries.as_slice().bind(call)?);
    in_chunks(call, feed, op, call.backend().seed(0), None)
}

/// The groups of the entries in a pool.
fn finish<K: Element + Eq + Hash, V: Element, Op: Operator<V>>(
    call: &mut Call,
    mut pool: OwnedPool<(K, V)>,
    mut tally: Tally,
    op: Op,
) -> Result<DeviceVec<(K, V)>> {
    let (device, mut pieces) = (call.device().clone(), Vec::new());
    let (limits, mut taken) = (device.backend().limits, 1);
    while tally.pages > 0 {
        #[cfg(feature = "tracing")]
        let _span = tracing::info_span!("groups", pages = tally.pages, partitions = tally.partitions).entered();
        let pages = pool.list.whole().part(0..tally.pages);
        if tally.partitions > 1 {
            sort::by_key::<Page, u32, true>(call, pages, First)?;
        }
        let plan = Finish::<K, V, Op>::plan(&limits, tally.pages, tally.partitions, taken);
        Error::unless_shared_room(plan.shared_bytes, limits.block_shared_bytes)?;
        let (next, mut groups) =
            (OwnedPool::new(&device, plan.pool_pages)?, DeviceVec::with_capacity(&device, plan.most_groups)?);
        let grid = Grid { blocks: plan.blocks, threads: plan.threads, shared_bytes: plan.shared_bytes };
        call.prepare(kernel_id::<Finish<K, V, Op>>(), 0)?;
        let (hashing, status) = ((op, device.backend().seed(pieces.len() + 1)), call.next_step());
        // SAFETY: all is as the plan asks, and is released only after the launch is queued.
        unsafe {
            let kernel = Finish::new(&plan, hashing, pool.entries.whole(), pages, next.raw(), groups.whole(), status);
            call.launch(&kernel, grid, Waiting::Never)?;
        }
        pool = next;
        let entries = tally.entries;
        tally = pool.tally(call)?;
        taken = partitions_of_a_block(entries - tally.entries, tally.groups);
        // SAFETY: the kernel has ended without a fault, and stored that many.
        unsafe { groups.set_len(tally.groups, None) };
        pieces.push(collect::shrink(call, groups)?);
    }
    drop(pool);
    joined(call, pieces)
}

fn joined<T: Element>(call: &mut Call, mut pieces: Vec<DeviceVec<T>>) -> Result<DeviceVec<T>> {
    if pieces.len() == 1 {
        return Ok(pieces.remove(0));
    }
    let mut whole = DeviceVec::with_capacity(call.device(), 0)?;
    collect::concatenate(call, &pieces, &mut whole).map(|()| whole)
}

/// The memory of a [`Pool`].
struct OwnedPool<T> {
    entries: DeviceVec<T>,
    owners: DeviceVec<u32>,
    list: DeviceVec<Page>,
    tally: DeviceVec<u32>,
}

impl<T: Element> OwnedPool<T> {
    fn new(device: &Device, pages: usize) -> Result<Self> {
        const TALLY_WORDS: usize = size_of::<Tally>() / size_of::<u32>();
        let entries = pages.saturating_mul(Pool::<T>::PAGE);
        if u32::try_from(pages).is_err() {
            return Err(Error::OutOfMemory { bytes: entries.saturating_mul(size_of::<T>()) });
        }
        let pool = Self {
            entries: DeviceVec::with_capacity(device, entries)?,
            owners: DeviceVec::with_capacity(device, pages)?,
            list: DeviceVec::with_capacity(device, pages)?,
            tally: DeviceVec::with_capacity(device, TALLY_WORDS)?,
        };
        // SAFETY: it has room for them.
        unsafe { device.backend().fill(pool.tally.whole().start(), 0, TALLY_WORDS) }.map(|()| pool)
    }

    fn raw(&self) -> Pool<T> {
        let (entries, owners, list) = (self.entries.whole(), self.owners.whole(), self.list.whole());
        Pool { entries, owners, list, tally: self.tally.whole().start().cast() }
    }

    /// Waits for the launches that fill it, and fails if they do.
    fn tally(&self, call: &mut Call) -> Result<Tally> {
        // SAFETY: it was filled with zeros, and a block of memory is aligned for anything.
        unsafe { call.download(self.raw().tally) }
    }
}
