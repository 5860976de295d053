//! Ends a pass in partitions, after each block has joined what it can.

use super::{
    grouping::{Grouper, Grouping},
    maybe::{Maybe, hidden},
    own::Own,
    spill::{Pool, Share, Spill, open_pages},
    table::Table,
};
use crate::{
    func::Operator,
    pass::{Consumer, Drain, Layout, PassThread, SPILL},
    run::{Run, Shape, Single},
    simt::Machine,
    tuning::{Limits, Profile, keys::ITEMS_PER_KEY},
};
use core::hash::Hash;

/// Leaves entries in a pool whose totals, key by key, are those of its items. Equal keys lie in one partition.
#[derive(Clone, Copy)]
pub struct Combine<K, V, Op> {
    grouping: Grouping<K, V, Op>,
    own: Own<V>,
    most_tiles: usize,
    /// The share of a launch's first tile.
    share: Share,
}
crate::seal!([K, V, Op] Combine<K, V, Op>);

impl<K: Copy + Eq + Hash, V: Copy, Op: Operator<V>> Combine<K, V, Op> {
    /// It needs a real pool before it runs: see [`aim`](Self::aim).
    pub fn new(op: Op, seed: u64, most_tiles: usize) -> Self {
        let grouping = Grouping { op, seed, table: Table::UNPLACED, spill: Spill::UNPLACED, pool: Pool::NONE };
        Self { grouping, own: Own::NONE, most_tiles, share: Share { first: 0, pages: 0, partitions: 1 } }
    }

    /// The pages that each tile needs, once the launch is laid out.
    pub fn tile_pages(&self) -> usize {
        self.share.pages
    }

    /// How many partitions it makes.
    pub fn partitions(&self) -> usize {
        self.share.partitions as usize
    }

    /// Has the next launch use a pool, of which earlier ones have taken the pages of so many tiles.
    ///
    /// # Safety
    /// The pool is valid for that launch, and has the pages of its tiles too.
    pub unsafe fn aim(&mut self, pool: Pool<(K, V)>, tiles: usize) {
        (self.grouping.pool, self.share.first) = (pool, tiles * self.share.pages);
    }

    #[inline(always)]
    fn share(&self, m: impl Machine) -> Share {
        Share { first: self.share.first + m.block() * self.share.pages, ..self.share }
    }
}

impl<K: Copy + Eq + Hash, V: Copy, Op: Operator<V>> Consumer<(K, V)> for Combine<K, V, Op> {
    const PROFILE: Profile = Profile { bins: true, groups: true, largest: size_of::<(K, V)>(), ..Profile::NONE };

    fn reserve(&mut self, layout: &mut Layout) {
        let (limits, items) = (layout.limits, layout.tile.warps * (layout.yields + SPILL));
        let pages = items.div_ceil(Pool::<(K, V)>::PAGE);
        let partitions = limits.first_partitions(layout.tiles * items).min(pages);
        let pages = pages + open_pages(limits.lanes()) * partitions;
        self.share = Share { first: 0, pages, partitions: partitions as u32 };
        self.grouping.spill = Spill::place(&mut layout.shared_bytes, &limits, partitions);
        let keys = limits.table_keys().min(items / ITEMS_PER_KEY);
        let threads = layout.tile.warps * limits.lanes();
        let own = limits.own_keys(layout.shared_bytes, threads, size_of::<V>(), items);
        self.own = Own::place(&mut layout.shared_bytes, own, threads);
        self.grouping.table = Table::place(&mut layout.shared_bytes, limits.block_shared_bytes, limits.lanes(), keys);
        self.own.keys = self.own.keys.min(self.grouping.table.capacity() as u32);
    }

    fn most_tiles(&self, _: &Limits) -> Option<usize> {
        Some(self.most_tiles)
    }

    #[inline(always)]
    fn prepare<M: Machine>(&self, cx: &PassThread<M>) {
        // SAFETY: a pass runs only after `reserve`.
        unsafe { self.grouping.clear(cx.m, self.share) }
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<(K, V)> {
        // SAFETY: `prepare` has cleared it, and each method gives the block its share of the pool from `aim`.
        Combining { combine: self, grouper: unsafe { Grouper::new(&self.grouping, self.own, true) } }
    }
}

struct Combining<'a, K: Copy, V: Copy, Op> {
    combine: &'a Combine<K, V, Op>,
    grouper: Grouper<'a, K, V, Op>,
}

impl<K: Copy + Eq + Hash, V: Copy, Op: Operator<V>> Drain<(K, V)> for Combining<'_, K, V, Op> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<(K, V), S>) {
        self.grouper.accept(cx, self.combine.share(cx.m), run);
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<(K, V), Single>) {
        self.accept(cx, run);
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &PassThread<M>) {
        let (m, share) = (cx.m, self.combine.share(cx.m));
        let Grouping { op, table, spill, pool, .. } = &self.combine.grouping;
        self.grouper.close(cx, share);
        // SAFETY: that has a barrier after the last entry, and another comes before the list.
        unsafe {
            let (len, mut number) = (table.len(m), m.thread() as u32);
            while m.any(number < len) {
                self.grouper.spill(cx, share, Maybe::new(hidden(number < len).then(|| table.get(cx, op, number))));
                number += m.threads() as u32;
                M::keep_rolled();
            }
            m.sync_block();
            spill.list(cx, (pool, share), false);
        }
    }
}
