//! The path that a serial merge takes through two sorted sequences, and how to find any point of it without the rest.
//!
//! Each item that the path passes is one unit of work. A set operation passes equal items in pairs, one of each input:
//! the first with the first, the second with the second. No cut divides a pair, so it may lie one unit late.

use super::Rule;
use crate::{
    fault::Fault,
    search::{self, Position},
    simt::Machine,
    unroll,
};
use core::{cmp::Ordering, hint::select_unpredictable, marker::PhantomData, ops::Range};

/// A point of the path: how far it has come in each input.
#[derive(Clone, Copy)]
pub struct Cut<P> {
    pub a: P,
    pub b: P,
}

impl<P: Position> Cut<P> {
    #[inline(always)]
    pub fn units(self) -> P {
        self.a + self.b
    }

    /// Whether a path can lead from here to there. The cuts of unsorted inputs may cross.
    #[inline(always)]
    pub fn precedes(self, later: Self) -> bool {
        self.a <= later.a && self.b <= later.b
    }
}

/// The part of a path between two cuts. It reads no item outside them, whatever `compare` says.
///
/// Its methods run under a guard.
pub struct Path<P, A, B, F, R> {
    pub from: Cut<P>,
    /// It is not before `from` in either input.
    pub to: Cut<P>,
    pub a: A,
    pub b: B,
    pub compare: F,
    pub rule: PhantomData<R>,
}

impl<P: Position, T: Copy, A, B, F, R: Rule> Path<P, A, B, F, R>
where
    A: Fn(P) -> Result<T, Fault>,
    B: Fn(P) -> Result<T, Fault>,
    F: Fn(&T, &T) -> Ordering,
{
    /// The cut after `units`, which is at most those of `to`.
    #[inline(always)]
    pub fn cut(&self, units: P) -> Result<Cut<P>, Fault> {
        let units = units.max(self.from.units());
        self.cut_among(units, self.candidates(units))
    }

    /// How far a plain merge can have come in the first input after `units`.
    #[inline(always)]
    pub fn candidates(&self, units: P) -> Range<P> {
        self.from.a.max(units - units.min(self.to.b))..self.to.a.min(units - self.from.b)
    }

    /// Whether a plain merge passes an item of the first input before one of the second.
    #[inline(always)]
    pub fn goes_first(&self, a: P, b: P) -> Result<bool, Fault> {
        Ok((self.compare)(&(self.a)(a)?, &(self.b)(b)?).is_le())
    }

    /// The cut after `units`, given some of its candidates.
    #[inline(always)]
    pub fn cut_among(&self, units: P, candidates: Range<P>) -> Result<Cut<P>, Fault> {
        let a = search::merge_path(
            units,
            candidates,
            #[inline(always)]
            |a, b| self.goes_first(a, b),
        )?;
        let cut = Cut { a, b: units - a };
        if R::PAIRS && cut.a > self.from.a && cut.b < self.to.b { self.balance(cut) } else { Ok(cut) }
    }

    /// Trades equal items of the first input, which a plain merge passes first, for their partners in the second.
    #[inline(always)]
    fn balance(&self, cut: Cut<P>) -> Result<Cut<P>, Fault> {
        let key = (self.b)(cut.b)?;
        let is_equal = |item: T| (self.compare)(&item, &key).is_eq();
        let passed_a = search::gallop(cut.a - self.from.a, |i| (self.a)(cut.a - P::ONE - i).map(is_equal))?;
        let most_b = passed_a.min(cut.b - self.from.b);
        let passed_b = search::gallop(most_b, |i| (self.b)(cut.b - P::ONE - i).map(is_equal))?;
        let unpaired = passed_a - passed_b;
        let wanted = unpaired - (unpaired >> 1);
        let gained = search::gallop(wanted.min(self.to.b - cut.b), |i| (self.b)(cut.b + i).map(is_equal))?;
        Ok(Cut { a: cut.a - gained.min(unpaired >> 1), b: cut.b + gained })
    }

    /// Passes an item or a pair in each of at most 32 `turns` from `at` on, and gives `emit` each turn's number and item.
    ///
    /// The readers take whether their input has an item at the position. If not, they give any real item. `stays_inside`
    /// says that both have one for every turn.
    #[inline(always)]
    pub fn walk<M: Machine>(
        &self,
        mut at: Cut<P>,
        (turns, stays_inside): (usize, bool),
        (read_a, read_b): (impl Fn(bool, P) -> Result<T, Fault>, impl Fn(bool, P) -> Result<T, Fault>),
        mut emit: impl FnMut(usize, T),
    ) -> Result<Walk<P>, Fault> {
        let (mut yields, mut pairs) = (0, 0);
        unroll!(M, k < turns, {
            let (has_a, has_b) = (stays_inside | (at.a < self.to.a), stays_inside | (at.b < self.to.b));
            let (a, b) = (read_a(has_a, at.a)?, read_b(has_b, at.b)?);
            let order = (self.compare)(&a, &b);
            let a_is_next = has_a & (!has_b | order.is_le());
            let b_is_next = has_b & if R::PAIRS { !has_a | order.is_ge() } else { !a_is_next };
            emit(k, select_unpredictable(a_is_next | !R::yields(false, true), a, b));
            yields |= u32::from(R::yields(a_is_next, b_is_next)) << k;
            pairs |= u32::from(a_is_next & b_is_next) << k;
            at = Cut { a: at.a + a_is_next.into(), b: at.b + b_is_next.into() };
        });
        Ok(Walk { end: at, yields, pairs })
    }
}

/// What a walk has passed.
#[derive(Clone, Copy)]
pub struct Walk<P> {
    pub end: Cut<P>,
    /// A bit for each turn that yields its item.
    pub yields: u32,
    /// A bit for each turn that passes a pair.
    pairs: u32,
}

impl<P> Walk<P> {
    /// The bits of `yields` for the turns that start before the walk has passed `units`, which is less than 32.
    #[inline(always)]
    pub fn yields_within<M: Machine>(self, units: u32) -> u32 {
        let before = |turn: u32| !(u32::MAX << turn);
        let mut turns = 0;
        unroll!(M, bit < 5, {
            let last = turns + (16 >> bit) - 1;
            if last + (self.pairs & before(last)).count_ones() < units {
                turns = last + 1;
            }
        });
        self.yields & before(turns)
    }
}
