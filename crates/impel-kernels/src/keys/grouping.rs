//! What both kernels do with an entry: join it into the table, or spill it.

use super::{
    hash,
    maybe::Maybe,
    own::Own,
    spill::{Pool, Share, Spill},
    table::Table,
};
use crate::{
    fault::Thread,
    func::Operator,
    run::{Run, Shape},
    simt::Machine,
    tuning::keys::OWN_LANES,
};
use core::hash::Hash;

/// What the blocks of a launch group with.
#[derive(Clone, Copy)]
pub(super) struct Grouping<K, V, Op> {
    pub op: Op,
    pub seed: u64,
    pub table: Table<K, V>,
    pub spill: Spill<(K, V)>,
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
            self.spill.clear(m, share);
        }
        m.sync_block();
    }
}

/// A lane at work.
pub(super) struct Grouper<'a, K: Copy, V: Copy, Op> {
    grouping: &'a Grouping<K, V, Op>,
    /// The latest key, with what this lane still owes it. So a run of equal keys is one entry even if it spills.
    held: Maybe<(K, V)>,
    /// How many keys it has hashed.
    hashed: u32,
    own: Own<V>,
    /// Whether the table's groups are spilled in the end, and so need not be whole.
    is_partial: bool,
    /// Whether it has found such a table full. Searching on for keys that are mostly absent then costs more than it saves.
    hurries: bool,
}

impl<'a, K: Copy + Eq + Hash, V: Copy, Op: Operator<V>> Grouper<'a, K, V, Op> {
    /// # Safety
    /// The grouping is cleared before this is used. Any own totals were placed for this launch, and its table has as many keys
    /// and totals. Each method gets the same share, which is the block's own part of the pool.
    #[inline(always)]
    pub unsafe fn new(grouping: &'a Grouping<K, V, Op>, own: Own<V>, is_partial: bool) -> Self {
        Self { grouping, held: Maybe::new(None), hashed: 0, own, is_partial, hurries: false }
    }

    /// Takes the entries of a round.
    #[inline(always)]
    pub fn accept<M: Machine, S: Shape>(&mut self, t: &Thread<M>, share: Share, mut run: Run<(K, V), S>) {
        if M::LANES == 1 && S::WIDTH == 1 {
            return self.add(t, share, Maybe::new(run.get(0)));
        }
        while t.m.any(!run.is_empty::<M>()) {
            let due = self.hold(t, Maybe::new(run.pop::<M>()));
            if t.m.any(due.is_there()) {
                self.add(t, share, due);
            }
            M::keep_rolled();
        }
    }

    /// Ends the block's entries. The whole block calls it, and may then read the table.
    #[inline(always)]
    pub fn close<M: Machine>(&mut self, t: &Thread<M>, share: Share) {
        self.add(t, share, self.held);
        for number in 0..if M::LANES > 1 { self.own.keys } else { 0 } {
            // SAFETY: the promise of `new`. A thread has a total only for a key that it has found.
            unsafe { self.grouping.table.join(t, &self.grouping.op, Maybe::new(self.own.get(t.m, number)), number) };
            M::keep_rolled();
        }
        t.m.sync_block();
        // SAFETY: the promise of `new`.
        unsafe { self.grouping.spill.flush(t, (&self.grouping.pool, share)) };
    }

    /// Joins an entry to the held one if their keys are equal, and otherwise swaps the two.
    #[inline(always)]
    fn hold<M: Machine>(&mut self, t: &Thread<M>, entry: Maybe<(K, V)>) -> Maybe<(K, V)> {
        let (held, mut joins) = (self.held, false);
        if let Some((key, mut value)) = entry.get() {
            if let Some((held, total)) = held.get()
                && t.call(|| held == key).unwrap_or(true)
            {
                (value, joins) = (t.apply(&self.grouping.op, total, value), true);
            }
            self.held = Maybe::new(Some((key, value)));
        }
        held.only_if(entry.is_there() & !joins)
    }

    /// The hash of an entry. One whose `Hash` panics gets 0, since the launch fails anyway.
    #[inline(always)]
    fn hash<M: Machine>(&mut self, t: &Thread<M>, entry: Maybe<(K, V)>) -> u64 {
        self.hashed = self.hashed.wrapping_add(1);
        let salt = ((t.m.block() * t.m.threads() + t.m.thread()) as u64) << 32 | u64::from(self.hashed);
        let seed = self.grouping.seed;
        // Each key that differs from itself, as a NaN does, is a group of its own. They must not all collide.
        let hash_of = |key: K| if K::eq(&key, &key) { hash(seed, &key) } else { hash(seed, &salt) };
        entry.get().and_then(|(key, _)| t.call(|| hash_of(key))).unwrap_or(0)
    }

    #[inline(always)]
    fn add<M: Machine>(&mut self, t: &Thread<M>, share: Share, entry: Maybe<(K, V)>) {
        let (hash, Grouping { op, table, spill, pool, .. }) = (self.hash(t, entry), self.grouping);
        // SAFETY: the promise of `new`, and the whole warp is here.
        unsafe {
            let entry = entry.only_if(!t.failed());
            let number = table.find(t, entry, hash, self.hurries);
            let (mut is_own, is_held) = (M::LANES > 1 && number < self.own.keys, number < table.capacity() as u32);
            if Table::<K, V>::HAS_TOTALS {
                is_own &= t.m.ballot(is_own).count_ones() >= OWN_LANES;
                if let Some((_, value)) = entry.only_if(is_own).get() {
                    self.own.join(t, op, number, value);
                }
                let shared = entry.only_if(is_held & !is_own).value();
                if t.m.any(shared.is_there()) {
                    table.join(t, op, shared, number);
                }
            }
            let left = entry.only_if(!is_held);
            if t.m.any(left.is_there()) {
                self.hurries = self.is_partial && M::LANES > 1;
                spill.put::<M, true>(t, (pool, share), left, hash);
            }
        }
    }

    /// Spills each lane's entry after the `close`, whether or not the table has its key.
    #[inline(always)]
    pub fn spill<M: Machine>(&mut self, t: &Thread<M>, share: Share, entry: Maybe<(K, V)>) {
        let (hash, Grouping { spill, pool, .. }) = (self.hash(t, entry), self.grouping);
        // SAFETY: the promise of `new`, and the whole warp is here.
        unsafe { spill.put::<M, false>(t, (pool, share), entry, hash) }
    }
}
