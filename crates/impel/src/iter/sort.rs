//! Sorts of buffers in place.

use super::{
    Columns, Context,
    segments::{ByOffsets, Positions},
};
use crate::{DeviceClosure, DeviceSlice, Element, Integer, Result, call::Call, launch, sort};
use impel_kernels::{
    feed::{Check, Linear},
    func::InContext,
    sort::{ByKey, Compare, Itself, Key},
    source::{Repeat, Source},
    step::Stepped,
};
use std::{cmp::Ordering, fmt};

/// What a sort can order by without a comparator: integers, `bool`, `char`, floats, and tuples, arrays and
/// [`Reverse`](std::cmp::Reverse) of them.
///
/// The order is that of `std`. Among floats the two zeros are equal, and every NaN comes last, also under `Reverse`.
///
/// On a GPU a key of up to 128 bits takes a radix sort, with one pass for each byte in which the keys differ.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no key to sort by",
    label = "not a `SortKey`",
    note = "a key is a number, `bool`, `char`, or a tuple, array or `Reverse` of keys; for other orders use `sort_by`"
)]
pub trait SortKey: Element + Key {}

impl<K: Element + Key> SortKey for K {}

/// Stable sorts of one buffer, or of a tuple of equally long columns such as `(&mut a, &mut b)`, whose rows are then
/// tuples. Each takes as much memory again while it runs.
///
/// Keys and comparators run many times for a row. If one panics, or its answers contradict each other, the buffers still
/// hold every row once, in an unspecified order.
pub trait SortOps: Columns {
    /// Sorts rows that are their own [key](SortKey).
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut x = device.upload(&[2.5, -1.0, f32::INFINITY, 0.5])?;
    /// x.sort()?;
    /// assert_eq!(x.to_vec()?, [-1.0, 0.5, 2.5, f32::INFINITY]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("stable_sort", "DeviceRadixSort", "SortKeys"))]
    fn sort(&mut self) -> Result<()>
    where
        Self::Row: SortKey,
    {
        Call::run(|call| {
            let rows = self.bind(call)?;
            sort::by_key::<_, Self::Row, true>(call, rows, Itself)
        })
    }

    /// Sorts by a [key](SortKey) of each row. Thrust's function of this name is this method on a pair of columns.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # use std::cmp::Reverse;
    /// # let device = Device::cpu();
    /// let (mut keys, mut values) = (device.upload(&[1, 3, 1])?, device.upload(&['a', 'b', 'c'])?);
    /// (&mut keys, &mut values).sort_by_key(|&(key, _)| Reverse(key))?;
    /// assert_eq!(values.to_vec()?, ['b', 'a', 'c']);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("stable_sort_by_key", "SortPairs", "SortKeysDescending", "SortPairsDescending"))]
    fn sort_by_key<K: SortKey, F: Fn(&Self::Row) -> K + DeviceClosure>(&mut self, key: F) -> Result<()> {
        Call::run(|call| {
            let rows = self.bind(call)?;
            sort::by_key::<_, K, false>(call, rows, key)
        })
    }

    /// Sorts by a comparator. This is a merge sort: where a key can give the order, `sort_by_key` is faster.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut fractions = device.upload(&[(3, 4), (1, 2), (2, 3)])?;
    /// fractions.sort_by(|a, b| (a.0 * b.1).cmp(&(b.0 * a.1)))?;
    /// assert_eq!(fractions.to_vec()?, [(1, 2), (2, 3), (3, 4)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("DeviceMergeSort", "StableSortKeys", "StableSortPairs"))]
    fn sort_by<F: Fn(&Self::Row, &Self::Row) -> Ordering + DeviceClosure>(&mut self, compare: F) -> Result<()> {
        Call::run(|call| {
            let rows = self.bind(call)?;
            sort::by(call, rows, compare)
        })
    }

