//! What rows are ordered by.

use crate::{func::Func, simt::Machine};
use core::{
    cmp::{Ordering, Reverse},
    marker::PhantomData,
};

/// A value whose order is that of an unsigned number.
///
/// `falling` asks for the opposite order, in which a NaN still comes last.
///
/// # Safety
/// Each method depends on the value alone, does not panic, and agrees with the others: a sort by a key of impel's own
/// takes addresses from them unchecked.
pub unsafe trait Key: Copy {
    /// The width of the number.
    const BITS: u32;

    /// The number, if it has at most 128 bits.
    fn bits(&self, falling: bool) -> u128;

    /// Compares the numbers, of any width.
    #[inline(always)]
    fn order(&self, other: &Self, falling: bool) -> Ordering {
        self.bits(falling).cmp(&other.bits(falling))
    }

    /// Whether its number is less than the other's.
    #[inline(always)]
    fn precedes(&self, other: &Self, falling: bool) -> bool {
        self.order(other, falling).is_lt()
    }

    /// A value with the lesser of the two numbers.
    #[inline(always)]
    fn first_of(self, other: Self, falling: bool) -> Self {
        if other.precedes(&self, falling) { other } else { self }
    }

    /// The eight bits of the number from bit `shift` on, which is less than its width.
    #[inline(always)]
    fn digit(&self, shift: u32) -> u8 {
        // A wide shift by a variable takes many instructions, and the compiler does not narrow it.
        match Self::BITS {
            0..=32 => (self.bits(false) as u32).wrapping_shr(shift) as u8,
            33..=64 => (self.bits(false) as u64).wrapping_shr(shift) as u8,
            _ => self.bits(false).wrapping_shr(shift) as u8,
        }
    }
}

macro_rules! integers {
    ($($type:ty as $unsigned:ty, $bits:expr, $least:expr;)*) => {$(
        // SAFETY: it only rearranges the bits of the value.
        unsafe impl Key for $type {
            const BITS: u32 = $bits;
            #[inline(always)]
            fn bits(&self, falling: bool) -> u128 {
                let rising = *self as $unsigned ^ $least as $unsigned;
                let flip = if falling { <$unsigned>::MAX >> (<$unsigned>::BITS - $bits) } else { 0 };
                (rising ^ flip) as u128
            }
        }
    )*};
}
integers! {
    bool as u8, 1, false;
    char as u32, 21, '\0';
    u8 as u8, 8, u8::MIN;
    u16 as u16, 16, u16::MIN;
    u32 as u32, 32, u32::MIN;
    u64 as u64, 64, u64::MIN;
    u128 as u128, 128, u128::MIN;
    usize as usize, usize::BITS, usize::MIN;
    i8 as u8, 8, i8::MIN;
    i16 as u16, 16, i16::MIN;
    i32 as u32, 32, i32::MIN;
    i64 as u64, 64, i64::MIN;
    i128 as u128, 128, i128::MIN;
    isize as usize, usize::BITS, isize::MIN;
}

/// For types that the processor compares itself.
macro_rules! compared_as_floats {
    () => {
        #[inline(always)]
        fn precedes(&self, other: &Self, falling: bool) -> bool {
            let follows = if falling { self <= other } else { self >= other };
            !follows & !self.is_nan()
        }
        #[inline(always)]
        fn first_of(self, other: Self, falling: bool) -> Self {
            if falling { self.max(other) } else { self.min(other) }
        }
    };
}

macro_rules! floats {
    ($($type:ty as $unsigned:ty $(: $methods:ident)?),*) => {$(
        // SAFETY: it only rearranges the bits of the value.
        unsafe impl Key for $type {
            const BITS: u32 = <$unsigned>::BITS;
            #[inline(always)]
            fn bits(&self, falling: bool) -> u128 {
                const ZERO: $unsigned = 1 << (<$unsigned>::BITS - 1);
                let magnitude = self.to_bits() & !ZERO;
                let below_zero = self.is_sign_negative() != falling;
                let number = if below_zero { ZERO.wrapping_sub(magnitude) } else { ZERO | magnitude };
                (if self.is_nan() { <$unsigned>::MAX } else { number }) as u128
            }
            $($methods!();)?
        }
    )*};
}
floats!(f32 as u32: compared_as_floats, f64 as u64: compared_as_floats);
#[cfg(feature = "half")]
floats!(half::f16 as u16, half::bf16 as u16);

