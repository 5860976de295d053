//! The numbers for grouping by unsorted keys.

use super::{Architecture, Limits, MAX_WARPS, afford};

/// The slots of a block's table for each key that it can hold. A warp searches for as long as its slowest lane.
pub const SLOTS_PER_KEY: u32 = 4;

/// One in so many keys of a table has a total for each lane.
pub const KEYS_PER_POPULAR: usize = 128;

/// The fewest lanes of a warp that use totals of their own. Fewer share the way of the others, and seldom meet anyone there.
pub const OWN_LANES: u32 = 4;

/// The least items of a tile for each key of its table. A larger table takes too long to clear, and crowds out other tiles.
pub const ITEMS_PER_KEY: usize = 16;

/// The entries of a page, which a warp loads at once.
pub const fn page_entries(entry_bytes: usize) -> usize {
    32 * afford(64, entry_bytes, 4)
}

/// The bytes that the cache reads and writes at once.
const SECTOR: usize = 32;
/// The most bytes of a tray.
pub const MOST_TRAY_BYTES: usize = 3 * SECTOR;
/// How often an entry tries for a tray before it goes alone.
pub const TRAY_TRIES: u32 = 2;

/// The fewest entries that fill whole sectors, or 1 if they are too many bytes for a tray.
pub const fn tray_entries(entry_bytes: usize) -> usize {
    let entries = SECTOR >> (entry_bytes | SECTOR).trailing_zeros();
    if entries * entry_bytes <= MOST_TRAY_BYTES { entries } else { 1 }
}

/// Whether so many partitions gain by so many trays. A few fill their sectors soon enough without.
#[inline(always)]
pub const fn wants_trays(partitions: u32, trays: u32) -> bool {
    partitions > trays / 64
}

/// The entries that a partition should get, so that they nearly always fit a table even if all their keys differ.
pub const fn partition_entries(table_keys: usize) -> usize {
    table_keys / 8 * 7
}

/// How many such partitions a block takes, where the round that has made them has `joined` so many entries into its `groups`.
/// Its tables took the keys that came first, which have about one entry more than the others.
pub fn partitions_of_a_block(joined: usize, groups: usize) -> usize {
    ((joined + groups / 4) / groups.max(1)).clamp(2, 5) - 1
}

/// The warps of a block that finishes a partition. Its table leaves no room for a second block.
pub const fn finishing_warps(entry_bytes: usize) -> usize {
    if entry_bytes <= 32 { 3 * MAX_WARPS } else { MAX_WARPS }
}

impl Limits {
    /// The most keys in a block's table, if its shared memory has room for them.
    pub fn table_keys(&self) -> usize {
        match self.architecture {
            Architecture::Cpu => 16 << 10,
            Architecture::Emulator => 256,
            Architecture::Sm(_) => 8 << 10,
        }
    }

    /// The words of the directory for a map of so many keys. More words spare lookups a second entry, and fewer fit a nearer
    /// cache: half of a multiprocessor's own, or the half of the common one that lies on its side.
    pub fn directory_words(&self, keys: usize) -> usize {
        let caches =
            [self.processor_shared_bytes / 2, self.cache_bytes / 2].map(|bytes| bytes / 8 * 7 / size_of::<u64>());
        let fitting = caches.into_iter().find(|&words| self.lanes() > 1 && keys / 7 <= words);
        1 + fitting.map_or(keys / 4, |words| words.min(keys / 2))
    }

    /// The keys for which each thread of a tile has a total of its own, where the tile has `used` some bytes and makes so many
    /// `items`. They get about half of the room, and a thread has some items for each, since it hands each on in the end.
    pub fn own_keys(&self, used: usize, threads: usize, value_bytes: usize, items: usize) -> usize {
        let room = self.block_shared_bytes.saturating_sub(used) / 32 * 17;
        let most = match self.architecture {
            Architecture::Cpu => 0,
            Architecture::Emulator => 3,
            Architecture::Sm(_) => (items / threads / 8).min(16),
        };
        room.checked_div(threads * value_bytes).unwrap_or(0).min(most)
    }

    /// The most partitions that a block spills into. The cache must hold the line that each is filling, for all blocks.
    /// The blocks that finish them come in whole waves.
    pub fn most_partitions(&self) -> usize {
        match self.architecture {
            Architecture::Cpu => 128,
            Architecture::Emulator => 4,
            Architecture::Sm(_) => (512 / self.processors * self.processors).max(self.processors.min(512)),
        }
    }

    /// The trays of a block that has `used` some bytes, for at most so many partitions. They get at most a quarter of the room.
    pub fn trays(&self, used: usize, partitions: usize, entry_bytes: usize) -> usize {
        let trays = match self.architecture {
            Architecture::Cpu => 0,
            Architecture::Emulator => 8,
            Architecture::Sm(_) => 1024,
        };
        let (entries, room) = (tray_entries(entry_bytes), self.block_shared_bytes.saturating_sub(used) / 4);
        let fits = |&trays: &usize| {
            entries > 1 && wants_trays(partitions as u32, trays as u32) && trays * entries * entry_bytes <= room
        };
        [trays, trays / 2].into_iter().find(fits).unwrap_or(0)
    }

    /// The partitions of a pass over so many entries. One block finishes a few sooner than their pages are sorted.
    pub fn first_partitions(&self, entries: usize) -> usize {
        if entries <= 2 * self.table_keys() { 1 } else { self.most_partitions() }
    }

    /// The units of a pass's work that are grouped at once. A longer pass goes in equal chunks, and is grouped again.
    pub fn grouping_chunk(&self, work: usize, entry_bytes: usize) -> usize {
        let bytes: usize = match self.architecture {
            Architecture::Cpu => 1 << 30,
            Architecture::Emulator => 256 << 10,
            Architecture::Sm(_) => 4 << 30,
        };
        // Smaller entries would take more pages than a block can name.
        let (most, launched) = ((bytes / entry_bytes.max(16)).max(1), work.clamp(1, self.launch_work()));
        if work > launched && most > launched { most } else { launched.div_ceil(launched.div_ceil(most)) }
    }

    /// The tiles of a pass that groups `work` units in chunks of about `chunk`. Each chunk fills the device once.
    pub fn grouping_tiles(&self, work: usize, chunk: usize, gang: usize) -> usize {
        let chunks = work.min(self.launch_work()).div_ceil(chunk);
        self.processors * if chunks > 1 { chunks * gang } else { 1 }
    }

    /// The threads of a block that finishes a partition.
    pub fn finishing_threads(&self, entry_bytes: usize) -> usize {
        match self.architecture {
            Architecture::Cpu => 1,
            Architecture::Emulator => 2 * self.lanes(),
            Architecture::Sm(_) => finishing_warps(entry_bytes) * self.lanes(),
        }
    }
}
