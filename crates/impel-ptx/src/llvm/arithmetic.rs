//! Reads what an instruction computes.

use super::Value;
use llvm_sys::{LLVMOpcode, LLVMTypeKind, core::*};

/// What an instruction with two operands does, on integers or floats.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    /// A quotient or a remainder.
    Divide,
    And,
    Or,
    Other,
}

impl Value<'_> {
    /// The width, if this is one integer.
    pub fn integer_bits(self) -> Option<u32> {
        let kind = ffi!(LLVMTypeOf(self.raw));
        (ffi!(LLVMGetTypeKind(kind)) == LLVMTypeKind::LLVMIntegerTypeKind).then(|| ffi!(LLVMGetIntTypeWidth(kind)))
    }

    /// What it does, if this is an instruction with two operands.
    pub fn operation(self) -> Option<Operation> {
        use LLVMOpcode::*;
        self.is_binary().then(|| match ffi!(LLVMGetInstructionOpcode(self.raw)) {
            LLVMAdd | LLVMFAdd => Operation::Add,
            LLVMSub | LLVMFSub => Operation::Subtract,
            LLVMMul | LLVMFMul => Operation::Multiply,
            LLVMUDiv | LLVMSDiv | LLVMFDiv | LLVMURem | LLVMSRem | LLVMFRem => Operation::Divide,
            LLVMAnd => Operation::And,
            LLVMOr => Operation::Or,
            _ => Operation::Other,
        })
    }
}
