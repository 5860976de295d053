//! Stores the items that reach a bar, in any order.

use super::{Candidate, Nominate, candidate::reaches};
use crate::{
    memory::{self, Region},
    pass::{Consumer, Drain, Layout, PassThread, SPILL},
    run::{Run, Shape, Single},
    simt::Machine,
    sort::Key,
    source::Slice,
    tuning::{MAX_WIDTH, Profile, sort::waiting_candidates},
    unroll,
    warp::{self, From},
};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// Device memory that starts as zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tally {
    /// How many items have reached the bar, with or without room.
    pub count: usize,
    /// The number of the launch that took the count past the limit, or 0.
    pub halted: u32,
}

/// Where items have no position, each unit of work has so many places. A round takes at most 32 runs of them for an item,
/// and a span makes at most one item and the [`SPILL`] more than its units.
const UNIT_PLACES: usize = 32 * MAX_WIDTH * (SPILL + 2).next_power_of_two();

/// Ends any feed, which tells each item its position if it is `EXACT`.
#[derive(Clone, Copy)]
pub struct Qualify<N, K, T, const EXACT: bool> {
    nominate: N,
    tally: *mut Tally,
    /// Where the candidates of each lane wait, so that few threads ask the tally for room.
    waiting: Region<Candidate<K, T>>,
    /// The most items that a tile makes, once the launch is laid out.
    pub tile_items: usize,
    /// The last candidate that qualifies, which the pass does not write. If it is null, all do.
    pub bar: *mut Candidate<K, T>,
    /// Where they go. Those without room are dropped.
    pub room: Slice<Candidate<K, T>>,
    /// Once the count is past this, later launches do nothing.
    pub limit: usize,
    /// The number of the launch, which is not 0.
    pub number: u32,
}
crate::seal!([N, K, T, const EXACT: bool] Qualify<N, K, T, EXACT>);

impl<N, K, T, const EXACT: bool> Qualify<N, K, T, EXACT> {
    /// One without a bar or a limit.
    ///
    /// # Safety
    /// Whenever a kernel gets it, the tally is valid on that kernel's device, and so is the bar if there is one.
    pub unsafe fn new(nominate: N, tally: *mut Tally, room: Slice<Candidate<K, T>>) -> Self {
        let (waiting, bar) = (Region::UNPLACED, core::ptr::null_mut());
        Self { nominate, tally, waiting, tile_items: 0, bar, room, limit: usize::MAX, number: 1 }
    }

    #[inline(always)]
    fn halted<M: Machine>(&self) -> *mut u32 {
        M::global(self.tally).wrapping_byte_add(core::mem::offset_of!(Tally, halted)).cast()
    }
}

impl<In, N: Nominate<In, K, T>, K: Key, T: Copy, const EXACT: bool> Consumer<In> for Qualify<N, K, T, EXACT> {
    // It needs the items in order and reads as a fold does, though it has no look-back.
    const PROFILE: Profile = Profile { looks_back: true, folds: true, largest: size_of::<K>(), ..Profile::NONE };

    fn reserve(&mut self, layout: &mut Layout) {
        let (warps, lanes) = (layout.tile.warps, layout.limits.lanes());
        let count = lanes * waiting_candidates(size_of::<Candidate<K, T>>(), lanes);
        self.waiting = Region::place(&mut layout.shared_bytes, warps, count);
        self.tile_items = warps * (layout.yields + SPILL);
    }

    #[inline(always)]
    fn admits<M: Machine>(&self, cx: &PassThread<M>) -> bool {
        let is_halted = || {
            // SAFETY: the promise of `new`. This launch can only change it from 0 to its own number.
            let halted = unsafe { M::glance(self.halted::<M>()) };
            halted != 0 && halted != self.number
        };
        !(self.limit != usize::MAX && cx.m.agreed(is_halted()))
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<In> {
        Qualifying { qualify: self, waiting: 0, front: 0, used: 0 }
    }
}

struct Qualifying<'a, N, K, T, const EXACT: bool> {
    qualify: &'a Qualify<N, K, T, EXACT>,
    /// How many of this lane's candidates wait.
    waiting: u32,
    /// How many places the warp has given out before its first, and from there on.
    front: usize,
    used: usize,
}

