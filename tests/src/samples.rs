//! Items of awkward sizes, with an operator that does not commute and that refuses garbage.

use crate::Affine;
use impel::Element;
use std::fmt::Debug;

/// An [`Affine`] cut to the bits that fit, with a seal in the rest.
pub trait Sample: Element + PartialEq + Debug {
    /// Stores the map.
    fn pack(map: Affine) -> Self;
    /// The map. Panics if the seal is broken.
    fn unpack(self) -> Affine;

    /// One that is made from any number.
    #[inline]
    fn of(seed: u32) -> Self {
        Self::pack(Affine::of(seed))
    }

    /// This map and then the next.
    #[inline]
    fn then(self, next: Self) -> Self {
        Self::pack(self.unpack().then(next.unpack()))
    }
}

/// The running totals up to and including each item.
pub fn running<T: Copy>(items: impl IntoIterator<Item = T>, op: impl Fn(T, T) -> T) -> Vec<T> {
    let mut total = None;
    items.into_iter().map(|item| *total.insert(total.map_or(item, |total| op(total, item)))).collect()
}

#[inline]
fn sealed(scale: u32, shift: u32, is_whole: bool) -> Affine {
    assert!(is_whole && scale % 2 == 1, "an operand is garbage");
    Affine { scale, shift }
}

impl Sample for () {
    #[inline]
    fn pack(_: Affine) {}
    #[inline]
    fn unpack(self) -> Affine {
        Affine { scale: 1, shift: 0 }
    }
}

impl Sample for u8 {
    #[inline]
    fn pack(map: Affine) -> Self {
        (map.scale << 4 | map.shift & 15) as u8
    }
    #[inline]
    fn unpack(self) -> Affine {
        sealed(u32::from(self >> 4), u32::from(self & 15), true)
    }
}

impl Sample for [u8; 3] {
    #[inline]
    fn pack(map: Affine) -> Self {
        [map.scale as u8, map.shift as u8, !(map.scale ^ map.shift) as u8]
    }
    #[inline]
    fn unpack(self) -> Affine {
        sealed(self[0].into(), self[1].into(), self[2] == !(self[0] ^ self[1]))
    }
}

/// Six of its sixteen bytes are padding.
impl Sample for (u16, u64) {
    #[inline]
    fn pack(map: Affine) -> Self {
        (map.scale as u16, u64::from(map.shift as u16) * 0x1_0001_0001_0001)
    }
    #[inline]
    fn unpack(self) -> Affine {
        sealed(self.0.into(), u32::from(self.1 as u16), self.1 == self.1.rotate_left(16))
    }
}

/// At least three words.
impl<const N: usize> Sample for [u32; N] {
    #[inline]
    fn pack(map: Affine) -> Self {
        let mut words = [!(map.scale ^ map.shift); N];
        (words[0], words[N - 1]) = (map.scale, map.shift);
        words
    }
    #[inline]
    fn unpack(self) -> Affine {
        let map = Affine { scale: self[0], shift: self[N - 1] };
        sealed(map.scale, map.shift, self == Self::pack(map))
    }
}
