//! The source that unpacks a bitmap.

use super::{Source, slice::Registers};
use crate::{fault::Fault, run::Shape, simt::Machine, tuning::Profile, unroll};

/// The bits of each byte, from the lowest up. The input may be read any number of times, and the bits number at most
/// `usize::MAX`.
#[derive(Clone, Copy)]
pub struct Bits<I>(pub I);
crate::seal!([I] Bits<I>);

/// The most bytes that the bits of a run lie in.
const fn touched<S: Shape>() -> usize {
    (S::WIDTH + 7).div_ceil(8)
}

impl<I: Source<Item = u8>> Bits<I> {
    const fn stages<M: Machine, S: Shape>() -> bool {
        let bytes = S::ROUNDS * touched::<S>();
        M::LANES > 1 && I::ONLY_COPIES && !S::PREFETCHES && bytes > 0 && bytes <= size_of::<Registers<u8>>()
    }
}

impl<I: Source<Item = u8>> Source for Bits<I> {
    type Item = bool;
    type Staged = Registers<u8>;
    // A bit adds too little to shorten the hauls of the columns beside it.
    const PROFILE: Profile = Profile { loaded: 0, widest: 1, ..I::PROFILE };
    const ONLY_COPIES: bool = I::ONLY_COPIES;

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len() * 8
    }

    #[inline(always)]
    unsafe fn stage<M: Machine, S: Shape>(&self, bytes: &mut Registers<u8>, first: usize, stride: isize) {
        if const { Self::stages::<M, S>() } {
            unroll!(M, slot < S::ROUNDS * touched::<S>(), {
                let start = first.wrapping_add_signed((slot / touched::<S>()) as isize * stride);
                let bit = start + (slot % touched::<S>() * 8).min(S::WIDTH - 1);
                // SAFETY: the bit lies in a run. A source that only copies needs no guard, and `stages` says that the
                // registers have room.
                unsafe { bytes.set(slot, self.0.read::<M>(bit / 8).unwrap_unchecked()) };
            });
        }
    }

    #[inline(always)]
    unsafe fn get<M: Machine, S: Shape>(
        &self,
        bytes: &Registers<u8>,
        slot: usize,
        index: usize,
    ) -> Result<bool, Fault> {
        if const { Self::stages::<M, S>() } {
            let (round, place, mut word) = (slot / S::WIDTH, slot % S::WIDTH, 0);
            unroll!(M, k < touched::<S>(), {
                // SAFETY: `stage` filled the slots of this round.
                word |= u32::from(unsafe { bytes.get(round * touched::<S>() + k) }) << (8 * k)
            });
            Ok(word >> ((index - place) % 8) & 1 << place != 0)
        } else {
            // SAFETY: the byte is in range.
            Ok(unsafe { self.0.read::<M>(index / 8) }? >> (index % 8) & 1 != 0)
        }
    }
}
