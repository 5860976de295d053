//! The types that closures take and return.

use fastrand::Rng;
use impel::Element;
use std::{array, fmt::Debug};

/// An input or a result.
pub trait Value: Element + Debug {
    /// A value that is often at an edge.
    fn random(rng: &mut Rng) -> Self;
    /// Whether the bits are equal, but for those of padding and of NaNs.
    fn same(self, other: Self) -> bool;
}

/// Its second field is misaligned.
#[derive(Clone, Copy, Debug, Element)]
#[repr(C, packed)]
pub struct Packed<A: Copy, B: Copy>(pub A, pub B);

/// It has padding unless its fields are equally large.
#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
pub struct Padded<A, B>(pub A, pub B);

/// An enum whose fields overlap.
#[derive(Clone, Copy, Debug, Element)]
#[expect(missing_docs)]
pub enum Either<A, B> {
    Neither,
    Left(A),
    Right(B),
}

/// The low `bits` bits of the result are an integer, signed or not.
fn integer(rng: &mut Rng, bits: u32) -> u128 {
    let near = rng.i128(-1..=1) as u128;
    match rng.u8(..10) {
        0 => 1 << (bits - 1),
        1 => (1u128 << (bits - 1)).wrapping_add(near),
        // The edges of the narrower types, which casts lead to.
        2 => (1u128 << ((8 << rng.u32(..=(bits / 8).ilog2())) - 1)).wrapping_add(near),
        3 => (1u128 << rng.u32(..bits)).wrapping_add(near),
        4 => near,
        5 | 6 => rng.i128(-40..=40) as u128,
        7 => (rng.i128(..) >> (127 - rng.u32(..bits))) as u128,
        _ => rng.u128(..),
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn random(rng: &mut Rng) -> Self {
                integer(rng, Self::BITS) as Self
            }

            fn same(self, other: Self) -> bool {
                self == other
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn random(rng: &mut Rng) -> Self {
                let edges = [0.0, 1.0, Self::MAX, Self::MIN_POSITIVE, Self::from_bits(1), Self::INFINITY, Self::NAN];
                let magnitude = match rng.u8(..8) {
                    0 => edges[rng.usize(..edges.len())],
                    1 => rng.u8(..40) as Self / 2.0,
                    2 => (1u128 << rng.u32(..128)) as Self + rng.i8(-2..=2) as Self / 2.0,
                    3 => Self::from_bits(rng.u64(..Self::INFINITY.to_bits() as u64) as _),
                    _ => (rng.f64() * 10f64.powi(rng.i32(-2..6))) as Self,
                };
                if rng.bool() { magnitude } else { -magnitude }
            }

            fn same(self, other: Self) -> bool {
                self.to_bits() == other.to_bits() || (self.is_nan() && other.is_nan())
            }
        }
    )*};
}
floats!(f32, f64);

impl Value for bool {
    fn random(rng: &mut Rng) -> Self {
        rng.bool()
    }

    fn same(self, other: Self) -> bool {
        self == other
    }
}

impl<T: Value, const N: usize> Value for [T; N] {
    fn random(rng: &mut Rng) -> Self {
        array::from_fn(|_| T::random(rng))
    }

    fn same(self, other: Self) -> bool {
        (0..N).all(|i| self[i].same(other[i]))
    }
}

impl<T: Value> Value for Option<T> {
    fn random(rng: &mut Rng) -> Self {
        if rng.u8(..4) == 0 { None } else { Some(T::random(rng)) }
    }

    fn same(self, other: Self) -> bool {
        match (self, other) {
            (Some(a), Some(b)) => a.same(b),
            (a, b) => a.is_none() && b.is_none(),
        }
    }
}

impl<A: Value, B: Value> Value for Either<A, B> {
    fn random(rng: &mut Rng) -> Self {
        match rng.u8(..5) {
            0 => Self::Neither,
            1 | 2 => Self::Left(A::random(rng)),
            _ => Self::Right(B::random(rng)),
        }
    }

    fn same(self, other: Self) -> bool {
        match (self, other) {
            (Self::Neither, Self::Neither) => true,
            (Self::Left(a), Self::Left(b)) => a.same(b),
            (Self::Right(a), Self::Right(b)) => a.same(b),
            _ => false,
        }
    }
}

macro_rules! records {
    ($($($name:ident)? ($($field:ident $i:tt),*): $type:ty;)*) => {$(
        impl<$($field: Value),*> Value for $type {
            fn random(rng: &mut Rng) -> Self {
                $($name)?($($field::random(rng)),*)
            }

            fn same(self, other: Self) -> bool {
                $(self.$i.same(other.$i))&&*
            }
        }
    )*};
}
records! {
    Packed(A 0, B 1): Packed<A, B>;
    Padded(A 0, B 1): Padded<A, B>;
    (A 0, B 1): (A, B);
    (A 0, B 1, C 2): (A, B, C);
    (A 0, B 1, C 2, D 3): (A, B, C, D);
}
