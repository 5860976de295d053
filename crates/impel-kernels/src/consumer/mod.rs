//! The ways in which a pass can end.

pub mod bins;
mod fold;
mod offsets;
mod pack;
mod partition;
mod pick;
mod retain;
mod scatter;
mod write;

pub use fold::Fold;
pub use offsets::{Check, FindStray};
pub use pack::{Apart, Counted, InPlace, Pack, Packs};
pub use partition::{Part, Partition};
pub use pick::Pick;
pub use retain::Retain;
pub use scatter::Scatter;
pub use write::Write;
