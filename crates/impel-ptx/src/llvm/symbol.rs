//! Functions and globals.

use super::Value;
use llvm_sys::{
    LLVMAttributeFunctionIndex, LLVMDLLStorageClass, LLVMLinkage, LLVMVisibility, comdat::LLVMSetComdat, core::*,
};
use std::ptr::null_mut;

/// Who can see a function or a global.
#[derive(Clone, Copy)]
pub enum Linkage {
    /// Dropped when unused.
    Internal,
    /// Kept.
    External,
    /// Dropped when unused. LLVM neither inlines it nor draws conclusions from its body.
    Opaque,
    /// Linked only into a module that uses it.
    OnDemand,
}

/// What functions and globals can do.
impl Value<'_> {
    pub fn is_declaration(self) -> bool {
        ffi!(LLVMIsDeclaration(self.raw)) != 0
    }

    pub fn is_private(self) -> bool {
        matches!(ffi!(LLVMGetLinkage(self.raw)), LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage)
    }

    pub fn set_linkage(self, linkage: Linkage) {
        ffi!(LLVMSetVisibility(self.raw, LLVMVisibility::LLVMDefaultVisibility));
        ffi!(LLVMSetDLLStorageClass(self.raw, LLVMDLLStorageClass::LLVMDefaultStorageClass));
        if self.is_function() || self.is_global() {
            ffi!(LLVMSetComdat(self.raw, null_mut()));
            ffi!(LLVMSetSection(self.raw, c"".as_ptr()));
        }
        let linkage = match linkage {
            Linkage::Internal => LLVMLinkage::LLVMInternalLinkage,
            Linkage::External => LLVMLinkage::LLVMExternalLinkage,
            Linkage::OnDemand => LLVMLinkage::LLVMLinkOnceODRLinkage,
            Linkage::Opaque => LLVMLinkage::LLVMLinkOnceAnyLinkage,
        };
        ffi!(LLVMSetLinkage(self.raw, linkage));
    }
}

/// What globals can do.
impl Value<'_> {
    pub fn is_constant_global(self) -> bool {
        ffi!(LLVMIsGlobalConstant(self.raw)) != 0
    }

    pub fn is_thread_local(self) -> bool {
        ffi!(LLVMIsThreadLocal(self.raw)) != 0
    }

    pub fn make_declaration(self) {
        ffi!(LLVMSetInitializer(self.raw, null_mut()));
        self.set_linkage(Linkage::External);
    }

    /// Removes a global that nothing uses.
    pub fn delete_global(self) {
        ffi!(LLVMDeleteGlobal(self.raw));
    }
}

pub(super) fn attribute_kind(name: &str) -> u32 {
    ffi!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

/// What functions can do.
impl Value<'_> {
    pub fn block_count(self) -> u32 {
        ffi!(LLVMCountBasicBlocks(self.raw))
    }

    pub fn parameters(self) -> Vec<Self> {
        Self::list(ffi!(LLVMGetFirstParam(self.raw)), LLVMGetNextParam)
    }

    pub fn instructions(self) -> Vec<Self> {
        let (mut instructions, mut block) = (Vec::new(), ffi!(LLVMGetFirstBasicBlock(self.raw)));
        while !block.is_null() {
            instructions.append(&mut Self::list(ffi!(LLVMGetFirstInstruction(block)), LLVMGetNextInstruction));
            block = ffi!(LLVMGetNextBasicBlock(block));
        }
        instructions
    }

    /// The instructions that call this function.
    pub fn calls(self) -> Vec<Self> {
        let mut calls = self.users();
        calls.retain(|user| (user.is_call() || user.is_invoke()) && user.callee() == self);
        calls.dedup();
        calls
    }

    pub fn has_attribute(self, name: &str) -> bool {
        !ffi!(LLVMGetEnumAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, attribute_kind(name))).is_null()
    }

    pub fn add_attribute(self, name: &str) {
        let context = ffi!(LLVMGetTypeContext(LLVMTypeOf(self.raw)));
        let attribute = ffi!(LLVMCreateEnumAttribute(context, attribute_kind(name), 0));
        ffi!(LLVMAddAttributeAtIndex(self.raw, LLVMAttributeFunctionIndex, attribute));
    }

    /// Removes an attribute, whether it is one of LLVM's own or a string.
    pub fn remove_attribute(self, name: &str) {
        let index = LLVMAttributeFunctionIndex;
        match attribute_kind(name) {
            0 => ffi!(LLVMRemoveStringAttributeAtIndex(self.raw, index, name.as_ptr().cast(), name.len() as u32)),
            kind => ffi!(LLVMRemoveEnumAttributeAtIndex(self.raw, index, kind)),
        }
    }

    pub fn remove_personality(self) {
        ffi!(LLVMSetPersonalityFn(self.raw, null_mut()));
    }
}
