//! The stages that yield items at new positions.

use super::{DeviceIterator, IndexedDeviceIterator, IntoDeviceIterator, Zip, adaptor::read_linearly};
use crate::{Error, Result, call::Call};
use impel_kernels::source::{self, Permutation, Reindex, Source, Subrange};

/// Stages that need each item's position. They keep a pipeline indexed, and do not compile after a filter or a
/// collective stage.
pub trait IndexedOps: DeviceIterator {
    /// Pairs the items with those of another pipeline. Unlike in `std`, unequal lengths are an error.
    ///
    /// For more than two, start from a tuple: see [`IntoDeviceIterator`].
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (x, y) = (device.upload(&[1, 2, 3])?, device.upload(&[4, 5, 6])?);
    /// assert_eq!(x.iter().zip(&y).map(|(x, y)| x * y).sum()?, 32);
    /// assert!(x.iter().zip(y.slice(1..)?).count().is_err());
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("zip_iterator", "inner_product"))]
    fn zip<J: IntoDeviceIterator<Iter: IndexedDeviceIterator>>(self, other: J) -> Zip<(Self, J::Iter)>
    where
        Self: IndexedDeviceIterator,
    {
        Zip((self, other.into_device_iter()))
    }

    /// The items from last to first.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..3).rev().collect()?.to_vec()?, [2, 1, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("reverse_iterator", "reverse_copy"))]
    fn rev(self) -> Rev<Self>
    where
        Self: IndexedDeviceIterator,
    {
        Rev(self)
    }

    /// All but the first `n` items, whose closures do not run.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..5).skip(3).collect()?.to_vec()?, [3, 4]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn skip(self, n: usize) -> Skip<Self>
    where
        Self: IndexedDeviceIterator,
    {
        Skip(self, n)
    }

    /// At most the first `n` items.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..5).take(2).collect()?.to_vec()?, [0, 1]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "copy_n")]
    fn take(self, n: usize) -> Take<Self>
    where
        Self: IndexedDeviceIterator,
    {
        Take(self, n)
    }

    /// The first item, and every `step`-th after it. A step of 0 is an error.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..7).step_by(3).collect()?.to_vec()?, [0, 3, 6]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias = "strided_iterator")]
    fn step_by(self, step: usize) -> StepBy<Self>
    where
        Self: IndexedDeviceIterator,
    {
        StepBy(self, step)
    }

    /// The items, and then those of another pipeline.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(1..3).chain(device.repeat(0, 2)).collect()?.to_vec()?, [1, 2, 0, 0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn chain<J>(self, other: J) -> Chain<Self, J::Iter>
    where
        Self: IndexedDeviceIterator,
        J: IntoDeviceIterator<Item = Self::Item, Iter: IndexedDeviceIterator>,
    {
        Chain(self, other.into_device_iter())
    }

    /// The items in a random order, which depends only on the seed and the length: it is the same on every device.
    ///
    /// The order is computed for each position and never stored, so `take(k)` draws `k` items without replacement at a
    /// cost that follows `k`. It is not fit for cryptography.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let mut deck = device.range(0..52).shuffle(7).collect()?.to_vec()?;
    /// assert!(!deck.is_sorted());
    /// deck.sort();
    /// assert!(deck.into_iter().eq(0..52));
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("shuffle_copy", "shuffle_iterator", "sample"))]
    fn shuffle(self, seed: u64) -> Shuffle<Self>
    where
        Self: IndexedDeviceIterator,
    {
        Shuffle(self, seed)
    }

    /// The whole sequence `n` times. Earlier closures run `n` times for each item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..3).tile(2).collect()?.to_vec()?, [0, 1, 2, 0, 1, 2]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn tile(self, n: usize) -> Tile<Self>
    where
        Self: IndexedDeviceIterator + Clone,
    {
        Tile(self, n)
    }

    /// Each item `n` times in a row. Earlier closures run `n` times for each item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// assert_eq!(device.range(0..3).repeat_each(2).collect()?.to_vec()?, [0, 0, 1, 1, 2, 2]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    fn repeat_each(self, n: usize) -> RepeatEach<Self>
    where
        Self: IndexedDeviceIterator + Clone,
    {
        RepeatEach(self, n)
    }

    /// Every `N` neighbouring items, as an array. Earlier closures run up to `N` times for each item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[1, 4, 9, 16])?;
    /// assert_eq!(x.iter().array_windows().map(|[a, b]| b - a).collect()?.to_vec()?, [3, 5, 7]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("adjacent_difference", "DeviceAdjacentDifference"))]
    fn array_windows<const N: usize>(self) -> ArrayWindows<Self, N>
    where
        Self: IndexedDeviceIterator + Clone,
    {
        const { assert!(N > 0, "a window has at least one item") };
        ArrayWindows(self)
    }

    /// The eight bits of each byte, from the lowest up, as in Arrow's bitmaps. [`skip`](Self::skip) and
    /// [`take`](Self::take) then slice them at any bit. Earlier closures run up to eight times for each byte.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (values, validity) = (device.upload(&[10, 20, 30])?, device.upload(&[0b0100_0000u8, 0b1])?);
    /// let is_valid = validity.iter().bits().skip(6).take(values.len());
    /// let nullable = values.iter().zip(is_valid).map(|(value, is_valid)| is_valid.then_some(value));
    /// assert_eq!(nullable.collect()?.to_vec()?, [Some(10), None, Some(30)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("bitmap", "unpackbits"))]
    fn bits(self) -> Bits<Self>
    where
        Self: IndexedDeviceIterator<Item = u8> + Clone,
    {
        Bits(self)
    }
}

