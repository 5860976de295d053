//! The numbers that only speed depends on. None has been measured.

/// The most bytes of items in one MPI message, unless the user says otherwise. A rank stages two such pieces.
pub const PIECE_BYTES: usize = 16 << 20;

/// The bytes that MPI carries between each two ranks in the one call that starts every round. A longer message takes a
/// second step.
#[cfg(feature = "mpi")]
pub const SLOT_BYTES: usize = 128;

/// The keys that a rank shows of the items among which a sort may still cut. A round leaves at most about `4 / SAMPLES`
/// of those items, so it must be well over 4.
pub const SAMPLES: usize = 64;

/// How long a rank polls NCCL without a pause, for the sake of short exchanges.
#[cfg(feature = "mpi")]
pub const EAGER_POLLING: std::time::Duration = std::time::Duration::from_millis(2);

/// The pause between later polls, which leaves the core to NCCL's own threads.
#[cfg(feature = "mpi")]
pub const POLLING_PAUSE: std::time::Duration = std::time::Duration::from_micros(50);
