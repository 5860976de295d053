//! Gives each thread the variables that code inside a guard shares with the kernel round it.
//!
//! Until all is inlined, an access is a call that swaps the variable's value. Then it becomes a local of the entry, which
//! the optimiser keeps in registers, or drops if nothing reads it.

use crate::{
    Result,
    llvm::{Builder, Module},
};

const CONTROL: &str = "impel.swap_control";

/// Defines how a thread lends its status to closures that print, and returns whether there are any. For other kernels
/// it does nothing, so that the optimiser sees no trace of it.
pub fn define_lending(module: &Module) -> Result<bool> {
    // Both are `noinline` as the host's is, so that `strip_host` clears that from their calls.
    const NOTHING: &str = "define void @__impel_lend_status(ptr, ptr) noinline { ret void }";
    let prints = module.function("__impel_lent_control").is_some();
    module.link_text(if prints { include_str!("../ir/lend.ll") } else { NOTHING }).map(|()| prints)
}

/// Fails if code from a library prints in a kernel that lends nothing.
pub fn check_lending(module: &Module, lends: bool) -> Result<()> {
    if lends || module.calls_of(CONTROL).is_empty() {
        return Ok(());
    }
    Err("a closure that runs on the GPU cannot reach `impel::println!` through a plain function of another crate\n  \
         help: mark that function `#[inline]`"
        .into())
}

/// Turns the variables into locals, once the guards are inlined.
pub fn lower(module: &Module, entry: &str) {
    let entry = module.function(entry).expect("the entry is external");
    let start = entry.entry().expect("the entry has a body");
    let (no_position, null) = (module.integer(64, u64::MAX), module.address(0));
    for (swap, first_value) in [("impel.swap_position", no_position), (CONTROL, null), ("impel.swap_report", null)] {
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
