//! Passes that store their items, or only act on them.

use super::launcher::{AnyLauncher, Launcher, launch_open, lay_out, lay_out_open};
use crate::{
    Error, Result,
    call::{Call, EXPANDED, Inbox},
};
use impel_kernels::{
    consumer::{Apart, Check, Counted, Pack, Pick, Write},
    feed::{AddLengths, AtOnce, Linear, MOST_PART_BYTES, Offsets, Scan, unsegmented},
    lookback::Relay,
    pass::{Consumer, Feed},
    sink::{Discard, Sink},
    source::{Repeat, Slice},
};
use std::convert::identity;

/// Queues a pass that reports nothing but its faults. It waits only for the total of an `expand`.
pub fn queue<F: Feed>(call: &mut Call, feed: F, consumer: impl Consumer<F::Item>) -> Result<()> {
    queue_with(call, feed, consumer, |_, _| Ok(()))
}

/// The same, where `finish` sees the consumer once it has its share of the launch's memory.
pub fn queue_with<F: Feed, C: Consumer<F::Item>>(
    call: &mut Call,
    feed: F,
    consumer: C,
    finish: impl FnOnce(&mut Call, &mut C) -> Result<()>,
) -> Result<()> {
    let feed = ready(call, feed)?;
    queue_ready(call, feed, consumer, finish)
}

/// Has a feed [learn](Feed::learn) its size, unless it is queued as an open pass.
pub fn ready<F: Feed>(call: &mut Call, mut feed: F) -> Result<F> {
    if const { !F::PROFILE.bounded } {
        feed.learn(call)?;
    }
    Ok(feed)
}

/// The consumer with the share of the memory that it would get after a [`ready`] feed.
pub fn laid_out<F: Feed, C: Consumer<F::Item>>(call: &Call, mut feed: F, mut consumer: C) -> C {
    if const { F::PROFILE.bounded } {
        lay_out_open(call.backend(), &mut feed, &mut consumer);
    } else {
        lay_out(call.backend(), &mut feed, &mut consumer);
    }
    consumer
}

/// [`queue_with`] for a [`ready`] feed.
pub fn queue_ready<F: Feed, C: Consumer<F::Item>>(
    call: &mut Call,
    feed: F,
    consumer: C,
    finish: impl FnOnce(&mut Call, &mut C) -> Result<()>,
) -> Result<()> {
    // rustc would walk both arms of an `if const`, and with them a second kernel. So each such choice here is a constant.
    let launch: fn(&mut Call, F, C, _) -> _ = const { if F::PROFILE.bounded { launch_open } else { launch_known } };
    launch(call, feed, consumer, finish)
}

fn launch_known<F: Feed, C: Consumer<F::Item>>(
    call: &mut Call,
    feed: F,
    consumer: C,
    finish: impl FnOnce(&mut Call, &mut C) -> Result<()>,
) -> Result<()> {
    let mut launcher = Launcher::new(call, feed, consumer)?;
    finish(launcher.call, &mut launcher.pass.consumer)?;
    launcher.launch_all()
}

/// Queues a pass for what its steps do.
pub fn drain(call: &mut Call, feed: impl Feed) -> Result<()> {
    queue_loose(call, feed, Write(Discard))
}

/// [`queue`] for a consumer that goes by neither the order nor the positions of its items.
pub fn queue_loose<F: Feed, C: Consumer<F::Item>>(call: &mut Call, feed: F, consumer: C) -> Result<()> {
    let chosen: fn(&mut Call, F, C) -> _ =
        const { if F::LOOSENS && size_of::<(F, C)>() <= MOST_PART_BYTES { queue_loosened } else { queue } };
    chosen(call, feed, consumer)
}

fn queue_loosened<F: Feed>(call: &mut Call, feed: F, consumer: impl Consumer<F::Item>) -> Result<()> {
    let input = call.take_expand_input();
    let queue_as = |call: &mut Call, at_once| {
        // SAFETY: a pipeline has one `expand`, which leaves its input with the call if it loosens.
        let loosened = unsafe { feed.loosened(input.as_ptr().cast(), at_once) };
        queue(call, loosened, consumer)
    };
    if expand_at_once(call, |call, at_once| queue_as(call, Some(at_once)))? { Ok(()) } else { queue_as(call, None) }
}

