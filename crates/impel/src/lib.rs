//! Thrust for Rust: lazy pipelines of ordinary closures, each fused into one pass on an NVIDIA GPU.

mod backend;
mod error;
mod kernels;

pub use error::{Error, Result};

/// Not public API: what the macros and the emulator need.
#[doc(hidden)]
pub mod __private {
    pub use crate::backend::driver::{Driver, Grid, Launch, Limits, Queued};
    #[cfg(feature = "cuda")]
    pub use {
        crate::backend::cuda::Cuda,
        crate::backend::registry::{IMPEL_IMAGES, Image},
        impel_macros::images,
        linkme,
    };
}
