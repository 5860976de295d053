//! Reads a source through a chain whose totals are stored, and looks those up once for all of a haul that lies in one row.

use super::{Places, RowStep};
use crate::{
    fault::Fault,
    run::Shape,
    simt::Machine,
    source::{Source, Uninit},
    step::{self, Step, Stepped},
    tuning::Profile,
};
use core::mem::MaybeUninit;

/// The same items as a [`Stepped`] source.
#[derive(Clone, Copy)]
pub struct InRows<I, St, P> {
    stepped: Stepped<I, St>,
    places: P,
}
crate::seal!([I, St, P] InRows<I, St, P>);

impl<I, St, P> InRows<I, St, P> {
    /// # Safety
    /// The places are the source's and the chain's.
    pub unsafe fn new(source: I, chain: St, places: P) -> Self {
        Self { stepped: Stepped { input: source, step: chain }, places }
    }
}

/// What a lane has staged.
pub struct StagedRow<A, T> {
    input: A,
    /// Those of the haul's first item.
    totals: MaybeUninit<T>,
    /// How many of the haul's slots surely have the same.
    slots: u32,
}
crate::seal!([A, T] StagedRow<A, T>);

impl<A: Uninit, T> Uninit for StagedRow<A, T> {
    #[inline(always)]
    fn uninit() -> Self {
        Self { input: A::uninit(), totals: MaybeUninit::uninit(), slots: 0 }
    }
}

impl<I: Source, St: RowStep<I::Item>, P: Places> Source for InRows<I, St, P> {
    type Item = St::Out;
    type Staged = StagedRow<I::Staged, St::Stored>;
    const PROFILE: Profile = <Stepped<I, St> as Source>::PROFILE;

    #[inline(always)]
    fn len(&self) -> usize {
        self.stepped.input.len()
    }

    #[inline(always)]
    unsafe fn stage<M: Machine, S: Shape>(&self, staged: &mut Self::Staged, first: usize, stride: isize) {
        // SAFETY: the promises of the caller and of `new`, and `first` is an item if there are rounds.
        unsafe {
            self.stepped.input.stage::<M, S>(&mut staged.input, first, stride);
            if const { St::SLOT > 0 && S::ROUNDS > 0 && !S::PREFETCHES } && stride > 0 {
                staged.totals.write(self.stepped.step.stored_totals::<M>(first));
                let rounds = (self.places.sure_rest::<M>(first).checked_sub(S::WIDTH as u32))
                    .map_or(0, |rest| (rest as usize / stride as usize).min(S::ROUNDS) + 1);
                staged.slots = (rounds * S::WIDTH) as u32;
            }
        }
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(
        &self,
        staged: &Self::Staged,
        slot: usize,
        index: usize,
    ) -> Result<St::Out, Fault> {
        let Stepped { input, step } = &self.stepped;
        // SAFETY: the caller's promise, and the totals are staged if any slot has them.
        unsafe {
            let item = input.get::<M, S>(&staged.input, slot, index)?;
            let totals = match (slot as u32) < staged.slots {
                true => staged.totals.assume_init(),
                false => step.stored_totals::<M>(index),
            };
            let apply = const { step::applying::<M, _, InRow<St>>(true) };
            Ok(apply(&InRow(step), index, (item, totals))?.unwrap_unchecked())
        }
    }
}

/// A chain as a step that takes each item with the totals of its row.
#[derive(Clone, Copy)]
struct InRow<'a, St>(&'a St);
crate::seal!([St] InRow<'_, St>);

impl<In, St: RowStep<In>> Step<(In, St::Stored)> for InRow<'_, St> {
    type Out = St::Out;
    const VISITS: bool = St::VISITS;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, index: usize, item: (In, St::Stored)) -> Result<Option<St::Out>, Fault> {
        // SAFETY: the caller's promise.
        Ok(Some(unsafe { self.0.apply_in_row::<M>(index, item.0, item.1) }?))
    }
}
