//! Answers what a kernel asks about its closures.
//!
//! The kernel asks with a *probe*: a function that only calls the closure. That is optimised in a module of its own and
//! examined, and the question becomes a constant.

use super::{OPTIMISE, gather};
use crate::{
    Result,
    libraries::Libraries,
    llvm::{Linkage, Module, Value},
    sites::Sites,
};
use std::collections::BTreeMap;

/// Replaces each call of `symbol` with the `reply` to it, given what `examine` finds in its probe. Returns whether that
/// rests on code of another crate than `core`.
pub fn answer<'m>(
    module: &'m Module,
    libraries: &Libraries,
    symbol: &str,
    examine: impl Fn(Value) -> u32,
    reply: impl Fn(Value, u32) -> Result<Value<'m>>,
) -> Result<bool> {
    let questions = module.calls_of(symbol);
    if questions.is_empty() {
        return Ok(false);
    }
    let mut findings: BTreeMap<_, _> = questions.iter().map(|question| (question.operand(0).name(), 0)).collect();
    let probes = keep_only(module.clone(), |name| findings.contains_key(name))?;
    probes.strip_debug_information();
    let mut uses_dependency = false;
    for (name, finding) in &mut findings {
        let alone = keep_only(probes.clone(), |other| other == name)?;
        uses_dependency |= gather(&alone, name, libraries, &mut Sites::after(0), false)?;
        alone.run(OPTIMISE)?;
        *finding = examine(alone.function(name).ok_or("a probe is not a constant, which is a bug in impel")?);
    }
    for question in questions {
        let answer = reply(question, findings[&question.operand(0).name()])?;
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

fn keep_only(module: Module<'_>, is_root: impl Fn(&str) -> bool) -> Result<Module<'_>> {
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        function.set_linkage(if is_root(&function.name()) { Linkage::External } else { Linkage::Internal });
    }
    module.run("globaldce")?;
    Ok(module)
}
