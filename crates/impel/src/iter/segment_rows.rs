//! The methods that work on each segment as a whole.

use super::{
    Boundaries, DeviceIterator, Func, Identity, IndexedDeviceIterator, SegmentedEnumerate, SegmentedZipTotal, Segments,
    Stages,
    adaptor::adaptor,
    best::{best_second, is_nan},
    level::Collective,
};
use crate::{DeviceClosure, Element, Result, call::Call};
use impel_kernels::{
    func,
    pass::Feed,
    rows::Then,
    simt::Machine,
    step::{Enumerate, Map, Stepped},
};
use impel_macros::lending;
use std::{hint::select_unpredictable, marker::PhantomData};

#[lending]
impl<I: IndexedDeviceIterator, B: Boundaries<I::Item>, S: Stages<I::Item>, T, F> Segments<I, B, F, S>
where
    F: Func<(S::Output,), Output = T>,
{
    /// Pairs each item with its position in its segment.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let digits = device.upload(&[3, 2, 1, 0, 5])?;
    /// let numbers = digits.iter().chunks(3).enumerate().map(|(i, digit)| digit * 10u32.pow(i as u32));
    /// assert_eq!(numbers.reduce(|a, b| a + b).collect()?.to_vec()?, [123, 50]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn enumerate(self) -> Segments<I, B, Identity, SegmentedEnumerate<S, F>> {
        let stages = SegmentedEnumerate::new(self.stages, self.f);
        Segments { input: self.input, boundaries: self.boundaries, f: Identity, stages }
    }

    /// Pairs each item with the total of `operand` over its segment. It may be repeated.
    ///
    /// Before [`flatten`](Self::flatten), segments that fit the chip are read once for all totals. Otherwise each total
    /// reads the input and runs the closures before it again.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let logits = device.upload(&[1.0f32, 1.0, -200.0, 9.0])?;
    /// let softmax = logits.iter().chunks(2)
    ///     .zip_total(|v| v, f32::max).map(|(v, max)| (v - max).exp())
    ///     .zip_total(|e| e, |a, b| a + b).map(|(e, sum)| e / sum);
    /// assert_eq!(softmax.flatten().collect()?.to_vec()?, [0.5, 0.5, 0.0, 1.0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("softmax", "layer_norm", "normalize"))]
    pub fn zip_total<U: Element, G, Op>(
        self,
        operand: G,
        op: Op,
    ) -> Segments<I, B, Identity, SegmentedZipTotal<S, F, G, Op>>
    where
        I: Clone,
        T: Element,
        G: Fn(T) -> U + DeviceClosure,
        Op: Fn(U, U) -> U + DeviceClosure,
    {
        let stages = SegmentedZipTotal::new(self.stages, self.f, operand, op);
        Segments { input: self.input, boundaries: self.boundaries, f: Identity, stages }
    }

    /// The items of all segments, in order.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (x, offsets) = (device.upload(&[4, 9, 7, 1, 2])?, device.upload(&[0, 3, 5])?);
    /// let highs = x.iter().segments(&offsets).zip_total(|v| v, i32::min).flatten().filter(|(v, least)| v > least);
    /// assert_eq!(highs.collect()?.to_vec()?, [(9, 4), (7, 4), (2, 1)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn flatten(self) -> SegmentedFlatten<Self> {
        SegmentedFlatten::new(self)
    }

    /// The least item of each segment, with its position in that. The first wins a tie, and so does the first NaN.
    ///
    /// Between offsets these come as `Option`s, since a segment can be empty.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (x, offsets) = (device.upload(&[7, 2, 2, 5])?, device.upload(&[0, 3, 3, 4])?);
    /// assert_eq!(x.iter().segments(&offsets).argmin().collect()?.to_vec()?, [Some((1, 2)), None, Some((0, 5))]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn argmin(self) -> SegmentedArgmin<Self>
    where
        T: Element + PartialOrd,
    {
        SegmentedArgmin::new(self)
    }

    /// The same for the greatest item.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let x = device.upload(&[1, 8, 8, 6, 0, 3])?;
    /// assert_eq!(x.iter().chunks(3).argmax().collect()?.to_vec()?, [(1, 8), (0, 6)]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    pub fn argmax(self) -> SegmentedArgmax<Self>
    where
        T: Element + PartialOrd,
    {
        SegmentedArgmax::new(self)
    }

    fn best<const GREATEST: bool>(
        self,
        call: &mut Call,
    ) -> Result<impl Feed<Item = B::OrEmpty<(usize, T)>> + use<I, B, S, T, F, GREATEST>>
    where
        T: Element + PartialOrd,
    {
        #[inline]
        fn of_item<In, B: Boundaries<In>, T: Element>(item: (usize, T)) -> B::OrEmpty<Best<T>> {
            B::some((item.0, item))
        }
        fn within<In, B: Boundaries<In>, T: Element>(best: B::OrEmpty<Best<T>>) -> B::OrEmpty<(usize, T)> {
            B::map(best, |(first, (position, item))| (position.wrapping_sub(first), item))
        }
        let (source, step, boundaries) = self.bind(call)?;
        let operand = Then(Enumerate, Map(of_item::<I::Item, B, T>));
        let input = boundaries.reduce(
            source,
            step,
            operand,
            B::none(),
            Better::<I::Item, B, T, GREATEST>(PhantomData),
            call,
        )?;
        Ok(Stepped { input, step: Map(within::<I::Item, B, T>) })
    }
}

