//! A distributed sequence, and what each rank can do to its own share.

mod cuts;
mod keys;
mod reduce;
mod runs;
mod scan;
mod sort;
mod spread;
mod with;

pub use with::AcrossWith;

use crate::{Cluster, exchange::even_share, operation::Operation};
use impel::{
    DeviceClosure, Element, Error, Integer, Result,
    iter::{Filter, FilterMap, GatherFrom, Map},
    prelude::*,
    sink::Sink,
};
use std::{fmt, ops::Range};

/// The ranks' pipelines one after another, of which this rank holds its share: see [`AcrossOps::across`].
///
/// Each method means what impel's own of that name would on one device with all the items. A value is returned on every
/// rank, and a buffer holds this rank's share unless the method says otherwise.
///
/// All ranks call each consumer together, with the same types, operator and numbers. So they do `enumerate`, the scans
/// and `reduce_by_key`, which trade totals at once and leave their error to the consumer. Per-item stages may differ
/// between ranks.
#[derive(Clone)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Across<'c, I> {
    cluster: &'c Cluster,
    /// An error here is one that all ranks have, so none makes a round for it.
    share: Result<I>,
}

/// Leaves out the share, whose type often does not say that it is `Debug`.
impl<I> fmt::Debug for Across<'_, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let error = self.share.as_ref().err();
        f.debug_struct("Across").field("cluster", self.cluster).field("error", &error).finish_non_exhaustive()
    }
}

/// Makes any pipeline a share of a distributed sequence.
pub trait AcrossOps: DeviceIterator {
    /// Takes the items to follow those of the lower ranks, and to come before those of the higher. Shares may have any
    /// lengths.
    fn across(self, cluster: &Cluster) -> Across<'_, Self> {
        Across { cluster, share: Ok(self) }
    }
}

impl<I: DeviceIterator> AcrossOps for I {}

impl Cluster {
    /// The integers of a range, spread evenly over the ranks. They take no memory. All ranks call it with the same range.
    pub fn range<T: Integer>(
        &self,
        range: Range<T>,
    ) -> Across<'_, impl IndexedDeviceIterator<Item = T> + Clone + use<T>> {
        let share = || {
            let whole = self.device().range(range.clone());
            let ranges = self.begin::<T>("range").all_gather(whole.known_count().map(|len| (range.start, len)))?;
            if let Some(rank) = ranges.iter().position(|range| *range != ranges[0]) {
                return Err(Error::on_rank(rank, "it called `range` with another range than rank 0"));
            }
            let share = even_share(ranges[0].1, self.rank(), self.size());
            Ok(whole.skip(share.start).take(share.len()))
        };
        Across { cluster: self, share: share() }
    }
}

impl<'c, I: DeviceIterator> Across<'c, I> {
    /// This rank's share as an ordinary pipeline, whose methods know nothing of the other ranks.
    pub fn into_share(self) -> Result<I> {
        self.share
    }

    /// The same share in the sequence of a cluster, such as one of fewer ranks. For another cluster than its own, all ranks
    /// of that call it together.
    pub fn across(self, cluster: &Cluster) -> Across<'_, I> {
        let is_own = std::ptr::eq(cluster, self.cluster);
        Across { cluster, share: if is_own { self.share } else { cluster.begin::<()>("across").agree(self.share) } }
    }

    fn per_item<J>(self, stage: impl FnOnce(I) -> J) -> Across<'c, J> {
        Across { cluster: self.cluster, share: self.share.map(stage) }
    }

    /// A stage for which the ranks meet. It fails on all of them or on none.
    fn stage<Types: 'static, J>(
        self,
        name: &'static str,
        stage: impl FnOnce(&mut Operation, I) -> Result<J>,
    ) -> Across<'c, J> {
        let cluster = self.cluster;
        Across { cluster, share: self.share.and_then(|share| stage(&mut cluster.begin::<Types>(name), share)) }
    }

    /// Starts a consumer.
    fn begin<Types: 'static>(self, name: &'static str) -> Result<(Operation<'c>, I)> {
        Ok((self.cluster.begin::<Types>(name), self.share?))
    }

    /// A consumer that needs nothing of the other ranks but to know that it succeeded there.
    fn on_share<Types: 'static, R>(self, name: &'static str, consume: impl FnOnce(I) -> Result<R>) -> Result<R> {
        let (mut operation, share) = self.begin::<Types>(name)?;
        operation.agree(consume(share))
    }

    /// See [`DeviceIterator::map`].
    pub fn map<U, F: Fn(I::Item) -> U + DeviceClosure>(self, f: F) -> Across<'c, Map<I, F>> {
        self.per_item(|share| share.map(f))
    }

    /// See [`DeviceIterator::filter`].
    pub fn filter<F: Fn(&I::Item) -> bool + DeviceClosure>(self, test: F) -> Across<'c, Filter<I, F>> {
        self.per_item(|share| share.filter(test))
    }

    /// See [`DeviceIterator::filter_map`].
    pub fn filter_map<U, F: Fn(I::Item) -> Option<U> + DeviceClosure>(self, f: F) -> Across<'c, FilterMap<I, F>> {
        self.per_item(|share| share.filter_map(f))
    }

    /// See [`DeviceIterator::gather_from`]. Each rank reads its own `source`.
    pub fn gather_from<S>(self, source: S) -> Across<'c, GatherFrom<I, S::Iter>>
    where
        I::Item: Integer,
        S: IntoDeviceIterator<Iter: IndexedDeviceIterator + Clone>,
    {
        self.per_item(|share| share.gather_from(source))
    }

    /// This rank's share in a new buffer.
    pub fn collect(self) -> Result<DeviceVec<I::Item>>
    where
        I::Item: Element,
    {
        self.on_share::<I::Item, _>("collect", CollectOps::collect)
    }

    /// Replaces the contents of a buffer with this rank's share.
    pub fn collect_into(self, vec: &mut DeviceVec<I::Item>) -> Result<()>
    where
        I::Item: Element,
    {
        self.on_share::<I::Item, _>("collect_into", |share| share.collect_into(vec))
    }

    /// The members of this rank's pairs in two new buffers.
    pub fn unzip<A: Element, B: Element>(self) -> Result<(DeviceVec<A>, DeviceVec<B>)>
    where
        I: DeviceIterator<Item = (A, B)>,
    {
        self.on_share::<(A, B), _>("unzip", CollectOps::unzip)
    }

    /// Writes this rank's share to the start of a sink, and returns the length of that share.
    pub fn write_to(self, sink: impl Sink<I::Item>) -> Result<usize>
    where
        I::Item: Element,
    {
        self.on_share::<I::Item, _>("write_to", |share| share.write_to(sink))
    }

    /// Calls a closure with each item, on the rank that has it.
    pub fn for_each<F: Fn(I::Item) + DeviceClosure>(self, f: F) -> Result<()> {
        self.on_share::<(), _>("for_each", |share| share.for_each(f))
    }
}
