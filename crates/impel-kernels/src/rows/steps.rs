//! The steps that know an item's row.
//!
//! Each can run on its own, by an item's position and with totals that first passes have stored. Before a
//! [`Flatten`](super::Flatten) they run on rows that a tile holds instead.

use super::{
    Places,
    meeting::{Ends, Meeting},
    pieces::{Cursor, Folding},
    room::{Room, Sizes},
    strip::Strip,
};
use crate::{
    fault::Fault,
    func::{Func, Operator},
    memory,
    pass::{Layout, PassThread},
    simt::Machine,
    source::{Slice, Source},
    step::{Step, Stepped},
    total,
    tuning::{
        STRETCH,
        rows::{self, Tiling},
    },
};
use core::{convert::Infallible, mem::MaybeUninit, ops::Range};

/// A chain of steps that keep every item.
pub trait RowStep<In>: Step<In> {
    /// The item that the last [`WithTotal`] takes.
    type Held: Copy;
    /// The total that it adds.
    type Total: Copy;
    /// Those that all add.
    type Totals: Copy;
    /// The largest slot of any such item, or 0 if there is no `WithTotal`. The methods then do nothing.
    const SLOT: usize;
    /// The largest of any total.
    const TOTAL: usize;

    /// The stored totals of the row that has an item.
    ///
    /// # Safety
    /// As for [`Step::apply`].
    unsafe fn stored_totals<M: Machine>(&self, index: usize) -> Self::Totals;

    /// [`Step::apply`], given those.
    ///
    /// # Safety
    /// As for that.
    unsafe fn apply_in_row<M: Machine>(&self, index: usize, item: In, totals: Self::Totals)
    -> Result<Self::Out, Fault>;

    /// Takes its share of the launch's memory.
    fn reserve(&mut self, _layout: &mut Layout, _tiling: &Tiling) {}

    /// Leaves the held items in the strip and their rows' totals with its pieces, unless the warp stops.
    ///
    /// # Safety
    /// Every thread of the launch calls it, after `reserve`, with its strip of the tile and as for `Strip::load`.
    #[inline(always)]
    unsafe fn hold<M: Machine, Z: Sizes>(
        &self,
        _cx: &PassThread<M>,
        _tile: &Held<impl Source<Item = In>>,
        _strip: &Strip<Z>,
    ) {
    }

    /// The same for a CPU, which holds one row or a part of it, and gets its total.
    ///
    /// # Safety
    /// The room is reserved, and the contract of [`Source::get`] holds for the items.
    #[inline(always)]
    unsafe fn hold_alone<M: Machine, Z: Sizes>(
        &self,
        _cx: &PassThread<M>,
        _row: &Held<impl Source<Item = In>>,
        _room: &Room,
    ) -> Option<Self::Total> {
        None
    }

    /// The rest of the chain, under a guard.
    ///
    /// # Safety
    /// As for [`Step::apply`].
    unsafe fn finish<M: Machine>(&self, index: usize, item: Self::Held, total: Self::Total)
    -> Result<Self::Out, Fault>;
}

/// The items that are held together.
pub struct Held<'a, I> {
    pub source: &'a I,
    pub tiling: &'a Tiling,
    pub items: Range<usize>,
    /// Whether its first row starts before it, and whether its last ends after it. Their totals are stored then.
    pub is_cut: (bool, bool),
}

/// Has `visit(position, starts a piece, item)` see this lane's results of a chain that [holds](RowStep::hold) the strip.
///
/// # Safety
/// It holds the strip. `visit` overwrites no total but those of earlier pieces.
#[inline(always)]
pub unsafe fn resume<M: Machine, Z: Sizes, In, St: RowStep<In>, B>(
    m: M,
    chain: &St,
    strip: &Strip<Z>,
    mut visit: impl FnMut(bool, St::Out) -> B,
) -> Result<(), Fault> {
    let (mut from, mut total) = (Cursor::<Z, St::Total>::new(m, strip), MaybeUninit::uninit());
    // SAFETY: the caller's promise, and the first item starts a piece.
    unsafe {
        strip.walk::<M, _, _, true>(
            m,
            #[inline(always)]
            |index, starts, item| {
                if starts {
                    from.advance();
                    total.write(memory::read_whole::<M, _>(from.get(m)));
                }
                Ok(visit(starts, chain.finish::<M>(index, item, total.assume_init())?))
            },
        )
    }
}

