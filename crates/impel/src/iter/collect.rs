//! The consumers that store items.

use super::{CollectiveOps, DeviceIterator, IndexedDeviceIterator, Map};
use crate::{
    BoundedVec, DeviceClosure, DeviceSliceMut, DeviceVec, Element, Integer, Plain, Result,
    call::Call,
    launch::{self, collect},
    sink::Sink,
};
use impel_kernels::{
    consumer::Scatter,
    step::{Locate, Stepped},
};
use impel_macros::lending;

/// Consumers that store the items or act on them. Each runs the pipeline.
///
/// A call waits for the device only if it must learn a length, or if its kernel can fail. In a
/// [batch](crate::Device::batch) it waits only for a length.
#[lending]
pub trait CollectOps: DeviceIterator {
    /// The items in a new buffer, in order.
    ///
    /// Where their number is not known, memory follows the output: the peak is under twice its size plus 1 GiB, however
    /// long the input.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let rare = device.range(0..1u64 << 20).filter(|i| i % 500_000 == 1).collect()?;
    /// assert_eq!(rare.to_vec()?, [1, 500_001, 1_000_001]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("copy", "copy_if"))]
    fn collect(self) -> Result<DeviceVec<Self::Item>>
    where
        Self::Item: Element,
    {
        Call::run(|call| {
            let feed = self.feed(call)?;
            collect::collect(call, feed)
        })
    }

    /// Replaces the contents of a buffer with the items, reusing its capacity.
    ///
    /// It is fastest if the capacity would hold the items that filters drop, too. An error leaves the buffer either
    /// as it was or empty.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut kept = DeviceVec::with_capacity(&device, 10)?;
    /// for divisor in [2, 5] {
    ///     device.range(0..10).filter(move |i| i % divisor == 0).collect_into(&mut kept)?;
    /// }
    /// assert_eq!(kept.to_vec()?, [0, 5]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn collect_into(self, vec: &mut DeviceVec<Self::Item>) -> Result<()>
    where
        Self::Item: Element,
    {
        Call::run(|call| {
            vec.as_slice().bind(call)?;
            let feed = self.feed(call)?;
            collect::collect_into(call, feed, vec)
        })
    }

    /// Replaces the contents of a [`BoundedVec`] with the items. The host does not wait for their number, though
    /// outside a [batch](crate::Device::batch) it waits if they might not fit, as for any kernel that can fail.
    ///
    /// More items than it has room for are an error, and it is then full of the first ones. After another fault it holds
    /// valid but unspecified items.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut odd = BoundedVec::with_capacity(&device, 4)?;
    /// device.range(0..6).filter(|i| i % 2 == 1).collect_bounded(&mut odd)?;
    /// assert_eq!(odd.to_vec()?, [1, 3, 5]);
    /// assert!(device.range(0..6).collect_bounded(&mut odd).is_err());
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn collect_bounded(self, vec: &mut BoundedVec<Self::Item>) -> Result<()>
    where
        Self::Item: Element,
    {
        Call::run(|call| {
            let ((room, len), feed) = (vec.bind(call)?, self.feed(call)?);
            launch::write_bounded(call, feed, room, len)
        })
    }

    /// The items in a new bitmap: eight to a byte, from the lowest bit up, as in Arrow. The bits after the last item are 0.
    /// [`bits`](super::IndexedOps::bits) reads it.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let bitmap = device.range(0..10).map(|i| i % 3 == 0).collect_bits()?;
    /// assert_eq!(bitmap.to_vec()?, [0b0100_1001, 0b10]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("bitmap", "packbits"))]
    fn collect_bits(self) -> Result<DeviceVec<u8>>
    where
        Self: IndexedDeviceIterator<Item = bool>,
    {
        self.enumerate().map(|(i, bit)| u8::from(bit) << (i % 8)).chunks(8).reduce(|a, b| a | b).collect()
    }

