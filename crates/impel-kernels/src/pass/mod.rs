//! The one kernel behind every pipeline: a [`Feed`] pushes items into a [`Drain`].
//!
//! The work is cut into equal spans, one for each warp; the spans of a block are a tile. A warp walks its span on its
//! own, round by round. Only then do the warps meet, to learn through the look-back what came before them.

mod open;

pub use open::{LAPS, OpenPass};

use crate::{
    fault::{Fault, Status, Thread},
    feed::AtOnce,
    run::{Run, Shape, Single},
    simt::{Kernel, Machine, Waiting},
    source::Slice,
    tuning::{self, Limits, Profile, Tile},
};
use core::{marker::PhantomData, ops::Deref};

/// The part of a pipeline that makes items.
pub trait Feed: Copy + crate::sealed::Sealed {
    /// What it makes.
    type Item;
    /// Whether it makes exactly [`bound`](Self::bound) items, and tells each its position.
    const EXACT: bool;
    /// What it adds to a pass.
    const PROFILE: Profile;
    /// Whether many slots of its runs may be empty. Only speed depends on it.
    const HAS_GAPS: bool = !Self::EXACT && !Self::PROFILE.bounded;
    /// Whether it is exact and has [`read`](Self::read), which no user can tell from its absence: it runs no closure.
    const REPEATABLE: bool = false;
    /// Whether it only drops items of a repeatable feed. Those that it keeps have their index, at which `read` makes them.
    const PICKS: bool = false;
    /// Whether it is an `expand` that has a [loosened](Self::loosened) form.
    const LOOSENS: bool = false;

    /// The units of work that are shared among warps. A span of `n` units makes at most `n + SPILL` items.
    fn work(&self) -> usize;
    /// The most items that it can make.
    fn bound(&self) -> usize;

    /// The buffer whose items it makes, if it only reads one in order.
    fn as_slice(&self) -> Option<Slice<Self::Item>> {
        None
    }

    /// Where on the device the length of its source is, or null.
    fn stored_len(&self) -> *mut usize {
        core::ptr::null_mut()
    }
    /// Has the host wait for whatever part of its size is on the device. Until then `work` and `bound` are upper limits,
    /// and only an [`OpenPass`] may run it.
    fn learn<L: Lengths>(&mut self, _lengths: &mut L) -> Result<(), L::Error> {
        Ok(())
    }
    /// Its work and the length of its source, as a kernel finds them.
    ///
    /// # Safety
    /// The memory that the feed was built on is still there, and its first passes have run.
    #[inline(always)]
    unsafe fn measure<M: Machine>(&self) -> (usize, usize) {
        (self.work(), self.work())
    }

    /// The same items, for a consumer that goes by neither their order nor their positions. Without `at_once` it makes
    /// those of the rows that are stored.
    ///
    /// # Safety
    /// `input` has the bytes of the feed that its `expand` was made from.
    unsafe fn loosened(self, _input: *const u8, _at_once: Option<AtOnce>) -> impl Feed<Item = Self::Item> {
        self
    }

    /// Picks the shape of the launch, if it shares out the work in a way of its own. `work` is asked only afterwards.
    fn arrange(&mut self, _limits: &Limits, _pass: &Profile) -> Option<Tile> {
        None
    }

    /// Takes its share of the launch's memory.
    fn reserve(&mut self, layout: &mut Layout);

    /// Makes the item at `index` once more, under a guard.
    ///
    /// # Safety
    /// It is [repeatable](Self::REPEATABLE) or [picks](Self::PICKS), and has that item. The memory that it was built on is
    /// still there.
    #[inline(always)]
    unsafe fn read<M: Machine>(&self, _index: usize) -> Result<Self::Item, Fault> {
        unreachable!("only a repeatable feed is read by index")
    }

    /// Pushes the items of this warp's span into `drain`, and closes it.
    ///
    /// # Safety
    /// Every thread of the launch calls it, after `reserve`. The memory that the feed was built on is still there.
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<Self::Item>);
}

/// The host, as it waits for the size of a feed.
///
/// # Safety
/// It gives the true numbers.
pub unsafe trait Lengths {
    /// Why it cannot.
    type Error;

    /// The number at an address on the device, once the first passes have run.
    ///
    /// # Safety
    /// It is valid by then.
    unsafe fn read(&mut self, at: *mut usize) -> Result<usize, Self::Error>;
    /// The total that the first pass of `expand` reports, where its source has no stored length.
    fn expanded(&mut self) -> Result<usize, Self::Error>;
    /// The error for a fault that the host has found.
    fn error(&self, fault: Fault) -> Self::Error;
}

/// How many items a span can make beyond its units of work: segments that end there but were begun before.
pub const SPILL: usize = 4;

