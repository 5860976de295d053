//! Makes and changes instructions.

use super::{Block, Module, Value, c_string};
use llvm_sys::{
    LLVMAtomicOrdering, LLVMIntPredicate, core::*, debuginfo::LLVMInstructionGetDebugLoc, prelude::*, target::*,
};

/// Inserts instructions at one place.
pub struct Builder<'m> {
    raw: LLVMBuilderRef,
    module: &'m Module<'m>,
}

impl<'m> Builder<'m> {
    fn new(module: &'m Module) -> Self {
        Self { raw: ffi!(LLVMCreateBuilderInContext(module.raw_context())), module }
    }

    /// Inserts before `instruction`, with its place in the source.
    pub fn before(module: &'m Module, instruction: Value) -> Self {
        let builder = Self::new(module);
        ffi!(LLVMPositionBuilderBefore(builder.raw, instruction.raw));
        ffi!(LLVMSetCurrentDebugLocation2(builder.raw, LLVMInstructionGetDebugLoc(instruction.raw)));
        builder
    }

    /// Adds a block to a function.
    pub fn block(module: &'m Module, function: Value) -> Self {
        let builder = Self::new(module);
        let block = ffi!(LLVMAppendBasicBlockInContext(module.raw_context(), function.raw, c"".as_ptr()));
        ffi!(LLVMPositionBuilderAtEnd(builder.raw, block));
        builder
    }

    /// Starts a function from one pointer to an `i32`. Returns the builder, the function and its parameter.
    pub fn function(module: &'m Module, name: &str) -> (Self, Value<'m>, Value<'m>) {
        let context = module.raw_context();
        let mut pointer = ffi!(LLVMPointerTypeInContext(context, 0));
        let signature = ffi!(LLVMFunctionType(LLVMInt32TypeInContext(context), &mut pointer, 1, 0));
        let function = Value::known(ffi!(LLVMAddFunction(module.raw, c_string(name).as_ptr(), signature)));
        (Self::block(module, function), function, function.parameters()[0])
    }

