//! Reduces segments whose ends are known by position, empty ones too.
//!
//! A warp scans each haul into shared memory. Then each lane takes one segment that ended in it, and picks up the
//! running value at its last item.

use super::{
    linear::Haul,
    mark_offsets::Marks,
    offsets::Offsets,
    reduce_marked::{Late, close_segments},
};
use crate::{
    func::Operator,
    lookback::{Carry, Relay},
    memory::{self, Region, Wide},
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::Source,
    total,
    tuning::{Profile, rows},
    warp,
};
use core::ops::Range;

/// The total of each segment.
#[derive(Clone, Copy)]
pub struct ReduceOffsets<I, T, O, Op> {
    source: I,
    offsets: O,
    empty: Option<T>,
    op: Op,
    relay: Relay<T>,
    marks: Marks,
    scanned: Region<T>,
}
crate::seal!([I, T, O, Op] ReduceOffsets<I, T, O, Op>);

impl<I, T: Copy, O, Op> ReduceOffsets<I, T, O, Op> {
    /// `empty` is the total of an empty segment.
    ///
    /// # Safety
    /// The offsets were made for the source's length, and that plus the segments fits in a `usize`. `empty` is `None` only if
    /// no segment is empty.
    pub unsafe fn new(source: I, offsets: O, empty: Option<T>, op: Op) -> Self {
        Self { source, offsets, empty, op, relay: Relay::silent(), marks: Marks::UNPLACED, scanned: Region::UNPLACED }
    }
}

impl<I: Source<Item = T>, T: Copy, O: Offsets, Op: Operator<T>> Feed for ReduceOffsets<I, T, O, Op> {
    type Item = T;
    const EXACT: bool = true;
    const PROFILE: Profile = Profile {
        looks_back: true,
        folds: true,
        searches: true,
        looks_up: true,
        hauled: size_of::<T>() + 1,
        ..I::PROFILE
    };

    #[inline(always)]
    fn work(&self) -> usize {
        self.source.len() + self.offsets.segments()
    }

    fn bound(&self) -> usize {
        self.offsets.segments()
    }

    fn reserve(&mut self, layout: &mut Layout) {
        self.relay.reserve(layout);
        self.marks.reserve(layout);
        self.scanned = Region::place(&mut layout.shared_bytes, layout.tile.warps, layout.haul);
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        // SAFETY: the work is as `share` asks, so its ranges are in range and this warp's alone.
        unsafe {
            if !self.offsets.admit(cx) {
                return;
            }
            let (segments, items) = self.offsets.share(cx, self.source.len());
            if const { M::LANES == 1 } {
                return self.segment_by_segment(cx, segments, items, drain);
            }
            let began_before = self.offsets.start::<M>(segments.start) < items.start;
            let mut span = Span { segments: segments.clone(), first_item: items.start, running: None, late: None };
            self.haul_by_haul::<M, S>(cx, &mut span, items, &mut drain);
            let ends_any = !segments.is_empty();
            let running = Carry { value: span.running, closed: ends_any || !began_before };
            let late = (ends_any && began_before).then_some(Late { index: segments.start, part: span.late });
            close_segments(cx, &self.op, &self.relay, running, (late, true), drain);
        }
    }
}

/// How far a warp has come.
struct Span<T> {
    /// The segments that end in the span and are not yet handed on.
    segments: Range<usize>,
    first_item: usize,
    /// The total so far of the segment after those handed on.
    running: Option<T>,
    /// In lane 0, the span's part of a segment that was begun before it.
    late: Option<T>,
}

