//! Packs the items that a filter keeps, where they can be made again from their places.
//!
//! A span must fit shared memory even if all its items are kept. Here an item takes one bit, so spans are long, and a search
//! that finds little spends almost nothing on starting and ending tiles. The pass also asks whether it
//! [declines](Drain::declines) a span, so that it needs fewer launches.

use super::pack::{Pack, Packing, Packs, copy_out};
use crate::{
    memory::{self, Region},
    pass::{Consumer, Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    sink::Sink,
    tuning::Profile,
    unroll,
    warp::{self, From},
};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const WORD: u32 = u32::BITS;

/// A [`Pack`] for a feed that [picks](Feed::PICKS). On a CPU it is that pack.
#[derive(Clone, Copy)]
pub struct Pick<F, T, K> {
    items: F,
    pack: Pack<T, K>,
    /// A bit for each item of the span, in as many words as each lane takes one of again and again.
    marks: Region<u32>,
    /// The places of the bits that are set in one word of each lane.
    places: Region<u16>,
}
crate::seal!([F, T, K] Pick<F, T, K>);

impl<F: Feed<Item = T>, T: Copy, K: Sink<T>> Pick<F, T, K> {
    /// Whether making the items again costs no load.
    pub const SUITS: bool = F::PICKS && F::PROFILE.widest == 0;

    /// # Safety
    /// It ends the pass of this feed.
    pub unsafe fn new(items: F, pack: Pack<T, K>) -> Self {
        assert!(F::PICKS);
        Self { items, pack, marks: Region::UNPLACED, places: Region::UNPLACED }
    }
}

/// The words that a lane has of the marks of a span.
#[inline(always)]
fn turns(span: u32, lanes: usize) -> u32 {
    span.div_ceil(WORD * lanes as u32)
}

/// Where a place lies. The gaps keep lanes with full words off each other's banks.
#[inline(always)]
fn padded(slot: u32) -> usize {
    (slot + slot / WORD * 2) as usize
}

impl<F: Feed<Item = T>, T: Copy, K: Sink<T>> Packs<T, K> for Pick<F, T, K> {
    fn pack(&mut self) -> &mut Pack<T, K> {
        &mut self.pack
    }
}

impl<F: Feed<Item = T>, T: Copy, K: Sink<T>> Consumer<T> for Pick<F, T, K> {
    const PROFILE: Profile = Profile { picks: true, ..Pack::<T, K>::PROFILE };
    const DECLINES: bool = true;

    fn reserve(&mut self, layout: &mut Layout) {
        let (lanes, tile) = (layout.limits.lanes(), layout.tile);
        if lanes == 1 {
            return self.pack.reserve(layout);
        }
        self.pack.relay.reserve(layout);
        self.marks =
            Region::place(&mut layout.shared_bytes, tile.warps, turns(tile.span as u32, lanes) as usize * lanes);
        self.places = Region::place(&mut layout.shared_bytes, tile.warps, padded(WORD * lanes as u32));
    }

    #[inline(always)]
    fn admits<M: Machine>(&self, cx: &PassThread<M>) -> bool {
        self.pack.admits(cx)
    }

    #[inline(always)]
    fn prepare<M: Machine>(&self, cx: &PassThread<M>) {
        if M::LANES > 1 {
            for turn in 0..turns(cx.header.span as u32, M::LANES) as usize {
                // SAFETY: the word is this lane's.
                unsafe { memory::write::<M, u32>(self.marks.mine(cx.m).add(turn * M::LANES + cx.m.lane()), 0) };
            }
            cx.m.sync_warp();
        }
    }

    #[inline(always)]
    unsafe fn open(&self) -> impl Drain<T> {
        Picking { pick: self, packing: self.pack.packing(), marked: 0 }
    }
}

struct Picking<'a, F, T, K> {
    pick: &'a Pick<F, T, K>,
    packing: Packing<'a, T, K>,
    /// How many marks this lane has set.
    marked: u32,
}

impl<F: Feed<Item = T>, T: Copy, K: Sink<T>> Drain<T> for Picking<'_, F, T, K> {
    // None come, but this lets a costly filter take one item for each lane.
    const TAKES_LATE: bool = true;

    #[inline(always)]
    fn declines<M: Machine>(&mut self, cx: &PassThread<M>) -> bool {
        self.packing.declines(cx)
    }

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<T, S>) {
        if const { M::LANES == 1 } {
            return self.packing.accept(cx, run);
        }
        // A round without items then costs one vote, and not a mask of its slots.
        if cx.m.any(!run.is_empty::<M>()) {
            let (mut mask, place) = (0u32, run.index.wrapping_sub(cx.start) as u32);
            unroll!(M, k < S::WIDTH, { mask |= u32::from(run.has(k)) << k });
            self.marked += mask.count_ones();
            if mask != 0 {
                // SAFETY: the items lie in the span, and within one word, as a run of several starts at a multiple of its width.
                // Until the warp closes, it accesses its words only so.
                unsafe {
                    let word = self.pick.marks.mine(cx.m).add((place / WORD) as usize);
                    M::check(word, 1, false);
                    AtomicU32::from_ptr(word).fetch_or(mask << (place % WORD), Relaxed);
                }
            }
        }
    }

    #[inline(always)]
    fn close<M: Machine>(mut self, cx: &PassThread<M>) {
        if const { M::LANES == 1 } {
            return self.packing.close(cx);
        }
        let (m, Pick { items, pack, marks, places }) = (cx.m, self.pick);
        let marked = warp::reduce(cx, &u32::wrapping_add, Some(self.marked), warp::Lanes::Full);
        self.packing.count = warp::shuffle(m, marked.unwrap_or(0), From::Lane(0));
        let (mut start, mut left) = self.packing.claim(cx);
        let (mut first, lane) = (0, m.lane() as u32);
        while m.agreed(left > 0) {
            // SAFETY: the words from `first` on have marks for the items that are left, and a barrier has passed since they were
            // set. The lanes' slots differ, and barriers part the stores to them from the loads. The feed has kept each marked
            // item, so it has made it before without a fault. Its position is within the room, and belongs to no other.
            unsafe {
                let mut word = memory::read::<M, u32>(marks.mine(m).add((first / WORD + lane) as usize));
                if m.any(word != 0) {
                    let (mut slot, found) = warp::offsets(m, word.count_ones(), WORD as usize);
                    while word != 0 {
                        let place = lane * WORD + word.trailing_zeros();
                        memory::write::<M, u16>(places.mine(m).add(padded(slot)), place as u16);
                        (slot, word) = (slot + 1, word & (word - 1));
                    }
                    m.sync_warp();
                    let copy = |i: u32| {
                        let place = first + u32::from(memory::read::<M, u16>(places.mine(m).add(padded(i))));
                        pack.sink.put::<M>(
                            start + i as usize,
                            items.read::<M>(cx.start + place as usize).unwrap_unchecked(),
                        );
                    };
                    let len = found.min(left);
                    cx.call(
                        #[inline(always)]
                        || copy_out(m, start, len, copy),
                    );
                    m.sync_warp();
                    (start, left) = (start + len as usize, left - len);
                }
            }
            first += WORD * M::LANES as u32;
            M::keep_rolled();
        }
    }
}
