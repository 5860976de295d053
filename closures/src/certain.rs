//! Finds the inputs on which two targets may rightly disagree.
//!
//! A closure that could reveal a NaN's bits, or the sign of the `min` of two zeros, has a twin for the host that calls
//! these methods instead of those of `std`.

use std::{cell::Cell, cmp::Ordering};

thread_local!(static IN_DOUBT: Cell<bool> = const { Cell::new(false) });

/// Whether this thread has met an unspecified value since the last call.
pub(crate) fn take_doubt() -> bool {
    IN_DOUBT.take()
}

fn doubt_if<T>(unspecified: bool, value: T) -> T {
    IN_DOUBT.set(IN_DOUBT.get() || unspecified);
    value
}

/// The methods of floats whose results may be unspecified.
#[expect(missing_docs)]
pub trait Certain {
    type Bits;
    type Bytes;
    fn certain_to_bits(self) -> Self::Bits;
    fn certain_to_le_bytes(self) -> Self::Bytes;
    fn certain_to_be_bytes(self) -> Self::Bytes;
    fn certain_is_sign_negative(self) -> bool;
    fn certain_total_cmp(self, other: &Self) -> Ordering;
    fn certain_copysign(self, sign: Self) -> Self;
    fn certain_min(self, other: Self) -> Self;
    fn certain_max(self, other: Self) -> Self;
}

macro_rules! floats {
    ($($type:ty: $bits:ty),*) => {$(
        impl Certain for $type {
            type Bits = $bits;
            type Bytes = [u8; size_of::<$type>()];

            fn certain_to_bits(self) -> $bits {
                doubt_if(self.is_nan(), self.to_bits())
            }

            fn certain_to_le_bytes(self) -> Self::Bytes {
                self.certain_to_bits().to_le_bytes()
            }

            fn certain_to_be_bytes(self) -> Self::Bytes {
                self.certain_to_bits().to_be_bytes()
            }

            fn certain_is_sign_negative(self) -> bool {
                doubt_if(self.is_nan(), self.is_sign_negative())
            }

            fn certain_total_cmp(self, other: &Self) -> Ordering {
                doubt_if(self.is_nan() || other.is_nan(), self.total_cmp(other))
            }

            fn certain_copysign(self, sign: Self) -> Self {
                doubt_if(sign.is_nan(), self.copysign(sign))
            }

            fn certain_min(self, other: Self) -> Self {
                doubt_if(self == other && self.to_bits() != other.to_bits(), self.min(other))
            }

            fn certain_max(self, other: Self) -> Self {
                doubt_if(self == other && self.to_bits() != other.to_bits(), self.max(other))
            }
        }
    )*};
}
floats!(f32: u32, f64: u64);
