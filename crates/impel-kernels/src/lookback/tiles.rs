//! Decoupled look-back in two levels, with one fixed order of operations.
//!
//! Tiles form groups of 32. A tile posts its own summary, and joins those before it in its group by a fixed tree. The
//! last tile of a group posts the group's summary, and later replaces it with the total up to there. Groups are joined
//! strictly left to right, from the nearest total that is ready: whichever that is, the float bits are the same.

use super::{
    Carry,
    slot::{self, Seen},
};
use crate::{
    func::Operator,
    pass::{Layout, PassThread},
    simt::Machine,
    tuning::GROUP,
    warp::{self, From, Lanes},
};
use core::marker::PhantomData;

/// The slots of one look-back: two seeds, which launches fill in turn, then one for each group, then one for each tile.
#[derive(Clone, Copy)]
pub struct TileSlots<T> {
    pub(super) seeds: usize,
    tiles: usize,
    report: *mut u64,
    item: PhantomData<T>,
}

impl<T: Copy> TileSlots<T> {
    // Polls slow the posts to the same sector of the cache, and every tile in flight polls the same groups.
    const TILE_BYTES: usize = slot::bytes::<T>().next_multiple_of(32);
    const GROUP_BYTES: usize = slot::bytes::<T>().next_multiple_of(128);

    pub fn new(report: *mut u64) -> Self {
        Self { seeds: 0, tiles: 0, report, item: PhantomData }
    }

    pub fn reserve(&mut self, layout: &mut Layout) {
        self.seeds = layout.state_bytes.next_multiple_of(128);
        if layout.limits.lanes() == 1 {
            layout.state_bytes = self.seeds + (2 + 2 * layout.tiles) * Self::LONE_BYTES;
            return;
        }
        self.tiles = self.group_slot(layout.tiles.div_ceil(GROUP) as u32);
        layout.state_bytes = self.tile_slot(layout.tiles as u32);
    }

    #[inline(always)]
    fn seed_slot(&self, epoch: u32) -> usize {
        self.upper_slot(epoch % 2)
    }

    #[inline(always)]
    fn group_slot(&self, group: u32) -> usize {
        self.upper_slot(2 + group)
    }

    /// One of the slots of seeds and groups.
    #[inline(always)]
    fn upper_slot(&self, index: u32) -> usize {
        self.seeds + index as usize * Self::GROUP_BYTES
    }

    #[inline(always)]
    fn tile_slot(&self, tile: u32) -> usize {
        self.tiles + tile as usize * Self::TILE_BYTES
    }

    #[inline(always)]
    pub(super) fn address<M: Machine>(&self, cx: &PassThread<M>, slot: usize) -> *mut u64 {
        M::global(cx.header.states).wrapping_byte_add(slot)
    }

    #[inline(always)]
    fn peek<M: Machine>(&self, cx: &PassThread<M>, slot: usize, epoch: u32) -> Seen<T> {
        // SAFETY: `reserve` made room for the slot. Only a group's is posted twice, open and then closed.
        unsafe { slot::peek::<M, T>(self.address(cx, slot), epoch) }
    }

    #[inline(always)]
    fn post<M: Machine>(&self, cx: &PassThread<M>, slot: usize, carry: Carry<T>) {
        if cx.m.lane() == 0 {
            if cx.in_place {
                // Whoever sees the post may overwrite what this tile and those that it has seen have read.
                cx.m.fence();
            }
            // SAFETY: `reserve` made room for the slot.
            unsafe { slot::post::<M, T>(self.address(cx, slot), cx.header.epoch, carry, false) }
        }
    }

    /// Pairs with the fence in `post`, for all lanes' peeks so far.
    #[inline(always)]
    fn acquire<M: Machine>(cx: &PassThread<M>) {
        if cx.in_place {
            cx.m.fence();
            cx.m.sync_warp();
        }
    }

    #[inline(always)]
    pub fn seed<M: Machine>(&self, cx: &PassThread<M>) -> Option<Carry<T>> {
        let epoch = cx.header.epoch - 1;
        if cx.header.continues {
            self.peek(cx, self.seed_slot(epoch), epoch).carry()
        } else {
            Some(Carry { value: None, closed: true })
        }
    }

    /// The running value after an earlier group. The whole warp calls it.
    #[inline(always)]
    pub fn wait_for_total<M: Machine>(&self, cx: &PassThread<M>, group: u32) -> Option<T> {
        loop {
            let seen = self.peek(cx, self.group_slot(group), cx.header.epoch);
            if !cx.m.any(!seen.is_closed()) {
                return seen.value();
            }
            cx.m.sleep(cx.header.poll);
            M::keep_rolled();
        }
    }

