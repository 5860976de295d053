//! Joins the pieces of rows across lanes, warps and the tiles of a cluster, and tells each the total of its whole row.

use super::strip::{self, Sizes, Strip};
use crate::{
    func::Operator,
    lookback::{
        Carry,
        slot::{self, Seen},
    },
    memory::{self, Region},
    pass::{Layout, PassThread},
    simt::Machine,
    tuning::rows::Tiling,
    warp::{self, From, Lanes},
};

/// The summary of some neighbouring items. Without a head among them, both totals are of them all.
#[derive(Clone, Copy)]
struct Summary<T> {
    /// The total before the first head.
    lead: Option<T>,
    /// The total from the last head on.
    tail: Option<T>,
    has_head: bool,
}

impl<T> Summary<T> {
    #[inline(always)]
    fn empty() -> Self {
        Self { lead: None, tail: None, has_head: false }
    }
}

/// The totals of the whole rows that a summary's lead and tail belong to.
#[derive(Clone, Copy)]
pub struct Ends<T> {
    pub lead: Option<T>,
    pub tail: Option<T>,
}

/// Gives each lane the ends of its summary. `outside` does so for the summary of all lanes.
#[inline(always)]
fn meet<M: Machine, T: Copy>(
    cx: &PassThread<M>,
    op: &impl Operator<T>,
    mine: Summary<T>,
    lanes: Lanes,
    outside: impl FnOnce(Summary<T>) -> Ends<T>,
) -> Ends<T> {
    let (m, lane) = (cx.m, cx.m.lane() as u32);
    let of_lane = |value, lane: u32| warp::shuffle_some(m, value, false, From::Lane(lane % M::LANES as u32));
    let (heads, mut tail) = (m.ballot(mine.has_head), None);
    let before = warp::scan(cx, op, mine.tail, lanes, heads, &mut tail);
    // The total of the row that ends at this lane's first head.
    let mut ended = if mine.has_head { cx.join(op, before, mine.lead) } else { None };
    let lead = of_lane(ended, heads.trailing_zeros());
    let all = outside(Summary { lead: if heads != 0 { lead } else { tail }, tail, has_head: heads != 0 });
    if lane == heads.trailing_zeros() {
        ended = all.lead;
    }
    let later = heads & !1 << lane;
    let next = of_lane(ended, later.trailing_zeros());
    let tail = if later != 0 { next } else { all.tail };
    Ends { lead: if mine.has_head { ended } else { tail }, tail }
}

/// The memory in which the parts of a tile and of its cluster meet, once.
#[derive(Clone, Copy)]
pub struct Meeting<T> {
    warps: Region<Summary<T>>,
    row: Region<Option<T>>,
    /// Where the tiles' slots start in the launch's state.
    tiles: usize,
}

impl<T: Copy> Meeting<T> {
    pub const UNPLACED: Self = Self { warps: Region::UNPLACED, row: Region::UNPLACED, tiles: 0 };
    /// Polls slow the posts to the same sector of the cache.
    const SLOT_BYTES: usize = slot::bytes::<T>().next_multiple_of(32);

    pub fn reserve(&mut self, layout: &mut Layout, tiling: &Tiling) {
        self.warps = Region::place(&mut layout.shared_bytes, layout.tile.warps, 1);
        self.row = Region::place(&mut layout.shared_bytes, 1, 1);
        if tiling.cluster > 1 {
            self.tiles = layout.state_bytes.next_multiple_of(128);
            layout.state_bytes = self.tiles + layout.tiles * Self::SLOT_BYTES;
        }
    }

