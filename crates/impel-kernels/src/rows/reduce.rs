//! Reduces rows. Spans are equal whatever the rows, and the look-back completes a row that began in an earlier one.
//!
//! Narrow rows are simpler: a strip has whole ones, and a lane takes one at a time. A CPU's span takes the whole of each row
//! that starts in it, unless they are few and long.

use super::{
    Places, alone, meeting,
    pieces::Folding,
    room::{Room, Sizes},
    steps::kept,
    strip::Strip,
};
use crate::{
    feed::{Late, close_segments},
    func::Operator,
    lookback::{Carry, Relay},
    memory,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::Source,
    step::Step,
    total,
    tuning::{Limits, Profile, Tile, rows},
    unroll,
    warp::{self, From},
};
use core::mem::MaybeUninit;

/// The total of each row. The step that makes its operands runs late, so that the strip holds the smaller items.
#[derive(Clone, Copy)]
pub struct ReduceRows<I, St, P, T, Op> {
    source: I,
    step: St,
    places: P,
    op: Op,
    /// If the rows turn out to be no longer than this, the pass does nothing, and does not close its drain.
    needless_within: usize,
    /// If not 0, spans have whole rows, and a GPU's strip has so many items.
    period: usize,
    relay: Relay<T>,
    room: Room,
}
crate::seal!([I, St, P, T, Op] ReduceRows<I, St, P, T, Op>);

impl<I: Source, St, P, T, Op> Sizes for ReduceRows<I, St, P, T, Op> {
    const SLOT: usize = rows::slot::<I::Item>();
    const TOTAL: usize = rows::slot::<T>();
    const NARROW: usize = rows::narrow(Self::STRETCH);
}

impl<I, St, P, T: Copy, Op> ReduceRows<I, St, P, T, Op> {
    /// # Safety
    /// The places are the source's. Unless they are even, the pass ends in a sink with room for their most rows.
    pub unsafe fn new(source: I, step: St, places: P, op: Op, needless_within: usize) -> Self {
        Self { source, step, places, op, needless_within, period: 0, relay: Relay::silent(), room: Room::UNPLACED }
    }
}

/// How far a warp has come.
struct Span<T> {
    /// The first row that is not yet handed on.
    row: usize,
    /// The total so far from the last head on.
    running: Carry<T>,
    /// The row that began before the span, if there is one.
    inherited: Option<usize>,
    /// In lane 0, the span's part of that, once it has ended.
    late: Option<T>,
}

impl<I: Source<Item: Copy>, St: Step<I::Item, Out = T>, P: Places, T: Copy, Op: Operator<T>> Feed
    for ReduceRows<I, St, P, T, Op>
{
    type Item = T;
    const EXACT: bool = P::EVEN;
    const PROFILE: Profile = I::PROFILE.and(Profile { looks_back: true, largest: size_of::<T>(), ..Profile::NONE });

    #[inline(always)]
    fn work(&self) -> usize {
        self.source.len()
    }

    fn bound(&self) -> usize {
        self.places.most_rows()
    }

    fn arrange(&mut self, limits: &Limits, pass: &Profile) -> Option<Tile> {
        let needs = Room::needs::<Self>(&self.places);
        let (tile, period) = limits.reducing_tile(pass, &needs);
        self.period = period;
        // Each tile of bins has a cost of its own, and a CPU's rows suit spans of any length.
        (limits.lanes() > 1 || !pass.bins).then_some(tile)
    }

    fn reserve(&mut self, layout: &mut Layout) {
        if layout.limits.lanes() > 1 || self.period == 0 {
            self.relay.reserve(layout);
        }
        layout.yields = layout.tile.span.div_ceil(self.places.width().unwrap_or(1)) + 1;
        if layout.limits.lanes() > 1 {
            self.room.reserve::<Self>(layout, &self.places);
        }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        let mut span = Span { row: 0, running: Carry::open(None), inherited: None, late: None };
        // SAFETY: the caller's promise, and the span lies within the places.
        unsafe {
            if !P::EVEN && cx.m.agreed(self.places.turn_out_within::<M>(self.needless_within)) {
                return;
            }
            if cx.start < cx.end {
                let place = self.places.place::<M>(cx.start);
                (span.row, span.inherited) = (place.row, (place.column > 0).then_some(place.row));
                if const { M::LANES == 1 } {
                    self.row_by_row(cx, &mut span, place.column, &mut drain);
                } else {
                    self.strip_by_strip(cx, &mut span, &mut drain);
                }
            }
        }
        if M::LANES == 1 && self.period > 0 {
            return drain.close(cx);
        }
        let late = span.inherited.filter(|&row| row < span.row).map(|index| Late { index, part: span.late });
        close_segments(cx, &self.op, &self.relay, span.running, (late, self.may_end_in_tile(cx)), drain);
    }
}

