//! Turns a matrix over, a patch at a time.

use super::{Lone, item_bytes};
use crate::{
    divisor::Divisor,
    feed::Linear,
    memory::{self, Region},
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::{Reindex, Source, Uninit},
    tuning::{
        Limits, Profile, Tile,
        matrix::{MOST_LOADS, transposed_items},
    },
    unroll,
};
use core::mem::MaybeUninit;

/// The items of a matrix, column by column.
///
/// A block reads a patch along its rows into shared memory, and gives it to the drain along its columns. A consumer that
/// needs the items in order reads each where it lies instead.
#[derive(Clone, Copy)]
pub struct Transpose<I, T> {
    input: I,
    width: usize,
    /// At least 1.
    height: Divisor,
    work: usize,
    patches: Patches,
    room: Region<T>,
    /// For each warp, whether it has left a gap in the patch.
    failures: Region<u32>,
}
crate::seal!([I, T] Transpose<I, T>);

/// See [`Patch`](crate::tuning::matrix::Patch), whose powers of two are given by their exponents.
#[derive(Clone, Copy)]
struct Patches {
    row_bits: u32,
    column_bits: u32,
    abreast_bits: u32,
    pitch: u32,
    /// How many lie one below another.
    down: Divisor,
}

/// The part of a patch that lies in the matrix.
struct Extent {
    /// The position of its first item in the input, and in the output.
    from: usize,
    to: usize,
    rows: u32,
    columns: u32,
}

impl<I: Source<Item = T>, T: Copy> Transpose<I, T> {
    const ITEMS: usize = transposed_items(item_bytes::<I>());

    /// The length is a multiple of the width.
    pub fn new(input: I, width: usize) -> Self {
        assert!(input.len().is_multiple_of(width));
        let height = Divisor::new((input.len() / width).max(1));
        let patches = Patches { row_bits: 0, column_bits: 0, abreast_bits: 0, pitch: 0, down: height };
        Self { input, width, height, work: input.len(), patches, room: Region::UNPLACED, failures: Region::UNPLACED }
    }

    /// That of this block.
    #[inline(always)]
    fn extent<M: Machine>(&self, cx: &PassThread<M>) -> Extent {
        let Patches { row_bits, column_bits, abreast_bits, down, .. } = self.patches;
        let number = cx.start >> (row_bits + column_bits);
        let (across, below) = down.divide(number >> abreast_bits);
        let across = across << abreast_bits | number & ((1 << abreast_bits) - 1);
        let (top, left, height) = (below << row_bits, across << column_bits, self.height.get());
        let columns = if cx.start < cx.end { self.width.saturating_sub(left).min(1 << column_bits) } else { 0 };
        let rows = (height - top).min(1 << row_bits);
        Extent { from: top * self.width + left, to: left * height + top, rows: rows as u32, columns: columns as u32 }
    }

