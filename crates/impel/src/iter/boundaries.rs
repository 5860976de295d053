//! The ways to cut a pipeline into segments.

use super::{
    Compose, Func,
    level::{Collective, Keyed, Level},
    marks::{mark_changes, value_of},
};
use crate::{
    DeviceSlice, DeviceVec, Error, Integer, Result,
    call::Call,
    launch::{self, collect::collect},
};
use impel_kernels::{
    consumer::FindStray,
    feed::{Chunks, Linear, MarkOffsets, Offsets, ReduceMarked, ReduceOffsets, Stored},
    func::Operator,
    pass::Feed,
    source::{Chain, Repeat, Source},
    step::{Enumerate, FilterMap, Map, MapSecond, Stepped},
};
use std::fmt;

/// A way to cut items of type `T` into [`Segments`](super::Segments): [`ByWidth`], [`ByTest`] or [`ByOffsets`].
pub trait Boundaries<T>: Sized {
    /// The level after a reduce.
    type Reduced: Level;

    /// Not public API: marks the first item of each segment.
    #[doc(hidden)]
    fn mark<S: Source<Item = T>>(
        self,
        source: S,
        call: &mut Call,
    ) -> Result<impl Feed<Item = (bool, T)> + use<Self, T, S>>;

    /// Not public API: where each segment starts. It waits if only the items can tell.
    #[doc(hidden)]
    fn offsets<S: Source<Item = T>>(self, source: S, call: &mut Call) -> Result<impl Offsets + use<Self, T, S>>;

    /// Not public API: the total of `f` over each segment.
    #[doc(hidden)]
    fn reduce<S: Source<Item = T>, U: Copy, F: Func<(T,), Output = U>, Op: Operator<U>>(
        self,
        source: S,
        f: F,
        empty: Option<U>,
        op: Op,
        call: &mut Call,
    ) -> Result<impl Feed<Item = U> + use<Self, T, S, U, F, Op>>;
}

mod private {
    #[expect(unnameable_types)]
    pub trait Sealed {}
}

/// The [`Boundaries`] that make no empty segment.
#[diagnostic::on_unimplemented(
    message = "a segment between offsets can be empty, and `reduce` has no value for it",
    label = "use `reduce_or(empty, op)`"
)]
pub trait NeverEmpty: private::Sealed {}

impl private::Sealed for ByWidth {}
impl<F> private::Sealed for ByTest<F> {}
impl NeverEmpty for ByWidth {}
impl<F> NeverEmpty for ByTest<F> {}

/// The boundaries of [`chunk_by`](super::CollectiveOps::chunk_by).
#[derive(Clone, Copy)]
pub struct ByTest<F>(pub(super) F);

impl<F> fmt::Debug for ByTest<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ByTest").finish_non_exhaustive()
    }
}

// `chunk_by` has seen to it that the items may be read any number of times.
impl<T: Copy, Same: for<'a> Func<(&'a T, &'a T), Output = bool>> Boundaries<T> for ByTest<Same> {
    type Reduced = Keyed;

    fn mark<S: Source<Item = T>>(
        self,
        source: S,
        _: &mut Call,
    ) -> Result<impl Feed<Item = (bool, T)> + use<Same, T, S>> {
        Ok(mark_changes(source, self.0))
    }

    fn offsets<S: Source<Item = T>>(self, source: S, call: &mut Call) -> Result<impl Offsets + use<Same, T, S>> {
        fn start<T>((position, (starts, _)): (usize, (bool, T))) -> Option<usize> {
            starts.then_some(position)
        }
        let marks = Stepped { input: mark_changes(source, self.0), step: Enumerate };
        let starts: DeviceVec<usize> = collect(call, Stepped { input: marks, step: FilterMap(start::<T>) })?;
        let offsets = call.scratch(starts.len() + 1)?;
        let all = Chain(starts.as_slice().bind(call)?, Repeat { value: source.len(), len: 1 });
        launch::write(call, Linear(all), offsets)?;
        // SAFETY: there is one, and none is stray.
        Ok(unsafe { Stored::new(offsets, source.len()) })
    }

    fn reduce<S: Source<Item = T>, U: Copy, F: Func<(T,), Output = U>, Op: Operator<U>>(
        self,
        source: S,
        f: F,
        _: Option<U>,
        op: Op,
        _: &mut Call,
    ) -> Result<impl Feed<Item = U> + use<Same, T, S, U, F, Op>> {
        fn keyless<U>(value: U) -> ((), U) {
            ((), value)
        }
        let input = Stepped { input: mark_changes(source, self.0), step: MapSecond(Compose(f, keyless::<U>)) };
        Ok(Stepped { input: ReduceMarked::new(input, op), step: Map(value_of::<(), U>) })
    }
}

