//! Passes that end in one value.

use super::Launcher;
use crate::{
    Error, Result,
    call::{Call, Pending},
};
use impel_kernels::{
    consumer::Fold,
    func::{AddCounts, Operator},
    lookback::Relay,
    pass::Feed,
    sink::{Discard, Sink},
    step::{Map, Stepped},
    tuning::GROUP,
};

/// Queues the total of the items, in order unless the operator `COMMUTES`.
fn fold<T: Copy, const COMMUTES: bool>(
    call: &mut Call,
    mut feed: impl Feed<Item = T>,
    op: impl Operator<T>,
) -> Result<Pending<T>> {
    let inbox = call.inbox("the result of a reduction")?;
    feed.learn(call)?;
    Launcher::new(call, feed, Fold::<T, _, _, COMMUTES> { op, relay: inbox.relay(), sink: Discard })?.launch_all()?;
    Ok(inbox.after(call.epoch()))
}

/// Queues the total of the items, in order.
pub fn reduce<T: Copy>(call: &mut Call, feed: impl Feed<Item = T>, op: impl Operator<T>) -> Result<Pending<T>> {
    fold::<T, false>(call, feed, op)
}

/// Queues the same into the first item of a sink.
pub fn reduce_into<T: Copy>(
    call: &mut Call,
    feed: impl Feed<Item = T>,
    op: impl Operator<T>,
    sink: impl Sink<Option<T>>,
) -> Result<()> {
    Error::unless_room(sink.room(), 1)?;
    super::queue(call, feed, Fold::<_, _, _, false> { op, relay: Relay::silent(), sink })
}

/// Queues the number of items.
pub fn count<F: Feed>(call: &mut Call, input: F) -> Result<Pending<usize>> {
    fold::<usize, true>(call, Stepped { input, step: Map(one::<F::Item>) }, AddCounts)
}

fn one<T>(_: T) -> usize {
    1
}

/// The first item. The work goes in launches of growing size, and ends with the first that finds one.
pub fn first<T: Copy>(call: &mut Call, mut feed: impl Feed<Item = T>) -> Result<Option<T>> {
    let inbox = call.inbox("the result of a search")?;
    feed.learn(call)?;
    let mut tiles = call.backend().limits.processors.div_ceil(GROUP) * GROUP;
    let mut launcher =
        Launcher::new(call, feed, Fold::<T, _, _, false> { op: left::<T>, relay: inbox.relay(), sink: Discard })?;
    loop {
        launcher.launch(tiles)?;
        let so_far = inbox.after(launcher.call.epoch());
        let found = launcher.call.wait(so_far)?;
        if found.is_some() || launcher.plan.remaining() == 0 {
            return Ok(found);
        }
        tiles = tiles.saturating_mul(4);
    }
}

fn left<T>(left: T, _: T) -> T {
    left
}
