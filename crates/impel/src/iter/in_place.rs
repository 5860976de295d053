//! Passes that write over their input.

use super::{
    Columns, GrowableColumns, IndexedDeviceIterator, IntoDeviceIterator,
    marks::{heads, mark_changes, mark_key_changes_with, values_of},
};
use crate::{
    DeviceClosure, Element, Error, Result,
    call::Call,
    launch::{self, Launcher},
};
use impel_kernels::{
    consumer::{InPlace, Pack, Retain},
    feed::{Linear, Scan, unsegmented},
    lookback::Relay,
    pass::{Consumer, Feed},
    sink::Mirrored,
    source::{Rev, Source, Subrange},
};
use impel_macros::lending;

/// Changes to one buffer, or to a tuple of equally long columns such as `(&mut a, &mut b)`, whose rows are then tuples.
/// Each is one pass, and needs no second buffer. [`with`](super::SortOps::with) lends other buffers to its closure.
///
/// After a panic in a scan's operator the rows are valid but unspecified. `retain` and `dedup` keep each row that a panic
/// leaves undecided.
#[lending]
pub trait InPlaceOps: Columns {
    /// Keeps the rows that pass a test, in order.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (mut x, mut y) = (device.upload(&[0.1, 0.9, 0.5])?, device.upload(&[0.2, 0.9, 0.5])?);
    /// (&mut x, &mut y).retain(|&(x, y)| x * x + y * y <= 1.0)?;
    /// assert_eq!((x.to_vec()?, y.to_vec()?), (vec![0.1, 0.5], vec![0.2, 0.5]));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("remove", "remove_if"))]
    fn retain<F: Fn(&Self::Row) -> bool + DeviceClosure>(&mut self, test: F) -> Result<()>
    where
        Self: GrowableColumns + Sized,
    {
        compact(self, |rows, kept| (Linear(rows), Retain { test, kept }))
    }

    /// Keeps the first row of each run of equal neighbours.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut x = device.upload(&[1, 1, 2, 2, 1])?;
    /// x.dedup()?;
    /// assert_eq!(x.to_vec()?, [1, 2, 1]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "unique")]
    fn dedup(&mut self) -> Result<()>
    where
        Self: GrowableColumns + Sized,
        Self::Row: PartialEq,
    {
        compact(self, |rows, kept| (heads(mark_changes(rows, <Self::Row as PartialEq>::eq)), kept))
    }

    /// Keeps the first row of each run of neighbours with equal keys. The key of a row is computed twice.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (mut keys, mut values) = (device.upload(&[1, 1, 2])?, device.upload(&['a', 'b', 'c'])?);
    /// (&mut keys, &mut values).dedup_by_key(|&(key, _)| key)?;
    /// assert_eq!(values.to_vec()?, ['a', 'c']);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "unique_by_key")]
    fn dedup_by_key<K: PartialEq, F: Fn(&Self::Row) -> K + DeviceClosure>(&mut self, key: F) -> Result<()>
    where
        Self: GrowableColumns + Sized,
    {
        let same = move |a: &Self::Row, b: &Self::Row| key(a) == key(b);
        compact(self, |rows, kept| (heads(mark_changes(rows, same)), kept))
    }