    /// Sorts each segment on its own. Segment `i` is the rows `offsets[i]..offsets[i + 1]`, and the offsets must rise
    /// from 0 to the number of rows without falling. The work is balanced whatever the segments' lengths.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (mut x, offsets) = (device.upload(&[9, 7, 8, 2, 1])?, device.upload(&[0, 3, 3, 5])?);
    /// x.sort_segments(&offsets)?;
    /// assert_eq!(x.to_vec()?, [7, 8, 9, 1, 2]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("DeviceSegmentedSort", "DeviceSegmentedRadixSort", "segmented_sort"))]
    fn sort_segments<'a, N: Integer>(&mut self, offsets: impl Into<DeviceSlice<'a, N>>) -> Result<()>
    where
        Self::Row: SortKey,
    {
        Call::run(|call| sort_segments(call, self, offsets.into(), ByKey(Itself)))
    }

    /// Sorts each [segment](Self::sort_segments) by a [key](SortKey) of each row.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (mut columns, mut values) = (device.upload(&[4, 0, 2, 1])?, device.upload(&[0.1, 0.2, 0.3, 0.4])?);
    /// let row_offsets = device.upload(&[0, 2, 4])?;
    /// (&mut columns, &mut values).sort_segments_by_key(&row_offsets, |&(column, _)| column)?;
    /// assert_eq!(values.to_vec()?, [0.2, 0.1, 0.4, 0.3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn sort_segments_by_key<'a, N: Integer, K: SortKey, F: Fn(&Self::Row) -> K + DeviceClosure>(
        &mut self,
        offsets: impl Into<DeviceSlice<'a, N>>,
        key: F,
    ) -> Result<()> {
        Call::run(|call| sort_segments(call, self, offsets.into(), ByKey(key)))
    }

    /// Sorts each [segment](Self::sort_segments) by a comparator.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (mut x, offsets) = (device.upload(&[1, 2, 3, 4, 5])?, device.upload(&[0, 2, 5])?);
    /// x.sort_segments_by(&offsets, |a, b| b.cmp(a))?;
    /// assert_eq!(x.to_vec()?, [2, 1, 5, 4, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn sort_segments_by<'a, N: Integer, F: Fn(&Self::Row, &Self::Row) -> Ordering + DeviceClosure>(
        &mut self,
        offsets: impl Into<DeviceSlice<'a, N>>,
        compare: F,
    ) -> Result<()> {
        Call::run(|call| sort_segments(call, self, offsets.into(), compare))
    }

    /// Gives the closure of the sort that follows one more argument: the buffers, as bounds-checked slices.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (mut ids, ages) = (device.upload(&[0, 1, 2])?, device.upload(&[41, 7, 23])?);
    /// ids.with(&ages).sort_by_key(|&id, ages| ages[id])?;
    /// assert_eq!(ids.to_vec()?, [1, 2, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn with<B: Context>(&mut self, buffers: B) -> ColumnsWith<'_, Self, B> {
        ColumnsWith { columns: self, buffers }
    }
}

impl<C: Columns> SortOps for C {}

fn sort_segments<C: Columns + ?Sized, N: Integer>(
    call: &mut Call,
    columns: &mut C,
    offsets: DeviceSlice<'_, N>,
    compare: impl Compare<C::Row>,
) -> Result<()> {
    let rows = columns.bind(call)?;
    call.needs_host(sort::LONGEST_SEGMENT)?;
    let offsets = ByOffsets(offsets).offsets(rows.len(), call)?;
    // The sort's own kernels trust the offsets.
    let check = Stepped { input: Linear(Repeat { value: (), len: 1 }), step: Check(offsets) };
    launch::drain(call, check)?;
    sort::segments_by(call, rows, offsets, compare)
}

/// Columns whose sort has a closure that takes buffers as its last argument: see [`SortOps::with`].
#[must_use = "`with` does nothing until a sort follows"]
pub struct ColumnsWith<'a, C: ?Sized, B> {
    columns: &'a mut C,
    buffers: B,
}

impl<C: Columns + ?Sized, B: Context> ColumnsWith<'_, C, B> {
    /// The closure with its context, and the call that checks their device.
    /// Runs a sort with the closure and its context.
    fn attach<F>(self, f: F, sort: impl FnOnce(&mut Call, &mut C, InContext<F, B::View>) -> Result<()>) -> Result<()> {
        Call::run(|call| {
            self.buffers.bind(call)?;
            sort(call, self.columns, InContext { f, view: self.buffers.view() })
        })
    }

    /// See [`SortOps::sort_by_key`]. Here the key of each row is computed once, and stored.
    pub fn sort_by_key<K: SortKey, F: Fn(&C::Row, B::Slices) -> K + DeviceClosure>(self, key: F) -> Result<()> {
        self.attach(key, |call, columns, key| {
            let rows = columns.bind(call)?;
            sort::by_stored_key::<_, K>(call, rows, key)
        })
    }

    /// See [`SortOps::sort_by`].
    pub fn sort_by<F: Fn(&C::Row, &C::Row, B::Slices) -> Ordering + DeviceClosure>(self, compare: F) -> Result<()> {
        self.attach(compare, |call, columns, compare| {
            let rows = columns.bind(call)?;
            sort::by(call, rows, compare)
        })
    }

    /// See [`SortOps::sort_segments_by_key`].
    pub fn sort_segments_by_key<'a, N: Integer, K: SortKey, F: Fn(&C::Row, B::Slices) -> K + DeviceClosure>(
        self,
        offsets: impl Into<DeviceSlice<'a, N>>,
        key: F,
    ) -> Result<()> {
        self.attach(key, |call, columns, key| sort_segments(call, columns, offsets.into(), ByKey(key)))
    }

    /// See [`SortOps::sort_segments_by`].
    pub fn sort_segments_by<'a, N: Integer, F: Fn(&C::Row, &C::Row, B::Slices) -> Ordering + DeviceClosure>(
        self,
        offsets: impl Into<DeviceSlice<'a, N>>,
        compare: F,
    ) -> Result<()> {
        self.attach(compare, |call, columns, compare| sort_segments(call, columns, offsets.into(), compare))
    }
}

impl<C: ?Sized, B> fmt::Debug for ColumnsWith<'_, C, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnsWith").finish_non_exhaustive()
    }
}
