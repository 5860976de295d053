//! The consumers that combine items by index.

use super::DeviceIterator;
use crate::{DeviceClosure, DeviceSliceMut, DeviceVec, Integer, Plain, Result, call::Call, launch::bins};
use impel_macros::lending;

/// Consumers that combine the items of each index, in whatever order they come. Each runs the pipeline.
///
/// The host waits for it only if the kernel can fail, as on an index out of range, and not even then in a
/// [batch](crate::Device::batch).
///
/// They are about as fast when all indices are equal as when none are. On a GPU they are fastest while the bins fit in a
/// block's shared memory: about 58,000 counts or four-byte values on an H100.
#[lending]
pub trait BinOps: DeviceIterator {
    /// How often each integer in `0..bins` comes. Any other is an error.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[0.1, -7.0, f32::NAN, 0.6, 1.0, 0.2])?;
    /// // A cast alone would count -7.0 and NaN in the first bin, and put 1.0 past the last.
    /// let bins = x.iter().filter(|v| (0.0..=1.0).contains(v)).map(|v| ((v * 4.0) as usize).min(3));
    /// assert_eq!(bins.histogram(4)?.to_vec()?, [2, 0, 1, 1]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("DeviceHistogram", "HistogramEven", "HistogramRange", "bincount"))]
    fn histogram(self, bins: usize) -> Result<DeviceVec<usize>>
    where
        Self::Item: Integer,
    {
        Call::run(|call| {
            let feed = self.feed(call)?;
            bins::count(call, feed, bins)
        })
    }

    /// Joins the value of each `(index, value)` item into the target's item at that index. An index out of range is an
    /// error, after which the target holds some of the values.
    ///
    /// The operator must be associative and commute, and may run more often than there are items. It sees only real
    /// values and their totals, and the target's old value counts once.
    ///
    /// Popular indices need no care: their values are joined on the chip first. Among many bins, an operator that only adds
    /// two numbers of 4 or 8 bytes is fastest, since a GPU has an instruction for that. An overflow check is more than that.
    /// Values of more than eight bytes take locks and are slower, unless the bins are so few that each thread has its own.
    ///
    /// The order differs from run to run, and with it a float sum, by more than its last bits: values may join a bin one
    /// by one, so an `f32` bin that holds 2^24 can lose every 1.0 sent to it. Sum in `f64`, or in integers, which are
    /// exact.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (days, readings) = (device.upload(&[2, 0, 2])?, device.upload(&[7.5, -3.0, 9.0])?);
    /// let mut highs = device.upload(&[0.0, 1.0, 8.0])?;
    /// days.iter().zip(&readings).scatter_reduce_into(&mut highs, f32::max)?;
    /// assert_eq!(highs.to_vec()?, [0.0, 1.0, 9.0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("scatter_add", "atomicAdd", "index_add"))]
    fn scatter_reduce_into<'a, N: Integer, T: Plain, F>(
        self,
        target: impl Into<DeviceSliceMut<'a, T>>,
        op: F,
    ) -> Result<()>
    where
        Self: DeviceIterator<Item = (N, T)>,
        F: Fn(T, T) -> T + DeviceClosure,
    {
        const { assert!(T::__UNPADDED, "a scatter takes no tuple or struct with padding: scatter each column on its own") };
        Call::run(|call| {
            let target = target.into().0.bind(call)?;
            let feed = self.feed(call)?;
            bins::reduce(call, feed, target, op)
        })
    }
}

impl<I: DeviceIterator> BinOps for I {}
