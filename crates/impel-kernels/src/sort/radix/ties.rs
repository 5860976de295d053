//! Orders the rows that tie in all digits whose passes have run.
//!
//! Such rows are neighbours, in their first order, and form a *clump*. The marks alone say where a clump ends, so each has
//! one owner whatever the keys answer later. Both kernels do nothing unless passes were left out.

use super::number;
use crate::{
    fault::{Status, Thread},
    memory::{read, write},
    simt::{Kernel, Machine},
    sort::{Held, Key, KeyOf, LANES, Rows, merge::Stretch},
    source::{Slice, Source},
    tuning::sort::{ForTies, MAX_KEY_BITS, Shaped},
    unroll,
    warp::{self, From},
};
use core::{
    marker::PhantomData,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// What the device knows of the ties. It starts as zeros.
#[repr(C, align(128))]
pub struct Ties {
    /// For each pass, the rows of the sample that repeat another's digits from that pass on.
    repeats: [u32; MAX_KEY_BITS as usize / 8],
    /// How many of the first passes are left out.
    pub(super) left_out: usize,
    /// How many long clumps are listed.
    pub listed: usize,
}

impl Ties {
    #[inline(always)]
    pub(super) fn repeats<M: Machine>(ties: *mut Self, pass: usize) -> *mut u32 {
        M::global(ties).cast::<u32>().wrapping_add(pass)
    }
}

/// A bit for each of 32 rows.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Marks {
    /// It ties with the row before it.
    tied: u32,
    /// It also belongs before that row.
    falls: u32,
}

impl Marks {
    /// The rows that it stands for, and the most in a clump that is not long.
    pub const ROWS: usize = LANES;
}

/// What the two kernels share. Each takes any number of blocks, in the shape [`ForTies`].
#[derive(Clone, Copy)]
pub struct Clumps<R, F, K> {
    /// The rows, after their passes.
    pub rows: R,
    /// Gives their keys.
    pub key: F,
    /// [`Schedule`](super::Schedule) has seen to it.
    pub ties: *mut Ties,
    /// Room for the marks of all rows.
    pub marks: Slice<Marks>,
    /// Room for as many long clumps as the rows can form.
    pub list: Slice<Stretch>,
    /// Where a panic goes.
    pub status: Status,
    /// The key.
    pub types: PhantomData<K>,
}

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: KeyOf<T, K>, K: Key> Clumps<R, F, K> {
    const ITEMS: usize = ForTies::<T>::SHAPE.items;

    /// # Safety
    /// As for [`Kernel::run`].
    #[inline(always)]
    unsafe fn left_out<M: Machine>(&self) -> usize {
        // SAFETY: only an earlier launch writes it.
        unsafe { read::<M, usize>(&raw const (*M::global(self.ties)).left_out) }
    }

    /// Marks a warp's span of rows from `first` on. Two rows tie if their numbers agree in the `leading` bits.
    ///
    /// # Safety
    /// All lanes call it, with the start of a span that has a row and is the warp's own.
    #[inline(always)]
    unsafe fn mark<M: Machine>(&self, t: &Thread<M>, first: usize, leading: u128) {
        let (m, last) = (t.m, (self.rows.len() - 1 - first).min(Self::ITEMS * LANES) as u32);
        let slot = |k: usize| (k * LANES + m.lane()) as u32;
        let below = From::Lane((m.lane() + LANES - 1) as u32 % LANES as u32);
        let (mut rows, mut own) = (Held::<M, T>::new(), Marks::default());
        // SAFETY: the caller's promise, and no row is read past the last.
        unsafe {
            let before = self.rows.row::<M>(first.saturating_sub(1));
            unroll!(M, k < Self::ITEMS, { rows.put(k, self.rows.row::<M>(first + slot(k).min(last) as usize)) });
            let mut carried = number(t, &self.key, &before);
            unroll!(M, k < Self::ITEMS, {
                let number = number(t, &self.key, rows.get(k).assume_init_ref());
                let sent = if m.lane() == LANES - 1 { carried } else { number };
                let previous = match K::BITS {
                    0..=64 => warp::shuffle(m, sent as u64, below).into(),
                    _ => warp::shuffle(m, sent, below),
                };
                let has_previous = (slot(k) <= last) & ((first > 0) | (slot(k) > 0));
                let tied = has_previous & ((number ^ previous) & leading == 0);
                let marks = Marks { tied: m.ballot(tied), falls: m.ballot(tied & (number < previous)) };
                (own, carried) = (if m.lane() == k { marks } else { own }, number);
            });
            if m.lane() < Self::ITEMS && (m.lane() * LANES) as u32 <= last {
                write::<M, Marks>(self.marks.at::<M>(first / LANES + m.lane()), own);
            }
        }
    }

    /// # Safety
    /// The rows are marked.
    #[inline(always)]
    unsafe fn marks<M: Machine>(&self, word: usize) -> Marks {
        // SAFETY: the caller's promise.
        if word < self.marks.len { unsafe { read::<M, Marks>(self.marks.at::<M>(word)) } } else { Marks::default() }
    }

    /// Sorts by insertion, which keeps every row whatever the keys are.
    ///
    /// # Safety
    /// The rows are this thread's own.
    #[inline(always)]
    unsafe fn insert_each<M: Machine>(&self, t: &Thread<M>, clump: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe {
            for next in clump.start + 1..clump.end {
                let (row, mut place) = (self.rows.row::<M>(next), next);
                let own = number(t, &self.key, &row);
                while place > clump.start {
                    let previous = self.rows.row::<M>(place - 1);
                    if number(t, &self.key, &previous) <= own {
                        break;
                    }
                    self.rows.put::<M>(place, previous);
                    place -= 1;
                    M::keep_rolled();
                }
                if place < next {
                    self.rows.put::<M>(place, row);
                }
                M::keep_rolled();
            }
        }
    }

    /// Lists the long clump from `start` on, unless it is in order. `falls` says that its rows in that word are not.
    ///
    /// # Safety
    /// The rows are marked, and no other thread has this clump.
    #[inline(always)]
    unsafe fn list<M: Machine>(&self, start: usize, mut falls: bool) {
        let mut end = (start + 1).next_multiple_of(LANES);
        // SAFETY: the caller's promise, so the list has room, and each place in it is drawn once.
        unsafe {
            loop {
                let marks = self.marks::<M>(end / LANES);
                falls |= marks.falls.trailing_zeros() < marks.tied.trailing_ones();
                end += marks.tied.trailing_ones() as usize;
                if marks.tied != u32::MAX {
                    break;
                }
            }
            if falls {
                let place = AtomicUsize::from_ptr(&raw mut (*M::global(self.ties)).listed).fetch_add(1, Relaxed);
                write::<M, Stretch>(self.list.at::<M>(place), Stretch { start, end });
            }
        }
    }

    /// Sees to the clumps that start among the rows of one word of marks.
    ///
    /// # Safety
    /// The rows are marked, and no other thread has this word.
    #[inline(always)]
    unsafe fn order<M: Machine>(&self, t: &Thread<M>, word: usize) {
        // SAFETY: the caller's promise, and only rows that exist are marked as tied.
        unsafe {
            let (own, next) = (self.marks::<M>(word), self.marks::<M>(word + 1));
            let both = |own: u32, next: u32| u64::from(own) | u64::from(next) << LANES;
            let (tied, falls) = (both(own.tied, next.tied), both(own.falls, next.falls));
            let mut starts = (!tied & tied >> 1) as u32;
            while starts != 0 {
                let bit = starts.trailing_zeros();
                starts &= starts - 1;
                let (start, others) = (word * LANES + bit as usize, ((tied >> (bit + 1)) as u32).trailing_ones());
                let falls = ((falls >> (bit + 1)) as u32).trailing_zeros() < others;
                if others as usize == Marks::ROWS {
                    self.list::<M>(start, falls);
                } else if falls {
                    self.insert_each(t, start..start + 1 + others as usize);
                }
            }
        }
    }
}

