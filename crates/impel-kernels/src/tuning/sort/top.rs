//! How the best items of segments are selected.

use crate::tuning::{Architecture, Limits, Profile, afford};

/// The most warps in a block of a selection.
pub const TOP_WARPS: usize = 4;
/// How many such blocks must fit on a multiprocessor.
pub const TOP_BLOCKS: u32 = 6;
/// The most items in a group of a sieve.
pub const MAX_GROUP: usize = 8;
/// The items that a lane of a tournament loads at once.
pub const HEAT_ROUNDS: usize = 8;
/// The items of one segment below which a CPU does not share them among threads.
pub const SERIAL_TOP_ITEMS: usize = 1 << 15;

/// The neighbouring items that a sieve judges by their best: a sector of the cache.
pub const fn sieve_group(source: &Profile) -> usize {
    afford(32, source.widest, MAX_GROUP)
}

/// The groups that a lane of a sieve loads at once.
pub const fn sieve_rounds(source: &Profile) -> usize {
    if source.loaded == 0 { 1 } else { afford(128, sieve_group(source) * source.loaded, 4) }
}

/// How a sieve shares out its segments.
#[derive(Clone, Copy)]
pub struct SieveShape {
    /// The lanes that share a segment: a power of two.
    pub lanes: u32,
    /// The entries that they keep: a power of two, with at least two for each lane.
    pub kept: u32,
    /// Not 0 if they select groups before items. A `bool` would leave padding, which differs between equal launches.
    pub groups_first: u32,
}

impl Limits {
    /// The sieve for the `k` best of so many segments of at most `width` items, unless a tournament is faster.
    pub fn sieve(&self, segments: usize, width: usize, k: usize, group: usize) -> Option<SieveShape> {
        let (most_kept, (lone_width, lone_kept), lane_items, busy_lanes) = match self.architecture {
            Architecture::Emulator => (128, (700, 128), 16, 8),
            _ => (1024, (1 << 17, 256), 256, 512 * self.processors),
        };
        // A segment has at most one warp. Unless that is soon done, it takes several on each multiprocessor.
        let is_spread = width <= lone_width && k <= lone_kept || segments >= 4 * self.processors && width < 1 << 31;
        if k > most_kept || !is_spread {
            return None;
        }
        let groups = width.div_ceil(group);
        // Small teams waste no lanes on a short list. But they load whole cache lines, and leave no part of the GPU idle.
        let lanes = (width / lane_items).max((groups / 4).min(4)).max((busy_lanes / segments).min(groups / 4));
        let lanes = lanes.max(k.div_ceil(2)).next_power_of_two().min(self.lanes());
        let kept = k.next_power_of_two().max(2 * lanes);
        Some(SieveShape { lanes: lanes as u32, kept: kept as u32, groups_first: u32::from(2 * groups > 3 * kept) })
    }

    /// The warps in a block of a sieve that has so many in all, each with this shared memory.
    pub fn sieve_warps(&self, warps: usize, warp_bytes: usize) -> usize {
        // Few warps or large ones are spread more evenly in small blocks.
        let most = if self.architecture == Architecture::Emulator { 2 } else { warps / (32 * self.processors) };
        most.min(self.block_shared_bytes / 8 / warp_bytes).clamp(1, TOP_WARPS)
    }

    /// Into how many parts each round of a tournament with so many winners cuts its groups: a power of two.
    pub fn tournament_ways(&self, winners: usize) -> usize {
        // Fewer groups than this would leave the GPU idle, and make more rounds.
        let least_groups = if self.architecture == Architecture::Emulator { 32 } else { 1 << 16 };
        (least_groups / winners).next_power_of_two().max(4)
    }

    /// The most groups that a tournament holds at once, unless one segment has more.
    pub fn tournament_groups(&self) -> usize {
        if self.architecture == Architecture::Emulator { 2000 } else { 1 << 22 }
    }
}
