//! One of two feeds, by the size of their items.

use crate::{
    pass::{Drain, Feed, Layout, PassThread},
    run::Shape,
    simt::Machine,
    tuning::{Limits, Profile, Tile, rows::LARGEST_REDUCED},
};

/// Two feeds with the same items and a size that the host knows. The first takes too much shared memory for large items.
#[derive(Clone, Copy)]
pub union BySize<A: Copy, B: Copy> {
    small: A,
    large: B,
}
crate::seal!([A: Copy, B: Copy] BySize<A, B>);

impl<A: Feed, B: Feed> BySize<A, B> {
    const IS_SMALL: bool = A::PROFILE.largest <= LARGEST_REDUCED;

    /// Keeps the one that suits.
    pub fn new(small: A, large: B) -> Self {
        if Self::IS_SMALL { Self { small } } else { Self { large } }
    }
}

macro_rules! chosen {
    ($this:ident . $($call:tt)*) => {
        // SAFETY: `new` made the same choice, and anything else is the caller's promise.
        unsafe { if const { Self::IS_SMALL } { $this.small.$($call)* } else { $this.large.$($call)* } }
    };
}

impl<A: Feed, B: Feed<Item = A::Item>> Feed for BySize<A, B> {
    type Item = A::Item;
    const EXACT: bool = A::EXACT && B::EXACT;
    const PROFILE: Profile = if Self::IS_SMALL { A::PROFILE } else { B::PROFILE };

    #[inline(always)]
    fn work(&self) -> usize {
        chosen!(self.work())
    }

    fn bound(&self) -> usize {
        chosen!(self.bound())
    }

    fn arrange(&mut self, limits: &Limits, pass: &Profile) -> Option<Tile> {
        chosen!(self.arrange(limits, pass))
    }

    fn reserve(&mut self, layout: &mut Layout) {
        chosen!(self.reserve(layout))
    }

    #[inline(always)]
    unsafe fn push<M: Machine, S: Shape>(&self, cx: &PassThread<M>, drain: impl Drain<A::Item>) {
        chosen!(self.push::<M, S>(cx, drain))
    }
}
