//! Finds the fewest tests that hold exactly if some conditions all do.
//!
//! Indices that count up by one from `first`, with wrapping, are all below a length if their greatest is. That is their
//! last, or all ones if they wrap: a saturating sum. Both ways to widen an integer keep the unsigned order, so the same
//! holds for indices that are widened first. No test assumes anything about the length.

use crate::llvm::{Builder, Module, Operation, Value};
use std::collections::{BTreeSet, HashMap};

/// How far an index is taken apart.
const MOST_DEPTH: u32 = 6;

/// Values with their factors, and a constant. It is exact in the arithmetic that wraps at the values' width.
#[derive(Clone, Default)]
struct Sum<'m> {
    terms: HashMap<Value<'m>, i64>,
    constant: i64,
}

impl<'m> Sum<'m> {
    fn add(&mut self, value: Value<'m>, factor: i64, depth: u32) {
        let sign = match value.operation().filter(|_| depth < MOST_DEPTH) {
            Some(Operation::Add) => 1,
            Some(Operation::Or) if value.is_disjoint() => 1,
            Some(Operation::Subtract) => -1,
            _ => {
                match value.signed_integer() {
                    Some(number) => self.constant = self.constant.wrapping_add(number.wrapping_mul(factor)),
                    None => *self.terms.entry(value).or_default() += factor,
                }
                return;
            }
        };
        self.add(value.operand(0), factor, depth + 1);
        self.add(value.operand(1), factor * sign, depth + 1);
    }
}

/// That `index` is below `len`, both unsigned.
#[derive(Clone)]
struct Bound<'m> {
    /// Of 32 or 64 bits, before any widening.
    index: Value<'m>,
    sum: Sum<'m>,
    /// If it is widened, whether with its sign.
    widening: Option<bool>,
    len: Value<'m>,
}

impl<'m> Bound<'m> {
    fn new(wide: Value<'m>, len: Value<'m>) -> Option<Self> {
        let widening = wide.widens_with_sign();
        let (index, mut sum) = (if widening.is_some() { wide.operand(0) } else { wide }, Sum::default());
        matches!(index.integer_bits(), Some(32 | 64)).then(|| {
            sum.add(index, 1, 0);
            Self { index, sum, widening, len }
        })
    }

    /// How far the other's index lies above this one's, if they differ in nothing else.
    fn offset_of(&self, other: &Self) -> Option<i64> {
        let kind = |bound: &Self| (bound.len, bound.widening, bound.index.integer_bits());
        let offset = i32::try_from(other.sum.constant.wrapping_sub(self.sum.constant)).ok()?;
        (kind(self) == kind(other) && self.sum.terms == other.sum.terms).then_some(offset.into())
    }
}

#[derive(Clone)]
enum Test<'m> {
    /// That a condition has this value.
    Any(Value<'m>, bool),
    /// The first of some bounds, and the offsets of all from it. Its operands are no poison unless an earlier test fails.
    Near(Bound<'m>, BTreeSet<i64>),
    /// That an integer is none of these. That is what constant indices ask of a length.
    Avoids(Value<'m>, BTreeSet<i64>),
}

/// Conditions, in the order in which they are met.
#[derive(Clone, Default)]
pub struct Tests<'m>(Vec<Test<'m>>);

impl<'m> Tests<'m> {
    /// Adds that `condition` is `wanted`.
    pub fn add(&mut self, condition: Value<'m>, wanted: bool) {
        if let Some(parts) = parts(condition, wanted) {
            parts.into_iter().for_each(|part| self.add(part, wanted));
        } else if let Some((value, numbers)) = condition.says_none_of(wanted) {
            match self.0.iter_mut().find(|test| matches!(test, Test::Avoids(other, _) if *other == value)) {
                Some(Test::Avoids(_, all)) => all.extend(numbers),
                _ => self.0.push(Test::Avoids(value, numbers.collect())),
            }
        } else if let Some(bounds) = condition.says_below(wanted).and_then(|(index, len)| bounds(index, len)) {
            bounds.into_iter().for_each(|bound| self.add_bound(bound));
        } else {
            self.0.push(Test::Any(condition, wanted));
        }
    }

    fn add_bound(&mut self, bound: Bound<'m>) {
        for test in &mut self.0 {
            if let Test::Near(first, offsets) = test
                && let Some(offset) = first.offset_of(&bound)
            {
                offsets.insert(offset);
                return;
            }
        }
        self.0.push(Test::Near(bound, [0].into()));
    }

    /// How many comparisons they take.
    pub fn count(&self) -> usize {
        let count = |test: &Test| match test {
            Test::Any(..) => 1,
            Test::Near(_, numbers) | Test::Avoids(_, numbers) => stretches(numbers).len(),
        };
        self.0.iter().map(count).sum()
    }

    /// Computes whether all hold. `reach` makes a value usable where the builder stands.
    pub fn build(
        &self,
        module: &'m Module,
        builder: &Builder<'m>,
        mut reach: impl FnMut(Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        let [no, yes] = [0, 1].map(|bit| module.integer(1, bit));
        let mut all = yes;
        for test in &self.0 {
            match test {
                &Test::Any(condition, wanted) => {
                    let condition = reach(condition);
                    all = builder.select(all, if wanted { condition } else { builder.select(condition, no, yes) }, no);
                }
                Test::Avoids(value, numbers) => {
                    let value = reach(*value);
                    for (start, end) in stretches(numbers) {
                        let holds = builder.is_below(value.like(end - start), builder.add(value, value.like(-start)));
                        all = builder.select(all, holds, no);
                    }
                }
                Test::Near(Bound { index, widening, len, .. }, offsets) => {
                    let (index, len) = (reach(*index), reach(*len));
                    for (start, end) in stretches(offsets) {
                        let (first, more) = (builder.add(index, index.like(start)), index.like(end - start));
                        let holds = match *widening {
                            // The same, but all that share a length then share the subtraction.
                            None => builder.is_below(first, builder.saturating("usub", len, more)),
                            Some(signed) => builder
                                .is_below(builder.widen(builder.saturating("uadd", first, more), len, signed), len),
                        };
                        all = builder.select(all, holds, no);
                    }
                }
            }
        }
        all
    }
}

/// The two conditions, in order, that must both be `wanted` for this one to be.
fn parts(condition: Value<'_>, wanted: bool) -> Option<[Value<'_>; 2]> {
    if condition.is_select() {
        let [first, if_true, if_false] = condition.operands().try_into().ok()?;
        let (second, otherwise) = if wanted { (if_true, if_false) } else { (if_false, if_true) };
        return (otherwise.integer()? == u64::from(!wanted)).then_some([first, second]);
    }
    let joins = if wanted { Operation::And } else { Operation::Or };
    (condition.operation()? == joins).then(|| [condition.operand(0), condition.operand(1)])
}

/// The bounds that make `index < len`. LLVM joins two by the greater of their indices.
fn bounds<'m>(index: Value<'m>, len: Value<'m>) -> Option<Vec<Bound<'m>>> {
    if index.is_call() && index.callee().name().starts_with("llvm.umax.") {
        return Some([bounds(index.operand(0), len)?, bounds(index.operand(1), len)?].concat());
    }
    Some(vec![Bound::new(index, len)?])
}

/// The first and the last of each run of offsets that count up by one.
fn stretches(offsets: &BTreeSet<i64>) -> Vec<(i64, i64)> {
    let mut stretches: Vec<(i64, i64)> = Vec::new();
    for &offset in offsets {
        match stretches.last_mut() {
            Some((_, end)) if *end + 1 == offset => *end = offset,
            _ => stretches.push((offset, offset)),
        }
    }
    stretches
}
