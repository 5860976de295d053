//! A team reads its segment once to select the best groups, and those again to select the best items.

use super::{Contest, Entry, RankOf, Segment, shortlist::Shortlist};
use crate::{
    fault::{Fault, Status, Thread},
    feed::Offsets,
    memory::{read, write},
    run::{Ahead, Shape},
    simt::{Kernel, Machine},
    sort::{Key, KeyOf, LANES, Team},
    source::{Source, Uninit},
    tuning::sort::{MAX_GROUP, SieveShape, TOP_BLOCKS, TOP_WARPS, sieve_group, sieve_rounds},
    unroll,
};
use core::{marker::PhantomData, ops::Range};

/// Selects from segments of fewer than 2^31 items. The source has at least a [group](Self::GROUP) of them.
#[derive(Clone, Copy)]
pub struct Sieve<S: Source<Item: Copy>, O, F, K, R> {
    /// The segments, each with at most as many winners as the shape keeps.
    pub contest: Contest<S, O>,
    /// Gives the key of an item.
    pub key: F,
    /// The teams.
    pub shape: SieveShape,
    /// The entries in each team's share of shared memory: its [`room`](Self::room).
    pub room: u32,
    /// Where a fault goes.
    pub status: Status,
    /// The key and its rank.
    pub types: PhantomData<(K, R)>,
}

/// One group of a source for each lane, or as `MANY` as it loads at once.
struct Groups<S, const MANY: bool>(PhantomData<S>);
impl<S, const MANY: bool> crate::sealed::Sealed for Groups<S, MANY> {}

impl<S: Source, const MANY: bool> Shape for Groups<S, MANY> {
    type Slots<T> = [T; MAX_GROUP];
    const WIDTH: usize = sieve_group(&S::PROFILE);
    const ROUNDS: usize = if MANY { sieve_rounds(&S::PROFILE) } else { 1 };
}

/// A team's items. Places count from the last whole group before them, so that loads are aligned whatever the segment.
struct Stretch {
    base: usize,
    places: Range<u32>,
}

impl<S: Source<Item: Copy>, O: Offsets, F: KeyOf<S::Item, K>, K: Key, R: RankOf<K>> Sieve<S, O, F, K, R> {
    /// The items in a group.
    pub const GROUP: usize = Groups::<S, true>::WIDTH;
    const ROUNDS: usize = Groups::<S, true>::ROUNDS;

    /// A team's room in entries: for the places of the best groups, and then for its shortlist.
    pub fn room(shape: SieveShape) -> u32 {
        // Odd, so that teams of one lane use different banks.
        (shape.kept / 2 + 2 * shape.kept + shape.lanes * Self::GROUP.max(Self::ROUNDS) as u32) | 1
    }

    /// The shared memory of a warp.
    pub fn warp_bytes(shape: SieveShape) -> usize {
        LANES / shape.lanes as usize * Self::room(shape) as usize * size_of::<Entry<R, u32>>()
    }

    /// # Safety
    /// As for [`Source::get`].
    #[inline(always)]
    unsafe fn key<M: Machine, Sh: Shape>(&self, staged: &S::Staged, slot: usize, index: usize) -> Result<K, Fault> {
        // SAFETY: the caller's promise.
        Ok(self.key.call::<M>((&unsafe { self.contest.source.get::<M, Sh>(staged, slot, index) }?,)))
    }

    /// Offers the whole groups of a haul, the first of them at `place` and the others `stride` apart.
    ///
    /// # Safety
    /// They lie in the stretch.
    #[inline(always)]
    unsafe fn offer_haul<M: Machine>(
        &self,
        t: &Thread<M>,
        list: &mut Shortlist<M, R>,
        stretch: &Stretch,
        place: u32,
        stride: u32,
    ) {
        let (source, first, haul) = (&self.contest.source, stretch.base + place as usize, Self::ROUNDS as u32 * stride);
        let mut staged = Uninit::uninit();
        // SAFETY: the caller's promise, and the next haul is tested.
        unsafe {
            if place + 2 * haul - stride + Self::GROUP as u32 <= stretch.places.end {
                let next = first + haul as usize;
                source.stage::<M, Ahead<Groups<S, true>>>(&mut Uninit::uninit(), next, stride as isize);
            }
            source.stage::<M, Groups<S, true>>(&mut staged, first, stride as isize);
            unroll!(M, round < Self::ROUNDS, {
                let (slot, index) = (round * Self::GROUP, first + round * stride as usize);
                let rank = t.attempt(
                    #[inline(always)]
                    || {
                        let mut best = self.key::<M, Groups<S, true>>(&staged, slot, index)?;
                        unroll!(M, k < Self::GROUP - 1, {
                            let key = self.key::<M, Groups<S, true>>(&staged, slot + k + 1, index + k + 1)?;
                            best = best.first_of(key, true);
                        });
                        Ok(R::of(best))
                    },
                );
                list.offer(true, Entry { place: place + round as u32 * stride, rank: rank.unwrap_or(R::LAST) });
            });
        }
    }

