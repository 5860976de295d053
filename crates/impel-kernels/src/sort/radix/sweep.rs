//! One pass: a block orders its tile by a digit in shared memory, looks back for its place in each bin, and scatters.
//!
//! Columns go through shared memory one after the other, which makes room for larger tiles. Each step loads whole rows,
//! and the compiler drops the loads of the columns that it does not use.

use super::{DIGITS, DigitLookBack, Route, Sides, passes, sum_before};
use crate::{
    fault::{Status, Thread},
    memory::{read, write},
    simt::{Kernel, Machine},
    sort::{Held, Key, KeyOf, LANES, Packed, Rows},
    source::Source,
    tuning::sort::{Shaped, radix_batch},
    unroll, warp,
};
use core::{
    marker::PhantomData,
    ops::Range,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// One launch of a pass.
///
/// `TRUSTED` says that the key is no user code, so that asking for it twice gives the same digit.
#[derive(Clone, Copy)]
pub struct Sweep<R, F, K, S, const TRUSTED: bool> {
    /// The rows, and room for them.
    pub sides: Sides<R>,
    /// Gives the key of a row.
    pub key: F,
    /// The pass. The one after the last only copies the rows to the output, with any number of blocks.
    pub lookback: DigitLookBack,
    /// The first row of this launch.
    pub first: usize,
    /// The rows in a tile: the spans of some or all of the block's warps.
    pub tile: usize,
    /// Where a panic goes.
    pub status: Status,
    /// The key and the shape.
    pub types: PhantomData<(K, S)>,
}

/// The start of shared memory. A counter for each warp and digit follows, then a column of the tile, and its digits.
#[repr(C, align(128))]
struct SweepHeader {
    /// For each digit, what turns a row's place in the ordered tile into its place in the output.
    offsets: [usize; DIGITS],
    totals: [u32; LANES],
    /// Whether the tile overfills a bin.
    overfills: u32,
}

type Digits = Packed<8>;
type Places = Packed<16>;

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: KeyOf<T, K>, K: Key, S: Shaped, const TRUSTED: bool>
    Sweep<R, F, K, S, TRUSTED>
{
    const ITEMS: usize = S::SHAPE.items;
    const SPAN: usize = Self::ITEMS * LANES;
    /// The rows that a thread stores without waiting in between.
    const BATCH: usize = radix_batch(Self::ITEMS);
    /// Whether the digits of the ordered tile are stored, because its items do not tell them.
    const STORES_DIGITS: bool = !TRUSTED || R::COLUMNS > 1;
    const ROWS_AT: usize = size_of::<SweepHeader>() + S::SHAPE.warps * DIGITS * size_of::<u32>();

    /// The shared memory of a block whose tile has the spans of so many warps.
    pub fn shared_bytes(warps: usize) -> usize {
        // A place fits 16 bits, and the rows of a launch 30.
        const { assert!(S::SHAPE.warps * Self::SPAN < 1 << 15) };
        Self::ROWS_AT + warps * Self::SPAN * (R::WIDEST + usize::from(Self::STORES_DIGITS))
    }

    #[inline(always)]
    fn header(m: impl Machine) -> *mut SweepHeader {
        m.shared().cast()
    }

    #[inline(always)]
    fn counters(m: impl Machine, warp: usize) -> *mut u32 {
        m.shared().wrapping_add(size_of::<SweepHeader>()).cast::<u32>().wrapping_add(warp * DIGITS)
    }

    /// A column of the ordered tile, and its digits.
    #[inline(always)]
    fn ordered(&self, m: impl Machine) -> (*mut u8, *mut u8) {
        let stage = m.shared().wrapping_add(Self::ROWS_AT);
        (stage, stage.wrapping_add(self.tile * R::WIDEST))
    }

    #[inline(always)]
    fn digit<M: Machine>(&self, t: &Thread<M>, row: &T) -> u8 {
        let digit = || self.key.call::<M>((row,)).digit(8 * self.lookback.pass as u32);
        if t.failed() { 0 } else { t.call(digit).unwrap_or(0) }
    }

    /// Loads this lane's share of a warp's `len` rows. The other slots are padding, which repeats the last row.
    ///
    /// # Safety
    /// The rows from `first` on may be read.
    #[inline(always)]
    unsafe fn load<M: Machine>(m: M, from: R, first: usize, len: u32) -> Held<M, T> {
        let mut rows = Held::new();
        let slot = |k: usize| (k * LANES + m.lane()) as u32;
        // SAFETY: the caller's promise.
        unsafe {
            if len == Self::SPAN as u32 {
                unroll!(M, k < Self::ITEMS, { rows.put(k, from.row::<M>(first + m.lane() + k * LANES)) });
            } else if len > 0 {
                unroll!(M, k < Self::ITEMS, { rows.put(k, from.row::<M>(first + slot(k).min(len - 1) as usize)) });
            }
        }
        rows
    }

    /// Counts the digits of a warp's `len` rows. Padding gets the last digit, which orders it after all rows.
    ///
    /// # Safety
    /// The rows are loaded, there is at least one, and the warp's counters are cleared.
    #[inline(always)]
    unsafe fn count<M: Machine>(&self, t: &Thread<M>, rows: &Held<M, T>, len: u32) -> Digits {
        let (m, mut digits) = (t.m, Digits::ZEROS);
        let left = len.saturating_sub(m.lane() as u32);
        unroll!(M, k < Self::ITEMS, {
            let padding = if ((k * LANES) as u32) < left { 0 } else { u8::MAX };
            // SAFETY: the caller's promise.
            unsafe {
                let digit = self.digit(t, rows.get(k).assume_init_ref()) | padding;
                AtomicU32::from_ptr(Self::counters(m, m.warp()).add(digit.into())).fetch_add(1, Relaxed);
                digits.set(m, k, Self::ITEMS, digit.into());
            }
        });
        digits
    }

    /// Announces how many rows of the tile have this thread's digit, and turns each warp's count into the place of its first
    /// such row. Returns the places of all, without the `padding`.
    ///
    /// # Safety
    /// All threads call it, between two barriers.
    #[inline(always)]
    unsafe fn place_digits<M: Machine>(&self, m: M, padding: u32) -> Range<u32> {
        let (digit, mut counts, mut total) = (m.thread(), [0; LANES], 0);
        // SAFETY: only this thread uses the digit's counters and its state.
        unsafe {
            if digit < DIGITS {
                unroll!(M, warp < S::SHAPE.warps, {
                    if warp < m.warps() {
                        counts[warp] = total;
                        total += read::<M, u32>(Self::counters(m, warp).add(digit));
                    }
                });
                total -= if digit == DIGITS - 1 { padding } else { 0 };
                self.lookback.announce(m, total);
            }
            let start = sum_before(m, (&raw mut (*Self::header(m)).totals).cast(), total);
            if digit < DIGITS {
                unroll!(M, warp < S::SHAPE.warps, {
                    if warp < m.warps() {
                        write::<M, u32>(Self::counters(m, warp).add(digit), start + counts[warp]);
                    }
                });
            }
            start..start + total
        }
    }

    /// Finds the places of a warp's rows in the ordered tile, and puts their first column there.
    ///
    /// # Safety
    /// The warp's counters hold the places that were set aside for these digits.
    #[inline(always)]
    unsafe fn order<M: Machine>(&self, m: M, rows: &Held<M, T>, digits: &Digits) -> Places {
        let (ordered, ordered_digits) = self.ordered(m);
        let (above, mut places) = ((u32::MAX - 1) << m.lane(), Places::ZEROS);
        unroll!(M, k < Self::ITEMS, {
            let digit = digits.get(k);
            let peers = m.match_byte(digit as u32);
            // SAFETY: the places are the warp's own.
            unsafe {
                let counter = Self::counters(m, m.warp()).add(digit);
                let place = read::<M, u32>(counter) + warp::below(m, peers).count_ones();
                m.sync_warp();
                if peers & above == 0 {
                    write::<M, u32>(counter, place + 1);
                }
                m.sync_warp();
                R::stash::<M>(0, ordered, place as usize, rows.get(k).assume_init());
                if Self::STORES_DIGITS {
                    write::<M, u8>(ordered_digits.add(place as usize), digit as u8);
                }
                places.set(m, k, Self::ITEMS, place);
            }
        });
        places
    }

    /// Finds where the rows with this thread's digit go, which have these places in the ordered tile.
    ///
    /// # Safety
    /// The thread has a digit, and has announced its count.
    #[inline(always)]
    unsafe fn claim<M: Machine>(&self, m: M, places: Range<u32>) {
        // SAFETY: the caller's promise, and the offset is this thread's own.
        unsafe {
            let (start, fits) = self.lookback.claim::<M, S>(m, places.end - places.start);
            let offset = &raw mut (*Self::header(m)).offsets[m.thread() % DIGITS];
            write::<M, usize>(offset, start.wrapping_sub(places.start as usize));
            if !TRUSTED && !fits {
                AtomicU32::from_ptr(&raw mut (*Self::header(m)).overfills).store(1, Relaxed);
            }
        }
    }

    /// Stores a column of the `len` rows in this warp's span of the ordered tile.
    ///
    /// # Safety
    /// The column is ordered, and the tile has its offsets, which overfill no bin.
    #[inline(always)]
    unsafe fn scatter<M: Machine>(&self, t: &Thread<M>, to: R, column: usize, len: u32) {
        let (m, (ordered, digits)) = (t.m, self.ordered(t.m));
        let (first, mut slot) = (m.warp() * Self::SPAN, m.lane() as u32);
        // SAFETY: the caller's promise, and the digit is the one that the row was ordered by. Without stored digits,
        // the one column holds whole rows.
        let store = |place: usize| unsafe {
            let digit = match Self::STORES_DIGITS {
                true => read::<M, u8>(digits.add(place)),
                false => self.digit(t, &read::<M, T>(ordered.cast::<T>().add(place))),
            };
            let offset = read::<M, usize>(&raw const (*Self::header(m)).offsets[usize::from(digit)]);
            to.unstash::<M>(column, ordered, place, offset.wrapping_add(place));
        };
        while slot + (((Self::BATCH - 1) * LANES) as u32) < len {
            unroll!(M, k < Self::BATCH, { store(first + slot as usize + k * LANES) });
            slot += (Self::BATCH * LANES) as u32;
        }
        while slot < len {
            store(first + slot as usize);
            slot += LANES as u32;
        }
    }

    /// Copies the rows to the output, unless they are there.
    ///
    /// # Safety
    /// The passes have ended, and this is the route after the last.
    #[inline(always)]
    unsafe fn settle<M: Machine>(&self, m: M, route: Route) {
        let (from, to) = (self.sides.get(route.from()).side_by_side(), self.sides.output);
        let (len, stride, batch) = (to.len(), m.blocks() * m.threads(), const { Self::ITEMS.div_ceil(8) });
        let mut first = m.block() * m.threads() + m.thread();
        while route.from() != route.to() && first < len {
            let mut rows = Held::<M, T>::new();
            // SAFETY: each thread copies rows of its own.
            unsafe {
                unroll!(M, k < batch, {
                    if first + k * stride < len {
                        rows.put(k, from.row::<M>(first + k * stride));
                    }
                });
                unroll!(M, k < batch, {
                    if first + k * stride < len {
                        to.put::<M>(first + k * stride, rows.get(k).assume_init());
                    }
                });
            }
            first += batch * stride;
        }
    }

    /// # Safety
    /// As for [`Kernel::run`], and the pass is not skipped.
    #[inline(always)]
    unsafe fn sweep<M: Machine>(&self, t: &Thread<M>, route: Route) {
        let (m, full) = (t.m, Self::SPAN as u32);
        let (from, to) = (self.sides.get(route.from()).side_by_side(), self.sides.get(route.to()));
        let (tile_start, warp_start) = (self.first + m.block() * self.tile, m.warp() * Self::SPAN);
        let tile_len = (self.sides.input.len() - tile_start).min(self.tile) as u32;
        let len = tile_len.saturating_sub(warp_start as u32).min(full);
        let first = tile_start + warp_start;
        // SAFETY: the steps come in the order that each asks for, with barriers between them.
        unsafe {
            let overfills = &raw mut (*Self::header(m)).overfills;
            if m.thread() == 0 {
                write::<M, u32>(overfills, 0);
            }
            unroll!(M, i < DIGITS / LANES, {
                write::<M, u32>(Self::counters(m, m.warp()).add(i * LANES + m.lane()), 0)
            });
            m.sync_warp();
            let rows = Self::load(m, from, first, len);
            let digits = match len {
                0 => Digits::ZEROS,
                // A constant length takes the tests for padding away.
                _ if len == full => self.count(t, &rows, full),
                _ => self.count(t, &rows, len),
            };
            // Loaded again, so that only one column at a time is in registers, whichever holds the key.
            let rows = if R::COLUMNS > 1 { Self::load(m, from, first, len) } else { rows };
            m.sync_block();
            let digit_places = self.place_digits(m, tile_len.next_multiple_of(full) - tile_len);
            m.sync_block();
            let places = if len > 0 { self.order(m, &rows, &digits) } else { Places::ZEROS };
            // The next column is always on its way while the block waits or stores.
            let mut rows = Self::load(m, from, first, len);
            if m.thread() < DIGITS {
                self.claim(m, digit_places);
            }
            m.sync_block();
            if !TRUSTED && read::<M, u32>(overfills) != 0 {
                // The keys have changed since they were counted.
                return self.lookback.call_off(m, passes::<K>(), route);
            }

            unroll!(M, column < R::COLUMNS - 1, {
                self.scatter(t, to, column, len);
                m.sync_block();
                if len > 0 {
                    unroll!(M, k < Self::ITEMS, {
                        R::stash::<M>(column + 1, self.ordered(m).0, places.get(k), rows.get(k).assume_init());
                    });
                }
                rows = Self::load(m, from, first, len);
                m.sync_block();
            });
            self.scatter(t, to, R::COLUMNS - 1, len);
        }
    }
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: KeyOf<T, K>, K: Key, S: Shaped, const TRUSTED: bool> Kernel
    for Sweep<R, F, K, S, TRUSTED>
{
    const MAX_THREADS: u32 = (S::SHAPE.warps * LANES) as u32;
    const MIN_BLOCKS: u32 = S::SHAPE.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        // SAFETY: the caller's promise.
        unsafe {
            let t = Thread::new(m, self.status);
            let route = self.lookback.route::<M>();
            if self.lookback.pass == passes::<K>() {
                return self.settle(m, route);
            }
            self.lookback.clear_next(m);
            if route != Route::SKIP {
                self.sweep(&t, route);
            }
            t.finish();
        }
    }
}
