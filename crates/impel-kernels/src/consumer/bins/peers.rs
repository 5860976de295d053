//! Joins the items of all lanes with equal indices, at a cost that does not depend on how many groups they form.

use super::cache::scramble;
use crate::{
    fault::Thread,
    func::Operator,
    simt::Machine,
    warp::{self, From},
};

/// The lanes with the same bin as this one, or none if it has none.
#[inline(always)]
fn peers<M: Machine>(m: M, bin: Option<usize>) -> u32 {
    let (mut open, mut peers, bin) = (m.ballot(bin.is_some()), 0, bin.unwrap_or(0));
    let alike = m.match_byte(scramble(bin, 0) >> 24);
    // Of the lanes whose hashes are alike, each turn settles those with the bin of the first.
    while open != 0 {
        let first = warp::shuffle(m, bin, From::Lane((alike & open).trailing_zeros() % M::LANES as u32));
        let is_settled = (open >> m.lane() & 1 != 0) & (first == bin);
        let settled = m.ballot(is_settled);
        if is_settled {
            peers = settled & alike;
        }
        open &= !settled;
        M::keep_rolled();
    }
    peers
}

/// Leaves the total of each bin in the first lane that has it.
#[inline(always)]
pub(super) fn join_peers<M: Machine, T: Copy>(
    t: &Thread<M>,
    op: &impl Operator<T>,
    item: Option<(usize, T)>,
) -> Option<(usize, T)> {
    if const { M::LANES == 1 } {
        return item;
    }
    let (m, bin) = (t.m, item.map(|item| item.0));
    let peers = peers(m, bin);
    let (mut rank, mut later) = (warp::below(m, peers).count_ones(), peers & u32::MAX << 1 << m.lane());
    let (is_first, mut total) = (rank == 0, item.map(|item| item.1));
    // In each turn every other lane of a group hands its total to the one before, and drops out.
    while m.any(later != 0) {
        let next = warp::shuffle_some(m, total, false, From::Lane(later.trailing_zeros() % M::LANES as u32));
        let drops_out = rank & 1 != 0;
        if let Some((left, right)) = total.zip(next).filter(|_| !drops_out & (later != 0)) {
            total = Some(t.apply(op, left, right));
        }
        later &= !m.ballot(drops_out) & u32::from(drops_out).wrapping_sub(1);
        rank >>= 1;
        M::keep_rolled();
    }
    bin.zip(total).filter(|_| is_first)
}
