//! Running values, plain or segmented.
//!
//! A warp scans its span on its own and parks the results in shared memory. Once the look-back has told it what came
//! before, it adds that to them and hands them on.

use crate::{
    func::Operator,
    lookback::{Carry, Relay},
    memory::{self, Region, Wide},
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    step::{Map, Step, Stepped},
    total::Total,
    tuning::Profile,
    unroll, warp,
};
use core::marker::PhantomData;

/// Marks no item of a feed or a source as the start of a segment.
pub fn unsegmented<I, T>(input: I) -> Stepped<I, impl Step<T, Out = (bool, T)> + use<I, T>> {
    fn unmarked<T>(item: T) -> (bool, T) {
        (false, item)
    }
    Stepped { input, step: Map(unmarked::<T>) }
}

/// Scans `(starts a segment, value)` items that come straight from a source, with or without gaps.
#[derive(Clone, Copy)]
pub struct Scan<I, T, Op, const SEGMENTED: bool, const EXCLUSIVE: bool> {
    input: I,
    op: Op,
    init: Option<T>,
    relay: Relay<T>,
    parked: Region<T>,
    /// For each parked run of an input with gaps, a bit for each slot that holds an item.
    masks: Region<u16>,
}
crate::seal!([I, T, Op, const SEGMENTED: bool, const EXCLUSIVE: bool] Scan<I, T, Op, SEGMENTED, EXCLUSIVE>);

impl<I, T: Copy, Op, const SEGMENTED: bool, const EXCLUSIVE: bool> Scan<I, T, Op, SEGMENTED, EXCLUSIVE> {
    fn new(input: I, init: Option<T>, op: Op, relay: Relay<T>) -> Self {
        Self { input, op, init, relay, parked: Region::UNPLACED, masks: Region::UNPLACED }
    }
}

impl<I, T: Copy, Op> Scan<I, T, Op, false, false> {
    /// Each item becomes the running value after it. No item starts a segment.
    pub fn inclusive(input: I, op: Op, relay: Relay<T>) -> Self {
        Self::new(input, None, op, relay)
    }
}

impl<I, T: Copy, Op> Scan<I, T, Op, false, true> {
    /// Each item becomes the running value before it, which starts at `init`. No item starts a segment.
    pub fn exclusive(input: I, init: T, op: Op) -> Self {
        Self::new(input, Some(init), op, Relay::silent())
    }
}

impl<I, T: Copy, Op> Scan<I, T, Op, true, false> {
    /// An inclusive scan that starts afresh in each segment.
    pub fn segmented_inclusive(input: I, op: Op) -> Self {
        Self::new(input, None, op, Relay::silent())
    }
}

impl<I, T: Copy, Op> Scan<I, T, Op, true, true> {
    /// An exclusive scan that starts at `init` in each segment.
    pub fn segmented_exclusive(input: I, init: T, op: Op) -> Self {
        Self::new(input, Some(init), op, Relay::silent())
    }
}

impl<I: Feed<Item = (bool, T)>, T: Copy, Op: Operator<T>, const SEGMENTED: bool, const EXCLUSIVE: bool> Feed
    for Scan<I, T, Op, SEGMENTED, EXCLUSIVE>
{
    type Item = T;
    const EXACT: bool = I::EXACT;
    const PROFILE: Profile = I::PROFILE.and(Profile { looks_back: true, held: size_of::<T>(), ..Profile::NONE });

    super::same_extent!();

    fn reserve(&mut self, layout: &mut Layout) {
        self.input.reserve(layout);
        self.relay.reserve(layout);
        self.parked = Region::place(&mut layout.shared_bytes, layout.tile.warps, layout.tile.span);
        if !I::EXACT {
            self.masks = Region::place(&mut layout.shared_bytes, layout.tile.warps, layout.tile.span / layout.width);
        }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<T>) {
        let scanning = Scanning {
            scan: self,
            drain,
            running: None,
            precise: Total::EMPTY,
            parked: 0,
            parked_full: 0,
            first_item: u32::MAX,
            first_head: u32::MAX,
            closed: false,
            shape: PhantomData::<S>,
        };
        // SAFETY: the caller's promise.
        unsafe { self.input.push::<M, S>(cx, scanning) }
    }
}

/// Positions count slots from the start of the span.
struct Scanning<'a, Sc, T, D, S> {
    scan: &'a Sc,
    drain: D,
    running: Option<T>,
    /// The same value with less rounding, from which a CPU starts again after each stretch.
    precise: Total<T>,
    /// The end of the parked rounds.
    parked: u32,
    /// The end of the full rounds, which come first.
    parked_full: u32,
    first_item: u32,
    first_head: u32,
    /// Whether a segment has started in the span.
    closed: bool,
    shape: PhantomData<S>,
}

