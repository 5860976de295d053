//! Tells a kernel which of its closures are costly.
//!
//! The kernel asks with a *probe*: a function that only calls the closure. That is optimised in a module of its own and
//! weighed, and the question becomes a constant. A kernel is right with either answer, so the weights need only be rough.

use super::{OPTIMISE, gather};
use crate::{
    Result,
    libraries::Libraries,
    llvm::{Block, Linkage, Module, Number, Operation, Value},
    maths,
    sites::Sites,
};
use std::collections::{BTreeMap, HashSet};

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
    let questions = module.calls_of(QUESTION);
    if questions.is_empty() {
        return Ok(false);
    }
    let mut costs: BTreeMap<_, _> = questions.iter().map(|question| (question.operand(0).name(), 0)).collect();
    let probes = keep_only(module.clone(), |name| costs.contains_key(name))?;
    probes.strip_debug_information();
    let mut uses_dependency = false;
    for (name, cost) in &mut costs {
        let alone = keep_only(probes.clone(), |other| other == name)?;
        uses_dependency |= gather(&alone, name, libraries, &mut Sites::after(0), false)?;
        alone.run(OPTIMISE)?;
        *cost = weigh(alone.function(name).ok_or("a probe is not a constant, which is a bug in impel")?);
    }
    for question in questions {
        let least = question.operand(1).integer().ok_or("a cost is not a constant, which is a bug in impel")?;
        let answer = module.integer(1, (u64::from(costs[&question.operand(0).name()]) >= least).into());
        question.replace_with(answer);
        let function = question.function();
        question.erase();
        hand_to_callers(function, answer);
    }
    Ok(uses_dependency)
}

/// Gives its callers the result of a function that only returns `answer`, so that the code which they do not need goes
/// before anything is inlined into it.
fn hand_to_callers(function: Value, answer: Value) {
    let only_answers = |value: Value| value.is_jump() || value.is_return() && value.operands() == [answer];
    if function.instructions().into_iter().all(only_answers) {
        for call in function.calls().into_iter().filter(|call| call.is_call()) {
            let caller = call.function();
            call.replace_with(answer);
            call.erase();
            hand_to_callers(caller, answer);
        }
    }
}

/// Removes the marks of the path that spreads items over lanes, and says whether inlining has left one.
pub fn take_spread(module: &Module) -> bool {
    let marks = module.calls_of(SPREAD);
    marks.iter().for_each(|mark| mark.erase());
    !marks.is_empty()
}

fn keep_only(module: Module<'_>, is_root: impl Fn(&str) -> bool) -> Result<Module<'_>> {
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        function.set_linkage(if is_root(&function.name()) { Linkage::External } else { Linkage::Internal });
    }
    module.run("globaldce")?;
    Ok(module)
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
