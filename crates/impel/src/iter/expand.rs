//! The two passes of `expand`.

use super::{DeviceIterator, collective::unsegmented, lazy, level::Collective};
use crate::{
    Element, Error, Integer, Result,
    launch::{self, Binding},
};
use impel_kernels::{
    feed::{Expand, Row, Scan},
    func::{Beside, Compose, Func},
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
    lazy::stream(move |binding| {
        let input = input.feed(binding)?;
        prepare(Stepped { input, step: Map(Compose(Beside(range), Row::new)) }, binding)
    })
}

/// Stores each row with the number of outputs up to its end.
fn prepare<T: Element, N: Integer>(rows: impl Feed<Item = Row<T, N>>, binding: &mut Binding) -> Result<Expand<T, N>> {
    let mut stored = binding.scratch(rows.bound())?;
    let mut session = binding.session()?;
    let slot = session.value_slot::<Row<T, N>>();
    let scan = Scan::<_, _, _, false, false>::inclusive(unsegmented(rows), Row::after, Relay::reporting_to(slot));
    stored.len = launch::write(&mut session, scan, stored)?;
    // SAFETY: the scan reports a row there.
    let outputs = unsafe { session.receive::<Row<T, N>>(slot) }?.map_or(0, |last| last.end);
    if outputs.checked_add(stored.len).is_none() {
        return Err(Error::TooLong { what: format!("the total length of the {} ranges of `expand`", stored.len) });
    }
    Ok(Expand { rows: stored, outputs })
}