/// Starts a chain.
#[derive(Clone, Copy)]
pub struct Unchanged;
crate::seal!(Unchanged);

impl<In> Step<In> for Unchanged {
    type Out = In;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, item: In) -> Result<Option<In>, Fault> {
        Ok(Some(item))
    }
}

impl<In> RowStep<In> for Unchanged {
    type Held = Infallible;
    type Total = ();
    type Totals = ();
    const SLOT: usize = 0;
    const TOTAL: usize = rows::slot::<()>();

    #[inline(always)]
    unsafe fn stored_totals<M: Machine>(&self, _: usize) {}

    #[inline(always)]
    unsafe fn apply_in_row<M: Machine>(&self, _: usize, item: In, _: ()) -> Result<In, Fault> {
        Ok(item)
    }

    unsafe fn finish<M: Machine>(&self, _: usize, item: Infallible, _: ()) -> Result<In, Fault> {
        match item {}
    }
}

/// The result of a step that keeps every item.
///
/// # Safety
/// As for [`Step::apply`].
#[inline(always)]
pub unsafe fn kept<M: Machine, In, St: Step<In>>(step: &St, index: usize, item: In) -> Result<St::Out, Fault> {
    const { assert!(St::KEEPS_ALL) };
    // SAFETY: the caller's promise, and it never gives `None`.
    unsafe { Ok(step.apply::<M>(index, item)?.unwrap_unchecked()) }
}

/// A step that keeps every item, and then another.
#[derive(Clone, Copy)]
pub struct Then<A, B>(pub A, pub B);
crate::seal!([A, B] Then<A, B>);

impl<In, A: Step<In>, B: Step<A::Out>> Step<In> for Then<A, B> {
    type Out = B::Out;
    const KEEPS_ALL: bool = B::KEEPS_ALL;
    const VISITS: bool = A::VISITS || B::VISITS;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, index: usize, item: In) -> Result<Option<B::Out>, Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.1.apply::<M>(index, kept::<M, _, _>(&self.0, index, item)?) }
    }
}

impl<In, A: RowStep<In>, B: Step<A::Out>> RowStep<In> for Then<A, B> {
    type Held = A::Held;
    type Total = A::Total;
    type Totals = A::Totals;
    const SLOT: usize = A::SLOT;
    const TOTAL: usize = A::TOTAL;

    #[inline(always)]
    unsafe fn stored_totals<M: Machine>(&self, index: usize) -> A::Totals {
        // SAFETY: the caller's promise.
        unsafe { self.0.stored_totals::<M>(index) }
    }

    #[inline(always)]
    unsafe fn apply_in_row<M: Machine>(&self, index: usize, item: In, totals: A::Totals) -> Result<B::Out, Fault> {
        // SAFETY: the caller's promise.
        unsafe { kept::<M, _, _>(&self.1, index, self.0.apply_in_row::<M>(index, item, totals)?) }
    }

    fn reserve(&mut self, layout: &mut Layout, tiling: &Tiling) {
        self.0.reserve(layout, tiling);
    }

    #[inline(always)]
    unsafe fn hold<M: Machine, Z: Sizes>(
        &self,
        cx: &PassThread<M>,
        tile: &Held<impl Source<Item = In>>,
        strip: &Strip<Z>,
    ) {
        // SAFETY: the caller's promise.
        unsafe { self.0.hold(cx, tile, strip) }
    }

    #[inline(always)]
    unsafe fn hold_alone<M: Machine, Z: Sizes>(
        &self,
        cx: &PassThread<M>,
        row: &Held<impl Source<Item = In>>,
        room: &Room,
    ) -> Option<A::Total> {
        // SAFETY: the caller's promise.
        unsafe { self.0.hold_alone::<M, Z>(cx, row, room) }
    }

