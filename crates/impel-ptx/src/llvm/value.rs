//! Functions, globals, instructions and constants.

use super::copy_bytes;
use llvm_sys::{
    LLVMAttributeFunctionIndex, LLVMDLLStorageClass, LLVMLinkage, LLVMTypeKind, LLVMVisibility, comdat::LLVMSetComdat,
    core::*, prelude::*,
};
use std::{marker::PhantomData, ptr::null_mut};

/// Any value of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'m> {
    pub(super) raw: LLVMValueRef,
    module: PhantomData<&'m ()>,
}

/// Who can see a function or a global.
#[derive(Clone, Copy)]
pub enum Linkage {
    /// Dropped when unused.
    Internal,
    /// Kept.
    External,
    /// Dropped when unused. LLVM neither inlines it nor draws conclusions from its body.
    Opaque,
}

macro_rules! kinds {
    ($($name:ident: $test:ident,)*) => {$(
        pub fn $name(self) -> bool {
            !ffi!($test(self.raw)).is_null()
        }
    )*};
}

/// What any value can do.
impl<'m> Value<'m> {
    pub(super) fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self { raw, module: PhantomData })
    }

    pub(super) fn known(raw: LLVMValueRef) -> Self {
        Self::new(raw).expect("LLVM returns a value")
    }

    pub(super) fn list(mut raw: LLVMValueRef, next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> Vec<Self> {
        let mut values = Vec::new();
        while !raw.is_null() {
            values.push(Self { raw, module: PhantomData });
            raw = ffi!(next(raw));
        }
        values
    }

    kinds! {
        is_call: LLVMIsACallInst,
        is_compare_exchange: LLVMIsAAtomicCmpXchgInst,
        is_constant_expression: LLVMIsAConstantExpr,
        is_constant_struct: LLVMIsAConstantStruct,
        is_fence: LLVMIsAFenceInst,
        is_function: LLVMIsAFunction,
        is_global: LLVMIsAGlobalVariable,
        is_invoke: LLVMIsAInvokeInst,
        is_phi: LLVMIsAPHINode,
        is_select: LLVMIsASelectInst,
        is_store: LLVMIsAStoreInst,
    }

    pub fn name(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetValueName2(self.raw, &mut length));
        String::from_utf8(ffi!(copy_bytes(start, length))).unwrap_or_default()
    }

    pub fn set_name(self, name: &str) {
        ffi!(LLVMSetValueName2(self.raw, name.as_ptr().cast(), name.len()));
    }

    pub fn users(self) -> Vec<Self> {
        let (mut users, mut next) = (Vec::new(), ffi!(LLVMGetFirstUse(self.raw)));
        while !next.is_null() {
            users.push(Self::known(ffi!(LLVMGetUser(next))));
            next = ffi!(LLVMGetNextUse(next));
        }
        users
    }

    /// Makes every user use `other`, which has the same type.
    pub fn replace_with(self, other: Self) {
        ffi!(LLVMReplaceAllUsesWith(self.raw, other.raw));
    }

    /// The address space, if this is a pointer.
    pub fn address_space(self) -> Option<u32> {
        let kind = ffi!(LLVMTypeOf(self.raw));
        (ffi!(LLVMGetTypeKind(kind)) == LLVMTypeKind::LLVMPointerTypeKind)
            .then(|| ffi!(LLVMGetPointerAddressSpace(kind)))
    }

    /// The number, if this is a constant integer of at most 64 bits.
    pub fn integer(self) -> Option<u64> {
        Self::new(ffi!(LLVMIsAConstantInt(self.raw))).map(|value| ffi!(LLVMConstIntGetZExtValue(value.raw)))
    }

    /// The contents, if this is a constant array of bytes.
    pub fn bytes(self) -> Option<Vec<u8>> {
        Self::new(ffi!(LLVMIsAConstantDataArray(self.raw)))
            .filter(|array| ffi!(LLVMIsConstantString(array.raw)) != 0)?;
        let mut length = 0;
        let start = ffi!(LLVMGetAsString(self.raw, &mut length));
        Some(ffi!(copy_bytes(start, length)))
    }

    /// The first value, if this is a global that has one.
    pub fn initializer(self) -> Option<Self> {
        self.is_global().then(|| ffi!(LLVMGetInitializer(self.raw))).and_then(Self::new)
    }

    /// The contents, if this is a global array of bytes.
    pub fn constant_bytes(self) -> Option<Vec<u8>> {
        self.initializer()?.bytes()
    }
}

/// What instructions and compound constants can do.
impl Value<'_> {
    pub fn operand_count(self) -> u32 {
        ffi!(LLVMGetNumOperands(self.raw)) as u32
    }

    pub fn operand(self, index: u32) -> Self {
        assert!(index < self.operand_count());
        Self::known(ffi!(LLVMGetOperand(self.raw, index)))
    }

    pub fn operands(self) -> Vec<Self> {
        (0..self.operand_count()).map(|index| self.operand(index)).collect()
    }
}

/// What functions and globals can do.
impl Value<'_> {
    pub fn is_declaration(self) -> bool {
        ffi!(LLVMIsDeclaration(self.raw)) != 0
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

fn attribute_kind(name: &str) -> u32 {
    ffi!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

/// What functions can do.
impl Value<'_> {
    pub fn block_count(self) -> u32 {
        ffi!(LLVMCountBasicBlocks(self.raw))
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

/// What instructions can do.
impl Value<'_> {
    /// The function that holds this instruction.
    pub fn function(self) -> Self {
        Self::known(ffi!(LLVMGetBasicBlockParent(LLVMGetInstructionParent(self.raw))))
    }

    /// The last instruction of this one's block.
    pub fn terminator(self) -> Self {
        Self::known(ffi!(LLVMGetBasicBlockTerminator(LLVMGetInstructionParent(self.raw))))
    }

    pub fn next(self) -> Option<Self> {
        Self::new(ffi!(LLVMGetNextInstruction(self.raw)))
    }

    /// Removes an instruction. Any user gets poison.
    pub fn erase(self) {
        if !ffi!(LLVMGetFirstUse(self.raw)).is_null() {
            self.replace_with(Self::known(ffi!(LLVMGetPoison(LLVMTypeOf(self.raw)))));
        }
        ffi!(LLVMInstructionEraseFromParent(self.raw));
    }
}

/// What calls can do.
impl Value<'_> {
    pub fn callee(self) -> Self {
        Self::known(ffi!(LLVMGetCalledValue(self.raw)))
    }

    pub fn arguments(self) -> Vec<Self> {
        (0..ffi!(LLVMGetNumArgOperands(self.raw))).map(|index| self.operand(index)).collect()
    }

    pub fn remove_call_attribute(self, name: &str) {
        ffi!(LLVMRemoveCallSiteEnumAttribute(self.raw, LLVMAttributeFunctionIndex, attribute_kind(name)));
    }

    /// How many bytes an argument is known to point to.
    pub fn dereferenceable_bytes(self, argument: u32) -> Option<u64> {
        let attribute = ffi!(LLVMGetCallSiteEnumAttribute(self.raw, argument + 1, attribute_kind("dereferenceable")));
        (!attribute.is_null()).then(|| ffi!(LLVMGetEnumAttributeValue(attribute)))
    }
}
