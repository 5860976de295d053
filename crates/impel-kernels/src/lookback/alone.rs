//! The look-back of a CPU, whose few tiles in flight need no groups. Each slot holds a [`Total`] of tiles.

use super::{Carry, slot, tiles::TileSlots};
use crate::{func::Operator, pass::PassThread, simt::Machine, total::Total};

impl<T: Copy> TileSlots<T> {
    /// A slot has cache lines of its own. The two seeds come first, then for each tile its own summary and the total up to its end.
    pub(super) const LONE_BYTES: usize = slot::bytes::<Total<T>>().next_multiple_of(64);

    #[inline(always)]
    fn lone_slot<M: Machine>(&self, cx: &PassThread<M>, index: u32) -> *mut u64 {
        self.address(cx, self.seeds + index as usize * Self::LONE_BYTES)
    }

    #[inline(always)]
    fn peek_alone<M: Machine>(&self, cx: &PassThread<M>, index: u32, epoch: u32) -> Option<Carry<Total<T>>> {
        // SAFETY: `reserve` made room for the slot, which is cleared before the pass and posted once in an epoch.
        unsafe { slot::peek_whole(self.lone_slot(cx, index), epoch) }
    }

    #[inline(always)]
    fn post_alone<M: Machine>(&self, cx: &PassThread<M>, index: u32, total: Total<T>, closed: bool) {
        // SAFETY: as in `peek_alone`.
        unsafe { slot::post_whole(self.lone_slot(cx, index), cx.header.epoch, Carry { value: Some(total), closed }) }
    }

    #[inline(always)]
    fn wait_for_summary<M: Machine>(&self, cx: &PassThread<M>, op: &impl Operator<T>, tile: u32) -> Carry<T> {
        loop {
            match self.peek_alone(cx, 2 + 2 * tile, cx.header.epoch) {
                Some(Carry { value, closed }) => return Carry { value: value.and_then(|own| own.get(cx, op)), closed },
                None => cx.m.sleep(cx.header.poll),
            }
        }
    }

    /// The total of the launches before this one, or `None` if the last of them did not run.
    #[inline(always)]
    pub(super) fn seed_alone<M: Machine>(&self, cx: &PassThread<M>) -> Option<Total<T>> {
        let epoch = cx.header.epoch - 1;
        if cx.header.continues { self.peek_alone(cx, epoch % 2, epoch)?.value } else { Some(Total::EMPTY) }
    }

    /// The running values before and after the tile, unless it has no need to look back.
    ///
    /// Summaries are joined left to right from the nearest total that is ready: whichever that is, the float bits are the same.
    #[inline(always)]
    pub(super) fn tile_by_tile<M: Machine>(
        &self,
        cx: &PassThread<M>,
        op: &impl Operator<T>,
        summary: Carry<T>,
        wants_prefix: bool,
    ) -> Option<(Option<T>, Option<T>)> {
        let (tile, is_last) = (cx.tile(), cx.is_last_tile());
        self.post_alone(cx, 2 + 2 * tile, Total::of(summary.value), summary.closed);
        if !wants_prefix && !is_last {
            return None;
        }
        let then = |before: Total<T>, next: Carry<T>| {
            let mut after = if next.closed { Total::of(next.value) } else { before };
            after.push(cx, op, next.value.filter(|_| !next.closed));
            after
        };
        let mut first = tile;
        let mut before = loop {
            let Some(earlier) = first.checked_sub(1) else { break self.seed_alone(cx).unwrap_or(Total::EMPTY) };
            let own = self.wait_for_summary(cx, op, earlier);
            let total = self.peek_alone(cx, 3 + 2 * earlier, cx.header.epoch).and_then(|total| total.value);
            if let Some(total) = total.or(own.closed.then_some(Total::of(own.value))) {
                break total;
            }
            first = earlier;
        };
        for earlier in first..tile {
            before = then(before, self.wait_for_summary(cx, op, earlier));
        }
        let after = then(before, summary);
        self.post_alone(cx, 3 + 2 * tile, after, true);
        if is_last {
            self.post_alone(cx, cx.header.epoch % 2, after, true);
        }
        Some((before.get(cx, op), if is_last { after.get(cx, op) } else { None }))
    }
}
