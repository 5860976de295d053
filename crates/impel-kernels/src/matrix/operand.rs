//! What the operator of a column's total joins.

use crate::{func::Operator, simt::Machine};

/// Makes an operand from an item and the number of its row.
pub trait Operand<A>: Copy + crate::sealed::Sealed {
    /// The operand, which is also the type of a total.
    type Total: Copy;

    /// Makes it.
    fn of(row: usize, item: A) -> Self::Total;

    /// Joins it to a total in memory, under a guard.
    #[inline(always)]
    fn extend<M: Machine>(op: &impl Operator<Self::Total>, total: &mut Self::Total, row: usize, item: A) {
        *total = op.call::<M>((*total, Self::of(row, item)));
    }
}

/// The item itself.
#[derive(Clone, Copy)]
pub struct WithoutRow;
crate::seal!(WithoutRow);

impl<A: Copy> Operand<A> for WithoutRow {
    type Total = A;

    #[inline(always)]
    fn of(_: usize, item: A) -> A {
        item
    }
}

/// `(row, item)`, for an operator that picks one of two such by their items.
#[derive(Clone, Copy)]
pub struct WithRow;
crate::seal!(WithRow);

impl<A: Copy> Operand<A> for WithRow {
    type Total = (usize, A);

    #[inline(always)]
    fn of(row: usize, item: A) -> (usize, A) {
        (row, item)
    }

    /// A new winner is rare, so a test is faster than a store.
    #[inline(always)]
    fn extend<M: Machine>(op: &impl Operator<(usize, A)>, total: &mut (usize, A), row: usize, item: A) {
        if op.call::<M>(((0, total.1), (1, item))).0 == 1 {
            *total = (row, item);
        }
    }
}
