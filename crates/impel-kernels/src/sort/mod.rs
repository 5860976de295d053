//! The stable sorts: one-sweep [`radix`] sort for keys, and [`merge`] sort for any comparator. Beside them,
//! [`top`] selects the best items of segments and of pipelines.
//!
//! Both sorts move rows between the caller's columns and spare ones, and neither trusts user code. Each step checks that it
//! permutes its rows, and leaves them in their old order where answers that contradict each other would lose one.
//!
//! These kernels need warps of 32 lanes, unless they end a pass. The CPU back end sorts with rayon.

mod held;
mod key;
pub mod merge;
mod positions;
pub mod radix;
mod rank;
mod rows;
mod team;
pub mod top;

pub use key::{Borrowing, ByKey, Compare, Falling, First, Itself, Key, KeyOf, Preceding, Through, Variants};
pub use positions::{Half, Positions};
pub use rank::RankRows;
pub use rows::{Allocate, RowAt, Rows};

use held::{Held, Packed, choose};
use team::Team;

const LANES: usize = 32;
