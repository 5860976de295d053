//! Instructions and constants.

use super::{copy_bytes, symbol::attribute_kind};
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMOpcode, LLVMTypeKind, core::*, prelude::*, target::*};
use std::marker::PhantomData;

/// Any value of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'m> {
    pub(super) raw: LLVMValueRef,
    module: PhantomData<&'m ()>,
}

/// The type of a number, or of each number in a vector.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    F32,
    F64,
    I128,
    Other,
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
        is_assembly: LLVMIsAInlineAsm,
        is_binary: LLVMIsABinaryOperator,
        is_call: LLVMIsACallInst,
        is_cast: LLVMIsACastInst,
        is_cast_to_number: LLVMIsAPtrToIntInst,
        is_cast_to_pointer: LLVMIsAIntToPtrInst,
        is_compare_exchange: LLVMIsAAtomicCmpXchgInst,
        is_comparison: LLVMIsACmpInst,
        is_constant: LLVMIsAConstant,
        is_constant_expression: LLVMIsAConstantExpr,
        is_constant_struct: LLVMIsAConstantStruct,
        is_extraction: LLVMIsAExtractValueInst,
        is_fence: LLVMIsAFenceInst,
        is_function: LLVMIsAFunction,
        is_global: LLVMIsAGlobalVariable,
        is_insertion: LLVMIsAInsertValueInst,
        is_instruction: LLVMIsAInstruction,
        is_invoke: LLVMIsAInvokeInst,
        is_load: LLVMIsALoadInst,
        is_local: LLVMIsAAllocaInst,
        is_null: LLVMIsAConstantPointerNull,
        is_offset: LLVMIsAGetElementPtrInst,
        is_parameter: LLVMIsAArgument,
        is_phi: LLVMIsAPHINode,
        is_return: LLVMIsAReturnInst,
        is_select: LLVMIsASelectInst,
        is_store: LLVMIsAStoreInst,
        is_switch: LLVMIsASwitchInst,
        is_symbol: LLVMIsAGlobalValue,
        is_unary: LLVMIsAUnaryOperator,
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

    pub fn is_vector(self) -> bool {
        ffi!(LLVMGetTypeKind(LLVMTypeOf(self.raw))) == LLVMTypeKind::LLVMVectorTypeKind
    }

    fn scalar_type(self) -> LLVMTypeRef {
        let whole = ffi!(LLVMTypeOf(self.raw));
        if self.is_vector() { ffi!(LLVMGetElementType(whole)) } else { whole }
    }

    /// Whether this is a pointer or a vector of them.
    pub fn holds_pointers(self) -> bool {
        ffi!(LLVMGetTypeKind(self.scalar_type())) == LLVMTypeKind::LLVMPointerTypeKind
    }

    /// The bytes that this adds to a pointer, if it is an instruction that adds a constant number of them.
    pub fn byte_offset(self) -> Option<u64> {
        let byte = ffi!(LLVMInt8TypeInContext(LLVMGetTypeContext(LLVMTypeOf(self.raw))));
        let counts_bytes =
            self.is_offset() && self.operand_count() == 2 && ffi!(LLVMGetGEPSourceElementType(self.raw)) == byte;
        counts_bytes.then(|| self.operand(1).integer())?
    }

    pub fn number(self) -> Number {
        let scalar = self.scalar_type();
        match ffi!(LLVMGetTypeKind(scalar)) {
            LLVMTypeKind::LLVMFloatTypeKind => Number::F32,
            LLVMTypeKind::LLVMDoubleTypeKind => Number::F64,
            LLVMTypeKind::LLVMIntegerTypeKind if ffi!(LLVMGetIntTypeWidth(scalar)) == 128 => Number::I128,
            _ => Number::Other,
        }
    }

    /// What is left of a constant without its casts and offsets.
    pub fn constant_base(self) -> Self {
        if self.is_constant_expression() { self.operand(0).constant_base() } else { self }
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

    /// The size of this instruction's result in memory.
    pub fn stored_bytes(self) -> u64 {
        let layout = ffi!(LLVMGetModuleDataLayout(LLVMGetGlobalParent(self.function().raw)));
        ffi!(LLVMStoreSizeOfType(layout, LLVMTypeOf(self.raw)))
    }

    pub fn next(self) -> Option<Self> {
        Self::new(ffi!(LLVMGetNextInstruction(self.raw)))
    }

    /// The name of this instruction, if it is a float remainder or converts between a float and an integer.
    pub fn float_operation(self) -> Option<&'static str> {
        // An opcode is read only where every version of LLVM has the same ones: any other would not fit the enum.
        if self.is_binary() {
            return (ffi!(LLVMGetInstructionOpcode(self.raw)) == LLVMOpcode::LLVMFRem).then_some("frem");
        }
        let casts = ffi!([
            ("uitofp", LLVMIsAUIToFPInst(self.raw)),
            ("sitofp", LLVMIsASIToFPInst(self.raw)),
            ("fptoui", LLVMIsAFPToUIInst(self.raw)),
            ("fptosi", LLVMIsAFPToSIInst(self.raw)),
        ]);
        casts.into_iter().find(|(_, cast)| !cast.is_null()).map(|(name, _)| name)
    }

    /// Makes each branch between this instruction's block and another take the other.
    pub fn never_branch_here(self) {
        let block = ffi!(LLVMGetInstructionParent(self.raw));
        for branch in Self::known(ffi!(LLVMBasicBlockAsValue(block))).users() {
            // The test for a branch has different names in different versions of LLVM.
            let is_branch = branch.is_instruction() && !branch.is_invoke() && !branch.is_switch();
            if is_branch && ffi!(LLVMGetNumSuccessors(branch.raw)) == 2 && branch.operand_count() == 3 {
                let is_second = ffi!(LLVMGetSuccessor(branch.raw, 1)) == block;
                let kind = ffi!(LLVMTypeOf(LLVMGetCondition(branch.raw)));
                ffi!(LLVMSetCondition(branch.raw, LLVMConstInt(kind, is_second.into(), 0)));
            }
        }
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

    /// Whether the call has this string among its attributes.
    pub fn has_call_attribute(self, key: &str) -> bool {
        let index = LLVMAttributeFunctionIndex;
        !ffi!(LLVMGetCallSiteStringAttribute(self.raw, index, key.as_ptr().cast(), key.len() as u32)).is_null()
    }

    /// Whether this calls inline assembly without an instruction in it.
    pub fn calls_empty_assembly(self) -> bool {
        let mut length = 0;
        self.callee().is_assembly() && {
            ffi!(LLVMGetInlineAsmAsmString(self.callee().raw, &mut length));
            length == 0
        }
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
