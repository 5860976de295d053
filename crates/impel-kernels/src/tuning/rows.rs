//! The shapes of work on whole rows.

use super::{Architecture, GROUP, Limits, MAX_WARPS, Profile, Tile, afford, check_alignment, min, width};
use crate::divisor::Divisor;

/// A pass that holds rows holds any that is no longer than this, whatever the device and the consumer.
pub const ALWAYS_HELD: usize = 16;

/// The largest item with which even rows are reduced in strips.
pub const LARGEST_REDUCED: usize = 128;

/// The most items of a lane, which has a bit for each.
const LONGEST_STRETCH: usize = u32::BITS as usize;

/// The most items of a strip.
pub const LONGEST_STRIP: usize = 32 * LONGEST_STRETCH;

/// The larger of two sizes.
pub const fn larger(a: usize, b: usize) -> usize {
    super::max(a, b)
}

/// The bytes that an item takes in a strip.
pub const fn slot<T>() -> usize {
    check_alignment::<T>();
    match larger(size_of::<T>(), align_of::<T>()) {
        size @ ..128 => size.next_power_of_two(),
        size => size.next_multiple_of(128),
    }
}

/// The items of a lane.
pub const fn stretch(slot: usize, total: usize) -> usize {
    min(afford(128, slot, LONGEST_STRETCH), afford(1024, total, LONGEST_STRETCH))
}

/// The widest rows that are reduced by one lane each. A strip of 32 times so many, or a multiple, is mostly full.
pub const fn narrow(stretch: usize) -> usize {
    stretch.div_ceil(2)
}

/// The bytes between two lanes' items, which keep the alignment of slots and of wide accesses.
pub const fn gap(slot: usize) -> usize {
    larger(16, min(slot, 128))
}

/// The items of a run as a strip is loaded.
pub const fn loaded_width(source: &Profile, stretch: usize) -> usize {
    min(stretch, if source.widest == 0 && !source.striped { 4 } else { width(source, 32) })
}

/// The rounds that are loaded at once.
pub const fn loaded_rounds(source: &Profile, stretch: usize) -> usize {
    let width = loaded_width(source, stretch);
    if source.loaded == 0 { 1 } else { afford(128, width * source.loaded, min(stretch / width, 8)) }
}

/// The items that a lane takes from its stretch at once. Each is a copy of the closures' code.
pub const fn walked_width(slot: usize, stretch: usize) -> usize {
    afford(32, slot, min(stretch, 8))
}

/// What a pass over rows asks for.
pub struct Needs {
    /// The items.
    pub len: usize,
    /// The length of the rows, if they are even.
    pub width: Option<usize>,
    /// The items of a lane.
    pub stretch: usize,
    /// The bytes of each.
    pub slot: usize,
    /// The shared memory of a warp's strip.
    pub room: usize,
}

/// How whole rows are shared among tiles. It has no padding, which would differ between equal launches.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// The items from one cluster to the next.
    pub period: usize,
    /// How far a boundary moves back to find a head, and so the longest row that is surely held whole. Even rows that are
    /// held need no such move.
    pub reach: usize,
    /// The tiles of a cluster: a power of two, at most a group. More than one share a single row.
    pub cluster: usize,
    /// Not 0 if a row can lie in several warps.
    pub splits_rows: usize,
    /// The units of work in a cluster, one for each slot of its strips.
    pub period_work: Divisor,
    /// Those of the pass.
    pub work: usize,
}

impl Tiling {
    /// For a pass with a unit of work for each item.
    pub fn unarranged(len: usize) -> Self {
        Self { period: 0, reach: 0, cluster: 1, splits_rows: 0, period_work: Divisor::new(1), work: len }
    }
}

/// The most shared memory that a warp's consumer gets, if fewer items can keep it there.
const CONSUMER_BYTES: usize = 8 << 10;

impl Limits {
    /// The most warps that take `bytes` of shared memory each, and leave room for other blocks.
    fn row_warps(&self, bytes: usize) -> usize {
        let most = if self.architecture == Architecture::Emulator { 2 } else { MAX_WARPS };
        (self.processor_shared_bytes / 8 * 7 / 3 / bytes).clamp(1, most)
    }

    /// The tiles of a cluster wait for each other, so all must run at once. A quarter of the GPU leaves room for other work.
    fn most_cluster(&self) -> usize {
        afford(self.processors, if self.architecture == Architecture::Emulator { 1 } else { 4 }, GROUP)
    }

    /// The shape of a pass that holds whole rows.
    pub fn held_tile(&self, pass: &Profile, needs: &Needs) -> (Tile, Tiling) {
        let (tile, period, reach, cluster) =
            if self.lanes() == 1 { held_alone(needs) } else { self.held_in_strips(pass, needs) };
        let period_work = cluster * tile.warps * tile.span;
        let tiling = Tiling {
            period,
            reach,
            cluster,
            splits_rows: needs.width.map_or(1, |width| tile.span % width),
            period_work: Divisor::new(period_work),
            work: needs.len.div_ceil(period).saturating_mul(period_work),
        };
        (tile, tiling)
    }

