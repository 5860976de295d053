//! Stores the items of a stream with gaps side by side, in order.

use crate::{
    fault::Fault,
    lookback::{Carry, Relay},
    memory::{self, Region, Wide},
    pass::{Consumer, Drain, Layout, PassThread, SPILL},
    run::{Run, Shape, Single},
    simt::Machine,
    sink::Sink,
    source::Slice,
    tuning::{GROUP, Profile},
    unroll,
    warp::{self, From},
};

/// What a pack does beside storing the items.
pub trait Purpose: Copy + crate::sealed::Sealed {
    /// See [`Consumer::IN_PLACE`].
    const IN_PLACE: bool = false;
    /// Whether it stores their number on the device.
    const STORES_LEN: bool = false;

    /// Where it does.
    #[inline(always)]
    fn stored_len(&self) -> *mut usize {
        core::ptr::null_mut()
    }
}

/// The sink is not the pass's input.
#[derive(Clone, Copy)]
pub struct Apart;
crate::seal!(Apart);
impl Purpose for Apart {}

/// The sink is the pass's input.
#[derive(Clone, Copy)]
pub struct InPlace;
crate::seal!(InPlace);
impl Purpose for InPlace {
    const IN_PLACE: bool = true;
}

/// Stores how many items the sink holds in a slice of one. More than it has room for are a fault, which does not make
/// the kernel one that can fail: the host knows whether there can be so many.
#[derive(Clone, Copy)]
pub struct Counted(pub Slice<usize>);
crate::seal!(Counted);
impl Purpose for Counted {
    const STORES_LEN: bool = true;

    #[inline(always)]
    fn stored_len(&self) -> *mut usize {
        self.0.start
    }
}

/// Reports the number of items through its relay, and drops those for which the sink has no room.
///
/// Each warp packs its items in shared memory first, so that the wait for its position holds no registers.
#[derive(Clone, Copy)]
pub struct Pack<T, K, P = Apart> {
    /// Where the items go.
    pub sink: K,
    purpose: P,
    pub(super) relay: Relay<usize>,
    staged: Region<T>,
    /// How many items of earlier launches are no longer in the sink.
    pub moved_out: usize,
    /// A launch runs only if the sink still has room for this many items, unless it is 0.
    pub headroom: usize,
    /// How many groups of tiles the headroom is for, or 0. A GPU's launch may have more if it
    /// [declines](Consumer::DECLINES) spans. A later group then runs only if there was headroom so many groups before it.
    ///
    /// A group that does not run counts as one item more than the sink has room for, which must fit a `u32`. So none runs
    /// after it, and the total tells the host how many are left.
    pub lag: usize,
}
crate::seal!([T, K, P] Pack<T, K, P>);

impl<T: Copy, K: Sink<T>, P: Purpose> Pack<T, K, P> {
    /// Packs into `sink`.
    pub fn new(sink: K, purpose: P, relay: Relay<usize>) -> Self {
        Self { sink, purpose, relay, staged: Region::UNPLACED, moved_out: 0, headroom: 0, lag: 0 }
    }

    /// A warp's drain.
    #[inline(always)]
    pub(super) fn packing(&self) -> Packing<'_, T, K, P> {
        Packing { pack: self, front: 0, count: 0, counted_front: None, declined: 0 }
    }

    /// Whether the sink has headroom after so many items of the pass.
    #[inline(always)]
    fn has_headroom(&self, items: usize) -> bool {
        items - self.moved_out + self.headroom <= self.sink.room()
    }

    /// Where a slot lies. A gap after each row of banks keeps lanes that store whole runs off each other's banks.
    #[inline(always)]
    pub(super) fn padded(slot: usize, lanes: usize) -> usize {
        match size_of::<T>() {
            size @ (4 | 8 | 16) if lanes > 1 => (slot as u32 + slot as u32 / (128 / size as u32)) as usize,
            _ => slot,
        }
    }
}

impl<T: Copy, K: Sink<T>, P: Purpose> Consumer<T> for Pack<T, K, P> {
    const PROFILE: Profile = Profile { looks_back: true, packs: true, held: size_of::<T>(), ..Profile::NONE };
    const IN_PLACE: bool = P::IN_PLACE;

