//! `expand` for a consumer that goes by neither order nor position, which mostly needs no first pass.
//!
//! A *team* of warps measures a window of rows, and shares out its outputs at once. A window with too many for that is *put
//! off*: its rows are stored, and the host is told. It then scans their lengths, and launches the same kernel again to
//! spread their outputs over the whole GPU.

use super::expand::{Cursor, Expand, walk_window};
use crate::{
    index::Integer,
    lookback::{Carry, slot},
    memory::{self, Region},
    pass::{Drain, Feed, Layout, Lengths, PassThread},
    run::{Run, Shape, Single},
    simt::{Gpu, Machine},
    tuning::{EXPANDED_WIDTH, Limits, Profile, Tile, expand::Teams},
    unroll,
    warp::{self, From},
};
use core::ops::Range;

/// The largest row that a team keeps in shared memory.
pub(super) const MOST_ROW_BYTES: usize = 64;

/// Makes a launch measure the rows itself. Where the ends of the rows would be, it leaves the lengths of those that it has
/// put off, and 0 for the others.
#[derive(Clone, Copy)]
pub struct AtOnce {
    teams: Teams,
    report: *mut u64,
}

impl AtOnce {
    /// The epoch of its post to the host, in whichever launch that is made.
    pub const EPOCH: u32 = 1;

    /// # Safety
    /// The device is a GPU. `report` is a slot of its mailbox, which gets a `()` if any window is put off.
    pub unsafe fn new(teams: Teams, report: *mut u64) -> Self {
        assert!(Gpu::LANES.is_multiple_of(teams.size as usize) && teams.warps.is_multiple_of(teams.size));
        Self { teams, report }
    }
}

/// The outputs of an [`Expand`], in any order.
#[derive(Clone, Copy)]
pub(super) struct Loose<F, T, I> {
    stored: Expand<F, T, I>,
    /// Its report is null in a launch for stored rows.
    at_once: AtOnce,
    /// The tile's rows, each with the start of its range.
    rows: Region<(T, I)>,
    lengths: Region<u32>,
    /// Where in the look-back's state the warps draw lots for telling the host.
    lot: usize,
}
crate::seal!([F, T, I] Loose<F, T, I>);

impl<F, T, I> Loose<F, T, I> {
    pub fn new(stored: Expand<F, T, I>, at_once: Option<AtOnce>) -> Self {
        let at_once = at_once.unwrap_or(AtOnce { teams: Teams::default(), report: core::ptr::null_mut() });
        Self { stored, at_once, rows: Region::UNPLACED, lengths: Region::UNPLACED, lot: 0 }
    }

    #[inline(always)]
    fn is_at_once(&self) -> bool {
        !self.at_once.report.is_null()
    }
}

impl<F: Feed<Item = (T, Range<I>)>, T: Copy, I: Integer> Feed for Loose<F, T, I> {
    type Item = (T, I);
    const EXACT: bool = true;
    const PROFILE: Profile = Expand::<F, T, I>::PROFILE;

    #[inline(always)]
    fn work(&self) -> usize {
        if self.is_at_once() { self.stored.rows.len } else { self.stored.work() }
    }

    fn bound(&self) -> usize {
        self.stored.bound()
    }

    fn learn<L: Lengths>(&mut self, lengths: &mut L) -> Result<(), L::Error> {
        if self.is_at_once() { Ok(()) } else { self.stored.learn(lengths) }
    }

    fn arrange(&mut self, _: &Limits, _: &Profile) -> Option<Tile> {
        let Teams { warps, size, .. } = self.at_once.teams;
        self.is_at_once().then(|| Tile { warps: warps as usize, span: Gpu::LANES / size as usize, pause: 0, poll: 0 })
    }

    fn reserve(&mut self, layout: &mut Layout) {
        if self.is_at_once() {
            self.stored.input.reserve(layout);
            let rows = layout.tile.warps * layout.tile.span;
            self.rows = Region::place(&mut layout.shared_bytes, 1, rows);
            self.lengths = Region::place(&mut layout.shared_bytes, 1, rows);
            self.lot = layout.state_bytes.next_multiple_of(slot::bytes::<()>());
            layout.state_bytes = self.lot + slot::bytes::<()>();
        }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<(T, I)>) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { M::LANES == 1 } { self.stored.push::<M, S>(cx, drain) } else { self.walk::<M, S, _>(cx, drain) }
        }
    }
}

