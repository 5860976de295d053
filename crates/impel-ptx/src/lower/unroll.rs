//! Has LLVM unroll the loops of `unroll!` in full.

use crate::llvm::Module;

/// Turns each call of the marker, which comes just before a back edge, into a property of that loop.
pub fn mark_loops(module: &Module) {
    let mut calls = module.calls_of("__impel_unroll");
    while let Some(call) = calls.pop() {
        if call.function().block_count() == 1 {
            // No loop fits in here: this function only forwards to the marker.
            calls.extend(call.function().calls());
        } else {
            module.set_loop_property(call.terminator(), "llvm.loop.unroll.full");
        }
        call.erase();
    }
}
