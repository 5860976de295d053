//! What runs kernels and holds memory.

#[cfg(feature = "cuda")]
pub mod cuda;
pub mod driver;
#[cfg(feature = "cuda")]
pub mod registry;
