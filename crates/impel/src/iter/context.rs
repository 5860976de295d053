//! Buffers that a closure reads freely.

use super::{
    DeviceIterator, IndexedDeviceIterator, IntoDeviceIterator, Map, Ordered, PartitionPoints, bins, collect,
    collective, expand,
    level::{AllowsCollective, Collective, KnowsPositions, Level},
    per_item, reduce,
};
use crate::{
    Atomic, AtomicSlice, DeviceClosure, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Integer, Plain, Result,
    call::Call,
};
use impel_kernels::{
    for_each_tuple,
    func::{InContext, SliceView, View},
    pass::Feed,
    source::Source,
    step,
};
use std::{cmp::Ordering, ops::Range};

/// What [`with`](DeviceIterator::with) takes: a borrowed buffer, an [`AtomicSlice`], or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be lent to a closure",
    note = "`with` takes `&buffer`, a `slice`, `buffer.as_atomic()`, or a tuple of them; capture other values with `move`"
)]
pub trait Context: Copy {
    /// What the closure gets: a `&[T]` for each buffer.
    type Slices;
    /// Not public API.
    #[doc(hidden)]
    type View: View<Slices = Self::Slices>;

    /// Not public API. The view must not reach a kernel before `bind` has succeeded.
    #[doc(hidden)]
    fn view(self) -> Self::View;
    /// Not public API.
    #[doc(hidden)]
    fn bind(self, call: &mut Call) -> Result<()>;
}

macro_rules! buffers {
    ($($buffer:ty, T: $bound:ident => $seen:ty, |$this:ident| $slice:expr;)*) => {$(
        impl<'a, T: $bound> Context for $buffer {
            type Slices = &'a [$seen];
            type View = SliceView<'a, $seen>;

            fn view($this) -> Self::View {
                let slice: DeviceSlice<'a, T> = $slice;
                // SAFETY: the items are borrowed for `'a`, to read or as atomics of the same layout, and `bind` checks
                // their device.
                unsafe { SliceView::new(slice.as_ptr().cast(), slice.len()) }
            }

            fn bind($this, call: &mut Call) -> Result<()> {
                let slice: DeviceSlice<'a, T> = $slice;
                slice.bind(call).map(drop)
            }
        }
    )*};
}

buffers! {
    &'a DeviceVec<T>, T: Element => T, |self| self.into();
    DeviceSlice<'a, T>, T: Element => T, |self| self;
    &DeviceSlice<'a, T>, T: Element => T, |self| self.into();
    &'a DeviceSliceMut<'_, T>, T: Element => T, |self| self.into();
    AtomicSlice<'a, T>, T: Atomic => T::Cell, |self| self.0;
}

macro_rules! tuple {
    ($(($type:ident $i:tt))*) => {
        impl<$($type: Context),*> Context for ($($type,)*) {
            type Slices = ($($type::Slices,)*);
            type View = ($($type::View,)*);

            fn view(self) -> Self::View {
                ($(self.$i.view(),)*)
            }

            fn bind(self, call: &mut Call) -> Result<()> {
                $(self.$i.bind(call)?;)*
                Ok(())
            }
        }
    };
}
for_each_tuple!(tuple);

/// A pipeline that keeps the buffers of a later closure borrowed, and checks their device.
#[derive(Clone, Debug)]
pub struct Lending<I, C>(I, C);

impl<I: DeviceIterator, C: Context> DeviceIterator for Lending<I, C> {
    type Item = I::Item;
    type Level = I::Level;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = I::Item> + use<I, C>> {
        self.1.bind(call)?;
        self.0.feed(call)
    }
}

impl<I: IndexedDeviceIterator, C: Context> IndexedDeviceIterator for Lending<I, C> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = I::Item> + use<I, C>> {
        self.1.bind(call)?;
        self.0.source(call)
    }
}

