//! Packs the places of the items that a filter keeps, where the items can be made again from those.
//!
//! A span must fit shared memory even if all its items are kept. A place takes two bytes, so spans are longer than with the
//! items themselves, and a search that finds little spends less on starting and ending tiles. It also asks whether
//! the pack [declines](Drain::declines) a span, so that it needs fewer launches.

use crate::{
    pass::{Drain, Feed, Layout, PassThread},
    run::{Run, Shape},
    simt::Machine,
    sink::Sink,
    tuning::Profile,
    unroll,
};

/// How far into its span each item of a feed lies that [picks](Feed::PICKS).
#[derive(Clone, Copy)]
pub struct Picks<F> {
    input: F,
}
crate::seal!([F] Picks<F>);

impl<F: Feed> Picks<F> {
    /// Whether that saves room, and costs no load.
    pub const SUIT: bool = F::PICKS && F::PROFILE.widest == 0 && size_of::<F::Item>() > size_of::<u16>();

    /// The places of the feed's items.
    pub fn new(input: F) -> Self {
        assert!(F::PICKS);
        Self { input }
    }

    /// Stores the items at these places.
    ///
    /// # Safety
    /// It is the sink of a [`Pack`](crate::consumer::Pack) that this feed runs into.
    pub unsafe fn sink<K>(self, sink: K) -> Picked<F, K> {
        Picked { items: self.input, start: 0, sink }
    }
}

impl<F: Feed> Feed for Picks<F> {
    type Item = u16;
    const EXACT: bool = false;
    const PROFILE: Profile = F::PROFILE;

    super::same_extent!();

    fn reserve(&mut self, layout: &mut Layout) {
        assert!(layout.tile.span <= 1 << u16::BITS);
        self.input.reserve(layout);
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, mut drain: impl Drain<u16>) {
        if !drain.declines(cx) {
            // SAFETY: the caller's promise.
            unsafe { self.input.push::<M, S>(cx, Picking(&mut drain)) }
        }
        drain.close(cx);
    }
}

/// It leaves the drain open, so that the kernel has one copy of the look-back.
struct Picking<'a, D>(&'a mut D);

impl<T, D: Drain<u16>> Drain<T> for Picking<'_, D> {
    // None come, but this lets a costly filter take one item for each lane.
    const TAKES_LATE: bool = D::TAKES_LATE;

    #[inline(always)]
    fn accept<M: Machine, S: Shape>(&mut self, cx: &PassThread<M>, run: Run<T, S>) {
        // A round without items then costs one vote, and not a mask of its slots.
        if M::LANES > 1 && !cx.m.any(!run.is_empty::<M>()) {
            return;
        }
        let (mut places, first) = (Run::<u16, S>::empty(run.index), run.index.wrapping_sub(cx.start));
        unroll!(M, k < S::WIDTH, {
            // Empty slots get a place too, so that this takes no branch.
            places.set(k, Some((first + k) as u16));
            // SAFETY: the slot is initialised.
            unsafe { places.assume(k, run.has(k)) };
        });
        self.0.accept(cx, places);
    }

    #[inline(always)]
    fn close<M: Machine>(self, _: &PassThread<M>) {}
}

/// See [`Picks::sink`].
#[derive(Clone, Copy)]
pub struct Picked<F, K> {
    items: F,
    /// Where the span starts.
    start: usize,
    sink: K,
}
crate::seal!([F, K] Picked<F, K>);

impl<F: Feed, K: Sink<F::Item>> Sink<u16> for Picked<F, K> {
    const PROFILE: Profile = K::PROFILE;

    #[inline(always)]
    fn room(&self) -> usize {
        self.sink.room()
    }

    #[inline(always)]
    fn for_span(self, start: usize) -> Self {
        Self { start, ..self }
    }

    #[inline(always)]
    unsafe fn put<M: Machine>(&self, index: usize, place: u16) {
        // SAFETY: the caller's promise. The feed has kept that item, so it has made it before without a fault.
        unsafe { self.sink.put::<M>(index, self.items.read::<M>(self.start + place as usize).unwrap_unchecked()) }
    }

    unsafe fn put_run<M: Machine, S: Shape>(&self, _: Run<u16, S>) {
        unreachable!("a pack stores its items one by one")
    }
}
