//! The totals of columns.

use super::{Bands, Lone, Operand, WithoutRow, by_rows::InRow, narrow::Narrow, wide::Wide};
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
use core::marker::PhantomData;

/// The total of each column of each band, as a row-major matrix. The pass must let it pick the tile.
#[derive(Clone, Copy)]
pub struct BandTotals<I: Source, T, F, Op> {
    input: I,
    bands: Bands,
    operand: PhantomData<F>,
    op: Op,
    room: Region<I::Item>,
    /// Where a CPU keeps the totals of a strip.
    strip: Region<T>,
}

impl<I: Source, T, F, Op> crate::sealed::Sealed for BandTotals<I, T, F, Op> {}

impl<I: Source<Item: Copy>, T: Copy, F: Operand<I::Item, Total = T>, Op: Operator<T>> BandTotals<I, T, F, Op> {
    /// # Safety
    /// The bands were made for this source and `T`, and for the device that runs it.
    pub unsafe fn new(input: I, bands: Bands, op: Op) -> Self {
        Self { input, bands, operand: PhantomData, op, room: Region::UNPLACED, strip: Region::UNPLACED }
    }

    /// Gives the drain the totals of a span of any length, such as a consumer picks.
    ///
    /// # Safety
    /// As for [`Feed::push`]. The bands are not narrow, and there is just one if they are `SHALLOW`.
    #[inline(always)]
    unsafe fn push_any_span<M: Machine, const SHALLOW: bool>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) {
        if const { M::LANES == 1 } {
            // SAFETY: the caller's promise.
            unsafe { self.push_strips(cx, drain) };
        } else {
            let mut start = cx.start;
            while start < cx.end {
                // SAFETY: the caller's promise.
                unsafe { self.push_wide::<M, SHALLOW>(cx, start, drain) };
                start += Wide::<I, T, SHALLOW>::COLUMNS * M::LANES;
                M::keep_rolled();
            }
        }
    }

    /// # Safety
    /// As for [`Feed::push`].
    #[inline(always)]
    unsafe fn push_narrow<M: Machine>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) {
        let (mut walk, mut total) = (Narrow::<I>::new(cx.m, &self.bands, cx.start..cx.end, self.room), None);
        // SAFETY: the caller's promise, and a barrier follows each use of the room.
        while unsafe { walk.read(cx, &self.input) } {
            if const { Narrow::<I>::DEALS } {
                cx.m.sync_warp();
            }
            // SAFETY: the haul was read.
            let haul = unsafe { walk.total(cx, F::of, &self.op) };
            total = cx.join(&self.op, total, haul.filter(|_| walk.is_last_group()));
            walk.advance();
            M::keep_rolled();
        }
        if !cx.stopped() {
            drain.accept(cx, Run::single(walk.place, total));
        }
    }

    /// # Safety
    /// As for [`Feed::push`], and the units from `start` on are this warp's.
    #[inline(always)]
    unsafe fn push_wide<M: Machine, const SHALLOW: bool>(
        &self,
        cx: &PassThread<M>,
        start: usize,
        drain: &mut impl Drain<T>,
    ) {
        let (mut walk, mut totals) = (Wide::new(cx.m, &self.bands, start..cx.end), [None; MOST_COLUMNS]);
        // SAFETY: the caller's promise.
        unsafe {
            self.add_hauls::<M, Wide<I, T, SHALLOW>, SHALLOW>(cx, &mut walk, &mut totals);
            if const { Wide::<I, T, SHALLOW>::ROUNDS > 1 } {
                self.add_hauls::<M, Lone, SHALLOW>(cx, &mut walk, &mut totals);
            }
        }
        unroll!(M, k < Wide::<I, T, SHALLOW>::COLUMNS, {
            if cx.stopped() {
                return;
            }
            drain.accept(cx, Run::single(Wide::<I, T, SHALLOW>::unit(cx.m, start, k), totals[k]));
        });
    }

    /// Joins all the hauls of one shape to the totals. Each makes its own total first, which keeps a float's digits.
    ///
    /// # Safety
    /// As for [`Wide::read`].
    #[inline(always)]
    unsafe fn add_hauls<M: Machine, S: Shape, const SHALLOW: bool>(
        &self,
        cx: &PassThread<M>,
        walk: &mut Wide<I, T, SHALLOW>,
        totals: &mut [Option<T>; MOST_COLUMNS],
    ) {
        let extend = |total: Option<T>, value| total.map_or(value, |total| self.op.call::<M>((total, value)));
        loop {
            let mut haul = None;
            // SAFETY: the caller's promise.
            let goes_on = unsafe {
                walk.read::<M, S>(
                    cx,
                    &self.input,
                    #[inline(always)]
                    |k, round, item| {
                        let value = F::of(walk.columns[k].row + round, item);
                        let value = if round == 0 { value } else { extend(haul, value) };
                        haul = Some(value);
                        if round + 1 == S::ROUNDS {
                            totals[k] = Some(extend(totals[k], value));
                        }
                    },
                )
            };
            if !goes_on {
                return;
            }
            walk.advance::<M, S>();
            M::keep_rolled();
        }
    }

    /// # Safety
    /// As for [`Feed::push`].
    #[inline(always)]
    unsafe fn push_strips<M: Machine>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) {
        let (totals, width) = (self.strip.mine(cx.m), self.bands.width.get());
        for strip in self.bands.strips(cx.start..cx.end) {
            let (left, len) = (strip.columns.start, strip.columns.len());
            // SAFETY: the strip lies in the source and is this thread's. It has a row, which fills the totals.
            cx.attempt(|| unsafe {
                let read = |row: usize, i| InRow::<false>::read::<M, I>(&self.input, row * width, left + i);
                for i in 0..len {
                    totals.add(i).write(F::of(strip.rows.start, read(strip.rows.start, i)?));
                }
                for row in strip.rows.start + 1..strip.rows.end {
                    for i in 0..len {
                        F::extend::<M>(&self.op, &mut *totals.add(i), row, read(row, i)?);
                    }
                }
                Ok(())
            });
            for i in 0..len {
                if cx.stopped() {
                    return;
                }
                // SAFETY: the attempt has filled it.
                drain.accept(cx, Run::single(strip.unit + i, Some(unsafe { totals.add(i).read() })));
            }
        }
    }
}

