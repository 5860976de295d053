//! Turns partitions into groups, one block for each or for a few.

use super::{
    grouping::{Grouper, Grouping},
    own::Own,
    spill::{CURSORS, Page, Pool, Share, Spill, open_pages, reserve},
    table::Table,
};
use crate::{
    fault::{Status, Thread},
    func::Operator,
    memory::{self, Region},
    run::{Run, Shape},
    simt::{Kernel, Machine},
    source::Slice,
    tuning::{Limits, keys},
    unroll, warp,
};
use core::{hash::Hash, marker::PhantomData};

/// A block begins two partitions, and one more for at least so many of its pages.
const PAGES_PER_PARTITION: usize = 4 * CURSORS;

/// Stores the groups that fit a block's table, of which there is at least one, and spills the other entries into
/// partitions of the block's own.
#[derive(Clone, Copy)]
pub struct Finish<K, V, Op> {
    grouping: Grouping<K, V, Op>,
    /// The entries of the last pool, and its pages in the order of their partitions.
    entries: Slice<(K, V)>,
    pages: Slice<Page>,
    /// Where the groups go.
    groups: Slice<(K, V)>,
    /// Where the block's do.
    first_group: Region<usize>,
    most_partitions: usize,
    /// How many neighbouring partitions a block takes.
    taken: usize,
    pages_per_partition: u32,
    status: Status,
}

impl<K: Copy + Eq + Hash, V: Copy, Op: Operator<V>> Finish<K, V, Op> {
    /// Lays out a launch over `pages` pages in `partitions` partitions, of which each block has `taken` so many.
    pub fn plan(limits: &Limits, pages: usize, partitions: usize, taken: usize) -> Plan<K, V> {
        let blocks = partitions.div_ceil(taken);
        let (mut shared_bytes, entries) = (0, pages * Pool::<(K, V)>::PAGE);
        let first_group = Region::place(&mut shared_bytes, 1, 1);
        let spill = Spill::place(&mut shared_bytes, limits, limits.most_partitions());
        let keys = limits.table_keys().min(entries);
        let table = Table::place(&mut shared_bytes, limits.block_shared_bytes, limits.lanes(), keys);
        Plan {
            blocks,
            threads: limits.finishing_threads(size_of::<(K, V)>()),
            shared_bytes,
            pool_pages: Self::pages_before(pages, blocks, limits.lanes()),
            most_groups: entries.min(blocks * table.capacity()),
            most_partitions: limits.most_partitions(),
            taken,
            table,
            spill,
            first_group,
        }
    }

    /// # Safety
    /// The plan was made for these `pages`, which list the `entries` by partition, and the launch has its blocks.
    /// The pool and the `groups` have the room that it asks for.
    pub unsafe fn new(
        plan: &Plan<K, V>,
        (op, seed): (Op, u64),
        entries: Slice<(K, V)>,
        pages: Slice<Page>,
        pool: Pool<(K, V)>,
        groups: Slice<(K, V)>,
        status: Status,
    ) -> Self {
        let &Plan { table, spill, first_group, most_partitions, taken, .. } = plan;
        let pages_per_partition = keys::partition_entries(table.capacity()) / Pool::<(K, V)>::PAGE;
        let pages_per_partition = pages_per_partition.max(PAGES_PER_PARTITION) as u32;
        let grouping = Grouping { op, seed, table, spill, pool };
        Self { grouping, entries, pages, groups, first_group, most_partitions, taken, pages_per_partition, status }
    }

    /// The pages of the pool that the first `blocks` need, if they read so many.
    #[inline(always)]
    fn pages_before(pages: usize, blocks: usize, lanes: usize) -> usize {
        pages + open_pages(lanes) * (pages / PAGES_PER_PARTITION + 2 * blocks)
    }

    /// Hands on the entries of a page.
    ///
    /// # Safety
    /// The page is listed.
    #[inline(always)]
    unsafe fn read<M: Machine>(
        &self,
        m: M,
        [page, len]: [u32; 2],
        mut accept: impl FnMut(Run<(K, V), Paged<M, (K, V)>>),
    ) {
        let (start, width, mut first) = (page as usize * Pool::<(K, V)>::PAGE, Paged::<M, (K, V)>::WIDTH, 0);
        while m.agreed(first < len as usize) {
            let mut run = Run::empty(0);
            unroll!(M, k < width, {
                let place = first + k * M::LANES + m.lane();
                // SAFETY: the caller's promise, and the page has that entry.
                let entry = || unsafe { memory::read_whole::<M, _>(self.entries.at::<M>(start + place)) };
                run.set(k, (place < len as usize).then(entry));
            });
            accept(run);
            first += width * M::LANES;
            M::keep_rolled();
        }
    }

