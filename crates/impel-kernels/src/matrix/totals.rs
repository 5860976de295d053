//! The totals of columns.

use super::{
    Bands,
    walk::{Walk, place_room},
};
use crate::{
    func::{Func, Operator},
    memory::Region,
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::{Slice, Source},
    tuning::{Limits, Profile, Tile, matrix::MOST_COLUMNS},
    unroll,
};

/// The total of each column of each band, as a row-major matrix.
///
/// `operand` makes what the operator joins from a row's number and an item. It is impel's own, and runs unguarded.
#[derive(Clone, Copy)]
pub struct BandTotals<I: Source, T, F, Op> {
    input: I,
    bands: Bands,
    operand: F,
    op: Op,
    room: Region<I::Item>,
    /// Where a CPU keeps the totals of a strip.
    strip: Region<T>,
}

impl<I: Source, T, F, Op> crate::sealed::Sealed for BandTotals<I, T, F, Op> {}

impl<I: Source<Item: Copy>, T: Copy, F: Func<(usize, I::Item), Output = T>, Op: Operator<T>> BandTotals<I, T, F, Op> {
    /// # Safety
    /// The bands were made for this source and `T`, and for the device that runs it.
    pub unsafe fn new(input: I, bands: Bands, operand: F, op: Op) -> Self {
        Self { input, bands, operand, op, room: Region::UNPLACED, strip: Region::UNPLACED }
    }

