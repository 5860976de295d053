//! Reads what an instruction computes.

use super::Value;
use llvm_sys::{LLVMIntPredicate, LLVMOpcode, LLVMTypeKind, core::*};
use std::ops::Range;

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

    /// The number with its sign, if this is a constant integer of at most 64 bits.
    pub fn signed_integer(self) -> Option<i64> {
        self.integer().map(|_| ffi!(LLVMConstIntGetSExtValue(self.raw)))
    }

    /// A constant of this integer's type.
    pub fn like(self, number: i64) -> Self {
        Self::known(ffi!(LLVMConstInt(LLVMTypeOf(self.raw), number as u64, 1)))
    }

    /// Whether this `or` is poison if its operands share a bit.
    pub fn is_disjoint(self) -> bool {
        ffi!(LLVMGetIsDisjoint(self.raw)) != 0
    }

    /// If this widens an integer, whether it does so with its sign.
    pub fn widens_with_sign(self) -> Option<bool> {
        let [zero, sign] = ffi!([LLVMIsAZExtInst(self.raw), LLVMIsASExtInst(self.raw)]).map(|cast| !cast.is_null());
        (zero || sign).then_some(sign)
    }

    /// An integer of 64 bits and some small numbers, if this is `outcome` exactly when it is none of them.
    pub fn says_none_of(self, outcome: bool) -> Option<(Self, Range<i64>)> {
        use LLVMIntPredicate::*;
        Self::new(ffi!(LLVMIsAICmpInst(self.raw))).filter(|_| self.operand(0).integer_bits() == Some(64))?;
        let number = self.operand(1).integer().filter(|&number| number < 1024)? as i64;
        let numbers = match (ffi!(LLVMGetICmpPredicate(self.raw)), outcome) {
            (LLVMIntNE, true) | (LLVMIntEQ, false) => number..number + 1,
            (LLVMIntUGE, true) | (LLVMIntULT, false) => 0..number,
            (LLVMIntUGT, true) | (LLVMIntULE, false) => 0..number + 1,
            _ => return None,
        };
        Some((self.operand(0), numbers))
    }

    /// The lesser and the greater operand, if this is `outcome` exactly when one is below the other, both unsigned.
    pub fn says_below(self, outcome: bool) -> Option<(Self, Self)> {
        use LLVMIntPredicate::*;
        Self::new(ffi!(LLVMIsAICmpInst(self.raw)))?;
        match (ffi!(LLVMGetICmpPredicate(self.raw)), outcome) {
            (LLVMIntULT, true) | (LLVMIntUGE, false) => Some((self.operand(0), self.operand(1))),
            (LLVMIntUGT, true) | (LLVMIntULE, false) => Some((self.operand(1), self.operand(0))),
            _ => None,
        }
    }
}
