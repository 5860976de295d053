//! The stages in which a share needs one total of all before it.

use super::{Across, reduce::running};
use crate::{exchange::end_to_end, operation::Operation};
use impel::{
    DeviceClosure, Element, Result,
    iter::{
        Enumerate, Map,
        level::{AllowsCollective, KnowsPositions},
    },
    prelude::*,
};

/// Stages that send every other rank one total when they are called. What follows them is lazy, and joins their pass.
impl<'c, T, I: DeviceIterator<Item = T> + Clone> Across<'c, I> {
    /// Pairs each item with its position among the items of all ranks.
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// let shares = Cluster::on_devices([Device::cpu(), Device::cpu()], |cluster| {
    ///     cluster.range(7..10).enumerate().collect()?.to_vec()
    /// })?;
    /// assert_eq!(shares, [vec![(0, 7), (1, 8)], vec![(2, 9)]]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[expect(clippy::type_complexity, reason = "an opaque type could not be indexed just where the share is")]
    pub fn enumerate(self) -> Across<'c, Map<Enumerate<I>, impl Fn((usize, T)) -> (usize, T) + Copy + use<T, I>>>
    where
        I::Level: KnowsPositions,
        T: 'static,
    {
        self.stage::<(), _>("enumerate", |operation, share| {
            let first = end_to_end(&operation.all_gather(share.known_count())?)?[operation.cluster.rank()].start;
            Ok(share.enumerate().map(shifted(first)))
        })
    }

    /// See [`CollectiveOps::inclusive_scan`]. All ranks but the last first reduce their share, so earlier closures run
    /// twice for each item there.
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// let shares = Cluster::on_devices([Device::cpu(), Device::cpu()], |cluster| {
    ///     cluster.range(1..5).inclusive_scan(|a, b| a + b).collect()?.to_vec()
    /// })?;
    /// assert_eq!(shares, [[1, 3], [6, 10]]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn inclusive_scan<F>(
        self,
        op: F,
    ) -> Across<'c, impl DeviceIterator<Item = T, Level = <I::Level as AllowsCollective>::Scanned> + Clone + use<T, I, F>>
    where
        T: Element,
        I::Level: AllowsCollective,
        F: Fn(T, T) -> T + DeviceClosure,
    {
        self.stage::<(T, F), _>("inclusive_scan", |operation, share| {
            let before = total_before(operation, &share, None, op)?;
            Ok(share.inclusive_scan(op).map(following(before, op)))
        })
    }

    /// See [`CollectiveOps::exclusive_scan`]. All ranks give the same `init`, which counts once. Earlier closures run as
    /// for [`inclusive_scan`](Self::inclusive_scan).
    pub fn exclusive_scan<F>(
        self,
        init: T,
        op: F,
    ) -> Across<'c, impl DeviceIterator<Item = T, Level = <I::Level as AllowsCollective>::Scanned> + Clone + use<T, I, F>>
    where
        T: Element,
        I::Level: AllowsCollective,
        F: Fn(T, T) -> T + DeviceClosure,
    {
        self.stage::<(T, F), _>("exclusive_scan", |operation, share| {
            let before = total_before(operation, &share, Some(init), op)?;
            Ok(share.exclusive_scan(before.unwrap_or(init), op))
        })
    }
}

/// The total of `init` and the shares of the lower ranks.
fn total_before<T: Element>(
    operation: &mut Operation,
    share: &(impl DeviceIterator<Item = T> + Clone),
    init: Option<T>,
    op: impl Fn(T, T) -> T + DeviceClosure,
) -> Result<Option<T>> {
    let (rank, size) = (operation.cluster.rank(), operation.cluster.size());
    let totals = operation.all_gather(if rank + 1 < size { share.clone().reduce(op) } else { Ok(None) })?;
    Ok(running(init, &totals, op)?[rank])
}

fn shifted<T: 'static>(first: usize) -> impl Fn((usize, T)) -> (usize, T) + DeviceClosure {
    move |(position, item)| (first.wrapping_add(position), item)
}

fn following<T: Element>(before: Option<T>, op: impl Fn(T, T) -> T + DeviceClosure) -> impl Fn(T) -> T + DeviceClosure {
    move |total| before.map_or(total, |before| op(before, total))
}
