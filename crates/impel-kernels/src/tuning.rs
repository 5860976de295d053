//! Every number that was found by measuring.

pub mod bins;
pub mod expand;
pub mod keys;
pub mod matrix;
pub mod merge;
mod profile;
pub mod rows;
pub mod sort;

pub use profile::Profile;

/// Fails the build for an item that memory cannot be aligned for. Shared memory starts at no coarser boundary.
pub const fn check_alignment<T>() {
    const { assert!(align_of::<T>() <= 128, "impel takes items aligned to at most 128 bytes") };
}

/// The most neighbouring items that a lane holds.
pub const MAX_WIDTH: usize = 16;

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
    /// The most threads that one multiprocessor holds.
    pub processor_threads: usize,
    /// The cache that all multiprocessors share. The CPU's numbers do not depend on it.
    pub cache_bytes: usize,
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

const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

const fn min(a: usize, b: usize) -> usize {
    if a < b { a } else { b }
}

/// The largest power of two in `1..=most` that is at most `budget / cost`.
const fn afford(budget: usize, cost: usize, most: usize) -> usize {
    1 << max(1, min(budget / max(cost, 1), most)).ilog2()
}

/// The tiles in a group of the look-back. A launch that another continues must have whole groups.
pub const GROUP: usize = 32;

/// The most warps in a block of a pass.
pub const MAX_WARPS: usize = 8;

/// The items in a lane's run within a long row. The closure's load for the first brings in the second, and any more would
/// split the stores to a sector too finely.
pub const EXPANDED_WIDTH: usize = 2;

/// The same where closures are told each item's column. A load by that takes the cache a turn for each line of the warp's runs.
const NUMBERED_WIDTH: usize = 2;

/// The largest operand that is chosen by selects rather than by a branch.
pub const SELECTED_BYTES: usize = 8;

/// Within so many items of its last one, a lane's store of a scatter counts as part of a sweep through the target.
pub const NEAR_STORES: u32 = 4096;

/// The cost of a closure, in instructions, from which the items that a filter has left are packed for it. Packing takes
/// about as many for each survivor.
pub const PACK_COST: u32 = 56;

/// The values that a CPU joins in a row before it sets their total aside. A tile has at most its square.
pub const STRETCH: usize = 256;

/// The most values among which a CPU finds the best with selects. Among more, the best changes seldom enough for a branch.
pub const FEW_CHOICES: usize = 64;

/// The most bytes that a lane looks up ahead for one gather.
pub const GATHERED_BYTES: usize = 64;

/// The cost of an item, in instructions, from which a lane takes one at a time. The rest of a round then adds little, and
/// so do narrow loads and stores. A stencil of 3 x 3 reaches it, and one of five points does not.
pub const SPREAD_COST: u32 = 160;

/// The items in a lane's run.
pub const fn width(pass: &Profile, lanes: usize) -> usize {
    // A CPU's compiler does best with a plain loop over single items.
    if lanes == 1 {
        return 1;
    }
    let fits_registers = afford(128, pass.largest, MAX_WIDTH);
    // Work across the warp costs the same for any width, so it takes runs as long as still load at full speed.
    let shuffles = pass.folds || pass.packs;
    let width = match pass.widest {
        _ if pass.expands => EXPANDED_WIDTH,
        _ if pass.striped => 1,
        _ if pass.bins && pass.held == 0 => bins::width(pass),
        _ if pass.numbers_columns => NUMBERED_WIDTH,
        0 if pass.looks_back => 8,
        0 => 1,
        size if size.is_power_of_two() => afford(if shuffles { 32 } else { 16 }, size, MAX_WIDTH),
        size => afford(48, size, MAX_WIDTH),
    };
    min(width, fits_registers)
}