    #[inline(always)]
    unsafe fn finish<M: Machine>(&self, index: usize, item: A::Held, total: A::Total) -> Result<B::Out, Fault> {
        // SAFETY: the caller's promise.
        unsafe { kept::<M, _, _>(&self.1, index, self.0.finish::<M>(index, item, total)?) }
    }
}

/// Applies a step to the second member of a pair. With `HEADS`, it drops the pairs whose first is false.
#[derive(Clone, Copy)]
pub struct OnSecond<St, const HEADS: bool>(pub St);
crate::seal!([St, const HEADS: bool] OnSecond<St, HEADS>);

impl<In, St: Step<In>, const HEADS: bool> Step<(bool, In)> for OnSecond<St, HEADS> {
    type Out = (bool, St::Out);
    const KEEPS_ALL: bool = !HEADS;
    const VISITS: bool = St::VISITS;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, index: usize, (starts, item): (bool, In)) -> Result<Option<Self::Out>, Fault> {
        // SAFETY: the caller's promise.
        Ok(if starts || !HEADS { Some((starts, unsafe { kept::<M, _, _>(&self.0, index, item) }?)) } else { None })
    }
}

/// Pairs each item with its position in its row.
#[derive(Clone, Copy)]
pub struct Column<P>(P);
crate::seal!([P] Column<P>);

impl<P> Column<P> {
    /// # Safety
    /// It is applied only to the items of these places, by their positions.
    pub unsafe fn new(places: P) -> Self {
        Self(places)
    }
}

impl<In, P: Places> Step<In> for Column<P> {
    type Out = (usize, In);
    const NUMBERS_COLUMNS: bool = true;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, index: usize, item: In) -> Result<Option<(usize, In)>, Fault> {
        // SAFETY: the promises of the caller and of `new`.
        Ok(Some((unsafe { self.0.place::<M>(index) }.column, item)))
    }
}

/// Pairs each result of a chain with the total of `f` over its row.
#[derive(Clone, Copy)]
pub struct WithTotal<St, F, Op, P, U: Copy> {
    chain: St,
    f: F,
    op: Op,
    places: P,
    stored: Slice<U>,
    meeting: Meeting<U>,
}
crate::seal!([St, F, Op, P, U: Copy] WithTotal<St, F, Op, P, U>);

impl<St, F, Op, P: Places, U: Copy> WithTotal<St, F, Op, P, U> {
    /// # Safety
    /// As for [`Column::new`]. By then each row's total is stored, unless no row is longer than the pass's `held_row`.
    pub unsafe fn new(chain: St, f: F, op: Op, places: P, stored: Slice<U>) -> Self {
        Self { chain, f, op, places, stored, meeting: Meeting::UNPLACED }
    }

    /// # Safety
    /// There is such an item, and the totals are stored.
    #[inline(always)]
    unsafe fn stored<M: Machine>(&self, index: usize) -> U {
        // SAFETY: the caller's promise.
        unsafe { memory::read::<M, U>(self.stored.at::<M>(self.places.place::<M>(index).row)) }
    }
}

impl<In, St: Step<In>, F: Copy, Op: Copy, P: Places, U: Copy> Step<In> for WithTotal<St, F, Op, P, U> {
    type Out = (St::Out, U);
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, index: usize, item: In) -> Result<Option<Self::Out>, Fault> {
        // SAFETY: the promises of the caller and of `new`.
        unsafe { Ok(Some((kept::<M, _, _>(&self.chain, index, item)?, self.stored::<M>(index)))) }
    }
}

