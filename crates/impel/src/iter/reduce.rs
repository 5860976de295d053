//! The consumers that give one value.

use super::{
    DeviceIterator, Map,
    best::{Counted, best, best_second, best_with_position, counted_best, exact_count},
    level::KnowsPositions,
};
use crate::{DeviceClosure, Element, Result, call::Call, launch::fold, sink::Sink};
use impel_kernels::{func::Operator, sink::Mapped};
use impel_macros::lending;
use num_traits::{One, Zero};
use std::cmp::Ordering;

/// Consumers that give one value. Each runs the pipeline, and all but `reduce_into` wait for it.
///
/// Of equal items the first wins, also in `max` and its kin, where `std` takes the last. In `min`, `max`, their
/// `_by_key` forms, `argmin` and `argmax`, the first NaN wins over everything.
#[lending]
pub trait ReduceOps: DeviceIterator {
    /// The total of the items, or `None` if there are none.
    ///
    /// The operator must be associative, and need not commute. It sees only real items and totals of neighbouring ones,
    /// in order. A float result has the same bits on every run on one device.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[3, -1, 4])?;
    /// assert_eq!(x.iter().map(|v| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?, Some((-1, 4)));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("transform_reduce", "minmax_element", "DeviceReduce", "TransformReduce"))]
    fn reduce<F>(self, op: F) -> Result<Option<Self::Item>>
    where
        Self::Item: Element,
        F: Fn(Self::Item, Self::Item) -> Self::Item + DeviceClosure,
    {
        reduce(self, op)
    }

    /// Stores the total of `init` and the items first in a [sink](crate::sink). The host does not wait for it, unless
    /// the kernel can fail and the call is in no [batch](crate::Device::batch).
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (x, mut total) = (device.upload(&[1.0, 3.0])?, device.zeros::<f64>(1)?);
    /// x.iter().reduce_into(&mut total, 0.0, |a, b| a + b)?;
    /// let shares = x.iter().with(&total).map(|v, total| v / total[0]).collect()?;
    /// assert_eq!(shares.to_vec()?, [0.25, 0.75]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn reduce_into<F>(self, sink: impl Sink<Self::Item>, init: Self::Item, op: F) -> Result<()>
    where
        Self::Item: Element,
        F: Fn(Self::Item, Self::Item) -> Self::Item + DeviceClosure,
    {
        Call::run(|call| {
            let sink = sink.bind(call)?;
            let feed = self.feed(call)?;
            let sink = Mapped { sink, f: move |total: Option<Self::Item>| total.map_or(init, |total| op(init, total)) };
            fold::reduce_into(call, feed, op, sink)
        })
    }

    /// The sum of the items, or zero. Overflow behaves as for `+`: an error with overflow checks on, wrapping without.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[0.5, 1.5, 2.0])?.iter().sum()?, 4.0);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "Sum")]
    fn sum(self) -> Result<Self::Item>
    where
        Self::Item: Element + Zero,
    {
        Ok(reduce(self, add::<Self::Item>)?.unwrap_or_else(Zero::zero))
    }

    /// The product of the items, or one.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(1..6u64).product()?, 120);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn product(self) -> Result<Self::Item>
    where
        Self::Item: Element + One,
    {
        Ok(reduce(self, multiply::<Self::Item>)?.unwrap_or_else(One::one))
    }

    /// The number of items.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..100).filter(|i| i % 7 == 0).count()?, 15);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "count_if")]
    fn count(self) -> Result<usize> {
        Call::run(|call| {
            let feed = self.feed(call)?;
            let count = fold::count(call, feed)?;
            Ok(call.wait(count)?.unwrap_or(0))
        })
    }

    /// The number of items, where that is known without making them. Only after an `expand` do any closures run.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..1u64 << 40).map(|i| 1 / i).step_by(2).known_count()?, 1 << 39);
    /// assert_eq!(device.range(0..4).expand(|n| 0..n).known_count()?, 6);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("len", "distance"))]
    fn known_count(&self) -> Result<usize>
    where
        Self: Clone,
        Self::Level: KnowsPositions,
    {
        Call::run(|call| exact_count(self.clone().feed(call)?, call))
    }

    /// The least item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[2.5, -1.0, 7.0])?.iter().min()?, Some(-1.0));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "Min")]
    fn min(self) -> Result<Option<Self::Item>>
    where
        Self::Item: Element + PartialOrd,
    {
        reduce(self, best::<Self::Item, false>)
    }

    /// The greatest item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[2, 9, 7])?.iter().max()?, Some(9));
    /// assert!(device.upload(&[2.0, f32::NAN, 7.0])?.iter().max()?.is_some_and(f32::is_nan));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "Max")]
    fn max(self) -> Result<Option<Self::Item>>
    where
        Self::Item: Element + PartialOrd,
    {
        reduce(self, best::<Self::Item, true>)
    }

    /// The first of the least items by a comparator.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[0.0, 2.0, -3.0])?.iter().min_by(f64::total_cmp)?, Some(-3.0));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn min_by<F>(self, compare: F) -> Result<Option<Self::Item>>
    where
        Self::Item: Element,
        F: Fn(&Self::Item, &Self::Item) -> Ordering + DeviceClosure,
    {
        reduce(self, move |a: Self::Item, b: Self::Item| if compare(&a, &b).is_gt() { b } else { a })
    }

    /// The first of the greatest items by a comparator.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[(1, 'a'), (2, 'b'), (2, 'c')])?;
    /// assert_eq!(x.iter().max_by(|a, b| a.0.cmp(&b.0))?, Some((2, 'b')));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn max_by<F>(self, compare: F) -> Result<Option<Self::Item>>
    where
        Self::Item: Element,
        F: Fn(&Self::Item, &Self::Item) -> Ordering + DeviceClosure,
    {
        reduce(self, move |a: Self::Item, b: Self::Item| if compare(&a, &b).is_lt() { b } else { a })
    }