impl<I: Feed, T: Copy, Op: Operator<T>, D: Drain<T>, S: Shape, const SEGMENTED: bool, const EXCLUSIVE: bool>
    Scanning<'_, Scan<I, T, Op, SEGMENTED, EXCLUSIVE>, T, D, S>
{
    #[inline(always)]
    fn mask_slot(&self, m: impl Machine, round: u32) -> *mut u16 {
        self.scan.masks.mine(m).wrapping_add(round as usize / S::WIDTH + m.lane())
    }

    /// Has a CPU's running value start again from a more precise one after each stretch.
    #[inline(always)]
    fn keep_digits<M: Machine>(&mut self, cx: &PassThread<M>, starts: bool, value: T) {
        if Total::<T>::may_round() {
            if starts {
                self.precise = Total::EMPTY;
            }
            if self.precise.push(cx, &self.scan.op, Some(value)) {
                self.running = self.precise.get(cx, &self.scan.op);
            }
        }
    }

    /// Adds `prefix` to the parked round at position `round`, and hands it on.
    #[inline(always)]
    fn replay<M: Machine>(&mut self, cx: &PassThread<M>, round: u32, full: bool, prefix: Option<T>) {
        let (m, scan) = (cx.m, self.scan);
        let first = round + (m.lane() * S::WIDTH) as u32;
        let mut run = Run::<T, S>::empty(cx.start + first as usize);
        run.full = full;
        // SAFETY: this lane parked the run, and the mask if the input has gaps.
        let mask = unsafe {
            Wide::<M, T, S>::unpark(m, run.slots(), scan.parked.mine(m).add(round as usize));
            if I::EXACT { 0 } else { memory::read::<M, u16>(self.mask_slot(m, round)) }
        };
        unroll!(M, k < S::WIDTH, {
            let position = first + k as u32;
            let present = full || if I::EXACT { position < (cx.end - cx.start) as u32 } else { mask >> k & 1 != 0 };
            // SAFETY: `accept` filled the slot of each item.
            unsafe { run.assume(k, present) };
            if let (Some(prefix), Some(local)) = (prefix, run.get(k))
                && (!SEGMENTED || position < self.first_head)
            {
                let is_first = EXCLUSIVE && position == self.first_item;
                run.set(k, Some(if is_first { prefix } else { cx.apply(&scan.op, prefix, local) }));
            }
        });
        self.drain.accept(cx, run);
    }
}

impl<I: Feed, T: Copy, Op: Operator<T>, D: Drain<T>, Sh: Shape, const SEGMENTED: bool, const EXCLUSIVE: bool>
    Drain<(bool, T)> for Scanning<'_, Scan<I, T, Op, SEGMENTED, EXCLUSIVE>, T, D, Sh>
{
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<(bool, T), S>) {
        debug_assert_eq!(S::WIDTH, Sh::WIDTH);
        let (m, scan) = (cx.m, self.scan);
        // From a head on, a result needs nothing of earlier spans. A lone lane saves much by not parking it.
        if const { M::LANES == 1 && SEGMENTED && I::EXACT && !Sh::IN_ORDER }
            && let Some((starts, value)) = run.get(0)
            && (starts || self.closed)
        {
            let before = self.running.filter(|_| !starts);
            let after = warp::extend(cx, &scan.op, before, false, value);
            self.running = Some(after);
            self.closed |= starts;
            self.keep_digits(cx, starts, value);
            let result = if EXCLUSIVE { cx.join(&scan.op, scan.init, before) } else { Some(after) };
            return self.drain.accept(cx, Run::single(run.index, result));
        }
        let first = self.parked + (m.lane() * S::WIDTH) as u32;
        let (mut local, mut mask) = (Run::<T, S>::empty(0), 0);
        let heads = warp::scan_round(
            cx,
            &scan.op,
            &run,
            SEGMENTED,
            &mut self.running,
            #[inline(always)]
            |k, starts, before, after| {
                mask |= 1 << k;
                // Where nothing comes before, any real value may stand in: it is replaced below or in `replay`.
                local.set(k, Some(if EXCLUSIVE && !starts { before.unwrap_or(after) } else { after }));
            },
        );
        if const { M::LANES == 1 }
            && let Some((starts, value)) = run.get(0)
        {
            self.keep_digits(cx, starts, value);
        }
        if EXCLUSIVE && !I::EXACT && mask != 0 {
            self.first_item = self.first_item.min(first + u16::trailing_zeros(mask));
        }
        if SEGMENTED {
            let mut closed = self.closed || warp::below(m, heads) != 0;
            self.closed |= heads != 0;
            unroll!(M, k < S::WIDTH, {
                if let (Some((starts, _)), Some(value)) = (run.get(k), local.get(k)) {
                    if starts && !closed {
                        self.first_head = first + k as u32;
                    }
                    closed |= starts;
                    if let Some(init) = scan.init.filter(|_| EXCLUSIVE && closed) {
                        local.set(k, Some(if starts { init } else { cx.apply(&scan.op, init, value) }));
                    }
                }
            });
        }
        // SAFETY: there is room for each round of the span, and these slots are this lane's.
        unsafe {
            Wide::<M, T, S>::park(m, scan.parked.mine(m).add(self.parked as usize), local.slots());
            if !I::EXACT {
                memory::write::<M, u16>(self.mask_slot(m, self.parked), mask);
            }
        }
        self.parked += (M::LANES * S::WIDTH) as u32;
        if run.full {
            self.parked_full = self.parked;
        }
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &PassThread<M>) {
        let scan = self.scan;
        let mut prefix = scan.relay.exchange(cx, &scan.op, Carry { value: self.running, closed: self.closed });
        if EXCLUSIVE {
            prefix = cx.join(&scan.op, scan.init, prefix);
            self.first_item = if I::EXACT { 0 } else { warp::min(cx.m, self.first_item) };
        }
        if SEGMENTED {
            self.first_head = warp::min(cx.m, self.first_head);
        }
        let (mut round, step) = (0, (M::LANES * Sh::WIDTH) as u32);
        while round < self.parked_full && !cx.stopped() {
            self.replay(cx, round, true, prefix);
            round += step;
        }
        while round < self.parked && !cx.stopped() {
            self.replay(cx, round, false, prefix);
            round += step;
        }
        self.drain.close(cx);
    }
}