impl<N, K: Key, T: Copy, const EXACT: bool> Qualifying<'_, N, K, T, EXACT> {
    #[inline(always)]
    fn depth<M: Machine>() -> usize {
        const { waiting_candidates(size_of::<Candidate<K, T>>(), M::LANES) }
    }

    #[inline(always)]
    fn slot<M: Machine>(&self, m: M, nth: u32) -> *mut Candidate<K, T> {
        self.qualify.waiting.mine(m).wrapping_add(nth as usize * M::LANES + m.lane())
    }

    #[inline(always)]
    fn first_place<M: Machine>(cx: &PassThread<M>) -> usize {
        // Not `cx.start`, which the warps past the end of the work share.
        let start = cx.header.first.wrapping_add((cx.tile() as usize * cx.m.warps() + cx.m.warp()) * cx.header.span);
        start.wrapping_mul(UNIT_PLACES).wrapping_add(SPILL)
    }

    /// Takes those of a run that reach the bar, and returns whether the warp had any. `place` is that of slot 0.
    #[inline(always)]
    fn offer<M: Machine, In, S: Shape>(&mut self, cx: &PassThread<M>, mut run: Run<In, S>, place: usize) -> bool
    where
        N: Nominate<In, K, T>,
    {
        let (m, qualify, mut candidates) = (cx.m, self.qualify, Run::<_, S>::empty(0));
        cx.call(
            #[inline(always)]
            || {
                unroll!(M, k < S::WIDTH, {
                    candidates.set(k, run.take(k).map(|item| qualify.nominate.call::<M>((place + k, item))));
                })
            },
        );
        if !qualify.bar.is_null() {
            let bar = M::global(qualify.bar);
            // SAFETY: the promise of `new`.
            let (key, last_place) =
                unsafe { (memory::read::<M, K>(&raw const (*bar).key), memory::read::<M, _>(&raw const (*bar).place)) };
            // Nearly every round ends here, where the best key of a run stands for all.
            let mut lead = None;
            unroll!(M, k < S::WIDTH, {
                let next = candidates.get(k).map(|candidate| candidate.key);
                lead = cx.join(&|lead: K, next| lead.first_of(next, true), lead, next);
            });
            let least_place = if N::GIVES_PLACE { place } else { 0 };
            if !m.any(lead.is_some_and(|lead| reaches((&lead, least_place), (&key, last_place)))) {
                return false;
            }
            unroll!(M, k < S::WIDTH, {
                let stays = candidates.get(k).is_some_and(|one| reaches((&one.key, one.place), (&key, last_place)));
                // SAFETY: no slot gains an item.
                unsafe { candidates.assume(k, stays) };
            });
        }
        if !m.any(!candidates.is_empty::<M>()) {
            return false;
        }
        if m.any((self.waiting + candidates.count::<M>()) as usize > Self::depth::<M>()) {
            self.send(m, &candidates);
            return true;
        }
        unroll!(M, k < S::WIDTH, {
            if let Some(candidate) = candidates.get(k) {
                // SAFETY: the lane has a slot left for each.
                unsafe { memory::write::<M, _>(self.slot(m, self.waiting), candidate) };
                self.waiting += 1;
            }
        });
        true
    }

    /// Stores all that wait, and some more.
    #[inline(always)]
    fn send<M: Machine, S: Shape>(&mut self, m: M, more: &Run<Candidate<K, T>, S>) {
        let (qualify, waiting) = (self.qualify, core::mem::take(&mut self.waiting));
        let (before, total) = warp::offsets(m, waiting + more.count::<M>(), Self::depth::<M>() + S::WIDTH);
        let mut first = 0;
        if m.lane() == 0 {
            M::check(M::global(qualify.tally), 1, false);
            // SAFETY: the promise of `new`, and threads access the tally atomically.
            unsafe {
                first = AtomicUsize::from_ptr(M::global(qualify.tally).cast()).fetch_add(total as usize, Relaxed);
                if first <= qualify.limit && first + total as usize > qualify.limit {
                    AtomicU32::from_ptr(qualify.halted::<M>()).store(qualify.number, Relaxed);
                }
            }
        }
        let mut next = warp::shuffle(m, first, From::Lane(0)) + before as usize;
        let mut store = |candidate| {
            if next < qualify.room.len {
                // SAFETY: it is within the room, and the tally gives it to no other.
                unsafe { memory::write::<M, _>(qualify.room.at::<M>(next), candidate) };
            }
            next += 1;
        };
        unroll!(M, k < S::WIDTH, {
            if let Some(candidate) = more.get(k) {
                store(candidate);
            }
        });
        for nth in 0..waiting {
            // SAFETY: this lane has written the slot.
            store(unsafe { memory::read::<M, _>(self.slot(m, nth)) });
            M::keep_rolled();
        }
    }
}

impl<In, N: Nominate<In, K, T>, K: Key, T: Copy, const EXACT: bool> Drain<In> for Qualifying<'_, N, K, T, EXACT> {
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<In, S>) {
        let place =
            if EXACT { run.index } else { Self::first_place(cx).wrapping_add(self.used + cx.m.lane() * S::WIDTH) };
        if self.offer(cx, run, place) {
            self.used += M::LANES * S::WIDTH;
        }
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<In, Single>) {
        let place = if EXACT { run.index } else { Self::first_place(cx) - 1 - self.front };
        self.front += usize::from(self.offer(cx, run, place));
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &PassThread<M>) {
        if cx.m.any(self.waiting > 0) {
            self.send(cx.m, &Run::single(0, None));
        }
    }
}