impl<I: Source<Item: Copy>, T: Copy, F: Operand<I::Item, Total = T>, Op: Operator<T>> Feed for BandTotals<I, T, F, Op> {
    type Item = T;
    const EXACT: bool = true;
    const PROFILE: Profile = Profile { largest: I::PROFILE.largest, ..Profile::NONE }.and(Slice::<T>::PROFILE);

    #[inline(always)]
    fn work(&self) -> usize {
        self.bands.units
    }

    fn bound(&self) -> usize {
        self.bands.columns()
    }

    fn arrange(&mut self, limits: &Limits, _: &Profile) -> Option<Tile> {
        Some(self.bands.tile(limits, self.bands.span))
    }

    fn reserve(&mut self, layout: &mut Layout) {
        assert!(self.bands.count() <= 1 && !self.bands.is_narrow() || layout.tile.span == self.bands.span);
        self.room = Narrow::<I>::place_room(layout, &self.bands);
        if layout.limits.lanes() == 1 {
            self.strip = Region::place(&mut layout.shared_bytes, 1, self.bands.span);
        }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { M::LANES == 1 } {
                self.push_strips(cx, &mut drain);
            } else if cx.m.agreed(self.bands.is_narrow()) {
                self.push_narrow(cx, &mut drain);
            } else {
                self.push_wide::<M, false>(cx, cx.start, &mut drain);
            }
        }
        drain.close(cx);
    }
}

/// The total of each column of a short matrix: the input, or else what first passes have left of it.
#[derive(Clone, Copy)]
pub struct ColumnTotals<I: Source<Item: Copy>, T: Copy, F, Op> {
    direct: BandTotals<I, T, F, Op>,
    stored: BandTotals<Slice<T>, T, WithoutRow, Op>,
}

impl<I: Source<Item: Copy>, T: Copy, F, Op> crate::sealed::Sealed for ColumnTotals<I, T, F, Op> {}

impl<I: Source<Item: Copy>, T: Copy, F, Op: Operator<T>> ColumnTotals<I, T, F, Op>
where
    F: Operand<I::Item, Total = T>,
{
    /// Takes the `stored` totals of the input's bands if there are any.
    ///
    /// # Safety
    /// The limits are those of the device that runs it. The matrix that it takes has at most a short band of rows.
    pub unsafe fn new(limits: &Limits, width: usize, input: I, stored: Slice<T>, op: Op) -> Self {
        // SAFETY: the bands are made for them.
        unsafe {
            Self {
                direct: BandTotals::new(input, Bands::one::<I, T>(limits, &input, width, true), op),
                stored: BandTotals::new(stored, Bands::one::<_, T>(limits, &stored, width, false), op),
            }
        }
    }

    #[inline(always)]
    fn is_direct(&self) -> bool {
        self.stored.bands.units == 0
    }
}

impl<I: Source<Item: Copy>, T: Copy, F, Op: Operator<T>> Feed for ColumnTotals<I, T, F, Op>
where
    F: Operand<I::Item, Total = T>,
{
    type Item = T;
    const EXACT: bool = true;
    const PROFILE: Profile = BandTotals::<I, T, F, Op>::PROFILE;

    #[inline(always)]
    fn work(&self) -> usize {
        self.direct.work()
    }

    fn bound(&self) -> usize {
        self.direct.bound()
    }

    fn arrange(&mut self, limits: &Limits, pass: &Profile) -> Option<Tile> {
        let tile = if self.is_direct() { self.direct.arrange(limits, pass) } else { self.stored.arrange(limits, pass) };
        // Any span of whole rounds will do, so a consumer with a cost for each tile keeps its own.
        tile.filter(|_| !pass.looks_back && !pass.bins)
    }

    fn reserve(&mut self, layout: &mut Layout) {
        if self.is_direct() { self.direct.reserve(layout) } else { self.stored.reserve(layout) }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        // SAFETY: the caller's promise, and each has one band.
        unsafe {
            if cx.m.agreed(self.is_direct()) {
                self.direct.push_any_span::<M, true>(cx, &mut drain);
            } else {
                self.stored.push_any_span::<M, false>(cx, &mut drain);
            }
        }
        drain.close(cx);
    }
}
