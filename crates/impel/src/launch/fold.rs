//! Passes that end in one value.

use super::Launcher;
use crate::{Result, backend::Session};
use impel_kernels::{
    drain::Fold,
    func::{AddCounts, Operator},
    lookback::{GROUP, Relay},
    pass::Feed,
    sink::Discard,
    step::{Map, Stepped},
};

/// The total of the items, in order.
pub fn reduce<T: Copy>(
    session: &mut Session<'_>,
    feed: impl Feed<Item = T>,
    op: impl Operator<T>,
) -> Result<Option<T>> {
    let slot = session.value_slot::<T>();
    let fold = Fold::<T, _, _, false> { op, relay: Relay::reporting_to(slot), sink: Discard };
    Launcher::new(session, feed, fold)?.launch_all()?;
    // SAFETY: the fold reports a `T` there.
    unsafe { session.receive(slot) }
}

/// The number of items.
pub fn count<F: Feed>(session: &mut Session<'_>, input: F) -> Result<usize> {
    let relay = Relay::reporting_to(session.count_slot());
    let fold = Fold::<usize, _, _, true> { op: AddCounts, relay, sink: Discard };
    super::count(session, Stepped { input, step: Map(one::<F::Item>) }, fold)
}

fn one<T>(_: T) -> usize {
    1
}

/// The first item. The work goes in launches of growing size, and ends with the first that finds one.
pub fn first<T: Copy>(session: &mut Session<'_>, feed: impl Feed<Item = T>) -> Result<Option<T>> {
    let slot = session.value_slot::<T>();
    let fold = Fold::<T, _, _, false> { op: left::<T>, relay: Relay::reporting_to(slot), sink: Discard };
    let mut tiles = session.backend.limits.processors.div_ceil(GROUP) * GROUP;
    let mut launcher = Launcher::new(session, feed, fold)?;
    loop {
        launcher.launch(tiles)?;
        // SAFETY: the fold reports a `T` there.
        let found = unsafe { launcher.session.receive(slot) }?;
        if found.is_some() || launcher.plan.remaining() == 0 {
            return Ok(found);
        }
        tiles = tiles.saturating_mul(4);
    }
}

fn left<T>(left: T, _: T) -> T {
    left
}