    /// Visits each slot of the group at `place` with whether it holds an item of the stretch. One that does not ranks last.
    ///
    /// # Safety
    /// The stretch lies in the source.
    #[inline(always)]
    unsafe fn visit_group<M: Machine>(
        &self,
        t: &Thread<M>,
        stretch: &Stretch,
        place: u32,
        mut visit: impl FnMut(bool, Entry<R, u32>),
    ) {
        let (source, Range { start, end }) = (&self.contest.source, stretch.places.clone());
        let (low, high) = (place.max(start), place.saturating_add(Self::GROUP as u32).min(end));
        // A group that the end of the source cuts short is loaded from further back.
        let first = (stretch.base + if place < end { place as usize } else { 0 }).min(source.len() - Self::GROUP);
        let mut staged = Uninit::uninit();
        // SAFETY: the run lies in the source.
        unsafe {
            source.stage::<M, Groups<S, false>>(&mut staged, first, 0);
            unroll!(M, k < Self::GROUP, {
                let place = (first + k).wrapping_sub(stretch.base) as u32;
                let (is_real, mut rank) = (place.wrapping_sub(low) < high.saturating_sub(low), R::LAST);
                if is_real && let Some(key) = t.attempt(|| self.key::<M, Groups<S, false>>(&staged, k, first + k)) {
                    rank = R::of(key);
                }
                visit(is_real, Entry { place, rank });
            });
        }
    }

    /// Offers each group, with the rank of its leader.
    ///
    /// # Safety
    /// The stretch lies in the source.
    #[inline(always)]
    unsafe fn select_groups<M: Machine>(
        &self,
        t: &Thread<M>,
        team: Team,
        list: &mut Shortlist<M, R>,
        stretch: &Stretch,
    ) {
        let (group, Range { start, end }) = (Self::GROUP as u32, stretch.places.clone());
        let (mut place, stride, mut more) = (team.member * group, team.lanes * group, true);
        while more {
            let is_whole = place >= start && place + (Self::ROUNDS as u32 - 1) * stride + group <= end;
            if t.m.any(!is_whole) {
                let mut rank = R::LAST;
                // SAFETY: the caller's promise.
                unsafe { self.visit_group(t, stretch, place, |_, item| rank = rank.best(item.rank)) };
                list.offer(place < end, Entry { place, rank });
                place += stride;
            } else {
                // SAFETY: the haul is whole.
                unsafe { self.offer_haul(t, list, stretch, place, stride) };
                place += Self::ROUNDS as u32 * stride;
            }
            more = t.m.any(place < end);
            list.settle(more);
            M::keep_rolled();
        }
    }

    /// Offers the items of the first `count` groups, whose places `group` gives.
    ///
    /// # Safety
    /// The stretch lies in the source.
    #[inline(always)]
    unsafe fn select_items<M: Machine>(
        &self,
        t: &Thread<M>,
        team: Team,
        list: &mut Shortlist<M, R>,
        stretch: &Stretch,
        count: u32,
        group: impl Fn(u32) -> u32,
    ) {
        let (mut nth, mut more) = (team.member, true);
        while more {
            let place = if nth < count { group(nth) } else { u32::MAX };
            // SAFETY: the caller's promise.
            unsafe { self.visit_group(t, stretch, place, |is_real, item| list.offer(is_real, item)) };
            nth += team.lanes;
            more = t.m.any(nth < count);
            list.settle(more);
            M::keep_rolled();
        }
    }
}

impl<S: Source<Item: Copy>, O: Offsets, F: KeyOf<S::Item, K>, K: Key, R: RankOf<K>> Kernel for Sieve<S, O, F, K, R> {
    const MAX_THREADS: u32 = (TOP_WARPS * LANES) as u32;
    const MIN_BLOCKS: u32 = if size_of::<R>() <= 8 && S::PROFILE.largest <= 32 { TOP_BLOCKS } else { 1 };

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let (contest, SieveShape { lanes, kept, groups_first }) = (&self.contest, self.shape);
        let (team, k, group) = (Team::new(m, lanes), contest.k as u32, Self::GROUP as u32);
        let first = (m.block() * m.warps() + m.warp()) * team.count as usize;
        if first >= contest.count {
            return;
        }
        // SAFETY: a team has its own room and segment, and a lane reads only the places that it wrote. The warp's first
        // segment has an item, which passes the first bar, so the lists are filled.
        unsafe {
            let (t, index) = (Thread::new(m, self.status), first + team.number as usize);
            let segment = if index < contest.count {
                contest.segment::<M>(index)
            } else {
                Segment { start: 0, len: 0, output: 0 }
            };
            let skew = (segment.start % Self::GROUP) as u32;
            let stretch = Stretch { base: segment.start - skew as usize, places: skew..skew + segment.len as u32 };

            let room = (m.warp() as u32 * team.count + team.number) * self.room;
            let room = m.shared().cast::<Entry<R, u32>>().add(room as usize);
            let (best_groups, mut groups) = (room.cast::<u32>(), stretch.places.end.div_ceil(group));
            let mut list = Shortlist::new(m, team, room.add(kept as usize / 2), kept, k);
            if groups_first != 0 {
                self.select_groups(&t, team, &mut list, &stretch);
                groups = groups.min(k);
                for_each_member::<M>(team, groups, |nth| {
                    write::<M, u32>(best_groups.add(nth as usize), list.place(nth))
                });
                list.restart(group);
            }
            self.select_items(&t, team, &mut list, &stretch, groups, |nth| match groups_first {
                0 => nth * group,
                _ => read::<M, u32>(best_groups.add(nth as usize)),
            });
            for_each_member::<M>(team, k.min(segment.len as u32), |nth| {
                contest.award(&t, segment, nth as usize, list.place(nth).wrapping_sub(skew) as usize);
            });
            t.finish();
        }
    }
}

/// Calls `visit` with this lane's share of `0..end`.
#[inline(always)]
fn for_each_member<M: Machine>(team: Team, end: u32, visit: impl Fn(u32)) {
    let mut nth = team.member;
    while nth < end {
        visit(nth);
        nth += team.lanes;
        M::keep_rolled();
    }
}