/// A pipeline whose next closure takes buffers as its last argument: see [`DeviceIterator::with`].
///
/// Each method is the one of the same name on any pipeline. The buffers are never part of the item.
///
/// ```
/// # use impel::prelude::*;
/// # let device = Device::cpu();
/// // The items are indices of `weight`, in the order of their weights.
/// let weight = device.upload(&[30, 10, 20, 40])?;
/// let (ids, more) = (device.upload(&[1usize, 0])?, device.upload(&[2usize, 3])?);
/// let with_weight = || ids.iter().with(&weight);
/// let heavier = |a: usize, b: usize, weight: &[i32]| if weight[b] > weight[a] { b } else { a };
///
/// assert_eq!(with_weight().reduce(heavier)?, Some(0));
/// assert_eq!(with_weight().inclusive_scan(heavier).collect()?.to_vec()?, [1, 0]);
/// assert_eq!(with_weight().exclusive_scan(2, heavier).collect()?.to_vec()?, [2, 2]);
/// assert_eq!(with_weight().expand(|id, weight| 0..weight[id]).count()?, 40);
/// assert_eq!(with_weight().filter_map(|id, weight| weight.get(id + 3).copied()).sum()?, 40);
/// assert_eq!(with_weight().position_first(|id, weight| weight[id] > 15)?, Some(1));
/// assert!(with_weight().any(|id, weight| weight[id] == 10)? && !with_weight().all(|id, weight| weight[id] == 10)?);
///
/// let merged = with_weight().ordered_by(|&a, &b, weight| weight[a].cmp(&weight[b])).merge(&more).collect()?;
/// assert_eq!(merged.to_vec()?, [1, 2, 0, 3]);
/// let places = with_weight().partition_point_in(&more, |&other, &id, weight| weight[other] < weight[id]);
/// assert_eq!(places.collect()?.to_vec()?, [0, 1]);
///
/// let mut heaviest = device.upload(&[2usize])?;
/// ids.iter().map(|id| (0, id)).with(&weight).scatter_reduce_into(&mut heaviest, heavier)?;
/// assert_eq!(heaviest.get(0)?, 0);
/// # Ok::<(), impel::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "`with` does nothing until a closure follows"]
pub struct With<I, C>(Lending<I, C>);

impl<I, C: Context> With<I, C> {
    pub(super) fn new(input: I, buffers: C) -> Self {
        Self(Lending(input, buffers))
    }

    /// The pipeline, and the closure with its context. The closure may only run on that pipeline.
    pub(super) fn attach<F>(self, f: F) -> (Lending<I, C>, InContext<F, C::View>) {
        let view = self.0.1.view();
        (self.0, InContext { f, view })
    }
}

impl<I: DeviceIterator, C: Context> With<I, C> {
    /// See [`DeviceIterator::map`].
    pub fn map<U, F>(self, f: F) -> Map<Lending<I, C>, InContext<F, C::View>>
    where
        F: Fn(I::Item, C::Slices) -> U + DeviceClosure,
    {
        let (input, f) = self.attach(f);
        Map::new(input, f)
    }

    /// See [`DeviceIterator::filter`].
    pub fn filter<F>(self, test: F) -> impl DeviceIterator<Item = I::Item, Level = <I::Level as Level>::Filtered>
    where
        F: Fn(&I::Item, C::Slices) -> bool + DeviceClosure,
    {
        let (input, test) = self.attach(test);
        per_item::thinned(input, step::Filter(test))
    }

    /// See [`DeviceIterator::filter_map`].
    pub fn filter_map<U, F>(self, f: F) -> impl DeviceIterator<Item = U, Level = <I::Level as Level>::Filtered>
    where
        F: Fn(I::Item, C::Slices) -> Option<U> + DeviceClosure,
    {
        let (input, f) = self.attach(f);
        per_item::thinned(input, step::FilterMap(f))
    }

    /// See [`CollectiveOps::expand`](super::CollectiveOps::expand).
    pub fn expand<N: Integer, F>(self, range: F) -> impl DeviceIterator<Item = (I::Item, N), Level = Collective>
    where
        I: DeviceIterator<Item: Element, Level: AllowsCollective>,
        F: Fn(I::Item, C::Slices) -> Range<N> + DeviceClosure,
    {
        let (input, range) = self.attach(range);
        expand::expand(input, range)
    }

