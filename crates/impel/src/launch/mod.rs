//! Runs a feed into a consumer: picks the tile, lays out the memory, and launches.

pub mod bins;
pub mod collect;
pub mod fold;
mod launcher;
mod plan;
mod queue;
pub mod rows;

pub use launcher::Launcher;
use queue::write_known;
pub use queue::{drain, expand, queue, queue_loose, write, write_bounded};
