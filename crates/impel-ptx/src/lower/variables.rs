//! Gives each thread the variables that code inside a guard shares with the kernel round it.
//!
//! Until all is inlined, an access is a call that swaps the variable's value. Then it becomes a local of the entry, which
//! the optimiser keeps in registers, or drops if nothing reads it.

use crate::llvm::{Builder, Module};

pub fn lower(module: &Module, entry: &str) {
    let entry = module.function(entry).expect("the entry is external");
    let start = entry.entry().expect("the entry has a body");
    for (swap, first_value) in [("impel.swap_position", module.integer(64, u64::MAX))] {
        let mut calls = module.calls_of(swap);
        // A function that could not be inlined is an error, unless the optimiser drops it.
        calls.retain(|call| call.function() == entry);
        if calls.is_empty() {
            continue;
        }
        let local = Builder::before(module, start.instructions()[0]).local(first_value);
        for call in calls {
            call.replace_with(Builder::before(module, call).swap(local, call.operand(0)));
            call.erase();
        }
    }
}
