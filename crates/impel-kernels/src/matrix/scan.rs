//! The running totals of columns.

use super::{
    Bands,
    walk::{Walk, place_room},
};
use crate::{
    func::Operator,
    memory::Region,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::{Slice, Source},
    tuning::{Limits, Profile, Tile, matrix::MOST_COLUMNS},
    unroll,
};
use core::ops::Range;

/// Scans each band on from the total of those above it. The items keep their positions, but do not come in order: see
/// [`InOrder`](super::InOrder).
#[derive(Clone, Copy)]
pub struct ColumnScan<I, T, Op, const EXCLUSIVE: bool> {
    input: I,
    bands: Bands,
    /// For each band but the last, the totals of the columns down to its end.
    ends: Slice<T>,
    init: Option<T>,
    op: Op,
    /// A warp's work is 2 to this power, which is at least its items.
    span_bits: usize,
    work: usize,
    /// For the rows of a narrow matrix, or for the running totals of a CPU's strip.
    room: Region<T>,
}
crate::seal!([I, T, Op, const EXCLUSIVE: bool] ColumnScan<I, T, Op, EXCLUSIVE>);

impl<I: Source<Item = T>, T: Copy, Op: Operator<T>, const EXCLUSIVE: bool> ColumnScan<I, T, Op, EXCLUSIVE> {
    /// It has an `init` just if it is `EXCLUSIVE`.
    ///
    /// # Safety
    /// The bands were made for this source, and for the device that runs it. `ends` has a row for each but the last.
    pub unsafe fn new(input: I, bands: Bands, ends: Slice<T>, init: Option<T>, op: Op) -> Self {
        assert_eq!(init.is_some(), EXCLUSIVE);
        let span_bits = (bands.span * bands.rows.div_ceil(bands.abreast)).next_power_of_two().ilog2() as usize;
        Self { input, bands, ends, init, op, span_bits, work: bands.warps() << span_bits, room: Region::UNPLACED }
    }

    /// The running value above a column of a band.
    ///
    /// # Safety
    /// There is such a column.
    #[inline(always)]
    unsafe fn above<M: Machine>(&self, cx: &PassThread<M>, place: usize) -> Option<T> {
        // SAFETY: there is a row for each band that has one below it, and a slice finds no fault.
        let end = place.checked_sub(self.bands.width.get()).and_then(|at| unsafe { self.ends.read::<M>(at) }.ok());
        if EXCLUSIVE { cx.join(&self.op, self.init, end) } else { end }
    }

    /// # Safety
    /// As for [`Feed::push`], and the units are this warp's.
    #[inline(always)]
    unsafe fn walk<M: Machine, const NARROW: bool>(
        &self,
        cx: &PassThread<M>,
        units: Range<usize>,
        drain: &mut impl Drain<T>,
    ) {
        let (columns, rows) = (Walk::<I, T, NARROW, false>::COLUMNS, Walk::<I, T, NARROW, false>::ROWS);
        let (mut walk, room) = (Walk::<I, T, NARROW, false>::new(cx.m, &self.bands, units), self.room.mine(cx.m));
        let mut carries = [None; MOST_COLUMNS];
        unroll!(M, k < columns, {
            if walk.columns[k].rows > 0 {
                // SAFETY: the column has rows.
                carries[k] = unsafe { self.above(cx, walk.columns[k].place) };
            }
        });
        // SAFETY: the caller's promise. A lane last used the very slots of the room that it now fills.
        while walk.goes_on(cx) && unsafe { walk.load(cx, &self.input, room) } {
            unroll!(M, k < columns, {
                let mut running = carries[k];
                if const { NARROW } {
                    // SAFETY: the haul is loaded.
                    let haul = unsafe { walk.total(cx, k, &|_, item| item, &self.op) };
                    running = walk.hand_on(cx.m, cx.join(&self.op, running, haul), &mut carries[k]);
                }
                unroll!(M, row < rows, {
                    if walk.holds(row, k) {
                        let slot = &mut walk.items[row * columns + k];
                        // SAFETY: the lane holds the item, and the row above it if there is one.
                        let (item, before) = unsafe {
                            (slot.assume_init(), if row > 0 { Some(running.unwrap_unchecked()) } else { running })
                        };
                        let after = before.map_or(item, |before| cx.apply(&self.op, before, item));
                        slot.write(if EXCLUSIVE { before.unwrap_or(after) } else { after });
                        running = Some(after);
                    }
                });
                if const { !NARROW } {
                    carries[k] = running;
                }
            });
            if const { Walk::<I, T, NARROW, false>::DEALS } {
                // SAFETY: each lane puts its results where it took its items.
                unsafe {
                    walk.store::<M, true>(cx.m, room);
                    cx.m.sync_warp();
                    walk.fetch::<M, false>(cx.m, room);
                }
            }
            unroll!(M, slot < rows * columns, {
                let (row, k) = (slot / columns, slot % columns);
                // SAFETY: the lane has a result for each item that it has loaded.
                let result = walk.loads(row, k).then(|| unsafe { walk.items[slot].assume_init() });
                drain.accept(cx, Run::single(walk.position(row, k), result));
            });
            walk.advance();
            M::keep_rolled();
        }
    }