impl<I: DeviceIterator> IndexedOps for I {}

fn repeated_length(len: usize, n: usize) -> Result<usize> {
    len.checked_mul(n).ok_or_else(|| Error::TooLong { what: format!("the length {len} * {n}") })
}

/// Declares a stage over one indexed input, with the expression that makes its source.
macro_rules! stage {
    ($name:ident($($field:ty)?), $method:literal, |$this:ident, $input:ident| $source:expr) => {
        #[doc = concat!("See [`IndexedOps::", $method, "`].")]
        #[derive(Clone, Debug)]
        #[must_use = "a pipeline is lazy and does nothing until it is consumed"]
        pub struct $name<I>(I $(, $field)?);

        read_linearly!([I: IndexedDeviceIterator] $name<I> => I::Item, use<I>);

        impl<I: IndexedDeviceIterator> IndexedDeviceIterator for $name<I> {
            fn source($this, call: &mut Call) -> Result<impl Source<Item = I::Item> + use<I>> {
                let $input = $this.0.source(call)?;
                $source
            }
        }
    };
}

stage!(Rev(), "rev", |self, input| Ok(source::Rev(input)));
stage!(Skip(usize), "skip", |self, input| Ok(Subrange::new(input, self.1, usize::MAX)));
stage!(Take(usize), "take", |self, input| Ok(Subrange::new(input, 0, self.1)));
stage!(StepBy(usize), "step_by", |self, input| match self.1 {
    0 => Err(Error::invalid("the step of `step_by` must not be 0")),
    // SAFETY: these multiples are less than the length.
    step => Ok(unsafe { Reindex::new(input, input.len().div_ceil(step), move |i| i.wrapping_mul(step)) }),
});
stage!(Shuffle(u64), "shuffle", |self, input| {
    let permutation = Permutation::new(input.len(), self.1);
    // SAFETY: it gives each position once.
    Ok(unsafe { Reindex::new(input, input.len(), move |i| permutation.at(i)) })
});
stage!(Tile(usize), "tile", |self, input| {
    let (period, len) = (input.len().max(1), repeated_length(input.len(), self.1)?);
    // SAFETY: an empty input gives no items, and `tile` takes only a pipeline that is `Clone`.
    Ok(unsafe { Reindex::new(input, len, move |i| i % period) })
});
stage!(RepeatEach(usize), "repeat_each", |self, input| {
    let (n, len) = (self.1, repeated_length(input.len(), self.1)?);
    // SAFETY: the quotients are less than the input's length, and `repeat_each` takes only a pipeline that is `Clone`.
    Ok(unsafe { Reindex::new(input, len, move |i| i / n.max(1)) })
});

/// See [`IndexedOps::array_windows`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct ArrayWindows<I, const N: usize>(I);

read_linearly!([I: IndexedDeviceIterator, const N: usize] ArrayWindows<I, N> => [I::Item; N], use<I, N>);

impl<I: IndexedDeviceIterator, const N: usize> IndexedDeviceIterator for ArrayWindows<I, N> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = [I::Item; N]> + use<I, N>> {
        self.0.source(call).map(source::Windows::<_, N>)
    }
}

/// See [`IndexedOps::bits`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Bits<I>(I);

read_linearly!([I: IndexedDeviceIterator<Item = u8>] Bits<I> => bool, use<I>);

impl<I: IndexedDeviceIterator<Item = u8>> IndexedDeviceIterator for Bits<I> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = bool> + use<I>> {
        let bytes = self.0.source(call)?;
        repeated_length(bytes.len(), 8)?;
        Ok(source::Bits(bytes))
    }
}

/// See [`IndexedOps::chain`].
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Chain<A, B>(A, B);

read_linearly!([A: IndexedDeviceIterator, B: IndexedDeviceIterator<Item = A::Item>] Chain<A, B> => A::Item, use<A, B>);

impl<A: IndexedDeviceIterator, B: IndexedDeviceIterator<Item = A::Item>> IndexedDeviceIterator for Chain<A, B> {
    fn source(self, call: &mut Call) -> Result<impl Source<Item = A::Item> + use<A, B>> {
        let (first, second) = (self.0.source(call)?, self.1.source(call)?);
        Error::add_lengths(first.len(), second.len())?;
        Ok(source::Chain(first, second))
    }
}
