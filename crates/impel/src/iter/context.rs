//! Buffers that a closure reads freely.

use crate::{AtomicElement, AtomicSlice, DeviceSlice, DeviceSliceMut, DeviceVec, Element, Result, call::Call};
use impel_kernels::{
    for_each_tuple,
    func::{Func, SliceView, View},
    simt::Machine,
};
use std::fmt;

/// What [`with`](super::DeviceIterator::with) takes: a borrowed buffer or map, an [`AtomicSlice`], or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be lent to a closure",
    note = "`with` takes `&buffer`, `&map`, a `slice`, `buffer.as_atomic()`, or a tuple of them; capture other values with `move`"
)]
pub trait Context: Copy {
    /// What the closure gets: a `&[T]` for each buffer, and a view of each map.
    type Slices: Copy;
    /// Not public API.
    #[doc(hidden)]
    type View: View<Slices = Self::Slices>;

    /// Not public API. The view must not reach a kernel before `bind` has succeeded.
    #[doc(hidden)]
    fn view(self) -> Self::View;
    /// Not public API.
    #[doc(hidden)]
    fn bind(self, call: &mut Call) -> Result<()>;
    /// Not public API: how many of its vectors a failed batch has set back. A view from when they were fewer is void.
    #[doc(hidden)]
    fn undone(self) -> usize;
}

macro_rules! buffers {
    ($($buffer:ty, T: $bound:ident => $seen:ty, |$this:ident| $slice:expr, $is_undone:expr;)*) => {$(
        impl<'a, T: $bound> Context for $buffer {
            type Slices = &'a [$seen];
            type View = SliceView<'a, $seen>;

            fn view($this) -> Self::View {
                let slice: DeviceSlice<'a, T> = $slice;
                // SAFETY: the items are borrowed for `'a`, to read or as atomics of the same layout, and `bind` checks
                // their device.
                unsafe { SliceView::new(slice.as_ptr().cast(), slice.len()) }
            }

            fn bind($this, call: &mut Call) -> Result<()> {
                let slice: DeviceSlice<'a, T> = $slice;
                slice.bind(call).map(drop)
            }

            fn undone($this) -> usize {
                usize::from($is_undone)
            }
        }
    )*};
}

// A slice keeps its length and its promise, so that it fails to bind instead.
buffers! {
    &'a DeviceVec<T>, T: Element => T, |self| self.into(), self.is_undone();
    DeviceSlice<'a, T>, T: Element => T, |self| self, false;
    &DeviceSlice<'a, T>, T: Element => T, |self| self.into(), false;
    &'a DeviceSliceMut<'_, T>, T: Element => T, |self| self.into(), false;
    AtomicSlice<'a, T>, T: AtomicElement => T::Cell, |self| self.0, false;
}

macro_rules! tuple {
    ($(($type:ident $i:tt))*) => {
        impl<$($type: Context),*> Context for ($($type,)*) {
            type Slices = ($($type::Slices,)*);
            type View = ($($type::View,)*);

            fn view(self) -> Self::View {
                ($(self.$i.view(),)*)
            }

            fn bind(self, call: &mut Call) -> Result<()> {
                $(self.$i.bind(call)?;)*
                Ok(())
            }

            fn undone(self) -> usize {
                0 $(+ self.$i.undone())*
            }
        }
    };
}
for_each_tuple!(tuple);

/// A closure together with the buffers that it takes as its last argument: see [`With`](super::With).
#[derive(Clone, Copy)]
pub struct InContext<F, C: Context> {
    f: F,
    view: C::View,
}

impl<F, C: Context> InContext<F, C> {
    /// It may only run on the device of a [`Lending`](super::Lending) that has bound these buffers.
    pub(super) fn new(f: F, buffers: C) -> Self {
        Self { f, view: buffers.view() }
    }
}

macro_rules! funcs {
    ($(($($arg:ident: $type:ident),*))*) => {$(
        #[doc(hidden)]
        impl<F: Fn($($type,)* C::Slices) -> R + Copy, C: Context, R, $($type),*> Func<($($type,)*)> for InContext<F, C> {
            type Output = R;
            const READS_BUFFERS: bool = true;
            #[inline(always)]
            fn call<M: Machine>(&self, ($($arg,)*): ($($type,)*)) -> R {
                (self.f)($($arg,)* self.view.slices::<M>())
            }
        }
    )*};
}
funcs!((a: A) (a: A, b: B));

impl<F, C: Context> fmt::Debug for InContext<F, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InContext").finish_non_exhaustive()
    }
}