    /// The first item with the least key.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[-4i32, 3, -3])?.iter().min_by_key(|v| v.abs())?, Some(3));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn min_by_key<K: Element + PartialOrd, F>(self, key: F) -> Result<Option<Self::Item>>
    where
        Self::Item: Element,
        F: Fn(&Self::Item) -> K + DeviceClosure,
    {
        best_by_key::<_, K, false>(Map::new(self, move |item: Self::Item| (item, key(&item))))
    }

    /// The first item with the greatest key.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[-4i32, 3, 4])?.iter().max_by_key(|v| v.abs())?, Some(-4));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn max_by_key<K: Element + PartialOrd, F>(self, key: F) -> Result<Option<Self::Item>>
    where
        Self::Item: Element,
        F: Fn(&Self::Item) -> K + DeviceClosure,
    {
        best_by_key::<_, K, true>(Map::new(self, move |item: Self::Item| (item, key(&item))))
    }

    /// The first least item with its position among the items that reach this call.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[5, 2, 8, 2])?.iter().argmin()?, Some((1, 2)));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("min_element", "ArgMin"))]
    fn argmin(self) -> Result<Option<(usize, Self::Item)>>
    where
        Self::Item: Element + PartialOrd,
    {
        Call::run(|call| best_with_position::<_, _, false>(self.feed(call)?, call))
    }

    /// The first greatest item with its position among the items that reach this call.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[5, 8, 2, 8])?.iter().argmax()?, Some((1, 8)));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("max_element", "ArgMax"))]
    fn argmax(self) -> Result<Option<(usize, Self::Item)>>
    where
        Self::Item: Element + PartialOrd,
    {
        Call::run(|call| best_with_position::<_, _, true>(self.feed(call)?, call))
    }

    /// The number of items and their [`argmin`](Self::argmin), from one pass. Code that joins the results of several
    /// pipelines needs both.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[5, -1, 8, 2])?.iter().filter(|&v| v > 0).counted_argmin()?, (3, Some((2, 2))));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn counted_argmin(self) -> Result<Counted<Self::Item>>
    where
        Self::Item: Element + PartialOrd,
    {
        Call::run(|call| counted_best::<_, _, false>(self.feed(call)?, call))
    }

    /// The number of items and their [`argmax`](Self::argmax), from one pass.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[2, 0, 3])?.iter().expand(|n| 0..n).counted_argmax()?, (5, Some((4, (3, 2)))));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn counted_argmax(self) -> Result<Counted<Self::Item>>
    where
        Self::Item: Element + PartialOrd,
    {
        Call::run(|call| counted_best::<_, _, true>(self.feed(call)?, call))
    }

    /// Whether some item passes a test.
    ///
    /// It stops early: the work goes in launches that grow fourfold, and ends with the first that finds such an item. So
    /// closures may run on items after that one.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert!(device.range(0..u64::MAX).any(|i| i == 1000)?);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("any_of", "none_of"))]
    fn any<F: Fn(Self::Item) -> bool + DeviceClosure>(self, test: F) -> Result<bool> {
        contains(Map::new(self, test), true)
    }

    /// Whether every item passes a test. It stops early, as [`any`](Self::any) does.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert!(device.upload(&[2, 4])?.iter().all(|v| v % 2 == 0)?);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "all_of")]
    fn all<F: Fn(Self::Item) -> bool + DeviceClosure>(self, test: F) -> Result<bool> {
        Ok(!contains(Map::new(self, test), false)?)
    }

    /// The position of the first item that passes a test. It stops early, as [`any`](Self::any) does.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.upload(&[1, 6, 8])?.iter().position_first(|v| v > 5)?, Some(1));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("find", "find_if", "find_if_not", "partition_point"))]
    fn position_first<F: Fn(Self::Item) -> bool + DeviceClosure>(self, test: F) -> Result<Option<usize>>
    where
        Self::Level: KnowsPositions,
    {
        first_true(Map::new(self, test))
    }
}

impl<I: DeviceIterator> ReduceOps for I {}

fn reduce<T: Element>(input: impl DeviceIterator<Item = T>, op: impl Operator<T>) -> Result<Option<T>> {
    Call::run(|call| {
        let feed = input.feed(call)?;
        let total = fold::reduce(call, feed, op)?;
        call.wait(total)
    })
}

fn first<T: Element>(input: impl DeviceIterator<Item = T>) -> Result<Option<T>> {
    Call::run(|call| {
        let feed = input.feed(call)?;
        fold::first(call, feed)
    })
}

pub(super) fn contains(input: impl DeviceIterator<Item = bool>, wanted: bool) -> Result<bool> {
    Ok(first(input.filter(move |&item| item == wanted))?.is_some())
}

fn first_true(input: impl DeviceIterator<Item = bool, Level: KnowsPositions>) -> Result<Option<usize>> {
    first(input.enumerate().filter_map(|(position, passes)| passes.then_some(position)))
}

fn add<T: Zero>(left: T, right: T) -> T {
    left + right
}

fn multiply<T: One>(left: T, right: T) -> T {
    left * right
}

fn best_by_key<T: Element, K: Element + PartialOrd, const GREATEST: bool>(
    keyed: impl DeviceIterator<Item = (T, K)>,
) -> Result<Option<T>> {
    Ok(reduce(keyed, best_second::<T, K, GREATEST>)?.map(|(item, _)| item))
}