/// The position of the first of some items, and the best one with its own.
type Best<T> = (usize, (usize, T));

/// The operator of `argmin` and `argmax`.
struct Better<In, B, T, const GREATEST: bool>(PhantomData<fn(In, B, T)>);

impl<In, B, T, const GREATEST: bool> Clone for Better<In, B, T, GREATEST> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<In, B, T, const GREATEST: bool> Copy for Better<In, B, T, GREATEST> {}

impl<In, B: Boundaries<In>, T: Element + PartialOrd, const GREATEST: bool>
    func::Func<(B::OrEmpty<Best<T>>, B::OrEmpty<Best<T>>)> for Better<In, B, T, GREATEST>
{
    type Output = B::OrEmpty<Best<T>>;
    const CHOOSES: bool = true;
    #[inline(always)]
    fn call<M: Machine>(&self, (earlier, later): (Self::Output, Self::Output)) -> Self::Output {
        B::map(earlier, |(first, best)| {
            let Some((_, later)) = B::get(later) else { return (first, best) };
            // A CPU predicts that the best stays, whereas a select would have each item wait for the one before.
            if const { M::LANES == 1 } {
                if !is_nan(&later.1) && if GREATEST { later.1 <= best.1 } else { later.1 >= best.1 } {
                    return (first, best);
                }
                rarely();
            }
            (first, best_second::<_, T, GREATEST>(best, later))
        })
    }

    #[inline(always)]
    fn call_among_few<M: Machine>(&self, (earlier, later): (Self::Output, Self::Output)) -> Self::Output {
        B::map(earlier, |(first, best)| {
            let Some((_, later)) = B::get(later) else { return (first, best) };
            if is_nan(&best.1) || is_nan(&later.1) {
                rarely();
                return (first, best_second::<_, T, GREATEST>(best, later));
            }
            let wins = if GREATEST { later.1 > best.1 } else { later.1 < best.1 };
            (first, (select_unpredictable(wins, later.0, best.0), if wins { later.1 } else { best.1 }))
        })
    }
}

#[cold]
#[inline]
fn rarely() {}

adaptor! {
    /// See [`Segments::flatten`].
    pub struct SegmentedFlatten<S> { segments: S }
}

impl<I, B, F, S, T> DeviceIterator for SegmentedFlatten<Segments<I, B, F, S>>
where
    I: IndexedDeviceIterator,
    B: Boundaries<I::Item>,
    S: Stages<I::Item>,
    F: Func<(S::Output,), Output = T>,
{
    type Item = T;
    type Level = Collective;

    fn feed(self, call: &mut Call) -> Result<impl Feed<Item = T> + use<I, B, F, S, T>> {
        let Segments { input, boundaries, f, stages } = self.segments;
        let source = input.source(call)?;
        let places = boundaries.places(source, call)?;
        stages.flatten(source, places, f, call)
    }
}

macro_rules! best {
    ($name:ident, $method:ident, $greatest:literal) => {
        adaptor! {
            #[doc = concat!("See [`Segments::", stringify!($method), "`].")]
            pub struct $name<S> { segments: S }
        }

        impl<I, B, F, S, T: Element + PartialOrd> DeviceIterator for $name<Segments<I, B, F, S>>
        where
            I: IndexedDeviceIterator,
            B: Boundaries<I::Item>,
            S: Stages<I::Item>,
            F: Func<(S::Output,), Output = T>,
        {
            type Item = B::OrEmpty<(usize, T)>;
            type Level = B::Reduced;

            fn feed(self, call: &mut Call) -> Result<impl Feed<Item = Self::Item> + use<I, B, F, S, T>> {
                self.segments.best::<$greatest>(call)
            }
        }
    };
}
best!(SegmentedArgmin, argmin, false);
best!(SegmentedArgmax, argmax, true);
