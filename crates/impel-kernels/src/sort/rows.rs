//! The columns that a sort rearranges.

use crate::{
    func::Func,
    memory,
    simt::Machine,
    sink::Sink,
    source::{Slice, Source},
};

/// Gives room for the items of a column.
///
/// # Safety
/// The room is memory of the rows' device that nothing else uses, for as long as they are.
pub unsafe trait Allocate {
    /// Why it may fail.
    type Error;
    /// Room for `len` items, not initialised.
    fn column<T>(&mut self, len: usize) -> Result<Slice<T>, Self::Error>;
}

/// A buffer, or a tuple of equally long ones, that holds rows of type `T`.
pub trait Rows<T>: Source<Item = T> + Sink<T> {
    /// How many columns there are.
    const COLUMNS: usize;
    /// The size of the largest item of a column.
    const WIDEST: usize;

    /// Reads a row.
    ///
    /// # Safety
    /// The row is in range and initialised, and no other thread is writing it.
    unsafe fn row<M: Machine>(&self, index: usize) -> T;

    /// The same rows, given that no column has gaps between its items. Loads then take far fewer instructions.
    #[inline(always)]
    fn side_by_side(self) -> Self {
        self
    }

    /// Writes one column's item of a row at `place` of an array in shared memory.
    ///
    /// # Safety
    /// `stage` has room for that item, is aligned for it, and no other thread is using the place.
    unsafe fn stash<M: Machine>(column: usize, stage: *mut u8, place: usize, row: T);

    /// Copies an item from where it was [`stash`](Self::stash)ed to row `index` of its column.
    ///
    /// # Safety
    /// The item is there, and no other thread is writing it. For the row, as for [`Sink::put`].
    unsafe fn unstash<M: Machine>(&self, column: usize, stage: *const u8, place: usize, index: usize);

    /// New columns of the same types and length, not initialised.
    fn spare<A: Allocate>(&self, memory: &mut A) -> Result<Self, A::Error>;

    /// The first row, if whole rows lie side by side.
    fn contiguous(&self) -> Option<*mut T> {
        None
    }
}

impl<T: Copy> Rows<T> for Slice<T> {
    const COLUMNS: usize = 1;
    const WIDEST: usize = size_of::<T>();

    #[inline(always)]
    unsafe fn row<M: Machine>(&self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { memory::read::<M, T>(self.at::<M>(index)) }
    }

    #[inline(always)]
    unsafe fn stash<M: Machine>(_: usize, stage: *mut u8, place: usize, row: T) {
        // SAFETY: the caller's promise.
        unsafe { memory::write::<M, T>(stage.cast::<T>().add(place), row) }
    }

    #[inline(always)]
    unsafe fn unstash<M: Machine>(&self, _: usize, stage: *const u8, place: usize, index: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.put::<M>(index, memory::read::<M, T>(stage.cast::<T>().add(place))) }
    }

    fn spare<A: Allocate>(&self, memory: &mut A) -> Result<Self, A::Error> {
        memory.column(self.len)
    }

    fn contiguous(&self) -> Option<*mut T> {
        Some(self.start)
    }
}

macro_rules! tuple {
    ($(($column:ident $item:ident $i:tt))*) => {
        impl<$($item, $column: Rows<$item>),*> Rows<($($item,)*)> for ($($column,)*) {
            const COLUMNS: usize = 0 $(+ $column::COLUMNS)*;
            const WIDEST: usize = {
                let mut widest = 0;
                $(if $column::WIDEST > widest {
                    widest = $column::WIDEST;
                })*
                widest
            };

            #[inline(always)]
            unsafe fn row<M: Machine>(&self, index: usize) -> ($($item,)*) {
                // SAFETY: the caller's promise holds for each, as they are equally long.
                unsafe { ($(self.$i.row::<M>(index),)*) }
            }

            #[inline(always)]
            fn side_by_side(self) -> Self {
                ($(self.$i.side_by_side(),)*)
            }

            #[inline(always)]
            unsafe fn stash<M: Machine>(column: usize, stage: *mut u8, place: usize, row: ($($item,)*)) {
                $(if column < $column::COLUMNS {
                    // SAFETY: the caller's promise.
                    return unsafe { $column::stash::<M>(column, stage, place, row.$i) };
                }
                let column = column - $column::COLUMNS;)*
                let _ = column;
            }

            #[inline(always)]
            unsafe fn unstash<M: Machine>(&self, column: usize, stage: *const u8, place: usize, index: usize) {
                $(if column < $column::COLUMNS {
                    // SAFETY: the caller's promise.
                    return unsafe { self.$i.unstash::<M>(column, stage, place, index) };
                }
                let column = column - $column::COLUMNS;)*
                let _ = column;
            }

            fn spare<Memory: Allocate>(&self, memory: &mut Memory) -> Result<Self, Memory::Error> {
                Ok(($(self.$i.spare(memory)?,)*))
            }
        }
    };
}
crate::for_each_sink_tuple!(tuple);

/// The row at an index.
#[derive(Clone, Copy)]
pub struct RowAt<R>(R);

impl<R> RowAt<R> {
    /// # Safety
    /// It is called only with indices of these rows, while nothing writes them.
    pub unsafe fn new(rows: R) -> Self {
        Self(rows)
    }
}

impl<T, R: Rows<T> + Source<Item = T>> Func<(usize,)> for RowAt<R> {
    type Output = T;
    #[inline(always)]
    fn call<M: Machine>(&self, (index,): (usize,)) -> T {
        // SAFETY: the promise of `new`.
        unsafe { self.0.row::<M>(index) }
    }
}
