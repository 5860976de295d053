//! The two passes of `expand`.

use super::{DeviceIterator, collective::unsegmented, lazy, level::Collective};
use crate::{
    Element, Error, Integer, Result,
    launch::{self, Binding},
};
use impel_kernels::{
    drain::Write,
    feed::{AddLengths, Expand, Measure, Scan},
    func::{Beside, Func},
    lookback::Relay,
    pass::Feed,
    step::{Map, Stepped},
};
use std::ops::Range;

/// The input has no collective stage.
pub(super) fn expand<T: Element, N: Integer>(
    input: impl DeviceIterator<Item = T>,
    range: impl Func<(T,), Output = Range<N>>,
) -> impl DeviceIterator<Item = (T, N), Level = Collective> {
    lazy::stream(move |binding| prepare(Stepped { input: input.feed(binding)?, step: Map(Beside(range)) }, binding))
}

/// Stores each row, and the number of outputs up to its end.
fn prepare<T: Element, N: Integer>(
    input: impl Feed<Item = (T, Range<N>)>,
    binding: &mut Binding,
) -> Result<Expand<T, N>> {
    let (rows, ends) = (binding.scratch(input.work())?, binding.scratch(input.work())?);
    let mut session = binding.session()?;
    let (lengths, relay) = (unsegmented(Measure { input, rows }), Relay::reporting_to(session.count_slot()));
    let scan = Scan::<_, _, _, false, false>::inclusive(lengths, AddLengths, relay);
    let outputs = launch::count(&mut session, scan, Write(ends))?;
    Expand::new(rows, ends, outputs)
        .ok_or_else(|| Error::TooLong { what: format!("the total length of the {} ranges of `expand`", rows.len) })
}
