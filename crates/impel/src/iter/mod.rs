//! Pipelines: what they are made of, and what runs them.
//!
//! A pipeline is a source, per-item stages, at most one collective stage, more per-item stages, and a consumer. It is
//! lazy until the consumer is called, and what type-checks runs as one pass.
//!
//! Each stage has a type of its own, which is `Clone` and `Debug` if its inputs are. So all pipelines are `Clone` but
//! those over `iter_mut`. The [prelude](crate::prelude) brings in all methods. Of the traits here, only
//! [`IntoDeviceIterator`] can be implemented by hand outside this crate.
//!
//! A per-item closure runs at most once for each item. The exceptions are the stages that read an item again. They say
//! so, and ask for a pipeline that is `Clone`.
//!
#![doc = include_str!("methods.md")]
#![warn(unnameable_types, missing_debug_implementations)]

mod adaptor;
mod best;
mod bins;
mod boundaries;
mod collect;
mod collective;
mod columns;
mod context;
mod expand;
mod fill;
mod func;
mod in_place;
mod indexed;
mod join;
mod keys;
pub mod level;
mod maps;
mod marks;
mod matrix;
mod merge;
mod mismatch;
mod order;
mod ordered;
mod partition_points;
mod per_item;
mod reduce;
mod runs;
mod scan;
mod search;
mod segment_rows;
mod segment_tops;
mod segments;
mod sort;
mod sorted;
mod sources;
mod stages;
mod with;
mod zip;

pub use bins::BinOps;
pub use boundaries::{Boundaries, ByOffsets, ByTest, ByWidth, NeverEmpty};
pub use collect::CollectOps;
pub use collective::CollectiveOps;
pub use columns::{Columns, GrowableColumns};
pub use context::{Context, InContext};
pub use expand::Expand;
pub use func::{Compose, Func, Identity};
pub use impel_macros::SortKey;
pub use in_place::InPlaceOps;
pub use indexed::{ArrayWindows, Bits, Chain, IndexedOps, RepeatEach, Rev, Shuffle, Skip, StepBy, Take, Tile};
pub use join::Join;
pub use keys::KeyOps;
pub use matrix::{
    ColumnArgmax, ColumnArgmin, ColumnExclusiveScan, ColumnFlatten, ColumnInclusiveScan, ColumnReduce, ColumnZipTotal,
    Grid, MatrixColumns, MatrixOps, Transpose,
};
pub use merge::MergeOps;
pub use order::{Ascending, SortKey};
pub use ordered::{Difference, Intersection, Merge, Ordered, SymmetricDifference, Union};
pub use partition_points::PartitionPoints;
pub use per_item::{Enumerate, Filter, FilterMap, GatherFrom, Map};
pub use reduce::ReduceOps;
pub use runs::{Dedup, ExclusiveScanByKey, InclusiveScanByKey, ReduceByKey};
pub use scan::{ExclusiveScan, InclusiveScan};
pub use search::SearchOps;
pub use segment_rows::{SegmentedArgmax, SegmentedArgmin, SegmentedFlatten};
pub use segments::{SegmentedExclusiveScan, SegmentedFirst, SegmentedInclusiveScan, SegmentedReduce, Segments};
pub use sort::SortOps;
pub use sorted::SortedOps;
pub use sources::{BoundedIter, Iter, IterMut, Range, Repeat};
pub use stages::{SegmentedEnumerate, SegmentedZipTotal, Stages};
pub use with::{ColumnsWith, Lending, With};
pub use zip::Zip;

use crate::{DeviceClosure, Integer, Result, call::Call};
use impel_kernels::{pass::Feed, source::Source};
use impel_macros::lending;
use level::{Indexed, KnowsPositions, Level};

/// A lazy pipeline on a device.
///
/// A function takes or returns any pipeline as `impl DeviceIterator<Item = T>`, and one that can still be zipped as
/// [`impl IndexedDeviceIterator<Item = T>`](IndexedDeviceIterator).
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
#[lending]
pub trait DeviceIterator: Sized {
    /// What it yields.
    type Item;
    /// Which stages may still follow: see [`level`].
    type Level: Level;

    /// Not public API.
    #[doc(hidden)]
    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = Self::Item> + use<Self>>;

    /// Applies a closure to each item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let scale = 2.5;
    /// let y = device.range(0..3).map(move |i| scale * i as f32).collect()?;
    /// assert_eq!(y.to_vec()?, [0.0, 2.5, 5.0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("transform", "transform_iterator", "DeviceTransform", "replace_copy_if"))]
    fn map<U, F: Fn(Self::Item) -> U + DeviceClosure>(self, f: F) -> Map<Self, F> {
        Map::new(self, f)
    }

