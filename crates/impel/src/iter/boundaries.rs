//! The ways to cut a pipeline into segments.

use super::{
    Func,
    level::{Collective, Keyed, Level},
    marks::{mark_changes, value_of},
};
use crate::{
    DeviceSlice, DeviceVec, Element, Error, Integer, Result,
    call::Call,
    launch::{self, collect::collect},
};
use impel_kernels::{
    consumer::FindStray,
    feed::{BySize, Chunks, Linear, MarkOffsets, Offsets, ReduceMarked, ReduceOffsets, Stored},
    func::Operator,
    pass::Feed,
    rows::{Even, OnSecond, Places, ReduceRows, Then},
    source::{Chain, Repeat, Source},
    step::{Enumerate, FilterMap, Map, Step, Stepped},
};
use std::fmt;

/// A way to cut items of type `T` into [`Segments`](super::Segments): [`ByWidth`], [`ByTest`] or [`ByOffsets`].
pub trait Boundaries<T>: Sized {
    /// The level after a reduce.
    type Reduced: Level;
    /// What a segment gives that has a `V` unless it is empty: an `Option<V>` between offsets, and otherwise a `V`.
    type OrEmpty<V: Element>: Element;

    /// Not public API.
    #[doc(hidden)]
    fn some<V: Element>(value: V) -> Self::OrEmpty<V>;
    /// Not public API: what an empty segment gives, if there can be one.
    #[doc(hidden)]
    fn none<V: Element>() -> Option<Self::OrEmpty<V>>;
    /// Not public API.
    #[doc(hidden)]
    fn get<V: Element>(value: Self::OrEmpty<V>) -> Option<V>;
    /// Not public API.
    #[doc(hidden)]
    fn map<V: Element, W: Element>(value: Self::OrEmpty<V>, f: impl FnOnce(V) -> W) -> Self::OrEmpty<W>;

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

    /// Not public API: where each item lies.
    #[doc(hidden)]
    fn places<S: Source<Item = T>>(&self, source: S, call: &mut Call) -> Result<impl Places + use<Self, T, S>>;

    /// Not public API: the total of each segment, after two steps. The second is one that makes items larger.
    #[doc(hidden)]
    fn reduce<S: Source<Item = T>, U: Copy, V: Copy, St: Step<T, Out = U>, Late: Step<U, Out = V>, Op: Operator<V>>(
        self,
        source: S,
        step: St,
        late: Late,
        empty: Option<V>,
        op: Op,
        call: &mut Call,
    ) -> Result<impl Feed<Item = V> + use<Self, T, S, U, V, St, Late, Op>>;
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

/// Implements `OrEmpty` for boundaries that are `NeverEmpty`.
macro_rules! never_empty {
    () => {
        type OrEmpty<V: Element> = V;

        fn some<V: Element>(value: V) -> V {
            value
        }
        fn none<V: Element>() -> Option<V> {
            None
        }
        fn get<V: Element>(value: V) -> Option<V> {
            Some(value)
        }
        fn map<V: Element, W: Element>(value: V, f: impl FnOnce(V) -> W) -> W {
            f(value)
        }
    };
}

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
    never_empty!();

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

    fn places<S: Source<Item = T>>(&self, source: S, call: &mut Call) -> Result<impl Places + use<Same, T, S>> {
        fn placed<T>((position, (starts, _)): (usize, (bool, T))) -> (bool, usize) {
            (starts, position)
        }
        let marks = Stepped { input: mark_changes(source, self.0), step: Enumerate };
        // SAFETY: the first item has none before it, and so is marked.
        unsafe {
            launch::rows::places(call, Stepped { input: marks, step: Map(placed::<T>) }, source.len(), source.len())
        }
    }

    fn reduce<S: Source<Item = T>, U: Copy, V: Copy, St: Step<T, Out = U>, Late: Step<U, Out = V>, Op: Operator<V>>(
        self,
        source: S,
        step: St,
        late: Late,
        _: Option<V>,
        op: Op,
        _: &mut Call,
    ) -> Result<impl Feed<Item = V> + use<Same, T, S, U, V, St, Late, Op>> {
        fn keyless<V>(value: V) -> ((), V) {
            ((), value)
        }
        let step = OnSecond::<_, false>(Then(Then(step, late), Map(keyless::<V>)));
        let input = Stepped { input: mark_changes(source, self.0), step };
        Ok(Stepped { input: ReduceMarked::new(input, op), step: Map(value_of::<(), V>) })
    }
}

/// Boundaries that are known by position.
pub(super) trait Positions: Sized {
    /// The boundaries of `len` items. Whoever uses them must [check](Offsets::check) them first.
    fn offsets(self, len: usize, call: &mut Call) -> Result<impl Offsets + use<Self>>;
}