// SAFETY: it only rearranges the bits of the value.
unsafe impl<K: Key> Key for Reverse<K> {
    const BITS: u32 = K::BITS;
    #[inline(always)]
    fn bits(&self, falling: bool) -> u128 {
        self.0.bits(!falling)
    }
    #[inline(always)]
    fn order(&self, other: &Self, falling: bool) -> Ordering {
        self.0.order(&other.0, !falling)
    }
    #[inline(always)]
    fn precedes(&self, other: &Self, falling: bool) -> bool {
        self.0.precedes(&other.0, !falling)
    }
    #[inline(always)]
    fn first_of(self, other: Self, falling: bool) -> Self {
        Self(self.0.first_of(other.0, !falling))
    }
}

// SAFETY: it only rearranges the bits of the value.
unsafe impl<K: Key> Key for Option<K> {
    const BITS: u32 = K::BITS.saturating_add(1);
    #[inline(always)]
    fn bits(&self, falling: bool) -> u128 {
        let inner = if let Some(key) = self { key.bits(falling) } else { 0 };
        self.is_some().bits(falling).unbounded_shl(K::BITS) | inner
    }
    #[inline(always)]
    fn order(&self, other: &Self, falling: bool) -> Ordering {
        match (self, other) {
            (Some(left), Some(right)) => left.order(right, falling),
            _ => self.is_some().order(&other.is_some(), falling),
        }
    }
}

// SAFETY: its number is always 0.
unsafe impl<T: ?Sized> Key for PhantomData<T> {
    const BITS: u32 = 0;
    #[inline(always)]
    fn bits(&self, _: bool) -> u128 {
        0
    }
}

/// The range of an enum's discriminants, which makes a key of as few bits as span it.
#[derive(Clone, Copy)]
pub struct Variants {
    least: u128,
    greatest: u128,
}

impl Variants {
    /// There is at least one.
    pub const fn new(mut discriminants: &[u128]) -> Self {
        let (mut least, mut greatest) = (u128::MAX, 0);
        while let [first, rest @ ..] = discriminants {
            least = if *first < least { *first } else { least };
            greatest = if *first > greatest { *first } else { greatest };
            discriminants = rest;
        }
        Self { least, greatest }
    }

    /// [`Key::BITS`].
    pub const fn width(self) -> u32 {
        u128::BITS - (self.greatest - self.least).leading_zeros()
    }

    /// [`Key::bits`], for one of the discriminants.
    #[inline(always)]
    pub fn bits(self, discriminant: u128, falling: bool) -> u128 {
        if falling { self.greatest.wrapping_sub(discriminant) } else { discriminant.wrapping_sub(self.least) }
    }
}

#[inline(always)]
fn append<K: Key>(bits: u128, key: &K, falling: bool) -> u128 {
    bits.unbounded_shl(K::BITS) | key.bits(falling)
}

