//! The kernels of impel. Nothing here is public API: use the `impel` crate.
//!
//! Each layer uses only those before it: [`simt`]; [`memory`], [`run`] and [`fault`]; [`warp`]; [`source`], [`step`]
//! and [`sink`]; [`pass`] with its [`lookback`]; then the [`feed`]s and [`drain`]s that fill a pass's slots.
#![no_std]

pub mod drain;
pub mod fault;
pub mod feed;
pub mod func;
pub mod index;
pub mod lookback;
pub mod memory;
pub mod pass;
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
