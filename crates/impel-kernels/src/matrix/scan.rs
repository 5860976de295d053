//! The running totals of columns.

use super::{Bands, Lone, by_rows::InRow, clear, narrow::Narrow, wide::Wide};
use crate::{
    func::Operator,
    memory::Region,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::{Slice, Source},
    tuning::{
        Limits, Profile, Tile,
        matrix::{MOST_COLUMNS, MOST_LOADS},
    },
    unroll,
    warp::{self, From},
};
use core::{mem::MaybeUninit, ops::Range};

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
        let span_bits = (bands.span * bands.rows.div_ceil(bands.abreast.max(1))).next_power_of_two().ilog2() as usize;
        Self { input, bands, ends, init, op, span_bits, work: bands.warps() << span_bits, room: Region::UNPLACED }
    }

    /// What it yields for an item, from the running values on both sides of it.
    #[inline(always)]
    fn result(before: Option<T>, after: T) -> T {
        if EXCLUSIVE { before.unwrap_or(after) } else { after }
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
    unsafe fn push_narrow<M: Machine>(&self, cx: &PassThread<M>, units: Range<usize>, drain: &mut impl Drain<T>) {
        let mut walk = Narrow::<I>::new(cx.m, &self.bands, units, self.room);
        // SAFETY: the column is there if it has rows.
        let mut carry = if walk.has_rows() { unsafe { self.above(cx, walk.place) } } else { None };
        // SAFETY: the caller's promise. A lane has last used the very slots of the room that it now fills.
        while unsafe { walk.read(cx, &self.input) } {
            // SAFETY: the haul was read.
            let haul = unsafe { walk.total(cx, |_, item| item, &self.op) }.filter(|_| walk.is_in_group());
            let mut running = walk.hand_on(cx.m, cx.join(&self.op, carry, haul), &mut carry);
            // The shuffle changes nothing, but keeps the compiler from holding each test of `total` in a register.
            let held = warp::shuffle(cx.m, walk.held(), From::Lane(cx.m.lane() as u32));
            unroll!(M, k < Narrow::<I>::ROWS, {
                if (k as i32) < held {
                    // SAFETY: the lane holds the item, and any that it has before.
                    let (item, before) = unsafe {
                        (walk.items[k].assume_init(), if k > 0 { Some(running.unwrap_unchecked()) } else { running })
                    };
                    let after = before.map_or(item, |before| cx.apply(&self.op, before, item));
                    walk.items[k].write(Self::result(before, after));
                    running = Some(after);
                }
            });
            // SAFETY: the haul was read.
            unsafe { walk.collect(cx.m) };
            let loaded = walk.loaded(cx.m);
            unroll!(M, k < Narrow::<I>::ROWS, {
                // SAFETY: the lane has a result for each item that it has loaded.
                let result = loaded.has::<M>(k).then(|| unsafe { walk.items[k].assume_init() });
                drain.accept(cx, Run::single(loaded.position::<M>(k), result));
            });
            walk.advance();
            M::keep_rolled();
        }
    }

    /// # Safety
    /// As for `push_narrow`.
    #[inline(always)]
    unsafe fn push_wide<M: Machine>(&self, cx: &PassThread<M>, units: Range<usize>, drain: &mut impl Drain<T>) {
        let (mut walk, mut carries) =
            (Wide::<I, T, false>::new(cx.m, &self.bands, units.clone()), [None; MOST_COLUMNS]);
        // SAFETY: the caller's promise, and a column is there if it has rows.
        unsafe {
            unroll!(M, k < Wide::<I, T, false>::COLUMNS, {
                if walk.columns[k].left > 0 {
                    carries[k] = self.above(cx, Wide::<I, T, false>::unit(cx.m, units.start, k));
                }
            });
            self.push_hauls::<M, Wide<I, T, false>>(cx, &mut walk, &mut carries, drain);
            if const { Wide::<I, T, false>::ROUNDS > 1 } {
                self.push_hauls::<M, Lone>(cx, &mut walk, &mut carries, drain);
            }
        }
    }

    /// Scans all the hauls of one shape.
    ///
    /// # Safety
    /// As for [`Wide::read`].
    #[inline(always)]
    unsafe fn push_hauls<M: Machine, S: Shape>(
        &self,
        cx: &PassThread<M>,
        walk: &mut Wide<I, T, false>,
        carries: &mut [Option<T>; MOST_COLUMNS],
        drain: &mut impl Drain<T>,
    ) {
        let columns = Wide::<I, T, false>::COLUMNS;
        // All warps count alike, since they meet after each haul. That keeps the stores to a line that they share together.
        let most_rows =
            if S::ROUNDS == Wide::<I, T, false>::ROUNDS { self.bands.rows } else { Wide::<I, T, false>::ROUNDS - 1 };
        for _ in 0..most_rows / S::ROUNDS {
            cx.m.sync_block();
            let mut results = [MaybeUninit::uninit(); MOST_LOADS];
            clear(cx.m, &mut results, S::ROUNDS * columns);
            // SAFETY: the caller's promise.
            let goes_on = unsafe {
                walk.read::<M, S>(
                    cx,
                    &self.input,
                    #[inline(always)]
                    |k, round, item| {
                        let after = carries[k].map_or(item, |before| self.op.call::<M>((before, item)));
                        results[round * columns + k].write(Self::result(carries[k].replace(after), after));
                    },
                )
            };
            if !goes_on {
                continue;
            }
            unroll!(M, slot < S::ROUNDS * columns, {
                let (round, k) = (slot / columns, slot % columns);
                // SAFETY: a column that has taken part has a result in each round.
                let result = walk.takes::<S>(k).then(|| unsafe { results[slot].assume_init() });
                drain.accept(cx, Run::single(walk.columns[k].position + round * walk.width, result));
            });
            walk.advance::<M, S>();
            M::keep_rolled();
        }
    }

    /// # Safety
    /// As for `push_narrow`.
    #[inline(always)]
    unsafe fn push_strips<M: Machine>(&self, cx: &PassThread<M>, units: Range<usize>, drain: &mut impl Drain<T>) {
        let running = self.room.mine(cx.m);
        for strip in self.bands.strips(units) {
            let (left, len, mut rows) = (strip.columns.start, strip.columns.len(), strip.rows);
            let start_of = |row: usize| row * self.bands.width.get();
            // SAFETY: it is called only for the strip, which lies in the source and is this thread's.
            let read = |start, i| unsafe { InRow::<false>::read::<M, I>(&self.input, start, left + i) };
            // Without a value above it, the first row is its own total.
            let top = if !EXCLUSIVE && rows.start == 0 { rows.next() } else { None };
            for i in 0..len {
                // SAFETY: the band has these columns, and the room holds a row of them.
                unsafe {
                    let value = match top {
                        Some(row) => cx.attempt(|| read(start_of(row), i)),
                        None => self.above(cx, strip.unit + i),
                    };
                    let Some(value) = value.filter(|_| !cx.stopped()) else { return };
                    running.add(i).write(value);
                    if let Some(row) = top {
                        drain.accept(cx, Run::single(start_of(row) + left + i, Some(value)));
                    }
                }
            }
            for start in rows.map(start_of) {
                for i in 0..len {
                    // SAFETY: as above, and the room is filled.
                    unsafe {
                        let before = running.add(i).read();
                        let after = cx.attempt(|| Ok(self.op.call::<M>((before, read(start, i)?))));
                        let Some(after) = after.filter(|_| !cx.stopped()) else { return };
                        running.add(i).write(after);
                        drain.accept(cx, Run::single(start + left + i, Some(Self::result(Some(before), after))));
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
            _ => Narrow::<I>::place_room(layout, &self.bands),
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
                self.push_narrow(cx, units, &mut drain);
            } else {
                self.push_wide(cx, units, &mut drain);
            }
        }
        drain.close(cx);
    }
}
