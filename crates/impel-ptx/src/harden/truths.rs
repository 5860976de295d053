//! The rewrite that keeps the assembler from taking a float's bits for a truth value.

use super::{
    Replacement,
    registers::Registers,
    statement::{Instruction, register_bits},
};

/// The assembler takes a choice between the bits 0 and 1, or 0 and -1, for those integers also where an instruction reads
/// it as a float. It then converts the least subnormal as 1, negates it to a NaN, and finds a NaN less than zero. So the
/// bits are first negated twice as an integer, in a way that it does not see through.
pub fn replacement(instruction: &Instruction, registers: &Registers) -> Option<Replacement> {
    let mut operands: Vec<_> = instruction.operands().into_iter().map(String::from).collect();
    let (mut declared, mut steps) = (Vec::new(), Vec::new());
    for (i, operand) in operands.iter_mut().enumerate().skip(1) {
        let Some(bits) = register_bits(operand).filter(|_| registers.truths.contains(operand.as_str())) else {
            continue;
        };
        let hidden = format!("%hidden{i}");
        for from in [&*operand, &hidden] {
            steps.extend([format!("not.b{bits} {hidden}, {from}"), format!("add.s{bits} {hidden}, {hidden}, 1")]);
        }
        declared.push(format!(".b{bits} {hidden}"));
        *operand = hidden;
    }
    steps.push(format!("{} {}", instruction.opcode, operands.join(", ")));
    (!declared.is_empty()).then(|| Replacement { registers: declared.join("; .reg "), steps })
}
