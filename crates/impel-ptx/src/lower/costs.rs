//! Tells a kernel which of its closures are costly.
//!
//! A kernel is right with either answer, so the weights need only be rough.

use super::probes;
use crate::{
    Result,
    libraries::Libraries,
    llvm::{Block, Module, Number, Operation, Value},
    maths,
};
use std::collections::HashSet;

const QUESTION: &str = "__impel_is_costly";
const SPREAD: &str = "__impel_spread";

/// A load takes a turn of the cache, which the four schedulers of a multiprocessor share, for each line that it touches.
const LOAD: u32 = 12;
/// A division or a square root, of 32 bits.
const DIVISION: u32 = 10;
/// A function of libdevice, of 32 bits.
const FUNCTION: u32 = 25;

/// Replaces each question with its answer. Returns whether that rests on code of another crate than `core`.
pub fn answer(module: &Module, libraries: &Libraries) -> Result<bool> {
    probes::answer(module, libraries, QUESTION, weigh, |question, cost| {
        let least = question.operand(1).integer().ok_or("a cost is not a constant, which is a bug in impel")?;
        Ok(module.integer(1, (u64::from(cost) >= least).into()))
    })
}

/// Removes the marks of the path that spreads items over lanes, and says whether inlining has left one.
pub fn take_spread(module: &Module) -> bool {
    let marks = module.calls_of(SPREAD);
    marks.iter().for_each(|mark| mark.erase());
    !marks.is_empty()
}

/// About the instructions of a GPU that a function takes, on all its branches together. A loop may take any number.
fn weigh(function: Value) -> u32 {
    if has_loop(function) { u32::MAX } else { function.instructions().into_iter().map(weight).sum() }
}

fn has_loop(function: Value) -> bool {
    let (mut done, mut open) = (HashSet::new(), HashSet::new());
    let mut pending: Vec<(Block, bool)> = function.entry().map(|entry| (entry, false)).into_iter().collect();
    while let Some((block, leaves)) = pending.pop() {
        if leaves {
            open.remove(&block);
        } else if open.contains(&block) {
            return true;
        } else if done.insert(block) {
            open.insert(block);
            pending.push((block, true));
            pending.extend(block.successors().into_iter().map(|next| (next, false)));
        }
    }
    false
}

fn weight(instruction: Value) -> u32 {
    let is_argument = |mut address: Value| {
        while address.is_offset() {
            address = address.operand(0);
        }
        address.is_parameter()
    };
    let words = |value: Value| match value.number() {
        Number::F64 => 2,
        _ => value.integer_bits().map_or(1, |bits| bits.div_ceil(32)),
    };
    let size = words(instruction);
    if instruction.is_load() {
        if is_argument(instruction.operand(0)) { 0 } else { LOAD }
    } else if instruction.is_store() {
        (!is_argument(instruction.operand(1))).into()
    } else if maths::replacement(instruction).is_some() {
        FUNCTION * size
    } else if instruction.is_call() {
        let name = instruction.callee().name();
        if name.starts_with("llvm.sqrt") {
            DIVISION * size
        } else if name.starts_with("llvm.") && instruction.callee().has_attribute("speculatable") {
            size
        } else {
            instruction.callee().is_assembly().into()
        }
    } else if let Some(operation) = instruction.operation() {
        match operation {
            Operation::Divide if !instruction.operand(1).is_constant() => DIVISION * size,
            Operation::Divide | Operation::Multiply => size * size,
            _ => size,
        }
    } else if instruction.is_comparison() {
        words(instruction.operand(0))
    } else if instruction.is_select() {
        size
    } else {
        0
    }
}
