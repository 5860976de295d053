//! Joins the pieces of rows across lanes, warps and the tiles of a cluster, and tells each the total of its whole row.
//!
//! Which lanes have a value is kept in votes, which take far fewer instructions than an `Option` that is shuffled along.

use super::{room::Sizes, strip::Strip};
use crate::{
    fault::split,
    func::Operator,
    lookback::{
        Carry,
        slot::{self, Seen},
    },
    memory::{self, Region},
    pass::{Layout, PassThread},
    simt::Machine,
    tuning::{MAX_WARPS, rows::Tiling},
    unroll,
    warp::{self, From, Lanes},
};
use core::mem::MaybeUninit;

/// Scans the values of the first `LANES` lanes, afresh from each that has a bit in `restarts`.
///
/// # Safety
/// Each of those lanes that does not restart has a value, and so has the one before it.
#[inline(always)]
pub unsafe fn scan<M: Machine, T: Copy, const LANES: usize>(
    cx: &PassThread<M>,
    op: &impl Operator<T>,
    mut value: MaybeUninit<T>,
    restarts: u32,
) -> MaybeUninit<T> {
    let reach = ((restarts | 1) << (31 - cx.m.lane())).leading_zeros();
    unroll!(M, bit < LANES.ilog2() as usize, {
        let left = warp::shuffle(cx.m, value, From::Below(1 << bit));
        if reach >= 1 << bit {
            // SAFETY: the caller's promise.
            value = MaybeUninit::new(unsafe { cx.apply(op, left.assume_init(), value.assume_init()) });
        }
    });
    value
}

/// The summary of some neighbouring items. Without a head among them, both totals are of them all.
#[derive(Clone, Copy)]
struct Summary<T: Copy> {
    /// The total before the first head, if it has a `LEAD`.
    lead: MaybeUninit<T>,
    /// The total from the last head on, if it has any `ITEM`.
    tail: MaybeUninit<T>,
    has: u32,
}

const ITEM: u32 = 1;
const LEAD: u32 = 2;
const HEAD: u32 = 4;

impl<T: Copy> Summary<T> {
    /// The totals, as if the rows had no other items.
    #[inline(always)]
    fn ends(self) -> Ends<T> {
        // SAFETY: `has` says which are there.
        unsafe { Ends { lead: some(self.has & LEAD != 0, self.lead), tail: some(self.has & ITEM != 0, self.tail) } }
    }
}

/// # Safety
/// The value is there if it is said to be.
#[inline(always)]
unsafe fn some<T>(is_there: bool, value: MaybeUninit<T>) -> Option<T> {
    // SAFETY: the caller's promise.
    if is_there { Some(unsafe { value.assume_init() }) } else { None }
}

/// The value of a lane, if it has one.
#[inline(always)]
fn of_lane<M: Machine, T: Copy>(m: M, value: Option<T>, lane: u32) -> Option<T> {
    let ((is_there, value), lane) = (split(value), lane % M::LANES as u32);
    // SAFETY: that lane has voted that it has one.
    unsafe { some(m.ballot(is_there) >> lane & 1 != 0, warp::shuffle(m, value, From::Lane(lane))) }
}

/// The totals of the whole rows that a summary's lead and tail belong to.
#[derive(Clone, Copy)]
pub struct Ends<T> {
    pub lead: Option<T>,
    pub tail: Option<T>,
}

/// Gives each of the first `LANES` lanes the ends of its summary. The others have none. `outside` does the same for the summary
/// of all lanes.
///
/// A lane without items between two with items breaks their row, which happens only after a fault.
#[inline(always)]
fn meet<M: Machine, T: Copy, const LANES: usize>(
    cx: &PassThread<M>,
    op: &impl Operator<T>,
    mine: Summary<T>,
    outside: impl FnOnce(Summary<T>) -> Ends<T>,
) -> Ends<T> {
    let (m, lane) = (cx.m, cx.m.lane() as u32);
    let (filled, heads) = (m.ballot(mine.has & ITEM != 0), m.ballot(mine.has & HEAD != 0));
    let follow = filled & filled << 1;
    // SAFETY: a lane that follows another has items, as that has.
    let (running, before) = unsafe {
        let running = scan::<M, T, LANES>(cx, op, mine.tail, heads | !follow);
        (running, some(follow >> lane & 1 != 0, warp::shuffle(m, running, From::Below(1))))
    };
    // The total of the row that ends at this lane's first head, or so far.
    let mut ended = cx.join(op, before, mine.ends().lead);

    let (first_head, last) = (heads.trailing_zeros(), (filled | 1).ilog2());
    let (has_lead, lead) = split(of_lane(m, ended, first_head.min(last)));
    let has = u32::from(filled != 0) * ITEM + u32::from(has_lead) * LEAD + u32::from(heads != 0) * HEAD;
    let all = outside(Summary { lead, tail: warp::shuffle(m, running, From::Lane(last)), has });

    if lane == first_head {
        ended = all.lead;
    }
    let later = heads & !1 << lane;
    let next = of_lane(m, ended, later.trailing_zeros());
    let tail = if later != 0 { next } else { all.tail };
    Ends { lead: if mine.has & HEAD != 0 { ended } else { tail }, tail }
}

