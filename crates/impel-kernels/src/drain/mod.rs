//! The ways in which a pass can end.

pub mod bins;
mod fold;
mod pack;
mod partition;
mod retain;
mod write;

pub use fold::Fold;
pub use pack::Pack;
pub use partition::{Part, Partition};
pub use retain::Retain;
pub use write::Write;
