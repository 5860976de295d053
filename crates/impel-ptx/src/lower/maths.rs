//! Replaces the arithmetic that NVPTX lacks or gets wrong, with NVIDIA's libdevice or with `maths.ll`.

use super::INLINE;
use crate::{
    Result, failed,
    llvm::{Builder, Linkage, Module, Value},
    maths::{libdevice_name, replacement},
    toolkit::find_libdevice,
};
use std::{fs, path::Path};

/// Tells LLVM that C's functions only compute, so that it drops those whose results go unused.
pub fn declare_pure(module: &Module) {
    for function in module.functions().into_iter().filter(|function| function.is_declaration()) {
        if libdevice_name(&function.name()).is_some() {
            // With no value, `memory` means none.
            ["memory", "nounwind", "willreturn"].into_iter().for_each(|name| function.add_attribute(name));
        }
    }
}

/// Does nothing to a kernel that needs none of this. Returns whether it took code from libdevice.
pub fn lower(module: &Module, entry: &str) -> Result<bool> {
    let replacements = || {
        let instructions = module.function(entry).map(Value::instructions).unwrap_or_default();
        instructions.into_iter().filter_map(|instruction| Some((instruction, replacement(instruction)?)))
    };
    if replacements().any(|(instruction, _)| instruction.is_vector()) {
        module.run("function(scalarizer)")?;
    }
    let (mut replaced, mut needs_libdevice) = (false, false);
    for (instruction, name) in replacements() {
        needs_libdevice |= name.starts_with("__nv_");
        let arguments = if instruction.is_call() { instruction.arguments() } else { instruction.operands() };
        let function = module.declare(&name, Some(instruction), &arguments);
        instruction.replace_with(Builder::before(module, instruction).call(function, &arguments));
        instruction.erase();
        replaced = true;
    }
    if !replaced {
        return Ok(false);
    }
    module.link_text(include_str!("../ir/maths.ll"))?;
    if needs_libdevice {
        link_libdevice(module, &find_libdevice().ok_or("libdevice has disappeared")?)?;
    }
    for value in module.functions().into_iter().chain(module.globals()) {
        if !value.is_declaration() && value.name() != entry {
            value.set_linkage(Linkage::Internal);
        }
    }
    module.run(INLINE)?;
    Ok(needs_libdevice)
}

fn link_libdevice(module: &Module, path: &Path) -> Result<()> {
    module.link_needed(&fs::read(path).map_err(failed("read", path))?, |_| {})?;
    for question in module.calls_of("__nvvm_reflect") {
        let answer = match question.operand(0).constant_base().constant_bytes().as_deref() {
            Some(b"__CUDA_ARCH\0") => 750,
            Some(b"__CUDA_PREC_SQRT\0" | b"__CUDA_PREC_DIV\0") => 1,
            // Above all, subnormal numbers are not flushed to zero.
            _ => 0,
        };
        question.replace_with(module.integer(32, answer));
        question.erase();
    }
    Ok(())
}
