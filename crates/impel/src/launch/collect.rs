//! Passes that end in new buffers, whose length may not be known beforehand.

use super::launcher::{AnyLauncher, AnyPass, Launcher};
use crate::{
    Device, DeviceVec, Element, Result,
    call::{Call, Inbox, Promise},
};
use impel_kernels::{
    consumer::{Apart, Pack, Packs, Part, Partition, Pick},
    func::Func,
    pass::{Feed, Pass, SPILL},
    sink::Sink,
    source::Slice,
    tuning::GROUP,
};
use std::convert::identity;

/// One buffer, or a pair that shares each item.
pub trait Collection: Sized {
    type Item: Copy;
    type Room: Sink<Self::Item>;

    fn with_capacity(device: &Device, capacity: usize) -> Result<Self>;
    fn len(&self) -> usize;
    fn room(&mut self) -> Self::Room;
    /// # Safety
    /// As for [`DeviceVec::set_len`].
    unsafe fn set_len(&mut self, len: usize, promise: Option<Promise>);
    /// It has room for the other's items.
    fn append(&mut self, call: &mut Call, other: &Self) -> Result<()>;
}

impl<T: Element> Collection for DeviceVec<T> {
    type Item = T;
    type Room = Slice<T>;

    fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        Self::with_capacity(device, capacity)
    }
    fn len(&self) -> usize {
        self.len()
    }
    fn room(&mut self) -> Slice<T> {
        self.whole()
    }
    unsafe fn set_len(&mut self, len: usize, promise: Option<Promise>) {
        // SAFETY: the caller's promise.
        unsafe { self.set_len(len, promise) }
    }
    fn append(&mut self, call: &mut Call, other: &Self) -> Result<()> {
        self.append(call, other.as_slice())
    }
}

impl<A: Collection, B: Collection> Collection for (A, B) {
    type Item = (A::Item, B::Item);
    type Room = (A::Room, B::Room);

    fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        Ok((A::with_capacity(device, capacity)?, B::with_capacity(device, capacity)?))
    }
    fn len(&self) -> usize {
        self.0.len()
    }
    fn room(&mut self) -> Self::Room {
        (self.0.room(), self.1.room())
    }
    unsafe fn set_len(&mut self, len: usize, promise: Option<Promise>) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.set_len(len, promise.clone());
            self.1.set_len(len, promise);
        }
    }
    fn append(&mut self, call: &mut Call, other: &Self) -> Result<()> {
        self.0.append(call, &other.0)?;
        self.1.append(call, &other.1)
    }
}

/// The items in a new collection.
pub fn collect<V: Collection>(call: &mut Call, feed: impl Feed<Item = V::Item>) -> Result<V> {
    let mut target = V::with_capacity(call.device(), 0)?;
    collect_into(call, feed, &mut target)?;
    Ok(target)
}

/// A new buffer of `len` items. Unless that is 0, `write` gets its room.
///
/// # Safety
/// The steps that `write` queues fill the room if they succeed.
pub unsafe fn written<T: Element>(
    call: &mut Call,
    len: usize,
    write: impl FnOnce(&mut Call, Slice<T>) -> Result<()>,
) -> Result<DeviceVec<T>> {
    if len == 0 {
        return DeviceVec::with_capacity(call.device(), 0);
    }
    call.needs_host(DeviceVec::<()>::NEW_ITEMS)?;
    let mut items = DeviceVec::with_capacity(call.device(), len)?;
    write(call, items.whole().part(0..len))?;
    // SAFETY: the caller's promise.
    unsafe { items.set_len(len, call.promise()?) };
    Ok(items)
}

/// Replaces the target's items, in its own memory if they fit. After an error it is as it was, or empty.
pub fn collect_into<V: Collection, F: Feed<Item = V::Item>>(
    call: &mut Call,
    mut feed: F,
    target: &mut V,
) -> Result<()> {
    feed.learn(call)?;
    collect_known(call, feed, target)
}

/// The same for a feed that has [learnt](Feed::learn) its size.
pub fn collect_known<V: Collection, F: Feed<Item = V::Item>>(call: &mut Call, feed: F, target: &mut V) -> Result<()> {
    replace_items(call, &feed, feed.bound(), F::EXACT, target)
}

/// The passes that collect a feed. Code that takes them as `dyn` is compiled for each `V`, not for each pipeline.
trait Collectable<V: Collection> {
    /// Stores the items in room for their bound, and returns their number.
    fn write(&self, call: &mut Call, room: V::Room) -> Result<usize>;
    /// Stores them [in chunks](in_chunks). The feed is not exact.
    fn gather(&self, call: &mut Call, speculative: usize) -> Result<Vec<V>>;
}

impl<V: Collection, F: Feed<Item = V::Item>> Collectable<V> for F {
    fn write(&self, call: &mut Call, room: V::Room) -> Result<usize> {
        super::write_known(call, *self, room)
    }

