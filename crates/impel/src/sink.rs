//! Outputs for [`write_to`](crate::iter::CollectOps::write_to): Thrust's output iterators.
//!
//! ```
//! # use impel::prelude::*;
//! # let device = Device::cpu();
//! let (mut halves, mut squares) = (device.zeros::<f32>(3)?, device.zeros::<u32>(3)?);
//! let halve = impel::sink::map(&mut halves, |i: u32| i as f32 / 2.0);
//! device.range(1..4u32).map(|i| (i, i * i, i % 2)).write_to((halve, &mut squares, discard()))?;
//! assert_eq!(halves.to_vec()?, [0.5, 1.0, 1.5]);
//! assert_eq!(squares.to_vec()?, [1, 4, 9]);
//! # Ok::<(), impel::Error>(())
//! ```

use crate::{DeviceClosure, DeviceSliceMut, DeviceVec, Element, Result, call::Call};
use impel_kernels::{for_each_sink_tuple, sink as kernel};
use std::fmt;

/// Takes items of type `T` by position: a mutable buffer or slice, [`discard`], [`map`], or a tuple of sinks, which
/// takes tuples.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no sink for items of type `{T}`",
    note = "a sink is a `&mut DeviceVec`, a `slice_mut`, `discard()`, `impel::sink::map`, or a tuple of sinks"
)]
pub trait Sink<T> {
    /// Not public API.
    #[doc(hidden)]
    fn bind(self, call: &mut Call) -> Result<impl kernel::Sink<T> + use<Self, T>>;
}

macro_rules! buffers {
    ($(<$($lifetime:lifetime),*> $buffer:ty),*) => {$(
        impl<$($lifetime,)* T: Element> Sink<T> for $buffer {
            fn bind(self, call: &mut Call) -> Result<impl kernel::Sink<T> + use<$($lifetime,)* T>> {
                DeviceSliceMut::from(self).0.bind(call)
            }
        }
    )*};
}
buffers!(<'a> DeviceSliceMut<'a, T>, <'a, 'b> &'a mut DeviceSliceMut<'b, T>, <'a> &'a mut DeviceVec<T>);

/// The sink of [`discard`].
#[derive(Clone, Copy, Debug)]
pub struct Discard(());

/// A sink that drops any number of items of any type.
#[doc(alias = "discard_iterator")]
pub fn discard() -> Discard {
    Discard(())
}

impl<T> Sink<T> for Discard {
    fn bind(self, _: &mut Call) -> Result<impl kernel::Sink<T> + use<T>> {
        Ok(kernel::Discard)
    }
}

/// The sink of [`map`].
#[must_use = "a sink does nothing until a pipeline writes to it"]
pub struct Map<S, F> {
    sink: S,
    f: F,
}

/// A sink that passes each item through `f` on its way into another.
#[doc(alias = "transform_output_iterator")]
pub fn map<T, U, S: Sink<U>, F: Fn(T) -> U + DeviceClosure>(sink: S, f: F) -> Map<S, F> {
    Map { sink, f }
}

impl<T, U, S: Sink<U>, F: Fn(T) -> U + DeviceClosure> Sink<T> for Map<S, F> {
    fn bind(self, call: &mut Call) -> Result<impl kernel::Sink<T> + use<T, U, S, F>> {
        Ok(kernel::Mapped { sink: self.sink.bind(call)?, f: self.f })
    }
}

impl<S: fmt::Debug, F> fmt::Debug for Map<S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("sink", &self.sink).finish_non_exhaustive()
    }
}

macro_rules! tuple {
    ($(($sink:ident $item:ident $i:tt))*) => {
        impl<$($item, $sink: Sink<$item>),*> Sink<($($item,)*)> for ($($sink,)*) {
            fn bind(self, call: &mut Call) -> Result<impl kernel::Sink<($($item,)*)> + use<$($item, $sink),*>> {
                Ok(($(self.$i.bind(call)?,)*))
            }
        }
    };
}
for_each_sink_tuple!(tuple);
