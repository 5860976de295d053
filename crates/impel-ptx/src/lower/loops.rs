//! Optimises costly closures on their own, while a panic is still a dead end and not yet a return.
//!
//! Only then does LLVM take a bounds check out of a loop, and only a loop without one is unrolled for any count of turns.

use super::{OPTIMISE, checks, panics};
use crate::{Result, llvm::Module};

const TIDY: &str = "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";
/// Unrolls the innermost loops that have few turns. The whole optimiser would first give them costlier checks.
const UNROLL: &str = "function(correlated-propagation,simplifycfg,instcombine<no-verify-fixpoint>,\
                      loop(loop-rotate),loop-unroll<O3;no-runtime;no-partial;no-peeling>)";
/// How many loops inside each other are unrolled so. One whose checks are merged may make the next short enough.
const DEPTH: usize = 3;

/// Leaves the function `root`, which has all the shuffles and barriers, as it is.
pub fn optimise(module: &Module, root: &str) -> Result<()> {
    let root = || module.function(root).expect("a kernel has its entry");
    // `inline_guards` adds it again.
    root().remove_attribute("alwaysinline");
    ["noinline", "optnone"].into_iter().for_each(|name| root().add_attribute(name));

    panics::keep_stores(module);
    // LLVM skips the last of these passes for a GPU, and without it cannot count the turns of a loop over `-3..=3`.
    module.run_for_any_target(
        "function(sroa,lower-expect,instcombine<no-verify-fixpoint>,loop-simplify,jump-threading)",
    )?;
    for _ in 0..DEPTH {
        module.run(&format!("{UNROLL},{TIDY}"))?;
        checks::merge(module);
    }
    module.run(OPTIMISE)?;
    checks::merge(module);

    ["noinline", "optnone"].into_iter().for_each(|name| root().remove_attribute(name));
    Ok(())
}
