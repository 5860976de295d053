//! Stores the items that pass a test in one buffer and the rest in another, each in order.

use super::{Pack, pack::copy_out, retain::passes};
use crate::{
    func::{AddCounts, Func},
    lookback::{Carry, Relay},
    memory::{self, Region},
    pass::{Consumer, Drain, Layout, PassThread, SPILL},
    run::{Run, Shape, Single},
    simt::Machine,
    sink::{Discard, Sink},
    source::Slice,
    step::{self, Filter},
    tuning::{Profile, SPREAD_COST},
    unroll,
    warp::{self, From},
};
use core::hint::select_unpredictable;

/// One of the two outputs.
#[derive(Clone, Copy)]
pub struct Part<T> {
    sink: Slice<T>,
    relay: Relay<usize>,
}

impl<T> Part<T> {
    /// Fills `sink`, which has room for the feed's bound, and reports the count through the relay.
    pub fn new(sink: Slice<T>, relay: Relay<usize>) -> Self {
        Self { sink, relay }
    }
}

/// Each warp stages the items that pass from the bottom of its shared memory, and the others from the top.
#[derive(Clone, Copy)]
pub struct Partition<T, F> {
    test: F,
    yes: Part<T>,
    no: Part<T>,
    staged: Region<T>,
    slots: usize,
}
crate::seal!([T, F] Partition<T, F>);

impl<T, F> Partition<T, F> {
    /// The test takes a reference to an item.
    pub fn new(test: F, yes: Part<T>, no: Part<T>) -> Self {
        Self { test, yes, no, staged: Region::UNPLACED, slots: 0 }
    }
}

/// The slots for a span's items, with those for prepended ones at both ends.
#[inline(always)]
fn slots(span: usize) -> usize {
    SPILL + span + SPILL + SPILL
}

impl<T: Copy, F: for<'a> Func<(&'a T,), Output = bool>> Consumer<T> for Partition<T, F> {
    const PROFILE: Profile = <Pack<T, Discard> as Consumer<T>>::PROFILE;

    fn reserve(&mut self, layout: &mut Layout) {
        self.yes.relay.reserve(layout);
        self.no.relay.reserve(layout);
        self.slots = slots(layout.yields);
        let slots = Pack::<T, Discard>::padded(self.slots, layout.limits.lanes());
        self.staged = Region::place(&mut layout.shared_bytes, layout.tile.warps, slots);
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<T> {
        let empty = Stretch { start: SPILL as u32, end: SPILL as u32 };
        Partitioning { partition: self, yes: empty, no: empty }
    }
}

/// The places of a part's staged items, counted from its own end of the slots.
#[derive(Clone, Copy)]
struct Stretch {
    start: u32,
    end: u32,
}

struct Partitioning<'a, T, F> {
    partition: &'a Partition<T, F>,
    yes: Stretch,
    no: Stretch,
}

impl<T: Copy, F> Partitioning<'_, T, F> {
    /// The slot of a place in one of the parts.
    #[inline(always)]
    fn slot(&self, passed: bool, place: u32) -> u32 {
        if passed { place } else { self.partition.slots as u32 - 1 - place }
    }

    #[inline(always)]
    fn address<M: Machine>(&self, m: M, slot: u32) -> *mut T {
        self.partition.staged.mine(m).wrapping_add(Pack::<T, Discard>::padded(slot as usize, M::LANES))
    }

    /// Copies a part's staged items out, once its relay is resolved.
    #[inline(always)]
    fn store<M: Machine>(&self, cx: &PassThread<M>, passed: bool, part: &Part<T>, Stretch { start, end }: Stretch) {
        let (first, len) = (part.relay.take(cx).unwrap_or(0), end - start);
        let copy = |i: u32| {
            let staged = self.address(cx.m, self.slot(passed, start + i));
            // SAFETY: the item was staged before a barrier, the sink has room, and the counts give its position to no other.
            unsafe { part.sink.put::<M>(first + i as usize, memory::read::<M, T>(staged)) }
        };
        copy_out(cx.m, first, len, copy);
    }
}

impl<T: Copy, F: for<'a> Func<(&'a T,), Output = bool>> Drain<T> for Partitioning<'_, T, F> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn is_costly<M: Machine>() -> bool {
        step::is_costly::<M, T, Filter<F>, SPREAD_COST>()
    }

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<T, S>) {
        let (m, mut passed) = (cx.m, 0u32);
        unroll!(M, k < S::WIDTH, {
            passed |= u32::from(run.get(k).is_some_and(|item| passes(cx, &self.partition.test, item))) << k;
        });
        // This changes nothing, but the compiler then tests the bits and no longer keeps a predicate for each slot.
        let passed = warp::shuffle(m, passed, From::Lane(m.lane() as u32));
        let (yes_before, yes) = warp::offsets(m, passed.count_ones(), S::WIDTH);
        let (before, all) = match run.full {
            true => ((m.lane() * S::WIDTH) as u32, (M::LANES * S::WIDTH) as u32),
            false => warp::offsets(m, run.count::<M>(), S::WIDTH),
        };
        let (mut up, mut down) = (self.yes.end + yes_before, self.slot(false, self.no.end + before - yes_before));
        (self.yes.end, self.no.end) = (self.yes.end + yes, self.no.end + all - yes);
        unroll!(M, k < S::WIDTH, {
            if let Some(item) = run.get(k) {
                let bit = passed >> k & 1;
                // SAFETY: there is a slot for each item of the span, and the lanes' slots differ.
                unsafe { memory::write::<M, T>(self.address(m, select_unpredictable(bit != 0, up, down)), item) };
                (up, down) = (up + bit, down + bit - 1);
            }
        });
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<T, Single>) {
        let passed = run.get(0).map(|item| passes(cx, &self.partition.test, item));
        self.yes.start -= u32::from(cx.m.any(passed == Some(true)));
        self.no.start -= u32::from(cx.m.any(passed == Some(false)));
        if let (Some(item), Some(passed)) = (run.get(0), passed) {
            let slot = self.slot(passed, if passed { self.yes.start } else { self.no.start });
            // SAFETY: fewer than `SPILL` items are prepended, and only lane 0 has one.
            unsafe { memory::write::<M, T>(self.address(cx.m, slot), item) };
        }
    }

    #[inline(always)]
    fn close<M: Machine>(self, cx: &PassThread<M>) {
        let Partition { yes, no, .. } = self.partition;
        yes.relay.post(cx, Carry::open(Some((self.yes.end - self.yes.start) as usize)));
        no.relay.post(cx, Carry::open(Some((self.no.end - self.no.start) as usize)));
        cx.m.sync_block();
        yes.relay.resolve(cx, &AddCounts);
        no.relay.resolve(cx, &AddCounts);
        cx.m.sync_block();
        self.store(cx, true, yes, self.yes);
        self.store(cx, false, no, self.no);
    }
}