    fn reserve(&mut self, layout: &mut Layout) {
        self.relay.reserve(layout);
        self.staged = Region::place(
            &mut layout.shared_bytes,
            layout.tile.warps,
            Self::padded(SPILL + layout.yields + SPILL, layout.limits.lanes()),
        );
    }

    #[inline(always)]
    fn admits<M: Machine>(&self, cx: &PassThread<M>) -> bool {
        self.headroom == 0 || self.relay.seed(cx).is_some_and(|seed| self.has_headroom(seed))
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<T> {
        self.packing()
    }
}

/// A consumer that is a [`Pack`], or goes through one.
pub trait Packs<T, K>: Consumer<T> {
    /// That pack.
    fn pack(&mut self) -> &mut Pack<T, K>;
}

impl<T: Copy, K: Sink<T>> Packs<T, K> for Pack<T, K> {
    fn pack(&mut self) -> &mut Self {
        self
    }
}

/// The staged items are the `front` before slot `SPILL` and the `count` from there on.
pub(super) struct Packing<'a, T, K, P = Apart> {
    pack: &'a Pack<T, K, P>,
    front: u32,
    pub count: u32,
    /// The size of the front that the look-back was told. It exceeds the real one if a late item's closure panicked.
    counted_front: Option<u32>,
    /// What this warp counts for a group that does not run. See [`Pack::lag`].
    declined: u32,
}

impl<T: Copy, K: Sink<T>, P: Purpose> Packing<'_, T, K, P> {
    #[inline(always)]
    fn slot<M: Machine>(&self, m: M, slot: u32) -> *mut T {
        self.pack.staged.mine(m).wrapping_add(Pack::<T, K, P>::padded(slot as usize, M::LANES))
    }

    /// # Safety
    /// The slot lies within the warp's share and is this lane's, and `item` is a slot of a run.
    #[inline(always)]
    unsafe fn stage<M: Machine>(&self, m: M, slot: u32, item: *const T) {
        // SAFETY: the caller's promise. Slots and runs both start at multiples of 16 bytes, so items fit their pieces.
        unsafe { Wide::<M, T, Single>::store_run(self.slot(m, slot), item, Wide::<M, T, Single>::APPLIES) }
    }

    /// # Safety
    /// The slot holds an item, and a barrier has passed since it was staged.
    #[inline(always)]
    unsafe fn unstage<M: Machine>(&self, m: M, slot: u32) -> T {
        // SAFETY: as in `stage`.
        unsafe { memory::read_whole::<M, T>(self.slot(m, slot)) }
    }

    /// Ends the look-back, with barriers. Returns where the warp's first item goes, and how many it is to store.
    #[inline(always)]
    pub fn claim<M: Machine>(&mut self, cx: &PassThread<M>) -> (usize, u32) {
        let (m, pack, len) = (cx.m, self.pack, self.front + self.count);
        if self.counted_front.is_none() {
            self.count_early(cx, false);
            m.sync_block();
            self.resolve_early(cx);
            m.sync_block();
        }
        if P::STORES_LEN && cx.is_last_tile() && m.warp() + 1 == m.warps() && m.lane() == 0 {
            let (items, room) = (pack.relay.take(cx).unwrap_or(0) + len as usize, pack.sink.room());
            // SAFETY: one thread of each launch or lap stores it, and the status is the launch's.
            unsafe {
                M::global(pack.purpose.stored_len()).write(items.min(room));
                if items > room {
                    cx.header.status.report(
                        m,
                        Fault::Overfull { room, items },
                        #[cfg(debug_assertions)]
                        crate::simt::NO_POSITION,
                    );
                }
            }
        }
        if len == 0 {
            return (0, 0);
        }
        let lost = self.counted_front.map_or(0, |front| front - self.front);
        let start = pack.relay.take(cx).unwrap_or(0) + lost as usize - pack.moved_out;
        if P::IN_PLACE && start + len as usize == cx.end {
            // Nothing has moved yet, and the next span may still be reading the last item as its neighbour.
            return (0, 0);
        }
        (start, pack.sink.room().saturating_sub(start).min(len as usize) as u32)
    }
}

