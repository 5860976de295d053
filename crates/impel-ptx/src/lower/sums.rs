//! Tells a kernel which of its operators are a plain sum, for which a GPU has an atomic instruction.

use super::probes;
use crate::{
    Result,
    libraries::Libraries,
    llvm::{Module, Number, Operation, Value},
};

const QUESTION: &str = "__impel_sum";

// The values of `impel_kernels::simt::Sum`.
const NONE: u32 = 0;
const INTEGERS: u32 = 1;
const FLOATS: u32 = 2;

/// Replaces each question with its answer. Returns whether that rests on code of another crate than `core`.
pub fn answer(module: &Module, libraries: &Libraries) -> Result<bool> {
    probes::answer(
        module,
        libraries,
        QUESTION,
        |probe| sum(probe).unwrap_or(NONE),
        |_, sum| Ok(module.integer(32, sum.into())),
    )
}

/// Which sum a function is, if it does nothing but add the first two numbers at its parameter and store the third.
fn sum(probe: Value) -> Option<u32> {
    let mut instructions = probe.instructions();
    instructions.retain(|instruction| !instruction.is_offset());
    let [left, right, sum, store, end] = instructions[..] else { return None };
    let is_plain = left.is_load() && right.is_load() && store.is_store() && end.is_return();
    if !is_plain || sum.operation() != Some(Operation::Add) || sum.is_vector() || store.operand(0) != sum {
        return None;
    }
    let offset = |address: Value| match address.is_parameter() {
        true => Some(0),
        false => address.byte_offset().filter(|_| address.operand(0).is_parameter()),
    };
    let mut offsets = [offset(left.operand(0))?, offset(right.operand(0))?, offset(store.operand(1))?];
    offsets[..2].sort_unstable();
    let (operands, bytes) = (sum.operands(), sum.stored_bytes());
    if offsets != [0, bytes, 2 * bytes] || !operands.contains(&left) || !operands.contains(&right) {
        return None;
    }
    match (sum.number(), sum.integer_bits()) {
        (Number::F32 | Number::F64, _) => Some(FLOATS),
        (_, Some(32 | 64)) => Some(INTEGERS),
        _ => None,
    }
}
