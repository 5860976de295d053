//! The kernels of impel. Nothing here is public API: use the `impel` crate.
//!
//! Each layer uses only those before it: [`divisor`] and [`tuning`]; [`simt`], [`status`], [`log`] and [`func`]; [`run`],
//! [`memory`], `atomic`, [`fault`] and [`index`]; [`warp`] and [`step`]; [`source`], [`search`] and [`sink`]; [`pass`] and
//! [`lookback`]; then the [`feed`]s and [`consumer`]s that fill a pass's slots, the feeds of [`rows`] and of a [`matrix`],
//! the grouping of unsorted [`keys`], and the [`sort`]s.
#![no_std]

mod atomic;
pub mod consumer;
pub mod divisor;
pub mod fault;
pub mod feed;
pub mod fitted;
pub mod func;
pub mod index;
pub mod keys;
pub mod log;
pub mod lookback;
pub mod matrix;
pub mod memory;
pub mod pass;
pub mod rows;
pub mod run;
pub mod search;
pub mod simt;
pub mod sink;
pub mod sort;
pub mod source;
pub mod status;
pub mod step;
mod total;
pub mod tuning;
pub mod warp;

mod sealed {
    /// Keeps a trait that unsafe code relies on to the types of this crate.
    pub trait Sealed {}
}

/// Lets a type implement the sealed traits.
macro_rules! seal {
    ($([$($parameters:tt)*])? $type:ident $(<$($argument:tt),*>)?) => {
        impl<$($($parameters)*)?> $crate::sealed::Sealed for $type $(<$($argument),*>)? {}
    };
}
use seal;

macro_rules! seal_tuple {
    ($(($type:ident $i:tt))*) => {
        impl<$($type),*> sealed::Sealed for ($($type,)*) {}
    };
}
for_each_tuple!(seal_tuple);
impl sealed::Sealed for () {}

/// Calls a macro once for each tuple length, with `(Type index)` for each member.
#[macro_export]
macro_rules! for_each_tuple {
    ($callback:ident) => {
        $crate::for_each_tuple!(@ $callback [(A 0)] (B 1) (C 2) (D 3) (E 4) (F 5) (G 6) (H 7) (I 8) (J 9) (K 10) (L 11));
    };
    (@ $callback:ident [$($done:tt)*]) => { $callback!($($done)*); };
    (@ $callback:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        $callback!($($done)*);
        $crate::for_each_tuple!(@ $callback [$($done)* $next] $($rest)*);
    };
}
