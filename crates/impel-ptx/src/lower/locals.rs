//! Moves locals into registers without leaving them live round loops.

use crate::{
    Result,
    llvm::{Builder, Module},
};

/// Unrolls the loops of `unroll!`, and then splits the arrays that they index.
pub fn unroll_and_split(module: &Module) -> Result<()> {
    module.run("function(loop(loop-rotate,loop-unroll-full),early-cse,simplifycfg)")?;
    undefine_at_birth(module);
    module.run("function(sroa,sccp,simplifycfg)")
}

/// Makes each local undefined wherever its lifetime starts.
///
/// LLVM does not do so itself. A slot that only some turns of a loop fill would keep its value from one turn to the
/// next, which takes a register for the whole loop and a select for each write.
pub fn undefine_at_birth(module: &Module) {
    for start in module.calls_of("llvm.lifetime.start.p0") {
        if let (Some(&local), Some(next)) = (start.arguments().last(), start.next())
            && local.is_local()
        {
            Builder::before(module, next).copy_from_fresh_twin(local);
        }
    }
}
