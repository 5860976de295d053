//! Keeps freed memory for reuse.
//!
//! A device has one in-order queue, so a block can be handed out again at once: whatever its next owner queues runs
//! after the work that still uses it.

use impel_kernels::tuning::Architecture;
use std::{collections::BTreeMap, mem::MaybeUninit, ptr::NonNull};

/// Memory of a device, aligned to [`Block::ALIGN`].
#[derive(Debug)]
pub struct Block {
    pub start: NonNull<u8>,
    pub bytes: usize,
}

// SAFETY: a block owns its memory, which any thread may use through the back end.
unsafe impl Send for Block {}
// SAFETY: a shared block gives only an address.
unsafe impl Sync for Block {}

impl Block {
    pub const ALIGN: usize = 256;

    /// No memory.
    pub const EMPTY: Self =
        Self { start: NonNull::new(std::ptr::without_provenance_mut(Self::ALIGN)).unwrap(), bytes: 0 };
}

impl Default for Block {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// Host memory that is aligned for any item.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct Line(pub MaybeUninit<[u8; 128]>);

pub struct Pool {
    idle: BTreeMap<usize, Vec<Block>>,
    idle_bytes: usize,
    used_bytes: usize,
    peak_bytes: usize,
    /// The emulator checks accesses against whole blocks, so there they have no slack.
    exact: bool,
}

impl Pool {
    pub fn new(architecture: Architecture) -> Self {
        let exact = architecture == Architecture::Emulator;
        Self { idle: BTreeMap::new(), idle_bytes: 0, used_bytes: 0, peak_bytes: 0, exact }
    }

    /// The size to ask the driver for. Rounding lets nearby sizes share blocks.
    pub fn rounded(&self, bytes: usize) -> usize {
        const PAGE: usize = 2 << 20;
        match bytes {
            _ if self.exact => bytes,
            ..PAGE => bytes.next_power_of_two().max(Block::ALIGN),
            _ => bytes.next_multiple_of(PAGE),
        }
    }

    /// An idle block of at least `bytes`, and not much more.
    pub fn reuse(&mut self, bytes: usize) -> Option<Block> {
        let most = if self.exact { bytes } else { bytes.saturating_add(bytes / 8) };
        let block = self.idle.range_mut(bytes..=most).find_map(|(_, blocks)| blocks.pop())?;
        self.idle_bytes -= block.bytes;
        self.count_in(&block);
        Some(block)
    }

    /// Notes that a block is in use.
    pub fn count_in(&mut self, block: &Block) {
        self.used_bytes += block.bytes;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
    }

    pub fn give_back(&mut self, block: Block) {
        self.used_bytes -= block.bytes;
        self.idle_bytes += block.bytes;
        self.idle.entry(block.bytes).or_default().push(block);
    }

    /// Whether sizes that do not come again have piled up.
    pub fn is_hoarding(&self) -> bool {
        self.idle_bytes > self.peak_bytes.saturating_mul(4).max(256 << 20)
    }

    /// All idle blocks, for the driver to free.
    pub fn take_idle(&mut self) -> impl Iterator<Item = Block> + use<> {
        self.idle_bytes = 0;
        std::mem::take(&mut self.idle).into_values().flatten()
    }

    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes
    }
}