impl<T: Copy, K: Sink<T>, P: Purpose> Drain<T> for Packing<'_, T, K, P> {
    const TAKES_LATE: bool = true;
    // A late item that is counted and then lost leaves a gap, which a stored length would cover.
    const COUNTS_EARLY: bool = !P::STORES_LEN;

    #[inline(always)]
    fn declines<M: Machine>(&mut self, cx: &PassThread<M>) -> bool {
        let (pack, group, lag) = (self.pack, cx.tile() / GROUP as u32, self.pack.lag as u32);
        if M::LANES == 1 || lag == 0 || group < lag || cx.m.agreed(pack.has_headroom(pack.relay.after(cx, group - lag)))
        {
            return false;
        }
        if cx.tile().is_multiple_of(GROUP as u32) && cx.m.warp() == 0 {
            self.declined = pack.sink.room() as u32 + 1;
        }
        true
    }

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, mut run: Run<T, S>) {
        let m = cx.m;
        if M::LANES == 1 {
            // A lone lane stores its empty slots too, to be overwritten, since a branch here would be a coin toss.
            return unroll!(M, k < S::WIDTH, {
                // SAFETY: there is a slot for each item of the span and one more.
                unsafe { self.stage(m, SPILL as u32 + self.count, run.slots().add(k)) };
                self.count += u32::from(run.has(k));
            });
        }
        let mut mask = 0u32;
        unroll!(M, k < S::WIDTH, { mask |= u32::from(run.has(k)) << k });
        let lanes = m.ballot(mask != 0);
        if lanes == 0 {
            return;
        }
        let (before, total) = if S::WIDTH == 1 {
            (warp::below(m, lanes).count_ones(), lanes.count_ones())
        } else {
            // This changes nothing, but the compiler then tests the mask and no longer keeps a predicate for each slot.
            mask = warp::shuffle(m, mask, From::Lane(m.lane() as u32));
            warp::offsets(m, mask.count_ones(), S::WIDTH)
        };
        let mut slot = SPILL as u32 + self.count + before;
        self.count += total;
        unroll!(M, k < S::WIDTH, {
            if mask >> k & 1 != 0 {
                // SAFETY: there is a slot for each item of the span, and the lanes' slots differ.
                unsafe { self.stage(m, slot, run.slots().add(k)) };
                slot += 1;
            }
        });
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, mut run: Run<T, Single>) {
        self.front += u32::from(cx.m.any(run.has(0)));
        if run.has(0) {
            // SAFETY: fewer than `SPILL` items are prepended.
            unsafe { self.stage(cx.m, SPILL as u32 - self.front, run.slots()) }
        }
        if self.counted_front.is_some() {
            cx.m.sync_warp();
        }
    }

    #[inline(always)]
    fn count_early<M: Machine>(&mut self, cx: &PassThread<M>, late: bool) {
        let front = self.front + u32::from(late);
        self.counted_front = Some(front);
        self.pack.relay.post(cx, Carry::open(Some((front + self.count + self.declined) as usize)));
    }

    #[inline(always)]
    fn resolve_early<M: Machine>(&mut self, cx: &PassThread<M>) {
        self.pack.relay.resolve_unless_empty(cx, P::STORES_LEN && cx.is_last_tile());
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &PassThread<M>) {
        let ((start, len), m, first) = (self.claim(cx), cx.m, SPILL as u32 - self.front);
        if len == 0 {
            return;
        }
        // SAFETY: the item is staged, the position is within the room, and the counts give it to no other.
        let copy = |i: u32| unsafe { self.pack.sink.put::<M>(start + i as usize, self.unstage(m, first + i)) };
        cx.call(
            #[inline(always)]
            || copy_out(m, start, len, copy),
        );
    }
}

/// Has the warp `copy` each of `len` staged items, of which the first goes to position `start`.
///
/// Each lane takes the positions that are congruent to it, so that the warp stores whole cache lines.
#[inline(always)]
pub(super) fn copy_out<M: Machine>(m: M, start: usize, len: u32, copy: impl Fn(u32)) {
    let i = (m.lane() as u32).wrapping_sub((start % M::LANES) as u32);
    // Only the first turn can lie before the items. A test for that in the loop slows bytes by a fourteenth.
    if i < len {
        copy(i);
    }
    let mut i = i.wrapping_add(M::LANES as u32);
    while i < len {
        copy(i);
        i += M::LANES as u32;
    }
}
