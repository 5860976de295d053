//! Makes one branch of a row of bounds checks, such as the unrolled loops of a stencil leave.
//!
//! A load cannot start before its check, so each check keeps the loads after it from overlapping those before it. And a
//! check of 64 bits takes twice the instructions of the load and its use.
//!
//! A *row* is a path on which each block ends in a check and only the one before leads to it, with no effect from the
//! first check to the last. Whatever enters it either passes all checks or panics at the first that fails. So the
//! first check can decide for all, if it can compute their conditions. The result, or the panic's site, stays the same.
//!
//! A condition may be poison where an earlier check fails. So they are only ever joined by selects, in their order.

use super::{
    bounds::Tests,
    panics::{PANIC, is_wrapper},
};
use crate::llvm::{Block, Builder, Module, Operation, Value};
use std::{
    collections::{HashMap, HashSet},
    iter,
};

/// The most tests in a row. Each may keep an index in registers until its loads.
const MOST_TESTS: usize = 16;
/// The most checks in a row, which bounds the time to find it.
const MOST_CHECKS: usize = 128;
/// The loads that each test must stand for. Where each has an index of its own, the registers run out.
const LOADS_PER_TEST: usize = 2;

/// The end of a block that goes on or panics.
#[derive(Clone, Copy)]
struct Check<'m> {
    branch: Value<'m>,
    condition: Value<'m>,
    /// The condition's value with which it goes on.
    passes: bool,
    next: Block<'m>,
    /// A constant.
    site: Value<'m>,
}

impl<'m> Check<'m> {
    fn at_end_of(block: Block<'m>) -> Option<Self> {
        let branch = block.terminator();
        let (condition, [yes, no]) = (branch.condition()?, block.successors().try_into().ok()?);
        match (panic_site(yes), panic_site(no)) {
            (None, Some(site)) => Some(Self { branch, condition, passes: true, next: yes, site }),
            (Some(site), None) => Some(Self { branch, condition, passes: false, next: no, site }),
            _ => None,
        }
    }
}

/// The site, if a block does nothing but panic.
fn panic_site(block: Block<'_>) -> Option<Value<'_>> {
    let [call, _] = block.instructions()[..] else { return None };
    (call.is_call() && call.callee().name() == PANIC).then(|| call.operand(0)).filter(|site| site.is_constant())
}

/// Checks in a row, and the instructions between the first and the last.
#[derive(Clone)]
struct Row<'m> {
    checks: Vec<Check<'m>>,
    tests: Tests<'m>,
    within: HashSet<Value<'m>>,
}

impl<'m> Row<'m> {
    fn starting_with(check: Check<'m>) -> Self {
        let mut tests = Tests::default();
        tests.add(check.condition, check.passes);
        Self { checks: vec![check], tests, within: HashSet::new() }
    }

    /// The same with the check that ends the next block, if that may join.
    fn longer(&self) -> Option<Self> {
        let block = self.checks.last()?.next;
        let (check, mut instructions) = (Check::at_end_of(block)?, block.instructions());
        instructions.pop();
        if !block.has_one_way_in() || !instructions.iter().copied().all(has_no_effect) {
            return None;
        }
        let mut row = self.clone();
        row.within.extend(instructions);
        row.checks.push(check);
        row.tests.add(check.condition, check.passes);
        let is_short = row.tests.count() <= MOST_TESTS && row.checks.len() <= MOST_CHECKS;
        (is_short && row.can_compute(check.condition, &mut HashSet::new())).then_some(row)
    }

    fn is_worth_merging(&self) -> bool {
        let [_, .., last] = self.checks[..] else { return false };
        let loads = self.within.iter().copied().chain(last.next.instructions()).filter(|value| value.is_load());
        loads.count() >= LOADS_PER_TEST * self.tests.count()
    }

    /// Whether the first check can compute a value.
    fn can_compute(&self, value: Value<'m>, seen: &mut HashSet<Value<'m>>) -> bool {
        !self.within.contains(&value)
            || !seen.insert(value)
            || is_arithmetic(value) && value.operands().into_iter().all(|operand| self.can_compute(operand, seen))
    }