    /// Repeats an instruction with other operands of the same types.
    pub fn repeat(&self, instruction: Value, operands: &[Value]) -> Value<'m> {
        assert_eq!(operands.len(), instruction.operand_count() as usize);
        let copy = ffi!(LLVMInstructionClone(instruction.raw));
        (0..).zip(operands).for_each(|(index, operand)| ffi!(LLVMSetOperand(copy, index, operand.raw)));
        ffi!(LLVMInsertIntoBuilder(self.raw, copy));
        Value::known(copy)
    }

    /// Goes on in the block of `yes` or in that of `no`.
    pub fn branch(&self, condition: Value, yes: &Self, no: &Self) {
        ffi!(LLVMBuildCondBr(self.raw, condition.raw, LLVMGetInsertBlock(yes.raw), LLVMGetInsertBlock(no.raw)));
    }

    /// Goes on in `yes`, or in the block of `no`.
    pub fn go_on_if(&self, condition: Value, yes: Block, no: &Self) {
        ffi!(LLVMBuildCondBr(self.raw, condition.raw, yes.raw(), LLVMGetInsertBlock(no.raw)));
    }

    pub fn unreachable(&self) {
        ffi!(LLVMBuildUnreachable(self.raw));
    }

    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value<'m> {
        Value::known(ffi!(LLVMBuildSelect(self.raw, condition.raw, yes.raw, no.raw, c"".as_ptr())))
    }

    /// The sum of two integers, with wrapping.
    pub fn add(&self, left: Value, right: Value) -> Value<'m> {
        Value::known(ffi!(LLVMBuildAdd(self.raw, left.raw, right.raw, c"".as_ptr())))
    }

    /// `uadd` or `usub` of two integers, with saturation.
    pub fn saturating(&self, operation: &str, left: Value, right: Value) -> Value<'m> {
        let name = format!("llvm.{operation}.sat.i{}", left.integer_bits().expect("it is an integer"));
        self.call(self.module.declare(&name, Some(left), &[left, right]), &[left, right])
    }

    /// An integer in the type of `like`.
    pub fn widen(&self, integer: Value, like: Value, signed: bool) -> Value<'m> {
        Value::known(ffi!(LLVMBuildIntCast2(self.raw, integer.raw, LLVMTypeOf(like.raw), signed.into(), c"".as_ptr())))
    }

    /// Whether one unsigned integer is below another.
    pub fn is_below(&self, left: Value, right: Value) -> Value<'m> {
        Value::known(ffi!(LLVMBuildICmp(self.raw, LLVMIntPredicate::LLVMIntULT, left.raw, right.raw, c"".as_ptr())))
    }

    pub fn call(&self, function: Value, arguments: &[Value]) -> Value<'m> {
        let mut arguments: Vec<_> = arguments.iter().map(|argument| argument.raw).collect();
        let (signature, count) = (ffi!(LLVMGlobalGetValueType(function.raw)), arguments.len() as u32);
        Value::known(ffi!(LLVMBuildCall2(
            self.raw,
            signature,
            function.raw,
            arguments.as_mut_ptr(),
            count,
            c"".as_ptr()
        )))
    }

    /// The `i32` that is left of a pointer after a shift to the right.
    pub fn shifted_address(&self, pointer: Value, shift: u64) -> Value<'m> {
        let word = ffi!(LLVMInt32TypeInContext(self.module.raw_context()));
        let address = ffi!(LLVMBuildPtrToInt(self.raw, pointer.raw, word, c"".as_ptr()));
        Value::known(ffi!(LLVMBuildLShr(self.raw, address, self.module.integer(32, shift).raw, c"".as_ptr())))
    }

    /// A new local that starts as `value`.
    pub fn local(&self, value: Value) -> Value<'m> {
        let local = Value::known(ffi!(LLVMBuildAlloca(self.raw, LLVMTypeOf(value.raw), c"".as_ptr())));
        ffi!(LLVMBuildStore(self.raw, value.raw, local.raw));
        local
    }

    /// Stores a value in a local of its type, and returns what was there.
    pub fn swap(&self, local: Value, value: Value) -> Value<'m> {
        let last = ffi!(LLVMBuildLoad2(self.raw, LLVMTypeOf(value.raw), local.raw, c"".as_ptr()));
        ffi!(LLVMBuildStore(self.raw, value.raw, local.raw));
        Value::known(last)
    }

    /// Fills a local from another of its type that nothing writes. Unlike a store of `undef`, that splits along with it.
    pub fn copy_from_fresh_twin(&self, local: Value) {
        let (kind, align) = (ffi!(LLVMGetAllocatedType(local.raw)), ffi!(LLVMGetAlignment(local.raw)));
        let twin = ffi!(LLVMBuildAlloca(Self::before(self.module, local).raw, kind, c"".as_ptr()));
        ffi!(LLVMSetAlignment(twin, align));
        let bytes = self.module.integer(64, ffi!(LLVMABISizeOfType(LLVMGetModuleDataLayout(self.module.raw), kind)));
        ffi!(LLVMBuildMemCpy(self.raw, local.raw, align, twin, align, bytes.raw));
    }

    /// Returns a value, or nothing if that is an instruction without a result.
    pub fn ret(&self, value: Value) {
        if ffi!(LLVMTypeOf(value.raw) == LLVMVoidTypeInContext(self.module.raw_context())) {
            ffi!(LLVMBuildRetVoid(self.raw));
        } else {
            ffi!(LLVMBuildRet(self.raw, value.raw));
        }
    }

    /// A sequentially consistent fence, or one that acquires and releases.
    pub fn fence(&self, sequential: bool) -> Value<'m> {
        let ordering = if sequential {
            LLVMAtomicOrdering::LLVMAtomicOrderingSequentiallyConsistent
        } else {
            LLVMAtomicOrdering::LLVMAtomicOrderingAcquireRelease
        };
        Value::known(ffi!(LLVMBuildFence(self.raw, ordering, 0, c"".as_ptr())))
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.raw));
    }
}

/// What an atomic access orders.
#[derive(Clone, Copy, Default)]
pub struct Ordering {
    pub acquires: bool,
    pub releases: bool,
    pub sequential: bool,
}

/// What atomic instructions can do.
impl Value<'_> {
    /// Whether this instruction is an atomic access or a fence.
    pub fn is_atomic(self) -> bool {
        ffi!(LLVMIsAtomic(self.raw)) != 0
    }

    pub fn set_scope(self, scope: &str) {
        let context = ffi!(LLVMGetTypeContext(LLVMTypeOf(self.raw)));
        ffi!(LLVMSetAtomicSyncScopeID(self.raw, LLVMGetSyncScopeID(context, scope.as_ptr().cast(), scope.len())));
    }

    /// Makes an atomic access relaxed, and returns what it was.
    pub fn relax(self) -> Ordering {
        use LLVMAtomicOrdering::*;
        let was = if self.is_compare_exchange() {
            let was = ffi!([LLVMGetCmpXchgSuccessOrdering(self.raw), LLVMGetCmpXchgFailureOrdering(self.raw)]);
            ffi!(LLVMSetCmpXchgSuccessOrdering(self.raw, LLVMAtomicOrderingMonotonic));
            ffi!(LLVMSetCmpXchgFailureOrdering(self.raw, LLVMAtomicOrderingMonotonic));
            was
        } else {
            let was = ffi!(LLVMGetOrdering(self.raw));
            ffi!(LLVMSetOrdering(self.raw, LLVMAtomicOrderingMonotonic));
            [was; 2]
        };
        let sequential = was.contains(&LLVMAtomicOrderingSequentiallyConsistent);
        let both = sequential || was.contains(&LLVMAtomicOrderingAcquireRelease);
        Ordering {
            acquires: both || was.contains(&LLVMAtomicOrderingAcquire),
            releases: both || was.contains(&LLVMAtomicOrderingRelease),
            sequential,
        }
    }
}