    /// Keeps the items that pass a test, in order.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let odd = device.range(0..6).filter(|i| i % 2 == 1).collect()?;
    /// assert_eq!(odd.to_vec()?, [1, 3, 5]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("copy_if", "remove_copy_if", "DeviceSelect"))]
    fn filter<F: Fn(&Self::Item) -> bool + DeviceClosure>(self, test: F) -> Filter<Self, F> {
        Filter::new(self, test)
    }

    /// Keeps what a closure returns in `Some`, in order.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let rest = device.range(0..5u32).filter_map(|i| i.checked_sub(3)).collect()?;
    /// assert_eq!(rest.to_vec()?, [0, 1]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn filter_map<U, F: Fn(Self::Item) -> Option<U> + DeviceClosure>(self, f: F) -> FilterMap<Self, F> {
        FilterMap::new(self, f)
    }

    /// Pairs each item with its position. It follows any stage whose length is known, scans and `expand` among them.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[0, 7, 0, 9])?;
    /// let set = x.iter().enumerate().filter_map(|(i, v)| (v != 0).then_some(i)).collect()?;
    /// assert_eq!(set.to_vec()?, [1, 3]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn enumerate(self) -> Enumerate<Self>
    where
        Self::Level: KnowsPositions,
    {
        Enumerate::new(self)
    }

    /// Takes each item as an index, and yields the item of `source` there. An index out of range is an error.
    ///
    /// The closures of `source` run once for each time that an index comes.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (picks, letters) = (device.upload(&[2, 0, 2])?, device.upload(&['a', 'b', 'c'])?);
    /// assert_eq!(picks.iter().gather_from(&letters).collect()?.to_vec()?, ['c', 'a', 'c']);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("gather", "gather_if", "permutation_iterator"))]
    fn gather_from<S>(self, source: S) -> GatherFrom<Self, S::Iter>
    where
        Self::Item: Integer,
        S: IntoDeviceIterator<Iter: IndexedDeviceIterator + Clone>,
    {
        GatherFrom::new(self, source.into_device_iter())
    }

    /// Gives the next closure one more argument: the buffers, as bounds-checked slices. Any method that takes a closure
    /// may follow.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (x, weights) = (device.upload(&[1, 2, 4, 8])?, device.upload(&[10, 1])?);
    /// let y = device.range(0..3).with((&x, &weights)).map(|i, (x, w)| w[0] * x[i] + w[1] * x[i + 1]).collect()?;
    /// assert_eq!(y.to_vec()?, [12, 24, 48]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn with<C: Context>(self, buffers: C) -> With<Self, C> {
        With(self, buffers)
    }
}

/// A pipeline that can be read at any position: nothing has filtered it, and it has no collective stage.
#[diagnostic::on_unimplemented(
    message = "this stage needs each item's position or neighbours, which are lost after a filter or a collective stage",
    label = "`filter` or a collective stage comes before this, or the pipeline's type does not say",
    note = "if it is an `impl DeviceIterator`, ask for `impl IndexedDeviceIterator`",
    note = "move this stage before that one, or store the items first with `.collect()?` and go on from `.iter()`"
)]
pub trait IndexedDeviceIterator: DeviceIterator<Level = Indexed> {
    /// Not public API.
    #[doc(hidden)]
    fn source(self, call: &mut Call) -> Result<impl Source<Item = Self::Item> + use<Self>>;
}

/// What can start a pipeline: a pipeline, a borrowed buffer, or a tuple of them, which is their zip.
///
/// ```
/// # use impel::prelude::*;
/// # let device = Device::cpu();
/// let (a, b, mut c) = (device.upload(&[1, 2])?, device.upload(&[30, 40])?, device.zeros::<i32>(2)?);
/// (&a, &b, &mut c).into_device_iter().for_each(|(a, b, c)| *c = a + b)?;
/// assert_eq!(c.to_vec()?, [31, 42]);
/// # Ok::<(), impel::Error>(())
/// ```
#[doc(alias = "zip_iterator")]
pub trait IntoDeviceIterator {
    /// What the pipeline yields.
    type Item;
    /// The pipeline.
    type Iter: DeviceIterator<Item = Self::Item>;

    /// Starts the pipeline.
    fn into_device_iter(self) -> Self::Iter;
}

impl<I: DeviceIterator> IntoDeviceIterator for I {
    type Item = I::Item;
    type Iter = I;

    fn into_device_iter(self) -> I {
        self
    }
}
