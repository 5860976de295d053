//! Flags the items at which the segments of some offsets start.

use super::{Offsets, linear::Haul};
use crate::{
    memory::{self, Region, Wide},
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::Source,
    tuning::Profile,
    unroll,
    warp::{self, From},
};

/// A flag in shared memory for each item of a haul. All are false between hauls.
#[derive(Clone, Copy)]
pub struct Marks(Region<bool>);

impl Marks {
    pub const UNPLACED: Self = Self(Region::UNPLACED);

    pub fn reserve(&mut self, layout: &mut Layout) {
        self.0 = Region::place(&mut layout.shared_bytes, layout.tile.warps, layout.haul);
    }

    /// Clears all flags. A warp barrier must come before the first is set.
    #[inline(always)]
    pub fn clear<M: Machine, S: Shape>(self, m: M) {
        unroll!(M, round < S::ROUNDS, { self.clear_run::<M, S>(m, (round * M::LANES + m.lane()) * S::WIDTH) });
    }

    #[inline(always)]
    fn clear_run<M: Machine, S: Shape>(self, m: M, position: usize) {
        let mut zeros = Run::<bool, S>::empty(0);
        unroll!(M, k < S::WIDTH, { zeros.set(k, Some(false)) });
        // SAFETY: the run lies within the haul, is aligned like any run, and is this lane's.
        unsafe {
            Wide::<M, bool, S>::store_run(self.0.mine(m).add(position), zeros.slots(), Wide::<M, bool, S>::APPLIES)
        }
    }

    /// Flags each item of the haul at which a segment from `segment` on starts, and returns the first segment that
    /// starts after the haul, or `limit`.
    ///
    /// # Safety
    /// No segment from `segment` on starts before the haul, `limit` is at most their number, and the memory of the
    /// offsets is still there. A warp barrier has passed since flags were last cleared.
    #[inline(always)]
    pub unsafe fn set<M: Machine>(
        self,
        m: M,
        offsets: &impl Offsets,
        haul: Haul,
        mut segment: usize,
        limit: usize,
    ) -> usize {
        loop {
            let mine = segment + m.lane();
            let (mut start, mut end) = (haul.end, haul.end);
            if mine < limit {
                // SAFETY: it is a segment.
                (start, end) = unsafe { (offsets.start::<M>(mine), offsets.start::<M>(mine + 1)) };
            }
            let flags = start < haul.end && start < end;
            if flags {
                // SAFETY: the item lies in the haul, and only one segment that is not empty starts at it.
                unsafe { memory::write::<M, bool>(self.0.mine(m).add(start - haul.start), true) }
            }
            let passed = m.ballot(start < haul.end).count_ones() as usize;
            segment += passed;
            if passed < M::LANES {
                m.sync_warp();
                return segment;
            }
            offsets.prefetch::<M>(segment + 2 * M::LANES + m.lane());
            if M::LANES > 1 && !m.any(flags) {
                // There may be millions more empty segments here.
                let here = warp::shuffle(m, start, From::Lane(0));
                // SAFETY: the candidates are segments.
                segment = warp::partition_point(m, segment..limit, |s| unsafe { offsets.start::<M>(s + 1) } == here);
            }
        }
    }

    /// Pairs a run of the haul with its flags, and clears them.
    #[inline(always)]
    pub fn take<M: Machine, T, S: Shape>(self, m: M, haul: Haul, mut run: Run<T, S>) -> Run<(bool, T), S> {
        let position = run.index - haul.start;
        let (mut flags, mut marked) = (Run::<bool, S>::empty(0), Run::empty(run.index));
        // SAFETY: as in `clear_run`.
        unsafe {
            Wide::<M, bool, S>::load_run(flags.slots(), self.0.mine(m).add(position), Wide::<M, bool, S>::APPLIES)
        };
        self.clear_run::<M, S>(m, position);
        marked.full = run.full;
        unroll!(M, k < S::WIDTH, {
            // SAFETY: the flag was just loaded, and every flag is valid.
            let starts = unsafe { flags.slots().add(k).read() };
            marked.set(k, run.take(k).map(|item| (starts, item)));
        });
        marked
    }
}