    /// The tile, the period, the reach and the cluster.
    fn held_in_strips(&self, pass: &Profile, needs: &Needs) -> (Tile, usize, usize, usize) {
        let (stretch, least) = (needs.stretch, (32 * width(pass, 32)).max(4 * needs.stretch));
        let span = afford(CONSUMER_BYTES, pass.held, 32 * stretch).max(least);
        let most = self.row_warps(needs.room + span * pass.held);
        let tile = |warps| Tile { warps, span, pause: 0, poll: 100 };
        // Strips start on whole stretches, so some slots may come before a tile's first item.
        let slots =
            |items: usize| if items.is_multiple_of(stretch) { items } else { items.saturating_add(stretch - 1) };
        let Some(width) = needs.width else {
            let reach = afford(most * span, 3, usize::MAX);
            return (tile(most), most * span - reach - stretch, reach, 1);
        };
        // Warps that share nothing make way sooner in blocks of their own. Smaller multiprocessors hold too few such blocks.
        let shares_nothing = span.is_multiple_of(width) && pass.held == 0 && !pass.folds && !pass.bins;
        if shares_nothing && self.processor_threads >= 2048 {
            return (tile(1), span, width, 1);
        }
        if slots(width) <= most * span {
            let period = |warps: usize| {
                (1..=warps * span / width).rev().map(|rows| rows * width).find(|&items| slots(items) <= warps * span)
            };
            // The fewest warps that leave about the fewest slots empty.
            let filled = |&warps: &usize| 32 * period(warps).unwrap_or(0) / (warps * span);
            let warps = (most.div_ceil(2)..=most).rev().max_by_key(filled).unwrap_or(most);
            return (tile(warps), period(warps).unwrap_or(width), width, 1);
        }
        let cluster = slots(width).div_ceil(most * span).next_power_of_two();
        if cluster <= self.most_cluster() {
            (tile(slots(width).div_ceil(cluster * span)), width, width, cluster)
        } else {
            (tile(most), most * span, 0, 1)
        }
    }

    /// The tile by which bins choose their table. A CPU's goes by its items, since a span of rows `yields` few for its work.
    pub fn yielding(&self, tile: Tile, yields: usize) -> Tile {
        if self.lanes() == 1 { Tile { span: yields, ..tile } } else { tile }
    }

    /// The shape of a pass that reduces rows. If its spans have whole ones, also the items of a strip, and otherwise 0.
    pub fn reducing_tile(&self, pass: &Profile, needs: &Needs) -> (Tile, usize) {
        if self.lanes() == 1 {
            let tile = self.tile(pass, needs.len);
            let whole = needs
                .width
                .filter(|&width| width <= tile.span || pass.held == 0 && width <= (needs.len / 64).min(1 << 20));
            return whole.map_or((tile, 0), |width| {
                let span = (tile.span / width).max(1) * width;
                (Tile { span, ..tile }, span)
            });
        }
        let (strip, width) = (32 * needs.stretch, needs.width.unwrap_or(1));
        let strips = match self.architecture {
            Architecture::Emulator => 1 + needs.len % 2,
            // Large totals take longer to look back. A small input is spread over the whole GPU.
            _ => afford(if pass.largest > 8 { 32 << 10 } else { 16 << 10 }, strip * pass.loaded.max(needs.slot), 8)
                .min(needs.len / (self.resident_warps() * strip))
                .max(1),
        };
        let affordable = (CONSUMER_BYTES / pass.held.max(1)).max(1).saturating_mul(width);
        let span = afford(affordable, needs.stretch, 32 * strips) * needs.stretch;
        let (span, period) = if needs.width.is_some_and(|width| width <= narrow(needs.stretch)) {
            let period = (span.min(strip) / (32 * width)).max(1) * 32 * width;
            ((span / strip).max(1) * period, period)
        } else {
            (span, 0)
        };
        let warps = self.row_warps(needs.room + span.div_ceil(width) * pass.held);
        (Tile { warps, span, pause: 0, poll: 100 }, period)
    }
}

/// A CPU's thread holds a row while that stays in its cache.
fn held_alone(needs: &Needs) -> (Tile, usize, usize, usize) {
    let (items, longest) = ((needs.len / 64).clamp(64, 1 << 15), afford(4 << 20, needs.slot, 1 << 20).max(ALWAYS_HELD));
    let tile = |span| Tile { warps: 1, span, pause: 0, poll: 0 };
    match needs.width {
        Some(width) if width <= longest => {
            (tile(items.next_multiple_of(width)), items.next_multiple_of(width), width, 1)
        }
        Some(_) => (tile(items), items, 0, 1),
        None => {
            let reach = longest.min(4 * items.next_power_of_two());
            (tile(items + reach), items, reach, 1)
        }
    }
}

/// The most items of a segment that a CPU's span leaves to the next, which then need not wait for their total.
pub const fn handed_over(span: usize) -> usize {
    span / 4
}

/// The values of a held row that a CPU joins at once. Two rounds of pairs leave four, which fill a vector of `f32`s.
pub const JOINED: usize = 16;
