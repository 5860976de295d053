//! Which arithmetic NVPTX lacks or gets wrong, and what stands in for it.

use crate::llvm::{Number, Value};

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

/// The function that must stand in for an instruction.
pub fn replacement(instruction: Value) -> Option<String> {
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
