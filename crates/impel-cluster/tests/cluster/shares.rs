//! Inputs that every rank makes whole, and of which it uploads its share.

use impel::{Element, Result};
use impel_cluster::{Stats, prelude::*};
use impel_tests::Rng;
use std::ops::Range;

/// One way to spread items over the ranks.
pub struct Shares {
    /// The positions that each rank has.
    pub of_rank: Vec<Range<usize>>,
    /// Those of this rank.
    pub own: Range<usize>,
    /// A word for each item of all ranks.
    pub words: Vec<u32>,
}

impl Shares {
    /// No items, one rank with all, empty ranks between others, and random shares of all sizes.
    pub fn all(cluster: &Cluster) -> impl Iterator<Item = Self> {
        let (size, rank, mut rng) = (cluster.size(), cluster.rank(), Rng::new(cluster.size() as u64));
        let by_rank = |len: &dyn Fn(usize) -> usize| Vec::from_iter((0..size).map(len));
        let mut cases = vec![by_rank(&|_| 0), by_rank(&|_| 1), by_rank(&|rank| (rank + 1) % 2 * 70)];
        cases.extend([0, size / 2, size - 1].map(|owner| by_rank(&|rank| if rank == owner { 100 } else { 0 })));
        cases.extend([3, 4, 200, 5000].map(|most| (0..size).map(|_| rng.below(most)).collect()));
        cases.into_iter().map(move |lengths| {
            let start = |rank: usize| lengths[..rank].iter().sum();
            let of_rank: Vec<_> = (0..size).map(|rank| start(rank)..start(rank + 1)).collect();
            Self { own: of_rank[rank].clone(), words: rng.words(start(size)), of_rank }
        })
    }

    /// An item for each position and word, and this rank's share of them on its device.
    pub fn make<T: Element>(
        &self,
        cluster: &Cluster,
        item: impl Fn(usize, u32) -> T,
    ) -> Result<(Vec<T>, DeviceVec<T>)> {
        let all: Vec<_> = self.words.iter().enumerate().map(|(position, &word)| item(position, word)).collect();
        let own = cluster.device().upload(&all[self.own.clone()])?;
        Ok((all, own))
    }
}

/// Floats among which are NaNs of both signs, both zeros, and ties.
pub fn awkward(word: u32, nan_one_in: u32) -> f32 {
    match word >> 8 {
        draw if draw % nan_one_in == 0 => f32::from_bits(0x7FC0_0000 | word << 24 | word >> 20),
        draw => [0.0, -0.0, 1.0, -2.5, 7.0][(draw / nan_one_in % 5) as usize],
    }
}

/// What a call returns, and what this rank sends for it.
pub fn traffic<R>(cluster: &Cluster, call: impl FnOnce() -> Result<R>) -> Result<(R, Stats)> {
    let (before, result, mut sent) = (cluster.stats(), call()?, cluster.stats());
    sent.bytes_sent -= before.bytes_sent;
    sent.messages_sent -= before.messages_sent;
    sent.items_sent -= before.items_sent;
    Ok((result, sent))
}

/// What a call returns that must send each other rank just so many short messages.
#[track_caller]
pub fn in_rounds<R>(cluster: &Cluster, rounds: u64, call: impl FnOnce() -> Result<R>) -> Result<R> {
    let (result, sent) = traffic(cluster, call)?;
    let messages = rounds * (cluster.size() as u64 - 1);
    assert!(sent.items_sent == 0 && sent.messages_sent == messages && sent.bytes_sent <= 64 * messages, "{sent:?}");
    Ok(result)
}