/// Takes one warp's items. All lanes call each method together.
pub trait Drain<T>: Sized {
    /// Whether it has [`prepend`](Self::prepend). Those that only follow a source do not. One that has it also takes
    /// rounds of any shape, with gaps anywhere, and any number of them.
    const TAKES_LATE: bool = false;
    /// Whether it counts each item that it is given, and so can look back before a late item is known.
    const COUNTS_EARLY: bool = false;

    /// Whether it runs a closure on every item that is [best spread](tuning::SPREAD_COST) over the lanes.
    #[inline(always)]
    fn is_costly<M: Machine>() -> bool {
        false
    }

    /// Whether it runs such a closure on any item.
    #[inline(always)]
    fn has_costly<M: Machine>() -> bool {
        Self::is_costly::<M>()
    }

    /// Whether the span is to be left for a later launch, on which the whole tile agrees. It then counts as empty.
    #[inline(always)]
    fn declines<M: Machine>(&mut self, _cx: &PassThread<M>) -> bool {
        false
    }

    /// Takes the next round.
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<T, S>);

    /// Takes lane 0's item, if it has one, which goes before all that came so far. Fewer than [`SPILL`] come this way.
    fn prepend<M: Machine>(&mut self, _cx: &PassThread<M>, _run: Run<T, Single>) {
        unreachable!("a stage with late items demands a drain that takes them")
    }

    /// Shares its count with the block, including one more item if `late`. A barrier follows.
    #[inline(always)]
    fn count_early<M: Machine>(&mut self, _cx: &PassThread<M>, _late: bool) {}

    /// Looks back after `count_early`. A barrier follows.
    #[inline(always)]
    fn resolve_early<M: Machine>(&mut self, _cx: &PassThread<M>) {}

    /// Finishes. Every warp of the block calls it, so it may hold barriers.
    fn close<M: Machine>(self, cx: &PassThread<M>);
}

/// The part of a pipeline that ends it: the recipe for each warp's [`Drain`].
pub trait Consumer<T>: Copy + crate::sealed::Sealed {
    /// What it adds to a pass.
    const PROFILE: Profile;
    /// Whether it overwrites the pass's input out of place. Then tiles are fenced, and a panic stops nothing, so that no
    /// item is lost.
    const IN_PLACE: bool = false;
    /// Whether its drain is asked if it [declines](Drain::declines) its span.
    const DECLINES: bool = false;

    /// Takes its share of the launch's memory.
    fn reserve(&mut self, _layout: &mut Layout) {}

    /// How many tiles it wants at most, if each has a cost of its own. It gets more where the feed holds its items.
    fn most_tiles(&self, _limits: &Limits) -> Option<usize> {
        None
    }

    /// Sets up what the block shares. Every thread calls it before the feed runs, so it may hold barriers.
    #[inline(always)]
    fn prepare<M: Machine>(&self, _cx: &PassThread<M>) {}

    /// Whether this launch may run. All threads give the same answer.
    #[inline(always)]
    fn admits<M: Machine>(&self, _cx: &PassThread<M>) -> bool {
        true
    }

    /// Makes this warp's drain.
    ///
    /// # Safety
    /// Every thread of the launch calls it, after `reserve`. The memory that it was built on is still there.
    unsafe fn open(&self) -> impl Drain<T>;
}

/// Shares out the memory of a launch.
#[derive(Debug)]
pub struct Layout {
    /// What the device has room for.
    pub limits: Limits,
    /// The shape of the launch.
    pub tile: Tile,
    /// The most items that a span makes, beside the [`SPILL`].
    pub yields: usize,
    /// The most tiles in a launch.
    pub tiles: usize,
    /// The items that a warp loads at once.
    pub haul: usize,
    /// The items in a lane's run.
    pub width: usize,
    /// The shared memory given out so far.
    pub shared_bytes: usize,
    /// The look-back state given out so far.
    pub state_bytes: usize,
    /// The look-backs given out so far.
    pub relays: usize,
    /// Which tiles wait for others.
    pub waiting: Waiting,
    /// The longest row that the pass surely holds whole. First passes need store nothing of such rows.
    pub held_row: usize,
}

/// What the threads of a launch share.
#[derive(Clone, Copy)]
pub struct Header {
    /// The first unit of work.
    pub first: usize,
    /// The units of work in a span.
    pub span: usize,
    /// Look-back state: device memory in which no word has this launch's epoch yet.
    pub states: *mut u64,
    /// Marks what this launch posts.
    pub epoch: u32,
    /// Whether it continues the launch whose epoch is one less.
    pub continues: bool,
    /// Whether it reaches the end of the work.
    pub finishes: bool,
    /// How long a tile sleeps before it first looks back, in nanoseconds.
    pub pause: u32,
    /// How long it sleeps between two polls.
    pub poll: u32,
    /// Where a fault goes.
    pub status: Status,
}