impl<I: Source<Item = T>, T: Copy, O: Offsets, Op: Operator<T>> ReduceOffsets<I, T, O, Op> {
    /// # Safety
    /// The span and `items` come from `share`.
    #[inline(always)]
    unsafe fn haul_by_haul<M: Machine, S: Shape>(
        &self,
        cx: &PassThread<M>,
        span: &mut Span<T>,
        items: Range<usize>,
        drain: &mut impl Drain<T>,
    ) {
        let m = cx.m;
        // The segment that the span leaves open starts in it too.
        let limit = self.offsets.segments().min(span.segments.end + 1);
        self.marks.clear::<M, S>(m);
        m.sync_warp();
        // Any later hauls start on whole rounds, so that they load whole cache lines.
        let round_end = (items.start | (M::LANES * S::WIDTH - 1)).saturating_add(1);
        let first_end = if items.len() <= M::LANES * S::WIDTH { items.end } else { items.end.min(round_end) };
        let mut haul = Haul::next::<M, S>(items.start, first_end);
        loop {
            // SAFETY: the caller's promise. The segments before the haul are handed on, so those after the next one
            // start in it or later. Each run of the haul has its own aligned room.
            unsafe {
                let next = span.segments.start + 1;
                haul.read::<M, S, I>(
                    cx,
                    &self.source,
                    || _ = self.marks.set(m, &self.offsets, haul, next, limit),
                    #[inline(always)]
                    |run| {
                        let (run, mut scanned) = (self.marks.take(m, haul, run), Run::<T, S>::empty(0));
                        warp::scan_round(cx, &self.op, &run, true, &mut span.running, |k, _, _, after| {
                            scanned.set(k, Some(after));
                        });
                        let to = self.scanned.mine(m).add(run.index - haul.start);
                        Wide::<M, T, S>::store_run(to, scanned.slots(), Wide::<M, T, S>::APPLIES);
                    },
                );
                if cx.stopped() {
                    return;
                }
                m.sync_warp();
                self.hand_on(cx, span, haul, drain);
            }
            if haul.end == items.end {
                return;
            }
            haul = Haul::next::<M, S>(haul.end, items.end);
        }
    }

    /// Gives the drain each segment that ends in the haul.
    ///
    /// # Safety
    /// The haul is scanned, and the segments that end before it are handed on.
    #[inline(always)]
    unsafe fn hand_on<M: Machine>(
        &self,
        cx: &PassThread<M>,
        span: &mut Span<T>,
        haul: Haul,
        drain: &mut impl Drain<T>,
    ) {
        let m = cx.m;
        loop {
            let segment = span.segments.start + m.lane();
            let (mut ends, mut ends_haul, mut total) = (false, false, None);
            if segment < span.segments.end {
                // SAFETY: it is a segment. If it has items in the span and ends in the haul, the last is scanned.
                unsafe {
                    let (start, end) = (self.offsets.start::<M>(segment), self.offsets.start::<M>(segment + 1));
                    (ends, ends_haul) = (end <= haul.end, end == haul.end);
                    if ends && start.max(span.first_item) < end {
                        total = Some(memory::read::<M, T>(self.scanned.mine(m).add(end - 1 - haul.start)));
                    }
                    if ends && start < span.first_item {
                        span.late = total.take();
                    } else if ends && start == end {
                        total = self.empty;
                    }
                }
            }
            let ended = m.ballot(ends).count_ones() as usize;
            if ended == 0 {
                return;
            }
            if m.any(ends_haul) {
                span.running = None;
            }
            span.segments.start += ended;
            drain.accept(cx, Run::single(segment, total));
            if ended < M::LANES {
                return;
            }
        }
    }

    /// A lone lane has no use for the scan: it folds each segment as a plain loop would.
    ///
    /// A segment that has only just begun is left whole to the next span, so a tile waits for others only in a long one.
    ///
    /// # Safety
    /// `segments` and `items` come from `share`.
    #[inline(always)]
    unsafe fn segment_by_segment<M: Machine>(
        &self,
        cx: &PassThread<M>,
        segments: Range<usize>,
        items: Range<usize>,
        mut drain: impl Drain<T>,
    ) {
        // SAFETY: neighbouring spans move their boundary alike, so each item is in one span, and there in one segment.
        let fold = |items| total::of_range(cx, &self.op, items, |index| unsafe { self.source.read::<M>(index) });
        // SAFETY: these are segments, or their number.
        let start_of = |segment| unsafe { self.offsets.start::<M>(segment) };
        let boundary = |head, item| if item - head <= rows::handed_over(cx.header.span) { head } else { item };
        let (head, last_head) = (start_of(segments.start), start_of(segments.end));
        let (first, end) = (boundary(head, items.start), boundary(last_head, items.end));
        let is_late = head < first && !segments.is_empty();

        let (mut whole, mut late) = (segments.clone(), None);
        if is_late {
            whole.start += 1;
            late = fold(first..start_of(whole.start));
        }
        let mut start = start_of(whole.start);
        for segment in whole {
            let end = start_of(segment + 1);
            let total = if start == end { self.empty } else { fold(start..end) };
            if cx.failed() {
                break;
            }
            drain.accept(cx, Run::single(segment, total));
            start = end;
        }
        let closed = head == first || is_late;
        self.relay.post(cx, Carry { value: fold(last_head.max(first)..end), closed });
        let before = self.relay.look_back(cx, &self.op, |_| is_late);
        if is_late {
            drain.prepend(cx, Run::single(segments.start, cx.join(&self.op, before, late)));
        }
        drain.close(cx);
    }
}
