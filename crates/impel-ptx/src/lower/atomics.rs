//! Gives Rust's atomics their scope and their ordering on a GPU.

use crate::{
    Result, check,
    llvm::{Builder, Module, Value},
};

const GENERIC: u32 = 0;
const SHARED: u32 = 3;

fn address(atomic: Value) -> Value {
    atomic.operand(u32::from(atomic.is_store()))
}

/// Makes an atomic access a plain one wherever it meets a local. PTX has none for those, and no other thread sees them.
///
/// Each becomes a call, to be inlined later: LLVM's C API cannot split a block, nor its pass spare some atomics.
pub fn spare_locals(module: &Module, entry: &str) -> Result<()> {
    let instructions = module.function(entry).map(Value::instructions).unwrap_or_default();
    let atomics: Vec<_> = instructions.iter().copied().filter(|instruction| instruction.is_atomic()).collect();
    if atomics.is_empty() || !instructions.iter().any(|instruction| instruction.is_local()) {
        return Ok(());
    }
    let (local_accesses, plain_module) = (check::local_accesses(&instructions), module.sibling()?);
    for (index, atomic) in atomics.into_iter().enumerate() {
        let Some(&is_always_local) = local_accesses.get(&atomic) else { continue };
        if !is_always_local && address(atomic).address_space() != Some(GENERIC) {
            continue;
        }
        let (name, operands) = (format!("impel.plain.{index}"), atomic.operands());
        let plain = plain_module.declare(&name, Some(atomic), &operands);
        let body = Builder::block(&plain_module, plain);
        body.ret(body.repeat(atomic, &plain.parameters()));

        let plain = module.declare(&name, Some(atomic), &operands);
        let callee = if is_always_local { plain } else { choose_by_address(module, atomic, plain) };
        atomic.replace_with(Builder::before(module, atomic).call(callee, &operands));
        atomic.erase();
    }
    plain_module.run("function(lower-atomic)")?;
    module.link(plain_module)
}

/// Defines a function that calls `plain` for a local address, and does as `atomic` for any other.
fn choose_by_address<'m>(module: &'m Module, atomic: Value, plain: Value) -> Value<'m> {
    let function = module.declare(&format!("{}.if_local", plain.name()), Some(atomic), &atomic.operands());
    let parameters = function.parameters();
    let address = [parameters[usize::from(atomic.is_store())]];
    let is_local = module.declare("llvm.nvvm.isspacep.local", Some(module.integer(1, 0)), &address);
    let [test, local, other] = [(); 3].map(|()| Builder::block(module, function));
    test.branch(test.call(is_local, &address), &local, &other);
    local.ret(local.call(plain, &parameters));
    other.ret(other.repeat(atomic, &parameters));
    function
}

/// Makes each atomic access relaxed, between fences: NVPTX drops the ordering of a read-modify-write.
///
/// Only one GPU touches a buffer during a launch, and only one block its shared memory, so no wider scope is needed.
pub fn lower(module: &Module) {
    let instructions = module.functions().into_iter().flat_map(|function| function.instructions());
    for atomic in instructions.filter(|instruction| instruction.is_atomic()) {
        if atomic.is_fence() {
            atomic.set_scope("device");
            continue;
        }
        let scope = if address(atomic).address_space() == Some(SHARED) { "block" } else { "device" };
        atomic.set_scope(scope);
        let ordering = atomic.relax();
        if ordering.releases {
            Builder::before(module, atomic).fence(ordering.sequential).set_scope(scope);
        }
        if let Some(next) = atomic.next().filter(|_| ordering.acquires && !atomic.is_store()) {
            Builder::before(module, next).fence(false).set_scope(scope);
        }
    }
}