    /// Gives the drain the totals of this warp's span.
    ///
    /// # Safety
    /// As for [`Feed::push`], and `ONE_BAND` says how the bands were made.
    #[inline(always)]
    unsafe fn push_span<M: Machine, const ONE_BAND: bool>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { M::LANES == 1 } {
                self.push_strips(cx, drain);
            } else if const { ONE_BAND } {
                self.walk::<M, false, true>(cx, drain);
            } else if cx.m.agreed(self.bands.is_narrow()) {
                self.walk::<M, true, false>(cx, drain);
            } else {
                self.walk::<M, false, false>(cx, drain);
            }
        }
    }

    /// # Safety
    /// As for `push_span`.
    #[inline(always)]
    unsafe fn walk<M: Machine, const NARROW: bool, const ONE_BAND: bool>(
        &self,
        cx: &PassThread<M>,
        drain: &mut impl Drain<T>,
    ) {
        let (columns, mut start) = (Walk::<I, T, NARROW, ONE_BAND>::COLUMNS, cx.start);
        while start < cx.end {
            let mut walk = Walk::<I, T, NARROW, ONE_BAND>::new(cx.m, &self.bands, start..cx.end);
            let mut totals = [None; MOST_COLUMNS];
            // SAFETY: the caller's promise, and a barrier follows each use of the room.
            while walk.goes_on(cx) && unsafe { walk.load(cx, &self.input, self.room.mine(cx.m)) } {
                if const { Walk::<I, T, NARROW, ONE_BAND>::DEALS } {
                    cx.m.sync_warp();
                }
                unroll!(M, k < columns, {
                    // SAFETY: the haul is loaded.
                    let haul = unsafe { walk.total(cx, k, &self.operand, &self.op) };
                    totals[k] = cx.join(&self.op, totals[k], haul.filter(|_| walk.is_last_group()));
                });
                walk.advance();
                M::keep_rolled();
            }
            unroll!(M, k < columns, {
                if cx.stopped() {
                    return;
                }
                drain.accept(cx, Run::single(walk.columns[k].place, totals[k]));
            });
            start += columns * M::LANES;
            M::keep_rolled();
        }
    }

    /// # Safety
    /// As for `push_span`.
    #[inline(always)]
    unsafe fn push_strips<M: Machine>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) {
        let (totals, width) = (self.strip.mine(cx.m), self.bands.width.get());
        for strip in self.bands.strips(cx.start..cx.end) {
            let (left, len) = (strip.columns.start, strip.columns.len());
            // SAFETY: the strip lies in the source and is this thread's. It has a row, which fills the totals.
            cx.attempt(|| unsafe {
                let operand = |row, i| Ok(self.operand.call::<M>((row, self.input.read::<M>(row * width + left + i)?)));
                for i in 0..len {
                    totals.add(i).write(operand(strip.rows.start, i)?);
                }
                for row in strip.rows.start + 1..strip.rows.end {
                    for i in 0..len {
                        totals.add(i).write(self.op.call::<M>((totals.add(i).read(), operand(row, i)?)));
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

impl<I: Source<Item: Copy>, T: Copy, F: Func<(usize, I::Item), Output = T>, Op: Operator<T>> Feed
    for BandTotals<I, T, F, Op>
{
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

    fn arrange(&mut self, limits: &Limits, pass: &Profile) -> Option<Tile> {
        // Any span of whole rounds will do, so a consumer with a cost for each tile keeps its own.
        (!pass.looks_back && !pass.bins).then(|| self.bands.tile(limits, self.bands.span))
    }

    fn reserve(&mut self, layout: &mut Layout) {
        self.room = place_room::<I>(layout, &self.bands);
        if layout.limits.lanes() == 1 {
            self.strip = Region::place(&mut layout.shared_bytes, 1, self.bands.span);
        }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        // SAFETY: the caller's promise.
        unsafe { self.push_span::<M, false>(cx, &mut drain) };
        drain.close(cx);
    }
}

/// The total of each column of a short matrix: the input, or else what first passes have left of it.
#[derive(Clone, Copy)]
pub struct ColumnTotals<I: Source<Item: Copy>, T: Copy, F, G, Op> {
    direct: BandTotals<I, T, F, Op>,
    stored: BandTotals<Slice<T>, T, G, Op>,
}

impl<I: Source<Item: Copy>, T: Copy, F, G, Op> crate::sealed::Sealed for ColumnTotals<I, T, F, G, Op> {}

impl<I: Source<Item: Copy>, T: Copy, F, G, Op: Operator<T>> ColumnTotals<I, T, F, G, Op>
where
    F: Func<(usize, I::Item), Output = T>,
    G: Func<(usize, T), Output = T>,
{
    /// Takes the `stored` totals of the input's bands if there are any. Each source comes with its `operand`.
    ///
    /// # Safety
    /// The limits are those of the device that runs it. The matrix that it takes has at most a short band of rows.
    pub unsafe fn new(limits: &Limits, width: usize, input: (I, F), stored: (Slice<T>, G), op: Op) -> Self {
        // SAFETY: the bands are made for them.
        unsafe {
            Self {
                direct: BandTotals::new(input.0, Bands::one::<I, T>(limits, &input.0, width), input.1, op),
                stored: BandTotals::new(stored.0, Bands::one::<_, T>(limits, &stored.0, width), stored.1, op),
            }
        }
    }

    #[inline(always)]
    fn is_direct(&self) -> bool {
        self.stored.bands.units == 0
    }
}

impl<I: Source<Item: Copy>, T: Copy, F, G, Op: Operator<T>> Feed for ColumnTotals<I, T, F, G, Op>
where
    F: Func<(usize, I::Item), Output = T>,
    G: Func<(usize, T), Output = T>,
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
        if self.is_direct() { self.direct.arrange(limits, pass) } else { self.stored.arrange(limits, pass) }
    }

    fn reserve(&mut self, layout: &mut Layout) {
        if self.is_direct() { self.direct.reserve(layout) } else { self.stored.reserve(layout) }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        // SAFETY: the caller's promise, and each has one band.
        unsafe {
            if cx.m.agreed(self.is_direct()) {
                self.direct.push_span::<M, true>(cx, &mut drain);
            } else {
                self.stored.push_span::<M, true>(cx, &mut drain);
            }
        }
        drain.close(cx);
    }
}
