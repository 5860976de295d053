//! Replaces the arithmetic that NVPTX lacks or gets wrong, with NVIDIA's libdevice or with `maths.ll`.

use super::INLINE;
use crate::{
    Result, failed,
    llvm::{Builder, Linkage, Module, Number, Value},
};
use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// The functions of C that Rust's floats call, by their names for `f64`. LLVM has intrinsics of the same names.
const LIBDEVICE: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp10",
    "exp2", "expm1", "fdim", "fmod", "hypot", "ldexp", "log", "log10", "log1p", "log2", "pow", "sin", "sinh", "tan",
    "tanh", "tgamma",
];

/// What libdevice calls a function of C or an intrinsic of LLVM.
pub fn libdevice_name(symbol: &str) -> Option<String> {
    if let Some(intrinsic) = symbol.strip_prefix("llvm.") {
        let (name, types) = intrinsic.split_once('.')?;
        let suffix = if types.contains("f32") { "f" } else { "" };
        return LIBDEVICE.contains(&name).then(|| format!("__nv_{name}{suffix}"));
    }
    let is_known =
        LIBDEVICE.contains(&symbol) || symbol.strip_suffix('f').is_some_and(|name| LIBDEVICE.contains(&name));
    is_known.then(|| format!("__nv_{symbol}"))
}

/// Tells LLVM that C's functions only compute, so that it drops those whose results go unused.
pub fn declare_pure(module: &Module) {
    for function in module.functions().into_iter().filter(|function| function.is_declaration()) {
        if libdevice_name(&function.name()).is_some() {
            // With no value, `memory` means none.
            ["memory", "nounwind", "willreturn"].into_iter().for_each(|name| function.add_attribute(name));
        }
    }
}

/// The function that must stand in for an instruction.
fn replacement(instruction: Value) -> Option<String> {
    let float = |value: Value| match value.number() {
        Number::F32 => Some("f32"),
        Number::F64 => Some("f64"),
        _ => None,
    };
    let wide = |value: Value| (value.number() == Number::I128).then_some(());
    if instruction.is_call() {
        let symbol = instruction.callee().name();
        return match symbol.strip_prefix("llvm.").and_then(|name| name.split_once('.')) {
            // LLVM turns a constant power into multiplications.
            Some(("powi", _)) if instruction.operand(1).integer().is_some() => None,
            Some(("powi", _)) => Some(format!("impel.powi.{}", float(instruction)?)),
            Some((cast @ ("fptoui" | "fptosi"), _)) => {
                wide(instruction)?;
                Some(format!("impel.{cast}.{}", float(instruction.operand(0))?))
            }
            _ => libdevice_name(&symbol),
        };
    }
    match instruction.float_operation()? {
        // NVPTX computes `x - trunc(x / y) * y`, which is not exact.
        "frem" => libdevice_name(&format!("llvm.fmod.{}", float(instruction)?)),
        cast @ ("uitofp" | "sitofp") => {
            wide(instruction.operand(0)).and(float(instruction)).map(|to| format!("impel.{cast}.{to}"))
        }
        cast => wide(instruction).and(float(instruction.operand(0))).map(|from| format!("impel.{cast}.{from}")),
    }
}

/// The function of C that this instruction needs libdevice for.
pub fn from_libdevice(instruction: Value) -> Option<String> {
    replacement(instruction)?.strip_prefix("__nv_").map(String::from)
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

/// `kernels!()` names the same variables, so that cargo watches them.
pub fn find_libdevice() -> Option<PathBuf> {
    let variables = ["CUDA_LIBRARY_PATH", "CUDA_PATH", "CUDA_ROOT"].into_iter().filter_map(env::var_os);
    let named = variables.flat_map(|paths| env::split_paths(&paths).collect::<Vec<_>>());
    let roots = named.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.map(|root| root.join("nvvm/libdevice/libdevice.10.bc")).find(|path| path.exists())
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
