//! Integers that count or index.

use crate::fault::Fault;

/// A primitive integer of at most 64 bits. Addresses come from its methods, so no other type can be one.
pub trait Integer: Copy + crate::sealed::Sealed {
    /// The same number.
    fn widen(self) -> i128;
    /// `self + steps`, wrapping.
    fn advance(self, steps: usize) -> Self;

    /// How many integers lie in `self..end`.
    #[inline(always)]
    fn steps_to(self, end: Self) -> usize {
        (end.widen() - self.widen()).max(0) as usize
    }

    /// This number as a position in a buffer of `len` items.
    #[inline(always)]
    fn position(self, len: usize) -> Result<usize, Fault> {
        let index = self.widen();
        if index >= 0 && (index as usize) < len { Ok(index as usize) } else { Err(Fault::Index { index, len }) }
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl crate::sealed::Sealed for $type {}
        impl Integer for $type {
            #[inline(always)]
            fn widen(self) -> i128 {
                self as i128
            }
            #[inline(always)]
            fn advance(self, steps: usize) -> Self {
                self.wrapping_add(steps as Self)
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
