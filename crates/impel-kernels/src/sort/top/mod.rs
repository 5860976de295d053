//! The `k` best items of each segment, or of a whole pipeline.
//!
//! A whole pipeline is read by a pass, in which those items [`Qualify`] that reach a bar. A [`Sample`] may set that.
//!
//! Both methods for segments select on [`Entry`]s, which hold a key's rank and a place, and make only the winners' items. Both rest on
//! one fact: if a segment is cut into groups of neighbours, its `k` best items lie in the `k` groups with the best leaders.
//!
//! A [`Sieve`] gives each segment to some lanes of one warp, which keep the entries in shared memory. Where `k` is too large
//! for that, or the segments are few and long, a tournament of [`Heat`]s and sorts narrows the groups down.
//!
//! A key that changes between two reads gives other items of the same segment.

mod candidate;
mod entry;
mod qualify;
mod sample;
mod shortlist;
mod sieve;
mod tournament;

pub use candidate::{Again, Candidate, Keyed, Nominate};
pub use entry::{BestFirst, Entry, Rank, RankOf};
pub use qualify::{Qualify, Tally};
pub use sample::Sample;
pub use sieve::Sieve;
pub use tournament::{Award, Heat};

use crate::{
    fault::Thread,
    feed::Offsets,
    memory::{read, write},
    simt::Machine,
    source::{Slice, Source},
};

/// Some segments that are not empty, and where their best items go.
#[derive(Clone, Copy)]
pub struct Contest<S: Source<Item: Copy>, O> {
    /// The items, which may be read any number of times.
    pub source: S,
    /// Their segments. The offsets have been checked.
    pub offsets: O,
    /// The numbers of the segments that take part. If there are none, all do, and all but the last have `k` winners.
    pub listed: Slice<usize>,
    /// Where the winners of each segment start, if some are listed.
    pub starts: Slice<usize>,
    /// The first of those that take part in this launch.
    pub first: usize,
    /// How many take part in it.
    pub count: usize,
    /// The most winners of a segment, which is not 0.
    pub k: usize,
    /// Room for the winners.
    pub winners: Slice<S::Item>,
}

/// A segment of a [`Contest`].
#[derive(Clone, Copy)]
struct Segment {
    start: usize,
    len: usize,
    /// Where its winners start.
    output: usize,
}

impl<S: Source<Item: Copy>, O: Offsets> Contest<S, O> {
    /// # Safety
    /// `index` is less than the count, and the memory is still there.
    #[inline(always)]
    unsafe fn segment<M: Machine>(&self, index: usize) -> Segment {
        // SAFETY: the caller's promise, and the list holds numbers of segments.
        unsafe {
            let (number, output) = if self.listed.len == 0 {
                (self.first + index, (self.first + index) * self.k)
            } else {
                let number = read::<M, usize>(self.listed.at::<M>(self.first + index));
                (number, read::<M, usize>(self.starts.at::<M>(number)))
            };
            let start = self.offsets.start::<M>(number);
            Segment { start, len: self.offsets.start::<M>(number + 1) - start, output }
        }
    }

    /// Makes the item at `place` of a segment its winner number `nth`. A place outside it stands for its last.
    ///
    /// # Safety
    /// The segment has such a winner, which no other thread writes.
    #[inline(always)]
    unsafe fn award<M: Machine>(&self, t: &Thread<M>, segment: Segment, nth: usize, place: usize) {
        // SAFETY: the caller's promise, and the item is one of the segment's.
        unsafe {
            if let Some(item) = t.attempt(|| self.source.read::<M>(segment.start + place.min(segment.len - 1))) {
                write::<M, S::Item>(self.winners.at::<M>(segment.output + nth), item);
            }
        }
    }
}
