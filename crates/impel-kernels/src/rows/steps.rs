//! The steps that know an item's row.
//!
//! Each can run on its own, by an item's position and with totals that first passes have stored. Before a
//! [`Flatten`](super::Flatten) they run on rows that a tile holds instead.

use super::{
    Places,
    pieces::Cursor,
    room::{Room, Sizes},
    strip::Strip,
};
use crate::{
    fault::Fault,
    memory,
    pass::{Layout, PassThread},
    simt::Machine,
    source::Source,
    step::Step,
    tuning::rows::{self, Tiling},
};
use core::{convert::Infallible, mem::MaybeUninit, ops::Range};

/// A chain of steps that keep every item.
pub trait RowStep<In>: Step<In> {
    /// The item that the last [`WithTotal`](super::WithTotal) takes.
    type Held: Copy;
    /// The total that it adds.
    type Total: Copy;
    /// The totals that all of them add, as first passes have stored them.
    type Stored: Copy;
    /// The largest slot of any such item, or 0 if there is no `WithTotal`. The methods then do nothing.
    const SLOT: usize;
    /// The largest of any total.
    const TOTAL: usize;

    /// The stored totals of the row that has an item.
    ///
    /// # Safety
    /// As for [`Step::apply`].
    unsafe fn stored_totals<M: Machine>(&self, index: usize) -> Self::Stored;

    /// [`Step::apply`], given those.
    ///
    /// # Safety
    /// As for that.
    unsafe fn apply_in_row<M: Machine>(&self, index: usize, item: In, totals: Self::Stored)
    -> Result<Self::Out, Fault>;

    /// Takes its share of the launch's memory.
    fn reserve(&mut self, _layout: &mut Layout, _tiling: &Tiling) {}

    /// Leaves the held items in the strip and their rows' totals with its pieces, unless the warp stops.
    ///
    /// # Safety
    /// Every thread of the launch calls it, after `reserve`, with its strip of the tile and as for `Strip::load`.
    #[inline(always)]
    unsafe fn hold<M: Machine, Z: Sizes>(
        &self,
        _cx: &PassThread<M>,
        _tile: &Held<impl Source<Item = In>>,
        _strip: &Strip<Z>,
    ) {
    }

    /// The same for a CPU, which holds one row or a part of it, and gets its total.
    ///
    /// # Safety
    /// The room is reserved, and the contract of [`Source::get`] holds for the items.
    #[inline(always)]
    unsafe fn hold_alone<M: Machine, Z: Sizes>(
        &self,
        _cx: &PassThread<M>,
        _row: &Held<impl Source<Item = In>>,
        _room: &Room,
    ) -> Option<Self::Total> {
        None
    }

    /// The rest of the chain, under a guard.
    ///
    /// # Safety
    /// As for [`Step::apply`].
    unsafe fn finish<M: Machine>(&self, index: usize, item: Self::Held, total: Self::Total)
    -> Result<Self::Out, Fault>;
}

/// The items that are held together.
pub struct Held<'a, I> {
    pub source: &'a I,
    pub tiling: &'a Tiling,
    pub items: Range<usize>,
    /// Whether its first row starts before it, and whether its last ends after it. Their totals are stored then.
    pub is_cut: (bool, bool),
}

/// Has `visit(position, starts a piece, item)` see this lane's results of a chain that [holds](RowStep::hold) the strip.
///
/// # Safety
/// It holds the strip. `visit` overwrites no total but those of earlier pieces.
#[inline(always)]
pub unsafe fn resume<M: Machine, Z: Sizes, In, St: RowStep<In>, B>(
    m: M,
    chain: &St,
    strip: &Strip<Z>,
    mut visit: impl FnMut(bool, St::Out) -> B,
) -> Result<(), Fault> {
    let (mut from, mut total) = (Cursor::<Z, St::Total>::new(m, strip), MaybeUninit::uninit());
    // SAFETY: the caller's promise, and the first item starts a piece.
    unsafe {
        strip.walk::<M, _, _, true>(
            m,
            #[inline(always)]
            |index, starts, item| {
                if starts {
                    from.advance();
                    total.write(memory::read_whole::<M, _>(from.get(m)));
                }
                Ok(visit(starts, chain.finish::<M>(index, item, total.assume_init())?))
            },
        )
    }
}

/// Starts a chain.
#[derive(Clone, Copy)]
pub struct Unchanged;
crate::seal!(Unchanged);

impl<In> Step<In> for Unchanged {
    type Out = In;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, _: usize, item: In) -> Result<Option<In>, Fault> {
        Ok(Some(item))
    }
}

impl<In> RowStep<In> for Unchanged {
    type Held = Infallible;
    type Total = ();
    type Stored = ();
    const SLOT: usize = 0;
    const TOTAL: usize = rows::slot::<()>();

    #[inline(always)]
    unsafe fn stored_totals<M: Machine>(&self, _: usize) {}

    #[inline(always)]
    unsafe fn apply_in_row<M: Machine>(&self, _: usize, item: In, _: ()) -> Result<In, Fault> {
        Ok(item)
    }