    fn gather(&self, call: &mut Call, speculative: usize) -> Result<Vec<V>> {
        // rustc would walk all arms of an `if const`, and with them more kernels.
        let gather: fn(&mut Call, F, usize) -> Result<Vec<V>> = const {
            if F::EXACT {
                |_, _, _| unreachable!("an exact feed is written whole")
            } else if Pick::<F, V::Item, V::Room>::SUITS {
                // SAFETY: it ends the pass of this feed.
                |call, feed, speculative| in_chunks(call, feed, speculative, |pack| unsafe { Pick::new(feed, pack) })
            } else {
                |call, feed, speculative| in_chunks(call, feed, speculative, identity)
            }
        };
        gather(call, *self, speculative)
    }
}

/// [`collect_known`] for a feed of at most `bound` items, or of just so many if it is `exact`.
fn replace_items<V: Collection>(
    call: &mut Call,
    feed: &dyn Collectable<V>,
    bound: usize,
    exact: bool,
    target: &mut V,
) -> Result<()> {
    let speculative = call.backend().limits.speculative_bytes() / size_of::<V::Item>().max(1);
    if !exact || bound > target.len() {
        call.needs_host(DeviceVec::<()>::NEW_ITEMS)?;
    }
    if bound <= target.room().room() {
        return fill(call, feed, target);
    }
    // An empty one may get its items back if a batch fails.
    if target.room().room() > 0 {
        call.check("the faults before a vector gives up its items to grow")?;
    }
    // SAFETY: no item is claimed.
    unsafe { target.set_len(0, None) };
    if exact {
        // The old buffer goes first, so that the two need not fit side by side.
        *target = V::with_capacity(call.device(), 0)?;
        *target = V::with_capacity(call.device(), bound)?;
        return fill(call, feed, target);
    }
    let pieces = if bound <= speculative {
        let mut whole = V::with_capacity(call.device(), bound)?;
        fill(call, feed, &mut whole)?;
        if whole.len() > target.room().room() && is_well_filled(&mut whole) {
            *target = whole;
            return Ok(());
        }
        vec![whole]
    } else {
        feed.gather(call, speculative)?
    };
    concatenate(call, &pieces, target)
}

/// Runs the pass into a target with room for its bound.
fn fill<V: Collection>(call: &mut Call, feed: &dyn Collectable<V>, target: &mut V) -> Result<()> {
    let outcome = feed.write(call, target.room()).and_then(|len| Ok((len, call.promise()?)));
    if !call.was_skipped() {
        let (len, promise) = outcome.clone().unwrap_or((0, None));
        // SAFETY: the pass writes that many, and only valid ones.
        unsafe { target.set_len(len, promise) };
    }
    outcome.map(drop)
}

/// Whether the unused room is too little to be worth a copy.
fn is_well_filled<V: Collection>(target: &mut V) -> bool {
    let unused = target.room().room() - target.len();
    unused <= target.len() || unused * size_of::<V::Item>() <= 4096
}

/// Moves the items to a smaller buffer if most of the room is unused. Both parts of a roughly even split stay put.
pub fn shrink<V: Collection>(call: &mut Call, mut target: V) -> Result<V> {
    if is_well_filled(&mut target) || target.len() >= target.room().room() / 4 {
        Ok(target)
    } else {
        snug_copy(call, &target)
    }
}

fn snug_copy<V: Collection>(call: &mut Call, items: &V) -> Result<V> {
    let mut copy = V::with_capacity(call.device(), items.len())?;
    copy.append(call, items)?;
    Ok(copy)
}

/// Fills an empty target with the pieces.
pub fn concatenate<V: Collection>(call: &mut Call, pieces: &[V], target: &mut V) -> Result<()> {
    let len = pieces.iter().map(V::len).sum();
    if len > target.room().room() {
        *target = V::with_capacity(call.device(), len)?;
    }
    pieces.iter().try_for_each(|piece| target.append(call, piece))
}

/// Packs chunk after chunk into one buffer of bounded size.
///
/// A chunk whose worst case no longer fits there does nothing, nor do those queued behind it. The host then moves the
/// items out and resumes at that chunk. So no closure runs twice, and memory follows the output.
///
/// If the consumer may decline spans, a GPU's launches grow to many chunks while the buffer does not fill. Such a
/// launch may stop after any group: see [`Pack::lag`].
fn in_chunks<V: Collection, C: Packs<V::Item, V::Room>>(
    call: &mut Call,
    feed: impl Feed<Item = V::Item>,
    speculative: usize,
    through: impl FnOnce(Pack<V::Item, V::Room>) -> C,
) -> Result<Vec<V>> {
    let (inbox, mut buffer) = (call.inbox(CHUNK)?, V::with_capacity(call.device(), 0)?);
    let mut launcher = Launcher::new(call, feed, through(Pack::new(buffer.room(), Apart, inbox.relay())))?;
    launch_chunks(&mut launcher, inbox, speculative, C::DECLINES)
}

