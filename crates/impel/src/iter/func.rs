//! What a stage calls.

use impel_kernels::{func, simt::Machine};
use std::fmt;

/// What a stage calls with the tuple `Args`, and whose result is its `Output`: a closure, or one of [`InContext`],
/// [`Compose`], [`Identity`] and [`Ascending`].
///
/// Only a function that is generic over the parts of a pipeline needs it:
///
/// ```
/// # use impel::{prelude::*, iter::{ByWidth, Func, Segments}};
/// fn row_sums<I, F>(rows: Segments<I, ByWidth, F>) -> impel::Result<Vec<u32>>
/// where
///     I: IndexedDeviceIterator,
///     F: Func<(I::Item,), Output = u32>,
/// {
///     rows.reduce(|a, b| a + b).collect()?.to_vec()
/// }
///
/// # let device = Device::cpu();
/// assert_eq!(row_sums(device.range(0..4).chunks(2))?, [1, 5]);
/// assert_eq!(row_sums(device.range(0..4u32).chunks(2).map(|i| i * i))?, [1, 13]);
/// # Ok::<(), impel::Error>(())
/// ```
///
/// No other crate can implement it:
///
/// ```compile_fail,E0277
/// #[derive(Clone, Copy)]
/// struct Own;
///
/// impl impel::iter::Func<(u32,)> for Own {}
/// ```
///
/// [`InContext`]: super::InContext
/// [`Ascending`]: super::Ascending
pub trait Func<Args>: func::Func<Args> {}

impl<Args, F: func::Func<Args>> Func<Args> for F {}

/// The [`Func`] and the [`Stages`](super::Stages) of segments that have been through nothing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Identity;

#[doc(hidden)]
impl<A> func::Func<(A,)> for Identity {
    type Output = A;
    #[inline(always)]
    fn call<M: Machine>(&self, (item,): (A,)) -> A {
        item
    }
}

/// One [`Func`] and then another: see [`Segments::map`](super::Segments::map).
#[derive(Clone, Copy)]
pub struct Compose<F, G>(pub(super) F, pub(super) G);

#[doc(hidden)]
impl<A, F: Func<(A,)>, G: Func<(F::Output,)>> func::Func<(A,)> for Compose<F, G> {
    type Output = G::Output;
    #[inline(always)]
    fn call<M: Machine>(&self, args: (A,)) -> G::Output {
        self.1.call::<M>((self.0.call::<M>(args),))
    }
}

impl<F, G> fmt::Debug for Compose<F, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compose").finish_non_exhaustive()
    }
}
