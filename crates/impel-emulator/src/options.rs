//! How an emulator behaves.

use crate::chips;
pub use impel_kernels::simt::Sum;
use impel_kernels::tuning::Limits;

/// The settings of an [`Emulator`](crate::Emulator).
#[derive(Clone, Debug)]
pub struct Options {
    /// Decides the schedule's choices, the delay of each posted word and the garbage in fresh memory.
    pub seed: u64,
    /// The order in which resident blocks, their warps and their lanes run.
    pub schedule: Schedule,
    /// What the device has room for, which decides the shapes of launches: one of the [`chips`].
    pub limits: Limits,
    /// The bytes of device memory.
    pub memory_limit: usize,
    /// The most blocks that run interleaved, unless a real chip has room for fewer. Blocks start in the order of their numbers.
    pub resident_blocks: usize,
    /// The file and line of a barrier or fence that is to do nothing, to show that a test notices.
    pub skip_site: Option<(String, u32)>,
    /// Whether to look for races between announced accesses of device memory.
    ///
    /// Blocks are ordered only by a fence and then a post in one thread, met by a peek and then a fence in another.
    /// Other atomics are not seen, so a kernel that orders its blocks with them is wrongly reported.
    pub device_races: bool,
    /// The instructions that every closure is taken to cost. Only the PTX build can count them.
    ///
    /// The host learns that a kernel spreads its items from the kernel's first launch, so the later ones have other tiles.
    pub closure_cost: u32,
    /// The sum that every operator of a scatter on 4 or 8 bytes is taken for. Only the PTX build can tell.
    pub sum: Sum,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            schedule: Schedule::Random,
            limits: chips::TINY,
            memory_limit: 1 << 30,
            resident_blocks: 80,
            skip_site: None,
            device_races: false,
            closure_cost: 0,
            sum: Sum::None,
        }
    }
}

/// Who runs next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// Blocks take turns of random length in random order.
    #[default]
    Random,
    /// The highest block, warp and lane run first, each for as long as it can.
    Reversed,
    /// Blocks run in random order, but one at a time stops early on, until all the others wait for it or are done.
    StalledPredecessor,
}

impl Schedule {
    /// Every schedule.
    pub const ALL: [Self; 3] = [Self::Random, Self::Reversed, Self::StalledPredecessor];
}
