//! The stages of segments that know each item's segment.

use super::{Boundaries, Func, Identity, adaptor::adaptor};
use crate::{Element, Result, call::Call, launch};
use impel_kernels::{
    pass::Feed,
    rows::{Column, Flatten, InRows, Places, RowStep, Then, Unchanged, WithTotal},
    source::Source,
    step::{Map, Step, Stepped},
};

/// What items of type `T` have been through since they were cut into [`Segments`](super::Segments), up to the last
/// `enumerate` or `zip_total`: [`Identity`], [`SegmentedEnumerate`] or [`SegmentedZipTotal`].
pub trait Stages<T>: Sized {
    /// What it makes of an item.
    type Output;

    /// Not public API. If `flattens`, the main pass holds what rows it can.
    #[doc(hidden)]
    fn chain<S: Source<Item = T>, P: Places>(
        self,
        source: S,
        places: P,
        flattens: bool,
        call: &mut Call,
    ) -> Result<impl RowStep<T, Out = Self::Output> + use<Self, T, S, P>>;

    /// Not public API: the same for a pass that does not flatten.
    #[doc(hidden)]
    fn step<S: Source<Item = T>, B: Boundaries<T>>(
        self,
        source: S,
        boundaries: &B,
        call: &mut Call,
    ) -> Result<impl Step<T, Out = Self::Output> + use<Self, T, S, B>> {
        let places = boundaries.places(source, call)?;
        self.chain(source, places, false, call)
    }

    /// Not public API: the items of all segments in order, after one more function.
    #[doc(hidden)]
    fn flatten<S: Source<Item = T>, P: Places, L: Func<(Self::Output,)>>(
        self,
        source: S,
        places: P,
        last: L,
        call: &mut Call,
    ) -> Result<impl Feed<Item = L::Output> + use<Self, T, S, P, L>> {
        let chain = Then(self.chain(source, places, true, call)?, Map(last));
        // SAFETY: the places are those of both.
        Ok(unsafe { Flatten::new(source, chain, places) })
    }
}

impl<T> Stages<T> for Identity {
    type Output = T;

    fn chain<S: Source<Item = T>, P: Places>(
        self,
        _: S,
        _: P,
        _: bool,
        _: &mut Call,
    ) -> Result<impl RowStep<T, Out = T> + use<T, S, P>> {
        Ok(Unchanged)
    }

    fn step<S: Source<Item = T>, B: Boundaries<T>>(
        self,
        _: S,
        _: &B,
        _: &mut Call,
    ) -> Result<impl Step<T, Out = T> + use<T, S, B>> {
        Ok(Unchanged)
    }
}

adaptor! {
    /// See [`Segments::enumerate`](super::Segments::enumerate).
    pub struct SegmentedEnumerate<E, F> { earlier: E; map: F }
}

impl<T, E: Stages<T>, F: Func<(E::Output,)>> Stages<T> for SegmentedEnumerate<E, F> {
    type Output = (usize, F::Output);

    fn chain<S: Source<Item = T>, P: Places>(
        self,
        source: S,
        places: P,
        flattens: bool,
        call: &mut Call,
    ) -> Result<impl RowStep<T, Out = Self::Output> + use<T, E, F, S, P>> {
        let earlier = Then(self.earlier.chain(source, places, flattens, call)?, Map(self.map));
        // SAFETY: segments apply their chain to the source that the places are for.
        Ok(Then(earlier, unsafe { Column::new(places) }))
    }

    /// What follows the last `enumerate` needs no total, and tends to read a buffer by the position. So it runs once the items
    /// have left their strip, where neighbouring lanes have neighbouring positions.
    fn flatten<S: Source<Item = T>, P: Places, L: Func<(Self::Output,)>>(
        self,
        source: S,
        places: P,
        last: L,
        call: &mut Call,
    ) -> Result<impl Feed<Item = L::Output> + use<T, E, F, S, P, L>> {
        let input = self.earlier.flatten(source, places, self.map, call)?;
        // SAFETY: that feed is exact, and has the items of the places.
        Ok(Stepped { input: Stepped { input, step: unsafe { Column::new(places) } }, step: Map(last) })
    }
}

adaptor! {
    /// See [`Segments::zip_total`](super::Segments::zip_total).
    pub struct SegmentedZipTotal<E, F, G, Op> { earlier: E; map: F, operand: G, op: Op }
}

impl<T, V: Element, U: Element, E, F, G, Op> Stages<T> for SegmentedZipTotal<E, F, G, Op>
where
    E: Stages<T>,
    F: Func<(E::Output,), Output = V>,
    G: Func<(V,), Output = U>,
    Op: Func<(U, U), Output = U>,
{
    type Output = (V, U);

    fn chain<S: Source<Item = T>, P: Places>(
        self,
        source: S,
        places: P,
        flattens: bool,
        call: &mut Call,
    ) -> Result<impl RowStep<T, Out = (V, U)> + use<T, V, U, E, F, G, Op, S, P>> {
        let earlier = Then(self.earlier.chain(source, places, flattens, call)?, Map(self.map));
        // SAFETY: as for `enumerate`, and `zip_total` has seen to it that the source may be read again.
        unsafe {
            let operands = InRows::new(source, Then(earlier, Map(self.operand)), places);
            let totals = launch::rows::totals(call, operands, places, self.op, flattens)?;
            Ok(WithTotal::new(earlier, self.operand, self.op, places, totals))
        }
    }
}
