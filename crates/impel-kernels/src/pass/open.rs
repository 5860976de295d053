//! A pass whose length is on the device, so that the host need not wait to size its grid.
//!
//! Little work is spread over the blocks that there are, one tile each. Of more, each block draws tile after tile. They
//! go in *laps*, each of which is like one launch of a longer pass: it uses the look-back's slots again, with a new epoch.

use super::{Consumer, Feed, Header, Layout, Pass, Place};
use crate::{
    memory::{self, Region},
    simt::{Kernel, Machine},
    status::Fault,
};
use core::sync::atomic::{
    AtomicU32, AtomicU64,
    Ordering::{AcqRel, Acquire, Relaxed},
};

/// The epochs that an open pass takes, and so its most laps.
pub const LAPS: u32 = 1 << 16;

/// Set in the count of drawn tiles after a fault, so that no more begin.
const HALTED: u64 = 1 << 62;

/// The kernel. Its header's span is the longest that there is room for.
#[derive(Clone, Copy)]
pub struct OpenPass<F, C> {
    pass: Pass<F, C>,
    least_span: usize,
    /// The tiles of a lap are 2 to this power.
    lap_bits: u64,
    /// Where a block's first thread tells the others what it drew.
    ticket: Region<u64>,
}

impl<F, C> OpenPass<F, C> {
    /// Takes its own share of the launch's memory.
    pub fn reserve(layout: &mut Layout) -> Region<u64> {
        Region::place(&mut layout.shared_bytes, 1, 1)
    }

    /// The layout's tiles are a lap: a power of two that is at least the grid's blocks, and whole groups if there can be
    /// more than one.
    pub fn new(pass: Pass<F, C>, layout: &Layout, ticket: Region<u64>) -> Self {
        let (least_span, lap_bits) = (layout.limits.lanes() * layout.width, layout.tiles.ilog2().into());
        Self { pass, least_span, lap_bits, ticket }
    }

    /// The number of this block's next tile, once the laps before it are done. The whole block calls it.
    ///
    /// # Safety
    /// The status is valid for the launch, and the block stops at the first number that is not `is_tile`.
    #[inline(always)]
    unsafe fn draw<M: Machine>(&self, m: M, has_done_one: bool, is_tile: impl Fn(usize) -> bool) -> usize {
        let (status, ticket) = (&self.pass.header.status, self.ticket.of_warp(m, 0));
        m.sync_block();
        if m.thread() == 0 {
            // SAFETY: the caller's promise, and threads only access the counts atomically.
            let (drawn, done, exits) = unsafe {
                let control = M::global(status.control);
                let count = AtomicU64::from_ptr;
                (
                    count(&raw mut (*control).drawn),
                    count(&raw mut (*control).done),
                    AtomicU32::from_ptr(&raw mut (*control).exits),
                )
            };
            if has_done_one {
                // The next lap must not see its slots change.
                m.fence();
                done.fetch_add(1, Relaxed);
            }
            // SAFETY: the caller's promise.
            if unsafe { status.has_failed::<M>() } {
                drawn.fetch_or(HALTED, Relaxed);
            }
            let number = drawn.fetch_add(1, Relaxed);
            if is_tile(number as usize) {
                while done.load(Acquire) < number >> self.lap_bits << self.lap_bits {
                    m.sleep(self.pass.header.poll);
                    M::keep_rolled();
                }
            } else if exits.fetch_add(1, AcqRel) as usize == m.blocks() - 1 {
                drawn.store(0, Relaxed);
                done.store(0, Relaxed);
                exits.store(0, Relaxed);
            }
            // SAFETY: the others read it between the two barriers that follow.
            unsafe { memory::write::<M, u64>(ticket, number) };
        }
        m.sync_block();
        // SAFETY: it was written before the barrier.
        unsafe { memory::read::<M, u64>(ticket) as usize }
    }
}

impl<F: Feed, C: Consumer<F::Item>> Kernel for OpenPass<F, C> {
    const MAX_THREADS: u32 = Pass::<F, C>::MAX_THREADS;
    // Its loop takes registers of its own.
    const MIN_BLOCKS: u32 = crate::tuning::open_blocks(Pass::<F, C>::MIN_BLOCKS);

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let (whole, warps) = (self.pass.header, m.blocks() * m.warps());
        // SAFETY: the host keeps the status and the pipeline's memory for the launch, and has called `reserve`.
        unsafe {
            if whole.status.skips(m) {
                return;
            }
            let (work, rows) = self.pass.feed.measure::<M>();
            if m.agreed(work / LAPS as usize >= (whole.span * m.warps()) << self.lap_bits) {
                return whole.status.report(
                    m,
                    Fault::TooLong { rows },
                    #[cfg(debug_assertions)]
                    crate::simt::NO_POSITION,
                );
            }
            let mut span = self.least_span;
            while span < whole.span && span * warps < work {
                span = whole.span.min(2 * span);
                M::keep_rolled();
            }
            let (tile_work, draws) = (span * m.warps(), m.agreed(span * warps < work));
            let is_tile = |number: usize| number == 0 || (number < HALTED as usize && number * tile_work < work);
            // A few tiles have nobody to make way for.
            let (pause, poll) = if draws { (whole.pause, whole.poll) } else { (0, 0) };
            let mut has_done_one = false;
            loop {
                let number = if draws { self.draw(m, has_done_one, is_tile) } else { m.block() };
                if !m.agreed(is_tile(number)) {
                    return;
                }
                let lap = number >> self.lap_bits;
                let (first, next_lap) = (lap << self.lap_bits, (lap + 1) << self.lap_bits);
                let (epoch, continues, finishes) = (whole.epoch + lap as u32, lap > 0, !is_tile(next_lap));
                let header =
                    Header { first: first * tile_work, span, epoch, continues, finishes, pause, poll, ..whole };
                let is_last = m.agreed(number + 1 == next_lap || !is_tile(number + 1));
                self.pass.run_tile(m, header, work, Some(Place { tile: (number - first) as u32, is_last }));
                if !draws {
                    return;
                }
                has_done_one = true;
                M::keep_rolled();
            }
        }
    }
}
