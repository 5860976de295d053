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
/// How many earlier tiles one poll of a radix pass looks at.
pub const RADIX_WINDOW: usize = 2;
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

    /// The most tiles in one launch of a radix pass, which keeps a count of its rows within 30 bits.
    pub fn radix_tiles(&self) -> usize {
        if self.architecture == Architecture::Emulator { 7 } else { 1 << 15 }
    }

    /// The blocks of a kernel that strides over `tiles` tiles.
    pub fn striding_blocks(&self, tiles: usize, resident: usize) -> usize {
        tiles.clamp(1, self.processors * resident)
    }
}
