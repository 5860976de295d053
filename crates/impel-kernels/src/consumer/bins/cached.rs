//! Joins the values of each index where the bins are too many for shared memory.
//!
//! Most items go straight to the target. But one address takes updates one after another, so each block has a [`Cache`]
//! that gathers the items of popular bins. No thread waits for a bin of the target: an item that meets another there goes
//! into the cache, and the one that it pushes out tries its own bin. A few items get in by lot too, since the GPU's own
//! sums never fail.
//!
//! At the end all blocks owe to the same popular bins. What meets others then goes into a second cache in device memory,
//! the *overflow*, where few blocks share a slot. A second pass [`Empties`](Empty) that.

use super::{Cache, Table, Target, check_run, hold_run, join_peers, target::sum};
use crate::{
    func::Operator,
    index::Integer,
    pass::{Consumer, Drain, Layout, PassThread},
    run::{Run, Shape, Single},
    simt::{Machine, Sum, Waiting},
    tuning::{self, Limits, Profile},
    unroll,
};

/// Joins the value of each `(index, value)` item into the target, or into the overflow.
#[derive(Clone, Copy)]
pub struct Cached<T, Op> {
    target: Target<T>,
    op: Op,
    /// Its bins are the slots of the block's cache.
    table: Table,
    overflow_slots: u32,
    /// How many slots of the overflow a bin may have: a power of two.
    copies: u32,
    /// [`overflow_bytes`](Self::overflow_bytes) of zeroed device memory.
    pub overflow: *mut u8,
}
crate::seal!([T, Op] Cached<T, Op>);

impl<T: Copy, Op: Operator<T>> Cached<T, Op> {
    /// The values have no padding and are valid for any bits.
    pub fn new(target: Target<T>, op: Op) -> Self {
        Self { target, op, table: Table::UNPLACED, overflow_slots: 0, copies: 1, overflow: core::ptr::null_mut() }
    }

    /// The slots of the overflow, once the launch is laid out.
    pub fn overflow_slots(&self) -> usize {
        self.overflow_slots as usize
    }

    /// Their size.
    pub fn overflow_bytes(&self) -> usize {
        self.overflow_slots() * Cache::<T>::SLOT_BYTES
    }

    #[inline(always)]
    fn cache<M: Machine>(&self, m: M) -> Cache<T> {
        // The GPU's own sums are so fast that a block's warps must not all take turns at one slot.
        let teams = if sum::<M, T, Op>() == Sum::None { 1 } else { tuning::bins::SUM_TEAMS };
        let seed = (m.block() as u32).wrapping_mul(teams).wrapping_add(m.warp() as u32 % teams);
        // SAFETY: `reserve` made room for the slots.
        unsafe { Cache::new(self.table.start(m), self.table.bins, seed) }
    }

    #[inline(always)]
    fn overflow<M: Machine>(&self, m: M) -> Cache<T> {
        // SAFETY: the host has made room for the slots.
        unsafe { Cache::new(M::global(self.overflow), self.overflow_slots, m.block() as u32 & (self.copies - 1)) }
    }

    /// Joins each lane's item into the target, or else into `cache`. Their bins are in range.
    #[inline(always)]
    fn send<M: Machine>(&self, cx: &PassThread<M>, cache: Cache<T>, mut item: Option<(usize, T)>) {
        let (target, op) = (self.target, &self.op);
        loop {
            // SAFETY: every item, and so every slot of a cache, has a bin that `accept` has checked.
            unsafe {
                item = item.filter(|&(bin, value)| !target.add::<M, Op>(bin, value));
                let seen = item.map_or(0, |(bin, _)| target.look::<M>(bin));
                if !cx.m.any(item.is_some()) {
                    return;
                }
                item = item.filter(|&item| !target.try_join(cx, op, item, seen));
            }
            item = item.and_then(|item| cache.put(cx, op, item));
            M::keep_rolled();
        }
    }
}

impl<I: Integer, T: Copy, Op: Operator<T>> Consumer<(I, T)> for Cached<T, Op> {
    const PROFILE: Profile = {
        // A lane also holds the item that its own has pushed out. From 24 bytes on, that spills in a large block.
        let largest = size_of::<(usize, T)>() * if size_of::<T>() > 16 { 2 } else { 1 };
        Profile { bins: true, locks: size_of::<T>() > 8, largest, ..Profile::NONE }
    };

    fn reserve(&mut self, layout: &mut Layout) {
        let (limits, slot_bytes) = (layout.limits, Cache::<T>::SLOT_BYTES);
        let slots =
            if size_of::<T>() == 0 { 0 } else { limits.cache_slots(layout.tile, layout.shared_bytes, slot_bytes) };
        self.table = Table::of(layout, slots, 1, slot_bytes);
        self.overflow_slots = limits.overflow_slots(layout.tiles, slots, slot_bytes) as u32;
        self.copies = limits.bin_copies(layout.tiles) as u32;
        if Target::needs_locks(self.target.values) {
            layout.waiting = Waiting::Any;
        }
    }

