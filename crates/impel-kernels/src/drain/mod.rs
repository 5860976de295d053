//! The ways in which a pass can end.

pub mod bins;
mod fold;
mod pack;
mod split;
mod write;

pub use fold::Fold;
pub use pack::Pack;
pub use split::{Partition, Retain};
pub use write::Write;
