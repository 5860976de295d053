//! The numbers for passes that end in bins.
//!
//! Those that are *not swept* are reasoned. The benchmark meets its goals with them, but has tried no others.

use super::{Architecture, Limits, MAX_WIDTH, Profile, Tile, afford, min};

/// How many lanes must be left with an item before they look for equal indices among themselves.
pub const CROWD: u32 = 4;
/// How many indices may turn out to be alone before the lanes give up looking for equal ones.
pub const UNSHARED_TRIES: u32 = 2;
/// How many bins a thread sends to device memory at once.
pub const FLUSH_WIDTH: usize = 8;
/// One in so many items gets into a block's cache by lot. Not swept.
pub const ADMITTED_ONE_IN: u32 = 32;
/// How many slots of a block's cache a bin may have if the GPU's own sums reach the target. Not swept.
pub const SUM_TEAMS: u32 = 4;

/// The items in a lane's run.
pub(super) const fn width(pass: &Profile) -> usize {
    min(afford(32, pass.loaded, MAX_WIDTH), afford(64, pass.largest, MAX_WIDTH))
}

/// The bytes that a lane loads at once. Bytes that lie off a wide load's alignment take a register each.
pub(super) const fn loaded_bytes(pass: &Profile) -> usize {
    min(if gang(pass) == 2 { 96 } else { 64 }, if pass.locks { 2 * width(pass) } else { 32 } * pass.loaded)
}

/// How many ordinary blocks' warps share one table. Large bins leave room for only one block on a multiprocessor.
pub const fn gang(pass: &Profile) -> usize {
    match pass.largest {
        _ if !pass.bins || pass.held + pass.hauled + pass.merged > 0 => 1,
        ..=32 => 3,
        ..=64 if pass.groups => 2,
        _ => 1,
    }
}

impl Limits {
    /// The shape in which about `tiles` ordinary tiles cover the work, if the pass allows it. Counts still fit 32 bits.
    pub fn stretched(&self, tile: Tile, pass: &Profile, work: usize, tiles: usize) -> Tile {
        if pass.held + pass.merged > 0 {
            return tile;
        }
        let work = work.min(self.launch_work());
        let is_long = work / tile.span >= 32 * self.processors * tile.warps;
        let gang = if is_long && self.lanes() > 1 { gang(pass) } else { 1 };
        let (warps, tiles) = (tile.warps * gang, (tiles / gang).max(self.processors));
        Tile { warps, span: work.div_ceil(tiles * warps).clamp(1, 1 << 26).next_multiple_of(tile.span), ..tile }
    }

    /// The bytes that a block may spend on its bins.
    fn bin_room(&self) -> usize {
        match self.architecture {
            Architecture::Cpu => 16 << 20,
            Architecture::Emulator => 8 << 10,
            Architecture::Sm(_) => self.block_shared_bytes,
        }
    }

    /// The tiles that run at once. More would only clear and send out more bins.
    pub fn bin_tiles(&self, bins: usize, cell_bytes: usize) -> usize {
        let bytes = bins.saturating_mul(cell_bytes);
        self.processors
            * match self.architecture {
                Architecture::Cpu => 2,
                _ if bytes / 2 > self.bin_room() => 12,
                _ => (self.processor_shared_bytes / (bytes + (1 << 10))).clamp(1, 3),
            }
    }

    /// How many of the bins a tile keeps in shared memory, and in how many replicas: a power of two up to `most`.
    /// The tile has `used` some bytes already.
    pub fn private_bins(&self, tile: Tile, used: usize, bins: usize, cell_bytes: usize, most: usize) -> (usize, usize) {
        let items = tile.warps * tile.span;
        let room = self.bin_room().min(self.block_shared_bytes.saturating_sub(used + 512));
        let private = if bins / 2 <= items.min(room / cell_bytes) { bins.min(room / cell_bytes) } else { 0 };
        let (bytes, most) = match self.architecture {
            Architecture::Cpu => (16 << 10, 4),
            _ => ((tile.warps << 13).saturating_sub(used), most),
        };
        (private, afford((bytes.min(room) / cell_bytes).min(items / 4), private, most))
    }

    /// Whether a tile that has `used` some bytes gives each thread its own replica of the bins, at `bin_bytes` for each bin.
    pub fn has_own_bins(&self, tile: Tile, used: usize, bins: usize, bin_bytes: usize) -> bool {
        // A thread clears and sends out each of its cells, so it must have at least as many items.
        let (room, items) = (self.block_shared_bytes.saturating_sub(used + 512), tile.span / self.lanes());
        self.lanes() > 1 && bins <= items.min(room / bin_bytes)
    }

    /// The slots of the cache of a tile that has `used` some bytes: an even number, and not 0. Not swept.
    pub fn cache_slots(&self, tile: Tile, used: usize, slot_bytes: usize) -> usize {
        let bytes = match self.architecture {
            Architecture::Cpu => 64 << 10,
            Architecture::Emulator => 2 << 10,
            Architecture::Sm(_) => (tile.warps << 13).saturating_sub(used).max(4 << 10),
        };
        let bytes = bytes.min(self.block_shared_bytes.saturating_sub(used + 512));
        (bytes / slot_bytes).min(tile.warps * tile.span / 4).max(2) & !1
    }

    /// The slots in device memory behind the caches of so many tiles: an even number. A few tiles, and the threads of a CPU,
    /// can wait for each other instead. Not swept.
    pub fn overflow_slots(&self, tiles: usize, cache_slots: usize, slot_bytes: usize) -> usize {
        if self.lanes() == 1 || tiles < 4 { 0 } else { (tiles * cache_slots / 4).min((3 << 20) / slot_bytes) & !1 }
    }

    /// Whether a histogram of at most so many items counts in 32 bits and widens afterwards. That pays once the counts no
    /// longer stay in the GPU's cache. Not swept.
    pub fn counts_narrowly(&self, bins: usize, items: usize) -> bool {
        let least = match self.architecture {
            Architecture::Cpu => usize::MAX,
            Architecture::Emulator => 3000,
            Architecture::Sm(_) => 1 << 22,
        };
        bins >= least && (bins..=u32::MAX as usize).contains(&items)
    }

    /// Over how many copies in device memory `tiles` tiles spread their bins, so that few wait for each other.
    pub fn bin_copies(&self, tiles: usize) -> usize {
        afford(tiles.isqrt(), 1, 32)
    }
}
