//! Where an item lies among the rows, found without a search.

use crate::{divisor::Divisor, fault::Fault, memory, simt::Machine, source::Slice, step::Step};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Where an item lies.
#[derive(Clone, Copy)]
pub struct Place {
    /// The number of its row.
    pub row: usize,
    /// Its position in that.
    pub column: usize,
}

/// Items cut into rows. The first item of a row is its head.
///
/// The unsafe methods take positions below the length, and need the memory that it was built on.
#[allow(clippy::len_without_is_empty, clippy::missing_safety_doc)]
pub trait Places: Copy + crate::sealed::Sealed {
    /// Whether the host knows the rows.
    const EVEN: bool;

    /// How many items there are.
    fn len(&self) -> usize;
    /// The most rows that there are.
    fn most_rows(&self) -> usize;
    /// The length of all rows but the last, if they are even.
    fn width(&self) -> Option<usize>;

    /// Where an item lies.
    unsafe fn place<M: Machine>(&self, index: usize) -> Place;
    /// A bit for each head from `first` on, up to the next multiple of 32.
    unsafe fn heads<M: Machine>(&self, first: usize) -> u32;
    /// Where the row ends that has an item at this position and column, or else a number above `limit`.
    unsafe fn end<M: Machine>(&self, index: usize, column: usize, limit: usize) -> usize;
    /// How many items from this one on surely lie in its row, or all that a `u32` can count.
    unsafe fn sure_rest<M: Machine>(&self, index: usize) -> u32;
    /// Whether only the device knows that no row is longer than a power of two, or than 0.
    unsafe fn turn_out_within<M: Machine>(&self, length: usize) -> bool;
}

/// Rows of one width, but for a shorter last one.
#[derive(Clone, Copy)]
pub struct Even {
    width: Divisor,
    len: usize,
    /// A bit for each of the first multiples of the width.
    pattern: u64,
}
crate::seal!(Even);

impl Even {
    /// `width` is not 0.
    pub fn new(len: usize, width: usize) -> Self {
        let width = width.min(len.max(1));
        Self { width: Divisor::new(width), len, pattern: (0..32).step_by(width).map(|bit| 1 << bit).sum() }
    }
}

impl Places for Even {
    const EVEN: bool = true;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    fn most_rows(&self) -> usize {
        self.len.div_ceil(self.width.get())
    }

    #[inline(always)]
    fn width(&self) -> Option<usize> {
        Some(self.width.get())
    }

    #[inline(always)]
    unsafe fn place<M: Machine>(&self, index: usize) -> Place {
        let (row, column) = self.width.divide(index);
        Place { row, column }
    }

    #[inline(always)]
    unsafe fn heads<M: Machine>(&self, first: usize) -> u32 {
        let column = self.width.divide(first).1;
        let gap = if column == 0 { 0 } else { self.width.get() - column };
        (self.pattern << gap.min(32)) as u32
    }

    #[inline(always)]
    unsafe fn end<M: Machine>(&self, index: usize, column: usize, _: usize) -> usize {
        index + (self.width.get() - column).min(self.len - index)
    }

    #[inline(always)]
    unsafe fn sure_rest<M: Machine>(&self, index: usize) -> u32 {
        (self.width.get() - self.width.divide(index).1).min(u32::MAX as usize) as u32
    }

    #[inline(always)]
    unsafe fn turn_out_within<M: Machine>(&self, _: usize) -> bool {
        false
    }
}

const WORD: usize = u64::BITS as usize;

/// The heads in some words of a [`Ragged`] table.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Earlier {
    count: usize,
    /// The position of the last, or 0.
    last: usize,
}

impl Earlier {
    /// Of no words.
    pub const NONE: Self = Self { count: 0, last: 0 };

    /// Of one word, by its number.
    #[inline(always)]
    pub fn of((word, heads): (usize, u64)) -> Self {
        Self {
            count: heads.count_ones() as usize,
            last: heads.checked_ilog2().map_or(0, |bit| word * WORD + bit as usize),
        }
    }

    /// Of these words and the next.
    #[inline(always)]
    pub fn and(self, next: Self) -> Self {
        Self { count: self.count + next.count, last: self.last.max(next.last) }
    }
}

/// Rows of any lengths, as a table that first passes make.
#[derive(Clone, Copy)]
pub struct Ragged {
    /// A bit for each item. One more word has a bit for the magnitude of each distance from a head.
    heads: Slice<u64>,
    /// For each word, the heads before it.
    earlier: Slice<Earlier>,
    len: usize,
    most_rows: usize,
}
crate::seal!(Ragged);

