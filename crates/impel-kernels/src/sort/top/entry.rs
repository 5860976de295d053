//! What a selection knows of an item or a group.

use crate::{func::Func, simt::Machine, sort::Key};
use core::cmp::Ordering;

/// A key in the form that is quickest to compare. Greater keys come first, and a NaN after every number.
pub trait Rank: Copy {
    /// No rank comes after it.
    const LAST: Self;

    /// A total order, in which the better rank is less.
    fn order(&self, other: &Self) -> Ordering;

    /// Whether one entry comes before another.
    #[inline(always)]
    fn precedes(left: Entry<Self, u32>, right: Entry<Self, u32>) -> bool {
        left.rank.order(&right.rank).then(left.place.cmp(&right.place)).is_lt()
    }

    /// The better of two.
    #[inline(always)]
    fn best(self, other: Self) -> Self {
        if other.order(&self).is_lt() { other } else { self }
    }
}

/// A rank for keys of type `K`. A number suits those with no more bits than it has, and an `Option` any.
pub trait RankOf<K>: Rank {
    /// The rank of a key.
    fn of(key: K) -> Self;
}

macro_rules! numbers {
    ($($type:ident $(in $pair:ty)?),*) => {$(
        impl Rank for $type {
            const LAST: Self = Self::MAX;
            #[inline(always)]
            fn order(&self, other: &Self) -> Ordering {
                self.cmp(other)
            }
            $(#[inline(always)]
            fn precedes(left: Entry<Self, u32>, right: Entry<Self, u32>) -> bool {
                let number = |entry: Entry<Self, u32>| <$pair>::from(entry.rank) << 32 | <$pair>::from(entry.place);
                number(left) < number(right)
            })?
        }

        impl<K: Key> RankOf<K> for $type {
            #[inline(always)]
            fn of(key: K) -> Self {
                key.bits(true) as Self
            }
        }
    )*};
}
numbers!(u32 in u64, u64 in u128, u128);

impl<K: Key> Rank for Option<K> {
    const LAST: Self = None;
    #[inline(always)]
    fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Some(left), Some(right)) => left.order(right, true),
            _ => self.is_none().cmp(&other.is_none()),
        }
    }
}

impl<K: Key> RankOf<K> for Option<K> {
    #[inline(always)]
    fn of(key: K) -> Self {
        Some(key)
    }
}

/// An item, or a group with the rank of its leader. Of equal ranks the one with the lower place comes first.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Entry<R, P> {
    /// Where it starts.
    pub(super) place: P,
    pub(super) rank: R,
}

impl<R: Rank> Entry<R, u32> {
    /// It comes after every real entry.
    pub(super) const NONE: Self = Self { place: u32::MAX, rank: R::LAST };

    #[inline(always)]
    pub(super) fn precedes(self, other: Self) -> bool {
        R::precedes(self, other)
    }

    /// The one that comes first. It is chosen field by field, since one that is only copied whole leaves the registers.
    #[inline(always)]
    pub(super) fn best(self, other: Self) -> Self {
        Self { place: if other.precedes(self) { other.place } else { self.place }, rank: self.rank.best(other.rank) }
    }
}

/// Compares the entries of a tournament, or candidates.
#[derive(Clone, Copy)]
pub struct BestFirst;

impl<R: Rank> Func<(&Entry<R, usize>, &Entry<R, usize>)> for BestFirst {
    type Output = Ordering;
    #[inline(always)]
    fn call<M: Machine>(&self, (left, right): (&Entry<R, usize>, &Entry<R, usize>)) -> Ordering {
        left.rank.order(&right.rank).then(left.place.cmp(&right.place))
    }
}
