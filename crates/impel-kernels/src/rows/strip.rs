//! The items that a warp holds in shared memory, of which each lane has a stretch of neighbours.

use super::{
    Places,
    room::{Room, Sizes, Slots},
};
use crate::{
    fault::Fault,
    memory,
    pass::{Drain, PassThread},
    run::{Run, Shape},
    simt::Machine,
    source::{Source, Uninit},
    tuning::rows,
    unroll,
};
use core::{marker::PhantomData, ops::Range};

/// How a strip is loaded: all at once, if the registers allow.
struct Loading<M, I, Z>(PhantomData<(M, I, Z)>);
crate::seal!([M, I, Z] Loading<M, I, Z>);

impl<M: Machine, I: Source, Z: Sizes> Shape for Loading<M, I, Z> {
    type Slots<T> = M::Slots<T>;
    const WIDTH: usize = rows::loaded_width(&I::PROFILE, Z::STRETCH);
    const ROUNDS: usize = rows::loaded_rounds(&I::PROFILE, Z::STRETCH);
    const STREAMS: bool = I::PROFILE.looks_up;
}

/// How a lane goes through its stretch.
struct Walking<Z>(PhantomData<Z>);
crate::seal!([Z] Walking<Z>);

impl<Z: Sizes> Shape for Walking<Z> {
    type Slots<T> = [T; 8];
    const WIDTH: usize = rows::walked_width(Z::SLOT, Z::STRETCH);
    const ROUNDS: usize = 0;
}

/// One warp's strip, as a lane of a GPU sees it.
///
/// The part of a row that lies in a lane's stretch is a piece. They count from 1, and each has a total.
pub struct Strip<Z> {
    room: Room,
    /// The position of the first slot, a multiple of the stretch.
    base: usize,
    /// The slots with items.
    filled: Range<u32>,
    /// A bit for each item of this lane.
    present: u32,
    /// Those that are heads.
    pub heads: u32,
    /// A bit for each step of a walk in which some lane starts a piece after the step's first item, or this one lacks an item.
    busy: u32,
    sizes: PhantomData<Z>,
}

impl<Z: Sizes> Strip<Z> {
    /// The strip from `base` on, with those of the `items` that fit it.
    ///
    /// # Safety
    /// The room is reserved for these places and sizes, the items are among the places, and `base` is a multiple of the stretch.
    #[inline(always)]
    pub unsafe fn new<M: Machine>(m: M, room: Room, places: &impl Places, base: usize, items: Range<usize>) -> Self {
        let slot = |position: usize| position.saturating_sub(base).min(M::LANES * Z::STRETCH) as u32;
        let (filled, mine) = (slot(items.start)..slot(items.end), (m.lane() * Z::STRETCH) as u32);
        let below = |slot: u32| ((1u64 << slot.saturating_sub(mine).min(Z::STRETCH as u32)) - 1) as u32;
        let present = below(filled.end) & !below(filled.start);
        // SAFETY: the lane has an item, so its first slot lies within the length.
        let heads = if present != 0 { unsafe { places.heads::<M>(base + mine as usize) & present } } else { 0 };
        let (width, mut busy) = (Walking::<Z>::WIDTH, 0);
        unroll!(M, step < Z::STRETCH / width, {
            let whole = ((1 << width) - 1) << (step * width);
            busy |= u32::from(m.any(heads & whole & (whole - 1) != 0) | (present & whole != whole)) << step;
        });
        Self { room, base, filled, present, heads, busy, sizes: PhantomData }
    }

    /// The position of this lane's first item, if it has one.
    #[inline(always)]
    pub fn first(&self, m: impl Machine) -> Option<usize> {
        let slot = m.lane() * Z::STRETCH + self.present.trailing_zeros() as usize;
        (self.present != 0).then(|| self.base + slot)
    }