/// Implements what all `Positions` do alike. One impl for them all would show that trait in the reference.
macro_rules! by_position {
    ($($parameter:tt),*) => {
        type Reduced = Collective;

        fn mark<S: Source<Item = T>>(
            self,
            source: S,
            call: &mut Call,
        ) -> Result<impl Feed<Item = (bool, T)> + use<$($parameter,)* T, S>> {
            let offsets = Positions::offsets(self, source.len(), call)?;
            // SAFETY: they are for this length.
            Ok(unsafe { MarkOffsets::new(source, offsets) })
        }

        fn offsets<S: Source<Item = T>>(
            self,
            source: S,
            call: &mut Call,
        ) -> Result<impl Offsets + use<$($parameter,)* T, S>> {
            Positions::offsets(self, source.len(), call)
        }
    };
}

/// The boundaries of [`chunks`](super::CollectiveOps::chunks).
#[derive(Clone, Copy, Debug)]
pub struct ByWidth(pub(super) usize);

impl ByWidth {
    fn width(self) -> Result<usize> {
        if self.0 == 0 { Err(Error::invalid("the width of `chunks` must not be 0")) } else { Ok(self.0) }
    }
}

impl Positions for ByWidth {
    fn offsets(self, len: usize, _: &mut Call) -> Result<impl Offsets + use<>> {
        Ok(Chunks::new(len, self.width()?))
    }
}

impl<T> Boundaries<T> for ByWidth {
    by_position!();
    never_empty!();

    fn places<S: Source<Item = T>>(&self, source: S, _: &mut Call) -> Result<impl Places + use<T, S>> {
        Ok(Even::new(source.len(), self.width()?))
    }

    fn reduce<S: Source<Item = T>, U: Copy, V: Copy, St: Step<T, Out = U>, Late: Step<U, Out = V>, Op: Operator<V>>(
        self,
        source: S,
        step: St,
        late: Late,
        _: Option<V>,
        op: Op,
        _: &mut Call,
    ) -> Result<impl Feed<Item = V> + use<T, S, U, V, St, Late, Op>> {
        let (len, width) = (source.len(), self.width()?);
        let (input, chunks) = (Stepped { input: source, step }, Chunks::new(len, width));
        Error::add_lengths(len, chunks.segments())?;
        // SAFETY: the rows are even, never empty, and for this length.
        unsafe {
            let in_strips = ReduceRows::new(input, late, Even::new(len, width), op, 0);
            Ok(BySize::new(in_strips, ReduceOffsets::new(Stepped { input, step: late }, chunks, None, op)))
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

impl<'a, N: Integer, T> Boundaries<T> for ByOffsets<'a, N> {
    by_position!('a, N);
    type OrEmpty<V: Element> = Option<V>;

    fn some<V: Element>(value: V) -> Option<V> {
        Some(value)
    }
    fn none<V: Element>() -> Option<Option<V>> {
        Some(None)
    }
    fn get<V: Element>(value: Option<V>) -> Option<V> {
        value
    }
    fn map<V: Element, W: Element>(value: Option<V>, f: impl FnOnce(V) -> W) -> Option<W> {
        value.map(f)
    }

    fn places<S: Source<Item = T>>(&self, source: S, call: &mut Call) -> Result<impl Places + use<'a, N, T, S>> {
        let (len, offsets) = (source.len(), Positions::offsets(*self, source.len(), call)?);
        fn position<N: Integer>(offset: N) -> usize {
            offset.widen() as usize
        }
        call.before(move |call| launch::check_offsets(call, offsets));
        // Empty segments would all set the same bit.
        let marked = mark_changes(Stepped { input: self.0.bind(call)?, step: Map(position::<N>) }, usize::eq);
        // SAFETY: unless they are refused, the offsets start at 0 and end at the length.
        unsafe { launch::rows::places(call, marked, len, offsets.segments().min(len)) }
    }

    fn reduce<S: Source<Item = T>, U: Copy, V: Copy, St: Step<T, Out = U>, Late: Step<U, Out = V>, Op: Operator<V>>(
        self,
        source: S,
        step: St,
        late: Late,
        empty: Option<V>,
        op: Op,
        call: &mut Call,
    ) -> Result<impl Feed<Item = V> + use<'a, N, T, S, U, V, St, Late, Op>> {
        let offsets = Positions::offsets(self, source.len(), call)?;
        Error::add_lengths(source.len(), offsets.segments())?;
        // SAFETY: they are for this length, and only boundaries that are `NeverEmpty` are reduced without `empty`.
        Ok(unsafe { ReduceOffsets::new(Stepped { input: source, step: Then(step, late) }, offsets, empty, op) })
    }
}

fn rises<N: Integer>(before: &N, offset: &N) -> bool {
    before.widen() <= offset.widen()
}