impl<In, T: Copy, St, F, Op, P: Places, U: Copy> RowStep<In> for WithTotal<St, F, Op, P, U>
where
    St: RowStep<In, Out = T>,
    F: Func<(T,), Output = U>,
    Op: Operator<U>,
{
    type Held = T;
    type Total = U;
    type Totals = (St::Totals, U);
    const SLOT: usize = rows::larger(St::SLOT, rows::slot::<T>());
    const TOTAL: usize = rows::larger(St::TOTAL, rows::slot::<U>());

    #[inline(always)]
    unsafe fn stored_totals<M: Machine>(&self, index: usize) -> Self::Totals {
        // SAFETY: the promises of the caller and of `new`.
        unsafe { (self.chain.stored_totals::<M>(index), self.stored::<M>(index)) }
    }

    #[inline(always)]
    unsafe fn apply_in_row<M: Machine>(&self, index: usize, item: In, totals: Self::Totals) -> Result<(T, U), Fault> {
        // SAFETY: the caller's promise.
        Ok((unsafe { self.chain.apply_in_row::<M>(index, item, totals.0) }?, totals.1))
    }

    fn reserve(&mut self, layout: &mut Layout, tiling: &Tiling) {
        self.chain.reserve(layout, tiling);
        self.meeting.reserve(layout, tiling);
    }

    #[inline(always)]
    unsafe fn hold<M: Machine, Z: Sizes>(
        &self,
        cx: &PassThread<M>,
        tile: &Held<impl Source<Item = In>>,
        strip: &Strip<Z>,
    ) {
        let (m, mut folding) = (cx.m, Folding::new(cx.m, strip));
        // SAFETY: the caller's promise. The strip holds what the step before has left there, unless the warp has stopped.
        unsafe {
            if const { St::SLOT == 0 } {
                strip.load(cx, &Stepped { input: *tile.source, step: self.chain });
            } else {
                self.chain.hold(cx, tile, strip);
            }
            if !cx.stopped() {
                cx.attempt(
                    #[inline(always)]
                    || {
                        let mut fold = always(
                            #[inline(always)]
                            |starts, item: T| {
                                folding.push(m, &self.op, starts, self.f.call::<M>((item,)));
                                item
                            },
                        );
                        if const { St::SLOT == 0 } {
                            strip.walk::<M, T, T, false>(
                                m,
                                #[inline(always)]
                                |_, starts, item| Ok(fold(starts, item)),
                            )?;
                        } else {
                            resume(m, &self.chain, strip, fold)?;
                        }
                        folding.close(m);
                        Ok(())
                    },
                );
            }
            self.meeting.complete(
                cx,
                &self.op,
                strip,
                tile.tiling,
                #[inline(always)]
                || Ends {
                    lead: if tile.is_cut.0 { Some(self.stored::<M>(tile.items.start)) } else { None },
                    tail: if tile.is_cut.1 { Some(self.stored::<M>(tile.items.end - 1)) } else { None },
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn hold_alone<M: Machine, Z: Sizes>(
        &self,
        cx: &PassThread<M>,
        row: &Held<impl Source<Item = In>>,
        room: &Room,
    ) -> Option<U> {
        // SAFETY: the caller's promise. Each slot holds what the step before has left there, if that gave a total.
        unsafe {
            let earlier =
                if const { St::SLOT == 0 } { None } else { Some(self.chain.hold_alone::<M, Z>(cx, row, room)?) };
            let operand = |index| {
                let slot = room.slot_alone::<Z, T>(cx.m, index - row.items.start);
                let item = if const { St::SLOT == 0 } {
                    kept::<M, _, _>(&self.chain, index, row.source.read::<M>(index)?)?
                } else {
                    self.chain.finish::<M>(index, slot.cast::<St::Held>().read(), earlier.unwrap_unchecked())?
                };
                slot.write(item);
                Ok(self.f.call::<M>((item,)))
            };
            let mut total = None;
            for first in row.items.clone().step_by(STRETCH * STRETCH) {
                let part = total::of_range(cx, &self.op, first..row.items.end.min(first + STRETCH * STRETCH), operand)?;
                total = cx.join(&self.op, total, Some(part));
            }
            if row.is_cut == (false, false) { total } else { Some(self.stored::<M>(row.items.start)) }
        }
    }

    #[inline(always)]
    unsafe fn finish<M: Machine>(&self, _: usize, item: T, total: U) -> Result<(T, U), Fault> {
        Ok((item, total))
    }
}

/// Lets a closure in a `let` have an attribute.
#[inline(always)]
fn always<F>(closure: F) -> F {
    closure
}
