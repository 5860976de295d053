//! Packs the items of a stream with gaps before a costly step, so that it runs with every lane busy.
//!
//! A warp holds back fewer items than it has lanes, one in a register of each. It tops them up from each round by
//! shuffles, and applies the step whenever all lanes have one. That takes no shared memory, so the launch is the same
//! whether or not the PTX build finds the step costly. If it does not, nothing of this is left in the kernel.

use super::step::{Stepping, apply};
use crate::{
    pass::{Drain, Feed, PassThread},
    run::{Run, Shape, Single},
    simt::Machine,
    step::{self, Step},
    tuning::{MAX_WIDTH, PACK_COST},
    unroll,
    warp::{self, From},
};
use core::{hint::select_unpredictable, mem::MaybeUninit};

/// Pushes the items of a feed to a step, with [`Survivors`] between them.
///
/// # Safety
/// As for [`Feed::push`].
#[inline(always)]
pub(super) unsafe fn push<M: Machine, S: Shape, I: Feed, St: Step<I::Item>, D: Drain<St::Out>>(
    input: &I,
    cx: &PassThread<M>,
    stepping: Stepping<'_, I, St, D>,
) {
    // SAFETY: the caller's promise.
    unsafe { input.push::<M, S>(cx, Survivors::<_, _, _, S>::new(stepping)) }
}

/// Stands in front of a step. `S` is the shape of the pass.
struct Survivors<'a, I: Feed, St: Step<I::Item>, D, S: Shape> {
    stepping: Stepping<'a, I, St, D>,
    /// An item in each of the first `count` lanes.
    held: MaybeUninit<I::Item>,
    count: u32,
    /// The results of so many `batches`, for a drain that takes only the pass's own rounds.
    wide: Run<St::Out, S>,
    batches: u32,
}

impl<'a, In, I: Feed<Item = In>, St: Step<In>, D: Drain<St::Out>, S: Shape> Survivors<'a, I, St, D, S> {
    #[inline(always)]
    fn new(stepping: Stepping<'a, I, St, D>) -> Self {
        Self { stepping, held: MaybeUninit::uninit(), count: 0, wide: Run::empty(0), batches: 0 }
    }

    #[inline(always)]
    fn packs<M: Machine>() -> bool {
        step::is_costly::<M, In, St, PACK_COST>()
    }

    /// Takes the items of a round, as many at a time as there are lanes.
    // Not always inlined, which spares the emulator's builds. The PTX build inlines everything.
    #[inline]
    fn pack<M: Machine, Sh: Shape>(&mut self, cx: &PassThread<M>, mut run: Run<In, Sh>) {
        let (m, lane, lanes) = (cx.m, cx.m.lane() as u32, M::LANES as u32);
        // An item may be a `&mut`, through which its old lane has stored.
        m.sync_warp();
        let mut mask = 0u32;
        unroll!(M, k < Sh::WIDTH, { mask |= u32::from(run.has(k)) << k });
        let (before, total) = warp::offsets(m, mask.count_ones(), Sh::WIDTH);
        let mut done = 0;
        while m.agreed(done < total) && !cx.stopped() {
            // The lanes that hold nothing take the first items. The others take those that begin the next batch.
            let item = fetch(m, &mut run, before << MAX_WIDTH | mask, done + lane.wrapping_sub(self.count) % lanes);
            // SAFETY: of the two copies, only one counts as an item in any lane.
            let (again, held) = unsafe { ((&raw const item).read(), (&raw const self.held).read()) };
            self.held = select_unpredictable(lane < self.count, held, again);
            self.count += lanes.min(total - done);
            done += lanes;
            if m.agreed(self.count >= lanes) {
                // SAFETY: every lane holds an item.
                let mut batch = Run::single(0, Some(unsafe { core::mem::replace(&mut self.held, item).assume_init() }));
                (batch.full, self.count) = (true, self.count - lanes);
                self.step(cx, batch);
            }
            M::keep_rolled();
        }
    }

    /// Hands on all that it holds.
    #[inline]
    fn flush<M: Machine>(&mut self, cx: &PassThread<M>) {
        let count = core::mem::take(&mut self.count);
        if cx.m.agreed(count > 0) && !cx.stopped() {
            // SAFETY: the first lanes hold an item, which no longer counts as held.
            let item = ((cx.m.lane() as u32) < count).then(|| unsafe { self.held.assume_init_read() });
            self.step(cx, Run::single(0, item));
        }
        if const { !D::TAKES_LATE } && cx.m.agreed(self.batches > 0) && !cx.stopped() {
            self.hand_on_wide(cx);
        }
    }

    #[inline]
    fn step<M: Machine>(&mut self, cx: &PassThread<M>, batch: Run<In, Single>) {
        let mut out = Run::empty(0);
        if !apply::<_, _, I, _>(cx, self.stepping.step, batch, &mut out) {
            return;
        }
        if const { D::TAKES_LATE } { self.stepping.drain.accept(cx, out) } else { self.widen(cx, out) }
    }

