//! The best items of each segment.

use super::{Boundaries, Func, IndexedDeviceIterator, Segments, SortKey, Stages};
use crate::{DeviceClosure, DeviceVec, Element, Result, call::Call, sink::Sink, sort};
use impel_kernels::sort::Itself;
use impel_macros::lending;

#[lending]
impl<I: IndexedDeviceIterator, B: Boundaries<I::Item>, S: Stages<I::Item>, T, F> Segments<I, B, F, S>
where
    F: Func<(S::Output,), Output = T>,
{
    /// The `k` greatest items of each segment in turn, or all of one that has fewer, from the greatest down. Ties go to
    /// the first item, and a NaN comes after every number.
    ///
    /// Its memory follows the result, not the input. It reads the better items again, and so runs their closures again.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[3, 9, 1, 7, 2, 8, 5])?;
    /// assert_eq!(x.iter().chunks(3).top_k(2)?.to_vec()?, [9, 3, 8, 7, 5]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("DeviceBatchedTopK", "select_k", "topk"))]
    pub fn top_k(self, k: usize) -> Result<DeviceVec<T>>
    where
        I: Clone,
        T: SortKey,
    {
        Call::run(|call| {
            let (source, offsets) = self.parts(call)?;
            sort::top_k::<T, T>(call, source, offsets, k, Itself)
        })
    }

    /// The [`top_k`](Self::top_k) by a [key](SortKey). With a key in `Reverse` they are the least.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # use std::cmp::Reverse;
    /// # let device = Device::cpu();
    /// let (distances, offsets) = (device.upload(&[0.7, 0.2, 0.9, 0.4])?, device.upload(&[0, 3, 3, 4])?);
    /// let nearest = distances.iter().segments(&offsets).enumerate().top_k_by_key(2, |item| Reverse(item.1))?;
    /// assert_eq!(nearest.to_vec()?, [(1, 0.2), (0, 0.7), (0, 0.4)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn top_k_by_key<K: SortKey, G: Fn(&T) -> K + DeviceClosure>(self, k: usize, key: G) -> Result<DeviceVec<T>>
    where
        I: Clone,
        T: Element,
    {
        Call::run(|call| {
            let (source, offsets) = self.parts(call)?;
            sort::top_k::<T, K>(call, source, offsets, k, key)
        })
    }

    /// Writes the [`top_k_by_key`](Self::top_k_by_key) to the start of a [sink](crate::sink), and returns their number. A
    /// sink that is too short is an error, and is untouched. After `chunks`, a graph can capture it.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (x, mut places, mut values) = (device.upload(&[3, 9, 1, 7, 2, 8])?, device.zeros(2)?, device.zeros(2)?);
    /// x.iter().chunks(3).enumerate().top_k_by_key_into((&mut places, &mut values), 1, |item| item.1)?;
    /// assert_eq!((places.to_vec()?, values.to_vec()?), (vec![1, 2], vec![9, 8]));
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn top_k_by_key_into<K: SortKey, G: Fn(&T) -> K + DeviceClosure>(
        self,
        sink: impl Sink<T>,
        k: usize,
        key: G,
    ) -> Result<usize>
    where
        I: Clone,
        T: Element,
    {
        Call::run(|call| {
            let sink = sink.bind(call)?;
            let (source, offsets) = self.parts(call)?;
            sort::top_k_into::<T, K>(call, source, offsets, k, key, sink)
        })
    }
}
