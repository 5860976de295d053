//! Removes what ties code to the host.

use crate::{Result, check::CATCH_UNWIND, llvm::Module};

const HOST_ATTRIBUTES: &[&str] = &[
    "cold",
    "frame-pointer",
    "minsize",
    "nonlazybind",
    "noredzone",
    "optnone",
    "optsize",
    "probe-stack",
    "target-cpu",
    "target-features",
    "tune-cpu",
    "uwtable",
];

/// Drops unwinding and the host's attributes, and clears the way for inlining.
pub fn strip_host(module: &Module) -> Result<()> {
    for function in module.functions().into_iter().filter(|function| !function.name().starts_with("llvm.")) {
        HOST_ATTRIBUTES.iter().for_each(|name| function.remove_attribute(name));
        if function.has_attribute("noinline") {
            function.remove_attribute("noinline");
            function.calls().into_iter().for_each(|call| call.remove_call_attribute("noinline"));
        }
        if !function.is_declaration() || function.name().starts_with("__impel_") {
            // Without it, LLVM may move or copy a barrier or a shuffle across a branch.
            function.add_attribute("convergent");
        }
    }
    // Without unwinding it would catch nothing. A function with no body makes it an error instead.
    if let Some(&call) = module.calls_of("__rust_try").first() {
        call.callee().replace_with(module.declare(CATCH_UNWIND, Some(call), &call.arguments()));
    }
    module.run("function(lower-invoke,simplifycfg)")?;
    module.functions().into_iter().for_each(|function| function.remove_personality());
    Ok(())
}

/// `black_box` is empty assembly that takes an address. It promises nothing, and would force its value into memory.
pub fn remove_black_boxes(module: &Module) {
    for instruction in module.functions().into_iter().flat_map(|function| function.instructions()) {
        if instruction.is_call() && instruction.calls_empty_assembly() && instruction.users().is_empty() {
            instruction.erase();
        }
    }
}
