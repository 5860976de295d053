//! What stands between `.with(buffers)` and the closure that gets them.
//!
//! The attribute `lending` gives [`With`] and [`ColumnsWith`] their methods, each of which starts with `lend`.

use super::{Columns, Context, DeviceIterator, GrowableColumns, IndexedDeviceIterator};
use crate::{Error, Result, call::Call};
use impel_kernels::{pass::Feed, source::Source};
use std::fmt;

/// A pipeline that keeps the buffers of a later closure borrowed, and checks their device: see [`With`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Lending<I, C>(I, C, usize);

impl<I, C: Context> Lending<I, C> {
    /// It must be made before the closure gets the buffers' lengths, so that it notices if they change.
    pub(super) fn new(input: I, buffers: C) -> Self {
        Self(input, buffers, buffers.undone())
    }

    fn bind_buffers(&self, call: &mut Call) -> Result<()> {
        let Self(_, buffers, undone) = *self;
        buffers.bind(call)?;
        if buffers.undone() == undone { Ok(()) } else { Err(Error::broken_promise()) }
    }
}

impl<I: DeviceIterator, C: Context> DeviceIterator for Lending<I, C> {
    type Item = I::Item;
    type Level = I::Level;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = I::Item> + use<I, C>> {
        self.bind_buffers(call)?;
        self.0.feed(call)
    }
}

impl<I: IndexedDeviceIterator, C: Context> IndexedDeviceIterator for Lending<I, C> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = I::Item> + use<I, C>> {
        self.bind_buffers(call)?;
        self.0.source(call)
    }
}

#[doc(hidden)]
impl<I: Columns + ?Sized, C: Context> Columns for Lending<&mut I, C> {
    type Row = I::Row;
    type Raw = I::Raw;

    fn bind(&mut self, call: &mut Call) -> Result<I::Raw> {
        self.bind_buffers(call)?;
        self.0.bind(call)
    }
}

#[doc(hidden)]
impl<I: GrowableColumns, C: Context> GrowableColumns for Lending<&mut I, C> {
    fn truncate_rows(&mut self, len: usize, call: &Call) {
        self.0.truncate_rows(len, call);
    }
}

/// A pipeline or its segments, whose next closure takes buffers as its last argument: see [`DeviceIterator::with`].
///
/// It has each of their methods that takes a closure. The buffers are never part of the item.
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
pub struct With<I, C>(pub(super) I, pub(super) C);

impl<I: DeviceIterator, C: Context> With<I, C> {
    pub(super) fn lend(self) -> (Lending<I, C>, C) {
        (Lending::new(self.0, self.1), self.1)
    }
}

/// Columns whose next closure takes buffers as its last argument: see [`SortOps::with`](super::SortOps::with).
///
/// It has each method of columns that takes a closure.
#[must_use = "`with` does nothing until a closure follows"]
pub struct ColumnsWith<'a, I: ?Sized, C>(pub(super) &'a mut I, pub(super) C);

impl<'a, I: ?Sized, C: Context> ColumnsWith<'a, I, C> {
    pub(super) fn lend(self) -> (Lending<&'a mut I, C>, C) {
        (Lending::new(self.0, self.1), self.1)
    }
}

impl<I: ?Sized, C> fmt::Debug for ColumnsWith<'_, I, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnsWith").finish_non_exhaustive()
    }
}
