//! Passes that end in new buffers, whose length may not be known beforehand.

use super::Launcher;
use crate::{Device, DeviceVec, Element, Result, backend::Session};
use impel_kernels::{
    drain::Pack,
    lookback::GROUP,
    pass::{Feed, SPILL},
    sink::Sink,
    source::Slice,
};

/// One buffer, or a pair that shares each item.
pub trait Target: Sized {
    type Item: Copy;
    type Room: Sink<Self::Item>;

    fn with_capacity(device: &Device, capacity: usize) -> Result<Self>;
    fn len(&self) -> usize;
    fn room(&mut self) -> Self::Room;
    /// # Safety
    /// The first `len` items are initialised once the queued work is done.
    unsafe fn set_len(&mut self, len: usize);
    fn append(&mut self, other: &Self) -> Result<()>;
}

impl<T: Element> Target for DeviceVec<T> {
    type Item = T;
    type Room = Slice<T>;

    fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        Self::with_capacity(device, capacity)
    }
    fn len(&self) -> usize {
        self.len()
    }
    fn room(&mut self) -> Slice<T> {
        self.room()
    }
    unsafe fn set_len(&mut self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.set_len(len) }
    }
    fn append(&mut self, other: &Self) -> Result<()> {
        self.append(other)
    }
}

impl<A: Target, B: Target> Target for (A, B) {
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
    unsafe fn set_len(&mut self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.set_len(len);
            self.1.set_len(len);
        }
    }
    fn append(&mut self, other: &Self) -> Result<()> {
        self.0.append(&other.0)?;
        self.1.append(&other.1)
    }
}

/// The items in a new target.
pub fn collect<V: Target>(device: &Device, feed: impl Feed<Item = V::Item>) -> Result<V> {
    let mut target = V::with_capacity(device, 0)?;
    collect_into(device, feed, &mut target)?;
    Ok(target)
}

/// Replaces the target's items, in its own memory if they fit. After an error it is empty.
pub fn collect_into<V: Target, F: Feed<Item = V::Item>>(device: &Device, feed: F, target: &mut V) -> Result<()> {
    let (mut session, bound) = (Session::new(device.backend())?, feed.bound());
    let speculative = session.backend.limits.speculative_bytes() / size_of::<V::Item>().max(1);
    // SAFETY: no item is claimed.
    unsafe { target.set_len(0) };
    if bound <= target.room().room() {
        return fill(&mut session, feed, target);
    }
    if const { F::EXACT } {
        // The old buffer goes first, so that the two need not fit side by side.
        *target = V::with_capacity(device, 0)?;
        *target = V::with_capacity(device, bound)?;
        return fill(&mut session, feed, target);
    }
    let pieces = if bound <= speculative {
        let mut whole = V::with_capacity(device, bound)?;
        fill(&mut session, feed, &mut whole)?;
        if whole.len() > target.room().room() && is_well_filled(&mut whole) {
            *target = whole;
            return Ok(());
        }
        vec![whole]
    } else {
        in_chunks(device, &mut session, feed, speculative)?
    };
    concatenate(device, &pieces, target)
}

/// Runs the pass into a target with room for its bound.
fn fill<V: Target>(session: &mut Session<'_>, feed: impl Feed<Item = V::Item>, target: &mut V) -> Result<()> {
    let len = super::write(session, feed, target.room())?;
    // SAFETY: the pass writes that many.
    unsafe { target.set_len(len) };
    Ok(())
}

/// Whether the unused room is too little to be worth a copy.
fn is_well_filled<V: Target>(target: &mut V) -> bool {
    let unused = target.room().room() - target.len();
    unused <= target.len() || unused * size_of::<V::Item>() <= 4096
}

/// Moves the items to a smaller buffer if most of the room is unused. Both parts of a roughly even split stay put.
pub fn shrink<V: Target>(device: &Device, mut target: V) -> Result<V> {
    if is_well_filled(&mut target) || target.len() >= target.room().room() / 4 {
        Ok(target)
    } else {
        snug_copy(device, &target)
    }
}

fn snug_copy<V: Target>(device: &Device, items: &V) -> Result<V> {
    let mut copy = V::with_capacity(device, items.len())?;
    copy.append(items)?;
    Ok(copy)
}

/// Fills an empty target with the pieces.
fn concatenate<V: Target>(device: &Device, pieces: &[V], target: &mut V) -> Result<()> {
    let len = pieces.iter().map(V::len).sum();
    if len > target.room().room() {
        *target = V::with_capacity(device, len)?;
    }
    pieces.iter().try_for_each(|piece| target.append(piece))
}

/// Packs chunk after chunk into one buffer of bounded size.
///
/// A chunk whose worst case no longer fits there does nothing, nor do those queued behind it. The host then moves the
/// items out and resumes at that chunk. So no closure runs twice, and memory follows the output.
fn in_chunks<V: Target>(
    device: &Device,
    session: &mut Session<'_>,
    feed: impl Feed<Item = V::Item>,
    speculative: usize,
) -> Result<Vec<V>> {
    const MOST_QUEUED: u32 = 64;
    let (slot, mut buffer) = (session.count_slot(), V::with_capacity(device, 0)?);
    let mut launcher = Launcher::new(session, feed, Pack::<V::Item, _>::new(buffer.room(), slot))?;
    let tile_work = launcher.plan.tile_work();
    let chunk = ((speculative / 8 * 7 / tile_work / GROUP).max(1) * GROUP).min(launcher.plan.max_tiles());
    let headroom = chunk * tile_work + SPILL;
    buffer = V::with_capacity(device, headroom + headroom / 16)?;
    (launcher.pass.consumer.sink, launcher.pass.consumer.headroom) = (buffer.room(), headroom);

    let (mut pieces, mut to_queue) = (Vec::new(), 1);
    while launcher.plan.remaining() > 0 {
        let (first_tile, last_epoch) = (launcher.plan.done, launcher.session.epoch());
        for _ in 0..to_queue {
            if launcher.plan.remaining() > 0 {
                launcher.launch(chunk)?;
            }
        }
        launcher.session.finish()?;
        let queued = launcher.session.epoch() - last_epoch;
        // SAFETY: the pack reports a count there.
        let report = |ran| Some((ran, unsafe { launcher.session.peek::<usize>(slot, last_epoch + ran) }?.unwrap_or(0)));
        let (ran, total) = (1..=queued).find_map(report).expect("the first chunk of a round has room");
        if ran < queued {
            launcher.session.rewind(queued - ran);
            launcher.plan.done = first_tile + ran as usize * chunk;
        }

        let pack = &mut launcher.pass.consumer;
        // SAFETY: the chunks that ran have written all items that are not yet moved out.
        unsafe { buffer.set_len(total - pack.moved_out) };
        to_queue = (2 * to_queue).min(MOST_QUEUED);
        if buffer.len() + headroom > pack.sink.room() && launcher.plan.remaining() > 0 {
            pieces.push(snug_copy(device, &buffer)?);
            (pack.moved_out, to_queue) = (total, ran);
        }
    }
    pieces.push(buffer);
    Ok(pieces)
}