/// A thread of a pass.
pub struct PassThread<M> {
    thread: Thread<M>,
    /// What the launch shares.
    pub header: Header,
    /// Where this warp's span starts.
    pub start: usize,
    /// Where it ends. The spans past the work are empty.
    pub end: usize,
    /// Whether the span holds the last unit of work.
    pub is_last: bool,
    /// See [`Consumer::IN_PLACE`].
    pub in_place: bool,
    /// Where the tile lies in an open pass. In any other it is the block. A constant after inlining.
    place: Option<Place>,
}

/// A tile among those of its launch or lap.
#[derive(Clone, Copy)]
struct Place {
    tile: u32,
    is_last: bool,
}

impl<M> Deref for PassThread<M> {
    type Target = Thread<M>;
    #[inline(always)]
    fn deref(&self) -> &Thread<M> {
        &self.thread
    }
}

impl<M: Machine> PassThread<M> {
    /// The number of this tile in its launch or lap.
    #[inline(always)]
    pub fn tile(&self) -> u32 {
        self.place.map_or(self.m.block() as u32, |place| place.tile)
    }

    /// Whether no tile of the launch or lap comes after this one.
    #[inline(always)]
    pub fn is_last_tile(&self) -> bool {
        self.place.map_or(self.m.block() as u32 + 1 == self.m.blocks() as u32, |place| place.is_last)
    }

    /// Whether the host did not know the feed's size.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.place.is_some()
    }

    /// Whether the warp must skip the rest of its span because a lane has failed. It still closes its drain.
    #[inline(always)]
    pub fn stopped(&self) -> bool {
        !self.in_place && self.m.any_failed(self.failed())
    }

    /// Whether the warp goes on after an attempt, which then has `succeeded`.
    ///
    /// The vote alone decides where it can. A second test, of one lane's own, would look like divergence to `ptxas`.
    #[inline(always)]
    pub fn goes_on(&self, succeeded: bool) -> bool {
        if self.in_place || M::LANES == 1 { succeeded && !self.stopped() } else { !self.stopped() }
    }
}

/// The kernel.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Pass<F, C> {
    pub feed: F,
    pub consumer: C,
    pub header: Header,
}

impl<F: Feed, C: Consumer<F::Item>> Pass<F, C> {
    /// What the tuning table knows of this pass.
    pub const PROFILE: Profile = F::PROFILE.and(C::PROFILE);

    /// # Safety
    /// As for [`Kernel::run`], and `work` is the feed's.
    #[inline(always)]
    unsafe fn run_tile<M: Machine>(&self, m: M, header: Header, work: usize, place: Option<Place>) {
        let tile = place.map_or(m.block(), |place| place.tile as usize);
        let start = header.first + ((tile * m.warps() + m.warp()) * header.span).min(work - header.first);
        let end = start + header.span.min(work - start);
        // SAFETY: the host keeps the status and the pipeline's memory for the launch, and has called `reserve`.
        unsafe {
            let (thread, is_last) = (Thread::new(m, header.status), start < end && end == work);
            let mut cx = PassThread { thread, header, start, end, is_last, in_place: C::IN_PLACE, place };
            if self.consumer.admits(&cx) {
                self.consumer.prepare(&cx);
                let mut drain = self.consumer.open();
                if const { C::DECLINES } && drain.declines(&cx) {
                    cx.end = start;
                }
                self.feed.push::<M, ShapeOf<M, F, C>>(&cx, drain);
                cx.finish();
            }
        }
    }
}

struct ShapeOf<M, F, C>(PhantomData<(M, F, C)>);
crate::seal!([M, F, C] ShapeOf<M, F, C>);

impl<M: Machine, F: Feed, C: Consumer<F::Item>> Shape for ShapeOf<M, F, C> {
    type Slots<T> = M::Slots<T>;
    const WIDTH: usize = tuning::width(&Pass::<F, C>::PROFILE, M::LANES);
    const ROUNDS: usize = tuning::rounds(&Pass::<F, C>::PROFILE, M::LANES);
    const STREAMS: bool = F::PROFILE.looks_up;
    const HEAVY: bool = F::PROFILE.keyed || C::PROFILE.picks || C::PROFILE.groups && !F::PROFILE.looks_back;
    const READS_BUFFERS: bool = F::PROFILE.reads_buffers;
    const IN_ORDER: bool = C::PROFILE.looks_back;
    const CLOSES_GAPS: bool = M::LANES > 1;
}

impl<F: Feed, C: Consumer<F::Item>> Kernel for Pass<F, C> {
    const MAX_THREADS: u32 = (tuning::MAX_WARPS * tuning::bins::gang(&Self::PROFILE)) as u32 * 32;
    const MIN_BLOCKS: u32 = if tuning::bins::gang(&Self::PROFILE) > 1 { 1 } else { tuning::min_blocks(&Self::PROFILE) };

    #[inline(always)]
    unsafe fn run<M: Machine>(&self, m: M) {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.header.status.skips(m) {
                self.run_tile(m, self.header, self.feed.work(), None);
            }
        }
    }
}
