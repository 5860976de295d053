//! A tile of a merge on a GPU.
//!
//! The block finds the tile's two cuts and brings the items between them into shared memory. There each thread finds its
//! own cut and walks on, keeping what it yields in registers. Then the same memory turns those items into rounds.

use super::{
    Merge, Rule,
    path::{Cut, Path},
};
use crate::{
    feed::linear::Haul,
    func::Func,
    memory::{self, Region, Wide},
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::Source,
    tuning::MAX_WIDTH,
    tuning::{self, merge::WALK_BYTES},
    unroll, warp,
};
use core::{cmp::Ordering, hint::select_unpredictable, marker::PhantomData, mem::MaybeUninit, ops::Range};

/// The shared memory of a tile.
#[derive(Clone, Copy)]
pub struct Room<T> {
    /// Where the tile starts and ends, unless the search failed.
    cuts: Region<Option<Cut<usize>>>,
    /// For each warp, whether it failed to load its items.
    failures: Region<bool>,
    items: Region<T>,
}

impl<T> Room<T> {
    pub const UNPLACED: Self = Self { cuts: Region::UNPLACED, failures: Region::UNPLACED, items: Region::UNPLACED };

    pub fn place(layout: &mut Layout) -> Self {
        assert!(layout.tile.span <= tuning::merge::span(size_of::<T>()), "a merge's span is too long");
        let (used, warps) = (&mut layout.shared_bytes, layout.tile.warps);
        Self {
            cuts: Region::place(used, 1, 2),
            failures: Region::place(used, 1, warps),
            items: Region::place(used, 1, tuning::merge::slots(size_of::<T>(), warps)),
        }
    }
}

/// How a warp reads a haul of the source `I`.
struct Loading<I>(PhantomData<I>);

crate::seal!([I] Loading<I>);

impl<I: Source> Shape for Loading<I> {
    type Slots<T> = [T; MAX_WIDTH];
    const WIDTH: usize = tuning::merge::width(&I::PROFILE, size_of::<I::Item>());
    const ROUNDS: usize = tuning::merge::haul(size_of::<I::Item>()) / 32 / Self::WIDTH;
}

/// What a thread's walk has passed: an item for each turn, and a bit for each that it yields.
struct Walked<T: Copy> {
    items: MaybeUninit<Items<T>>,
    yielded: u32,
}

/// Room for as many items as a thread has turns. An array for the most turns would give large items a huge stack frame.
#[repr(C)]
union Items<T: Copy> {
    large: T,
    small: [u8; WALK_BYTES],
}

impl<T: Copy> Walked<T> {
    #[inline(always)]
    fn item(&mut self, turn: usize) -> *mut MaybeUninit<T> {
        self.items.as_mut_ptr().cast::<MaybeUninit<T>>().wrapping_add(turn)
    }
}

