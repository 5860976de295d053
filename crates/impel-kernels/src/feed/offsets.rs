//! Segments whose ends are known by position: stored offsets, or a fixed width.

use crate::{
    fault::{Fault, Status},
    index::Integer,
    memory,
    pass::PassThread,
    simt::Machine,
    source::Slice,
    warp,
};
use core::ops::Range;

/// Boundaries that must rise from 0 to the number of items without falling.
pub trait Offsets: Copy + crate::sealed::Sealed {
    /// How many segments there are.
    fn segments(&self) -> usize;

    /// The length of all segments but the last, if the host knows that they have one.
    fn width(&self) -> Option<usize> {
        None
    }

    /// Where `segment` starts, and the one before it ends.
    ///
    /// # Safety
    /// `segment` is at most their number, and the memory of the offsets is still there.
    unsafe fn start<M: Machine>(&self, segment: usize) -> usize;

    /// Finds out whether they do. Until then, no address may come from them.
    ///
    /// # Safety
    /// Their memory is still there, and the status is valid for the launch.
    #[inline(always)]
    unsafe fn check<M: Machine>(&self, _status: &Status) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether the pass may run, on which all its threads agree. If not, it reports why.
    ///
    /// # Safety
    /// As for `check`.
    #[inline(always)]
    unsafe fn admit<M: Machine>(&self, cx: &PassThread<M>) -> bool {
        // SAFETY: the caller's promise.
        !cx.m.any_failed(cx.attempt(|| unsafe { self.check::<M>(&cx.header.status) }).is_none())
    }

    /// Brings the offsets from `segment` on into the cache.
    #[inline(always)]
    fn prefetch<M: Machine>(&self, _segment: usize) {}

    /// The segments that end, and the items that lie, in this warp's span of the merge path.
    ///
    /// The path takes each item and each segment's end as one unit of work, so empty and enormous segments balance alike.
    ///
    /// # Safety
    /// The work is the number of segments plus `items`, and the memory of the offsets is still there.
    #[inline(always)]
    unsafe fn share<M: Machine>(&self, cx: &PassThread<M>, items: usize) -> (Range<usize>, Range<usize>) {
        let ended_before = |unit: usize, least: usize, most: usize| {
            let candidates = least.max(unit.saturating_sub(items))..most.min(self.segments());
            // SAFETY: the candidates are segments.
            warp::partition_point(cx.m, candidates, |segment| unsafe { self.start::<M>(segment + 1) } + segment < unit)
        };
        let first = ended_before(cx.start, 0, cx.start);
        let last = ended_before(cx.end, first, first + (cx.end - cx.start));
        (first..last, cx.start - first..cx.end - last)
    }
}

/// Offsets in device memory.
#[derive(Clone, Copy)]
pub struct Stored<T> {
    /// One more than there are segments.
    offsets: Slice<T>,
    /// How many items they must cover.
    pub(crate) items: usize,
}
crate::seal!([T] Stored<T>);

impl<T: Integer> Stored<T> {
    /// # Safety
    /// There is an offset. The last pass to end in [`FindStray`](crate::consumer::FindStray) before they are checked is theirs.
    pub unsafe fn new(offsets: Slice<T>, items: usize) -> Self {
        Self { offsets, items }
    }

    /// # Safety
    /// There is such an offset, and its memory is still there.
    #[inline(always)]
    unsafe fn get<M: Machine>(&self, position: usize) -> i128 {
        // SAFETY: the caller's promise.
        unsafe { memory::read::<M, T>(self.offsets.at::<M>(position)) }.widen()
    }

    /// Whether there is such an offset after the first, and it exceeds the items or is less than the one before it.
    ///
    /// # Safety
    /// Their memory is still there.
    #[inline(always)]
    pub(crate) unsafe fn is_stray<M: Machine>(&self, position: usize) -> bool {
        // SAFETY: the caller's promise, and both are in range.
        (1..self.offsets.len).contains(&position)
            && unsafe { !(self.get::<M>(position - 1)..=self.items as i128).contains(&self.get::<M>(position)) }
    }
}

impl<T: Integer> Offsets for Stored<T> {
    #[inline(always)]
    fn segments(&self) -> usize {
        self.offsets.len - 1
    }

    #[inline(always)]
    unsafe fn start<M: Machine>(&self, segment: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { self.get::<M>(segment) as usize }
    }

    #[inline(always)]
    unsafe fn check<M: Machine>(&self, status: &Status) -> Result<(), Fault> {
        // SAFETY: the caller's promise, and each position is that of an offset.
        let offset = |position| unsafe { self.get::<M>(position) };
        // SAFETY: the caller's promise, and the pass that looks for strays has ended.
        let stray = unsafe { Some(memory::read::<M, _>(status.suspect::<M>())).filter(|&at| self.is_stray::<M>(at)) };
        let (last, len) = (self.segments(), self.items);
        let (early, late) = ((offset(0) != 0).then_some(0), (offset(last) != len as i128).then_some(last));
        early
            .or(stray)
            .or(late)
            .map_or(Ok(()), |position| Err(Fault::Offset { position, offset: offset(position), len }))
    }

    #[inline(always)]
    fn prefetch<M: Machine>(&self, segment: usize) {
        // SAFETY: the index is in range.
        M::prefetch(unsafe { self.offsets.at::<M>(segment.min(self.segments())) });
    }
}

/// Segments of one width, but for a shorter last one.
#[derive(Clone, Copy)]
pub struct Chunks {
    width: usize,
    items: usize,
    segments: usize,
}
crate::seal!(Chunks);

impl Chunks {
    /// `width` is not 0.
    pub fn new(items: usize, width: usize) -> Self {
        Self { width, items, segments: items.div_ceil(width) }
    }
}

impl Offsets for Chunks {
    #[inline(always)]
    fn segments(&self) -> usize {
        self.segments
    }

    fn width(&self) -> Option<usize> {
        Some(self.width)
    }

    #[inline(always)]
    unsafe fn start<M: Machine>(&self, segment: usize) -> usize {
        if segment < self.segments { segment * self.width } else { self.items }
    }
}