// SAFETY: it only rearranges the bits of the value.
unsafe impl<K: Key, const N: usize> Key for [K; N] {
    const BITS: u32 = K::BITS.saturating_mul(N as u32);
    #[inline(always)]
    fn bits(&self, falling: bool) -> u128 {
        (0..N).fold(0, |bits, i| append(bits, &self[i], falling))
    }
    #[inline(always)]
    fn order(&self, other: &Self, falling: bool) -> Ordering {
        (0..N).map(|i| self[i].order(&other[i], falling)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

macro_rules! tuple {
    ($(($type:ident $i:tt))*) => {
        // SAFETY: it only rearranges the bits of the value.
        unsafe impl<$($type: Key),*> Key for ($($type,)*) {
            const BITS: u32 = 0u32$(.saturating_add($type::BITS))*;
            #[inline(always)]
            fn bits(&self, falling: bool) -> u128 {
                let bits = 0;
                $(let bits = append(bits, &self.$i, falling);)*
                bits
            }
            #[inline(always)]
            fn order(&self, other: &Self, falling: bool) -> Ordering {
                Ordering::Equal$(.then_with(|| self.$i.order(&other.$i, falling)))*
            }
        }
    };
}
crate::for_each_tuple!(tuple);

/// Gives the key of a row.
pub trait KeyOf<T, K>: for<'a> Func<(&'a T,), Output = K> {}
impl<T, K, F: for<'a> Func<(&'a T,), Output = K>> KeyOf<T, K> for F {}

/// Compares two rows. It is a total order unless the user broke that promise.
pub trait Compare<T>: for<'a> Func<(&'a T, &'a T), Output = Ordering> {}
impl<T, F: for<'a> Func<(&'a T, &'a T), Output = Ordering>> Compare<T> for F {}

/// A row that is its own key.
#[derive(Clone, Copy)]
pub struct Itself;

impl<T: Copy> Func<(&T,)> for Itself {
    type Output = T;
    #[inline(always)]
    fn call<M: Machine>(&self, (row,): (&T,)) -> T {
        *row
    }
}

/// The first member of a pair.
#[derive(Clone, Copy)]
pub struct First;

impl<A: Copy, B> Func<(&(A, B),)> for First {
    type Output = A;
    #[inline(always)]
    fn call<M: Machine>(&self, (row,): (&(A, B),)) -> A {
        row.0
    }
}

/// A key in the opposite order.
#[derive(Clone, Copy)]
pub struct Falling<F>(pub F);

impl<'a, T, F: Func<(&'a T,)>> Func<(&'a T,)> for Falling<F> {
    type Output = Reverse<F::Output>;
    const READS_BUFFERS: bool = F::READS_BUFFERS;
    #[inline(always)]
    fn call<M: Machine>(&self, args: (&'a T,)) -> Self::Output {
        Reverse(self.0.call::<M>(args))
    }
}

/// Compares the keys of two rows.
#[derive(Clone, Copy)]
pub struct ByKey<F>(pub F);

impl<'a, T, F: Func<(&'a T,), Output: Key>> Func<(&'a T, &'a T)> for ByKey<F> {
    type Output = Ordering;
    #[inline(always)]
    fn call<M: Machine>(&self, (left, right): (&'a T, &'a T)) -> Ordering {
        self.0.call::<M>((left,)).order(&self.0.call::<M>((right,)), false)
    }
}

/// [`ByKey`] for the merges, which ask only whether one row comes first. For floats that is far less work.
#[derive(Clone, Copy)]
pub struct Preceding<F>(pub F);

impl<'a, T, F: Func<(&'a T,), Output: Key>> Func<(&'a T, &'a T)> for Preceding<F> {
    type Output = Ordering;
    #[inline(always)]
    fn call<M: Machine>(&self, (left, right): (&'a T, &'a T)) -> Ordering {
        let (left, right) = (self.0.call::<M>((left,)), self.0.call::<M>((right,)));
        match left.precedes(&right, false) {
            true => Ordering::Less,
            false if right.precedes(&left, false) => Ordering::Greater,
            false => Ordering::Equal,
        }
    }
}

/// Compares what a function makes of each row.
#[derive(Clone, Copy)]
pub struct Through<F, G>(pub F, pub G);

impl<A: Copy, F: Func<(A,)>, G: Compare<F::Output>> Func<(&A, &A)> for Through<F, G> {
    type Output = Ordering;
    #[inline(always)]
    fn call<M: Machine>(&self, (left, right): (&A, &A)) -> Ordering {
        self.1.call::<M>((&self.0.call::<M>((*left,)), &self.0.call::<M>((*right,))))
    }
}

/// Calls a function of a reference with a value.
#[derive(Clone, Copy)]
pub struct Borrowing<F, K>(F, PhantomData<K>);

impl<F, K> Borrowing<F, K> {
    /// Wraps a function that returns a `K`.
    pub fn new(f: F) -> Self {
        Self(f, PhantomData)
    }
}

impl<T, K: Copy, F: KeyOf<T, K>> Func<(T,)> for Borrowing<F, K> {
    type Output = K;
    #[inline(always)]
    fn call<M: Machine>(&self, (row,): (T,)) -> K {
        self.0.call::<M>((&row,))
    }
}
