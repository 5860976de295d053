//! The two passes of `expand`.

use super::{DeviceIterator, collective::unsegmented, lazy, level::Collective};
use crate::{Element, Integer, Result, call::Call, launch};
use impel_kernels::{
    feed::{AddLengths, Expand, Measure, Scan},
    func::{Beside, Func},
    pass::Feed,
    step::{Map, Stepped},
};
use std::ops::Range;

/// The input has no collective stage.
pub(super) fn expand<T: Element, N: Integer>(
    input: impl DeviceIterator<Item = T>,
    range: impl Func<(T,), Output = Range<N>>,
) -> impl DeviceIterator<Item = (T, N), Level = Collective> {
    lazy::stream(move |call| prepare(Stepped { input: input.feed(call)?, step: Map(Beside(range)) }, call))
}

/// Adds the first pass, which stores each row, and the number of outputs up to its end.
fn prepare<T: Element, N: Integer>(input: impl Feed<Item = (T, Range<N>)>, call: &mut Call) -> Result<Expand<T, N>> {
    let (rows, ends) = (call.scratch(input.work())?, call.scratch(input.work())?);
    let scan = move |relay| Scan::inclusive(unsegmented(Measure { input, rows }), AddLengths, relay);
    call.before(move |call| launch::expand(call, scan, ends));
    Ok(Expand::new(rows, ends, input.stored_len()))
}
