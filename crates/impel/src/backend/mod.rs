//! What runs kernels and holds memory.

pub mod driver;
#[cfg(feature = "cuda")]
pub mod registry;
