//! Lets closures use `f16` and `bf16` of the crate `half`.
//!
//! That converts with x86's instructions where it detects them, and otherwise in software. Its comparisons and the arithmetic
//! of `bf16` are not `#[inline]`, so they have no body here.

use crate::{
    Result,
    llvm::{Block, Module, Value},
    names::demangle,
};
use std::{cmp::Ordering, collections::HashSet, mem};

/// What is left of a conversion where the whole program is built for a processor that has it.
const X86_NARROW: &str = "llvm.x86.vcvtps2ph.128";

/// Methods of `std`'s traits, whose names are also those of LLVM's instructions.
const ARITHMETIC: [&str; 5] = ["add", "sub", "mul", "div", "rem"];
const TESTS: [&str; 5] = ["eq", "lt", "le", "gt", "ge"];

/// Sends the calls of `half`'s functions to their stand-ins.
pub fn replace(module: &Module) -> Result<()> {
    let (mut replaced, mut callers) = (Vec::new(), HashSet::new());
    for function in module.functions() {
        let Some(path) = path_in_half(function) else { continue };
        if path.ends_with("_x86_f16c") {
            callers.extend(function.calls().into_iter().map(Value::function));
        }
        replaced.extend(stand_in(&path).map(|name| (function, name)));
    }
    callers.into_iter().for_each(|caller| answer_detection(module, caller));
    // The second operand is 0 for rounding to the nearest.
    let rounds_to_nearest = |function: &Value| function.calls().iter().all(|call| call.operand(1).integer() == Some(0));
    replaced
        .extend(module.function(X86_NARROW).filter(rounds_to_nearest).map(|function| (function, "narrow_four".into())));
    if replaced.is_empty() {
        return Ok(());
    }
    // Those of an earlier round are gone by now, since all were inlined.
    module.link_text(&definitions())?;
    for (function, name) in replaced {
        function.replace_with(module.function(&format!("impel.half.{name}")).expect("each stand-in is defined"));
    }
    Ok(())
}

/// `half.ll`, and the operators, which all go through `f32`.
fn definitions() -> String {
    let mut text = String::from(include_str!("../ir/half.ll"));
    for name in ARITHMETIC {
        text += &format!(
            "define i16 @impel.half.bf16.{name}(i16 %left, i16 %right) {{
              %a = call float @impel.half.bf16.widen(i16 %left)
              %b = call float @impel.half.bf16.widen(i16 %right)
              %wide = f{name} float %a, %b
              %result = call i16 @impel.half.bf16.narrow(float %wide)
              ret i16 %result
            }}\n"
        );
    }
    // SAFETY: both are one byte. The compiler that built this also builds the kernels, so the layouts agree.
    let unordered = unsafe { mem::transmute::<Option<Ordering>, i8>(None) };
    let partial_cmp = format!(
        "%is_less = fcmp olt float %a, %b
        %is_greater = fcmp ogt float %a, %b
        %is_equal = fcmp oeq float %a, %b
        %neither = select i1 %is_equal, i8 0, i8 {unordered}
        %not_less = select i1 %is_greater, i8 1, i8 %neither
        %result = select i1 %is_less, i8 -1, i8 %not_less"
    );
    let tests = TESTS.map(|name| (name, "i1", format!("%result = fcmp o{name} float %a, %b")));
    for (name, result, body) in tests.into_iter().chain([("partial_cmp", "i8", partial_cmp)]) {
        for kind in ["f16", "bf16"] {
            text += &format!(
                "define {result} @impel.half.{kind}.{name}(ptr %first, ptr %second) {{
                  %left = load i16, ptr %first, align 2
                  %right = load i16, ptr %second, align 2
                  %a = call float @impel.half.{kind}.widen(i16 %left)
                  %b = call float @impel.half.{kind}.widen(i16 %right)
                  {body}
                  ret {result} %result
                }}\n"
            );
        }
    }
    text
}

fn path_in_half(function: Value) -> Option<String> {
    let symbol = function.name();
    // Demangling every name would slow every kernel.
    symbol.contains("half").then(|| demangle(&symbol)).filter(|path| path.trim_start_matches('<').starts_with("half::"))
}

/// The conversion from `f64` in software has none, since it rounds in a way of its own.
fn stand_in(path: &str) -> Option<String> {
    let (owner, method) = path.rsplit_once("::")?;
    let (kind, name) = match owner {
        "half::binary16::arch" | "half::binary16::arch::x86" => match method {
            "f16_to_f32_x86_f16c" | "f16_to_f32_fallback" => ("f16", "widen"),
            "f32_to_f16_x86_f16c" | "f32_to_f16_fallback" => ("f16", "narrow"),
            _ => return None,
        },
        "half::bfloat::convert" if method == "f32_to_bf16" => ("bf16", "narrow"),
        _ => {
            let (kind, of_trait) = owner.strip_suffix('>')?.split_once(" as core::")?;
            let compares = matches!(of_trait, "cmp::PartialEq" | "cmp::PartialOrd")
                && (TESTS.contains(&method) || method == "partial_cmp");
            let computes = of_trait.strip_prefix("ops::arith::").is_some_and(|name| name.eq_ignore_ascii_case(method))
                && (ARITHMETIC.contains(&method) || method == "neg");
            match kind {
                "<half::binary16::f16" if compares => ("f16", method),
                "<half::bfloat::bf16" if compares || computes => ("bf16", method),
                _ => return None,
            }
        }
    };
    Some(format!("{kind}.{name}"))
}

/// Says yes wherever `half` asks whether the processor has F16C, as hosts do. From `f64` the two ways round
/// differently. Other questions about the processor stay, and are an error.
fn answer_detection(module: &Module, function: Value) {
    let calls = |block: Block, suffix| {
        let callees = block.instructions().into_iter().filter(|value| value.is_call()).map(Value::callee);
        callees.filter_map(path_in_half).any(|path| path.ends_with(suffix))
    };
    for question in function.instructions().into_iter().filter(|value| value.is_call()) {
        if let [branch] = question.users()[..]
            && branch == question.terminator()
            && branch.condition() == Some(question)
            && question.callee().name().contains("std_detect")
            && let [yes, no] = branch.block().successors()[..]
            && calls(yes, "_x86_f16c")
            && calls(no, "_fallback")
        {
            branch.set_condition(module.integer(1, 1));
            question.erase();
        }
    }
}
