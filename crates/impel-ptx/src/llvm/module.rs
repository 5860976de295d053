//! Contexts and modules: reading, linking, optimising and emitting.

use super::{Linkage, Value, c_string, copy_bytes, take_message};
use crate::Result;
use llvm_sys::{
    LLVMDiagnosticSeverity,
    bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2},
    bit_writer::LLVMWriteBitcodeToMemoryBuffer,
    core::*,
    debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMStripModuleDebugInfo, LLVMTemporaryMDNode},
    error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage},
    ir_reader::LLVMParseIRInContext,
    linker::LLVMLinkModules2,
    prelude::*,
    target::*,
    target_machine::*,
    transforms::pass_builder::*,
};
use std::{
    cell::RefCell,
    ffi::{CStr, c_void},
    ptr::{self, null_mut},
};

const TRIPLE: &CStr = c"nvptx64-nvidia-cuda";
const CHIP: &CStr = c"sm_75";
/// PTX 7.7, of CUDA 11.7, is the first that can point into a kernel's parameter without copying it.
const FEATURES: &CStr = c"+ptx77";

/// Registers the NVPTX back end. Call it before any thread makes a context.
pub fn initialise() {
    ffi!({
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeNVPTXTarget();
        LLVMInitializeNVPTXTargetMC();
        LLVMInitializeNVPTXAsmPrinter();
    })
}

/// One thread's LLVM.
pub struct Context {
    raw: LLVMContextRef,
    machine: LLVMTargetMachineRef,
    /// Boxed because LLVM holds its address.
    errors: Box<RefCell<String>>,
}

extern "C" fn record_error(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, and the address that `Context::new` gave it.
    unsafe {
        if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            *(*errors.cast::<RefCell<String>>()).borrow_mut() += &take_message(LLVMGetDiagInfoDescription(diagnostic));
        }
    }
}

impl Context {
    pub fn new() -> Self {
        let errors = Box::<RefCell<String>>::default();
        let raw = ffi!(LLVMContextCreate());
        ffi!(LLVMContextSetDiagnosticHandler(raw, Some(record_error), ptr::from_ref(&*errors).cast_mut().cast()));
        ffi!(LLVMContextSetDiscardValueNames(raw, 1));
        let target = ffi!(LLVMGetTargetFromName(c"nvptx64".as_ptr()));
        assert!(!target.is_null(), "`initialise` registers the target");
        let machine = ffi!(LLVMCreateTargetMachine(
            target,
            TRIPLE.as_ptr(),
            CHIP.as_ptr(),
            FEATURES.as_ptr(),
            LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
            LLVMRelocMode::LLVMRelocDefault,
            LLVMCodeModel::LLVMCodeModelDefault,
        ));
        Self { raw, machine, errors }
    }

    /// Fails if LLVM returned `status` for a failure, or has reported an error.
    fn check(&self, status: LLVMBool, action: &str) -> Result<()> {
        let errors = self.errors.take();
        if status == 0 && errors.is_empty() { Ok(()) } else { Err(format!("LLVM cannot {action}: {errors}")) }
    }

    /// Reads a module, whatever its target, as one for the GPU.
    pub fn read_bitcode(&self, bitcode: &[u8]) -> Result<Module<'_>> {
        let (buffer, mut raw) = (buffer(bitcode), null_mut());
        let status = ffi!(LLVMParseBitcodeInContext2(self.raw, buffer, &mut raw));
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        self.check(status, "read bitcode")?;
        Ok(self.retarget(raw))
    }

    pub fn read_text(&self, text: &str) -> Result<Module<'_>> {
        let (mut raw, mut message) = (null_mut(), null_mut());
        ffi!(LLVMContextSetDiscardValueNames(self.raw, 0));
        let status = ffi!(LLVMParseIRInContext(self.raw, buffer(text.as_bytes()), &mut raw, &mut message));
        ffi!(LLVMContextSetDiscardValueNames(self.raw, 1));
        if status != 0 {
            return Err(format!("LLVM cannot read impel's own code: {}", ffi!(take_message(message))));
        }
        Ok(self.retarget(raw))
    }

    fn retarget(&self, raw: LLVMModuleRef) -> Module<'_> {
        let layout = ffi!(LLVMCreateTargetDataLayout(self.machine));
        ffi!(LLVMSetTarget(raw, TRIPLE.as_ptr()));
        ffi!(LLVMSetModuleDataLayout(raw, layout));
        ffi!(LLVMDisposeTargetData(layout));
        Module { raw, context: self }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetMachine(self.machine));
        ffi!(LLVMContextDispose(self.raw));
    }
}

