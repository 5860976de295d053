//! One pass, which merges each pair of neighbouring runs.

use super::{
    Grouping, precedes,
    tile::{self, Seam, TileRows, split},
};
use crate::{
    fault::{Status, Thread},
    memory::{read, write},
    simt::{Kernel, Machine},
    sort::{Compare, LANES, Rows},
    source::{Slice, Source},
    tuning::sort::Shaped,
    warp::{self, From},
};
use core::marker::PhantomData;

/// One block's share of a pass: `len` rows for `output`, of which `seam.middle` come from `left` and the rest from `right`.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Task {
    output: usize,
    left: usize,
    right: usize,
    len: u32,
    seam: Seam,
}

/// Makes the tasks of a pass. A warp makes one fewer than it has lanes, since a task ends where the next starts.
#[derive(Clone, Copy)]
pub struct PlanTasks<R, F, G> {
    /// The rows.
    pub from: R,
    /// Their order.
    pub compare: F,
    /// Their segments and groups.
    pub segments: G,
    /// The length of a run.
    pub run: usize,
    /// The most rows in a task.
    pub tile: usize,
    /// The tasks of each group.
    pub group_tasks: usize,
    /// Room for the tasks.
    pub tasks: Slice<Task>,
    /// Set if the tasks overlap, which only a comparator that is no order can cause.
    pub cuts_cross: *mut u32,
    /// Where a panic goes.
    pub status: Status,
}

impl<R, F, G> PlanTasks<R, F, G> {
    /// The tasks that a warp makes.
    pub const WARP_TASKS: usize = LANES - 1;
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: Compare<T>, G: Grouping> Kernel for PlanTasks<R, F, G> {
    const MAX_THREADS: u32 = 64;
    const MIN_BLOCKS: u32 = 1;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let index = ((m.block() * m.warps() + m.warp()) * Self::WARP_TASKS + m.lane()).min(self.tasks.len);
        let (in_group, pair_tasks) = (index % self.group_tasks, (2 * self.run).div_ceil(self.tile));
        // SAFETY: all positions lie within a group, and each task has one lane that writes it.
        unsafe {
            let t = Thread::new(m, self.status);
            let group = if index < self.tasks.len { self.segments.group::<M>(index / self.group_tasks) } else { 0..0 };
            let start = group.end.min(group.start + in_group / pair_tasks * 2 * self.run);
            let (middle, end) = (group.end.min(start + self.run), group.end.min(start + 2 * self.run));
            let output = end.min(start + in_group % pair_tasks * self.tile);
            let len = self.tile.min(end - output);

            let across = if middle < end { self.segments.segment_at::<M>(middle) } else { start..end };
            let seam = Seam { start: start.max(across.start), middle, end: end.min(across.end) };
            let left = split(seam, output, |left, right| {
                precedes(&t, &self.compare, &self.from.row::<M>(right), &self.from.row::<M>(left))
            });
            let next_left = warp::shuffle(m, left, From::Above(1));
            let lefts = (if output + len == end { middle } else { next_left }).wrapping_sub(left);

            if m.lane() < Self::WARP_TASKS && index < self.tasks.len {
                if lefts > len {
                    M::post(M::global(self.cuts_cross), 1);
                }
                let (right, lefts) = (middle + output - left, lefts.min(len));
                let seam = Seam {
                    start: seam.start.saturating_sub(left).min(lefts) as u32,
                    middle: lefts as u32,
                    end: (lefts + seam.end.saturating_sub(right)).min(len) as u32,
                };
                write::<M, Task>(self.tasks.at::<M>(index), Task { output, left, right, len: len as u32, seam });
            }
            t.finish();
        }
    }
}

/// Does one task in each block, or only copies the rows if the cuts of the tasks cross.
#[derive(Clone, Copy)]
pub struct MergeTasks<R, F, G, S> {
    /// The rows.
    pub from: R,
    /// Where they go.
    pub to: R,
    /// Their order.
    pub compare: F,
    /// The tasks.
    pub tasks: Slice<Task>,
    /// Whether to start at the last task. Passes take turns, so that each starts with what is still in the cache.
    pub backwards: bool,
    /// The flag of [`PlanTasks`].
    pub cuts_cross: *mut u32,
    /// Where a panic goes.
    pub status: Status,
    /// The kind of segments, and the shape.
    pub types: PhantomData<(G, S)>,
}

impl<R: Source, F, G, S: Shaped> MergeTasks<R, F, G, S> {
    /// The shared memory of a block of so many warps.
    pub fn shared_bytes(warps: usize) -> usize {
        tile::shared_bytes::<R::Item, S>(warps, 0)
    }
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: Compare<T>, G: Grouping, S: Shaped> Kernel for MergeTasks<R, F, G, S> {
    const MAX_THREADS: u32 = (S::SHAPE.warps * LANES) as u32;
    const MIN_BLOCKS: u32 = S::SHAPE.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let number = if self.backwards { m.blocks() - 1 - m.block() } else { m.block() };
        // SAFETY: tasks whose cuts do not cross share out the rows, and all tasks share out the output.
        unsafe {
            let t = Thread::new(m, self.status);
            let Task { output, mut left, right, len, mut seam } = read::<M, Task>(self.tasks.at::<M>(number));
            if read::<M, u32>(M::global(self.cuts_cross)) != 0 {
                (left, seam) = (output, Seam { start: 0, middle: len, end: len });
            }
            let right = right.wrapping_sub(seam.middle as usize);
            let index = |slot: usize| (if (slot as u32) < seam.middle { left } else { right }).wrapping_add(slot);

            let tile = TileRows::<M, T, S>::new(m, len, 0);
            tile.load(&self.from, index);
            m.sync_block();
            tile.merge(&t, &self.compare, seam, G::MANY);
            tile.store(&self.to, output, &self.from, index);
            t.finish();
        }
    }
}
