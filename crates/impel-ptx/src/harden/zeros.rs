//! The rewrites that keep the assembler from taking the constant -0.0 for 0.0.

use super::{Replacement, registers::Registers, statement::Instruction};

pub fn replacement(instruction: &Instruction, registers: &Registers) -> Option<Replacement> {
    let operands = instruction.operands();
    if !operands[1..].iter().any(|operand| registers.may_be_negative_zero(operand)) {
        return None;
    }
    let step = match operands[..] {
        // It drops the `abs` of what it finds to be no less than zero.
        [_, value] => format!("and.b32 %bits, {value}, 0x7FFFFFFF"),
        // It makes a choice between -1.0 and -0.0 by converting one between integers.
        [_, yes, no, condition] => format!("selp.b32 %bits, {yes}, {no}, {condition}"),
        _ => return None,
    };
    Some(Replacement { registers: ".b32 %bits".into(), steps: vec![step, format!("mov.b32 {}, %bits", operands[0])] })
}
