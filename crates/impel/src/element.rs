//! The types that a device can hold and run.

use crate::{AtomicF32, AtomicF64};
use impel_kernels::{for_each_tuple, index};
use std::{cmp, marker::PhantomData, num, sync::atomic};

/// A value that means the same on the host and on a device.
///
/// Buffers, results and whatever a collective stage carries between threads are elements. Numbers, `bool`, `char`,
/// tuples, arrays, `Option` and `Result` are, and your own structs and enums can derive it.
///
/// ```
/// use impel::prelude::*;
///
/// #[derive(Clone, Copy, Element)]
/// struct Particle {
///     position: [f32; 3],
///     charge: Option<i8>,
/// }
/// ```
///
/// A pipeline of items that are aligned to more than 128 bytes does not build:
///
/// ```compile_fail,E0080
/// # use impel::prelude::*;
/// #[derive(Clone, Copy, Element)]
/// #[repr(align(256))]
/// struct Page(u8);
///
/// Device::cpu().range(0..9).map(Page).inclusive_scan(|a, _| a).count()?;
/// # impel::Result::Ok(())
/// ```
///
/// # Safety
/// The type holds no pointer or reference. To store a type of another crate, wrap it in a struct and implement this trait
/// by hand.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored on a device or passed between its threads",
    label = "not an `Element`",
    note = "add `#[derive(Clone, Copy, impel::Element)]` to your type; references and pointers are never elements"
)]
pub unsafe trait Element: Copy + Send + Sync + 'static {}

/// An element without padding for which any bits are valid, as a scatter needs: two threads that store to one index may
/// leave some words of each value.
///
/// Numbers are, as are arrays and unpadded tuples of plain types, and structs that derive it.
///
/// ```
/// use impel::prelude::*;
///
/// #[derive(Clone, Copy, Element, Plain)]
/// struct Edge {
///     from: u32,
///     weight: f32,
/// }
/// ```
///
/// # Safety
/// The type has no padding, and every bit pattern is a valid value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be scattered",
    label = "not `Plain`",
    note = "a scatter takes types without padding that are valid for any bits: numbers, and what derives `impel::Plain`"
)]
pub unsafe trait Plain: Element {
    /// Not public API: whether a tuple or a generic struct really has no padding. Checked for each use.
    #[doc(hidden)]
    const __UNPADDED: bool = true;
}

macro_rules! implement {
    ($trait:ident for $($type:ty),*) => {$(
        // SAFETY: each list below says why.
        unsafe impl $trait for $type {}
    )*};
}

// None of these holds a pointer.
implement!(Element for u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, bool, char, ());
implement!(Element for cmp::Ordering, num::NonZeroU8, num::NonZeroU16, num::NonZeroU32, num::NonZeroU64, num::NonZeroUsize);
implement!(Element for num::NonZeroI8, num::NonZeroI16, num::NonZeroI32, num::NonZeroI64, num::NonZeroIsize);
// Numbers have no padding and no invalid value.
implement!(Plain for u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, ());
// Each is any 16 bits.
#[cfg(feature = "half")]
implement!(Element for half::f16, half::bf16);
#[cfg(feature = "half")]
implement!(Plain for half::f16, half::bf16);

// SAFETY: it holds only elements.
unsafe impl<T: Element> Element for Option<T> {}
// SAFETY: it holds only elements.
unsafe impl<T: Element, E: Element> Element for Result<T, E> {}
// SAFETY: it holds nothing.
unsafe impl<T: ?Sized + Send + Sync + 'static> Element for PhantomData<T> {}
// SAFETY: it holds only elements.
unsafe impl<T: Element, const N: usize> Element for [T; N] {}
// SAFETY: an array adds no padding.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const __UNPADDED: bool = T::__UNPADDED;
}

macro_rules! wrappers {
    ($($wrapper:ty),*) => {$(
        // SAFETY: it is a transparent wrapper.
        unsafe impl<T: Element> Element for $wrapper {}
        // SAFETY: it is a transparent wrapper.
        unsafe impl<T: Plain> Plain for $wrapper {
            const __UNPADDED: bool = T::__UNPADDED;
        }
    )*};
}
wrappers!(num::Wrapping<T>, num::Saturating<T>, cmp::Reverse<T>);

macro_rules! tuple {
    ($(($type:ident $i:tt))*) => {
        // SAFETY: it holds only elements.
        unsafe impl<$($type: Element),*> Element for ($($type,)*) {}
        // SAFETY: its members are valid for any bits, and the constant rules out padding wherever that matters.
        unsafe impl<$($type: Plain),*> Plain for ($($type,)*) {
            const __UNPADDED: bool = size_of::<Self>() == 0 $(+ size_of::<$type>())* $(&& $type::__UNPADDED)*;
        }
    };
}
for_each_tuple!(tuple);

/// A primitive integer of at most 64 bits, which can count, index or mark an offset.
pub trait Integer: Element + Ord + index::Integer {}

impl<T: Element + Ord + index::Integer> Integer for T {}

/// An integer that is an [`AtomicElement`].
pub trait Atomic: Integer {
    /// The atomic of `std` with the same layout.
    type Cell: Sync + 'static;
}

macro_rules! atomics {
    ($($type:ty: $cell:ident),*) => {$(
        impl Atomic for $type {
            type Cell = atomic::$cell;
        }
    )*};
}
atomics!(u32: AtomicU32, i32: AtomicI32, u64: AtomicU64, i64: AtomicI64, usize: AtomicUsize, isize: AtomicIsize);

/// An element whose buffers closures can share as atomics, through [`as_atomic`](crate::DeviceVec::as_atomic): an integer or
/// a float of 32 or 64 bits. No other crate can implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no atomic",
    note = "`as_atomic` takes integers and floats of 32 or 64 bits"
)]
pub trait AtomicElement: Element + private::Sealed {
    /// The atomic with the same layout: one of `std`, [`AtomicF32`] or [`AtomicF64`].
    type Cell: Sync + 'static;
}

mod private {
    pub trait Sealed {}
    impl<T: super::Atomic> Sealed for T {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

impl<T: Atomic> AtomicElement for T {
    type Cell = <T as Atomic>::Cell;
}

impl AtomicElement for f32 {
    type Cell = AtomicF32;
}

impl AtomicElement for f64 {
    type Cell = AtomicF64;
}

/// What every closure of a pipeline must be: `Copy + Send + Sync + 'static`. It is copied to the device, so it must
/// `move` what it captures. Buffers reach it through [`with`](crate::iter::DeviceIterator::with).
pub trait DeviceClosure: Copy + Send + Sync + 'static {}

impl<F: Copy + Send + Sync + 'static> DeviceClosure for F {}