    /// The position after the strip's last item.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.base + self.filled.end as usize
    }

    /// A bit for each item of this lane that starts a piece.
    #[inline(always)]
    fn starts(&self) -> u32 {
        self.heads | self.present & self.present.wrapping_neg()
    }

    /// How many pieces this lane has.
    #[inline(always)]
    pub fn pieces(&self) -> u32 {
        self.starts().count_ones()
    }

    /// Whether this lane's first piece does not start its row.
    #[inline(always)]
    pub fn continues(&self) -> bool {
        self.starts() != self.heads
    }

    /// Where the total of a lane's piece is.
    #[inline(always)]
    pub fn total<T>(&self, m: impl Machine, lane: usize, piece: u32) -> *mut T {
        m.shared().wrapping_add(self.total_offset::<T>(m, lane, piece) as usize).cast()
    }

    /// The same, counted from the start of shared memory.
    #[inline(always)]
    pub fn total_offset<T>(&self, m: impl Machine, lane: usize, piece: u32) -> u32 {
        const { assert!(rows::slot::<T>() <= Z::TOTAL) };
        self.room.totals.offset(m.warp()) + (lane as u32 * self.room.pieces as u32 + piece) * Z::TOTAL as u32
    }

    #[inline(always)]
    fn slot(&self, m: impl Machine, slot: u32) -> *mut u8 {
        let (lane, k) = (slot / Z::STRETCH as u32, slot % Z::STRETCH as u32);
        self.room.items.mine(m).wrapping_byte_add((lane * Z::STRIDE as u32 + k * Z::SLOT as u32) as usize).cast()
    }

    /// This lane's run in a round of `width`, which is a constant.
    #[inline(always)]
    fn run_slot<M: Machine>(&self, m: M, round: u32, width: usize) -> *mut u8 {
        let round_bytes = (M::LANES * width / Z::STRETCH * Z::STRIDE) as u32;
        self.slot(m, (m.lane() * width) as u32).wrapping_add((round * round_bytes) as usize)
    }

    /// # Safety
    /// The slot holds a `T`, and a warp barrier has passed since.
    #[inline(always)]
    pub unsafe fn get<M: Machine, T>(&self, m: M, slot: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { memory::read_whole::<M, T>(self.slot(m, slot).cast()) }
    }

    #[inline(always)]
    fn has(&self, slot: u32) -> bool {
        slot.wrapping_sub(self.filled.start) < self.filled.end - self.filled.start
    }

    /// Fills the strip, unless the warp then has stopped.
    ///
    /// # Safety
    /// The places are the source's, the contract of [`Source::get`] holds for the strip's items, and no lane still uses the room.
    #[inline(always)]
    pub unsafe fn load<M: Machine, I: Source>(&self, cx: &PassThread<M>, source: &I) {
        let (m, width, rounds) = (cx.m, Loading::<M, I, Z>::WIDTH, Loading::<M, I, Z>::ROUNDS);
        let (round_len, mut round) = ((M::LANES * width) as u32, 0);
        // Loads start for whole hauls, also where another strip has some of their items. Only closures keep to the strip.
        let readable = source.len().saturating_sub(self.base).min(M::LANES * Z::STRETCH) as u32;
        while round * round_len < self.filled.end && (round + rounds as u32) * round_len <= readable && !cx.stopped() {
            let first = round * round_len + (m.lane() * width) as u32;
            let mut staged = I::Staged::uninit();
            // SAFETY: the haul lies within the source and the strip, and each run is this lane's.
            unsafe {
                source.stage::<M, Loading<M, I, Z>>(&mut staged, self.base + first as usize, round_len as isize);
                cx.attempt(
                    #[inline(always)]
                    || {
                        unroll!(M, r < rounds, {
                            let mut run =
                                Slots::<M, Z, Loading<M, I, Z>, _>::new(self.run_slot(m, round + r as u32, width));
                            unroll!(M, k < width, {
                                let slot = first + r as u32 * round_len + k as u32;
                                if self.has(slot) {
                                    let index = self.base + slot as usize;
                                    run.set(k, source.get::<M, Loading<M, I, Z>>(&staged, r * width + k, index)?);
                                }
                            });
                            run.flush();
                        });
                        Ok(())
                    },
                );
            }
            round += rounds as u32;
            if const { Loading::<M, I, Z>::ROUNDS * Loading::<M, I, Z>::WIDTH == Z::STRETCH } {
                break;
            }
            M::keep_rolled();
        }
        cx.attempt(
            #[inline(always)]
            || {
                let mut slot = self.filled.start.max(round * round_len) + m.lane() as u32;
                while slot < self.filled.end {
                    // SAFETY: the caller's promise, and the slot is this lane's.
                    unsafe {
                        memory::write_whole::<M, _>(
                            self.slot(m, slot).cast(),
                            source.read::<M>(self.base + slot as usize)?,
                        )
                    };
                    slot += M::LANES as u32;
                    M::keep_rolled();
                }
                Ok(())
            },
        );
        m.sync_warp();
    }

    /// Has `visit(position, starts a piece, item)` see this lane's items in order, and stores its results if it `REPLACES` them.
    /// It runs under the caller's guard.
    ///
    /// # Safety
    /// The strip holds items of type `A`.
    #[inline(always)]
    pub unsafe fn walk<M: Machine, A, B, const REPLACES: bool>(
        &self,
        m: M,
        mut visit: impl FnMut(usize, bool, A) -> Result<B, Fault>,
    ) -> Result<(), Fault> {
        let width = Walking::<Z>::WIDTH;
        let (mut starts, mut present, mut busy, mut done) = (self.starts(), self.present, self.busy, 0);
        let (first, mine) = (self.base + m.lane() * Z::STRETCH, self.slot(m, (m.lane() * Z::STRETCH) as u32));
        let whole = (1 << width) - 1;
        while done < Z::STRETCH as u32 {
            let (at, first) = (mine.wrapping_add((done * Z::SLOT as u32) as usize), first + done as usize);
            // SAFETY: the slots are this lane's, and each that is present holds an item.
            unsafe {
                macro_rules! whole_step {
                    ($busy:literal) => {{
                        let (mut old, mut new) =
                            (Slots::<M, Z, Walking<Z>, A>::new(at), Slots::<M, Z, Walking<Z>, B>::new(at));
                        old.fetch();
                        unroll!(M, k < width, {
                            let result = visit(first + k, ($busy || k == 0) && starts >> k & 1 != 0, old.get(k))?;
                            if REPLACES {
                                new.set(k, result);
                            }
                        });
                        if REPLACES {
                            new.flush();
                        }
                    }};
                }
                if busy & 1 == 0 {
                    whole_step!(false)
                } else if width > 1 && present & whole == whole {
                    whole_step!(true)
                } else {
                    // Only where the strip's items start or end.
                    let mut left = present & whole;
                    while left != 0 {
                        let k = left.trailing_zeros() as usize;
                        let slot = at.add(k * Z::SLOT);
                        let result = visit(first + k, starts >> k & 1 != 0, memory::read_whole::<M, A>(slot.cast()))?;
                        if REPLACES {
                            memory::write_whole::<M, B>(slot.cast(), result);
                        }
                        left &= left - 1;
                        M::keep_rolled();
                    }
                }
            }
            (starts, present, busy, done) = (starts >> width, present >> width, busy >> 1, done + width as u32);
            M::keep_rolled();
        }
        Ok(())
    }

    /// Hands the items on in rounds, until the warp stops.
    ///
    /// # Safety
    /// The strip holds items of type `T`, and a warp barrier has passed since.
    #[inline(always)]
    pub unsafe fn drain<M: Machine, S: Shape, T>(&self, cx: &PassThread<M>, drain: &mut impl Drain<T>) {
        const { assert!(S::WIDTH <= Z::STRETCH) };
        let (m, round_len, mut round) = (cx.m, (M::LANES * S::WIDTH) as u32, 0);
        macro_rules! hand_on {
            ($full:literal) => {{
                let first = round * round_len + (m.lane() * S::WIDTH) as u32;
                // SAFETY: the run lies within the strip, and no lane writes to that.
                let mut slots = unsafe { Slots::<M, Z, S, T>::new(self.run_slot(m, round, S::WIDTH)) };
                let mut run = Run::<T, S>::empty(self.base + first as usize);
                slots.fetch();
                run.full = $full;
                unroll!(M, k < S::WIDTH, {
                    if $full || self.has(first + k as u32) {
                        // SAFETY: the caller's promise.
                        run.set(k, Some(unsafe { slots.get(k) }));
                    }
                });
                drain.accept(cx, run);
                round += 1;
                M::keep_rolled();
            }};
        }
        // The inner loop is as plain as can be.
        while round * round_len < self.filled.end && !cx.stopped() {
            let full_rounds = if round * round_len < self.filled.start { 0 } else { self.filled.end / round_len };
            if round >= full_rounds {
                hand_on!(false);
            }
            while round < full_rounds && !cx.stopped() {
                hand_on!(true);
            }
        }
    }
}
