//! The order of the sorts, merges and searches that take no comparator.

use crate::Element;
use impel_kernels::{func::Func, simt::Machine, sort::Key};
use std::cmp::Ordering;

/// What a sort can order by without a comparator: integers, `bool`, `char`, floats, and tuples, arrays, `Option`s and
/// [`Reverse`](std::cmp::Reverse) of them.
///
/// The order is that of `std`, so `None` comes first. Among floats the two zeros are equal, and every NaN comes after
/// every number, also under `Reverse`.
///
/// A struct of keys and an enum without fields can derive it. The order is the one that `Ord` would derive: field by field,
/// or by discriminant. An `Ord` that is written by hand plays no part.
///
/// ```
/// use impel::prelude::*;
///
/// #[derive(Clone, Copy, Debug, PartialEq, Element, SortKey)]
/// enum Priority {
///     Urgent,
///     Routine,
/// }
///
/// #[derive(Clone, Copy, Debug, PartialEq, Element, SortKey)]
/// struct Job {
///     priority: Priority,
///     cost: Option<f32>,
/// }
///
/// let job = |priority, cost| Job { priority, cost };
/// let jobs = [job(Priority::Routine, Some(0.5)), job(Priority::Routine, None), job(Priority::Urgent, Some(2.0))];
/// assert_eq!(Device::cpu().upload(&jobs)?.iter().sorted()?.to_vec()?, [jobs[2], jobs[1], jobs[0]]);
/// # Ok::<(), impel::Error>(())
/// ```
///
/// On a GPU a key of up to 128 bits takes a radix sort, with at most one pass for each byte in which the keys differ.
/// An `Option` adds one bit, and an enum has as many as span its discriminants.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no key to sort by",
    label = "not a `SortKey`",
    note = "a key is a number, `bool`, `char`, a tuple, array, `Option` or `Reverse` of keys, or a type with \
            `#[derive(impel::SortKey)]`; for other orders use `sort_by`"
)]
pub trait SortKey: Element + Key {
    /// Compares two keys as the sorts do, on the host or in a closure.
    ///
    /// ```
    /// # use impel::iter::SortKey;
    /// assert!(f32::INFINITY.sort_cmp(&-f32::NAN).is_lt() && 0.0f32.sort_cmp(&-0.0).is_eq());
    /// ```
    #[inline]
    fn sort_cmp(&self, other: &Self) -> Ordering {
        self.order(other, false)
    }
}

#[diagnostic::do_not_recommend]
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
