//! Gives Rust's atomics their scope and their ordering on a GPU.

use crate::llvm::{Builder, Module};

const SHARED: u32 = 3;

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
        let address = atomic.operand(u32::from(atomic.is_store()));
        atomic.set_scope(if address.address_space() == Some(SHARED) { "block" } else { "device" });
        let ordering = atomic.relax();
        if ordering.releases {
            Builder::before(module, atomic).fence(ordering.sequential).set_scope("device");
        }
        if let Some(next) = atomic.next().filter(|_| ordering.acquires && !atomic.is_store()) {
            Builder::before(module, next).fence(false).set_scope("device");
        }
    }
}
