//! Every number that was found by measuring.

/// What a device has room for.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The family whose measurements apply.
    pub architecture: Architecture,
    /// Multiprocessors, or CPU threads.
    pub processors: usize,
    /// The most shared memory that one block can have.
    pub block_shared_bytes: usize,
    /// The shared memory of one multiprocessor.
    pub processor_shared_bytes: usize,
}

/// A family of devices that share their tile shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// The CPU back end.
    Cpu,
    /// A GPU, by its compute capability: 90 is 9.0.
    Sm(u32),
    /// The emulator, whose tiles are tiny so that small tests have many.
    Emulator,
}
