//! Selection in device memory, for any `k` and any length.
//!
//! Each segment has a few times `k` entries. A [`Heat`] fills them with groups, and a sort ranks those. The next heat cuts
//! the best into smaller groups, until each is one item. So each heat reads a fraction of what the last one did.

use super::{Contest, Entry, Rank, RankOf};
use crate::{
    divisor::Divisor,
    fault::{Status, Thread},
    feed::Offsets,
    memory::{read, write},
    run::Shape,
    simt::{Kernel, Machine},
    sort::{Key, KeyOf, LANES, Team},
    source::{Slice, Source, Uninit},
    tuning::sort::{HEAT_ROUNDS, TOP_BLOCKS, TOP_WARPS},
    unroll,
    warp::{self, From},
};
use core::marker::PhantomData;

/// Finds the leader of each group, with a team for each entry.
#[derive(Clone, Copy)]
pub struct Heat<S: Source<Item: Copy>, O, F, K, R> {
    /// The segments.
    pub contest: Contest<S, O>,
    /// Gives the key of an item.
    pub key: F,
    /// The entries of each segment.
    pub slots: Divisor,
    /// The sorted entries of the last heat, or none.
    pub parents: Slice<Entry<R, usize>>,
    /// Room for those of this one.
    pub entries: Slice<Entry<R, usize>>,
    /// The items in a group.
    pub group: usize,
    /// The logarithm of the number of groups in a parent.
    pub cuts: u32,
    /// The lanes of a team: a power of two.
    pub lanes: u32,
    /// Where a fault goes.
    pub status: Status,
    /// The key.
    pub types: PhantomData<K>,
}

/// Single items, since a group may start anywhere.
struct Striped;
crate::seal!(Striped);

impl Shape for Striped {
    type Slots<T> = [T; 1];
    const WIDTH: usize = 1;
    const ROUNDS: usize = HEAT_ROUNDS;
}

impl<S: Source<Item: Copy>, O: Offsets, F: KeyOf<S::Item, K>, K: Key, R: RankOf<K>> Heat<S, O, F, K, R> {
    /// The best rank of the items from `index` on, `stride` apart.
    ///
    /// # Safety
    /// `end` is at most the length of the source.
    #[inline(always)]
    unsafe fn leader<M: Machine>(&self, t: &Thread<M>, mut index: usize, stride: usize, end: usize) -> R {
        let (source, key) = (&self.contest.source, |item: S::Item| self.key.call::<M>((&item,)));
        // SAFETY: the caller's promise.
        let search = || unsafe {
            let mut best = R::LAST;
            while index + (HEAT_ROUNDS - 1) * stride < end {
                let mut staged = Uninit::uninit();
                source.stage::<M, Striped>(&mut staged, index, stride as isize);
                let mut first = key(source.get::<M, Striped>(&staged, 0, index)?);
                unroll!(M, round < HEAT_ROUNDS - 1, {
                    let item = source.get::<M, Striped>(&staged, round + 1, index + (round + 1) * stride)?;
                    first = first.first_of(key(item), true);
                });
                (best, index) = (best.best(R::of(first)), index + HEAT_ROUNDS * stride);
                M::keep_rolled();
            }
            while index < end {
                (best, index) = (best.best(R::of(key(source.read::<M>(index)?))), index + stride);
                M::keep_rolled();
            }
            Ok(best)
        };
        t.attempt(search).unwrap_or(R::LAST)
    }
}

impl<S: Source<Item: Copy>, O: Offsets, F: KeyOf<S::Item, K>, K: Key, R: RankOf<K>> Kernel for Heat<S, O, F, K, R> {
    const MAX_THREADS: u32 = (TOP_WARPS * LANES) as u32;
    const MIN_BLOCKS: u32 = if size_of::<R>() <= 8 && S::PROFILE.largest <= 32 { TOP_BLOCKS } else { 1 };

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let team = Team::new(m, self.lanes);
        let number = (m.block() * m.warps() + m.warp()) * team.count as usize + team.number as usize;
        let mut entry = Entry { place: usize::MAX, rank: R::LAST };
        // SAFETY: there are as many parents as entries, a group ends with its segment, and one lane writes each entry.
        unsafe {
            let t = Thread::new(m, self.status);
            if number < self.entries.len {
                let (index, slot) = self.slots.divide(number);
                let (segment, mut place) = (self.contest.segment::<M>(index), slot * self.group);
                if self.parents.len > 0 {
                    let parent = self.parents.at::<M>(number - slot + (slot >> self.cuts));
                    let part = slot & ((1 << self.cuts) - 1);
                    place = read::<M, usize>(&raw const (*parent).place).saturating_add(part * self.group);
                }
                if place < segment.len {
                    let (start, len) = (segment.start + place, self.group.min(segment.len - place));
                    let rank = self.leader(&t, start + team.member as usize, team.lanes as usize, start + len);
                    entry = Entry { place, rank };
                }
            }
            let mut distance = 1;
            while distance < team.lanes {
                entry.rank = entry.rank.best(warp::shuffle(m, entry.rank, From::Lane(m.lane() as u32 ^ distance)));
                distance *= 2;
                M::keep_rolled();
            }
            if number < self.entries.len && team.member == 0 {
                write::<M, _>(self.entries.at::<M>(number), entry);
            }
            t.finish();
        }
    }
}

/// Makes the winners' items after the last heat, one in each thread.
#[derive(Clone, Copy)]
pub struct Award<S: Source<Item: Copy>, O, R> {
    /// The segments.
    pub contest: Contest<S, O>,
    /// Their `k`.
    pub k: Divisor,
    /// The entries of each, which are at least as many.
    pub slots: usize,
    /// The sorted entries.
    pub entries: Slice<Entry<R, usize>>,
    /// Where a fault goes.
    pub status: Status,
}

impl<S: Source<Item: Copy>, O: Offsets, R: Rank> Kernel for Award<S, O, R> {
    const MAX_THREADS: u32 = (TOP_WARPS * LANES) as u32;
    const MIN_BLOCKS: u32 = 1;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let (index, nth) = self.k.divide(m.block() * m.threads() + m.thread());
        // SAFETY: the segment and its winner exist, and this thread alone has them.
        unsafe {
            let t = Thread::new(m, self.status);
            if index < self.contest.count
                && let segment = self.contest.segment::<M>(index)
                && nth < segment.len
            {
                let entry = self.entries.at::<M>(index * self.slots + nth);
                self.contest.award(&t, segment, nth, read::<M, usize>(&raw const (*entry).place));
            }
            t.finish();
        }
    }
}