/// The memory in which the parts of a tile and of its cluster meet, once.
#[derive(Clone, Copy)]
pub struct Meeting<T: Copy> {
    summaries: Region<Summary<T>>,
    ends: Region<Ends<T>>,
    /// Where the tiles' slots start in the launch's state.
    tiles: usize,
}

impl<T: Copy> Meeting<T> {
    pub const UNPLACED: Self = Self { summaries: Region::UNPLACED, ends: Region::UNPLACED, tiles: 0 };
    /// Polls slow the posts to the same sector of the cache.
    const SLOT_BYTES: usize = slot::bytes::<T>().next_multiple_of(32);

    pub fn reserve(&mut self, layout: &mut Layout, tiling: &Tiling) {
        assert!(layout.tile.warps <= MAX_WARPS);
        self.summaries = Region::place(&mut layout.shared_bytes, layout.tile.warps, 1);
        self.ends = Region::place(&mut layout.shared_bytes, layout.tile.warps, 1);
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
        let (first, last) = (strip.total::<T>(m, m.lane(), 1), strip.total::<T>(m, m.lane(), strip.pieces()));
        let has = ITEM + u32::from(strip.continues()) * LEAD + u32::from(strip.heads != 0) * HEAD;
        let has = if cx.stopped() || strip.pieces() == 0 { 0 } else { has };
        // SAFETY: both are this lane's, and the caller's promise says when they hold totals.
        let mine = unsafe {
            Summary {
                lead: memory::read_whole::<M, _>(first.cast()),
                tail: memory::read_whole::<M, _>(last.cast()),
                has,
            }
        };
        let ends = meet::<M, T, 32>(
            cx,
            op,
            mine,
            #[inline(always)]
            |warp| if tiling.splits_rows == 0 { warp.ends() } else { self.among_warps(cx, op, warp, tiling, stored) },
        );
        // SAFETY: both are this lane's.
        unsafe {
            if let Some(total) = ends.lead.filter(|_| has & LEAD != 0) {
                memory::write_whole::<M, T>(first, total);
            }
            if let Some(total) = ends.tail {
                memory::write_whole::<M, T>(last, total);
            }
        }
    }

    /// The first warp works it out for all.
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
            unsafe { memory::write::<M, _>(self.summaries.mine(m), mine) }
        }
        m.sync_block();
        if m.agreed(m.warp() == 0) {
            // No branch on this, which would be copied round the shuffles.
            let has_warp = m.lane() < m.warps();
            // SAFETY: every warp wrote its slot before the barrier.
            let mut summary = unsafe { memory::read::<M, _>(self.summaries.of_warp(m, m.lane().min(m.warps() - 1))) };
            summary.has *= u32::from(has_warp);
            let ends = meet::<M, T, MAX_WARPS>(
                cx,
                op,
                summary,
                #[inline(always)]
                |tile| {
                    let own = tile.ends();
                    if tiling.cluster > 1 {
                        let total = self.among_tiles(cx, op, own.tail, tiling.cluster as u32);
                        return Ends { lead: total, tail: total };
                    }
                    let stored = stored();
                    let lead = stored.lead.or(own.lead);
                    Ends { lead, tail: stored.tail.or(if tile.has & HEAD != 0 { own.tail } else { lead }) }
                },
            );
            if has_warp {
                // SAFETY: the slot's warp waits at the barrier.
                unsafe { memory::write::<M, _>(self.ends.of_warp(m, m.lane()), ends) }
            }
        }
        m.sync_block();
        // SAFETY: it was written before the barrier.
        unsafe { memory::read::<M, _>(self.ends.mine(m)) }
    }

    /// The total of the one row that a cluster holds. One warp of each tile joins them all, in the same order.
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
        if lane == 0 {
            // SAFETY: `reserve` made room for a slot for each tile.
            unsafe { slot::post::<M, T>(slot(cx.tile()), epoch, Carry::open(mine), false) }
        }
        let mut seen = if lane < count { Seen::missing() } else { Seen::empty(false) };
        loop {
            if seen.is_missing() {
                // SAFETY: a launch has whole clusters, and each slot is posted once.
                seen = unsafe { slot::peek::<M, T>(slot((cx.tile() & !(count - 1)) + lane), epoch) };
            }
            if !m.any(seen.is_missing()) {
                return of_lane(m, warp::reduce(cx, op, seen.value(), Lanes::First(count as usize)), 0);
            }
            m.sleep(cx.header.poll);
            M::keep_rolled();
        }
    }
}