impl Ragged {
    /// The words for so many items.
    pub fn words(len: usize) -> usize {
        len.div_ceil(WORD)
    }

    /// # Safety
    /// `earlier` has the `words` of the length, and `heads` one more. Before any other use, `heads` is zeroed, a pass through
    /// [`SetHead`] sets the first item and at most `most_rows` in all, and one through [`NoteLength`] fills `earlier`.
    pub unsafe fn new(heads: Slice<u64>, earlier: Slice<Earlier>, len: usize, most_rows: usize) -> Self {
        Self { heads, earlier, len, most_rows }
    }

    /// # Safety
    /// There is such a word, and the table is made.
    #[inline(always)]
    unsafe fn word<M: Machine>(&self, word: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { memory::read::<M, _>(self.heads.at::<M>(word)) }
    }
}

impl Places for Ragged {
    const EVEN: bool = false;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    fn most_rows(&self) -> usize {
        self.most_rows
    }

    #[inline(always)]
    fn width(&self) -> Option<usize> {
        None
    }

    #[inline(always)]
    unsafe fn place<M: Machine>(&self, index: usize) -> Place {
        let word = index / WORD;
        // SAFETY: the caller's promise.
        let (heads, earlier) = unsafe { (self.word::<M>(word), memory::read::<M, _>(self.earlier.at::<M>(word))) };
        let so_far = earlier.and(Earlier::of((word, heads & u64::MAX >> (WORD - 1 - index % WORD))));
        Place { row: so_far.count - 1, column: index - so_far.last }
    }

    #[inline(always)]
    unsafe fn heads<M: Machine>(&self, first: usize) -> u32 {
        // SAFETY: the caller's promise.
        (unsafe { self.word::<M>(first / WORD) } >> (first % WORD)) as u32
    }

    #[inline(always)]
    unsafe fn end<M: Machine>(&self, index: usize, _: usize, limit: usize) -> usize {
        let mut next = index + 1;
        while next <= limit && next < self.len {
            // SAFETY: the caller's promise, and `next` is an item.
            match unsafe { self.word::<M>(next / WORD) } >> (next % WORD) {
                0 => next += WORD - next % WORD,
                heads => return next + heads.trailing_zeros() as usize,
            }
        }
        next.min(self.len)
    }

    #[inline(always)]
    unsafe fn sure_rest<M: Machine>(&self, index: usize) -> u32 {
        let reach = (crate::tuning::rows::LONGEST_STRIP).min(self.len - index);
        // SAFETY: the caller's promise, and both are items.
        if unsafe { self.place::<M>(index + reach - 1).column } >= reach - 1 { reach as u32 } else { 1 }
    }

    #[inline(always)]
    unsafe fn turn_out_within<M: Machine>(&self, length: usize) -> bool {
        // SAFETY: the caller's promise, and that is the last word.
        unsafe { self.word::<M>(self.earlier.len()) < length as u64 }
    }
}

/// Enters each position that is marked as a head, and lies among the items.
#[derive(Clone, Copy)]
pub struct SetHead(pub Ragged);
crate::seal!(SetHead);

impl Step<(bool, usize)> for SetHead {
    type Out = ();
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, (starts, index): (bool, usize)) -> Result<Option<()>, Fault> {
        if starts && index < self.0.len {
            // SAFETY: the item has a word, to which this pass makes only atomic accesses.
            unsafe { AtomicU64::from_ptr(self.0.heads.at::<M>(index / WORD)) }.fetch_or(1 << (index % WORD), Relaxed);
        }
        Ok(Some(()))
    }
}

/// Takes the heads before each word, and notes how far from a head its items can be.
#[derive(Clone, Copy)]
pub struct NoteLength(pub Ragged);
crate::seal!(NoteLength);

impl Step<Earlier> for NoteLength {
    type Out = Earlier;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, word: usize, earlier: Earlier) -> Result<Option<Earlier>, Fault> {
        // SAFETY: there is such a word, which this pass only reads.
        let before_head = unsafe { self.0.word::<M>(word) }.trailing_zeros() as usize;
        // A row that starts in the word is measured by the next, or is shorter than one.
        let distance = (word * WORD + before_head).min(self.0.len).saturating_sub(earlier.last + 1).max(WORD - 1);
        let magnitude = 1 << distance.ilog2();
        // SAFETY: that is the last word, to which this pass makes only atomic accesses.
        let magnitudes = unsafe { AtomicU64::from_ptr(self.0.heads.at::<M>(self.0.earlier.len())) };
        if magnitudes.load(Relaxed) < magnitude {
            magnitudes.fetch_or(magnitude, Relaxed);
        }
        Ok(Some(earlier))
    }
}
