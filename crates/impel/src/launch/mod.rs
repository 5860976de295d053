//! Runs a feed into a consumer: picks the tile, lays out the memory, and launches.

mod binding;
pub mod bins;
pub mod collect;
pub mod fold;
#[cfg(feature = "__tune")]
mod overrides;

pub use binding::Binding;
#[cfg(feature = "__tune")]
pub use overrides::Overrides;

use crate::{
    Error, Result,
    backend::{Backend, Session, driver::Grid},
};
use impel_kernels::{
    drain::{Pack, Write},
    pass::{Consumer, Feed, Header, Layout, Pass},
    simt::Waiting,
    sink::{Discard, Sink},
    tuning::{self, Profile, Tile},
};

/// A pass on its way through the work, in one launch or several.
///
/// A feed or a consumer holds bare addresses. Those that reach this module come from a [`Binding`] of the same back
/// end, whose buffers are borrowed for the whole call: that is what makes launching them safe.
pub struct Launcher<'s, 'b, F, C> {
    pub session: &'s mut Session<'b>,
    pub pass: Pass<F, C>,
    pub plan: Plan,
    #[cfg(feature = "tracing")]
    _span: tracing::span::EnteredSpan,
}

/// The part of a launcher that is the same for every pipeline.
pub struct Plan {
    layout: Layout,
    work: usize,
    tile: Tile,
    /// The tiles launched so far.
    pub done: usize,
}

impl Plan {
    fn new(backend: &Backend, profile: &Profile, work: usize, most_tiles: Option<usize>) -> Self {
        let limits = &backend.limits;
        let (width, tile) = (tuning::width(profile, limits.lanes()), limits.tile(profile, work));
        let tile = most_tiles.map_or(tile, |tiles| limits.stretched(tile, profile, work, tiles));
        let batch = limits.lanes() * width * tuning::rounds(profile, limits.lanes());
        #[cfg(feature = "__tune")]
        let tile = if limits.lanes() > 1 { backend.overrides.apply(tile, limits.lanes() * width) } else { tile };
        let tiles = work.div_ceil(tile.warps * tile.span).clamp(1, limits.max_tiles(profile));
        let layout = Layout {
            limits: *limits,
            warps: tile.warps,
            span: tile.span,
            yields: tile.span,
            tiles,
            batch,
            width,
            shared_bytes: 0,
            state_bytes: 0,
            relays: 0,
            waiting: Waiting::Never,
        };
        Self { layout, work, tile, done: 0 }
    }

    /// The units of work in a tile.
    pub fn tile_work(&self) -> usize {
        self.layout.warps * self.layout.span
    }

    /// The most tiles in one launch.
    pub fn max_tiles(&self) -> usize {
        self.layout.tiles
    }

    /// The tiles not yet launched. Even no work has one, which reports the total.
    pub fn remaining(&self) -> usize {
        self.work.div_ceil(self.tile_work()).max(1) - self.done
    }

    fn first_header(&self, session: &mut Session<'_>) -> Result<Header> {
        let (needed, most) = (self.layout.shared_bytes, session.backend.limits.block_shared_bytes);
        if needed > most {
            return Err(Error::invalid(format!(
                "the items are too large: one warp of them takes {needed} bytes of shared memory, and the GPU has {most}"
            )));
        }
        let (states, status) = session.prepare(self.layout.state_bytes)?;
        let Tile { span, pause, poll, .. } = self.tile;
        Ok(Header { first: 0, span, states, epoch: 0, continues: false, finishes: false, pause, poll, status })
    }

    /// Moves on by at most `tiles`.
    fn advance(&mut self, session: &mut Session<'_>, header: &mut Header, tiles: usize) -> Grid {
        let blocks = tiles.min(self.max_tiles()).min(self.remaining());
        (header.first, header.continues) = (self.done * self.tile_work(), self.done > 0);
        self.done += blocks;
        (header.epoch, header.finishes) = (session.next_epoch(), self.remaining() == 0);
        let threads = self.layout.warps * session.backend.limits.lanes();
        Grid { blocks, threads, shared_bytes: self.layout.shared_bytes }
    }
}

impl<'s, 'b, F: Feed, C: Consumer<F::Item>> Launcher<'s, 'b, F, C> {
    pub fn new(session: &'s mut Session<'b>, mut feed: F, mut consumer: C) -> Result<Self> {
        let most_tiles = consumer.most_tiles(&session.backend.limits);
        let mut plan = Plan::new(session.backend, &Pass::<F, C>::PROFILE, feed.work(), most_tiles);
        feed.reserve(&mut plan.layout);
        consumer.reserve(&mut plan.layout);
        let header = plan.first_header(session)?;
        Ok(Self {
            #[cfg(feature = "tracing")]
            _span: tracing::info_span!("pass", kernel = std::any::type_name::<Pass<F, C>>(), size = plan.work)
                .entered(),
            session,
            pass: Pass { feed, consumer, header },
            plan,
        })
    }

    /// Launches the next tiles, at most so many. Unless they are the last, they must be whole groups.
    pub fn launch(&mut self, tiles: usize) -> Result<()> {
        let grid = self.plan.advance(self.session, &mut self.pass.header, tiles);
        // SAFETY: the grid and the header match the layout that the pass reserved, and its memory is bound.
        unsafe { self.session.launch(&self.pass, grid, self.plan.layout.waiting) }
    }

    /// Launches all the rest.
    pub fn launch_all(&mut self) -> Result<()> {
        while self.plan.remaining() > 0 {
            self.launch(usize::MAX)?;
        }
        Ok(())
    }
}

/// Runs a pass that reports nothing but its faults.
pub fn run<F: Feed>(session: &mut Session<'_>, feed: F, consumer: impl Consumer<F::Item>) -> Result<()> {
    Launcher::new(session, feed, consumer)?.launch_all()?;
    session.check()
}

/// Runs a pass for what its steps do.
pub fn drain(session: &mut Session<'_>, feed: impl Feed) -> Result<()> {
    run(session, feed, Write(Discard))
}

/// Runs a pass that reports to the session's count slot, and returns the count.
pub fn count<F: Feed>(session: &mut Session<'_>, feed: F, consumer: impl Consumer<F::Item>) -> Result<usize> {
    Launcher::new(session, feed, consumer)?.launch_all()?;
    // SAFETY: only counts are reported there.
    Ok(unsafe { session.receive::<usize>(session.count_slot()) }?.unwrap_or(0))
}

/// Stores the items side by side, and returns their number.
pub fn write<T: Copy, F: Feed<Item = T>>(session: &mut Session<'_>, feed: F, sink: impl Sink<T>) -> Result<usize> {
    if const { F::EXACT } {
        Error::unless_room(sink.room(), feed.bound())?;
        run(session, feed, Write(sink))?;
        Ok(feed.bound())
    } else {
        let items = count(session, feed, Pack::<T, _>::new(sink, session.count_slot()))?;
        Error::unless_room(sink.room(), items)?;
        Ok(items)
    }
}
