//! Stores the items of a stream with gaps side by side, in order.

use crate::{
    lookback::{Carry, Relay},
    memory::{self, Region},
    pass::{Consumer, Context, Drain, Layout, SPILL},
    run::{Run, Shape, Single},
    simt::Machine,
    sink::Sink,
    tuning::Profile,
    unroll, warp,
};
use core::mem::MaybeUninit;

/// Reports the number of items through its relay, and drops those for which the sink has no room.
///
/// Each warp packs its items in shared memory first, so that the wait for its position holds no registers.
#[derive(Clone, Copy)]
pub struct Pack<T, K, const IN_PLACE: bool = false> {
    /// Where the items go.
    pub sink: K,
    relay: Relay<usize>,
    staged: Region<T>,
    /// How many items of earlier launches are no longer in the sink.
    pub moved_out: usize,
    /// A launch runs only if the sink still has room for this many items, unless it is 0.
    pub headroom: usize,
}

impl<T: Copy, K: Sink<T>, const IN_PLACE: bool> Pack<T, K, IN_PLACE> {
    /// Packs into `sink`, and reports the count to a slot in host memory.
    pub fn new(sink: K, report: *mut u64) -> Self {
        Self { sink, relay: Relay::reporting_to(report), staged: Region::UNPLACED, moved_out: 0, headroom: 0 }
    }
}

impl<T: Copy, K: Sink<T>, const IN_PLACE: bool> Consumer<T> for Pack<T, K, IN_PLACE> {
    const PROFILE: Profile = Profile { looks_back: true, packs: true, held: size_of::<T>(), ..Profile::NONE };
    const IN_PLACE: bool = IN_PLACE;

    fn reserve(&mut self, layout: &mut Layout) {
        self.relay.reserve(layout);
        self.staged = Region::place(&mut layout.shared_bytes, layout.warps, SPILL + layout.span + SPILL);
    }

    #[inline(always)]
    fn admits<M: Machine>(&self, cx: &Context<M>) -> bool {
        self.headroom == 0
            || self
                .relay
                .seed(cx)
                .is_some_and(|seed| seed.value.unwrap_or(0) - self.moved_out + self.headroom <= self.sink.room())
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<T> {
        Packing { pack: self, front: 0, count: 0, counted_front: None }
    }
}

/// The staged items are the `front` before slot `SPILL` and the `count` from there on.
struct Packing<'a, T, K, const IN_PLACE: bool> {
    pack: &'a Pack<T, K, IN_PLACE>,
    front: u32,
    count: u32,
    /// The size of the front that the look-back was told. It exceeds the real one if a late item's closure panicked.
    counted_front: Option<u32>,
}

impl<T: Copy, K: Sink<T>, const IN_PLACE: bool> Packing<'_, T, K, IN_PLACE> {
    #[inline(always)]
    fn slot(&self, m: impl Machine, slot: u32) -> *mut T {
        self.pack.staged.mine(m).wrapping_add(slot as usize)
    }

    #[inline(always)]
    fn add(left: usize, right: usize) -> usize {
        left.wrapping_add(right)
    }
}

impl<T: Copy, K: Sink<T>, const IN_PLACE: bool> Drain<T> for Packing<'_, T, K, IN_PLACE> {
    const COUNTS_EARLY: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &Context<M>, mut run: Run<T, S>) {
        let m = cx.m;
        let lanes = m.ballot(!run.is_empty::<M>());
        if lanes == 0 {
            return;
        }
        let (before, total) = if S::WIDTH == 1 {
            (warp::below(m, lanes).count_ones(), lanes.count_ones())
        } else {
            warp::offsets(m, run.count::<M>(), S::WIDTH)
        };
        let mut to = self.slot(m, SPILL as u32 + self.count + before).cast::<MaybeUninit<T>>();
        self.count += total;
        unroll!(M, k < S::WIDTH, {
            // A lone lane stores its empty slots too, to be overwritten, since a branch here would be a coin toss.
            if M::LANES == 1 || run.has(k) {
                // SAFETY: there is a slot for each item of the span and one more, and the lanes' slots differ.
                unsafe { memory::write::<M, _>(to, run.slots().cast::<MaybeUninit<T>>().add(k).read()) };
                to = to.wrapping_add(usize::from(run.has(k)));
            }
        });
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &Context<M>, run: Run<T, Single>) {
        self.front += u32::from(cx.m.any(run.has(0)));
        if let Some(item) = run.get(0) {
            // SAFETY: fewer than `SPILL` items are prepended. Lane 0 itself reads the first of them, and any other
            // comes before the barriers in `close`.
            unsafe { memory::write::<M, T>(self.slot(cx.m, SPILL as u32 - self.front), item) }
        }
    }

    #[inline(always)]
    fn count_early<M: Machine>(&mut self, cx: &Context<M>, late: bool) {
        let front = self.front + u32::from(late);
        self.counted_front = Some(front);
        self.pack.relay.post(cx, Carry::open(Some((front + self.count) as usize)));
    }

    #[inline(always)]
    fn resolve_early<M: Machine>(&mut self, cx: &Context<M>) {
        self.pack.relay.resolve(cx, &Self::add);
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &Context<M>) {
        let (m, pack, len) = (cx.m, self.pack, self.front + self.count);
        let start = match self.counted_front {
            Some(front) => pack.relay.take(cx).unwrap_or(0) + (front - self.front) as usize,
            None => pack.relay.exchange(cx, &Self::add, Carry::open(Some(len as usize))).unwrap_or(0),
        } - pack.moved_out;
        if IN_PLACE && start + len as usize == cx.end {
            // Nothing has moved yet, and the next span may still be reading the last item as its neighbour.
            return;
        }
        let len = pack.sink.room().saturating_sub(start).min(len as usize) as u32;
        let first = self.slot(m, SPILL as u32 - self.front);
        cx.call(
            #[inline(always)]
            || {
                let mut i = m.lane() as u32;
                while i < len {
                    // SAFETY: the item is staged, the position is within the room, and the counts give it to no other.
                    unsafe { pack.sink.put::<M>(start + i as usize, memory::read::<M, T>(first.add(i as usize))) };
                    i += M::LANES as u32;
                }
            },
        );
    }
}
