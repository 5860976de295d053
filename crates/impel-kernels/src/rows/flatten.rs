//! Holds whole rows on the chip while a chain makes their totals, and then hands their items on.

use super::{
    Places, RowStep,
    room::{Room, Sizes},
    steps::{Held, resume},
    strip::Strip,
};
use crate::{
    feed::Linear,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::Source,
    step::Stepped,
    tuning::{
        Limits, Profile, Tile,
        rows::{self, Tiling},
    },
};
use core::ops::Range;

/// The results of a chain, in order.
#[derive(Clone, Copy)]
pub struct Flatten<I, St, P> {
    source: I,
    chain: St,
    places: P,
    tiling: Tiling,
    room: Room,
}
crate::seal!([I, St, P] Flatten<I, St, P>);

impl<I: Source, St: RowStep<I::Item>, P: Places> Sizes for Flatten<I, St, P> {
    const SLOT: usize = rows::larger(St::SLOT, rows::slot::<St::Out>());
    const TOTAL: usize = St::TOTAL;
}

impl<I: Source, St: RowStep<I::Item>, P: Places> Flatten<I, St, P> {
    /// A chain that makes no totals is an ordinary step.
    const HOLDS: bool = St::SLOT > 0;

    /// # Safety
    /// The places are the source's and the chain's.
    pub unsafe fn new(source: I, chain: St, places: P) -> Self {
        Self { source, chain, places, tiling: Tiling::unarranged(source.len()), room: Room::UNPLACED }
    }

    /// Where a tile's items start that would start at `position`: at the head of that row, unless it is out of reach.
    /// Also tells whether a row is cut there.
    ///
    /// # Safety
    /// The memory of the places is still there.
    #[inline(always)]
    unsafe fn boundary<M: Machine>(&self, position: usize) -> (usize, bool) {
        if position >= self.places.len() || P::EVEN && self.tiling.reach > 0 {
            return (position.min(self.places.len()), false);
        }
        // SAFETY: the caller's promise, and it is an item.
        let column = unsafe { self.places.place::<M>(position) }.column;
        if column <= self.tiling.reach { (position - column, false) } else { (position, true) }
    }

    /// # Safety
    /// As for `push`, with the tile's items.
    #[inline(always)]
    unsafe fn row_by_row<M: Machine>(&self, cx: &PassThread<M>, tile: Held<I>, drain: &mut impl Drain<St::Out>) {
        let Range { mut start, end: limit } = tile.items;
        // SAFETY: the caller's promise. A chain that gives a total has filled the row's slots.
        unsafe {
            let mut column = if tile.is_cut.0 { self.places.place::<M>(start).column } else { 0 };
            while start < limit {
                let end = self.places.end::<M>(start, column, limit);
                let row = Held { items: start..end.min(limit), is_cut: (column > 0, end > limit), ..tile };
                let Some(total) = self.chain.hold_alone::<M, Self>(cx, &row, &self.room) else { return };
                for index in row.items {
                    let item = self.room.slot_alone::<Self, St::Held>(cx.m, index - start).read();
                    let Some(item) = cx.attempt(|| self.chain.finish::<M>(index, item, total)) else { return };
                    let mut run = Run::single(index, Some(item));
                    run.full = true;
                    drain.accept(cx, run);
                    if cx.stopped() {
                        return;
                    }
                }
                (start, column) = (end, 0);
            }
        }
    }
}

impl<I: Source, St: RowStep<I::Item>, P: Places> Feed for Flatten<I, St, P> {
    type Item = St::Out;
    const EXACT: bool = true;
    const PROFILE: Profile = {
        let plain = <Stepped<I, St> as Source>::PROFILE;
        // Launches that look back have whole groups of tiles, and so whole clusters.
        let held = Profile { looks_back: true, hauled: Self::SLOT, largest: Self::SLOT, ..Profile::NONE };
        let held = plain.and(held).and(Profile { largest: Self::TOTAL, ..Profile::NONE });
        if Self::HOLDS { held } else { plain }
    };

    #[inline(always)]
    fn work(&self) -> usize {
        self.tiling.work
    }

    fn bound(&self) -> usize {
        self.source.len()
    }

    fn arrange(&mut self, limits: &Limits, pass: &Profile) -> Option<Tile> {
        let needs = Room::needs::<Self>(&self.places);
        let (tile, tiling) = Self::HOLDS.then(|| limits.held_tile(pass, &needs))?;
        self.tiling = tiling;
        Some(tile)
    }

    fn reserve(&mut self, layout: &mut Layout) {
        if Self::HOLDS {
            self.room.reserve::<Self>(layout, &self.places);
            self.chain.reserve(layout, &self.tiling);
            layout.held_row = self.tiling.reach;
        }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<St::Out>) {
        // SAFETY: the caller's promise. The tiling gives each item to one warp, and has room for them.
        unsafe {
            if const { !Self::HOLDS } {
                return Linear(Stepped { input: self.source, step: self.chain }).push::<M, S>(cx, drain);
            }
            let (m, tiling) = (cx.m, &self.tiling);
            // The tiles of a cluster share one period.
            let earlier = if cx.header.first == 0 { 0 } else { tiling.period_work.divide(cx.header.first).0 };
            let (cluster, tile) = (tiling.cluster as u32, cx.tile());
            let period = earlier + (tile >> (cluster | 1).ilog2()) as usize;
            let offset =
                (((tile & (cluster - 1)) * m.warps() as u32 + m.warp() as u32) * cx.header.span as u32) as usize;
            let position = period * tiling.period;
            let (start, end) =
                (self.boundary::<M>(position), self.boundary::<M>(position.saturating_add(tiling.period)));
            let is_cut = (start.1, end.1 && start.0 < end.0);
            let tile = Held { source: &self.source, tiling, items: start.0..end.0, is_cut };
            if const { M::LANES == 1 } {
                self.row_by_row(cx, tile, &mut drain);
            } else {
                let base = start.0 - start.0 % Self::STRETCH + offset;
                let strip =
                    Strip::<Self>::new(m, self.room, &self.places, base, start.0..end.0.min(base + cx.header.span));
                self.chain.hold(cx, &tile, &strip);
                if !cx.stopped() {
                    cx.attempt(
                        #[inline(always)]
                        || resume(m, &self.chain, &strip, |_, item| item),
                    );
                }
                m.sync_warp();
                strip.drain::<M, S, St::Out>(cx, &mut drain);
            }
        }
        drain.close(cx);
    }
}