    /// Puts the rows in the opposite order.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut x = device.upload(&[1, 2, 3, 4])?;
    /// x.slice_mut(1..)?.reverse()?;
    /// assert_eq!(x.to_vec()?, [1, 4, 3, 2]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn reverse(&mut self) -> Result<()> {
        Call::run(|call| {
            let rows = self.bind(call)?;
            // One thread reads a row and its mirror image, and writes each to the other's place.
            let pairs = Subrange::new((Rev(rows), rows), 0, rows.len() / 2);
            launch::write(call, Linear(pairs), (rows, Mirrored(rows))).map(drop)
        })
    }

    /// Replaces each row with the running total up to and including it.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut x = device.upload(&[1, 3, 2, 5])?;
    /// x.inclusive_scan_in_place(i32::max)?;
    /// assert_eq!(x.to_vec()?, [1, 3, 3, 5]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn inclusive_scan_in_place<F>(&mut self, op: F) -> Result<()>
    where
        F: Fn(Self::Row, Self::Row) -> Self::Row + DeviceClosure,
    {
        overwrite(self, |rows, _| Ok(Scan::inclusive(unsegmented(Linear(rows)), op, Relay::silent())))
    }

    /// Replaces each row with the running total before it, starting at `init`.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut lengths = device.upload(&[2, 0, 3])?;
    /// lengths.exclusive_scan_in_place(0, |a, b| a + b)?;
    /// assert_eq!(lengths.to_vec()?, [0, 2, 2]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn exclusive_scan_in_place<F>(&mut self, init: Self::Row, op: F) -> Result<()>
    where
        F: Fn(Self::Row, Self::Row) -> Self::Row + DeviceClosure,
    {
        overwrite(self, |rows, _| Ok(Scan::exclusive(unsegmented(Linear(rows)), init, op)))
    }

    /// An inclusive scan that starts afresh with each run of equal keys. The keys are a buffer or any indexed pipeline,
    /// whose closures may run twice for an item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut matrix = device.upload(&[1, 2, 3, 4, 5, 6])?;
    /// matrix.inclusive_scan_by_key_in_place(device.range(0..2).repeat_each(3), |a, b| a + b)?;
    /// assert_eq!(matrix.to_vec()?, [1, 3, 6, 4, 9, 15]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    ///
    /// The keys cannot be the buffer that is written:
    ///
    /// ```compile_fail,E0502
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut keys = device.upload(&[1, 1, 2])?;
    /// keys.inclusive_scan_by_key_in_place(&keys, |a, b| a + b)?;
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn inclusive_scan_by_key_in_place<K, F>(&mut self, keys: K, op: F) -> Result<()>
    where
        K: IntoDeviceIterator<Item: Element + PartialEq, Iter: IndexedDeviceIterator + Clone>,
        F: Fn(Self::Row, Self::Row) -> Self::Row + DeviceClosure,
    {
        overwrite(self, |rows, call| {
            let marked = marked_by(keys.into_device_iter().source(call)?, rows)?;
            Ok(Scan::segmented_inclusive(marked, op))
        })
    }

    /// An exclusive scan that starts at `init` in each run of equal keys, which are as for
    /// [`inclusive_scan_by_key_in_place`](Self::inclusive_scan_by_key_in_place).
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (keys, mut x) = (device.upload(&[7, 7, 8, 8])?, device.upload(&[1, 2, 3, 4])?);
    /// x.exclusive_scan_by_key_in_place(&keys, 0, |a, b| a + b)?;
    /// assert_eq!(x.to_vec()?, [0, 1, 0, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn exclusive_scan_by_key_in_place<K, F>(&mut self, keys: K, init: Self::Row, op: F) -> Result<()>
    where
        K: IntoDeviceIterator<Item: Element + PartialEq, Iter: IndexedDeviceIterator + Clone>,
        F: Fn(Self::Row, Self::Row) -> Self::Row + DeviceClosure,
    {
        overwrite(self, |rows, call| {
            let marked = marked_by(keys.into_device_iter().source(call)?, rows)?;
            Ok(Scan::segmented_exclusive(marked, init, op))
        })
    }
}

impl<C: Columns> InPlaceOps for C {}

fn marked_by<K: Copy + PartialEq, T: Copy>(
    keys: impl Source<Item = K>,
    rows: impl Source<Item = T>,
) -> Result<impl Feed<Item = (bool, T)>> {
    Error::unless_equal(rows.len(), keys.len())?;
    Ok(values_of(mark_key_changes_with((keys, rows), keys)))
}

/// Runs an exact feed over the rows into the same rows. Only the thread that writes a row may read it.
fn overwrite<C: Columns + ?Sized, F: Feed<Item = C::Row>>(
    columns: &mut C,
    feed: impl FnOnce(C::Raw, &mut Call) -> Result<F>,
) -> Result<()> {
    Call::run(|call| {
        let rows = columns.bind(call)?;
        let feed = feed(rows, call)?;
        launch::write(call, feed, rows).map(drop)
    })
}

/// Runs a pass that packs some of the rows to the front, and drops the rest even if a closure panicked.
fn compact<C: GrowableColumns, F: Feed, K: Consumer<F::Item>>(
    columns: &mut C,
    pass: impl FnOnce(C::Raw, Pack<C::Row, C::Raw, InPlace>) -> (F, K),
) -> Result<()> {
    Call::run(|call| {
        let rows = columns.bind(call)?;
        let inbox = call.inbox("the number of rows that stay")?;
        let (feed, consumer) = pass(rows, Pack::new(rows, InPlace, inbox.relay()));
        Launcher::new(call, feed, consumer)?.launch_all()?;
        let kept = inbox.after(call.epoch());
        let outcome = call.wait(kept);
        // It reports nothing if it was skipped.
        if let Some(kept) = call.peek(kept) {
            columns.truncate_rows(kept.unwrap_or(0), call);
        }
        outcome.map(drop)
    })
}
