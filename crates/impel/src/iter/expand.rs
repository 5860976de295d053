//! The two passes of `expand`.

use super::{DeviceIterator, Func, adaptor::adaptor, level::Collective};
use crate::{Element, Integer, Result, call::Call, launch};
use impel_kernels::{
    feed::{self, AddLengths, Measure, Scan, unsegmented},
    func::Beside,
    pass::Feed,
    step::{Map, Stepped},
};
use std::ops::Range;

adaptor! {
    /// See [`CollectiveOps::expand`](super::CollectiveOps::expand).
    pub struct Expand<I, F> { input: I; range: F }
}

impl<I: DeviceIterator<Item: Element>, N: Integer, F> DeviceIterator for Expand<I, F>
where
    F: Func<(I::Item,), Output = Range<N>>,
{
    type Item = (I::Item, N);
    type Level = Collective;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = (I::Item, N)> + use<I, N, F>> {
        prepare(Stepped { input: self.input.feed(call)?, step: Map(Beside(self.range)) }, call)
    }
}

/// Adds the first pass, which stores each row, and the number of outputs up to its end.
pub(super) fn prepare<F: Feed<Item = (T, Range<N>)>, T: Element, N: Integer>(
    input: F,
    call: &mut Call,
) -> Result<feed::Expand<F, T, N>> {
    let (rows, ends) = (call.scratch(input.work())?, call.scratch(input.work())?);
    let scan = move |relay| Scan::inclusive(unsegmented(Measure { input, rows }), AddLengths, relay);
    let loose_input = feed::Expand::<F, T, N>::LOOSENS.then_some(&input);
    call.before_expand(loose_input, ends, move |call| launch::expand(call, scan, ends));
    // SAFETY: the input has no collective stage, and that pass fills both, or else what takes its place.
    Ok(unsafe { feed::Expand::new(input, rows, ends) })
}
