//! A block's rows in shared memory, and the merge of two runs there.

use super::precedes;
use crate::{
    fault::Thread,
    memory::{read, write},
    search::{self, Position},
    simt::Machine,
    sort::{Compare, Held, LANES, Rows, choose},
    tuning::sort::Shaped,
    unroll,
};
use core::{
    convert::Infallible,
    marker::PhantomData,
    mem::MaybeUninit,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// The sorted runs `start..middle` and `middle..end`, which become one.
#[derive(Clone, Copy, Default)]
pub struct Seam<N = u32> {
    pub start: N,
    pub middle: N,
    pub end: N,
}

/// Each thread has `ITEMS` neighbouring slots, so each warp has a span of them. The first `len` hold rows.
///
/// Shared memory holds a flag, where each thread's merge starts, `extra` bytes for the kernel, and the slots.
pub struct TileRows<M, T, S> {
    m: M,
    slots: *mut MaybeUninit<T>,
    len: u32,
    shape: PhantomData<S>,
}

impl<M, T, S: Shaped> TileRows<M, T, S> {
    const ITEMS: usize = S::SHAPE.items;
    const SPAN: usize = Self::ITEMS * LANES;
    const EXTRA_AT: usize = ((1 + S::SHAPE.warps * LANES) * size_of::<u32>()).next_multiple_of(128);
}

/// The shared memory of a block. A merge may load the slot after the last.
pub fn shared_bytes<T, S: Shaped>(warps: usize, extra: usize) -> usize {
    TileRows::<(), T, S>::EXTRA_AT
        + extra.next_multiple_of(128)
        + (warps * TileRows::<(), T, S>::SPAN + 1) * size_of::<T>()
}

impl<M: Machine, T: Copy, S: Shaped> TileRows<M, T, S> {
    /// # Safety
    /// The block has its [`shared_bytes`], and slots for `len` rows. A barrier comes before the first merge.
    #[inline(always)]
    pub unsafe fn new(m: M, len: u32, extra: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if m.thread() == 0 {
                write::<M, u32>(m.shared().cast(), 0);
            }
            Self {
                m,
                slots: m.shared().add(Self::EXTRA_AT + extra.next_multiple_of(128)).cast(),
                len,
                shape: PhantomData,
            }
        }
    }

    /// The kernel's own shared memory.
    #[inline(always)]
    pub fn extra(&self) -> *mut u8 {
        self.m.shared().wrapping_add(Self::EXTRA_AT)
    }

    /// This thread's first slot.
    #[inline(always)]
    pub fn first(&self) -> u32 {
        (self.m.thread() * Self::ITEMS) as u32
    }

    /// Whether each slot of this warp's span holds a row.
    #[inline(always)]
    fn span_is_full(&self) -> bool {
        ((self.m.warp() + 1) * Self::SPAN) as u32 <= self.len
    }

    /// Slot `k` of this lane in its warp's span, where neighbouring lanes have neighbouring slots.
    #[inline(always)]
    fn striped(&self, k: usize) -> usize {
        self.m.warp() * Self::SPAN + self.m.lane() + k * LANES
    }

    /// Fills this warp's span, each slot with the row at `index(slot)`.
    ///
    /// # Safety
    /// Those rows may be read, and no other warp is using the span.
    #[inline(always)]
    pub unsafe fn load(&self, from: &impl Rows<T>, index: impl Fn(usize) -> usize) {
        let mut rows = Held::<M, T>::new();
        // SAFETY: the caller's promise.
        unsafe {
            if self.span_is_full() {
                unroll!(M, k < Self::ITEMS, { rows.put(k, from.row::<M>(index(self.striped(k)))) });
            } else if (self.striped(0) as u32) < self.len {
                // Loading the last row again takes fewer registers than a test for each slot.
                let slot = |k| (self.striped(k) as u32).min(self.len - 1) as usize;
                unroll!(M, k < Self::ITEMS, { rows.put(k, from.row::<M>(index(slot(k)))) });
            }
            unroll!(M, k < Self::ITEMS, { write::<M, _>(self.slots.add(self.striped(k)), rows.get(k)) });
        }
    }

    /// Stores the tile's rows from `start` on. If a merge has lost some, it stores them as they were loaded.
    ///
    /// # Safety
    /// The last merge has ended. `from` and `index` are those of [`load`](Self::load), and `to` may be written.
    #[inline(always)]
    pub unsafe fn store<R: Rows<T>>(&self, to: &R, start: usize, from: &R, index: impl Fn(usize) -> usize) {
        // SAFETY: the caller's promise. Without the flag, the first `len` slots hold the rows.
        unsafe {
            let intact = read::<M, u32>(self.m.shared().cast()) == 0;
            let merged = |slot: usize| read::<M, T>(self.slots.add(slot).cast());
            if intact && self.span_is_full() {
                unroll!(M, k < Self::ITEMS, { to.put::<M>(start + self.striped(k), merged(self.striped(k))) });
            } else {
                let (mut slot, end) = (self.striped(0), self.striped(Self::ITEMS).min(self.len as usize));
                while slot < end {
                    if intact {
                        to.put::<M>(start + slot, merged(slot))
                    } else {
                        to.put::<M>(start + slot, from.row::<M>(index(slot)))
                    }
                    slot += LANES;
                }
            }
        }
    }

    /// # Safety
    /// The slot exists, and no thread is writing it.
    #[inline(always)]
    unsafe fn get(&self, slot: u32) -> MaybeUninit<T> {
        // SAFETY: the caller's promise.
        unsafe { read::<M, _>(self.slots.add(slot as usize)) }
    }

    /// This thread's slots.
    ///
    /// # Safety
    /// No thread is writing them.
    #[inline(always)]
    pub unsafe fn own(&self) -> Held<M, T> {
        let mut rows = Held::<M, T>::new();
        unroll!(M, k < Self::ITEMS, {
            // SAFETY: the caller's promise.
            rows.set(k, unsafe { read::<M, _>(self.slots.add(self.first() as usize + k)) })
        });
        rows
    }

    /// Fills this thread's slots.
    ///
    /// # Safety
    /// No other thread is using them, and those below the length get rows.
    #[inline(always)]
    pub unsafe fn set_own(&self, rows: &Held<M, T>) {
        unroll!(M, k < Self::ITEMS, {
            // SAFETY: the caller's promise.
            unsafe { write::<M, _>(self.slots.add(self.first() as usize + k), rows.get(k)) }
        });
    }

    /// Merges the runs of a seam, and ends with a barrier. Unless `inner`, the seam starts at a thread's first slot.
    ///
    /// Each thread searches for the rows that belong in its slots. Only a comparator that is no order can make one thread
    /// end elsewhere than the next starts. That would lose rows, so it sets the flag.
    ///
    /// # Safety
    /// All threads call it, after a barrier. The seam lies within the length, and all threads with slots in it pass it.
    #[inline(always)]
    pub unsafe fn merge(&self, t: &Thread<M>, compare: &impl Compare<T>, seam: Seam, inner: bool) {
        let (m, Seam { start, middle, end }) = (self.m, seam);
        let (first, next) = (self.first(), self.first() + Self::ITEMS as u32);
        let takes_part = start < middle && middle < end && first < end && next > start;
        let (mut rows, mut left) = (Held::<M, T>::new(), 0);
        // SAFETY: rows are compared only within the runs, and the barriers part the reads from the writes. A slot below
        // the length gets a row, as `right` passes the length only after `left` has reached the middle.
        unsafe {
            let starts = m.shared().cast::<u32>().add(1 + m.thread());
            if takes_part {
                left = split(seam, first, |left, right| {
                    precedes(t, compare, self.get(right).assume_init_ref(), self.get(left).assume_init_ref())
                });
                write::<M, u32>(starts, left);
                let mut right = middle + first - left;
                let (mut left_row, mut right_row) = (self.get(left), self.get(right));
                unroll!(M, k < Self::ITEMS, {
                    let from_right = left >= middle
                        || (right < end
                            && (!inner || left >= start)
                            && precedes(t, compare, right_row.assume_init_ref(), left_row.assume_init_ref()));
                    rows.set(k, choose::<M, T>(from_right, right_row, left_row));
                    (left, right) = if from_right { (left, right + 1) } else { (left + 1, right) };
                    let row = self.get(if from_right { right } else { left });
                    left_row = choose::<M, T>(from_right, left_row, row);
                    right_row = choose::<M, T>(from_right, row, right_row);
                });
            }
            m.sync_block();
            if takes_part {
                self.set_own(&rows);
                if next < end && read::<M, u32>(starts.add(1)) != left {
                    AtomicU32::from_ptr(m.shared().cast()).store(1, Relaxed);
                }
            }
            m.sync_block();
        }
    }
}

/// The first row of the left run that a merge puts at or after `place`. Rows outside the seam stay where they are.
///
/// `overtakes(left, right)` says whether a row of the right run precedes one of the left. Whatever it says, it is asked
/// only of rows in the runs, and the result leaves enough rows of both before `place`.
#[inline(always)]
pub fn split<N: Position>(seam: Seam<N>, place: N, overtakes: impl Fn(N, N) -> bool) -> N {
    let (sum, high) = (place + seam.middle, place.min(seam.middle));
    let low = (sum.max(seam.end) - seam.end).max(seam.start).min(high);
    let Ok(left) = search::merge_path::<N, Infallible>(sum, low..high, |left, right| Ok(!overtakes(left, right)));
    left
}