/// Has `launch` take the place of the first pass of `expand` where the device suits that, and says whether all is done.
/// Otherwise the call has a first pass for the rows that are left.
fn expand_at_once(call: &mut Call, launch: impl FnOnce(&mut Call, AtOnce) -> Result<()>) -> Result<bool> {
    let Some(teams) = call.backend().limits.teams(call.expanded_rows()) else { return Ok(false) };
    #[cfg(feature = "__tune")]
    let teams = call.backend().overrides.apply_to_teams(teams);
    let (inbox, ends) = (call.inbox::<()>(EXPANDED)?, call.forgo_expand());
    // SAFETY: only a GPU has teams, and the slot is the call's.
    launch(call, unsafe { AtOnce::new(teams, inbox.slot()) })?;
    call.synchronize(EXPANDED)?;
    if call.peek(inbox.after(AtOnce::EPOCH)).is_none() {
        return Ok(true);
    }
    let lengths = Linear(unsegmented(ends));
    call.before(move |call| expand(call, move |relay| Scan::inclusive(lengths, AddLengths, relay), ends));
    Ok(false)
}

/// Queues a step that fails if the offsets are bad. Later steps may trust them.
pub fn check_offsets(call: &mut Call, offsets: impl Offsets) -> Result<()> {
    queue(call, Linear(Repeat { value: (), len: 1 }), Check(offsets))
}

/// Queues the first pass of `expand`: a scan through the given relay, whose results go into `ends`.
pub fn expand<F: Feed<Item = usize>>(
    call: &mut Call,
    scan: impl FnOnce(Relay<usize>) -> F,
    ends: Slice<usize>,
) -> Result<()> {
    let inbox = call.expanded_inbox()?;
    queue(call, scan(inbox.map_or_else(Relay::silent, |inbox| inbox.relay())), Write(ends))?;
    let epoch = call.epoch();
    inbox.into_iter().for_each(|inbox| call.expect_expanded(inbox.after(epoch)));
    Ok(())
}

/// Stores the items side by side, and returns their number. It waits for that unless the feed is exact.
pub fn write<T: Copy, F: Feed<Item = T>>(call: &mut Call, mut feed: F, sink: impl Sink<T>) -> Result<usize> {
    feed.learn(call)?;
    write_known(call, feed, sink)
}

/// The same for a feed that has [learnt](Feed::learn) its size.
pub fn write_known<T: Copy, F: Feed<Item = T>, K: Sink<T>>(call: &mut Call, feed: F, sink: K) -> Result<usize> {
    let write: fn(&mut Call, F, K) -> Result<usize> = const {
        if F::EXACT {
            |call, feed, sink| {
                Error::unless_room(sink.room(), feed.bound())?;
                Launcher::new(call, feed, Write(sink))?.launch_all().map(|()| feed.bound())
            }
        } else if Pick::<F, T, K>::SUITS {
            // SAFETY: it ends the pass of this feed.
            |call, feed, sink| pack(call, feed, sink, |pack| unsafe { Pick::new(feed, pack) })
        } else {
            |call, feed, sink| pack(call, feed, sink, identity)
        }
    };
    write(call, feed, sink)
}

/// The same for a feed that is not exact.
fn pack<T: Copy, K: Sink<T>, C: Consumer<T>>(
    call: &mut Call,
    feed: impl Feed<Item = T>,
    sink: K,
    through: impl FnOnce(Pack<T, K>) -> C,
) -> Result<usize> {
    let inbox = call.inbox("the number of items")?;
    let mut launcher = Launcher::new(call, feed, through(Pack::new(sink, Apart, inbox.relay())))?;
    launch_packing(&mut launcher, inbox, sink.room(), feed.bound())
}

/// Runs a pass that packs at most `bound` items into so much `room`, and returns the number that it reports.
fn launch_packing(launcher: &mut AnyLauncher, inbox: Inbox<usize>, room: usize, bound: usize) -> Result<usize> {
    loop {
        // Where the sink can fill up, the host looks after each launch.
        if room < bound { launcher.launch(usize::MAX) } else { launcher.launch_all() }?;
        let so_far = inbox.after(launcher.call.epoch());
        let items = launcher.call.wait(so_far)?.unwrap_or(0);
        Error::unless_room(room, items)?;
        if launcher.plan.remaining() == 0 {
            return Ok(items);
        }
    }
}

/// Queues a pass that stores the items side by side, and their number in `len`.
pub fn write_bounded<T: Copy, F: Feed<Item = T>>(
    call: &mut Call,
    feed: F,
    room: Slice<T>,
    len: Slice<usize>,
) -> Result<()> {
    let pack = Pack::new(room, Counted(len), Relay::silent());
    if const { F::PROFILE.bounded || F::PROFILE.expands } {
        launch_open(call, feed, pack, |_, _| Ok(()))?;
    } else {
        let mut launcher = Launcher::new(call, feed, pack)?;
        if room.len() < feed.bound() && launcher.plan.remaining() > launcher.plan.max_tiles() {
            // The later launches must look for a fault of the first.
            launcher.call.take_risk();
        }
        launcher.launch_all()?;
    }
    if room.len() < feed.bound() {
        call.take_risk();
    }
    Ok(())
}