/// Boundaries that are known by position.
pub(super) trait Positions: Sized {
    /// The boundaries of `len` items. Whoever uses them must [check](Offsets::check) them first.
    fn offsets(self, len: usize, call: &mut Call) -> Result<impl Offsets + use<Self>>;
}

/// One impl for all `Positions` would show that trait in the reference.
macro_rules! by_position {
    ($name:ident $(<$lifetime:lifetime, $integer:ident>)?) => {
        impl<$($lifetime, $integer: Integer,)? T> Boundaries<T> for $name$(<$lifetime, $integer>)? {
            type Reduced = Collective;

            fn mark<S: Source<Item = T>>(
                self,
                source: S,
                call: &mut Call,
            ) -> Result<impl Feed<Item = (bool, T)> + use<$($lifetime, $integer,)? T, S>> {
                let offsets = Positions::offsets(self, source.len(), call)?;
                // SAFETY: they are for this length.
                Ok(unsafe { MarkOffsets::new(source, offsets) })
            }

            fn offsets<S: Source<Item = T>>(
                self,
                source: S,
                call: &mut Call,
            ) -> Result<impl Offsets + use<$($lifetime, $integer,)? T, S>> {
                Positions::offsets(self, source.len(), call)
            }

            fn reduce<S: Source<Item = T>, U: Copy, F: Func<(T,), Output = U>, Op: Operator<U>>(
                self,
                source: S,
                f: F,
                empty: Option<U>,
                op: Op,
                call: &mut Call,
            ) -> Result<impl Feed<Item = U> + use<$($lifetime, $integer,)? T, S, U, F, Op>> {
                let offsets = Positions::offsets(self, source.len(), call)?;
                Error::add_lengths(source.len(), offsets.segments())?;
                // SAFETY: they are for this length, and only boundaries that are `NeverEmpty` are reduced without `empty`.
                Ok(unsafe { ReduceOffsets::new(Stepped { input: source, step: Map(f) }, offsets, empty, op) })
            }
        }
    };
}
by_position!(ByWidth);
by_position!(ByOffsets<'a, N>);

/// The boundaries of [`chunks`](super::CollectiveOps::chunks).
#[derive(Clone, Copy, Debug)]
pub struct ByWidth(pub(super) usize);

impl Positions for ByWidth {
    fn offsets(self, len: usize, _: &mut Call) -> Result<impl Offsets + use<>> {
        match self.0 {
            0 => Err(Error::invalid("the width of `chunks` must not be 0")),
            width => Ok(Chunks::new(len, width)),
        }
    }
}

/// The boundaries of [`segments`](super::CollectiveOps::segments).
#[derive(Clone, Copy)]
pub struct ByOffsets<'a, N>(pub(super) DeviceSlice<'a, N>);

impl<N> fmt::Debug for ByOffsets<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ByOffsets").field("len", &self.0.raw.len()).finish_non_exhaustive()
    }
}

impl<'a, N: Integer> Positions for ByOffsets<'a, N> {
    fn offsets(self, len: usize, call: &mut Call) -> Result<impl Offsets + use<'a, N>> {
        let offsets = self.0.bind(call)?;
        if offsets.len() == 0 {
            return Err(Error::invalid("there must be one offset more than there are segments, but there is none"));
        }
        // SAFETY: there is one, and a pipeline has only one stage with segments.
        let stored = unsafe { Stored::new(offsets, len) };
        call.before(move |call| launch::queue(call, mark_changes(offsets, rises::<N>), FindStray(stored)));
        Ok(stored)
    }
}

fn rises<N: Integer>(before: &N, offset: &N) -> bool {
    before.widen() <= offset.widen()
}