    /// # Safety
    /// As for [`Feed::push`], in a pass that this feed has arranged.
    #[inline(always)]
    unsafe fn push_patch<M: Machine>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) {
        let (m, extent, Patches { row_bits, column_bits, pitch, .. }) = (cx.m, self.extent(cx), self.patches);
        let slot = |row: u32, column: u32| self.room.of_warp(m, 0).wrapping_add((row * pitch + column) as usize);
        let has = |row: u32, column: u32| (row < extent.rows) & (column < extent.columns);
        // The line of the patch that holds this thread's item `k`, and its place there.
        let split = |k: usize, bits: u32| {
            let number = (k * m.threads() + m.thread()) as u32;
            (number >> bits, number & ((1 << bits) - 1))
        };
        let source = |row: u32, column: u32| extent.from + row as usize * self.width + column as usize;

        let mut staged = [const { MaybeUninit::<I::Staged>::uninit() }; MOST_LOADS];
        unroll!(M, k < Self::ITEMS, {
            let ((row, column), staged) = (split(k, column_bits), staged[k].write(Uninit::uninit()));
            if has(row, column) {
                // SAFETY: the item lies in the matrix.
                unsafe { self.input.stage::<M, Lone>(staged, source(row, column), 0) };
            }
        });
        cx.attempt(
            #[inline(always)]
            || {
                unroll!(M, k < Self::ITEMS, {
                    let (row, column) = split(k, column_bits);
                    if has(row, column) {
                        // SAFETY: the item was staged, and it and its slot are this thread's.
                        unsafe {
                            let item =
                                self.input.get::<M, Lone>(staged[k].assume_init_ref(), 0, source(row, column))?;
                            memory::write::<M, T>(slot(row, column), item);
                        }
                    }
                });
                Ok(())
            },
        );
        let stopped = cx.stopped();
        if m.lane() == 0 {
            // SAFETY: the word is this warp's.
            unsafe { memory::write::<M, u32>(self.failures.mine(m), stopped.into()) };
        }
        m.sync_block();
        // SAFETY: each warp wrote its word before the barrier.
        if m.any(m.lane() < m.warps() && unsafe { memory::read::<M, u32>(self.failures.of_warp(m, m.lane())) } != 0) {
            return;
        }

        let mut items = [None; MOST_LOADS];
        unroll!(M, k < Self::ITEMS, {
            let (column, row) = split(k, row_bits);
            // SAFETY: no warp has failed, so the slot was filled before the barrier.
            items[k] = has(row, column).then(|| unsafe { memory::read::<M, T>(slot(row, column)) });
        });
        unroll!(M, k < Self::ITEMS, {
            let (column, row) = split(k, row_bits);
            drain.accept(cx, Run::single(extent.to + column as usize * self.height.get() + row as usize, items[k]));
        });
    }

    /// The same on a CPU.
    ///
    /// # Safety
    /// As for `push_patch`.
    #[inline(always)]
    unsafe fn push_patch_alone<M: Machine>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) {
        let (extent, room, pitch) = (self.extent(cx), self.room.mine(cx.m), self.patches.pitch as usize);
        let (rows, columns) = (extent.rows as usize, extent.columns as usize);
        cx.attempt(|| {
            for row in 0..rows {
                let first = extent.from + row * self.width;
                for column in 0..columns {
                    // SAFETY: the item lies in the matrix and is this thread's, and the room holds a patch.
                    unsafe { room.add(row * pitch + column).write(self.input.read::<M>(first + column)?) };
                }
            }
            Ok(())
        });
        for column in 0..columns {
            let first = extent.to + column * self.height.get();
            for row in 0..rows {
                if cx.stopped() {
                    return;
                }
                // SAFETY: the attempt has filled the slot.
                drain.accept(cx, Run::single(first + row, Some(unsafe { room.add(row * pitch + column).read() })));
            }
        }
    }
}

impl<I: Source<Item = T>, T: Copy> Feed for Transpose<I, T> {
    type Item = T;
    const EXACT: bool = true;
    const PROFILE: Profile = I::PROFILE.and(Profile::column::<T>());

    #[inline(always)]
    fn work(&self) -> usize {
        self.work
    }

    fn bound(&self) -> usize {
        self.input.len()
    }

    fn arrange(&mut self, limits: &Limits, pass: &Profile) -> Option<Tile> {
        if pass.looks_back {
            return None;
        }
        let height = self.input.len() / self.width;
        // An empty matrix may have any width.
        let width = self.width.min(self.input.len());
        let patch = limits.patch(height, width, Self::ITEMS, size_of::<T>());
        let (down, across) =
            (height.div_ceil(patch.rows), width.div_ceil(patch.columns).next_multiple_of(patch.abreast));
        let [row_bits, column_bits, abreast_bits] = [patch.rows, patch.columns, patch.abreast].map(usize::ilog2);
        let (pitch, size) = (patch.pitch as u32, patch.rows * patch.columns);
        self.patches = Patches { row_bits, column_bits, abreast_bits, pitch, down: Divisor::new(down.max(1)) };
        self.work = down * across * size;
        Some(Tile { warps: patch.warps, span: size / patch.warps, pause: 0, poll: 0 })
    }

    fn reserve(&mut self, layout: &mut Layout) {
        self.room = Region::place(&mut layout.shared_bytes, 1, (self.patches.pitch as usize) << self.patches.row_bits);
        self.failures = Region::place(&mut layout.shared_bytes, layout.tile.warps, 1);
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        // SAFETY: the caller's promise. A pass is in order just if it looks back, and each position comes once.
        unsafe {
            if const { S::IN_ORDER } {
                let position = |index| {
                    let (column, row) = self.height.divide(index);
                    row * self.width + column
                };
                return Linear(Reindex::new(self.input, self.work, position)).push::<M, S>(cx, drain);
            } else if const { M::LANES == 1 } {
                self.push_patch_alone(cx, &mut drain);
            } else {
                self.push_patch(cx, &mut drain);
            }
        }
        drain.close(cx);
    }
}