    /// Stores the groups in the table.
    ///
    /// # Safety
    /// The whole block calls it, once it has closed its entries.
    #[inline(always)]
    unsafe fn store_groups<M: Machine>(&self, t: &Thread<M>) {
        let (m, Grouping { op, table, pool, .. }) = (t.m, &self.grouping);
        // SAFETY: the caller's promise. There is room for a full table of each block, or for every entry.
        unsafe {
            let (len, first, mut number) = (table.len(m), self.first_group.of_warp(m, 0), m.thread() as u32);
            if number == 0 {
                memory::write::<M, usize>(first, reserve::<M>(&raw mut (*M::global(pool.tally)).groups, len));
            }
            m.sync_block();
            let first = memory::read::<M, usize>(first);
            while number < len {
                memory::write_whole::<M, _>(self.groups.at::<M>(first + number as usize), table.get(t, op, number));
                number += m.threads() as u32;
                M::keep_rolled();
            }
        }
    }
}

/// What a launch of [`Finish`] needs.
pub struct Plan<K, V> {
    /// Its blocks.
    pub blocks: usize,
    /// The threads of each.
    pub threads: usize,
    /// Its shared memory.
    pub shared_bytes: usize,
    /// The pages of the pool that it spills to.
    pub pool_pages: usize,
    /// The most groups that it stores.
    pub most_groups: usize,
    most_partitions: usize,
    taken: usize,
    table: Table<K, V>,
    spill: Spill<(K, V)>,
    first_group: Region<usize>,
}

/// A GPU's warp reads a page in one round.
struct Paged<M, T>(PhantomData<(M, T)>);
crate::seal!([M, T] Paged<M, T>);

impl<M: Machine, T> Shape for Paged<M, T> {
    type Slots<U> = M::Slots<U>;
    const WIDTH: usize = if M::LANES == 1 { 1 } else { Pool::<T>::PAGE / M::LANES };
    const ROUNDS: usize = 0;
}

impl<K: Copy + Eq + Hash, V: Copy, Op: Operator<V>> Kernel for Finish<K, V, Op> {
    const MAX_THREADS: u32 = keys::finishing_warps(size_of::<(K, V)>()) as u32 * 32;
    const MIN_BLOCKS: u32 = 1;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        // SAFETY: the promise of `new`. All warps find the same pages, and the shares of two blocks do not overlap.
        unsafe {
            if self.status.skips(m) {
                return;
            }
            let page = |index: usize| memory::read::<M, Page>(self.pages.at::<M>(index));
            let first_of = |block: usize, from: usize| {
                warp::partition_point(m, from..self.pages.len, |index| (page(index).0 as usize) < block * self.taken)
            };
            let start = first_of(m.block(), 0);
            let end = first_of(m.block() + 1, start);
            if m.agreed(start == end) {
                return;
            }
            let partitions = (2 + (end - start) as u32 / self.pages_per_partition).min(self.most_partitions as u32);
            let pages = end - start + open_pages(M::LANES) * partitions as usize;
            let share = Share { first: Self::pages_before(start, m.block(), M::LANES), pages, partitions };
            self.grouping.clear(m, share);

            let (t, mut grouper) = (Thread::new(m, self.status), Grouper::new(&self.grouping, Own::NONE, false));
            let mut index = start + m.warp();
            let mut next = page(index.min(end - 1)).1;
            while m.agreed(index < end) && !m.any_failed(t.failed()) {
                index += m.warps();
                let listed = core::mem::replace(&mut next, page(index.min(end - 1)).1);
                self.read(
                    m,
                    listed,
                    #[inline(always)]
                    |run| grouper.accept(&t, share, run),
                );
                M::keep_rolled();
            }
            grouper.close(&t, share);
            self.store_groups(&t);
            self.grouping.spill.list(&t, (&self.grouping.pool, share), true);
            t.finish();
        }
    }
}
