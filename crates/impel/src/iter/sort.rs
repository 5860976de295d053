//! Sorts of buffers in place.

use super::{ByOffsets, Columns, ColumnsWith, Context, SortKey, boundaries::Positions};
use crate::{DeviceClosure, DeviceSlice, Error, Integer, Result, call::Call, sort};
use impel_kernels::{
    feed::Chunks,
    sort::{Compare, Itself, KeyOf, Preceding},
    source::Source,
};
use impel_macros::lending;
use std::cmp::Ordering;

/// Stable sorts of one buffer, or of a tuple of equally long columns such as `(&mut a, &mut b)`, whose rows are then
/// tuples. Each takes as much memory again while it runs. On a GPU, up to 2 GiB of rows with keys of over 32 bits take twice
/// that if there is room.
///
/// Keys and comparators run many times for a row. If one panics, or its answers contradict each other, the buffers still
/// hold every row once, in an unspecified order.
#[lending]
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
    /// After [`with`](Self::with) the key of each row is computed once, and stored.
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
        sort_by_key::<_, K, _>(self, key)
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
        sort_by(self, compare)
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
        Call::run(|call| sort_segments::<_, N, true>(call, self, offsets.into(), Preceding(Itself)))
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
        Call::run(|call| sort_segments::<_, N, false>(call, self, offsets.into(), Preceding(key)))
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
        Call::run(|call| sort_segments::<_, N, false>(call, self, offsets.into(), compare))
    }

    /// Sorts each `width` rows on their own, and also the fewer that are left at the end. The width must not be 0.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut x = device.upload(&[9, 7, 8, 2, 1])?;
    /// x.sort_chunks(3)?;
    /// assert_eq!(x.to_vec()?, [7, 8, 9, 1, 2]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "sort_rows")]
    fn sort_chunks(&mut self, width: usize) -> Result<()>
    where
        Self::Row: SortKey,
    {
        sort_chunks::<_, true>(self, width, Preceding(Itself))
    }

    /// Sorts each [chunk](Self::sort_chunks) by a [key](SortKey) of each row.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (mut scores, mut names) = (device.upload(&[4, 0, 2, 2])?, device.upload(&['a', 'b', 'c', 'd'])?);
    /// (&mut scores, &mut names).sort_chunks_by_key(2, |&(score, _)| score)?;
    /// assert_eq!(names.to_vec()?, ['b', 'a', 'c', 'd']);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn sort_chunks_by_key<K: SortKey, F: Fn(&Self::Row) -> K + DeviceClosure>(
        &mut self,
        width: usize,
        key: F,
    ) -> Result<()> {
        sort_chunks::<_, false>(self, width, Preceding(key))
    }

    /// Sorts each [chunk](Self::sort_chunks) by a comparator.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut x = device.upload(&[1, 2, 3, 4, 5])?;
    /// x.sort_chunks_by(2, |a, b| b.cmp(a))?;
    /// assert_eq!(x.to_vec()?, [2, 1, 4, 3, 5]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn sort_chunks_by<F: Fn(&Self::Row, &Self::Row) -> Ordering + DeviceClosure>(
        &mut self,
        width: usize,
        compare: F,
    ) -> Result<()> {
        sort_chunks::<_, false>(self, width, compare)
    }

    /// Gives the closure of the sort or the [change in place](super::InPlaceOps) that follows one more argument: the
    /// buffers, as bounds-checked slices.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (mut ids, ages) = (device.upload(&[0, 1, 2])?, device.upload(&[41, 7, 23])?);
    /// ids.with(&ages).sort_by_key(|&id, ages| ages[id])?;
    /// assert_eq!(ids.to_vec()?, [1, 2, 0]);
    /// ids.with(&ages).retain(|&id, ages| ages[id] >= 18)?;
    /// assert_eq!(ids.to_vec()?, [2, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn with<B: Context>(&mut self, buffers: B) -> ColumnsWith<'_, Self, B> {
        ColumnsWith(self, buffers)
    }
}

impl<C: Columns> SortOps for C {}

pub(super) fn sort_by_key<C: Columns + ?Sized, K: SortKey, F: KeyOf<C::Row, K>>(columns: &mut C, key: F) -> Result<()> {
    Call::run(|call| {
        let rows = columns.bind(call)?;
        if const { F::READS_BUFFERS } {
            sort::by_stored_key::<_, K>(call, rows, key)
        } else {
            sort::by_key::<_, K, false>(call, rows, key)
        }
    })
}

pub(super) fn sort_by<C: Columns + ?Sized>(columns: &mut C, compare: impl Compare<C::Row>) -> Result<()> {
    Call::run(|call| {
        let rows = columns.bind(call)?;
        sort::by(call, rows, compare)
    })
}

fn sort_segments<C: Columns + ?Sized, N: Integer, const TRUSTED: bool>(
    call: &mut Call,
    columns: &mut C,
    offsets: DeviceSlice<'_, N>,
    compare: impl Compare<C::Row>,
) -> Result<()> {
    let rows = columns.bind(call)?;
    call.needs_host(sort::LONGEST_SEGMENT)?;
    let offsets = ByOffsets(offsets).offsets(rows.len(), call)?;
    crate::launch::check_offsets(call, offsets)?;
    sort::segments_by::<_, TRUSTED>(call, rows, offsets, compare)
}

fn sort_chunks<C: Columns + ?Sized, const TRUSTED: bool>(
    columns: &mut C,
    width: usize,
    compare: impl Compare<C::Row>,
) -> Result<()> {
    Call::run(|call| {
        let rows = columns.bind(call)?;
        if width == 0 {
            return Err(Error::invalid("the width of `sort_chunks` must not be 0"));
        }
        sort::segments_by::<_, TRUSTED>(call, rows, Chunks::new(rows.len(), width), compare)
    })
}