impl<I: Source<Item: Copy>, St: Step<I::Item, Out = T>, P: Places, T: Copy, Op: Operator<T>>
    ReduceRows<I, St, P, T, Op>
{
    /// # Safety
    /// As for `push`.
    #[inline(always)]
    unsafe fn strip_by_strip<M: Machine>(&self, cx: &PassThread<M>, span: &mut Span<T>, drain: &mut impl Drain<T>) {
        let (m, mut base, is_narrow) = (cx.m, cx.start, P::EVEN && cx.m.agreed(self.period > 0));
        while base < cx.end && !cx.stopped() {
            // SAFETY: the caller's promise. Spans are whole stretches, and the barrier in `load` comes between the last
            // strip's totals and this one's. The strip is loaded and then folded unless the warp stops.
            unsafe {
                let end = if is_narrow { cx.end.min(base + self.period) } else { cx.end };
                let strip = Strip::<Self>::new(m, self.room, &self.places, base, base..end);
                strip.load(cx, &self.source);
                if cx.stopped() {
                    return;
                }
                if is_narrow {
                    self.row_to_each_lane(cx, &strip, base, span, drain);
                    base = end;
                    continue;
                }
                let mut folding = Folding::new(m, &strip);
                cx.attempt(
                    #[inline(always)]
                    || {
                        strip.walk::<M, I::Item, (), false>(
                            m,
                            #[inline(always)]
                            |index, starts, item| {
                                folding.push(m, &self.op, starts, kept::<M, _, _>(&self.step, index, item)?);
                                Ok(())
                            },
                        )?;
                        folding.close(m);
                        Ok(())
                    },
                );
                if cx.stopped() {
                    return;
                }
                self.carry_on(cx, &strip, &mut span.running);
                m.sync_warp();
                self.hand_on(cx, &strip, span, drain);
                base = strip.end();
            }
            M::keep_rolled();
        }
    }

    /// Whether a row may end in this tile. Most tiles of long rows thus only post their totals.
    #[inline(always)]
    fn may_end_in_tile<M: Machine>(&self, cx: &PassThread<M>) -> bool {
        let tile_work = cx.m.warps() * cx.header.span;
        let start = cx.header.first + cx.tile() as usize * tile_work;
        // SAFETY: the tile's first item, and the one after its last, lie within the places.
        let row = |index| unsafe { self.places.place::<M>(index) }.row;
        !P::EVEN
            || M::LANES == 1
            || cx.m.agreed(self.places.len() - start <= tile_work || row(start) != row(start + tile_work))
    }

    /// Gives the drain the rows of a strip that starts at `base`, with a head.
    ///
    /// # Safety
    /// The strip is loaded with whole, even rows, and those before it are handed on.
    #[inline(always)]
    unsafe fn row_to_each_lane<M: Machine>(
        &self,
        cx: &PassThread<M>,
        strip: &Strip<Self>,
        base: usize,
        span: &mut Span<T>,
        drain: &mut impl Drain<T>,
    ) {
        let (m, width, len) = (cx.m, self.places.width().unwrap_or(1) as u32, (strip.end() - base) as u32);
        // SAFETY: the caller's promise, and each slot is in one lane's row.
        let operand = |slot| unsafe { kept::<M, _, _>(&self.step, base + slot as usize, strip.get(m, slot)) };
        let mut done = 0;
        while m.agreed(done < len) {
            let (first, mut run) = (done + m.lane() as u32 * width, Run::single(span.row + m.lane(), None));
            cx.attempt(
                #[inline(always)]
                || {
                    if first < len {
                        let mut total = operand(first)?;
                        for slot in first + 1..len.min(first + width) {
                            total = self.op.call::<M>((total, operand(slot)?));
                            M::keep_rolled();
                        }
                        run.set(0, Some(total));
                    }
                    Ok(())
                },
            );
            if cx.stopped() {
                return;
            }
            drain.accept(cx, run);
            (done, span.row) = (done + M::LANES as u32 * width, span.row + M::LANES);
            M::keep_rolled();
        }
        span.running.closed = true;
        m.sync_warp();
    }

    /// Adds to each lane's first piece the items of its row before it.
    ///
    /// # Safety
    /// The strip has the totals of its pieces.
    #[inline(always)]
    unsafe fn carry_on<M: Machine>(&self, cx: &PassThread<M>, strip: &Strip<Self>, running: &mut Carry<T>) {
        let m = cx.m;
        let (first, last) = (strip.total::<T>(m, m.lane(), 1), strip.total::<T>(m, m.lane(), strip.pieces()));
        let (filled, heads) = (m.ballot(strip.pieces() > 0), m.ballot(strip.heads != 0));
        // SAFETY: the caller's promise, and they are this lane's. The lanes with items come first, and there is one.
        unsafe {
            let mut tail = memory::read_whole::<M, MaybeUninit<T>>(last.cast());
            if let Some(running) = running.value.filter(|_| m.lane() == 0 && strip.heads == 0) {
                tail.write(cx.apply(&self.op, running, tail.assume_init()));
            }
            let tail = meeting::scan::<M, T, 32>(cx, &self.op, tail, heads | !filled);
            let before = warp::shuffle(m, tail, From::Below(1));
            if strip.continues()
                && let Some(before) = if m.lane() == 0 { running.value } else { Some(before.assume_init()) }
            {
                memory::write_whole::<M, T>(first, cx.apply(&self.op, before, memory::read_whole::<M, T>(first)));
            }
            let value = warp::shuffle(m, tail, From::Lane((filled | 1).ilog2())).assume_init();
            *running = Carry { value: Some(value), closed: running.closed | (heads != 0) };
        }
    }

    /// Gives the drain each row that ends in the strip. Its total is that of its last piece.
    ///
    /// # Safety
    /// The pieces are carried on, a warp barrier has passed since, and the rows that end before the strip are handed on.
    #[inline(always)]
    unsafe fn hand_on<M: Machine>(
        &self,
        cx: &PassThread<M>,
        strip: &Strip<Self>,
        span: &mut Span<T>,
        drain: &mut impl Drain<T>,
    ) {
        let (m, len) = (cx.m, self.places.len());
        // Rows count from the strip's first.
        // SAFETY: each position is an item's.
        let row_of = |index| (unsafe { self.places.place::<M>(index) }.row - span.row) as u32;
        let count = row_of(strip.end().min(len - 1)) + u32::from(strip.end() == len);
        let first_row = strip.first(m).map_or(u32::MAX, row_of);
        let mut done = 0;
        while m.agreed(done < count) {
            let row = done + m.lane() as u32;
            // The last lane that has a piece of it.
            let (mut lane, mut lanes_first) = (0, 0);
            unroll!(M, bit < M::LANES.ilog2() as usize, {
                let next = lane + (M::LANES as u32 >> (bit + 1));
                let first = warp::shuffle(m, first_row, From::Lane(next));
                if first <= row {
                    (lane, lanes_first) = (next, first);
                }
            });
            let mut total = None;
            if row < count {
                // SAFETY: the caller's promise, and that lane has a piece for each row from its first to this one.
                total =
                    Some(unsafe { memory::read_whole::<M, T>(strip.total(m, lane as usize, 1 + row - lanes_first)) });
            }
            if row == 0 && span.inherited == Some(span.row) {
                span.late = total.take();
            }
            drain.accept(cx, Run::single(span.row + row as usize, total));
            done += M::LANES as u32;
            M::keep_rolled();
        }
        span.row += count as usize;
    }

    /// A lone lane folds each row as a plain loop would.
    ///
    /// # Safety
    /// As for `push`, with the column of the span's first item.
    #[inline(always)]
    unsafe fn row_by_row<M: Machine>(
        &self,
        cx: &PassThread<M>,
        span: &mut Span<T>,
        mut column: usize,
        drain: &mut impl Drain<T>,
    ) {
        // SAFETY: the caller's promise, and each item is read once, by one span.
        let operand = |index| unsafe { kept::<M, _, _>(&self.step, index, self.source.read::<M>(index)?) };
        let (mut start, mut limit) = (cx.start, cx.end);
        if let Some(width) = self.places.width().filter(|_| self.period > 0) {
            limit = self.places.len();
            if column > 0 {
                (start, column, span.row) = (start + (width - column).min(limit - start), 0, span.row + 1);
            }
            // A shorter last row is left to the other loop, so that all folds of this one are alike.
            for _ in 0..cx.end.saturating_sub(start).div_ceil(width).min((limit - start) / width) {
                let Some(total) = total::of_range(cx, &self.op, start..start + width, operand) else { return };
                drain.accept(cx, Run::single(span.row, Some(total)));
                (start, span.row) = (start + width, span.row + 1);
            }
        }
        while start < cx.end && !cx.failed() {
            // SAFETY: the caller's promise, and it is an item.
            let end = unsafe { self.places.end::<M>(start, column, limit) };
            let total = alone::fold(cx, &self.op, start..end.min(limit), operand);
            span.running = Carry { value: total, closed: column == 0 };
            if end > limit {
                return;
            } else if column > 0 {
                span.late = total;
            } else {
                drain.accept(cx, Run::single(span.row, total));
            }
            (start, column, span.row) = (end, 0, span.row + 1);
        }
    }
}
