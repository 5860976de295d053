//! The columns that a sort rearranges.

use crate::{
    func::Func,
    memory,
    simt::Machine,
    sink::Sink,
    source::{Slice, Source},
};

/// Gives room for the items of a column.
pub trait Allocate {
    /// Why it may fail.
    type Error;
    /// Room for `len` items, not initialised.
    fn column<T>(&mut self, len: usize) -> Result<Slice<T>, Self::Error>;
}

/// A buffer, or a tuple of equally long ones, that holds rows of type `T`.
pub trait Rows<T>: Source<Item = T> + Sink<T> {
    /// How many columns there are. A tuple within the tuple counts as one.
    const COLUMNS: usize = 1;

    /// Reads a row.
    ///
    /// # Safety
    /// The row is in range and initialised, and no other thread is writing it.
    unsafe fn row<M: Machine>(&self, index: usize) -> T;

    /// Writes one column's part of a row.
    ///
    /// # Safety
    /// As for [`Sink::put`].
    #[inline(always)]
    unsafe fn put_column<M: Machine>(&self, _column: usize, index: usize, row: T) {
        // SAFETY: the caller's promise.
        unsafe { self.put::<M>(index, row) }
    }

    /// New columns of the same types and length, not initialised.
    fn spare<A: Allocate>(&self, memory: &mut A) -> Result<Self, A::Error>;

    /// The first row, if whole rows lie side by side.
    fn contiguous(&self) -> Option<*mut T> {
        None
    }
}

impl<T: Copy> Rows<T> for Slice<T> {
    #[inline(always)]
    unsafe fn row<M: Machine>(&self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { memory::read::<M, T>(self.at::<M>(index)) }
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
            const COLUMNS: usize = [$($i),*].len();

            #[inline(always)]
            unsafe fn put_column<M: Machine>(&self, column: usize, index: usize, row: ($($item,)*)) {
                $(if column == $i {
                    // SAFETY: the caller's promise.
                    unsafe { self.$i.put::<M>(index, row.$i) }
                })*
            }

            #[inline(always)]
            unsafe fn row<M: Machine>(&self, index: usize) -> ($($item,)*) {
                // SAFETY: the caller's promise holds for each, as they are equally long.
                unsafe { ($(self.$i.row::<M>(index),)*) }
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
