//! Has LLVM unroll the loops of `unroll!` in full, and has nobody unroll those that must stay rolled.

use crate::llvm::Module;

const MARKERS: [(&str, &str); 2] =
    [("__impel_unroll", "llvm.loop.unroll.full"), ("__impel_keep_rolled", "llvm.loop.unroll.disable")];

/// Turns each call of a marker, which comes just before a back edge, into a property of that loop.
pub fn mark_loops(module: &Module) {
    for (marker, property) in MARKERS {
        let mut calls = module.calls_of(marker);
        while let Some(call) = calls.pop() {
            if call.function().block_count() == 1 {
                // No loop fits in here: this function only forwards to the marker.
                calls.extend(call.function().calls());
            } else {
                module.set_loop_property(call.terminator(), property);
            }
            call.erase();
        }
    }
}
