//! The step of `zip_total`, which makes the totals of held rows and looks up those of others.

use super::{
    Places, RowStep, alone,
    meeting::{Ends, Meeting},
    pieces::Folding,
    room::{Room, Sizes},
    steps::{Held, kept, resume},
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
    tuning::rows::{self, Tiling},
};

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
    /// As for [`Column::new`](super::Column::new). By then each row's total is stored, unless no row is longer than the
    /// pass's `held_row`.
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
    type Stored = (St::Stored, U);
    const SLOT: usize = rows::larger(St::SLOT, rows::slot::<T>());
    const TOTAL: usize = rows::larger(St::TOTAL, rows::slot::<U>());

    #[inline(always)]
    unsafe fn stored_totals<M: Machine>(&self, index: usize) -> Self::Stored {
        // SAFETY: the promises of the caller and of `new`.
        unsafe { (self.chain.stored_totals::<M>(index), self.stored::<M>(index)) }
    }

    #[inline(always)]
    unsafe fn apply_in_row<M: Machine>(&self, index: usize, item: In, totals: Self::Stored) -> Result<(T, U), Fault> {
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
            let total = alone::fold_apart(cx, &self.op, row.items.clone(), operand)?;
            Some(if row.is_cut == (false, false) { total } else { self.stored::<M>(row.items.start) })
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