/// Makes the marks.
#[derive(Clone, Copy)]
pub struct MarkTies<R, F, K>(pub Clumps<R, F, K>);

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: KeyOf<T, K>, K: Key> Kernel for MarkTies<R, F, K> {
    const MAX_THREADS: u32 = (ForTies::<T>::SHAPE.warps * LANES) as u32;
    const MIN_BLOCKS: u32 = ForTies::<T>::SHAPE.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        let span = Clumps::<R, F, K>::ITEMS * LANES;
        // SAFETY: each span has one warp.
        unsafe {
            let (t, left_out) = (Thread::new(m, self.0.status), self.0.left_out::<M>());
            let mut first = (m.block() * m.warps() + m.warp()) * span;
            while m.agreed(left_out > 0 && first < self.0.rows.len()) {
                self.0.mark(&t, first, u128::MAX << (8 * left_out));
                first += m.blocks() * m.warps() * span;
            }
            t.finish();
        }
    }
}

/// Sorts each short clump that is out of order, and lists the long ones for
/// [`SortStretches`](crate::sort::merge::SortStretches).
#[derive(Clone, Copy)]
pub struct OrderTies<R, F, K>(pub Clumps<R, F, K>);

impl<T: Copy, R: Rows<T> + Source<Item = T>, F: KeyOf<T, K>, K: Key> Kernel for OrderTies<R, F, K> {
    const MAX_THREADS: u32 = (ForTies::<T>::SHAPE.warps * LANES) as u32;
    const MIN_BLOCKS: u32 = ForTies::<T>::SHAPE.blocks;

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        // SAFETY: each word has one thread.
        unsafe {
            let (t, left_out) = (Thread::new(m, self.0.status), self.0.left_out::<M>());
            let mut word = m.block() * m.threads() + m.thread();
            while left_out > 0 && word < self.0.marks.len {
                self.0.order(&t, word);
                word += m.blocks() * m.threads();
            }
            t.finish();
        }
    }
}
