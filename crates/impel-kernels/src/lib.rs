//! The kernels of impel. Nothing here is public API: use the `impel` crate.
#![no_std]

pub mod simt;
pub mod tuning;