    /// Gives this tile's summary, and returns the running value before the tile if that is wanted, or else the one after
    /// it in the launch's last tile. One warp calls it.
    #[inline(always)]
    pub fn exchange<M: Machine>(
        &self,
        cx: &PassThread<M>,
        op: &impl Operator<T>,
        summary: Carry<T>,
        wants_prefix: bool,
    ) -> Option<T> {
        let (prefix, total) = if const { M::LANES == 1 } {
            self.tile_by_tile(cx, op, summary, wants_prefix)?
        } else {
            self.in_groups(cx, op, summary, wants_prefix)?
        };
        if cx.is_last_tile() && cx.m.lane() == 0 && !self.report.is_null() {
            let total = Carry { value: total, closed: true };
            // SAFETY: the host gave a slot of its mailbox.
            unsafe {
                if const { M::LANES == 1 } {
                    slot::post_whole(self.report, cx.header.epoch, total)
                } else {
                    slot::post::<M, T>(M::global(self.report), cx.header.epoch, total, true)
                }
            }
        }
        if wants_prefix { prefix } else { total }
    }

    /// The running values before and after the tile, unless it has no need to look back. The second is made only for
    /// the last tile of a group or of the launch.
    #[inline(always)]
    fn in_groups<M: Machine>(
        &self,
        cx: &PassThread<M>,
        op: &impl Operator<T>,
        summary: Carry<T>,
        wants_prefix: bool,
    ) -> Option<(Option<T>, Option<T>)> {
        let (m, tile) = (cx.m, cx.tile());
        let (group, rank) = (tile / GROUP as u32, tile % GROUP as u32);
        let is_last = rank == GROUP as u32 - 1 || cx.is_last_tile();
        if !is_last {
            self.post(cx, self.tile_slot(tile), summary);
            if !wants_prefix {
                return None;
            }
            m.sleep(cx.header.pause);
        }
        let near = self.wait_for_tiles(cx, op, tile - rank, rank);
        let mut total = Carry::open(None);
        if is_last {
            Self::acquire(cx);
            total = near.then(cx, op, summary);
            self.post(cx, self.group_slot(group), total);
        }
        let far = Carry { value: if near.closed { None } else { self.wait_for_groups(cx, op, group) }, closed: true };
        Self::acquire(cx);
        if cx.is_last_tile() || is_last && !total.closed {
            total = far.then(cx, op, total);
            // No tile of this launch waits for its last group, but the next launch does.
            let slot = self.upper_slot(if cx.is_last_tile() { cx.header.epoch % 2 } else { 2 + group });
            self.post(cx, slot, total);
        }
        Some((if wants_prefix { far.then(cx, op, near).value } else { None }, total.value))
    }

    /// Joins the `count` tiles from `first` on. Each lane polls one, until all from the last closed one on have arrived.
    #[inline(always)]
    fn wait_for_tiles<M: Machine, Op: Operator<T>>(
        &self,
        cx: &PassThread<M>,
        op: &Op,
        first: u32,
        count: u32,
    ) -> Carry<T> {
        let (m, lane) = (cx.m, cx.m.lane() as u32);
        let mut tile = if lane < count { Seen::missing() } else { Seen::empty(false) };
        let closed = loop {
            if tile.is_missing() {
                tile = self.peek(cx, self.tile_slot(first + lane), cx.header.epoch);
            }
            let closed = m.ballot(tile.is_closed());
            if m.ballot(tile.is_missing()) >> (closed | 1).ilog2() == 0 {
                break closed;
            }
            m.sleep(cx.header.poll);
            M::keep_rolled();
        };
        let value = tile.value().filter(|_| lane >= (closed | 1).ilog2());
        let value = warp::reduce(cx, op, value, Lanes::First(count as usize));
        Carry { value: warp::shuffle_some(m, value, Op::NEUTRAL.is_some(), From::Lane(0)), closed: closed != 0 }
    }

    /// The running value before a group. Lane `i` polls the group `i + 1` before it, until a total and all groups after
    /// it have arrived. The seed stands before the first group.
    #[inline(always)]
    fn wait_for_groups<M: Machine, Op: Operator<T>>(&self, cx: &PassThread<M>, op: &Op, group: u32) -> Option<T> {
        let (m, epoch) = (cx.m, cx.header.epoch);
        let is_seed = m.lane() as u32 >= group;
        let epoch = epoch - u32::from(is_seed);
        let slot = self.upper_slot(if is_seed { epoch % 2 } else { 2 + group - 1 - m.lane() as u32 });
        let mut seen = if is_seed && !cx.header.continues { Seen::empty(true) } else { Seen::missing() };
        let mut polls = seen.is_missing();
        let nearest = loop {
            if polls {
                seen = self.peek(cx, slot, epoch);
            }
            let closed = m.ballot(seen.is_closed());
            let missing = m.ballot(seen.is_missing());
            // Whether a total lies nearer than any group that is missing.
            if closed & (missing ^ missing.wrapping_sub(1)) != 0 {
                break closed.trailing_zeros();
            }
            // No lane asks again for what it has, unless it may be the one to find a total.
            polls = closed == 0 || seen.is_missing() && warp::below(m, closed) == 0;
            m.sleep(cx.header.poll);
            M::keep_rolled();
        };
        let value = Op::or_neutral(seen.value());
        let (mut far, mut lane) = (Op::or_neutral(None), nearest + 1);
        while lane > 0 {
            lane -= 1;
            far = cx.join(op, far, warp::shuffle_some(m, value, Op::NEUTRAL.is_some(), From::Lane(lane)));
            M::keep_rolled();
        }
        far
    }
}
