//! Work on whole rows: the segments of a pipeline that are not empty.
//!
//! A warp loads a strip of items in rounds, as any pass does, and turns it in shared memory so that each lane has a
//! stretch of neighbours. A lane then folds its own in a plain loop, and the lanes meet once for each strip instead of once
//! for each round. All that the lane knows of rows is a bit for each item, so every width takes the same code.

mod alone;
mod flatten;
mod in_rows;
mod meeting;
mod pieces;
mod places;
mod reduce;
mod room;
mod steps;
mod strip;
mod with_total;

pub use flatten::Flatten;
pub use in_rows::InRows;
pub use places::{Earlier, Even, NoteLength, Places, Ragged, SetHead};
pub use reduce::ReduceRows;
pub use steps::{Column, OnSecond, RowStep, Then, Unchanged};
pub use with_total::WithTotal;
