//! The consumers that move items by their position.

use super::Across;
use crate::exchange::{Outgoing, end_to_end, even_share};
use impel::{Element, Error, Integer, Result, prelude::*};

impl<T: Element, I: DeviceIterator<Item = T>> Across<'_, I> {
    /// This rank's share once the items are spread evenly, in their order. The first ranks may have one more than the
    /// others. Only the items that change their rank are sent.
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// let shares = Cluster::on_devices([Device::cpu(), Device::cpu()], |cluster| {
    ///     cluster.range(0..100).filter(|&i| i < 3).rebalance()?.to_vec()
    /// })?;
    /// assert_eq!(shares, [vec![0, 1], vec![2]]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn rebalance(self) -> Result<DeviceVec<T>> {
        let (mut operation, share) = self.begin::<T>("rebalance")?;
        let (items, rank, ranks) = (share.collect(), operation.cluster.rank(), operation.cluster.size());
        let shares = end_to_end(&operation.all_gather(items.as_ref().map(DeviceVec::len).map_err(Error::clone))?)?;
        let (own, total) = (&shares[rank], shares[ranks - 1].end);
        let cut = |rank| even_share(total, rank, ranks).start.clamp(own.start, own.end) - own.start;
        let cuts: Vec<_> = (0..ranks).map(cut).chain([own.len()]).collect();
        Ok(operation.exchange(Outgoing::cut_at(items?, &cuts))?.items)
    }

    /// The items of all ranks, on the host of every rank. On their way there, each rank's device holds them all.
    #[doc(alias = "all_gather")]
    pub fn to_vec(self) -> Result<Vec<T>> {
        let (mut operation, share) = self.begin::<T>("to_vec")?;
        let ranks = operation.cluster.size();
        let all = operation.exchange(share.collect().map(|items| Outgoing::to_all(items, ranks)))?.items;
        operation.agree(all.to_vec())
    }

    /// See [`BinOps::histogram`]. Every rank gets all the counts. Each adds up a part of the bins, so it sends fewer than
    /// two counts for each bin, and one more for each rank.
    pub fn histogram(self, bins: usize) -> Result<DeviceVec<usize>>
    where
        T: Integer,
    {
        let (operation, share) = self.begin::<T>("histogram")?;
        let (ranks, mut operation) = (operation.cluster.size(), operation.with_argument(bins));
        let parts = (0..ranks).map(|rank| even_share(bins, rank, ranks)).collect();
        let rows = operation.exchange(share.histogram(bins).map(|items| Outgoing { items, parts }))?.items;
        let sums = if ranks == 1 { Ok(rows) } else { add_rows(&rows, ranks) };
        Ok(operation.exchange(sums.map(|sums| Outgoing::to_all(sums, ranks)))?.items)
    }
}

/// Adds up rows of equal length. It is inlined so that its kernel is built with those of the caller's crate.
#[inline]
fn add_rows(counts: &DeviceVec<usize>, rows: usize) -> Result<DeviceVec<usize>> {
    let width = counts.len() / rows;
    let columns = counts.device().range(0..width).with(counts);
    columns.map(move |column, counts| (0..rows).map(|row| counts[row * width + column]).sum()).collect()
}
