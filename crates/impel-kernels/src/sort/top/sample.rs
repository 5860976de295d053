//! Looks at a few items of a feed that can be read again, to guess how good its best ones are.

use super::{Candidate, Nominate};
use crate::{
    memory,
    pass::{Consumer, Drain, Feed, PassThread},
    run::{Run, Shape},
    simt::Machine,
    sort::Key,
    source::Slice,
    tuning::Profile,
    warp::{self, Lanes},
};

/// Picks one item by lot from every `stride` neighbours, deals those out to groups, and stores the best of each group.
///
/// It ends a pass that counts to the lanes of a warp for each group. Neighbouring picks go to different groups, so the
/// best picks are mostly leaders however the items are ordered.
#[derive(Clone, Copy)]
pub struct Sample<F, N, K, T> {
    feed: F,
    nominate: N,
    stride: usize,
    leaders: Slice<Candidate<K, T>>,
}
crate::seal!([F, N, K, T] Sample<F, N, K, T>);

/// A number below `len` that shares no pattern with its seed.
#[inline(always)]
fn lot(seed: usize, len: usize) -> usize {
    let mixed = (seed as u32).wrapping_mul(0x9E37_79B9);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x2C1B_3C6D);
    ((mixed as u128 * len as u128) >> 32) as usize
}

impl<F: Feed, N, K, T> Sample<F, N, K, T> {
    /// It panics unless the feed is repeatable and has a pick for each leader, and those are a power of two.
    pub fn new(feed: F, nominate: N, stride: usize, leaders: Slice<Candidate<K, T>>) -> Self {
        assert!(F::REPEATABLE && leaders.len.is_power_of_two() && (1..=feed.work() / leaders.len).contains(&stride));
        Self { feed, nominate, stride, leaders }
    }
}

impl<F: Feed, N: Nominate<F::Item, K, T>, K: Key, T: Copy> Consumer<usize> for Sample<F, N, K, T> {
    const PROFILE: Profile = Profile { striped: true, largest: size_of::<Candidate<K, T>>(), ..Profile::NONE };

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<usize> {
        self
    }
}

impl<F: Feed, N: Nominate<F::Item, K, T>, K: Key, T: Copy> Drain<usize> for &Sample<F, N, K, T> {
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<usize, S>) {
        const { assert!(S::WIDTH == 1) };
        let (group, groups, len) = (run.index / M::LANES, self.leaders.len, self.feed.work());
        let (mut best, mut deal) = (None, cx.m.lane());
        loop {
            // Each deal starts at another group, so that no period of the items keeps in step with them.
            let pick = deal * groups + ((group + lot(deal, groups)) & (groups - 1));
            let first = pick.saturating_mul(self.stride);
            if first >= len || cx.failed() {
                break;
            }
            let index = first + lot(pick, self.stride.min(len - first));
            // SAFETY: the feed is repeatable, and has the item.
            let next = cx.attempt(|| Ok(self.nominate.call::<M>((index, unsafe { self.feed.read::<M>(index) }?))));
            best = cx.join(&Candidate::best, best, next);
            deal += M::LANES;
            M::keep_rolled();
        }
        // Only a fault leaves a group without a leader, and then nothing reads them.
        if let Some(leader) = warp::reduce(cx, &Candidate::best, best, Lanes::Sparse).filter(|_| cx.m.lane() == 0) {
            // SAFETY: the pass has a round for each group.
            unsafe { memory::write::<M, _>(self.leaders.at::<M>(group), leader) };
        }
    }

    #[inline(always)]
    fn close<M: Machine>(self, _: &PassThread<M>) {}
}
