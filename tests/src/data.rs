//! Inputs and comparisons.

use impel::{Element, Error, Plain, Result};
use std::fmt::Debug;

/// Scrambles an index into 32 bits.
#[inline]
pub fn h(i: usize) -> u32 {
    (i as u32).wrapping_mul(2_654_435_761)
}

/// The wrapping sum of `(i + 1) * item[i]`.
pub fn weighted_sum(items: impl IntoIterator<Item = u64>) -> u64 {
    (1u64..).zip(items).fold(0, |sum, (weight, item)| sum.wrapping_add(weight.wrapping_mul(item)))
}

/// Like `assert_eq!`, but shows only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: impl IntoIterator<Item = T>) {
    let expected: Vec<T> = expected.into_iter().collect();
    if let Some(i) = (0..found.len().max(expected.len())).find(|&i| found.get(i) != expected.get(i)) {
        let (len, expected_len) = (found.len(), expected.len());
        panic!("item {i} of {len} is {:?}, but should be {:?} of {expected_len}", found.get(i), expected.get(i));
    }
}

/// The reason of an `InvalidArgument`. Any other outcome fails the test.
#[track_caller]
pub fn reason<T>(result: Result<T>) -> String {
    match result.err() {
        Some(Error::InvalidArgument { reason, .. }) => reason,
        other => panic!("{other:?}"),
    }
}

/// The map `x -> scale * x + shift`. Composing these does not commute, so it shows operands that are swapped, lost or
/// counted twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Element, Plain)]
#[allow(missing_docs)]
pub struct Affine {
    pub scale: u32,
    pub shift: u32,
}

impl Affine {
    /// One that is made from any number. Its scale is odd, so no product of them forgets a factor.
    #[inline]
    pub fn of(seed: u32) -> Self {
        Self { scale: seed >> 15 | 1, shift: seed }
    }

    /// This map and then the next.
    #[inline]
    pub fn then(self, next: Self) -> Self {
        let shift = self.shift.wrapping_mul(next.scale).wrapping_add(next.shift);
        Self { scale: self.scale.wrapping_mul(next.scale), shift }
    }
}

/// Joins two ranges, and panics unless the second starts where the first ends. It shows operands that are no neighbours
/// even where their total is dropped.
#[inline]
pub fn adjoin(first: (u32, u32), second: (u32, u32)) -> (u32, u32) {
    assert!(first.1 == second.0);
    (first.0, second.1)
}

/// A seeded generator (SplitMix64).
pub struct Rng(u64);

impl Rng {
    /// The same seed gives the same numbers.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Any 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    }

    /// A number in `0..end`.
    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    /// `len` random words.
    pub fn words(&mut self, len: usize) -> Vec<u32> {
        (0..len).map(|_| self.bits() as u32).collect()
    }

    /// Offsets that cut `len` items into stretches of empty, tiny, middling and giant segments.
    pub fn offsets(&mut self, len: usize) -> Vec<u32> {
        let (mut offsets, mut end) = (vec![0; 1 + self.below(3)], 0);
        while end < len {
            let (count, longest) = [(300, 1), (100, 2), (40, 9), (8, 200), (1, len / 2 + 2)][self.below(5)];
            for _ in 0..=self.below(count) {
                end = len.min(end + self.below(longest));
                offsets.push(end as u32);
            }
        }
        offsets
    }

    /// `len` keys in runs of all lengths. A key can come again after others.
    pub fn keys(&mut self, len: usize) -> Vec<u32> {
        let offsets = self.offsets(len);
        offsets.windows(2).zip(0..).flat_map(|(ends, i)| (ends[0]..ends[1]).map(move |_| i % 5)).collect()
    }
}