/// The rounds that a warp loads at once.
pub const fn rounds(pass: &Profile, lanes: usize) -> usize {
    if lanes == 1 || pass.loaded == 0 || pass.keyed {
        // A search does little else than its closure, so that even its loop counts.
        return if lanes > 1 && pass.picks { 2 } else { 1 };
    }
    let width = width(pass, lanes);
    let bytes = if pass.bins {
        bins::loaded_bytes(pass)
    } else if pass.looks_back {
        64
    } else {
        32
    };
    // Each item takes a register of its own however small it is, and the shared memory of a haul must fit a tile.
    let fits_shared = afford(128, width * (pass.held + pass.hauled), 8);
    afford(bytes, width * pass.loaded, min(fits_shared, if pass.bins { 64 } else { 32 } / width))
}

/// The blocks that must fit on a multiprocessor, which caps the registers. A pass that holds its items, or whose closures
/// make their own loads, hides its waits only behind other warps.
pub const fn min_blocks(pass: &Profile) -> u32 {
    // Segments of larger items would spill, which costs most beside a gather: that drives the spills out of the cache.
    let has_small_segments = matches!(pass.hauled, 1..=8);
    if pass.largest > 32 {
        1
    } else if pass.expands && !pass.looks_back {
        6
    } else if pass.merged > 0 || ((pass.held > 0 || has_small_segments || pass.keyed) && pass.loaded > 0) {
        4
    } else {
        3
    }
}

/// The same for an open pass, whose loop over tiles takes registers of its own.
pub const fn open_blocks(min_blocks: u32) -> u32 {
    if min_blocks > 3 { 3 } else { min_blocks }
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    /// The warps in a block.
    pub warps: usize,
    /// The units of work in a warp's span: a whole number of rounds.
    pub span: usize,
    /// How long a tile sleeps before it first looks back, in nanoseconds.
    pub pause: u32,
    /// How long it sleeps between two polls.
    pub poll: u32,
}

impl Limits {
    /// The threads in a warp.
    pub fn lanes(&self) -> usize {
        if self.architecture == Architecture::Cpu { 1 } else { 32 }
    }

    /// The warps that the device holds at once, if nothing but their number limits them.
    fn resident_warps(&self) -> usize {
        self.processors * (self.processor_threads / self.lanes())
    }

    /// The blocks that fit on a multiprocessor by their threads and shared memory. Registers may allow fewer.
    pub fn resident_blocks(&self, threads: usize, shared_bytes: usize) -> usize {
        // What one block cannot have of the whole, the driver takes for each.
        let reserved = self.processor_shared_bytes - self.block_shared_bytes;
        (self.processor_threads / threads).min(self.processor_shared_bytes / (shared_bytes + reserved).max(1))
    }

    /// The most work in one launch. A fault or a full sink ends a pass with the launch that meets it.
    pub fn launch_work(&self) -> usize {
        if self.architecture == Architecture::Cpu { self.processors << 23 } else { 1 << 31 }
    }

    /// The most tiles in one launch, which also bounds the look-back's state.
    pub fn max_tiles(&self, pass: &Profile, tile: &Tile) -> usize {
        let tiles = self.launch_work().div_ceil(tile.warps * tile.span);
        match self.architecture {
            Architecture::Emulator => 3 * GROUP,
            _ if pass.looks_back => tiles.next_multiple_of(GROUP).min(1 << 18),
            _ => tiles,
        }
    }

    /// The blocks of an open pass that needs `resident` on a multiprocessor, and the tiles of its laps.
    pub fn open_grid(&self, resident: u32) -> (usize, usize) {
        match self.architecture {
            Architecture::Cpu => (self.processors, self.processors.next_power_of_two() * GROUP),
            Architecture::Emulator => (self.processors, GROUP),
            Architecture::Sm(_) => (self.processors * resident as usize, 1 << 14),
        }
    }

    /// The most bytes that a thread moves through page-locked memory at a time.
    pub fn staged_bytes(&self) -> usize {
        if self.architecture == Architecture::Emulator { 32 << 10 } else { 4 << 20 }
    }

    /// The most threads that share one copy from or to ordinary host memory.
    pub fn staging_threads(&self) -> usize {
        12
    }

    /// The most bytes that a `collect` sets aside before it knows how many items it keeps.
    pub fn speculative_bytes(&self) -> usize {
        if self.architecture == Architecture::Emulator { 128 << 10 } else { 1000 << 20 }
    }