    /// # Safety
    /// As for `walk`.
    #[inline(always)]
    unsafe fn push_strips<M: Machine>(&self, cx: &PassThread<M>, units: Range<usize>, drain: &mut impl Drain<T>) {
        let running = self.room.mine(cx.m);
        for strip in self.bands.strips(units) {
            let (len, mut rows) = (strip.columns.len(), strip.rows);
            let first_of = |row: usize| row * self.bands.width.get() + strip.columns.start;
            // Without a value above it, the first row is its own total.
            let top = if !EXCLUSIVE && rows.start == 0 { rows.next() } else { None };
            for i in 0..len {
                // SAFETY: the strip lies in the source and is this thread's, and the room holds a row of it.
                unsafe {
                    let value = match top {
                        Some(row) => cx.attempt(|| self.input.read::<M>(first_of(row) + i)),
                        None => self.above(cx, strip.unit + i),
                    };
                    let Some(value) = value.filter(|_| !cx.stopped()) else { return };
                    running.add(i).write(value);
                    if let Some(row) = top {
                        drain.accept(cx, Run::single(first_of(row) + i, Some(value)));
                    }
                }
            }
            for first in rows.map(first_of) {
                for i in 0..len {
                    // SAFETY: as above, and the room is filled.
                    unsafe {
                        let before = running.add(i).read();
                        let after = cx.attempt(|| Ok(self.op.call::<M>((before, self.input.read::<M>(first + i)?))));
                        let Some(after) = after.filter(|_| !cx.stopped()) else { return };
                        running.add(i).write(after);
                        drain.accept(cx, Run::single(first + i, Some(if EXCLUSIVE { before } else { after })));
                    }
                }
            }
        }
    }
}

impl<I: Source<Item = T>, T: Copy, Op: Operator<T>, const EXCLUSIVE: bool> Feed for ColumnScan<I, T, Op, EXCLUSIVE> {
    type Item = T;
    const EXACT: bool = true;
    const PROFILE: Profile = Profile { largest: I::PROFILE.largest, ..Profile::NONE }.and(Slice::<T>::PROFILE);

    #[inline(always)]
    fn work(&self) -> usize {
        self.work
    }

    fn bound(&self) -> usize {
        self.input.len()
    }

    fn arrange(&mut self, limits: &Limits, _: &Profile) -> Option<Tile> {
        Some(self.bands.tile(limits, 1 << self.span_bits))
    }

    fn reserve(&mut self, layout: &mut Layout) {
        assert_eq!(layout.tile.span, 1 << self.span_bits);
        self.room = match layout.limits.lanes() {
            1 => Region::place(&mut layout.shared_bytes, 1, self.bands.span),
            _ => place_room::<I>(layout, &self.bands),
        };
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        let unit_of = |work: usize| self.bands.units.min((work >> self.span_bits) * self.bands.span);
        let units = unit_of(cx.start)..unit_of(cx.end);
        // SAFETY: the caller's promise, and the spans' units are apart.
        unsafe {
            if const { M::LANES == 1 } {
                self.push_strips(cx, units, &mut drain);
            } else if cx.m.agreed(self.bands.is_narrow()) {
                self.walk::<M, true>(cx, units, &mut drain);
            } else {
                self.walk::<M, false>(cx, units, &mut drain);
            }
        }
        drain.close(cx);
    }
}
