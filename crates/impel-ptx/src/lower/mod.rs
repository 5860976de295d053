//! Turns one kernel's host bitcode into PTX.

mod adopt;
mod atomics;
mod entry;
mod panics;
mod unroll;

use crate::{
    Image, Result,
    llvm::{Context, Linkage, Module},
    names,
    sites::Sites,
    split::Kernel,
};

/// Inlines from the leaves up, and tidies each function before its callers copy it.
const INLINE: &str = "cgscc(devirt<4>(inline<only-mandatory>,\
                      function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg))),globaldce";
const OPTIMISE: &str = "default<O3>";

/// The image's sites are only those that follow the kernel's own.
pub fn compile(kernel: &Kernel) -> Result<Image> {
    let context = Context::new();
    let module = context.read_bitcode(&kernel.bitcode)?;
    let mut sites = Sites::after(kernel.sites.len());

    adopt::strip_host(&module)?;
    unroll::mark_loops(&module);
    panics::unify(&module, &mut sites)?;
    link_inlined(&module, include_str!("../ir/early.ll"), &kernel.symbol)?;
    panics::wrap_guards(&module)?;
    module.run(INLINE)?;
    panics::return_from_guards(&module, &mut sites);

    let entry = entry::Entry::take_marker(&module, &kernel.symbol)?;
    link_inlined(&module, &entry.definition(), &entry.name)?;
    module.run(INLINE)?;
    module.run("function(sccp,simplifycfg)")?;
    fold_votes(&module);
    module.run(OPTIMISE)?;
    while fold_votes(&module) {
        module.run(OPTIMISE)?;
    }

    let can_fail = !module.calls_of("impel.may_fail").is_empty();
    link_inlined(&module, include_str!("../ir/late.ll"), &entry.name)?;
    module.run("always-inline,globaldce,function(infer-address-spaces,simplifycfg,dce)")?;
    check(&module)?;
    atomics::lower(&module);
    for (index, constant) in module.globals().into_iter().filter(|global| !global.is_declaration()).enumerate() {
        constant.set_name(&format!("constant_{index}"));
    }
    Ok(Image { id: entry.id, name: entry.name, ptx: module.to_ptx()?, can_fail, panic_sites: sites.into_list() })
}

/// Links LLVM assembly, and has everything inlined into `root`.
fn link_inlined(module: &Module, text: &str, root: &str) -> Result<()> {
    module.link_text(text)?;
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        if function.name() != root {
            function.set_linkage(Linkage::Internal);
            function.add_attribute("alwaysinline");
        }
    }
    Ok(())
}

/// Replaces each `any` of a constant, and says whether there was one.
///
/// Inside the optimiser this could split a vote into a path that skips it and a path that waits for all lanes.
fn fold_votes(module: &Module) -> bool {
    let mut folded = false;
    for vote in module.calls_of("impel.any") {
        if vote.operand(0).integer().is_some() {
            vote.replace_with(vote.operand(0));
            vote.erase();
            folded = true;
        }
    }
    folded
}

fn check(module: &Module) -> Result<()> {
    let missing = module.functions().into_iter().chain(module.globals()).filter(|value| value.is_declaration());
    let mut names = missing.map(|value| value.name());
    match names.find(|name| !name.starts_with("llvm.") && name != "impel_shared") {
        Some(name) => Err(format!("GPU code uses `{}`, whose definition is not available", names::demangle(&name))),
        None => Ok(()),
    }
}