/// Marks the first item of each segment.
#[derive(Clone, Copy)]
pub struct MarkOffsets<I, O> {
    source: I,
    offsets: O,
    marks: Marks,
}
crate::seal!([I, O] MarkOffsets<I, O>);

impl<I, O> MarkOffsets<I, O> {
    /// # Safety
    /// The offsets were made for the source's length.
    pub unsafe fn new(source: I, offsets: O) -> Self {
        Self { source, offsets, marks: Marks::UNPLACED }
    }
}

impl<I: Source, O: Offsets> MarkOffsets<I, O> {
    /// A lone lane needs no flags.
    ///
    /// # Safety
    /// As for `push`. The offsets are valid, and `segment` is the first that does not start before the span.
    #[inline(always)]
    unsafe fn segment_by_segment<M: Machine>(
        &self,
        cx: &PassThread<M>,
        mut segment: usize,
        drain: &mut impl Drain<(bool, I::Item)>,
    ) {
        let mut index = cx.start;
        macro_rules! hand_on {
            ($starts:literal) => {{
                // SAFETY: the item lies in the span, and is read once.
                let item = cx.attempt(|| unsafe { self.source.read::<M>(index) });
                let (Some(item), false) = (item, cx.stopped()) else { return };
                let mut run = Run::single(index, Some(($starts, item)));
                run.full = true;
                drain.accept(cx, run);
                index += 1;
            }};
        }
        while index < cx.end {
            // SAFETY: it is a segment or their number, whose start is the length and so is never passed.
            let head = unsafe { self.offsets.start::<M>(segment) };
            while index < head.min(cx.end) {
                hand_on!(false);
            }
            // An empty segment has the same head as the one before it.
            if index == head && index < cx.end {
                hand_on!(true);
            }
            segment += 1;
        }
    }
}

impl<I: Source, O: Offsets> Feed for MarkOffsets<I, O> {
    type Item = (bool, I::Item);
    const EXACT: bool = true;
    const PROFILE: Profile = Profile { searches: true, looks_up: true, ..I::PROFILE };

    #[inline(always)]
    fn work(&self) -> usize {
        self.source.len()
    }

    fn bound(&self) -> usize {
        self.source.len()
    }

    fn reserve(&mut self, layout: &mut Layout) {
        self.marks.reserve(layout);
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<Self::Item>) {
        let (m, segments) = (cx.m, self.offsets.segments());
        // SAFETY: the caller's promise.
        if !unsafe { self.offsets.admit(cx) } {
            return;
        }
        self.marks.clear::<M, S>(m);
        // SAFETY: the candidates are segments.
        let first = warp::partition_point(m, 0..segments, |s| unsafe { self.offsets.start::<M>(s) } < cx.start);
        if const { M::LANES == 1 } {
            // SAFETY: the caller's promise, and the offsets are admitted.
            unsafe { self.segment_by_segment(cx, first, &mut drain) };
            return drain.close(cx);
        }
        let (segment, mut start) = (core::cell::Cell::new(first), cx.start);
        while start < cx.end && !cx.stopped() {
            let haul = Haul::next::<M, S>(start, cx.end);
            m.sync_warp();
            // SAFETY: the span lies within the source and is this warp's alone. `segment` is the first not yet flagged.
            unsafe {
                haul.read::<M, S, I>(
                    cx,
                    &self.source,
                    || segment.set(self.marks.set(m, &self.offsets, haul, segment.get(), segments)),
                    #[inline(always)]
                    |run| drain.accept(cx, self.marks.take(m, haul, run)),
                );
            }
            start = haul.end;
        }
        drain.close(cx);
    }
}
