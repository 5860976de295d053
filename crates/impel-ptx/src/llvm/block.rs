//! Basic blocks.

use super::Value;
use llvm_sys::{core::*, prelude::*};

/// Instructions that run in a row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block<'m>(Value<'m>);

impl<'m> Block<'m> {
    fn new(raw: LLVMBasicBlockRef) -> Self {
        Self(Value::known(ffi!(LLVMBasicBlockAsValue(raw))))
    }

    pub(super) fn raw(self) -> LLVMBasicBlockRef {
        ffi!(LLVMValueAsBasicBlock(self.0.raw))
    }

    /// Its last instruction.
    pub fn terminator(self) -> Value<'m> {
        Value::known(ffi!(LLVMGetBasicBlockTerminator(self.raw())))
    }

    pub fn instructions(self) -> Vec<Value<'m>> {
        Value::list(ffi!(LLVMGetFirstInstruction(self.raw())), LLVMGetNextInstruction)
    }

    /// Whether exactly one edge leads here.
    pub fn has_one_way_in(self) -> bool {
        self.0.users().len() == 1
    }

    pub fn successors(self) -> Vec<Self> {
        let last = self.terminator().raw;
        (0..ffi!(LLVMGetNumSuccessors(last))).map(|index| Self::new(ffi!(LLVMGetSuccessor(last, index)))).collect()
    }
}

impl<'m> Value<'m> {
    /// The first block of a function.
    pub fn entry(self) -> Option<Block<'m>> {
        (!self.is_declaration()).then(|| Block::new(ffi!(LLVMGetFirstBasicBlock(self.raw))))
    }

    /// The block that holds this instruction.
    pub fn block(self) -> Block<'m> {
        Block::new(ffi!(LLVMGetInstructionParent(self.raw)))
    }

    /// Whether this instruction branches on no condition.
    pub fn is_jump(self) -> bool {
        self.terminator() == self && self.operand_count() == 1 && ffi!(LLVMValueIsBasicBlock(self.operand(0).raw)) != 0
    }

    /// The condition, if this terminator branches on one.
    pub fn condition(self) -> Option<Self> {
        // The test for a branch has different names in different versions of LLVM.
        let is_branch = !self.is_invoke() && !self.is_switch() && self.operand_count() == 3;
        (is_branch && ffi!(LLVMGetNumSuccessors(self.raw)) == 2).then(|| Self::known(ffi!(LLVMGetCondition(self.raw))))
    }

    /// Replaces that condition.
    pub fn set_condition(self, condition: Self) {
        ffi!(LLVMSetCondition(self.raw, condition.raw));
    }
}
