//! What a selection from a whole pipeline keeps of an item. The pipeline may be unable to make it again.

use super::BestFirst;
use crate::{
    func::Func,
    simt::Machine,
    sort::{Key, KeyOf},
};
use core::{cmp::Ordering, marker::PhantomData};

/// An item with its key. Greater keys come first, a NaN after every number, and of equal keys the lower place.
#[derive(Clone, Copy)]
pub struct Candidate<K, T> {
    /// It rises along the pipeline.
    pub(super) place: usize,
    pub(super) key: K,
    item: T,
}

/// Whether a key at a place comes no later than another.
#[inline(always)]
pub(super) fn reaches<K: Key>((key, place): (&K, usize), bar: (&K, usize)) -> bool {
    key.precedes(bar.0, true) | !bar.0.precedes(key, true) & (place <= bar.1)
}

impl<K: Key, T> Candidate<K, T> {
    /// The item.
    #[inline(always)]
    pub fn item(self) -> T {
        self.item
    }

    #[inline(always)]
    pub(super) fn best(self, other: Self) -> Self {
        if reaches((&self.key, self.place), (&other.key, other.place)) { self } else { other }
    }
}

impl<K: Key, T> Func<(&Candidate<K, T>, &Candidate<K, T>)> for BestFirst {
    type Output = Ordering;
    #[inline(always)]
    fn call<M: Machine>(&self, (left, right): (&Candidate<K, T>, &Candidate<K, T>)) -> Ordering {
        left.key.order(&right.key, true).then(left.place.cmp(&right.place))
    }
}

/// Makes a candidate of what a feed yields at a place.
pub trait Nominate<In, K, T>: Func<(usize, In), Output = Candidate<K, T>> {
    /// Whether the candidate gets that place. Otherwise it may have any.
    const GIVES_PLACE: bool;
}

/// Gives an item its key.
#[derive(Clone, Copy)]
pub struct Keyed<F, K>(pub F, pub PhantomData<K>);

impl<T, K: Copy, F: KeyOf<T, K>> Func<(usize, T)> for Keyed<F, K> {
    type Output = Candidate<K, T>;
    #[inline(always)]
    fn call<M: Machine>(&self, (place, item): (usize, T)) -> Candidate<K, T> {
        Candidate { place, key: self.0.call::<M>((&item,)), item }
    }
}

impl<T, K: Copy, F: KeyOf<T, K>> Nominate<T, K, T> for Keyed<F, K> {
    const GIVES_PLACE: bool = true;
}

/// Leaves a candidate as it is.
#[derive(Clone, Copy)]
pub struct Again;

impl<K, T> Func<(usize, Candidate<K, T>)> for Again {
    type Output = Candidate<K, T>;
    #[inline(always)]
    fn call<M: Machine>(&self, (_, candidate): (usize, Candidate<K, T>)) -> Candidate<K, T> {
        candidate
    }
}

impl<K, T> Nominate<Candidate<K, T>, K, T> for Again {
    const GIVES_PLACE: bool = false;
}
