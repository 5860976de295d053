//! The best entries that a team has seen, in shared memory.

use super::{Entry, Rank};
use crate::{
    memory::{read, write},
    simt::Machine,
    sort::Team,
    warp,
};

/// A sorted list, and behind it a stack of entries that wait to be merged in. Few get there once the list is good.
///
/// All lanes of the warp call each method together.
pub struct Shortlist<M, R> {
    m: M,
    team: Team,
    list: *mut Entry<R, u32>,
    /// The length of the list: a power of two, with at least two entries for each lane.
    len: u32,
    /// How many of them count.
    k: u32,
    waiting: u32,
    /// Whether the list holds entries.
    is_filled: bool,
    /// What an entry must precede to be among the best.
    bar: Entry<R, u32>,
}

impl<M: Machine, R: Rank> Shortlist<M, R> {
    /// # Safety
    /// `list` is the team's own room for twice `len` entries, and for all that are offered before each
    /// [`settle`](Self::settle). `k` is from 1 to `len`.
    #[inline(always)]
    pub unsafe fn new(m: M, team: Team, list: *mut Entry<R, u32>, len: u32, k: u32) -> Self {
        Self { m, team, list, len, k, waiting: 0, is_filled: false, bar: Entry::NONE }
    }

    /// Starts afresh after a selection of groups of so many items. No item after the last group's leader can win.
    #[inline(always)]
    pub fn restart(&mut self, group: u32) {
        self.bar.place = self.bar.place.saturating_add(group);
        self.is_filled = false;
    }

    /// # Safety
    /// The list has been settled for the last time, and `nth` is less than its length.
    #[inline(always)]
    pub unsafe fn place(&self, nth: u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { read::<M, u32>(&raw const (*self.list.add(nth as usize)).place) }
    }

    /// Offers an entry from each lane in which it `is_real`.
    #[inline(always)]
    pub fn offer(&mut self, is_real: bool, entry: Entry<R, u32>) {
        let passes = is_real & entry.precedes(self.bar);
        let votes = self.m.ballot(passes) & self.team.mask();
        if passes {
            let slot = self.len + self.waiting + warp::below(self.m, votes).count_ones();
            // SAFETY: the promise of `new`, and each lane has its own slot.
            unsafe { write::<M, _>(self.list.add(slot as usize), entry) };
        }
        self.waiting += votes.count_ones();
    }

    /// Merges waiting entries into the list until fewer than its length are left, or none if no `more` will come.
    #[inline(always)]
    pub fn settle(&mut self, more: bool) {
        while self.m.any(self.waiting >= if more { self.len } else { 1 }) {
            self.merge();
            M::keep_rolled();
        }
    }

    /// Calls `visit` with this lane's share of `0..end`, which is a multiple of the team's lanes.
    #[inline(always)]
    fn share(&self, end: u32, visit: impl Fn(u32)) {
        let mut first = 0;
        loop {
            visit(first + self.team.member);
            first += self.team.lanes;
            if first >= end {
                break;
            }
            M::keep_rolled();
        }
    }

    /// Sorts a batch from the top of the stack, and keeps the better half of that and the list.
    #[inline(always)]
    fn merge(&mut self) {
        let (m, len, taken) = (self.m, self.len, self.waiting.min(self.len));
        self.waiting -= taken;
        // SAFETY: all lies in the team's room. Between two barriers each entry has one lane that writes it, and no other.
        unsafe {
            let batch = self.list.add((len + self.waiting) as usize);
            self.share(len, |i| {
                if i >= taken {
                    write::<M, _>(batch.add(i as usize), Entry::NONE);
                }
            });
            m.sync_warp();
            let mut run = 1;
            while m.any(run < taken) {
                self.exchange(batch, run, 2 * run - 1);
                self.finish_merge(batch, run / 2);
                run *= 2;
                M::keep_rolled();
            }
            // One rises and the other falls, so the better of each pair are the better half, in a bitonic order.
            self.share(len, |i| {
                let (kept, mut best) = (self.list.add(i as usize), read::<M, Entry<R, u32>>(batch.add(i as usize)));
                if self.is_filled {
                    let (old, new) = (read::<M, _>(kept), read::<M, Entry<R, u32>>(batch.add((len - 1 - i) as usize)));
                    best = new.best(old);
                }
                write::<M, _>(kept, best);
            });
            m.sync_warp();
            if m.agreed(self.is_filled) {
                self.finish_merge(self.list, len / 2);
            }
            self.bar = self.bar.best(read::<M, _>(self.list.add(self.k as usize - 1)));
        }
        self.is_filled = true;
    }

    /// Sorts each bitonic run of twice `distance` entries.
    ///
    /// # Safety
    /// As for [`exchange`](Self::exchange).
    #[inline(always)]
    unsafe fn finish_merge(&self, entries: *mut Entry<R, u32>, mut distance: u32) {
        while distance > 0 {
            // SAFETY: the caller's promise.
            unsafe { self.exchange(entries, distance, distance) };
            distance /= 2;
            M::keep_rolled();
        }
    }

    /// Orders each entry whose number lacks `bit` with the one whose number differs from it by `flips`.
    ///
    /// # Safety
    /// A barrier has passed since the entries were used. They are as many as the list's, and `bit` is the highest of `flips`.
    #[inline(always)]
    unsafe fn exchange(&self, entries: *mut Entry<R, u32>, bit: u32, flips: u32) {
        // Sixteen lanes load at once. They meet no bank conflict if eight of them start with the later entry.
        let is_reversed = self.m.lane() & 8 != 0;
        let reversal = if is_reversed { flips } else { 0 };
        self.share(self.len / 2, |pair| {
            let number = (pair + (pair & bit.wrapping_neg())) ^ reversal;
            // SAFETY: the caller's promise, and the pairs share no entry.
            unsafe {
                let (one, other) = (entries.add(number as usize), entries.add((number ^ flips) as usize));
                let (first, second) = (read::<M, Entry<R, u32>>(one), read::<M, Entry<R, u32>>(other));
                if second.precedes(first) != is_reversed {
                    write::<M, _>(one, second);
                    write::<M, _>(other, first);
                }
            }
        });
        self.m.sync_warp();
    }
}
