//! The stages that make one sorted pipeline of two.

use super::{
    Ascending, DeviceIterator, Func, IndexedDeviceIterator, IntoDeviceIterator,
    adaptor::adaptor,
    level::{Collective, Packed},
};
use crate::{Element, Error, Result, call::Call, launch};
use impel_kernels::{
    feed::{self, Linear, Rule},
    pass::Feed,
    source::Source,
};
use std::{cmp::Ordering, fmt};

/// A pipeline with the order that it is sorted in: see [`MergeOps::ordered_by`](super::MergeOps::ordered_by).
#[derive(Clone)]
#[must_use = "an order does nothing until a merge or a set operation follows"]
pub struct Ordered<I, F> {
    input: I,
    compare: F,
}

impl<I, F> Ordered<I, F> {
    pub(super) fn new(input: I, compare: F) -> Self {
        Self { input, compare }
    }
}

impl<I: fmt::Debug, F> fmt::Debug for Ordered<I, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ordered").field("input", &self.input).finish_non_exhaustive()
    }
}

/// Declares each operation's type, and its method of `Ordered`.
macro_rules! operations {
    ($($method:ident: $name:ident, $rule:ident => $level:ident;)*) => {
        impl<T: Element, I: IndexedDeviceIterator<Item = T> + Clone, F> Ordered<I, F>
        where
            F: for<'a> Func<(&'a T, &'a T), Output = Ordering>,
        {$(
            #[doc = see!($method)]
            pub fn $method<J>(self, other: J) -> $name<I, J::Iter, F>
            where
                J: IntoDeviceIterator<Item = T, Iter: IndexedDeviceIterator + Clone>,
            {
                $name::new(self.input, other.into_device_iter(), self.compare)
            }
        )*}

        $(
            adaptor! {
                #[doc = see!($method)]
                pub struct $name<A, B, F = Ascending> { a: A, b: B; compare: F }
            }

            impl<T: Element, A, B, F> DeviceIterator for $name<A, B, F>
            where
                A: IndexedDeviceIterator<Item = T>,
                B: IndexedDeviceIterator<Item = T>,
                F: for<'a> Func<(&'a T, &'a T), Output = Ordering>,
            {
                type Item = T;
                type Level = $level;

                fn feed(self, call: &mut Call) -> Result<impl Feed<Item = T> + use<T, A, B, F>> {
                    let (a, b) = (self.a.source(call)?, self.b.source(call)?);
                    combine::<T, _, _, _, feed::$rule>(call, a, b, self.compare)
                }
            }
        )*
    };
}

macro_rules! see {
    ($method:ident) => {
        concat!("See [`MergeOps::", stringify!($method), "`](super::MergeOps::", stringify!($method), ").")
    };
}

operations! {
    merge: Merge, Everything => Collective;
    union: Union, Union => Packed;
    intersection: Intersection, Intersection => Packed;
    difference: Difference, Difference => Packed;
    symmetric_difference: SymmetricDifference, SymmetricDifference => Packed;
}

fn combine<T: Element, A: Source<Item = T>, B: Source<Item = T>, F, R: Rule>(
    call: &mut Call,
    a: A,
    b: B,
    compare: F,
) -> Result<feed::Merge<T, A, B, F, R>>
where
    F: for<'a> Func<(&'a T, &'a T), Output = Ordering>,
{
    Error::add_lengths(a.len(), b.len())?;
    let merge = feed::Merge::<T, _, _, _, R>::new(a, b, compare);
    let limits = call.backend().limits;
    let Some(spacing) = limits.cut_spacing(size_of::<T>(), merge.work()) else { return Ok(merge) };
    let cuts = merge.cuts(spacing);
    let stored = call.scratch(cuts.len())?;
    call.before(move |call| launch::write(call, Linear(cuts), stored).map(drop));
    // SAFETY: that pass stores them.
    Ok(unsafe { merge.with_cuts(spacing, stored) })
}
