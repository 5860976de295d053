//! The numbers for merges and for searches of sorted items.

use super::{Architecture, Limits, MAX_WARPS, MAX_WIDTH, Profile, Tile, afford, max, min};

/// The registers for the items that a thread walks, unless one alone is larger.
pub const WALK_BYTES: usize = 128;

/// The most units of work in a span. A lane's share is odd, so that the lanes' items spread over the banks.
pub const fn span(item_bytes: usize) -> usize {
    32 * max(1, afford(WALK_BYTES, item_bytes, 32) - 1)
}

/// The items that a warp loads at once.
pub const fn haul(item_bytes: usize) -> usize {
    32 * afford(64, item_bytes, MAX_WIDTH)
}

/// The items in a lane's run while it loads.
pub const fn width(input: &Profile, item_bytes: usize) -> usize {
    let column = if input.widest == 0 { item_bytes } else { input.widest };
    if column.is_power_of_two() { min(afford(16, column, MAX_WIDTH), haul(item_bytes) / 32) } else { 1 }
}

/// The slots of shared memory that a tile takes for whole hauls of both inputs.
pub const fn slots(item_bytes: usize, warps: usize) -> usize {
    warps * span(item_bytes) + 2 * (haul(item_bytes) + MAX_WIDTH)
}

impl Limits {
    pub(super) fn merge_tile(&self, pass: &Profile, work: usize) -> Tile {
        let span = span(pass.merged);
        if self.architecture == Architecture::Emulator {
            return Tile {
                warps: 2,
                span: if work.is_multiple_of(2) { span.min(100) } else { span },
                pause: 0,
                poll: 0,
            };
        }
        let block_bytes = (self.processor_shared_bytes / 2 - (16 << 10)).min(self.block_shared_bytes);
        let span = span.min(afford(block_bytes / 2, pass.held, usize::MAX));
        Tile { warps: afford(block_bytes, span * (pass.merged + pass.held), MAX_WARPS), span, pause: 700, poll: 200 }
    }

    /// The units of work between the cuts that a first pass finds, if one pays.
    pub fn cut_spacing(&self, item_bytes: usize, work: usize) -> Option<usize> {
        let (least_work, warps) = match self.architecture {
            Architecture::Cpu => return None,
            Architecture::Emulator => (4000, 2),
            Architecture::Sm(_) => (1 << 22, MAX_WARPS),
        };
        // A lazy input may be longer than any memory.
        (work >= least_work).then(|| warps * span(item_bytes) * (work >> 34).next_power_of_two())
    }

    /// Every how many of `len` sorted items a first pass copies to a table that stays in the cache, if that pays.
    pub fn sample_spacing(&self, item_bytes: usize, len: usize, queries: usize) -> Option<usize> {
        let table_bytes = match self.architecture {
            Architecture::Cpu => 512 << 10,
            Architecture::Emulator => 256,
            // The searches in the items themselves pass through the same cache.
            Architecture::Sm(_) => (self.cache_bytes / 6).min(8 << 20),
        };
        let samples = table_bytes / item_bytes.max(1);
        (samples > 0 && len >= 8 * samples && queries >= samples).then(|| len.div_ceil(samples))
    }
}