fn buffer(bytes: &[u8]) -> LLVMMemoryBufferRef {
    ffi!(LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr()))
}

fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    let bytes = ffi!(copy_bytes(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)));
    ffi!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}

/// Functions and globals, for the GPU.
pub struct Module<'c> {
    pub(super) raw: LLVMModuleRef,
    context: &'c Context,
}

impl<'c> Module<'c> {
    pub(super) fn raw_context(&self) -> LLVMContextRef {
        self.context.raw
    }

    /// An empty module, which can be linked into this one.
    pub fn sibling(&self) -> Result<Self> {
        self.context.read_text("")
    }

    pub fn functions(&self) -> Vec<Value<'_>> {
        Value::list(ffi!(LLVMGetFirstFunction(self.raw)), LLVMGetNextFunction)
    }

    pub fn globals(&self) -> Vec<Value<'_>> {
        Value::list(ffi!(LLVMGetFirstGlobal(self.raw)), LLVMGetNextGlobal)
    }

    pub fn aliases(&self) -> Vec<Value<'_>> {
        Value::list(ffi!(LLVMGetFirstGlobalAlias(self.raw)), LLVMGetNextGlobalAlias)
    }

    pub fn function(&self, name: &str) -> Option<Value<'_>> {
        Value::new(ffi!(LLVMGetNamedFunction(self.raw, c_string(name).as_ptr())))
    }

    /// The function with this name. If it is new, it takes values like `arguments` and returns one like `result`.
    pub fn declare(&self, name: &str, result: Option<Value>, arguments: &[Value]) -> Value<'_> {
        self.function(name).unwrap_or_else(|| {
            let mut types: Vec<_> = arguments.iter().map(|argument| ffi!(LLVMTypeOf(argument.raw))).collect();
            let result = ffi!(result.map_or(LLVMVoidTypeInContext(self.context.raw), |value| LLVMTypeOf(value.raw)));
            let signature = ffi!(LLVMFunctionType(result, types.as_mut_ptr(), types.len() as u32, 0));
            Value::known(ffi!(LLVMAddFunction(self.raw, c_string(name).as_ptr(), signature)))
        })
    }

    /// The calls of the function with this name.
    pub fn calls_of(&self, name: &str) -> Vec<Value<'_>> {
        self.function(name).map(Value::calls).unwrap_or_default()
    }

    pub fn integer(&self, bits: u32, value: u64) -> Value<'_> {
        Value::known(ffi!(LLVMConstInt(LLVMIntTypeInContext(self.context.raw, bits), value, 0)))
    }

    /// A constant pointer.
    pub fn address(&self, address: u64) -> Value<'_> {
        let pointer = ffi!(LLVMPointerTypeInContext(self.context.raw, 0));
        Value::known(ffi!(LLVMConstIntToPtr(self.integer(64, address).raw, pointer)))
    }

    /// Gives a property to the loop whose back edge is `branch`.
    pub fn set_loop_property(&self, branch: Value, property: &str) {
        let context = self.context.raw;
        let mut name = ffi!(LLVMMDStringInContext2(context, property.as_ptr().cast(), property.len()));
        // A loop's node starts with itself.
        let itself = ffi!(LLVMTemporaryMDNode(context, null_mut(), 0));
        let mut operands = [itself, ffi!(LLVMMDNodeInContext2(context, &mut name, 1))];
        let node = ffi!(LLVMMDNodeInContext2(context, operands.as_mut_ptr(), operands.len()));
        ffi!(LLVMMetadataReplaceAllUsesWith(itself, node));
        let kind = ffi!(LLVMGetMDKindIDInContext(context, c"llvm.loop".as_ptr(), 9));
        ffi!(LLVMSetMetadata(branch.raw, kind, LLVMMetadataAsValue(context, node)));
    }

    /// Drops the module's own assembly and the name of its source.
    pub fn clear_host_details(&self) {
        ffi!(LLVMSetModuleInlineAsm2(self.raw, c"".as_ptr(), 0));
        ffi!(LLVMSetSourceFileName(self.raw, c"".as_ptr(), 0));
    }

    pub fn link(&self, other: Module<'c>) -> Result<()> {
        let status = ffi!(LLVMLinkModules2(self.raw, other.raw));
        // The linker has freed it.
        std::mem::forget(other);
        self.context.check(status, "link")
    }

    /// Links those definitions of a library that this module needs. `prepare` sees it before any function is read.
    pub fn link_needed(&self, bitcode: &[u8], prepare: impl FnOnce(&Module)) -> Result<()> {
        let mut raw = null_mut();
        let status = ffi!(LLVMGetBitcodeModuleInContext2(self.context.raw, buffer(bitcode), &mut raw));
        self.context.check(status, "read a library")?;
        let library = self.context.retarget(raw);
        prepare(&library);
        for value in [library.functions(), library.globals(), library.aliases()].concat() {
            // A private name could stand for something else here.
            if !value.is_declaration() && !value.is_private() {
                value.set_linkage(Linkage::OnDemand);
            }
        }
        self.link(library)
    }

    pub fn strip_debug_information(&self) {
        ffi!(LLVMStripModuleDebugInfo(self.raw));
    }

    /// Links LLVM assembly.
    pub fn link_text(&self, text: &str) -> Result<()> {
        self.link(self.context.read_text(text)?)
    }

    /// Runs a pipeline, written as for `opt -passes`.
    pub fn run(&self, passes: &str) -> Result<()> {
        self.run_on(passes, self.context.machine)
    }

    /// The same, where the passes know nothing of the GPU.
    pub fn run_for_any_target(&self, passes: &str) -> Result<()> {
        self.run_on(passes, null_mut())
    }

    fn run_on(&self, passes: &str, machine: LLVMTargetMachineRef) -> Result<()> {
        let options = ffi!(LLVMCreatePassBuilderOptions());
        // A thread has no vector unit.
        ffi!(LLVMPassBuilderOptionsSetLoopVectorization(options, 0));
        ffi!(LLVMPassBuilderOptionsSetLoopInterleaving(options, 0));
        let error = ffi!(LLVMRunPasses(self.raw, c_string(passes).as_ptr(), machine, options));
        ffi!(LLVMDisposePassBuilderOptions(options));
        if !error.is_null() {
            let message = ffi!(LLVMGetErrorMessage(error));
            *self.context.errors.borrow_mut() += &ffi!(CStr::from_ptr(message)).to_string_lossy();
            ffi!(LLVMDisposeErrorMessage(message));
        }
        self.context.check(0, "optimise")
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        take_buffer(ffi!(LLVMWriteBitcodeToMemoryBuffer(self.raw)))
    }

    pub fn to_ptx(&self) -> Result<String> {
        let (machine, kind) = (self.context.machine, LLVMCodeGenFileType::LLVMAssemblyFile);
        let (mut message, mut buffer) = (null_mut(), null_mut());
        if ffi!(LLVMTargetMachineEmitToMemoryBuffer(machine, self.raw, kind, &mut message, &mut buffer)) != 0 {
            return Err(format!("LLVM cannot emit PTX: {}", ffi!(take_message(message))));
        }
        let ptx = take_buffer(buffer);
        self.context.check(0, "emit PTX")?;
        String::from_utf8(ptx).map_err(|error| format!("LLVM emitted PTX that is not text: {error}"))
    }
}

impl Clone for Module<'_> {
    fn clone(&self) -> Self {
        Self { raw: ffi!(LLVMCloneModule(self.raw)), context: self.context }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeModule(self.raw));
    }
}
