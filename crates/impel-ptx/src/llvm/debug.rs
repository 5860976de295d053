//! Reads where an instruction came from.

use super::{Value, copy_bytes};
use llvm_sys::{core::*, debuginfo::*, prelude::*};
use std::{iter::successors, ptr::null_mut};

/// One of the inlined functions around an instruction.
pub struct Frame {
    pub symbol: String,
    /// The crate that defines the function.
    pub krate: String,
    /// The `file:line:column` at which it calls the next.
    pub place: Option<String>,
}

/// A node of debug information. The operands of a scope or a type are a file, a parent, then its names if it has any.
pub(super) struct Node {
    raw: LLVMValueRef,
    operands: Vec<LLVMValueRef>,
}

impl Node {
    pub fn new(raw: LLVMValueRef) -> Self {
        let mut operands = vec![null_mut(); ffi!(LLVMGetMDNodeNumOperands(raw)) as usize];
        ffi!(LLVMGetMDNodeOperands(raw, operands.as_mut_ptr()));
        Self { raw, operands }
    }

    pub fn metadata(&self) -> LLVMMetadataRef {
        ffi!(LLVMValueAsMetadata(self.raw))
    }

    fn operand(&self, index: usize) -> Option<LLVMValueRef> {
        self.operands.get(index).copied().filter(|operand| !operand.is_null())
    }

    /// An operand, if it is a node too.
    pub fn node(&self, index: usize) -> Option<Self> {
        self.operand(index).filter(|&operand| !ffi!(LLVMIsAMDNode(operand)).is_null()).map(Self::new)
    }

    pub fn nodes_from(&self, first: usize) -> impl Iterator<Item = Self> {
        (first..self.operands.len()).filter_map(|index| self.node(index))
    }

    pub fn parent(&self) -> Option<Self> {
        self.node(1)
    }

    pub fn text(&self, index: usize) -> Option<String> {
        let mut length = 0;
        let start = ffi!(LLVMGetMDString(self.operand(index)?, &mut length));
        String::from_utf8(ffi!(copy_bytes(start, length as usize))).ok().filter(|text| !text.is_empty())
    }
}

impl Value<'_> {
    /// The functions around this instruction, outermost first. There are none without debug information.
    pub fn frames(self) -> Vec<Frame> {
        let context = ffi!(LLVMGetTypeContext(LLVMTypeOf(self.raw)));
        let (mut frames, mut location) = (Vec::new(), ffi!(LLVMInstructionGetDebugLoc(self.raw)));
        while !location.is_null() {
            let scope = Node::new(ffi!(LLVMMetadataAsValue(context, LLVMDILocationGetScope(location))));
            let named: Vec<_> = successors(Some(scope), Node::parent).filter(|scope| scope.text(2).is_some()).collect();
            frames.push(Frame {
                symbol: named.first().and_then(|function| function.text(3).or(function.text(2))).unwrap_or_default(),
                krate: named.last().and_then(|root| root.text(2)).unwrap_or_default(),
                place: place(location),
            });
            location = ffi!(LLVMDILocationGetInlinedAt(location));
        }
        frames.reverse();
        frames
    }
}

fn place(location: LLVMMetadataRef) -> Option<String> {
    let file = ffi!(LLVMDIScopeGetFile(LLVMDILocationGetScope(location)));
    let (line, column) = ffi!((LLVMDILocationGetLine(location), LLVMDILocationGetColumn(location)));
    if file.is_null() || line == 0 {
        return None;
    }
    let mut length = 0;
    let start = ffi!(LLVMDIFileGetFilename(file, &mut length));
    Some(format!("{}:{line}:{column}", String::from_utf8_lossy(&ffi!(copy_bytes(start, length as usize)))))
}
