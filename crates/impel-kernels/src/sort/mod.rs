//! The stable sorts: one-sweep [`radix`] sort for keys, and [`merge`] sort for any comparator.
//!
//! Both move rows between the caller's columns and spare ones, and neither trusts user code. Each step checks that it
//! permutes its rows, and leaves them in their old order where answers that contradict each other would lose one.
//!
//! These kernels need warps of 32 lanes. The CPU back end sorts with rayon.

mod key;
pub mod merge;
pub mod radix;
mod rows;

pub use key::{Borrowing, ByKey, Compare, First, Itself, Key, KeyOf, Through};
pub use rows::{Allocate, RowAt, Rows};

use crate::tuning::sort::MAX_ITEMS;
use core::mem::MaybeUninit;

const LANES: usize = 32;

/// The rows of a thread. The slots past a shape's items are never touched, so they cost nothing.
type Held<T> = [MaybeUninit<T>; MAX_ITEMS];

#[inline(always)]
fn held<T>() -> Held<T> {
    [const { MaybeUninit::uninit() }; MAX_ITEMS]
}