impl<T: Copy, A: Source<Item = T>, B: Source<Item = T>, F, R: Rule> Merge<T, A, B, F, R>
where
    F: for<'a> Func<(&'a T, &'a T), Output = Ordering>,
{
    const SPAN: usize = tuning::merge::span(size_of::<T>());
    const TURNS: usize = Self::SPAN / 32;
    const BATCH: usize = tuning::merge::haul(size_of::<T>());

    /// Pushes the items of this warp's span into `drain`.
    ///
    /// # Safety
    /// As for `Feed::push`.
    #[inline(always)]
    pub(super) unsafe fn run_tile<M: Machine>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) -> Option<()> {
        let (m, tile_work) = (cx.m, cx.m.warps() * cx.header.span);
        let start = cx.header.first + m.block() * tile_work;
        let mut walked = Walked { items: MaybeUninit::uninit(), yielded: 0 };
        // SAFETY: the caller's promise. The whole block leaves at a `?`, or none of it.
        unsafe {
            let (from, to) = self.find_tile(cx, start..start + tile_work.min(self.work() - start))?;
            let slots = self.load_tile(cx, from, to)?;
            // The units of this warp's span, counted from the cut.
            let units = |units: usize| units.saturating_sub(from.units()) as u32;
            self.walk_tile(cx, slots, units(cx.start)..units(cx.end), (cx.start < from.units()).into(), &mut walked);
            m.sync_block();
            if !cx.stopped() {
                self.hand_on(cx, &mut walked, drain);
            }
        }
        Some(())
    }

    /// The cuts round the tile, unless it is empty or a search has failed. All threads get the same.
    #[inline(always)]
    unsafe fn find_tile<M: Machine>(&self, cx: &PassThread<M>, tile: Range<usize>) -> Option<(Cut<usize>, Cut<usize>)> {
        let (m, cuts) = (cx.m, self.room.cuts.of_warp(cx.m, 0));
        // SAFETY: the promise of `run_tile`. Each of two threads writes a slot, and all read them after the barrier.
        let (from, to) = unsafe {
            if m.thread() < 2 {
                let cut = self.cut(cx, if m.thread() == 0 { tile.start } else { tile.end });
                memory::write::<M, _>(cuts.add(m.thread()), cut);
            }
            m.sync_block();
            (memory::read::<M, _>(cuts)?, memory::read::<M, _>(cuts.add(1))?)
        };
        let units = tile.end.checked_sub(from.units()).filter(|&units| units > 0)?;
        // The cuts of unsorted inputs may cross. Then any items will do.
        let a = units.min(self.a.len() - from.a);
        Some((from, if from.precedes(to) { to } else { Cut { a: from.a + a, b: from.b + (units - a) } }))
    }

    /// Brings the items between two cuts in, and returns the slots between which they lie, unless a thread has failed.
    #[inline(always)]
    unsafe fn load_tile<M: Machine>(
        &self,
        cx: &PassThread<M>,
        from: Cut<usize>,
        to: Cut<usize>,
    ) -> Option<(Cut<u32>, Cut<u32>)> {
        let (m, failures) = (cx.m, self.room.failures.of_warp(cx.m, 0));
        // SAFETY: the promise of `run_tile`, and the cuts are at most a tile and one unit apart. Each warp writes its
        // flag, and all read them after the barrier.
        unsafe {
            let a = self.load(cx, &self.a, from.a..to.a, 0);
            let b = self.load(cx, &self.b, from.b..to.b, a.end.div_ceil(Self::BATCH as u32));
            let stopped = cx.stopped();
            if m.lane() == 0 {
                memory::write::<M, _>(failures.add(m.warp()), stopped);
            }
            m.sync_block();
            let failed = m.any(m.lane() < m.warps() && memory::read::<M, _>(failures.add(m.lane())));
            (!failed).then_some((Cut { a: a.start, b: b.start }, Cut { a: a.end, b: b.end }))
        }
    }

    /// Loads this warp's share of the whole hauls that hold the `wanted` items, into the room from `first_haul` on.
    /// Returns the slots of those items.
    #[inline(always)]
    unsafe fn load<M: Machine, I: Source<Item = T>>(
        &self,
        cx: &PassThread<M>,
        source: &I,
        wanted: Range<usize>,
        first_haul: u32,
    ) -> Range<u32> {
        let (m, haul_len, skew) = (cx.m, Self::BATCH as u32, wanted.start % Loading::<I>::WIDTH);
        let (first, len) = (wanted.start - skew, (skew + wanted.len()) as u32);
        let room = self.room.items.of_warp(m, 0).wrapping_add((first_haul * haul_len) as usize);
        // The second input's hauls go to the warps in the other order, which evens out their shares.
        let turn = if first_haul == 0 { m.warp() } else { m.warps() - 1 - m.warp() };
        let mut offset = turn as u32 * haul_len;
        while offset < len && !wanted.is_empty() {
            let mut start = first + offset as usize;
            let end = start + Self::BATCH.min(source.len() - start);
            while start < end && !cx.stopped() {
                let haul = Haul::next::<M, Loading<I>>(start, end);
                // SAFETY: the haul lies within the source. Its runs lie within the room, aligned, and each is one lane's.
                unsafe {
                    haul.read::<M, Loading<I>, I>(
                        cx,
                        source,
                        || {},
                        #[inline(always)]
                        |mut run| {
                            let to = room.add(run.index - first);
                            Wide::<M, T, Loading<I>>::store_run(to, run.slots(), Wide::<M, T, Loading<I>>::APPLIES);
                        },
                    );
                }
                start = haul.end;
            }
            offset += m.warps() as u32 * haul_len;
        }
        first_haul * haul_len + skew as u32..first_haul * haul_len + len
    }

    /// Walks this lane's share of the `span` between two cuts of the room. The span has lost its first `late` units.
    #[inline(always)]
    unsafe fn walk_tile<M: Machine>(
        &self,
        cx: &PassThread<M>,
        (from, to): (Cut<u32>, Cut<u32>),
        span: Range<u32>,
        late: u32,
        walked: &mut Walked<T>,
    ) {
        let (m, turns, items) = (cx.m, Self::TURNS as u32, self.room.items.of_warp(cx.m, 0));
        // SAFETY: the slots between the cuts were loaded before a barrier, and a path reads no other.
        let read = |slot: u32| Ok(unsafe { memory::read::<M, T>(items.add(slot as usize)) });
        let compare = |a: &T, b: &T| self.compare.call::<M>((a, b));
        let path = Path { from, to, a: read, b: read, compare, rule: PhantomData::<R> };
        let after =
            |lanes: usize| from.units() + span.end.min((span.start + lanes as u32 * turns).saturating_sub(late));
        let at = cx.attempt(
            #[inline(always)]
            || path.cut(after(m.lane())),
        );
        let at = at.unwrap_or(to);

        // A real item stands in for an input that has ended, which keeps branches out of the walk.
        let stand_in = if from.a < to.a { from.a } else { from.b };
        let read = |present: bool, slot: u32| read(select_unpredictable(present, slot, stand_in));
        // SAFETY: there is room for an item of each turn.
        let mut emit = |k: usize, item: T| unsafe { *walked.item(k) = MaybeUninit::new(item) };
        let stays_inside = !m.any((to.a - at.a).min(to.b - at.b) < turns);
        let walk = cx.attempt(
            #[inline(always)]
            || match stays_inside {
                true => path.walk::<M>(at, (Self::TURNS, true), (read, read), &mut emit),
                false => path.walk::<M>(at, (Self::TURNS, false), (read, read), &mut emit),
            },
        );
        let units = after(m.lane() + 1).saturating_sub(at.units());
        walked.yielded = walk.map_or(0, |walk| walk.yields_within::<M>(units));
    }

    /// Hands on what the lanes yield, with neighbours in neighbouring lanes so that their stores coalesce.
    ///
    /// No thread reads the inputs in the room any more, and each lane of this warp has walked all its turns.
    #[inline(always)]
    unsafe fn hand_on<M: Machine>(&self, cx: &PassThread<M>, walked: &mut Walked<T>, drain: &mut impl Drain<T>) {
        let (m, lane) = (cx.m, cx.m.lane() as u32);
        let items = self.room.items.of_warp(m, 0).wrapping_add(m.warp() * Self::SPAN);
        // The lanes of a plain merge keep all turns, since those past the span's end come last.
        let (yielded, (mut slot, len)) = match R::PAIRS {
            true => (walked.yielded, warp::offsets(m, walked.yielded.count_ones(), Self::TURNS)),
            false => (u32::MAX, (lane * Self::TURNS as u32, (cx.end - cx.start) as u32)),
        };
        unroll!(M, k < Self::TURNS, {
            if yielded >> k & 1 != 0 {
                // SAFETY: the warp has a slot for each turn of each lane.
                unsafe { memory::write::<M, _>(items.add(slot as usize).cast(), *walked.item(k)) };
                slot += 1;
            }
        });
        m.sync_warp();

        macro_rules! round {
            ($round:expr, $full:literal) => {{
                let slot = $round * M::LANES + m.lane();
                // SAFETY: the first `len` slots were filled before the barrier.
                let item = ($full || slot < len as usize).then(|| unsafe { memory::read::<M, T>(items.add(slot)) });
                let mut run = Run::single(cx.start + slot, item);
                run.full = $full;
                if !cx.stopped() {
                    drain.accept(cx, run);
                }
            }};
        }
        let full_rounds = len as usize / M::LANES;
        for round in 0..full_rounds {
            round!(round, true);
        }
        if !(len as usize).is_multiple_of(M::LANES) {
            round!(full_rounds, false);
        }
    }
}