    /// Gathers `S::WIDTH` batches into a round. So the drain gets no more rounds than came in.
    #[inline(always)]
    fn widen<M: Machine>(&mut self, cx: &PassThread<M>, mut batch: Run<St::Out, Single>) {
        let (m, first) = (cx.m, cx.m.lane() * S::WIDTH);
        let (present, is_mine) = (m.ballot(batch.has(0)), (first / M::LANES) as u32 == self.batches);
        unroll!(M, k < S::WIDTH, {
            let from = (first % M::LANES + k) as u32;
            // SAFETY: each item goes to one slot of one lane, which is present only if the item was.
            unsafe {
                let (item, slot) = (warp::shuffle_slot(m, batch.slots(), from), self.wide.slots().add(k).cast());
                *slot = select_unpredictable(is_mine, item, core::ptr::read(slot));
                self.wide.assume(k, self.wide.has(k) | (is_mine & (present >> from & 1 != 0)));
            }
        });
        self.batches += 1;
        if m.agreed(self.batches == S::WIDTH as u32) {
            self.hand_on_wide(cx);
        }
    }

    #[inline]
    fn hand_on_wide<M: Machine>(&mut self, cx: &PassThread<M>) {
        self.batches = 0;
        self.stepping.drain.accept(cx, core::mem::replace(&mut self.wide, Run::empty(0)));
    }
}

impl<'a, In, I: Feed<Item = In>, St: Step<In>, D: Drain<St::Out>, Sh: Shape> Drain<In> for Survivors<'a, I, St, D, Sh> {
    const TAKES_LATE: bool = D::TAKES_LATE;
    const COUNTS_EARLY: bool = <Stepping<'a, I, St, D> as Drain<In>>::COUNTS_EARLY;

    #[inline(always)]
    fn has_costly<M: Machine>() -> bool {
        <Stepping<'a, I, St, D> as Drain<In>>::has_costly::<M>()
    }

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<In, S>) {
        if Self::packs::<M>() { self.pack(cx, run) } else { self.stepping.accept(cx, run) }
    }

    #[inline(always)]
    fn prepend<M: Machine>(&mut self, cx: &PassThread<M>, run: Run<In, Single>) {
        if Self::packs::<M>() {
            self.flush(cx);
        }
        self.stepping.prepend(cx, run);
    }

    #[inline(always)]
    fn count_early<M: Machine>(&mut self, cx: &PassThread<M>, late: bool) {
        if Self::packs::<M>() {
            self.flush(cx);
        }
        Drain::<In>::count_early(&mut self.stepping, cx, late);
    }

    #[inline(always)]
    fn resolve_early<M: Machine>(&mut self, cx: &PassThread<M>) {
        Drain::<In>::resolve_early(&mut self.stepping, cx);
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &PassThread<M>) {
        if Self::packs::<M>() {
            self.flush(cx);
        }
        Drain::<In>::close(self.stepping, cx);
    }
}

/// The bits of the item that has `rank` others before it in a round, or any bits if there is none.
///
/// A lane's `summary` has a bit for each full slot, and above those the number of items in the lanes below.
#[inline(always)]
fn fetch<M: Machine, T, S: Shape>(m: M, run: &mut Run<T, S>, summary: u32, rank: u32) -> MaybeUninit<T> {
    let mut owner = 0;
    unroll!(M, step < M::LANES.ilog2() as usize, {
        let further = owner + (M::LANES as u32 >> (step + 1));
        let is_reached = warp::shuffle(m, summary, From::Lane(further)) < (rank + 1) << MAX_WIDTH;
        owner = select_unpredictable(is_reached, further, owner);
    });
    let mut offered = Run::<MaybeUninit<T>, S>::empty(0);
    let (summary, offered) = (warp::shuffle(m, summary, From::Lane(owner)), offered.slots());
    // The shift leaves the bits of the slots below those that are still in question, and of the lower half of these.
    let (rank, mut shift) = (rank - (summary >> MAX_WIDTH), u32::BITS - S::WIDTH as u32 / 2);
    // SAFETY: both runs have these slots, which may hold anything.
    unsafe {
        unroll!(M, k < S::WIDTH, { offered.add(k).write(warp::shuffle_slot(m, run.slots().add(k), owner)) });
        // Each step keeps the half of the owner's slots that has the item.
        unroll!(M, step < S::WIDTH.ilog2() as usize, {
            let half = S::WIDTH >> (step + 1);
            let is_upper = (summary << shift).count_ones() <= rank;
            shift = select_unpredictable(is_upper, shift - half as u32 / 2, shift + half as u32 / 2);
            unroll!(M, k < S::WIDTH / 2, {
                if k < half {
                    let (lower, upper) = (offered.add(k), offered.add(k + half));
                    lower.write(select_unpredictable(is_upper, upper.read(), lower.read()));
                }
            });
        });
        offered.read()
    }
}
