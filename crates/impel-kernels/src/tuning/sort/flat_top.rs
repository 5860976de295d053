//! How the best items of a whole pipeline are selected.
//!
//! These numbers are reasoned, and not swept: the benchmark has run with them, but has tried no others.

use crate::tuning::{Architecture, Limits, afford};

/// How many candidates of this size a lane gathers in shared memory before its warp stores them.
pub const fn waiting_candidates(bytes: usize, lanes: usize) -> usize {
    match bytes {
        _ if lanes == 1 => afford(4 << 10, bytes, 256),
        0..=64 => afford(64, bytes, 4),
        _ => 0,
    }
}

/// How a sample sets the bar.
#[derive(Clone, Copy)]
pub struct SampleShape {
    /// One of so many items is picked.
    pub stride: usize,
    /// The groups of picks: a power of two.
    pub groups: usize,
    /// The bar is the leader with so many better ones.
    pub rank: usize,
    /// How many items may reach it.
    pub room: usize,
}

/// How a pipeline goes part by part.
#[derive(Clone, Copy)]
pub struct PartsShape {
    /// The tiles of a part that has no bar yet.
    pub first_tiles: usize,
    /// The tiles of any other.
    pub tiles: usize,
    /// How many candidates may gather before all but the best are dropped. It is more than `k`.
    pub limit: usize,
}

impl Limits {
    /// Whether to select the `k` best of so many items. Otherwise all are sorted, for which the host need not wait.
    pub fn selects_top(&self, len: usize, k: usize) -> bool {
        let least = if matches!(self.architecture, Architecture::Sm(_)) { 1 << 18 } else { 0 };
        len >= least && k < len / 16
    }

    /// The sample for the `k` best of so many items, unless they are too few for one.
    pub fn top_sample(&self, len: usize, k: usize) -> Option<SampleShape> {
        // One tile of a sort takes all leaders. The emulator's margins are so thin that its samples often mislead.
        let (groups, picks, deviations, spare) =
            if self.architecture == Architecture::Emulator { (32, 1 << 9, 1, 2) } else { (1024, 1 << 18, 4, 32) };
        // So few of the picks are among the best that most of those lead their groups.
        let stride = len.div_ceil(picks).max(k.div_ceil(groups / 8)).max(16);
        // About `k / stride` picks are among the best, give or take the square root of that.
        let rank = (k + deviations * k.saturating_mul(stride).isqrt()) / stride + deviations / 2;
        let room = (2 * rank + spare).saturating_mul(stride);
        (stride <= len / groups && rank < groups && room <= len / 2).then_some(SampleShape {
            stride,
            groups,
            rank,
            room,
        })
    }

    /// The parts for the `k` best of so many tiles, each of which makes up to `tile_items` candidates of these `bytes`.
    pub fn top_parts(&self, tiles: usize, tile_items: usize, bytes: usize, k: usize) -> PartsShape {
        let (first_items, most_bytes) =
            if self.architecture == Architecture::Emulator { (1 << 6, 64 << 10) } else { (1 << 14, 512 << 20) };
        // The last tile may be nearly empty.
        let first_tiles = k.max(first_items).div_ceil(tile_items) + 1;
        let tiles = (tiles / 16).max(self.processors).min(most_bytes / (tile_items * bytes)).max(first_tiles);
        PartsShape { first_tiles, tiles, limit: (2 * k).max(16 * first_items) }
    }
}