    /// Replaces the totals of each lane's first and last piece with those of their rows. `stored` gives the totals of rows
    /// that reach out of a lone tile.
    ///
    /// # Safety
    /// Every thread of the launch calls it. The strip has the totals of its pieces, unless the warp has stopped.
    #[inline(always)]
    pub unsafe fn complete<M: Machine, Z: Sizes>(
        &self,
        cx: &PassThread<M>,
        op: &impl Operator<T>,
        strip: &Strip<Z>,
        tiling: &Tiling,
        stored: impl FnOnce() -> Ends<T>,
    ) {
        let m = cx.m;
        let pieces = if cx.stopped() { 0 } else { strip.pieces() };
        let (first, last) = (strip.total::<T>(m, m.lane(), 1), strip.total::<T>(m, m.lane(), pieces));
        let mut mine = Summary::empty();
        if pieces > 0 {
            // SAFETY: the caller's promise.
            let (lead, tail) = unsafe { (strip::read::<M, T>(first), strip::read::<M, T>(last)) };
            mine = Summary { lead: strip.continues().then_some(lead), tail: Some(tail), has_head: strip.heads != 0 };
        }
        let ends = meet(
            cx,
            op,
            mine,
            Lanes::Sparse,
            #[inline(always)]
            |warp| match tiling.splits_rows {
                0 => Ends { lead: warp.lead, tail: warp.tail },
                _ => self.among_warps(cx, op, warp, tiling, stored),
            },
        );
        // SAFETY: both are this lane's.
        unsafe {
            if let Some(total) = ends.lead.filter(|_| mine.lead.is_some()) {
                strip::write::<M, T>(first, total);
            }
            if let Some(total) = ends.tail.filter(|_| pieces > 0) {
                strip::write::<M, T>(last, total);
            }
        }
    }

    /// Each warp works all of it out, which saves a second barrier.
    #[inline(always)]
    fn among_warps<M: Machine>(
        &self,
        cx: &PassThread<M>,
        op: &impl Operator<T>,
        mine: Summary<T>,
        tiling: &Tiling,
        stored: impl FnOnce() -> Ends<T>,
    ) -> Ends<T> {
        let m = cx.m;
        if m.lane() == 0 {
            // SAFETY: the slot is this warp's.
            unsafe { memory::write::<M, _>(self.warps.mine(m), mine) }
        }
        m.sync_block();
        let mut summary = Summary::empty();
        if m.lane() < m.warps() {
            // SAFETY: every warp wrote its slot before the barrier.
            summary = unsafe { memory::read::<M, _>(self.warps.of_warp(m, m.lane())) };
        }
        let ends = meet(
            cx,
            op,
            summary,
            Lanes::First(m.warps()),
            #[inline(always)]
            |tile| {
                if tiling.cluster > 1 {
                    let total = self.among_tiles(cx, op, tile.tail, tiling.cluster as u32);
                    return Ends { lead: total, tail: total };
                }
                let stored = stored();
                let lead = stored.lead.or(tile.lead);
                Ends { lead, tail: stored.tail.or(if tile.has_head { tile.tail } else { lead }) }
            },
        );
        let of_warp = |value| warp::shuffle_some(m, value, false, From::Lane(m.warp() as u32));
        Ends { lead: of_warp(ends.lead), tail: of_warp(ends.tail) }
    }

    /// The total of the one row that a cluster holds. Each tile joins them all in the same order.
    #[inline(always)]
    fn among_tiles<M: Machine>(
        &self,
        cx: &PassThread<M>,
        op: &impl Operator<T>,
        mine: Option<T>,
        count: u32,
    ) -> Option<T> {
        let (m, lane, epoch) = (cx.m, cx.m.lane() as u32, cx.header.epoch);
        let slot =
            |tile: u32| M::global(cx.header.states).wrapping_byte_add(self.tiles + tile as usize * Self::SLOT_BYTES);
        if m.agreed(m.warp() == 0) {
            if lane == 0 {
                // SAFETY: `reserve` made room for a slot for each tile.
                unsafe { slot::post::<M, T>(slot(cx.tile()), epoch, Carry::open(mine), false) }
            }
            let mut seen = if lane < count { Seen::missing() } else { Seen::empty(false) };
            loop {
                m.sleep(cx.header.poll);
                if seen.is_missing() {
                    // SAFETY: a launch has whole clusters, and each slot is posted once.
                    seen = unsafe { slot::peek::<M, T>(slot((cx.tile() & !(count - 1)) + lane), epoch) };
                }
                if !m.any(seen.is_missing()) {
                    break;
                }
                M::keep_rolled();
            }
            let total = warp::reduce(cx, op, seen.value(), Lanes::First(count as usize));
            if lane == 0 {
                // SAFETY: the others wait at the barrier.
                unsafe { memory::write::<M, _>(self.row.of_warp(m, 0), total) }
            }
        }
        m.sync_block();
        // SAFETY: it was written before the barrier.
        unsafe { memory::read::<M, _>(self.row.of_warp(m, 0)) }
    }
}
