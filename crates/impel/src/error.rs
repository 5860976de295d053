//! What can go wrong.

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. After any of these but [`Driver`](Error::Driver) the device still works, and buffers that the
/// call only read are unchanged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Two inputs that must be equally long are not.
    #[error("the lengths must be equal, but they are {left} and {right}")]
    #[non_exhaustive]
    LengthMismatch {
        /// The length of the first.
        left: usize,
        /// The length of the second.
        right: usize,
    },
    /// The output has no room for all the items.
    #[error("the output has room for {room} items, but the pipeline yields {items} or more")]
    #[non_exhaustive]
    SinkTooShort {
        /// How many items the output holds.
        room: usize,
        /// How many items the pipeline yields. A very long pass ends early, and gives how many it had made by then.
        items: usize,
    },
    /// An index lies outside its buffer.
    #[error("index {index} is out of range for length {len}")]
    #[non_exhaustive]
    IndexOutOfRange {
        /// The index. A negative one is kept as it is.
        index: i128,
        /// The length of the buffer.
        len: usize,
    },
    /// A range lies outside its buffer, or ends before it starts.
    #[error("range {start}..{end} does not fit length {len}")]
    #[non_exhaustive]
    BadRange {
        /// The start of the range.
        start: usize,
        /// The end of the range.
        end: usize,
        /// The length of the buffer.
        len: usize,
    },
    /// Segment offsets do not rise from 0 to the number of items.
    #[error(
        "offsets must rise from 0 to the length {len} without falling, but offset {position} is {offset}; for a part of a \
         longer list, slice the items from its first offset to its last, and subtract the first from each offset"
    )]
    #[non_exhaustive]
    BadOffsets {
        /// Which offset is wrong.
        position: usize,
        /// Its value.
        offset: i128,
        /// The number of items.
        len: usize,
    },
    /// An argument makes no sense, such as a step of 0.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidArgument {
        /// What is wrong with it.
        reason: String,
    },
    /// A length, or its size in bytes, does not fit in a `usize`.
    #[error("{what} overflows `usize`")]
    #[non_exhaustive]
    TooLong {
        /// The quantity, with the numbers that it comes from.
        what: String,
    },
    /// The device has no memory left.
    #[error(
        "out of device memory while {}; `release_unused_memory` frees what another `Device` keeps for reuse, and \
         `nvidia-smi` shows who holds a GPU's memory",
        if *.bytes == 0 { "setting up a GPU or a kernel".to_owned() } else { format!("allocating {} bytes", .bytes) }
    )]
    #[non_exhaustive]
    OutOfMemory {
        /// The size of the request, or 0 if the driver needed the memory for itself.
        bytes: usize,
    },
    /// One call was given buffers of two devices.
    #[error("the buffers belong to two devices: {first} and {second}")]
    #[non_exhaustive]
    DeviceMismatch {
        /// One device.
        first: String,
        /// The other.
        second: String,
    },
    /// A closure panicked.
    #[error("a closure panicked{}: {message}", .position.map_or(String::new(), |at| format!(" on item {at}")))]
    #[non_exhaustive]
    Panic {
        /// On a GPU `file:line:column`, and then `: message` if that is a literal. On the CPU the panic's message.
        message: String,
        /// The number that `enumerate` would give the item in front of the closure.
        ///
        /// There is none for an operator, a sort's comparator, or a closure that follows a filter. On a GPU it takes a build
        /// with debug assertions, such as a dev build.
        position: Option<usize>,
    },
    /// The device's stream is being captured in a graph, and the call cannot do without the host. It has queued nothing.
    #[error("the stream is being captured in a graph, so the host cannot wait for {need}")]
    #[non_exhaustive]
    Capturing {
        /// What the call needs.
        need: &'static str,
    },
    /// The GPU that was asked for is not there.
    #[error("no GPU: {reason}")]
    #[non_exhaustive]
    NoGpu {
        /// Why not.
        reason: String,
    },
    /// The program holds no GPU code for this pipeline.
    #[error("no GPU code was built for this pipeline: add `impel::kernels!();` to the crate that runs it ({kernel})")]
    #[non_exhaustive]
    MissingKernel {
        /// The kernel's type, which names its closures.
        kernel: String,
    },
    /// The CUDA driver reported a failure.
    #[error("{call} failed with CUDA error {code}: {message}")]
    #[non_exhaustive]
    Driver {
        /// The driver function.
        call: &'static str,
        /// Its `CUresult`.
        code: u32,
        /// The driver's description, with the cure where one is known.
        message: String,
    },
    /// A call that several ranks make together has failed on one of them. It comes from the crate `impel-cluster`,
    /// and may stand for any other error, `Driver` too.
    #[error("rank {rank}: {message}")]
    #[non_exhaustive]
    Rank {
        /// The rank on which it failed. Of several it is the lowest.
        rank: usize,
        /// What went wrong there.
        message: String,
    },
}

impl Error {
    /// An [`InvalidArgument`](Self::InvalidArgument), for a library that is built on impel.
    pub fn invalid_argument(reason: impl Into<String>) -> Self {
        Self::invalid(reason)
    }

    /// A [`Rank`](Self::Rank), for a library that is built on impel.
    pub fn on_rank(rank: usize, message: impl Into<String>) -> Self {
        Self::Rank { rank, message: message.into() }
    }

    pub(crate) fn invalid(reason: impl Into<String>) -> Self {
        Self::InvalidArgument { reason: reason.into() }
    }

    pub(crate) fn broken_promise() -> Self {
        Self::invalid("the batch that was to fill this buffer has failed")
    }

    /// Fails unless two lengths are equal.
    pub(crate) fn unless_equal(left: usize, right: usize) -> Result<()> {
        if left == right { Ok(()) } else { Err(Self::LengthMismatch { left, right }) }
    }

    /// Fails unless a sink has room for the items.
    pub(crate) fn unless_room(room: usize, items: usize) -> Result<()> {
        if items <= room { Ok(()) } else { Err(Self::SinkTooShort { room, items }) }
    }

    /// Fails unless a block can have so much shared memory.
    pub(crate) fn unless_shared_room(needed: usize, most: usize) -> Result<()> {
        if needed <= most {
            return Ok(());
        }
        Err(Self::invalid(format!(
            "the items are too large: one warp of them takes {needed} bytes of shared memory, and the GPU has {most}"
        )))
    }

    /// The sum of two lengths, unless it overflows.
    pub(crate) fn add_lengths(left: usize, right: usize) -> Result<usize> {
        left.checked_add(right).ok_or_else(|| Self::TooLong { what: format!("the length {left} + {right}") })
    }
}

/// Not public API: lets the emulator make the errors that a driver makes.
#[doc(hidden)]
impl Error {
    pub fn __out_of_memory(bytes: usize) -> Self {
        Self::OutOfMemory { bytes }
    }
}
