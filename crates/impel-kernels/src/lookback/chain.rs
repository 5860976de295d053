//! Decoupled look-back in two levels, with one fixed order of operations.
//!
//! Tiles form groups of 32. A tile posts its own summary, and joins those before it in its group by a fixed tree. The
//! last tile of a group posts the group's summary, and later replaces it with the total up to there. Groups are joined
//! strictly left to right, from the nearest total that is ready: whichever that is, the float bits are the same.

use super::{Carry, slot};
use crate::{
    func::Operator,
    pass::{Context, Layout},
    simt::Machine,
    tuning,
    warp::{self, From, Lanes},
};
use core::marker::PhantomData;

/// The tiles in a group. A launch that another continues must have whole groups.
pub const GROUP: usize = 32;

/// The slots of one look-back: two seeds, which launches fill in turn, then one for each group, then one for each tile.
#[derive(Clone, Copy)]
pub struct Chain<T> {
    offset: usize,
    groups: u32,
    report: *mut u64,
    item: PhantomData<T>,
}

impl<T: Copy> Chain<T> {
    pub fn new(report: *mut u64) -> Self {
        Self { offset: 0, groups: 0, report, item: PhantomData }
    }

    pub fn reserve(&mut self, layout: &mut Layout) {
        // Whole cache lines, so that a group's tiles are polled with the fewest.
        self.groups = ((2 + layout.tiles.div_ceil(GROUP)).next_multiple_of(8) - 2) as u32;
        self.offset = layout.state_bytes.next_multiple_of(128);
        layout.state_bytes = self.offset + (2 + self.groups as usize + layout.tiles) * slot::bytes::<T>();
    }

    #[inline(always)]
    fn seed_slot(epoch: u32) -> usize {
        epoch as usize % 2
    }

    #[inline(always)]
    fn group_slot(group: usize) -> usize {
        2 + group
    }

    #[inline(always)]
    fn tile_slot(&self, tile: usize) -> usize {
        2 + self.groups as usize + tile
    }

    #[inline(always)]
    fn address<M: Machine>(&self, cx: &Context<M>, slot: usize) -> *mut u64 {
        M::global(cx.header.states).wrapping_byte_add(self.offset + slot * slot::bytes::<T>())
    }

    #[inline(always)]
    fn peek<M: Machine>(&self, cx: &Context<M>, slot: usize, epoch: u32) -> Option<Carry<T>> {
        // SAFETY: `reserve` made room for the slot. Only a group's is posted twice, open and then closed.
        unsafe { slot::peek::<M, T>(self.address(cx, slot), epoch) }
    }

