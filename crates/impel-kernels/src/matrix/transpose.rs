//! Turns a matrix over, a patch at a time.

use super::{
    Lone, Service, clear, item_bytes,
    patch::{Extent, Patches, Share},
};
use crate::{
    divisor::Divisor,
    feed::Linear,
    memory::{self, Region},
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::{Reindex, Source},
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
    service: Service,
    patches: Patches,
    /// How many patches lie one below another.
    down: Divisor,
    room: Region<T>,
    /// For each warp, whether it has left a gap in the patch.
    failures: Region<u32>,
}
crate::seal!([I, T] Transpose<I, T>);

impl<I: Source<Item = T>, T: Copy> Transpose<I, T> {
    const ITEMS: usize = transposed_items(item_bytes::<I>());

    /// The length is a multiple of the width.
    pub fn new(input: I, width: usize) -> Self {
        assert!(input.len().is_multiple_of(width));
        let height = Divisor::new((input.len() / width).max(1));
        let (work, service, patches) = (input.len(), Service::Undecided, Patches::default());
        // Even no work has a tile, which must find no column.
        let (width, room, failures) = (width.min(work), Region::UNPLACED, Region::UNPLACED);
        Self { input, width, height, work, service, patches, down: height, room, failures }
    }

    /// That of this block.
    #[inline(always)]
    fn extent<M: Machine>(&self, cx: &PassThread<M>) -> Extent {
        self.patches.extent(cx.start, &self.down, self.height.get(), self.width)
    }

    /// Reads this thread's share of the patch into shared memory.
    ///
    /// # Safety
    /// As for `push_patch`.
    #[inline(always)]
    unsafe fn read<M: Machine>(&self, cx: &PassThread<M>, share: Share) {
        let mut staged = [const { MaybeUninit::<I::Staged>::uninit() }; MOST_LOADS];
        clear(cx.m, &mut staged, Self::ITEMS);
        // SAFETY: each position lies in the matrix, and staging registers may hold anything.
        let mut stage =
            |k: usize, position| unsafe { self.input.stage::<M, Lone>(staged[k].assume_init_mut(), position, 0) };
        // One test round all the loads. Without any, the compiler moves each to where its item is used.
        if share.has(Self::ITEMS - 1) {
            unroll!(M, k < Self::ITEMS, { stage(k, share.position(k)) });
        } else if share.has(0) {
            unroll!(M, k < Self::ITEMS, { stage(k, share.position_or_earlier(k)) });
        }
        let (room, mut items) = (self.room.of_warp(cx.m, 0), [MaybeUninit::<T>::uninit(); MOST_LOADS]);
        cx.attempt(
            #[inline(always)]
            || {
                unroll!(M, k < Self::ITEMS, {
                    // SAFETY: an item that the matrix has was staged. It is this thread's, and so is its slot.
                    unsafe {
                        if share.has(k) {
                            let staged = staged[k].assume_init_ref();
                            items[k].write(self.input.get::<M, Lone>(staged, 0, share.position(k))?);
                        }
                        memory::write::<M, _>(room.add(share.slot(k)).cast(), items[k]);
                    }
                });
                Ok(())
            },
        );
    }

    /// Gives the drain this thread's share of the patch, which is `WHOLE` if the matrix has all the warp's shares.
    ///
    /// # Safety
    /// The block has read the patch without a fault, and has met since.
    #[inline(always)]
    unsafe fn write<M: Machine, const WHOLE: bool>(&self, cx: &PassThread<M>, share: Share, drain: &mut impl Drain<T>) {
        let (room, mut items) = (self.room.of_warp(cx.m, 0), [MaybeUninit::<T>::uninit(); MOST_LOADS]);
        // SAFETY: the slots are in the patch, and each holds an item if the matrix has one there.
        unsafe {
            unroll!(M, k < Self::ITEMS, { items[k] = memory::read::<M, _>(room.add(share.turned(k).0).cast()) });
            unroll!(M, k < Self::ITEMS, {
                let item = (WHOLE || share.has(k)).then(|| items[k].assume_init());
                drain.accept(cx, Run::single(share.turned(k).1, item));
            });
        }
    }

    /// # Safety
    /// As for [`Feed::push`], in a pass that this feed has arranged.
    #[inline(always)]
    unsafe fn push_patch<M: Machine>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) {
        let (m, Extent { top, left, rows, columns }) = (cx.m, self.extent(cx));
        // SAFETY: the caller's promise.
        unsafe { self.read(cx, self.patches.reading.share(m, [top, left], [rows, columns])) };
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

        let share = self.patches.writing.share(m, [left, top], [columns, rows]);
        // SAFETY: no warp has failed.
        unsafe {
            if m.any(!share.has(Self::ITEMS - 1)) {
                self.write::<M, false>(cx, share, drain);
            } else {
                self.write::<M, true>(cx, share, drain);
            }
        }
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
                let first = (extent.top + row) * self.width + extent.left;
                for column in 0..columns {
                    // SAFETY: the item lies in the matrix and is this thread's, and the room holds a patch.
                    unsafe { room.add(row * pitch + column).write(self.input.read::<M>(first + column)?) };
                }
            }
            Ok(())
        });
        for column in 0..columns {
            let first = (extent.left + column) * self.height.get() + extent.top;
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
        self.service = Service::of(pass);
        if !self.service.is_direct() {
            return None;
        }
        let (height, width) = (self.height.get(), self.width);
        let patch = limits.patch(height, width, Self::ITEMS, size_of::<T>());
        let (size, across) =
            (patch.rows * patch.columns, width.div_ceil(patch.columns).next_multiple_of(patch.abreast));
        self.patches = Patches::new(patch, patch.warps * limits.lanes(), height, width);
        self.down = Divisor::new(height.div_ceil(patch.rows));
        self.work = self.down.get() * across * size;
        Some(Tile { warps: patch.warps, span: size / patch.warps, pause: 0, poll: 0 })
    }

    fn reserve(&mut self, layout: &mut Layout) {
        if self.service.is_direct() {
            self.room = Region::place(&mut layout.shared_bytes, 1, self.patches.slots());
            self.failures = Region::place(&mut layout.shared_bytes, layout.tile.warps, 1);
        }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<T>) {
        // SAFETY: the caller's promise. The shape says the same as the service, and each position comes once.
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