impl<F: Feed<Item = (T, Range<I>)>, T: Copy, I: Integer> Loose<F, T, I> {
    /// Both kinds of launch share one loop, so that the kernel has the drain's closures no more often than an [`Expand`].
    ///
    /// # Safety
    /// As for [`Feed::push`].
    #[inline(always)]
    unsafe fn walk<M: Machine, S: Shape, D: Drain<(T, I)>>(&self, cx: &PassThread<M>, mut drain: D) {
        let (m, stored, at_once) = (cx.m, &self.stored, self.is_at_once());
        // SAFETY: the caller's promise. The loop tests the window, and only rows with an output are asked for.
        unsafe {
            let (mut at, held) =
                if at_once { self.share_out(cx, D::has_costly::<M>()) } else { (stored.find_span(cx), 0..0) };
            let row = |at: &Cursor, place: u32| {
                if !at_once {
                    return stored.row::<M>(at, place);
                }
                let (item, start) = memory::read::<M, _>(self.rows.of_warp(m, 0).add(at.window + place as usize));
                (item, start.advance((warp::shuffle(m, held.start, From::Lane(place)) as usize).wrapping_neg()))
            };
            while m.agreed(at.next < at.limit && at.window < stored.rows.len) && !cx.stopped() {
                let end = if at_once { held.end.min(at.limit) } else { stored.end_in_window(m, &at) };
                walk_window::<M, S, T, I>(cx, &mut at, end, at_once || !M::NAMES_ITEMS, row, &mut drain);
                at.leave_window::<M>();
            }
        }
        drain.close(cx);
    }

    /// Measures the rows of the span. Returns this warp's share of its team's window, whose rows count from the tile's
    /// first, and the positions of this lane's row there.
    ///
    /// # Safety
    /// As for [`Feed::push`], in a launch that goes at once.
    #[inline(always)]
    unsafe fn share_out<M: Machine>(&self, cx: &PassThread<M>, is_costly: bool) -> (Cursor, Range<u32>) {
        let (m, lane, round, span) = (cx.m, cx.m.lane() as u32, M::LANES as u32, cx.header.span as u32);
        let Teams { size, share, .. } = self.at_once.teams;
        let most = size * if is_costly { round * EXPANDED_WIDTH as u32 } else { share };
        let (rows, lengths, first) = (self.rows.of_warp(m, 0), self.lengths.of_warp(m, 0), m.warp() as u32 * span);
        let window = (first - first % round) as usize;

        let mut row = None;
        // SAFETY: the caller's promise.
        unsafe { self.stored.input.push::<M, Single>(cx, Keep(&mut row)) };
        let length = row.as_ref().map_or(0, |(_, range)| range.start.steps_to(range.end));
        // SAFETY: there is a slot for each row of the tile, which one lane fills before the barrier. Windows are whole.
        let own = unsafe {
            if lane < span {
                memory::write::<M, _>(lengths.add((first + lane) as usize), length.min(most as usize + 1) as u32);
            }
            if let Some((item, range)) = &row {
                memory::write::<M, _>(rows.add((first + lane) as usize), (*item, range.start));
            }
            m.sync_block();
            memory::read::<M, u32>(lengths.add(window + m.lane()))
        };
        let mut end = own;
        unroll!(M, step < M::LANES.ilog2() as usize, {
            end += warp::shuffle(m, end, From::Below(1 << step)) * u32::from(lane >= 1 << step);
        });
        let total = warp::shuffle(m, end, From::Lane(round - 1));

        let (is_put_off, index) = (m.agreed(total > most), cx.start + m.lane());
        // SAFETY: there is room for each row of the input, and this one is this lane's. The slots are the launch's.
        unsafe {
            if index < cx.end {
                memory::write::<M, _>(self.stored.ends.at::<M>(index), if is_put_off { length } else { 0 });
            }
            if is_put_off {
                if let Some((item, range)) = row {
                    memory::write::<M, _>(self.stored.rows.at::<M>(index), (item, range.end));
                }
                if lane == 0 && slot::is_first(M::global(cx.header.states).byte_add(self.lot), cx.header.epoch) {
                    slot::post::<M, ()>(M::global(self.at_once.report), AtOnce::EPOCH, Carry::open(Some(())), true);
                }
            }
        }
        let share = if is_put_off { 0 } else { (total * span).div_ceil(round * round) * round };
        let next = (m.warp() as u32 & (size - 1)) * share;
        (Cursor { window, origin: 0, next, limit: total.min(next + share) }, end - own..end)
    }
}

/// Takes this lane's item of a span of at most one round.
struct Keep<'a, T>(&'a mut Option<T>);

impl<T> Drain<T> for Keep<'_, T> {
    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, _: &PassThread<M>, mut run: Run<T, S>) {
        *self.0 = run.take(0);
    }

    #[inline(always)]
    fn close<M: Machine>(self, _: &PassThread<M>) {}
}
