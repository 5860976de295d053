//! The rewrites that keep the assembler from turning integers into predicates, and from merging predicates, wrongly.
//!
//! A `lop3` would hide the same from it in one instruction, but makes it crash on some kernels.

use super::{
    Replacement,
    registers::Registers,
    statement::{Instruction, is_register},
};

pub fn replacement(instruction: &Instruction, registers: &Registers) -> Option<Replacement> {
    // The assembler may follow a choice through arithmetic, so one that shows here is enough.
    let joins_choices = |pair: [&str; 2]| {
        pair.into_iter().all(is_register) && pair.into_iter().any(|operand| registers.choices.contains(operand))
    };
    match (instruction.opcode, &instruction.operands()[..]) {
        ("or.pred", &[to, left, right]) => Some(either(to, left, right)),
        ("or.b32", &[to, left, right]) if registers.tested.contains(to) && joins_choices([left, right]) => {
            Some(union(to, left, right))
        }
        (_, &[to, "-1", "0", condition]) if registers.tested.contains(to) => mask(instruction, to, "0, 1", condition),
        (_, &[to, "0", "-1", condition]) if registers.tested.contains(to) => mask(instruction, to, "1, 0", condition),
        _ => None,
    }
}

/// The assembler makes one instruction of the `and` and the `or` of two predicates, and may then confuse its two results.
/// It may find the `and` only after its own folding, so no `or` is left to it.
fn either(to: &str, left: &str, right: &str) -> Replacement {
    let steps = vec![
        format!("not.pred %neither, {left}"),
        format!("not.pred %not_right, {right}"),
        "and.pred %neither, %neither, %not_right".into(),
        format!("not.pred {to}, %neither"),
    ];
    Replacement { registers: ".pred %neither, %not_right".into(), steps }
}

/// Where the `or` of two choices is compared with 0, the assembler joins their conditions instead. It may then merge that
/// with more logic into the wrong truth table.
fn union(to: &str, left: &str, right: &str) -> Replacement {
    let steps = vec![
        format!("not.b32 %more, {left}"),
        format!("and.b32 %more, %more, {right}"),
        format!("xor.b32 {to}, %more, {left}"),
    ];
    Replacement { registers: ".b32 %more".into(), steps }
}

/// The assembler takes a choice between 0 and -1 for a truth value. Then -1 equals 1, and is less than 0 without a sign.
fn mask(instruction: &Instruction, to: &str, one_more: &str, condition: &str) -> Option<Replacement> {
    let bits = instruction.integer_bits()?;
    let steps = vec![format!("selp.b{bits} %more, {one_more}, {condition}"), format!("add.s{bits} {to}, %more, -1")];
    Some(Replacement { registers: format!(".b{bits} %more"), steps })
}
