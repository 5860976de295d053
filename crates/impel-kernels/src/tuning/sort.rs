//! The shapes of the sorts, by the size of a row.

mod flat_top;
mod top;

pub use flat_top::*;
pub use top::*;

use super::{Architecture, Limits};
use core::marker::PhantomData;

/// The largest row that a sort moves. Of larger ones it sorts the indices.
pub const MAX_ROW_BYTES: usize = 32;
/// The widest key of a radix sort. Wider ones are compared.
pub const MAX_KEY_BITS: u32 = 128;
/// The most rows that a thread holds.
pub const MAX_ITEMS: usize = 64;
/// The most earlier tiles that one poll of a radix pass looks at.
pub const MAX_RADIX_WINDOW: usize = 8;
/// The largest row that has a shape for [few rows](ForFewRows). The tiles of larger ones are small anyway.
pub const MAX_FEW_ROW_BYTES: usize = 8;
/// The fewest passes that a radix sort leaves out, if any. Ordering the ties reads every key once more.
pub const LEAST_SAVED_PASSES: usize = 2;
/// The threads in a block that samples ties.
pub const SAMPLE_THREADS: usize = 256;
/// The nanoseconds before a radix pass polls again.
pub const RADIX_PAUSE: u32 = 100;
/// The shared memory for the counters of a block that counts digits.
pub const COUNTER_BYTES: usize = 64 << 10;

/// The tile of one kernel.
#[derive(Clone, Copy, Debug)]
pub struct SortShape {
    /// The rows of a thread. Odd in a merge, so that the threads' runs start in different banks.
    pub items: usize,
    /// The most warps in a block.
    pub warps: usize,
    /// How many such blocks must fit on a multiprocessor.
    pub blocks: u32,
}

const fn shape(items: usize, warps: usize, blocks: u32) -> SortShape {
    SortShape { items, warps, blocks }
}

/// The block that [ranks](crate::sort::RankRows) rows. With more of them, its searches take longer than the merges of a tile.
pub const RANKED: SortShape = shape(2, 32, 1);

/// Names a shape in a kernel's type.
pub trait Shaped: Copy + crate::sealed::Sealed {
    /// The shape.
    const SHAPE: SortShape;
}

macro_rules! table {
    ($($(#[$doc:meta])* $name:ident { $($bytes:pat => $shape:expr,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<T>(PhantomData<T>);

        crate::seal!([T] $name<T>);

        impl<T: Copy> Shaped for $name<T> {
            const SHAPE: SortShape = match size_of::<T>() {
                $($bytes => $shape,)*
            };
        }
    )*};
}

table! {
    /// The kernel that counts digits.
    ForCounting {
        0..=4 => shape(16, 16, 2),
        5..=8 => shape(8, 16, 2),
        _ => shape(2, 16, 2),
    }
    /// The sort of a tile, whose warps are a power of two.
    ForTiles {
        0..=4 => shape(33, 16, 2),
        5..=8 => shape(17, 8, 2),
        9..=16 => shape(9, 8, 3),
        _ => shape(5, 8, 2),
    }
    /// The sort of rows that one block holds. Short runs for each thread make it end soon.
    ForOneBlock {
        0..=8 => shape(11, 32, 1),
        9..=16 => shape(9, 16, 1),
        _ => shape(5, 16, 1),
    }
    /// The kernels that mark and order the ties of a radix sort.
    ForTies {
        0..=16 => shape(8, 8, 4),
        _ => shape(4, 8, 3),
    }
    /// The sort of a tile of segments, whose warps are a power of two.
    ForSegments {
        0..=4 => shape(23, 8, 4),
        5..=8 => shape(15, 8, 2),
        9..=16 => shape(7, 8, 3),
        _ => shape(5, 8, 2),
    }
    /// The sort of short segments. Its code holds a comparison for each pair of a thread's rows.
    ForShort {
        0..=4 => shape(17, 4, 8),
        5..=8 => shape(17, 4, 6),
        9..=16 => shape(9, 4, 5),
        _ => shape(5, 4, 4),
    }
    /// The same where no comparison runs user code, so that many cost little.
    ForShortKeys {
        0..=4 => shape(33, 4, 7),
        5..=8 => shape(17, 4, 6),
        9..=16 => shape(9, 4, 5),
        _ => shape(5, 4, 4),
    }
    /// A merge of two runs.
    ForMerging {
        0..=4 => shape(23, 8, 4),
        5..=8 => shape(11, 8, 4),
        9..=16 => shape(7, 8, 3),
        _ => shape(5, 8, 2),
    }
}

/// A radix pass over the columns `R` with keys `K`, with at least 8 warps. Large tiles write long runs to each bin.
#[derive(Clone, Copy)]
pub struct ForRadix<R, K>(PhantomData<(R, K)>);
crate::seal!([R, K] ForRadix<R, K>);

/// That shape, from the sizes of a row, of its widest column and of a key.
pub const fn radix(row: usize, widest: usize, key: usize) -> SortShape {
    match (row, widest, key) {
        // 2^27 pairs on an H100, in microseconds: 4634 with 48 items, 4471 with 56, 4368 with 64.
        (0..=4, ..) | (5..=8, 0..=4, 0..=4) => shape(64, 8, 2),
        (5..=8, ..) => shape(40, 8, 2),
        (9..=16, ..) => shape(24, 8, 2),
        _ => shape(8, 8, 2),
    }
}

/// A radix pass over so few rows that it takes as long as one tile does.
#[derive(Clone, Copy)]
pub struct ForFewRows;
crate::seal!(ForFewRows);

impl Shaped for ForFewRows {
    const SHAPE: SortShape = shape(16, 8, 3);
}

/// How many earlier tiles one poll of a radix pass looks at. Those of few rows all start at once, and so look far back.
pub const fn radix_window(shape: SortShape) -> usize {
    if shape.items == ForFewRows::SHAPE.items { MAX_RADIX_WINDOW } else { 2 }
}

/// Whether a key of so many bits has passes enough to leave some out.
pub const fn is_wide(key_bits: u32) -> bool {
    key_bits > 32
}

/// Whether a sort in place of so many bytes asks for room for them twice, so that an odd number of passes needs no copy.
/// Wide keys seldom take all their passes.
pub const fn third_buffer_pays(key_bits: u32, bytes: usize) -> bool {
    is_wide(key_bits) && bytes <= 2 << 30
}

/// Where a sort by keys changes its method.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    /// The most rows that one block sorts, if it can hold them.
    pub one_block: usize,
    /// The most rows that count as [few](ForFewRows).
    pub few_rows: usize,
    /// The fewest rows whose ties are sampled. That takes four more launches, whatever it finds.
    pub sampled: usize,
    /// The most repeats in a [`Sample`] at which passes are left out.
    pub repeats: usize,
}

