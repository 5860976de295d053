//! How a transpose shares a matrix among blocks, and a block's patch among its threads.

use crate::{divisor::Divisor, simt::Machine, tuning::matrix::Patch};

/// A matrix cut into patches. Powers of two are given by their exponents.
#[derive(Clone, Copy, Default)]
pub struct Patches {
    row_bits: u32,
    column_bits: u32,
    abreast_bits: u32,
    /// The items from one row of a patch to the next, in shared memory.
    pub pitch: u32,
    /// How the threads go along the rows.
    pub reading: Sweep,
    /// How they go along the columns.
    pub writing: Sweep,
}

/// The part of a patch that lies in the matrix.
#[derive(Clone, Copy)]
pub struct Extent {
    pub top: usize,
    pub left: usize,
    pub rows: u32,
    pub columns: u32,
}

impl Patches {
    pub fn new(patch: Patch, threads: usize, height: usize, width: usize) -> Self {
        let [row_bits, column_bits, abreast_bits] = [patch.rows, patch.columns, patch.abreast].map(usize::ilog2);
        let reading = Sweep::new(threads, [patch.rows, patch.columns], width, [patch.pitch, 1]);
        let writing = Sweep::new(threads, [patch.columns, patch.rows], height, [1, patch.pitch]);
        Self { row_bits, column_bits, abreast_bits, pitch: patch.pitch as u32, reading, writing }
    }

    /// The slots that one takes in shared memory.
    pub fn slots(&self) -> usize {
        (self.pitch as usize) << self.row_bits
    }

    /// The patch that holds a unit of work, where so many lie `down` the matrix. It may lie beside the last column.
    #[inline(always)]
    pub fn extent(&self, unit: usize, down: &Divisor, height: usize, width: usize) -> Extent {
        let number = unit >> (self.row_bits + self.column_bits);
        let (across, below) = down.divide(number >> self.abreast_bits);
        let across = across << self.abreast_bits | number & ((1 << self.abreast_bits) - 1);
        let (top, left) = (below << self.row_bits, across << self.column_bits);
        let rows = (height - top).min(1 << self.row_bits) as u32;
        Extent { top, left, rows, columns: width.saturating_sub(left).min(1 << self.column_bits) as u32 }
    }
}

/// How threads share the lines of a patch: its rows, or its columns. Neighbours take neighbouring items of a line.
///
/// A thread's items lie at equal steps: across the lines, or along one if it has more items than there are threads.
#[derive(Clone, Copy, Default)]
pub struct Sweep {
    /// The threads on a line.
    side_bits: u32,
    /// The lines or items of a step.
    step_bits: u32,
    /// Not 0 if the steps go along a line.
    is_along: u32,
    /// How far apart lines, items and steps lie in shared memory.
    slots: [u32; 3],
    /// How far apart lines and steps lie in the matrix.
    positions: [usize; 2],
}

/// The items that one thread takes in a [`Sweep`].
pub struct Share {
    /// How many of them the matrix has.
    count: u32,
    /// The first and the step, in shared memory and in the matrix.
    slots: [u32; 2],
    positions: [usize; 2],
    /// The thread's place on its lines, how far apart those places lie in shared memory, and a mask for them.
    side: [u32; 3],
}

impl Sweep {
    fn new(threads: usize, [lines, items]: [usize; 2], stride: usize, slots: [usize; 2]) -> Self {
        let is_along = items > threads;
        let step = (threads / if is_along { lines } else { items }).max(1);
        let (side, slot_step, position_step) =
            if is_along { (step, step * slots[1], step) } else { (items, step * slots[0], step * stride) };
        Self {
            side_bits: side.ilog2(),
            step_bits: step.ilog2(),
            is_along: is_along.into(),
            slots: [slots[0], slots[1], slot_step].map(|distance| distance as u32),
            positions: [stride, position_step],
        }
    }

    /// This thread's share of a patch that starts at an item of a line, and of which the matrix has so many of each.
    #[inline(always)]
    pub fn share<M: Machine>(&self, m: M, start: [usize; 2], [lines, items]: [u32; 2]) -> Share {
        let (line, item) = (m.thread() as u32 >> self.side_bits, m.thread() as u32 & ((1 << self.side_bits) - 1));
        let ahead = if self.is_along != 0 { items.wrapping_sub(item) } else { lines.wrapping_sub(line) };
        let count = if (line < lines) & (item < items) { ((ahead - 1) >> self.step_bits) + 1 } else { 0 };
        let first = (start[0] + line as usize) * self.positions[0] + start[1] + item as usize;
        let slots = [line * self.slots[0] + item * self.slots[1], self.slots[2]];
        let is_whole = (self.is_along == 0) & (items == 1 << self.side_bits);
        let side = [item, self.slots[1], if is_whole { items - 1 } else { 0 }];
        Share { count, slots, positions: [first, self.positions[1]], side }
    }
}

impl Share {
    /// Whether the matrix has item `k`.
    #[inline(always)]
    pub fn has(&self, k: usize) -> bool {
        (k as u32) < self.count
    }

    #[inline(always)]
    pub fn slot(&self, k: usize) -> usize {
        (self.slots[0] + k as u32 * self.slots[1]) as usize
    }

    #[inline(always)]
    pub fn position(&self, k: usize) -> usize {
        self.positions[0] + k * self.positions[1]
    }

    /// The slot and the position of item `k`, where the threads of a whole line have moved round it so that each warp's
    /// positions start on a multiple of 32. Stores then cut the fewest sectors of the cache, whatever the line's start.
    #[inline(always)]
    pub fn turned(&self, k: usize) -> (usize, usize) {
        let [place, pitch, mask] = self.side;
        let start = (self.position(k) as u32).wrapping_sub(place);
        let moved = (place.wrapping_sub(start) & mask).wrapping_sub(place & mask);
        let slot = (self.slot(k) as u32).wrapping_add(moved.wrapping_mul(pitch));
        (slot as usize, self.position(k).wrapping_add_signed(moved as i32 as isize))
    }

    /// That position if the matrix has the item, and otherwise the last that it has. It has the first.
    #[inline(always)]
    pub fn position_or_earlier(&self, k: usize) -> usize {
        self.position((k as u32).min(self.count - 1) as usize)
    }
}