    unsafe fn finish<M: Machine>(&self, _: usize, item: Infallible, _: ()) -> Result<In, Fault> {
        match item {}
    }
}

/// The result of a step that keeps every item.
///
/// # Safety
/// As for [`Step::apply`].
#[inline(always)]
pub unsafe fn kept<M: Machine, In, St: Step<In>>(step: &St, index: usize, item: In) -> Result<St::Out, Fault> {
    const { assert!(St::KEEPS_ALL) };
    // SAFETY: the caller's promise, and it never gives `None`.
    unsafe { Ok(step.apply::<M>(index, item)?.unwrap_unchecked()) }
}

/// A step that keeps every item, and then another.
#[derive(Clone, Copy)]
pub struct Then<A, B>(pub A, pub B);
crate::seal!([A, B] Then<A, B>);

impl<In, A: Step<In>, B: Step<A::Out>> Step<In> for Then<A, B> {
    type Out = B::Out;
    const KEEPS_ALL: bool = B::KEEPS_ALL;
    const VISITS: bool = A::VISITS || B::VISITS;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, index: usize, item: In) -> Result<Option<B::Out>, Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.1.apply::<M>(index, kept::<M, _, _>(&self.0, index, item)?) }
    }
}

impl<In, A: RowStep<In>, B: Step<A::Out>> RowStep<In> for Then<A, B> {
    type Held = A::Held;
    type Total = A::Total;
    type Stored = A::Stored;
    const SLOT: usize = A::SLOT;
    const TOTAL: usize = A::TOTAL;

    #[inline(always)]
    unsafe fn stored_totals<M: Machine>(&self, index: usize) -> A::Stored {
        // SAFETY: the caller's promise.
        unsafe { self.0.stored_totals::<M>(index) }
    }

    #[inline(always)]
    unsafe fn apply_in_row<M: Machine>(&self, index: usize, item: In, totals: A::Stored) -> Result<B::Out, Fault> {
        // SAFETY: the caller's promise.
        unsafe { kept::<M, _, _>(&self.1, index, self.0.apply_in_row::<M>(index, item, totals)?) }
    }

    fn reserve(&mut self, layout: &mut Layout, tiling: &Tiling) {
        self.0.reserve(layout, tiling);
    }

    #[inline(always)]
    unsafe fn hold<M: Machine, Z: Sizes>(
        &self,
        cx: &PassThread<M>,
        tile: &Held<impl Source<Item = In>>,
        strip: &Strip<Z>,
    ) {
        // SAFETY: the caller's promise.
        unsafe { self.0.hold(cx, tile, strip) }
    }

    #[inline(always)]
    unsafe fn hold_alone<M: Machine, Z: Sizes>(
        &self,
        cx: &PassThread<M>,
        row: &Held<impl Source<Item = In>>,
        room: &Room,
    ) -> Option<A::Total> {
        // SAFETY: the caller's promise.
        unsafe { self.0.hold_alone::<M, Z>(cx, row, room) }
    }

    #[inline(always)]
    unsafe fn finish<M: Machine>(&self, index: usize, item: A::Held, total: A::Total) -> Result<B::Out, Fault> {
        // SAFETY: the caller's promise.
        unsafe { kept::<M, _, _>(&self.1, index, self.0.finish::<M>(index, item, total)?) }
    }
}

/// Applies a step to the second member of a pair. With `HEADS`, it drops the pairs whose first is false.
#[derive(Clone, Copy)]
pub struct OnSecond<St, const HEADS: bool>(pub St);
crate::seal!([St, const HEADS: bool] OnSecond<St, HEADS>);

impl<In, St: Step<In>, const HEADS: bool> Step<(bool, In)> for OnSecond<St, HEADS> {
    type Out = (bool, St::Out);
    const KEEPS_ALL: bool = !HEADS;
    const VISITS: bool = St::VISITS;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, index: usize, (starts, item): (bool, In)) -> Result<Option<Self::Out>, Fault> {
        // SAFETY: the caller's promise.
        Ok(if starts || !HEADS { Some((starts, unsafe { kept::<M, _, _>(&self.0, index, item) }?)) } else { None })
    }
}

/// Pairs each item with its position in its row.
#[derive(Clone, Copy)]
pub struct Column<P>(P);
crate::seal!([P] Column<P>);

impl<P> Column<P> {
    /// # Safety
    /// It is applied only to the items of these places, by their positions.
    pub unsafe fn new(places: P) -> Self {
        Self(places)
    }
}

impl<In, P: Places> Step<In> for Column<P> {
    type Out = (usize, In);
    const NUMBERS_COLUMNS: bool = true;
    #[inline(always)]
    unsafe fn apply<M: Machine>(&self, index: usize, item: In) -> Result<Option<(usize, In)>, Fault> {
        // SAFETY: the promises of the caller and of `new`.
        Ok(Some((unsafe { self.0.place::<M>(index) }.column, item)))
    }
}