/// A sample that has about 64 repeats if each row ties with one other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// Its blocks.
    pub blocks: usize,
    /// The most passes that might be left out, or 0 if there is no sample.
    pub most_left_out: usize,
    /// The slots of its table.
    pub slots: usize,
}

impl Thresholds {
    /// The sample of `len` rows, which are not 0.
    pub fn sample(&self, len: usize, key_bits: u32) -> Sample {
        let blocks = len.saturating_mul(2 * 64).isqrt().min(len) / SAMPLE_THREADS;
        // The other digits must take more values than there are rows.
        let most_left_out = key_bits.saturating_sub(len.ilog2() + 1) as usize / 8;
        if !is_wide(key_bits) || len < self.sampled || blocks == 0 || most_left_out < LEAST_SAVED_PASSES {
            return Sample::default();
        }
        let entries = blocks * SAMPLE_THREADS * (most_left_out + 1 - LEAST_SAVED_PASSES);
        Sample { blocks, most_left_out, slots: (2 * entries).next_power_of_two() }
    }
}

/// The rows that a thread of a radix pass stores at once.
pub const fn radix_batch(items: usize) -> usize {
    if items.is_multiple_of(16) { 16 } else { 8 }
}

impl Limits {
    /// The most warps whose shared memory fits.
    fn warps_that_fit(&self, shape: SortShape, shared_bytes: fn(usize) -> usize) -> usize {
        (1..=shape.warps).rfind(|&warps| shared_bytes(warps) <= self.block_shared_bytes).unwrap_or(1)
    }

    /// The warps in a block of a merge sort's kernel: a power of two.
    pub fn merge_warps(&self, shape: SortShape, shared_bytes: fn(usize) -> usize) -> usize {
        match self.architecture {
            Architecture::Emulator => 2,
            _ => 1 << self.warps_that_fit(shape, shared_bytes).ilog2(),
        }
    }

    /// The lanes that share each of these segments, if the sort of short ones suits them.
    pub fn short_lanes(&self, shape: SortShape, len: usize, segments: usize, longest: usize) -> Option<usize> {
        // Each segment takes about as long as the longest, whereas tiles take twice as long for each row.
        const MOST_PADDING: usize = 2;
        let lanes = longest.div_ceil(shape.items).next_power_of_two();
        (lanes <= self.lanes() && segments.saturating_mul(longest) / MOST_PADDING <= len).then_some(lanes)
    }

    /// The most segments in one launch of a kernel that gives each to a team, with so many in a `block`.
    pub fn launch_segments(&self, block: usize) -> usize {
        (if self.architecture == Architecture::Emulator { 500usize } else { 1 << 30 }).next_multiple_of(block)
    }

    /// The warps that hold rows in a radix pass over `len` of them. A block has at least a thread for each digit.
    pub fn radix_warps(&self, shape: SortShape, len: usize, shared_bytes: fn(usize) -> usize) -> usize {
        match self.architecture {
            // Tests take both whole tiles and many small ones.
            Architecture::Emulator if len.is_multiple_of(2) => 1,
            _ => {
                let threads = shape.warps * self.lanes();
                let blocks = |warps| self.resident_blocks(threads, shared_bytes(warps)).min(shape.blocks as usize);
                // The most rows on a multiprocessor, and then the most blocks, which hide each other's look-back.
                (1..=shape.warps).max_by_key(|&warps| (warps * blocks(warps), blocks(warps))).unwrap_or(1)
            }
        }
    }

    /// Where a sort by keys changes its method.
    pub fn sort_thresholds(&self) -> Thresholds {
        let one_block = usize::MAX;
        match self.architecture {
            // A clump of several tiles passes for few ties.
            Architecture::Emulator => Thresholds { one_block, few_rows: 2200, sampled: 3000, repeats: 350 },
            _ => Thresholds { one_block, few_rows: self.processors * 12_288, sampled: 1 << 23, repeats: 16 },
        }
    }

    /// Whether an `argsort` of `len` rows sorts again for the high halves of their positions.
    pub fn sorts_high_halves(&self, len: usize) -> bool {
        len as u64 > 1 << 32 || self.architecture == Architecture::Emulator && len.is_multiple_of(7)
    }

    /// The most tiles in one launch of a radix pass, which keeps a count of its rows within 30 bits.
    pub fn radix_tiles(&self) -> usize {
        if self.architecture == Architecture::Emulator { 7 } else { 1 << 15 }
    }

    /// The blocks of a kernel that strides over `tiles` tiles.
    pub fn striding_blocks(&self, tiles: usize, resident: usize) -> usize {
        tiles.clamp(1, self.processors * resident)
    }
}