    /// See [`CollectiveOps::inclusive_scan`](super::CollectiveOps::inclusive_scan).
    pub fn inclusive_scan<F>(
        self,
        op: F,
    ) -> impl DeviceIterator<Item = I::Item, Level = <I::Level as AllowsCollective>::Scanned>
    where
        I: DeviceIterator<Item: Element, Level: AllowsCollective>,
        F: Fn(I::Item, I::Item, C::Slices) -> I::Item + DeviceClosure,
    {
        let (input, op) = self.attach(op);
        collective::inclusive_scan(input, op)
    }

    /// See [`CollectiveOps::exclusive_scan`](super::CollectiveOps::exclusive_scan).
    pub fn exclusive_scan<F>(
        self,
        init: I::Item,
        op: F,
    ) -> impl DeviceIterator<Item = I::Item, Level = <I::Level as AllowsCollective>::Scanned>
    where
        I: DeviceIterator<Item: Element, Level: AllowsCollective>,
        F: Fn(I::Item, I::Item, C::Slices) -> I::Item + DeviceClosure,
    {
        let (input, op) = self.attach(op);
        collective::exclusive_scan(input, init, op)
    }

    /// See [`MergeOps::ordered_by`](super::MergeOps::ordered_by).
    pub fn ordered_by<F>(self, compare: F) -> Ordered<Lending<I, C>, InContext<F, C::View>>
    where
        F: Fn(&I::Item, &I::Item, C::Slices) -> Ordering + DeviceClosure,
    {
        let (input, compare) = self.attach(compare);
        Ordered::new(input, compare)
    }

    /// See [`SearchOps::partition_point_in`](super::SearchOps::partition_point_in).
    #[expect(clippy::type_complexity)]
    pub fn partition_point_in<S, F>(
        self,
        sorted: S,
        is_before: F,
    ) -> PartitionPoints<Lending<I, C>, S::Iter, InContext<F, C::View>>
    where
        S: IntoDeviceIterator<Item: Element, Iter: IndexedDeviceIterator + Clone>,
        F: Fn(&S::Item, &I::Item, C::Slices) -> bool + DeviceClosure,
    {
        let (input, is_before) = self.attach(is_before);
        PartitionPoints::new(input, sorted.into_device_iter(), is_before)
    }

    /// See [`BinOps::scatter_reduce_into`](super::BinOps::scatter_reduce_into).
    pub fn scatter_reduce_into<'a, N: Integer, T: Plain, F>(
        self,
        target: impl Into<DeviceSliceMut<'a, T>>,
        op: F,
    ) -> Result<()>
    where
        I: DeviceIterator<Item = (N, T)>,
        F: Fn(T, T, C::Slices) -> T + DeviceClosure,
    {
        let (input, op) = self.attach(op);
        bins::scatter_reduce(input, target.into(), op)
    }

    /// See [`CollectOps::for_each`](super::CollectOps::for_each).
    pub fn for_each<F: Fn(I::Item, C::Slices) + DeviceClosure>(self, f: F) -> Result<()> {
        collect::drain(self.map(f))
    }

    /// See [`ReduceOps::reduce`](super::ReduceOps::reduce).
    pub fn reduce<F>(self, op: F) -> Result<Option<I::Item>>
    where
        I::Item: Element,
        F: Fn(I::Item, I::Item, C::Slices) -> I::Item + DeviceClosure,
    {
        let (input, op) = self.attach(op);
        reduce::reduce(input, op)
    }

    /// See [`ReduceOps::any`](super::ReduceOps::any).
    pub fn any<F: Fn(I::Item, C::Slices) -> bool + DeviceClosure>(self, test: F) -> Result<bool> {
        reduce::contains(self.map(test), true)
    }

    /// See [`ReduceOps::all`](super::ReduceOps::all).
    pub fn all<F: Fn(I::Item, C::Slices) -> bool + DeviceClosure>(self, test: F) -> Result<bool> {
        Ok(!reduce::contains(self.map(test), false)?)
    }

    /// See [`ReduceOps::position_first`](super::ReduceOps::position_first).
    pub fn position_first<F: Fn(I::Item, C::Slices) -> bool + DeviceClosure>(self, test: F) -> Result<Option<usize>>
    where
        I::Level: KnowsPositions,
    {
        reduce::first_true(self.map(test))
    }
}