    /// The shape for a pass whose lanes take one costly item at a time. Its spans need not be whole rounds.
    pub fn spread_tile(&self, pass: &Profile, work: usize) -> Tile {
        let tile = self.tile(pass, work);
        // Spans grow only once the GPU is filled so many times that the last wave hardly counts. A tile that looks back
        // has a cost of its own.
        let (resident, waves) = match self.architecture {
            Architecture::Sm(_) => (self.resident_warps(), if pass.looks_back { 4 } else { 16 }),
            _ => (2 * self.processors, 4),
        };
        let rounds = work / (self.lanes() * resident * waves);
        let span = tile.span.min(self.lanes() << rounds.max(1).ilog2());
        // Few items go to as many multiprocessors as they can, with a warp for each of their four schedulers.
        let warps = if work < self.lanes() * resident { tile.warps.min(4) } else { tile.warps };
        if span < tile.span { Tile { warps, span, pause: 0, ..tile } } else { Tile { warps, ..tile } }
    }

    /// The shape for a pass over `work` units. It depends on nothing else, so neither do a float result's bits.
    pub fn tile(&self, pass: &Profile, work: usize) -> Tile {
        if pass.merged > 0 && self.lanes() > 1 {
            return self.merge_tile(pass, work);
        }
        let round = self.lanes() * width(pass, self.lanes());
        let haul = round * rounds(pass, self.lanes());
        let whole_hauls = |units: usize| (units / haul).max(1) * haul;
        match self.architecture {
            Architecture::Cpu => {
                // What a tile holds stays in the core's own cache.
                let most = (128 << 10) / pass.held.max(2);
                Tile { warps: 1, span: whole_hauls((work / 64).max(64).min(most)), pause: 0, poll: 0 }
            }
            // Tests of all sizes take both the whole-haul path and the other.
            Architecture::Emulator => {
                let hauls = if pass.picks { 2 } else { 1 };
                Tile { warps: 2, span: round + hauls * haul * (work % 2), pause: 0, poll: 0 }
            }
            Architecture::Sm(_) => {
                let blocks = (min_blocks(pass).max(3) as usize).min(self.resident_blocks(32 * MAX_WARPS, 0));
                let block_bytes = (self.processor_shared_bytes / 8 * 7).min(192 << 10) / blocks;
                let held = if pass.picks { 0 } else { pass.held };
                let warps = afford(block_bytes, haul * (held + pass.hauled), MAX_WARPS);
                let (most, pause) = match (held, pass.looks_back, pass.searches) {
                    // A chunk of a long `collect` must have tiles enough to fill the GPU.
                    _ if pass.picks => ((128 << 10) / pass.held.max(8), 0),
                    (0, false, false) => (haul, 0),
                    (0, false, true) => (256, 0),
                    (0, true, false) if !pass.keyed => ((16 << 10) / pass.loaded.max(4), 0),
                    (0, true, _) => ((32 << 10) / pass.loaded.max(4), 0),
                    // Pauses act as if rounded up to a power of two. A tile that loads less than it holds is done sooner.
                    (held, ..) => (block_bytes / warps / held, if 4 * pass.loaded < 3 * held { 1000 } else { 2000 }),
                };
                // A small input is spread over the whole GPU, and its few tiles have nobody to make way for.
                let spread = (work / (4 * self.processors * warps)).next_multiple_of(haul);
                let span = if work <= 8 * warps * round {
                    round
                } else if pass.striped && !pass.looks_back && !pass.bins && spread <= haul {
                    // A lane waits for each of its items in turn, so they go to as many lanes as the GPU holds.
                    work.div_ceil(self.resident_warps() / MAX_WARPS * warps).next_multiple_of(round)
                } else {
                    whole_hauls(most.min(spread))
                };
                let (pause, poll) = if spread < 2 * most { (0, 0) } else { (pause, 100) };
                // Warps that share nothing and end at different times make way sooner in small blocks.
                let warps = if pass.expands && !pass.looks_back && !pass.bins { 2 } else { warps };
                Tile { warps, span, pause, poll }
            }
        }
    }
}