    /// Computes a value once more where the builder stands, unless it comes from before the row.
    fn copy(&self, builder: &Builder<'m>, value: Value<'m>, copies: &mut HashMap<Value<'m>, Value<'m>>) -> Value<'m> {
        if !self.within.contains(&value) {
            return value;
        }
        if let Some(&copy) = copies.get(&value) {
            return copy;
        }
        let operands: Vec<_> =
            value.operands().into_iter().map(|operand| self.copy(builder, operand, copies)).collect();
        let copy = match operands.split_last() {
            // Without the call's attributes, which may rule out poison.
            Some((&callee, arguments)) if value.is_call() => builder.call(callee, arguments),
            _ => builder.repeat(value, &operands),
        };
        copies.insert(value, copy);
        copy
    }

    fn merge(&self, module: &'m Module) {
        let ([first, rest @ ..], [earlier @ .., last]) = (&self.checks[..], &self.checks[..]) else { return };
        let (failing, mut copies) = (Builder::block(module, first.branch.function()), HashMap::new());
        let site = earlier.iter().rev().fold(last.site, |later, check| {
            if check.site == later {
                return later;
            }
            let [yes, no] = if check.passes { [later, check.site] } else { [check.site, later] };
            failing.select(self.copy(&failing, check.condition, &mut copies), yes, no)
        });
        failing.call(module.function(PANIC).expect("a check calls it"), &[site]);
        failing.unreachable();

        let (ahead, mut copies) = (Builder::before(module, first.branch), HashMap::new());
        let all_pass = self.tests.build(module, &ahead, |value| self.copy(&ahead, value, &mut copies));
        ahead.go_on_if(all_pass, first.next, &failing);
        first.branch.erase();
        rest.iter().for_each(|check| check.branch.set_condition(module.integer(1, check.passes.into())));
    }
}

/// Whether an instruction gives a result, if only poison, for any operands, and does nothing else.
fn is_arithmetic(value: Value) -> bool {
    if value.is_call() {
        let callee = value.callee();
        return callee.is_function() && callee.name().starts_with("llvm.") && callee.has_attribute("speculatable");
    }
    value.operation().is_some_and(|operation| operation != Operation::Divide)
        || value.is_cast()
        || value.is_comparison()
        || value.is_select()
        || value.is_extraction()
}

/// Whether nobody can tell if an instruction ran before a panic.
fn has_no_effect(value: Value) -> bool {
    const HINTS: [&str; 4] = ["llvm.assume", "llvm.lifetime.", "llvm.experimental.noalias.", "impel.global"];
    is_arithmetic(value)
        || value.is_binary()
        || value.is_unary()
        || value.is_offset()
        || value.is_load() && !value.is_atomic()
        || value.is_call() && HINTS.iter().any(|hint| value.callee().name().starts_with(hint))
}

/// Merges each row in the guards. Call it once they are optimised, and before their panics become returns.
pub fn merge(module: &Module) {
    for wrapper in module.functions().into_iter().filter(|&function| is_wrapper(function)) {
        let mut taken = HashSet::new();
        for block in from_the_entry_on(wrapper) {
            let Some(check) = Check::at_end_of(block).filter(|check| !taken.contains(&check.branch)) else { continue };
            let rows = iter::successors(Some(Row::starting_with(check)), Row::longer);
            if let Some(row) = rows.filter(Row::is_worth_merging).last() {
                taken.extend(row.checks[1..].iter().map(|check| check.branch));
                row.merge(module);
            }
        }
    }
}

/// The blocks that a function can reach, each after one that leads to it. So a row is met at its start, and has an end.
fn from_the_entry_on(function: Value<'_>) -> Vec<Block<'_>> {
    let mut blocks = Vec::from_iter(function.entry());
    let (mut seen, mut done): (HashSet<_>, _) = (blocks.iter().copied().collect(), 0);
    while let Some(block) = blocks.get(done) {
        blocks.extend(block.successors().into_iter().filter(|&next| seen.insert(next)));
        done += 1;
    }
    blocks
}
