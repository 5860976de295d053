//! Tells each warp what all earlier warps of the pass have summed up.
//!
//! A [`Relay`] joins the warps of a tile in shared memory, and its `TileSlots` join the tiles in device memory.

mod alone;
pub mod slot;
mod tiles;

use crate::{
    func::{AddCounts, Operator},
    memory::{self, Region},
    pass::{Layout, PassThread},
    simt::{Machine, Waiting},
    warp::{self, Lanes},
};
use tiles::TileSlots;

/// The summary of some neighbouring items.
#[derive(Clone, Copy)]
pub struct Carry<T> {
    /// The running value after them, if there are any.
    pub value: Option<T>,
    /// Whether nothing before them matters: a segment starts among them, or they reach back to the start.
    pub closed: bool,
}

impl<T: Copy> Carry<T> {
    /// A summary that earlier items add to.
    #[inline(always)]
    pub fn open(value: Option<T>) -> Self {
        Self { value, closed: false }
    }

    #[inline(always)]
    fn then<M: Machine>(self, cx: &PassThread<M>, op: &impl Operator<T>, next: Self) -> Self {
        if next.closed { next } else { Self { value: cx.join(op, self.value, next.value), closed: self.closed } }
    }
}

/// One look-back of a pass. Each warp [`post`](Self::post)s, the block meets, [`resolve`](Self::resolve)s, meets
/// again, and each warp may then [`take`](Self::take) its prefix.
#[derive(Clone, Copy)]
pub struct Relay<T> {
    warps: Region<Carry<T>>,
    tiles: TileSlots<T>,
    /// Two relays that resolve between the same barriers use different warps, so that their waits overlap.
    resolver: u32,
}

impl<T: Copy> Relay<T> {
    /// A relay that posts the pass's total to a slot in host memory, unless that is null.
    pub fn reporting_to(report: *mut u64) -> Self {
        Self { warps: Region::UNPLACED, tiles: TileSlots::new(report), resolver: 0 }
    }

    /// A relay that reports nothing.
    pub fn silent() -> Self {
        Self::reporting_to(core::ptr::null_mut())
    }

    /// Takes its share of the launch's memory. It must not be used before.
    pub fn reserve(&mut self, layout: &mut Layout) {
        self.reserve_for_total(layout);
        layout.waiting = Waiting::Any;
    }

    /// The same, for one that only makes the [`total`](Self::total).
    pub fn reserve_for_total(&mut self, layout: &mut Layout) {
        layout.waiting = layout.waiting.max(Waiting::Last);
        self.warps = Region::place(&mut layout.shared_bytes, layout.tile.warps, 1);
        self.tiles.reserve(layout);
        self.resolver = (layout.relays % layout.tile.warps) as u32;
        layout.relays += 1;
    }

    /// Shares lane 0's summary of this warp's span.
    #[inline(always)]
    pub fn post<M: Machine>(&self, cx: &PassThread<M>, summary: Carry<T>) {
        if cx.m.lane() == 0 {
            // SAFETY: the slot is this warp's.
            unsafe { memory::write::<M, _>(self.warps.mine(cx.m), summary) }
        }
    }

    /// Looks back, in one warp.
    #[inline(always)]
    pub fn resolve<M: Machine>(&self, cx: &PassThread<M>, op: &impl Operator<T>) {
        self.resolve_if(cx, op, true);
    }

    /// The same, but the tile waits, and has a prefix to take, only if that is `wanted`.
    #[inline(always)]
    pub fn resolve_if<M: Machine>(&self, cx: &PassThread<M>, op: &impl Operator<T>, wanted: bool) {
        if cx.m.warp() == self.resolver as usize {
            self.look_back(cx, op, |_| wanted);
        }
    }

    /// In place of `resolve`, makes only the pass's total, so few tiles wait. One thread of the pass gets it.
    #[inline(always)]
    pub fn total<M: Machine>(&self, cx: &PassThread<M>, op: &impl Operator<T>) -> Option<Option<T>> {
        if cx.m.warp() != self.resolver as usize {
            return None;
        }
        let total = self.look_back(cx, op, |_| false);
        (cx.header.finishes && cx.is_last_tile() && cx.m.lane() == 0).then_some(total)
    }

    /// `resolve` in the warp that does it. A tile that `wants_prefix` for its total waits for it, and only such a tile has one.
    #[inline(always)]
    pub fn look_back<M: Machine, Op: Operator<T>>(
        &self,
        cx: &PassThread<M>,
        op: &Op,
        wants_prefix: impl Fn(Option<T>) -> bool,
    ) -> Option<T> {
        let m = cx.m;
        let (slot, has_slot) = (self.warps.of_warp(m, m.lane()), m.lane() < m.warps());
        // SAFETY: every warp posted before the barrier.
        let summary = if has_slot { unsafe { memory::read::<M, _>(slot) } } else { Carry::open(None) };
        let (heads, mut total) = (if Op::NEUTRAL.is_some() { 0 } else { m.ballot(summary.closed) }, None);
        let in_tile = warp::scan(cx, op, summary.value, Lanes::First(m.warps()), heads, &mut total);
        let wants_prefix = wants_prefix(total);
        let outside = self.tiles.exchange(cx, op, Carry { value: total, closed: heads != 0 }, wants_prefix);
        if wants_prefix && has_slot {
            let in_tile = Carry { value: in_tile, closed: warp::below(m, heads) != 0 };
            // SAFETY: the slot's warp waits at the barrier.
            unsafe { memory::write::<M, _>(slot, Carry::open(outside).then(cx, op, in_tile)) }
        }
        outside
    }

    /// The running value before this warp's span.
    #[inline(always)]
    pub fn take<M: Machine>(&self, cx: &PassThread<M>) -> Option<T> {
        // SAFETY: `resolve` wrote the slot before the barrier.
        unsafe { memory::read::<M, _>(self.warps.mine(cx.m)) }.value
    }

    /// Does it all: gives lane 0's summary of this warp's span, and returns the running value before the span.
    #[inline(always)]
    pub fn exchange<M: Machine>(&self, cx: &PassThread<M>, op: &impl Operator<T>, summary: Carry<T>) -> Option<T> {
        self.post(cx, summary);
        cx.m.sync_block();
        self.resolve(cx, op);
        cx.m.sync_block();
        self.take(cx)
    }
}

impl Relay<usize> {
    /// The count of the launches before this one, or `None` if the last of them did not run.
    #[inline(always)]
    pub fn seed<M: Machine>(&self, cx: &PassThread<M>) -> Option<usize> {
        let count = if const { M::LANES == 1 } {
            self.tiles.seed_alone(cx)?.get(cx, &AddCounts)
        } else {
            self.tiles.seed(cx)?.value
        };
        Some(count.unwrap_or(0))
    }

    /// Waits for the count up to the end of an earlier group of a GPU's launch.
    #[inline(always)]
    pub fn after<M: Machine>(&self, cx: &PassThread<M>, group: u32) -> usize {
        self.tiles.wait_for_total(cx, group).unwrap_or(0)
    }

    /// Like `resolve`, but a GPU's tile that counts nothing does not wait, and has no prefix to take, unless it `insists`.
    #[inline(always)]
    pub fn resolve_unless_empty<M: Machine>(&self, cx: &PassThread<M>, insists: bool) {
        if cx.m.warp() == self.resolver as usize {
            self.look_back(cx, &AddCounts, |count| count != Some(0) || insists || M::LANES == 1);
        }
    }
}
