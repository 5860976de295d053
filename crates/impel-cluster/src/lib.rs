//! impel's pipelines across several GPUs and machines.
//!
//! Every rank of a [`Cluster`] runs the same program. A distributed sequence is the ranks' own pipelines one after
//! another, and each result is what one device would give for all their items.
//!
//! ```
//! use impel_cluster::prelude::*;
//!
//! impel::kernels!();
//!
//! fn main() -> impel::Result<()> {
//!     let devices = [Device::best_for(0)?, Device::best_for(1)?];
//!     let shares = Cluster::on_devices(devices, |cluster| {
//!         let x = cluster.range(0..6u32).map(|i| i * 5 % 7).collect()?; // this rank's share
//!         assert_eq!(x.iter().across(cluster).argmax()?, Some((4, 6))); // the same on every rank
//!         x.iter().across(cluster).sorted()?.to_vec()
//!     })?;
//!     assert_eq!(shares, [[0, 1, 3], [4, 5, 6]]);
//!     Ok(())
//! }
//! ```
//!
//! [`Across`] has the operations.
//!
//! # Features
//!
//! | Feature | What it adds |
//! |---|---|
//! | none | Ranks that are threads of one process, which need nothing installed |
//! | `mpi` | `Cluster::on_mpi` and `use_nccl`, for ranks that are processes. The build needs an MPI library and libclang, but no NCCL. |
//! | `gpu`, `cuda` | impel's features of those names |

#![warn(missing_debug_implementations)]

mod across;
mod cluster;
mod exchange;
mod launch;
mod operation;
mod transport;
mod tuning;
mod wire;

pub use across::{Across, AcrossOps, AcrossWith};
pub use cluster::{Cluster, Stats};
#[cfg(feature = "mpi")]
pub use mpi;
pub use transport::Transport;

/// All that most programs need, with impel's own prelude.
pub mod prelude {
    pub use crate::{AcrossOps, Cluster};
    pub use impel::prelude::*;
}
