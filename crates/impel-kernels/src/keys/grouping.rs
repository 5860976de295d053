//! What both kernels do with an entry: join it into the table, or spill it.

use super::{
    hash_or_scatter,
    spill::{Pool, Share, Spill},
    table::Table,
};
use crate::{
    consumer::bins::pop,
    fault::Thread,
    func::Operator,
    run::{Run, Shape},
    simt::Machine,
};
use core::hash::Hash;

/// What the blocks of a launch group with.
#[derive(Clone, Copy)]
pub(super) struct Grouping<K, V, Op> {
    pub op: Op,
    pub seed: u64,
    pub table: Table<K, V>,
    pub spill: Spill,
    pub pool: Pool<(K, V)>,
}

impl<K: Copy + Eq + Hash, V: Copy, Op: Operator<V>> Grouping<K, V, Op> {
    /// Sets up the block's shared memory. The whole block calls it.
    ///
    /// # Safety
    /// The table and the spill were placed for this launch, and for the share's partitions.
    #[inline(always)]
    pub unsafe fn clear<M: Machine>(&self, m: M, share: Share) {
        // SAFETY: the caller's promise.
        unsafe {
            self.table.clear(m);
            self.spill.clear::<M, (K, V)>(m, share);
        }
        m.sync_block();
    }
}

/// A lane at work.
pub(super) struct Grouper<'a, K, V, Op> {
    grouping: &'a Grouping<K, V, Op>,
    /// The latest key, with what this lane still owes it. So a run of equal keys is one entry even if it spills.
    held: Option<(K, V)>,
    /// How many keys it has hashed.
    hashed: u32,
}

impl<'a, K: Copy + Eq + Hash, V: Copy, Op: Operator<V>> Grouper<'a, K, V, Op> {
    /// # Safety
    /// The grouping is cleared before this is used. Each method gets the same share, which is the block's own part of the pool.
    #[inline(always)]
    pub unsafe fn new(grouping: &'a Grouping<K, V, Op>) -> Self {
        Self { grouping, held: None, hashed: 0 }
    }

    /// Takes the entries of a round.
    #[inline(always)]
    pub fn accept<M: Machine, S: Shape>(&mut self, t: &Thread<M>, share: Share, mut run: Run<(K, V), S>) {
        if M::LANES == 1 && S::WIDTH == 1 {
            return self.add(t, share, run.get(0));
        }
        while t.m.any(!run.is_empty::<M>()) {
            let due = self.hold(t, pop::<M, _, _>(&mut run));
            if t.m.any(due.is_some()) {
                self.add(t, share, due);
            }
            M::keep_rolled();
        }
    }

    /// Ends the block's entries. The whole block calls it, and may then read the table.
    #[inline(always)]
    pub fn close<M: Machine>(&mut self, t: &Thread<M>, share: Share) {
        let held = self.held.take();
        self.add(t, share, held);
        t.m.sync_block();
    }

    /// Joins an entry to the held one if their keys are equal, and otherwise swaps the two.
    #[inline(always)]
    fn hold<M: Machine>(&mut self, t: &Thread<M>, entry: Option<(K, V)>) -> Option<(K, V)> {
        let (key, value) = entry?;
        match self.held {
            Some((held, total)) if t.call(|| held == key).unwrap_or(true) => {
                self.held = Some((held, t.apply(&self.grouping.op, total, value)));
                None
            }
            _ => self.held.replace((key, value)),
        }
    }

    /// The entry and its hash. One whose `Hash` panics is dropped.
    #[inline(always)]
    fn hashed<M: Machine>(&mut self, t: &Thread<M>, entry: Option<(K, V)>) -> (Option<(K, V)>, u64) {
        self.hashed = self.hashed.wrapping_add(1);
        let salt = ((t.m.block() * t.m.threads() + t.m.thread()) as u64) << 32 | u64::from(self.hashed);
        let hash = entry.and_then(|(key, _)| t.call(|| hash_or_scatter(self.grouping.seed, &key, salt)));
        (entry.filter(|_| hash.is_some()), hash.unwrap_or(0))
    }

    #[inline(always)]
    fn add<M: Machine>(&mut self, t: &Thread<M>, share: Share, entry: Option<(K, V)>) {
        let ((entry, hash), Grouping { op, table, spill, pool, .. }) = (self.hashed(t, entry), self.grouping);
        // SAFETY: the promise of `new`, and the whole warp is here.
        unsafe {
            let number = table.find(t, entry.map(|entry| entry.0), hash);
            let (found, left) = (number.zip(entry.map(|entry| entry.1)), entry.filter(|_| number.is_none()));
            if t.m.any(found.is_some()) {
                table.join(t, op, found);
            }
            if t.m.any(left.is_some()) {
                spill.put(t, (pool, share), left, hash);
            }
        }
    }

    /// Spills each lane's entry, whether or not the table has its key.
    #[inline(always)]
    pub fn spill<M: Machine>(&mut self, t: &Thread<M>, share: Share, entry: Option<(K, V)>) {
        let ((entry, hash), Grouping { spill, pool, .. }) = (self.hashed(t, entry), self.grouping);
        // SAFETY: the promise of `new`, and the whole warp is here.
        unsafe { spill.put(t, (pool, share), entry, hash) }
    }
}
