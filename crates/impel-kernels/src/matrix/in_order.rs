//! Lets any consumer follow a feed whose items do not come in order.

use super::Service;
use crate::{
    feed::Linear,
    memory,
    pass::{Drain, Feed, Layout, PassThread},
    run::Shape,
    simt::Machine,
    source::Slice,
    tuning::{Limits, Profile, Tile},
};

/// The items of an exact feed. A consumer that needs them in order reads a copy, which a first pass has stored.
///
/// Only the first pass learns whether there must be a copy, so it leaves the copy's address on the device.
#[derive(Clone, Copy)]
pub struct InOrder<F> {
    input: F,
    address: Slice<usize>,
    work: usize,
    service: Service,
}
crate::seal!([F] InOrder<F>);

impl<F: Feed> InOrder<F> {
    /// What a pass that needs no copy gives as its [`Layout::held_row`].
    pub const HOLDS_ALL: usize = usize::MAX;

    /// # Safety
    /// Unless the pass [holds all](Self::HOLDS_ALL), a first pass stores the items, and their address in `address`.
    pub unsafe fn new(input: F, address: Slice<usize>) -> Self {
        Self { input, address, work: input.bound(), service: Service::Undecided }
    }
}

impl<F: Feed<Item: Copy>> Feed for InOrder<F> {
    type Item = F::Item;
    const EXACT: bool = true;
    const PROFILE: Profile = F::PROFILE;

    #[inline(always)]
    fn work(&self) -> usize {
        self.work
    }

    fn bound(&self) -> usize {
        self.input.bound()
    }

    fn arrange(&mut self, limits: &Limits, pass: &Profile) -> Option<Tile> {
        self.service = Service::of(pass);
        if !self.service.is_direct() {
            return None;
        }
        let tile = self.input.arrange(limits, pass);
        self.work = self.input.work();
        tile
    }

    fn reserve(&mut self, layout: &mut Layout) {
        if self.service.is_direct() {
            layout.held_row = Self::HOLDS_ALL;
            self.input.reserve(layout);
        }
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<F::Item>) {
        // SAFETY: the caller's promise and that of `new`. The shape says the same as the service.
        unsafe {
            if const { S::IN_ORDER } {
                let start = core::ptr::with_exposed_provenance_mut(memory::read::<M, usize>(self.address.at::<M>(0)));
                Linear(Slice::new(start, self.work)).push::<M, S>(cx, drain);
            } else {
                self.input.push::<M, S>(cx, drain);
            }
        }
    }
}
