//! The order of the sorts, merges and searches that take no comparator.

use crate::Element;
use impel_kernels::{func::Func, simt::Machine, sort::Key};
use std::cmp::Ordering;

/// What a sort can order by without a comparator: integers, `bool`, `char`, floats, and tuples, arrays and
/// [`Reverse`](std::cmp::Reverse) of them.
///
/// The order is that of `std`. Among floats the two zeros are equal, and every NaN comes last, also under `Reverse`.
///
/// On a GPU a key of up to 128 bits takes a radix sort, with one pass for each byte in which the keys differ.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no key to sort by",
    label = "not a `SortKey`",
    note = "a key is a number, `bool`, `char`, or a tuple, array or `Reverse` of keys; for other orders use `sort_by`"
)]
pub trait SortKey: Element + Key {}

impl<K: Element + Key> SortKey for K {}

pub(super) fn ascending<T: SortKey>(a: &T, b: &T) -> Ordering {
    a.order(b, false)
}

/// The [`Func`](super::Func) that compares two [`SortKey`]s, in a merge that was given no other order.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Ascending;

#[doc(hidden)]
impl<T: SortKey> Func<(&T, &T)> for Ascending {
    type Output = Ordering;
    #[inline(always)]
    fn call<M: Machine>(&self, (a, b): (&T, &T)) -> Ordering {
        ascending(a, b)
    }
}
