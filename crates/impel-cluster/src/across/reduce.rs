//! The consumers that give one value. Each rank reduces its share, and all fold the totals in rank order.

use super::Across;
use crate::{exchange::end_to_end, operation::on_values_of};
use impel::{DeviceClosure, Element, Result, iter::level::KnowsPositions, prelude::*};
use num_traits::{One, Zero};
use std::cmp::Ordering;

/// Consumers that give one value, which is the same on every rank. Each sends every other rank one total.
impl<I: DeviceIterator> Across<'_, I> {
    /// See [`ReduceOps::reduce`]. The host joins the ranks' totals, so the operator also runs there.
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// let ends = Cluster::on_devices([Device::cpu(), Device::cpu()], |cluster| {
    ///     cluster.range(3..9).map(|i| (i, i)).reduce(|a, b| (a.0, b.1))
    /// })?;
    /// assert_eq!(ends, [Some((3, 8)); 2]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn reduce<F>(self, op: F) -> Result<Option<I::Item>>
    where
        I::Item: Element,
        F: Fn(I::Item, I::Item) -> I::Item + DeviceClosure,
    {
        self.reduce_as("reduce", op)
    }

    fn reduce_as<F>(self, name: &'static str, op: F) -> Result<Option<I::Item>>
    where
        I::Item: Element,
        F: Fn(I::Item, I::Item) -> I::Item + DeviceClosure,
    {
        let (mut operation, share) = self.begin::<(I::Item, F)>(name)?;
        total(&operation.all_gather(share.reduce(op))?, op)
    }

    /// See [`ReduceOps::sum`].
    pub fn sum(self) -> Result<I::Item>
    where
        I::Item: Element + Zero,
    {
        Ok(self.reduce_as("sum", <I::Item as std::ops::Add>::add)?.unwrap_or_else(Zero::zero))
    }

    /// See [`ReduceOps::product`].
    pub fn product(self) -> Result<I::Item>
    where
        I::Item: Element + One,
    {
        Ok(self.reduce_as("product", <I::Item as std::ops::Mul>::mul)?.unwrap_or_else(One::one))
    }

    /// The number of items on all ranks.
    pub fn count(self) -> Result<usize> {
        let (mut operation, share) = self.begin::<()>("count")?;
        Ok(end_to_end(&operation.all_gather(share.count())?)?.last().map_or(0, |share| share.end))
    }

    /// See [`ReduceOps::min`].
    pub fn min(self) -> Result<Option<I::Item>>
    where
        I::Item: Element + PartialOrd,
    {
        self.reduce_as("min", best::<I::Item, false>)
    }

    /// See [`ReduceOps::max`].
    pub fn max(self) -> Result<Option<I::Item>>
    where
        I::Item: Element + PartialOrd,
    {
        self.reduce_as("max", best::<I::Item, true>)
    }

    /// See [`ReduceOps::min_by`].
    pub fn min_by<F>(self, compare: F) -> Result<Option<I::Item>>
    where
        I::Item: Element,
        F: Fn(&I::Item, &I::Item) -> Ordering + DeviceClosure,
    {
        self.reduce_as("min_by", first_unless(compare, Ordering::Greater))
    }

    /// See [`ReduceOps::max_by`].
    pub fn max_by<F>(self, compare: F) -> Result<Option<I::Item>>
    where
        I::Item: Element,
        F: Fn(&I::Item, &I::Item) -> Ordering + DeviceClosure,
    {
        self.reduce_as("max_by", first_unless(compare, Ordering::Less))
    }

    /// See [`ReduceOps::min_by_key`].
    pub fn min_by_key<K: Element + PartialOrd, F>(self, key: F) -> Result<Option<I::Item>>
    where
        I::Item: Element,
        F: Fn(&I::Item) -> K + DeviceClosure,
    {
        self.best_by_key::<K, F, false>("min_by_key", key)
    }

    /// See [`ReduceOps::max_by_key`].
    pub fn max_by_key<K: Element + PartialOrd, F>(self, key: F) -> Result<Option<I::Item>>
    where
        I::Item: Element,
        F: Fn(&I::Item) -> K + DeviceClosure,
    {
        self.best_by_key::<K, F, true>("max_by_key", key)
    }

    fn best_by_key<K, F, const GREATEST: bool>(self, name: &'static str, key: F) -> Result<Option<I::Item>>
    where
        I::Item: Element,
        K: Element + PartialOrd,
        F: Fn(&I::Item) -> K + DeviceClosure,
    {
        let (mut operation, share) = self.begin::<(I::Item, F)>(name)?;
        let op = best_second::<I::Item, K, GREATEST>;
        let own = share.map(move |item| (item, key(&item))).reduce(op);
        Ok(total(&operation.all_gather(own)?, op)?.map(|(item, _)| item))
    }

    /// The first least item, with its position among the items of all ranks.
    pub fn argmin(self) -> Result<Option<(usize, I::Item)>>
    where
        I::Item: Element + PartialOrd,
    {
        let (mut operation, share) = self.begin::<I::Item>("argmin")?;
        total(&placed(operation.all_gather(share.counted_argmin())?)?, best_second::<_, _, false>)
    }

    /// The first greatest item, with its position among the items of all ranks.
    pub fn argmax(self) -> Result<Option<(usize, I::Item)>>
    where
        I::Item: Element + PartialOrd,
    {
        let (mut operation, share) = self.begin::<I::Item>("argmax")?;
        total(&placed(operation.all_gather(share.counted_argmax())?)?, best_second::<_, _, true>)
    }

    /// See [`ReduceOps::any`]. A rank stops early only for an item of its own.
    pub fn any<F: Fn(I::Item) -> bool + DeviceClosure>(self, test: F) -> Result<bool> {
        let (mut operation, share) = self.begin::<()>("any")?;
        Ok(operation.all_gather(share.any(test))?.contains(&true))
    }

    /// See [`ReduceOps::all`]. A rank stops early only for an item of its own.
    pub fn all<F: Fn(I::Item) -> bool + DeviceClosure>(self, test: F) -> Result<bool> {
        let (mut operation, share) = self.begin::<()>("all")?;
        Ok(!operation.all_gather(share.all(test))?.contains(&false))
    }

    /// The position among the items of all ranks of the first that passes a test. A rank stops early only for an item of
    /// its own.
    pub fn position_first<F: Fn(I::Item) -> bool + DeviceClosure>(self, test: F) -> Result<Option<usize>>
    where
        I: Clone,
        I::Level: KnowsPositions,
    {
        let (mut operation, share) = self.begin::<()>("position_first")?;
        let own = share.known_count().and_then(|len| Ok((len, share.position_first(test)?.map(|at| (at, ())))));
        Ok(placed(operation.all_gather(own)?)?.into_iter().flatten().next().map(|(position, ())| position))
    }
}

/// The total of `init` and the ranks before each rank, and at last that of all.
pub fn running<T: Copy>(init: Option<T>, totals: &[Option<T>], op: impl Fn(T, T) -> T) -> Result<Vec<Option<T>>> {
    let mut running = vec![init];
    for (rank, &total) in totals.iter().enumerate() {
        running.push(match (running[rank], total) {
            (Some(before), Some(total)) => Some(on_values_of(rank, || op(before, total))?),
            (before, total) => before.or(total),
        });
    }
    Ok(running)
}

fn total<T: Copy>(totals: &[Option<T>], op: impl Fn(T, T) -> T) -> Result<Option<T>> {
    Ok(running(None, totals, op)?[totals.len()])
}

/// An item with its position, if there is one.
type Found<T> = Option<(usize, T)>;

/// Turns positions in shares of these lengths into positions in the whole.
fn placed<T>(shares: Vec<(usize, Found<T>)>) -> Result<Vec<Found<T>>> {
    let (lengths, found): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
    let shares = end_to_end(&lengths)?.into_iter().zip(found);
    Ok(shares.map(|(share, found)| found.map(|(position, item)| (share.start + position, item))).collect())
}

/// The operator that takes the later item only if the earlier compares so with it.
fn first_unless<T: Element>(
    compare: impl Fn(&T, &T) -> Ordering + DeviceClosure,
    loses: Ordering,
) -> impl Fn(T, T) -> T + DeviceClosure {
    move |earlier, later| if compare(&earlier, &later) == loses { later } else { earlier }
}

/// Whether `later` takes the place of `earlier` by impel's rule: the first NaN wins, and else the first of the best.
#[expect(clippy::eq_op)]
fn wins<T: PartialOrd, const GREATEST: bool>(earlier: &T, later: &T) -> bool {
    earlier == earlier && (later != later) | !if GREATEST { later <= earlier } else { later >= earlier }
}

fn best<T: PartialOrd, const GREATEST: bool>(earlier: T, later: T) -> T {
    if wins::<T, GREATEST>(&earlier, &later) { later } else { earlier }
}

fn best_second<A, T: PartialOrd, const GREATEST: bool>(earlier: (A, T), later: (A, T)) -> (A, T) {
    if wins::<T, GREATEST>(&earlier.1, &later.1) { later } else { earlier }
}