    /// The members of pairs in two new buffers.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let text = device.upload(b"aab")?;
    /// let (letters, counts) = text.iter().map(|letter| (letter, 1)).reduce_by_key(|a, b| a + b).unzip()?;
    /// assert_eq!((letters.to_vec()?, counts.to_vec()?), (b"ab".to_vec(), vec![2, 1]));
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn unzip<A: Element, B: Element>(self) -> Result<(DeviceVec<A>, DeviceVec<B>)>
    where
        Self: DeviceIterator<Item = (A, B)>,
    {
        Call::run(|call| {
            let feed = self.feed(call)?;
            collect::collect(call, feed)
        })
    }

    /// The items that pass a test and those that do not, each in order.
    ///
    /// While it runs, each of the two buffers has room for every item that the pipeline could yield.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (even, odd) = device.range(0..5).partition(|i| i % 2 == 0)?;
    /// assert_eq!((even.to_vec()?, odd.to_vec()?), (vec![0, 2, 4], vec![1, 3]));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("partition_copy", "stable_partition", "stable_partition_copy", "DevicePartition"))]
    fn partition<T: Element, F>(self, test: F) -> Result<(DeviceVec<T>, DeviceVec<T>)>
    where
        Self: DeviceIterator<Item = T>,
        F: Fn(&T) -> bool + DeviceClosure,
    {
        Call::run(|call| {
            let feed = self.feed(call)?;
            collect::partition(call, feed, test)
        })
    }

    /// Writes the items to the start of a [sink](crate::sink), in order, and returns their number.
    ///
    /// A sink that is too short is an error. It is then untouched if the number of items was known beforehand, and full
    /// of the first ones otherwise.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut out = device.zeros::<i32>(5)?;
    /// assert_eq!(device.range(1..6).filter(|i| i % 2 == 1).write_to(out.slice_mut(1..)?)?, 3);
    /// assert_eq!(out.to_vec()?, [0, 1, 3, 5, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn write_to(self, sink: impl Sink<Self::Item>) -> Result<usize>
    where
        Self::Item: Element,
    {
        Call::run(|call| {
            let sink = sink.bind(call)?;
            let feed = self.feed(call)?;
            launch::write(call, feed, sink)
        })
    }

    /// Stores the value of each `(index, value)` item at its index. An index out of range is an error.
    ///
    /// Where an index comes twice, the value there is unspecified: it may hold words of each.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (places, mut out) = (device.upload(&[2, 0])?, device.zeros::<f32>(3)?);
    /// places.iter().zip(device.repeat(1.5, 2)).scatter_into(&mut out)?;
    /// assert_eq!(out.to_vec()?, [1.5, 0.0, 1.5]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("scatter", "scatter_if"))]
    fn scatter_into<'a, N: Integer, T: Plain>(self, target: impl Into<DeviceSliceMut<'a, T>>) -> Result<()>
    where
        Self: DeviceIterator<Item = (N, T)>,
    {
        const { assert!(T::__UNPADDED, "a scatter takes no tuple or struct with padding: scatter each column on its own") };
        Call::run(|call| {
            let target = target.into().0.bind(call)?;
            let input = self.feed(call)?;
            // SAFETY: `Locate` checks each position, and the values are plain and unpadded.
            launch::queue_loose(call, Stepped { input, step: Locate(target.len()) }, unsafe { Scatter::new(target) })
        })
    }

    /// Calls a closure with each item, in any order.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (x, mut y) = (device.upload(&[1.0, 2.0])?, device.upload(&[10.0, 20.0])?);
    /// y.iter_mut().zip(&x).for_each(|(y, x)| *y += 2.0 * x)?;
    /// assert_eq!(y.to_vec()?, [12.0, 24.0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("for_each_n", "DeviceFor", "replace_if", "transform_if"))]
    fn for_each<F: Fn(Self::Item) + DeviceClosure>(self, f: F) -> Result<()> {
        Call::run(|call| {
            let feed = Map::new(self, f).feed(call)?;
            launch::drain(call, feed)
        })
    }
}

impl<I: DeviceIterator> CollectOps for I {}
