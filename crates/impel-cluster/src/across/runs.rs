//! Runs of equal keys that may go on over several ranks.
//!
//! A run belongs to the rank on which it ends. Each earlier rank leaves its part out of its own pass and sends the total
//! instead, which joins the first item of the owner. So every pass still starts where its buffers do.

use super::Across;
use crate::operation::{Operation, on_values_of};
use impel::{DeviceClosure, Element, Error, Result, prelude::*};

impl<'c, K: Element + PartialEq, V: Element, I: IndexedDeviceIterator<Item = (K, V)> + Clone> Across<'c, I> {
    /// See [`CollectiveOps::reduce_by_key`]. A run that goes on over several ranks is an item of the last of them.
    ///
    /// When it is called, it sends every other rank two keys and one total. For those it reads the ends of the share, and
    /// a last run that goes on, so earlier closures run again there. What follows is lazy, and joins its pass.
    ///
    /// ```
    /// # use impel_cluster::prelude::*;
    /// let shares = Cluster::on_devices([Device::cpu(), Device::cpu()], |cluster| {
    ///     cluster.range(0..6).map(|i| (i / 2, i)).reduce_by_key(|a, b| a + b).collect()?.to_vec()
    /// })?;
    /// assert_eq!(shares, [vec![(0, 1)], vec![(1, 5), (2, 9)]]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn reduce_by_key<F>(self, op: F) -> Across<'c, impl DeviceIterator<Item = (K, V)> + Clone + use<K, V, I, F>>
    where
        F: Fn(V, V) -> V + DeviceClosure,
    {
        self.stage::<(K, V, F), _>("reduce_by_key", |operation, share| {
            let (kept, carried) = pass_runs_on(operation, &share, op)?;
            let items = share.take(kept).enumerate().map(move |(position, (key, value))| match carried {
                Some((first_key, before)) if position == 0 => (first_key, op(before, value)),
                _ => (key, value),
            });
            Ok(items.reduce_by_key(op))
        })
    }
}

/// The first and the last key of a share that is not empty.
#[derive(Clone, Copy, Element)]
struct Ends<K> {
    first: K,
    last: K,
}

/// A share's last run, which goes on.
#[derive(Clone, Copy, Element)]
struct Tail<K, V> {
    /// The number of items before it.
    start: usize,
    key: K,
    total: V,
}

/// The number of items that stay in this rank's pass, and the key and total of what its first run has on lower ranks.
fn pass_runs_on<K: Element + PartialEq, V: Element>(
    operation: &mut Operation,
    share: &(impl IndexedDeviceIterator<Item = (K, V)> + Clone),
    op: impl Fn(V, V) -> V + DeviceClosure,
) -> Result<(usize, Option<(K, V)>)> {
    let (own, alone) = (operation.cluster.rank(), operation.cluster.size() == 1);
    let len = share.known_count();
    let ends = len.as_ref().map_err(Error::clone).and_then(|&len| if alone { Ok(None) } else { ends(share, len) });
    let (ends, len) = (operation.all_gather(ends)?, len?);

    let filled: Vec<_> = ends.iter().enumerate().filter_map(|(rank, &ends)| Some((rank, ends?))).collect();
    let mut open_key = None;
    for (&(rank, Ends { last, .. }), &(next, Ends { first, .. })) in filled.iter().zip(filled.iter().skip(1)) {
        if on_values_of(next, || last == first)? && rank == own {
            open_key = Some(last);
        }
    }
    let tails = operation.all_gather(open_key.map_or(Ok(None), |key| tail(share, len, key, op)))?;

    let (mut carry, mut carried) = (None, None);
    for (rank, _) in filled {
        if rank == own {
            carried = carry;
        }
        carry = match (carry, tails[rank]) {
            (Some((key, before)), Some(Tail { start: 0, total, .. })) => {
                Some((key, on_values_of(rank, || op(before, total))?))
            }
            (_, tail) => tail.map(|tail| (tail.key, tail.total)),
        };
    }
    Ok((tails[own].map_or(len, |tail| tail.start), carried))
}

fn ends<K: Element, V>(
    share: &(impl IndexedDeviceIterator<Item = (K, V)> + Clone),
    len: usize,
) -> Result<Option<Ends<K>>> {
    let keys = share.clone().step_by(len.max(2) - 1).map(|(key, _)| key).collect()?.to_vec()?;
    Ok(keys.first().zip(keys.last()).map(|(&first, &last)| Ends { first, last }))
}

fn tail<K: Element + PartialEq, V: Element>(
    share: &(impl IndexedDeviceIterator<Item = (K, V)> + Clone),
    len: usize,
    last: K,
    op: impl Fn(V, V) -> V + DeviceClosure,
) -> Result<Option<Tail<K, V>>> {
    let start = share.clone().rev().position_first(move |(key, _)| key != last)?.map_or(0, |items| len - items);
    let run = share.clone().skip(start).reduce(move |(key, before), (_, value)| (key, op(before, value)))?;
    Ok(run.map(|(key, total)| Tail { start, key, total }))
}
