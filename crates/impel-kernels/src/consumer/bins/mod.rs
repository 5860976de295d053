//! Consumers that combine the items of each index.
//!
//! A block keeps the bins in its own shared memory, and sends them to device memory when it ends. Of more bins than fit
//! there, [`Count`] keeps the first and [`Cached`] the popular ones. Items for the others go to device memory at once, after
//! those with equal indices in a lane and in a warp are joined.

mod cache;
mod cached;
mod cell;
mod count;
mod peers;
mod reduce;
mod target;

pub use cached::{Cached, Empty};
pub use count::Count;
pub use reduce::{Reduce, Settle};
pub use target::{LOCKS, Target};

use crate::{
    func::Operator,
    index::Integer,
    memory::{self, Region},
    pass::{Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    tuning, unroll,
    warp::{self, From, Lanes},
};
use cache::Cache;
use cell::Cells;
use peers::join_peers;

/// A block's own cells for the first `bins` bins. The replicas of a bin lie side by side, and so in different banks.
#[derive(Clone, Copy)]
struct Table {
    region: Region<u128>,
    bins: u32,
    /// A power of two.
    replicas: u32,
}

impl Table {
    const UNPLACED: Self = Self { region: Region::UNPLACED, bins: 0, replicas: 1 };

    fn place(layout: &mut Layout, bins: usize, cell_bytes: usize, most_replicas: usize) -> Self {
        let tile = layout.limits.yielding(layout.tile, layout.yields);
        let (bins, replicas) = layout.limits.private_bins(tile, layout.shared_bytes, bins, cell_bytes, most_replicas);
        Self::of(layout, bins, replicas, cell_bytes)
    }

    fn of(layout: &mut Layout, bins: usize, replicas: usize, cell_bytes: usize) -> Self {
        // As far as any element is aligned.
        layout.shared_bytes = layout.shared_bytes.next_multiple_of(128);
        let region = Region::place(&mut layout.shared_bytes, 1, Self::pieces(bins * replicas, cell_bytes));
        Self { region, bins: bins as u32, replicas: replicas as u32 }
    }

    /// The size of so many cells in units of 16 bytes. There is always room for a word for each lane.
    #[inline(always)]
    fn pieces(cells: usize, cell_bytes: usize) -> usize {
        (cells * cell_bytes).max(32 * size_of::<u64>()).div_ceil(16)
    }

    #[inline(always)]
    fn start(self, m: impl Machine) -> *mut u8 {
        self.region.of_warp(m, 0).cast()
    }

    /// Fills the cells with zeros. The whole block calls it.
    #[inline(always)]
    fn clear<M: Machine>(self, m: M, cell_bytes: usize) {
        let (mut piece, pieces) = (m.thread(), Self::pieces((self.bins * self.replicas) as usize, cell_bytes));
        while piece < pieces {
            // SAFETY: `place` made room for the piece, which is this thread's.
            unsafe { memory::write::<M, u128>(self.region.of_warp(m, 0).add(piece), 0) };
            piece += m.threads();
        }
        m.sync_block();
    }

    /// The cell of a bin for this thread. A CPU's one thread takes turns, so that an item need not wait for the last.
    #[inline(always)]
    fn cell<M: Machine>(self, m: M, bin: u32, turn: usize) -> u32 {
        self.replica(bin, if M::LANES == 1 { turn } else { m.thread() } as u32)
    }

    #[inline(always)]
    fn replica(self, bin: u32, number: u32) -> u32 {
        bin * self.replicas + (number & (self.replicas - 1))
    }
}

/// Joins an item to the one that the lane holds back if their indices are equal, and otherwise swaps the two.
#[inline(always)]
fn hold<M: Machine, T: Copy>(
    cx: &PassThread<M>,
    op: &impl Operator<T>,
    held: &mut Option<(usize, T)>,
    item: Option<(usize, T)>,
) -> Option<(usize, T)> {
    let (bin, value) = item?;
    match *held {
        Some((held_bin, total)) if held_bin == bin => {
            *held = Some((bin, cx.apply(op, total, value)));
            None
        }
        _ => held.replace((bin, value)),
    }
}

/// Whether the warp's indices all lie below `len`. One that does not is a fault.
///
/// It is one test for the whole run. The step `Locate`, which ends a run at each index, makes the pass a fifth slower.
#[inline(always)]
fn check_run<M: Machine, I: Integer, T: Copy, S: Shape>(cx: &PassThread<M>, run: &Run<(I, T), S>, len: usize) -> bool {
    let mut in_range = true;
    unroll!(M, k < S::WIDTH, { in_range &= run.get(k).is_none_or(|(index, _)| index.position(len).is_ok()) });
    let has_stray = cx.m.any(!in_range);
    if has_stray {
        cx.attempt(|| {
            unroll!(M, k < S::WIDTH, {
                run.get(k).map(|(index, _)| index.position(len)).transpose()?;
            });
            Ok(())
        });
    }
    !has_stray
}

/// [`hold`]s each item of a run whose indices are checked, and returns those that are due.
#[inline(always)]
fn hold_run<M: Machine, I: Integer, T: Copy, S: Shape>(
    cx: &PassThread<M>,
    op: &impl Operator<T>,
    held: &mut Option<(usize, T)>,
    run: Run<(I, T), S>,
) -> Run<(usize, T), S> {
    let mut due = Run::empty(0);
    unroll!(M, k < S::WIDTH, {
        due.set(k, hold(cx, op, held, run.get(k).map(|(index, value)| (index.widen() as usize, value))));
    });
    due
}

/// Joins the items of lanes with equal indices, for as long as that seems to pay.
#[inline(always)]
fn join_lanes<M: Machine, T: Copy>(
    cx: &PassThread<M>,
    op: &impl Operator<T>,
    mut item: Option<(usize, T)>,
) -> Option<(usize, T)> {
    let m = cx.m;
    let (mut untried, mut unshared) = (m.ballot(item.is_some()), 0);
    while untried.count_ones() >= tuning::bins::CROWD && unshared < tuning::bins::UNSHARED_TRIES {
        let bin = warp::shuffle(m, item.map_or(0, |item| item.0), From::Lane(untried.trailing_zeros()));
        let value = item.filter(|item| item.0 == bin).map(|item| item.1);
        let equals = m.ballot(value.is_some());
        untried &= !equals;
        if equals.count_ones() == 1 {
            unshared += 1;
            continue;
        }
        let total = warp::shuffle_some(m, warp::reduce(cx, op, value, Lanes::Sparse), false, From::Lane(0));
        if value.is_some() {
            item = total.filter(|_| warp::below(m, equals) == 0).map(|total| (bin, total));
        }
    }
    item
}