    fn most_tiles(&self, limits: &Limits) -> Option<usize> {
        Some(limits.bin_tiles(0, 0))
    }

    #[inline(always)]
    fn prepare<M: Machine>(&self, cx: &PassThread<M>) {
        self.table.clear(cx.m, Cache::<T>::SLOT_BYTES);
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<(I, T)> {
        Caching { cached: self, held: None, lot: 0, has_hit: false }
    }
}

struct Caching<'a, T, Op> {
    cached: &'a Cached<T, Op>,
    /// The latest bin, with what this lane still owes it.
    held: Option<(usize, T)>,
    /// Steps evenly through all numbers, in no short cycle.
    lot: u32,
    /// Whether the cache had the bin that this lane last asked for.
    has_hit: bool,
}

impl<T: Copy, Op: Operator<T>> Caching<'_, T, Op> {
    /// Whether this lane's item goes into the cache. Each hit lets the next item in too, so that the cache fills fast
    /// where it is of use, and costs little where it is not.
    #[inline(always)]
    fn admits<M: Machine>(&mut self, m: M, item: Option<(usize, T)>) -> bool {
        const SHARE: u32 = u32::MAX / tuning::bins::ADMITTED_ONE_IN;
        self.lot = self.lot.wrapping_add(0x9E37_79B9);
        let hits = item.is_some_and(|(bin, _)| self.cached.cache(m).may_have::<M>(bin));
        let is_drawn = self.lot.wrapping_add(SHARE.wrapping_mul(m.lane() as u32)) < SHARE;
        core::mem::replace(&mut self.has_hit, hits) | hits | is_drawn
    }

    /// Takes each lane's item, whose bin is in range.
    #[inline(always)]
    fn take<M: Machine>(&mut self, cx: &PassThread<M>, item: Option<(usize, T)>) {
        let (cached, cache) = (self.cached, self.cached.cache(cx.m));
        let mut item = join_peers(cx, &cached.op, item);
        if sum::<M, T, Op>() != Sum::None || self.admits(cx.m, item) {
            item = item.and_then(|item| cache.put(cx, &cached.op, item));
        }
        cached.send(cx, cache, item);
    }
}

impl<I: Integer, T: Copy, Op: Operator<T>> Drain<(I, T)> for Caching<'_, T, Op> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<(I, T), S>) {
        let (m, Cached { target, op, .. }) = (cx.m, self.cached);
        if !check_run(cx, &run, target.values.len) {
            return;
        }
        let mut due = hold_run(cx, op, &mut self.held, run);
        if sum::<M, T, Op>() != Sum::None {
            unroll!(M, k < S::WIDTH, {
                let (item, stays) = (due.get(k), self.admits(m, due.get(k)));
                // SAFETY: the bin is checked, and no slot gains an item.
                unsafe { due.assume(k, item.is_some_and(|(bin, value)| stays || !target.add::<M, Op>(bin, value))) };
            });
        }
        while m.any(!due.is_empty::<M>()) {
            self.take(cx, due.pop::<M>());
            M::keep_rolled();
        }
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<(I, T), Single>) {
        self.accept(cx, run);
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &PassThread<M>) {
        let (m, cached, cache) = (cx.m, self.cached, self.cached.cache(cx.m));
        self.take(cx, self.held);
        m.sync_block();
        let mut first = m.warp() * M::LANES;
        while first < cache.slots as usize && !cx.stopped() {
            // SAFETY: all changes came before the barrier.
            cached.send(cx, cached.overflow(m), unsafe { cache.get::<M>(first + m.lane()) });
            first += m.threads();
            M::keep_rolled();
        }
    }
}

/// Joins each of the [`overflow_slots`](Cached::overflow_slots) into the target, after the pass that filled them.
#[derive(Clone, Copy)]
pub struct Empty<T, Op>(pub Cached<T, Op>);
crate::seal!([T, Op] Empty<T, Op>);

impl<T: Copy, Op: Operator<T>> Consumer<usize> for Empty<T, Op> {
    const PROFILE: Profile = Profile::NONE;

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<usize> {
        self
    }
}

impl<T: Copy, Op: Operator<T>> Drain<usize> for &Empty<T, Op> {
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<usize, S>) {
        let Empty(cached) = self;
        unroll!(M, k < S::WIDTH, {
            // SAFETY: this pass does not change the overflow, whose bins are in range.
            unsafe {
                if let Some((bin, value)) = run.get(k).and_then(|slot| cached.overflow(cx.m).get::<M>(slot)) {
                    cached.target.join(cx, &cached.op, bin, value);
                }
            }
        });
    }

    #[inline(always)]
    fn close<M: Machine>(self, _: &PassThread<M>) {}
}
