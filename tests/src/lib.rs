//! Runs one test body on the CPU back end, the emulator and, with the `cuda` feature, the GPU.
//!
//! `IMPEL_TEST_ON=cpu,emulator,gpu` picks among them. `IMPEL_TEST_SMALL=1` keeps to sizes that a sanitizer can check.

mod data;
mod samples;
mod targets;

pub use data::{Affine, Rng, adjoin, assert_same, h, reason, weighted_sum};
pub use samples::{Sample, running};
pub use targets::{Kind, Target, emulated, everywhere, is_chosen, on_gpu, on_hardware};