    #[inline(always)]
    fn post<M: Machine>(&self, cx: &Context<M>, slot: usize, carry: Carry<T>) {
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
    fn acquire<M: Machine>(cx: &Context<M>) {
        if cx.in_place {
            cx.m.fence();
            cx.m.sync_warp();
        }
    }

    #[inline(always)]
    pub fn seed<M: Machine>(&self, cx: &Context<M>) -> Option<Carry<T>> {
        let epoch = cx.header.epoch - 1;
        if cx.header.continues {
            self.peek(cx, Self::seed_slot(epoch), epoch)
        } else {
            Some(Carry { value: None, closed: true })
        }
    }

    /// Gives this tile's summary, and returns the running value before the tile if that is wanted, or else the one after
    /// it in the launch's last tile. One warp calls it.
    #[inline(always)]
    pub fn exchange<M: Machine>(
        &self,
        cx: &Context<M>,
        op: &impl Operator<T>,
        summary: Carry<T>,
        wants_prefix: bool,
    ) -> Option<T> {
        let (prefix, total) = if const { M::LANES == 1 } {
            self.tile_by_tile(cx, op, summary, wants_prefix)?
        } else {
            self.in_groups(cx, op, summary, wants_prefix)?
        };
        if cx.m.block() + 1 == cx.m.blocks() {
            let total = Carry { value: total, closed: true };
            self.post(cx, Self::seed_slot(cx.header.epoch), total);
            if cx.m.lane() == 0 && !self.report.is_null() {
                // SAFETY: the host gave a slot of its mailbox.
                unsafe { slot::post::<M, T>(M::global(self.report), cx.header.epoch, total, true) }
            }
        }
        if wants_prefix { prefix } else { total }
    }

    /// The running values before and after the tile, unless it has no need to look back. The second is made only for
    /// the last tile of a group or of the launch.
    #[inline(always)]
    fn in_groups<M: Machine>(
        &self,
        cx: &Context<M>,
        op: &impl Operator<T>,
        summary: Carry<T>,
        wants_prefix: bool,
    ) -> Option<(Option<T>, Option<T>)> {
        let (m, tile) = (cx.m, cx.m.block());
        let (group, rank) = (tile / GROUP, tile % GROUP);
        let is_last = rank == GROUP - 1 || tile + 1 == m.blocks();
        if !is_last {
            self.post(cx, self.tile_slot(tile), summary);
            if !wants_prefix {
                return None;
            }
            m.sleep(cx.header.pause);
        }

        let (mut groups, near) = loop {
            let tiles = if m.lane() < rank {
                self.peek(cx, self.tile_slot(tile - rank + m.lane()), cx.header.epoch)
            } else {
                Some(Carry::open(None))
            };
            // Polled in the same trip to memory, since they are usually ready too.
            let groups = self.peek_groups(cx, group);
            if let Some(near) = Self::join_tiles(cx, op, tiles, rank) {
                break (groups, near);
            }
            m.sleep(tuning::POLL_PAUSE);
        };
        let mut of_group = Carry::open(None);
        if is_last {
            Self::acquire(cx);
            of_group = near.then(cx, op, summary);
            self.post(cx, Self::group_slot(group), of_group);
        }

        let mut far = Carry::open(None);
        while !near.closed && !Self::join_groups(cx, op, groups, &mut far) {
            m.sleep(tuning::POLL_PAUSE);
            groups = self.peek_groups(cx, group);
        }
        Self::acquire(cx);
        let mut total = of_group;
        if is_last && !of_group.closed {
            total = far.then(cx, op, of_group);
            self.post(cx, Self::group_slot(group), total);
        }
        Some((if wants_prefix { far.then(cx, op, near).value } else { None }, total.value))
    }

    /// Lane `i` looks at the group `i + 1` before this one. The seed stands before the first.
    #[inline(always)]
    fn peek_groups<M: Machine>(&self, cx: &Context<M>, group: usize) -> Option<Carry<T>> {
        let (lane, epoch) = (cx.m.lane(), cx.header.epoch);
        if lane > group || lane >= tuning::GROUP_WINDOW {
            None
        } else if lane == group && !cx.header.continues {
            Some(Carry { value: None, closed: true })
        } else {
            let (slot, epoch) = if lane == group {
                (Self::seed_slot(epoch - 1), epoch - 1)
            } else {
                (Self::group_slot(group - 1 - lane), epoch)
            };
            self.peek(cx, slot, epoch)
        }
    }

    /// Joins the tiles of the first `rank` lanes, if all that matter have arrived.
    #[inline(always)]
    fn join_tiles<M: Machine>(cx: &Context<M>, op: &impl Operator<T>, tile: Option<Carry<T>>, rank: usize) -> Option<Carry<T>> {
        let closed = cx.m.ballot(matches!(tile, Some(Carry { closed: true, .. })));
        let first = (closed | 1).ilog2();
        if cx.m.ballot(tile.is_none()) >> first != 0 {
            return None;
        }
        let value = match tile {
            Some(tile) if cx.m.lane() as u32 >= first => tile.value,
            _ => None,
        };
        let value = warp::shuffle_some(cx.m, warp::reduce(cx, op, value, Lanes::First(rank)), false, From::Lane(0));
        Some(Carry { value, closed: closed != 0 })
    }

    /// Joins the lanes' groups into `far`, if a total and all groups after it have arrived.
    #[inline(always)]
    fn join_groups<M: Machine>(
        cx: &Context<M>,
        op: &impl Operator<T>,
        group: Option<Carry<T>>,
        far: &mut Carry<T>,
    ) -> bool {
        let nearest = cx.m.ballot(matches!(group, Some(Carry { closed: true, .. }))).trailing_zeros();
        if nearest >= cx.m.ballot(group.is_none()).trailing_zeros() {
            return false;
        }
        let value = group.and_then(|group| group.value);
        far.closed = true;
        for lane in (0..nearest + 1).rev() {
            far.value = cx.join(op, far.value, warp::shuffle_some(cx.m, value, false, From::Lane(lane)));
        }
        true
    }

    /// The same for a CPU, whose few tiles in flight need no groups.
    #[inline(always)]
    fn tile_by_tile<M: Machine>(
        &self,
        cx: &Context<M>,
        op: &impl Operator<T>,
        summary: Carry<T>,
        wants_prefix: bool,
    ) -> Option<(Option<T>, Option<T>)> {
        let tile = cx.m.block();
        let posted = summary.closed || !wants_prefix;
        if posted {
            self.post(cx, self.tile_slot(tile), summary);
            if !wants_prefix && tile + 1 < cx.m.blocks() {
                return None;
            }
        }
        let first = if wants_prefix { tile.saturating_sub(1) } else { 0 };
        let mut prefix = self.seed(cx).unwrap_or(Carry::open(None));
        for earlier in first..tile {
            prefix = loop {
                match self.peek(cx, self.tile_slot(earlier), cx.header.epoch) {
                    Some(carry) => break prefix.then(cx, op, carry),
                    None => cx.m.sleep(tuning::POLL_PAUSE),
                }
            };
        }
        Self::acquire(cx);
        let total = prefix.then(cx, op, summary);
        if !posted {
            self.post(cx, self.tile_slot(tile), total);
        }
        Some((prefix.value, total.value))
    }
}
