//! Turns a panic into a return from the innermost guard.
//!
//! Every way to panic first becomes a call of one function. Each guard's body gets a wrapper, into which all that it
//! calls is inlined. There, a panic is replaced with a return of its site.

use crate::{
    Result,
    llvm::{Builder, Linkage, Module, Value},
    names::demangle,
    sites::{ADDRESS_SHIFT, Sites},
};
use std::collections::HashSet;

pub const PANIC: &str = "impel.panic";
const GUARD: &str = "impel.guard";

/// The size of a `Location`, which a panic routine takes as its last argument.
const LOCATION_BYTES: u64 = 24;

/// The checks that rustc adds to unsafe code in dev builds. They would cost registers in every kernel.
const UNDEFINED_BEHAVIOUR: &[&str] = &[
    "core::panicking::panic_misaligned_pointer_dereference",
    "core::panicking::panic_null_pointer_dereference",
    "core::panicking::panic_invalid_enum_construction",
];

/// Replaces each call of a routine that never returns. The code that formats its message is then dead.
pub fn unify(module: &Module, sites: &mut Sites) -> Result<()> {
    // It is not `nounwind`, so that LLVM keeps the stores that come before it.
    let panic = module.declare(PANIC, None, &[module.address(0)]);
    panic.add_attribute("noreturn");
    panic.add_attribute("cold");
    for routine in module.functions().into_iter().filter(|&f| f != panic && f.has_attribute("noreturn")) {
        let name = demangle(&routine.name());
        // `panic!` of the editions before 2021 is generic, and hides its location in a closure.
        if !routine.is_declaration() && !name.starts_with("std::panicking::begin_panic") {
            continue;
        }
        for call in routine.calls() {
            if !UNDEFINED_BEHAVIOUR.contains(&name.as_str()) {
                let location = location(call).unwrap_or_else(|| {
                    sites.add(module, format!("`{}` called `{name}`", demangle(&call.function().name())))
                });
                Builder::before(module, call).call(panic, &[location]);
            }
            call.erase();
        }
    }
    module.run("globaldce")
}

/// Comes before each run of the optimiser while panics are calls. Where one cannot unwind, as under `panic = "abort"`, LLVM
/// would drop the stores that only the panic leaves visible, and could leave half of a value behind.
pub fn keep_stores(module: &Module) {
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        function.remove_attribute("nounwind");
        let calls = function.instructions().into_iter().filter(|instruction| instruction.is_call());
        calls
            .filter(|call| !call.callee().name().starts_with("llvm."))
            .for_each(|call| call.remove_call_attribute("nounwind"));
    }
}

fn location(call: Value) -> Option<Value> {
    let arguments = call.arguments();
    let last = *arguments.last()?;
    (call.dereferenceable_bytes(arguments.len() as u32 - 1) == Some(LOCATION_BYTES)).then_some(last)
}

/// Replaces `guard(body, data)` with a call of a new function, which runs the body and returns 0.
pub fn wrap_guards(module: &Module) -> Result<()> {
    for call in module.calls_of("__impel_guard") {
        let (body, data) = (call.operand(0), call.operand(1));
        if !body.is_function() {
            return Err("a guard's body is not a constant, which is a bug in impel".into());
        }
        let (builder, wrapper, parameter) = Builder::function(module, GUARD);
        builder.call(body, &[parameter]);
        builder.ret(module.integer(32, 0));
        // Or LLVM would learn that it always returns 0.
        wrapper.set_linkage(Linkage::Opaque);
        call.replace_with(Builder::before(module, call).call(wrapper, &[data]));
        call.erase();
    }
    Ok(())
}

pub fn is_wrapper(function: Value) -> bool {
    function.name().starts_with(GUARD)
}

/// Makes each panic in a wrapper return its site. Call it once all else has been inlined into the wrappers.
pub fn return_from_guards(module: &Module, sites: &mut Sites) {
    for call in module.calls_of(PANIC).into_iter().filter(|call| is_wrapper(call.function())) {
        let mut location = call.operand(0);
        if !is_site(location, &mut HashSet::new()) {
            location = sites.add(module, "a function that never returns was called".into());
        }
        let builder = Builder::before(module, call);
        builder.ret(builder.shifted_address(location, ADDRESS_SHIFT));
        // LLVM has left only `unreachable` after the call.
        call.terminator().erase();
        call.erase();
    }
}

fn is_site<'m>(location: Value<'m>, seen: &mut HashSet<Value<'m>>) -> bool {
    if location.is_phi() || location.is_select() {
        let choices = &location.operands()[usize::from(location.is_select())..];
        return !seen.insert(location) || choices.iter().all(|&choice| is_site(choice, seen));
    }
    location.is_constant_expression() && location.operand(0).integer().is_some()
}