const CHUNK: &str = "a chunk of a long `collect`";

/// A pass that packs its items into a `V`.
trait PackingPass<V: Collection>: AnyPass {
    fn pack(&mut self) -> &mut Pack<V::Item, V::Room>;
}

impl<V: Collection, F: Feed<Item = V::Item>, C: Packs<V::Item, V::Room>> PackingPass<V> for Pass<F, C> {
    fn pack(&mut self) -> &mut Pack<V::Item, V::Room> {
        self.consumer.pack()
    }
}

/// The part of [`in_chunks`] that is the same for every pipeline.
fn launch_chunks<V: Collection>(
    launcher: &mut Launcher<dyn PackingPass<V> + '_>,
    inbox: Inbox<usize>,
    speculative: usize,
    declines: bool,
) -> Result<Vec<V>> {
    const MOST_QUEUED: u32 = 64;
    let tile_work = launcher.plan.tile_work();
    let chunk = ((speculative / 8 * 7 / tile_work / GROUP).max(1) * GROUP).min(launcher.plan.max_tiles());
    let headroom = chunk * tile_work + SPILL;
    let mut buffer = V::with_capacity(launcher.call.device(), headroom + headroom / 16)?;
    let grows = declines && !launcher.call.backend().is_cpu() && chunk < launcher.plan.max_tiles();
    let pack = launcher.pass.pack();
    (pack.sink, pack.headroom, pack.lag) = (buffer.room(), headroom, if grows { chunk / GROUP } else { 0 });

    let (mut pieces, mut to_queue, mut tiles) = (Vec::new(), 1, chunk);
    while launcher.plan.remaining() > 0 {
        let (first_tile, last_epoch) = (launcher.plan.done, launcher.call.epoch());
        for _ in 0..to_queue {
            if launcher.plan.remaining() > 0 {
                AnyLauncher::launch(launcher, tiles)?;
            }
        }
        launcher.call.synchronize(CHUNK)?;
        let queued = launcher.call.epoch() - last_epoch;
        let report = |ran| Some((ran, launcher.call.peek(inbox.after(last_epoch + ran))?.unwrap_or(0)));
        let (ran, total) = (1..=queued).find_map(report).expect("the first chunk of a round has room");
        if ran < queued {
            launcher.call.rewind(queued - ran);
            launcher.plan.done = first_tile + ran as usize * tiles;
        }

        let pack = launcher.pass.pack();
        let (counted, per_declined) = (total - pack.moved_out, pack.sink.room().saturating_add(1));
        if counted >= per_declined {
            launcher.plan.done = launcher.plan.done.next_multiple_of(GROUP) - counted / per_declined * GROUP;
        }
        // SAFETY: the groups that ran have written all items that are not yet moved out.
        unsafe { buffer.set_len(counted % per_declined, None) };
        to_queue = (2 * to_queue).min(MOST_QUEUED);
        if grows {
            tiles = (4 * tiles).min(launcher.plan.max_tiles());
        }
        if buffer.len() + headroom > pack.sink.room() && launcher.plan.remaining() > 0 {
            pieces.push(snug_copy(launcher.call, &buffer)?);
            (pack.moved_out, to_queue, tiles) = (total, ran, chunk);
        }
    }
    pieces.push(buffer);
    Ok(pieces)
}

/// The items that pass a test, and the others.
pub fn partition<T: Element>(
    call: &mut Call,
    mut feed: impl Feed<Item = T>,
    test: impl for<'a> Func<(&'a T,), Output = bool>,
) -> Result<(DeviceVec<T>, DeviceVec<T>)> {
    const REASON: &str = "the sizes of a partition";
    let inboxes = [call.inbox(REASON)?, call.inbox(REASON)?];
    feed.learn(call)?;
    let (yes, no) = <(DeviceVec<T>, DeviceVec<T>)>::with_capacity(call.device(), feed.bound())?;
    let both =
        Partition::new(test, Part::new(yes.whole(), inboxes[0].relay()), Part::new(no.whole(), inboxes[1].relay()));
    Launcher::new(call, feed, both)?.launch_all()?;
    let epoch = call.epoch();
    let lens = [call.wait(inboxes[0].after(epoch))?, call.wait(inboxes[1].after(epoch))?];
    let mut finish = |mut part: DeviceVec<T>, len: Option<usize>| {
        // SAFETY: each part reports how many items it writes.
        unsafe { part.set_len(len.unwrap_or(0), None) };
        shrink(call, part)
    };
    Ok((finish(yes, lens[0])?, finish(no, lens[1])?))
}
