//! The numbers for columns and transposes.

use super::{Architecture, Limits, MAX_WARPS, STRETCH, Tile, afford, max};

/// The bytes that a lane of a walk down columns has in flight. Three blocks of them cover the latency of memory.
const WALKED_BYTES: usize = 96;
/// The blocks of a walk that surely fit on a multiprocessor.
const WALKING_BLOCKS: usize = 3;

/// The most columns that a lane walks down at once.
pub const MOST_COLUMNS: usize = 8;
/// The most items that a lane loads at once.
pub const MOST_LOADS: usize = (WALKED_BYTES / 4) | 1;

/// What a lane loads at once.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Reach {
    pub columns: usize,
    pub rows: usize,
}

impl Reach {
    /// Where a warp takes whole rows. An odd number keeps the lanes off each other's banks.
    pub const fn narrow(item_bytes: usize) -> Self {
        Self { columns: 1, rows: (WALKED_BYTES / max(item_bytes, 4)) | 1 }
    }

    /// Where it takes part of a row. That part is long enough to use a page of memory well, whatever other warps do.
    /// A matrix that `is_shallow` may have a single row, so more of the loads go across it.
    pub const fn wide(item_bytes: usize, total_bytes: usize, is_shallow: bool) -> Self {
        let (item, largest) = (max(item_bytes, 4), max(item_bytes, total_bytes));
        let columns = if is_shallow { afford(64, largest, MOST_COLUMNS) } else { afford(32, largest, 4) };
        Self { columns, rows: max(WALKED_BYTES / item / columns, 1) }
    }
}

/// The items that a thread of a transpose moves.
pub const fn transposed_items(item_bytes: usize) -> usize {
    afford(64, item_bytes, 16)
}

/// How a transpose cuts a matrix. The numbers are powers of two.
#[derive(Clone, Copy)]
pub struct Patch {
    /// The warps that share one.
    pub warps: usize,
    /// Its rows.
    pub rows: usize,
    /// Its columns.
    pub columns: usize,
    /// The items from one of its rows to the next in shared memory, which is no power of two.
    pub pitch: usize,
    /// How many that lie side by side are taken in turn, before those below them. So reads and writes are both long.
    pub abreast: usize,
}

impl Limits {
    /// The most rows that one walk takes however few the columns are, since another launch would take longer.
    pub fn short_band(&self) -> usize {
        match self.architecture {
            Architecture::Cpu => STRETCH,
            Architecture::Emulator => 7,
            Architecture::Sm(_) => 36,
        }
    }

    /// The columns that a CPU walks down at once, of `units` in all bands. Their totals stay in the core's first cache.
    pub fn strip(&self, units: usize, total_bytes: usize) -> usize {
        afford(16 << 10, total_bytes, 1 << 14).min((units / 16).max(64).next_power_of_two())
    }

    /// The rows of a band, which has `units` of work. A warp takes `span` of these, and `haul` rows at once. A pass that
    /// `rereads` all bands but one had rather have a single band.
    pub fn band_rows(&self, height: usize, units: usize, span: usize, haul: usize, rereads: bool) -> usize {
        // The most hauls bound the error of a float's running total.
        let (resident, least_rows, most_hauls) = match self.architecture {
            Architecture::Cpu => return STRETCH,
            Architecture::Emulator => (self.processors * span, haul.max(2), 3),
            Architecture::Sm(_) => (self.processors * WALKING_BLOCKS * MAX_WARPS * span, (4 * haul).max(24), 128),
        };
        let fewest = height.div_ceil(most_hauls * haul).max(1);
        // Warps all take equally long, so a few more than the GPU holds would run on alone.
        let in_whole_waves = |waves: usize| {
            let bands = waves * resident / units;
            (bands >= fewest && bands * units >= waves * resident / 10 * 9).then_some(bands)
        };
        let bands = (1..=8).find_map(in_whole_waves).filter(|_| !rereads || units < resident / 2).unwrap_or(fewest);
        height.div_ceil(bands).max(least_rows).next_multiple_of(haul)
    }

    /// The shape in which so many warps each walk down a `span`. Few are spread over the multiprocessors.
    pub fn walking_tile(&self, warps: usize, span: usize) -> Tile {
        let warps = match self.architecture {
            Architecture::Cpu => 1,
            Architecture::Emulator => 2,
            Architecture::Sm(_) => afford(warps, 2 * self.processors, MAX_WARPS),
        };
        Tile { warps, span, pause: 0, poll: 0 }
    }

    /// The patch for a matrix, whose threads move `items` each. A GPU's is four times as high as wide if the
    /// matrix allows, since a store that cuts a line of the cache costs more than such a load.
    pub fn patch(&self, height: usize, width: usize, items: usize, item_bytes: usize) -> Patch {
        let (warps, size) = match self.architecture {
            Architecture::Cpu => (1, afford(64 << 10, item_bytes, 1 << 14)),
            Architecture::Emulator => (2, 2 * 32 * items),
            Architecture::Sm(_) => {
                let warps = afford(16 << 10, 32 * items * item_bytes, MAX_WARPS);
                (warps, warps * 32 * items)
            }
        };
        let [height, width] = [height, width].map(|side| side.next_power_of_two());
        let (side, abreast) = if self.lanes() == 1 { (size.isqrt(), 4) } else { (size.isqrt() / 2, 16) };
        let columns = (1 << side.ilog2()).max(size / height).min(width);
        let rows = size / columns;
        // The gap puts the items that a warp reads down the columns in different banks.
        let gap = if columns == 1 || item_bytes >= 128 { 0 } else { (self.lanes() / rows).max(1) };
        Patch { warps, rows, columns, pitch: columns + gap, abreast: (width / columns).min(abreast) }
    }
}
