//! Thrust for Rust: lazy pipelines of ordinary closures, each fused into one pass on an NVIDIA GPU.
//!
//! ```
//! use impel::prelude::*;
//!
//! impel::kernels!(); // once per crate: compiles this crate's pipelines to PTX
//!
//! fn main() -> impel::Result<()> {
//!     let device = Device::best()?; // GPU 0, or the CPU when there is none
//!     let x = device.upload(&[10i32, -1, -10, 2])?;
//!     let kept = x.iter().enumerate().filter(|&(_, v)| v.abs() > 5).map(|(i, v)| v - i as i32).collect()?;
//!     assert_eq!(kept.to_vec()?, [10, -12]);
//!     Ok(())
//! }
//! ```
//!
//! A [`Device`] holds [`DeviceVec`]s. Their `iter` starts a pipeline, which the traits in [`iter`] extend and run.
//!
//! # Features
//!
//! | Feature | What it adds |
//! |---|---|
//! | none | The CPU back end, which needs nothing installed |
//! | `gpu` | NVIDIA GPUs. The build needs nothing installed, and the program also starts where there is no driver. |
//! | `cuda` | `gpu`, and streams and buffers shared with Rust-CUDA's `cust`, whose build needs the CUDA toolkit |
//! | `half` | `f16` and `bf16` of the crate `half` as items and sort keys |
//! | `arrow` | `half`, and the module `arrow`: arrays of Apache Arrow on a device |
//! | `dlpack` | Tensors of DLPack, borrowed and handed over with no copy, in the types of `dlpark` 0.10 |
//! | `tracing` | A span for each pass and each sort, with its kernel and size, and for each wait, with its reason |

#[cfg(feature = "arrow")]
pub mod arrow;
mod atomic_float;
mod backend;
mod call;
mod chunks;
#[cfg(feature = "cuda")]
mod cust;
mod device;
#[cfg(feature = "dlpack")]
mod dlpack;
mod element;
mod error;
pub mod fast;
mod groups;
pub mod iter;
mod kernels;
mod launch;
mod print;
pub mod sink;
mod sort;
mod storage;

#[cfg(feature = "cuda")]
pub use self::cust::CustBuffers;
pub use atomic_float::{AtomicF32, AtomicF64};
pub use backend::Stats;
pub use device::Device;
#[cfg(feature = "dlpack")]
pub use dlpack::TensorElement;
pub use element::{Atomic, AtomicElement, DeviceClosure, Element, Integer, Plain};
pub use error::{Error, Result};
pub use impel_macros::{Element, Plain};
pub use iter::SortKey;
pub use storage::{
    AtomicSlice, BoundedVec, DeviceMap, DeviceMultiMap, DeviceSlice, DeviceSliceMut, DeviceVec, MapView, MultiMapView,
    PinnedBuffer,
};

/// All that most programs need.
pub mod prelude {
    #[cfg(feature = "arrow")]
    pub use crate::arrow::{ArrowOps, DeviceArray};
    pub use crate::{
        BoundedVec, Device, DeviceMap, DeviceMultiMap, DeviceVec, Element, Plain, SortKey,
        iter::{
            BinOps, CollectOps, CollectiveOps, DeviceIterator, InPlaceOps, IndexedDeviceIterator, IndexedOps,
            IntoDeviceIterator, KeyOps, MatrixOps, MergeOps, ReduceOps, SearchOps, SortOps, SortedOps,
        },
        sink::discard,
    };
}

/// Not public API: what the macros and the emulator need.
#[doc(hidden)]
pub mod __private {
    pub use crate::backend::driver::{Driver, Grid, Launch, Limits, Loaded};
    pub use crate::print::{Printable, print_line};
    pub use impel_kernels::sort::{Key, Variants};
    pub use impel_macros::print_line as expand_println;
    #[cfg(feature = "gpu")]
    pub use {
        crate::backend::registry::{IMPEL_IMAGES, Image},
        impel_macros::images,
        linkme,
    };
}
