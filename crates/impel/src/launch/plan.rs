//! The part of a launcher that is the same for every pipeline: the tile, the memory, and the way through the work.

use crate::{
    Error, Result,
    backend::{Backend, driver::Grid},
    call::Call,
};
use impel_kernels::{
    pass::{Header, Layout},
    simt::Waiting,
    tuning::{self, Profile, Tile},
};

pub struct Plan {
    pub(super) layout: Layout,
    pub(super) work: usize,
    /// The tiles launched so far.
    pub done: usize,
}

/// The tile for a kernel whose lanes take one costly item at a time, if it is one.
pub(super) fn spread_tile(
    backend: &Backend,
    kernel: u64,
    profile: &Profile,
    work: usize,
    most_tiles: Option<usize>,
) -> Option<Tile> {
    let limits = &backend.limits;
    let tile = backend.spreads(kernel).then(|| limits.spread_tile(profile, work))?;
    Some(most_tiles.map_or(tile, |tiles| limits.stretched(tile, profile, work, tiles)))
}

impl Plan {
    /// `arranged` is the tile that the feed has picked, if any.
    pub(super) fn new(
        backend: &Backend,
        profile: &Profile,
        work: usize,
        arranged: Option<Tile>,
        most_tiles: Option<usize>,
    ) -> Self {
        let limits = &backend.limits;
        let (width, tile) = (tuning::width(profile, limits.lanes()), limits.tile(profile, work));
        let tile = most_tiles.map_or(tile, |tiles| limits.stretched(tile, profile, work, tiles));
        let haul = limits.lanes() * width * tuning::rounds(profile, limits.lanes());
        #[cfg(feature = "__tune")]
        let tile = if limits.lanes() > 1 { backend.overrides.apply(tile, limits.lanes() * width) } else { tile };
        let tile = arranged.unwrap_or(tile);
        let tiles = work.div_ceil(tile.warps * tile.span).clamp(1, limits.max_tiles(profile, &tile));
        let layout = Layout {
            limits: *limits,
            tile,
            yields: tile.span,
            tiles,
            haul,
            width,
            shared_bytes: 0,
            state_bytes: 0,
            relays: 0,
            waiting: Waiting::Never,
            held_row: 0,
        };
        Self { layout, work, done: 0 }
    }

    /// The units of work in a tile.
    pub fn tile_work(&self) -> usize {
        self.layout.tile.warps * self.layout.tile.span
    }

    /// The most tiles in one launch.
    pub fn max_tiles(&self) -> usize {
        self.layout.tiles
    }

    /// The tiles not yet launched. Even no work has one, which reports the total.
    pub fn remaining(&self) -> usize {
        self.work.div_ceil(self.tile_work()).max(1) - self.done
    }

    /// Gets the memory that the pass has reserved, and starts its first step.
    pub(super) fn first_header(&self, call: &mut Call, kernel: u64) -> Result<Header> {
        Error::unless_shared_room(self.layout.shared_bytes, self.layout.limits.block_shared_bytes)?;
        call.held_row = call.held_row.max(self.layout.held_row);
        let (states, status) = (call.prepare(kernel, self.layout.state_bytes)?, call.next_step());
        let Tile { span, pause, poll, .. } = self.layout.tile;
        Ok(Header { first: 0, span, states, epoch: 0, continues: false, finishes: false, pause, poll, status })
    }

    /// Moves on by at most `tiles`.
    pub(super) fn advance(&mut self, call: &mut Call, header: &mut Header, tiles: usize) -> Grid {
        let blocks = tiles.min(self.max_tiles()).min(self.remaining());
        (header.first, header.continues) = (self.done * self.tile_work(), self.done > 0);
        self.done += blocks;
        (header.epoch, header.finishes) = (call.next_epochs(1), self.remaining() == 0);
        self.grid(blocks)
    }

    pub(super) fn grid(&self, blocks: usize) -> Grid {
        Grid {
            blocks,
            threads: self.layout.tile.warps * self.layout.limits.lanes(),
            shared_bytes: self.layout.shared_bytes,
        }
    }
}
