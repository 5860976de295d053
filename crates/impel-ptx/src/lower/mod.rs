//! Turns one kernel's host bitcode into PTX.

mod adopt;
mod atomics;
mod bounds;
mod checks;
mod costs;
mod entry;
mod half;
mod locals;
mod loops;
mod maths;
mod panics;
mod probes;
mod selects;
mod sums;
mod unroll;
mod variables;

use crate::{
    Image, Result,
    check::{self, Captures, Faults, Premises},
    harden,
    libraries::{Libraries, Member},
    llvm::{Context, Linkage, Module, Value},
    sites::Sites,
    size,
    split::{self, Kernel},
};

/// Inlines from the leaves up, and tidies each function before its callers copy it.
const INLINE: &str = "cgscc(devirt<4>(inline<only-mandatory>,\
                      function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg))),globaldce";
const OPTIMISE: &str = "default<O3>";

/// How often a library's code may lead to more library code. Recursion between libraries would never end.
const MAX_LINKS: usize = 32;

/// The first line of a kernel whose lanes take one costly item at a time. The host looks for it.
const SPREADS: &str = "// spreads\n";

/// A kernel's PTX.
pub struct Compiled {
    /// Its sites are only those that follow the kernel's own.
    pub image: Image,
    /// Whether it holds code of another crate that may change while the kernel's bitcode does not.
    pub uses_dependency: bool,
}

pub fn compile(kernel: &Kernel, libraries: &Libraries, captures: &Captures) -> Result<Compiled> {
    lower(&Context::new().read_bitcode(&kernel.bitcode)?, kernel, libraries, captures, false)
}

/// Reads what only debug information tells about a kernel: its captures, and its error with places in the source.
pub fn explain(kernel: &Kernel, libraries: &Libraries) -> Result<(Captures, Option<String>)> {
    let context = Context::new();
    let module = context.read_bitcode(&kernel.bitcode)?;
    let captures = Captures::of(module.function(&kernel.symbol).expect("a kernel has its entry"));
    let error = lower(&module, kernel, libraries, &captures, true).err();
    Ok((captures, error))
}

/// If the kernel has `debug_information`, it is only checked, and its PTX is left empty.
fn lower(
    module: &Module,
    kernel: &Kernel,
    libraries: &Libraries,
    captures: &Captures,
    debug_information: bool,
) -> Result<Compiled> {
    let premises = Premises { captures, casts_numbers: check::casts_numbers(module) };
    let mut sites = Sites::after(kernel.sites.len());

    let mut uses_dependency = costs::answer(module, libraries)? | sums::answer(module, libraries)?;
    let lends = variables::define_lending(module)?;
    uses_dependency |= gather(module, &kernel.symbol, libraries, &mut sites, debug_information)?;
    variables::check_lending(module, lends)?;
    let spreads = costs::take_spread(module);
    settle_calls(module, &kernel.symbol)?;
    // It would lose the places that an error is to name.
    if spreads && !debug_information {
        loops::optimise(module, &kernel.symbol)?;
    }
    panics::return_from_guards(module, &mut sites);

    let entry = entry::Entry::take_marker(module, &kernel.symbol)?;
    module.link_text(&entry.definition(spreads))?;
    inline_guards(module, &entry.name)?;
    variables::lower(module, &entry.name);
    let earlier = if debug_information { check::faults(module, &entry.name, &premises) } else { Faults::default() };
    optimise(module)?;
    check::faults(module, &entry.name, &premises).report(&earlier, entry.closure.as_deref())?;

    let can_fail = !module.calls_of("impel.may_fail").is_empty();
    let uses_libdevice = maths::lower(module, &entry.name)?;
    let ptx = if debug_information {
        String::new()
    } else {
        atomics::spare_locals(module, &entry.name)?;
        [if spreads { SPREADS } else { "" }, &emit(module, &entry.name)?].concat()
    };
    let entry::Entry { id, name, closure, .. } = entry;
    let image = Image {
        id,
        name,
        ptx,
        can_fail,
        panic_sites: sites.into_list(),
        closure,
        uses_libdevice,
        machine_code: Vec::new(),
    };
    size::check_local_memory(&image)?;
    Ok(Compiled { image, uses_dependency })
}

/// Inlines all that `root` reaches, with what it needs of libraries. Returns whether any of them is not `core`.
fn gather(
    module: &Module,
    root: &str,
    libraries: &Libraries,
    sites: &mut Sites,
    debug_information: bool,
) -> Result<bool> {
    let mut uses_dependency = false;
    flatten(module, root, sites)?;
    for _ in 0..MAX_LINKS {
        let members = needed_members(module, libraries);
        if members.is_empty() {
            break;
        }
        for member in members {
            module.link_needed(&member.bitcode, split::cut_off_host)?;
            uses_dependency |= !member.is_core;
        }
        if !debug_information {
            module.strip_debug_information();
        }
        sites.number_locations(module);
        flatten(module, root, sites)?;
    }
    adopt::remove_black_boxes(module);
    Ok(uses_dependency)
}

/// The functions with bodies, other than `root`.
fn helpers<'m>(module: &'m Module, root: &str) -> impl Iterator<Item = Value<'m>> {
    module.functions().into_iter().filter(move |function| !function.is_declaration() && function.name() != root)
}

fn mark_inlined(function: Value) {
    function.set_linkage(Linkage::Internal);
    if !function.has_attribute("noinline") {
        function.add_attribute("alwaysinline");
    }
}

/// Inlines host code into `root` and into the wrappers of its guards.
fn flatten(module: &Module, root: &str, sites: &mut Sites) -> Result<()> {
    adopt::strip_host(module)?;
    half::replace(module)?;
    maths::declare_pure(module);
    unroll::mark_loops(module);
    panics::unify(module, sites)?;
    module.link_text(include_str!("../ir/early.ll"))?;
    helpers(module, root).filter(|&function| !panics::is_wrapper(function)).for_each(mark_inlined);
    panics::wrap_guards(module)?;
    locals::undefine_at_birth(module);
    module.run(INLINE)
}

/// The parts of other crates that define what the module still lacks.
fn needed_members(module: &Module, libraries: &Libraries) -> Vec<Member> {
    let missing = module.functions().into_iter().chain(module.globals()).filter(|value| value.is_declaration());
    let mut symbols: Vec<_> = missing.map(|value| value.name()).collect();
    symbols.retain(|symbol| check::is_worth_linking(symbol));
    libraries.members(&symbols)
}

/// Gives recursion and calls through pointers their last chance to be inlined: afterwards their panics would trap.
fn settle_calls(module: &Module, root: &str) -> Result<()> {
    let remaining = || helpers(module, root).filter(|&function| !panics::is_wrapper(function));
    if remaining().next().is_some() {
        panics::keep_stores(module);
        module.run(OPTIMISE)?;
        module.run(INLINE)?;
    }
    for function in remaining() {
        function.remove_attribute("alwaysinline");
        function.add_attribute("noinline");
    }
    Ok(())
}

fn inline_guards(module: &Module, entry: &str) -> Result<()> {
    helpers(module, entry).for_each(mark_inlined);
    module
        .globals()
        .into_iter()
        .filter(|global| !global.is_declaration())
        .for_each(|global| global.set_linkage(Linkage::Internal));
    module.run(INLINE)
}

fn optimise(module: &Module) -> Result<()> {
    module.run("function(sccp,simplifycfg)")?;
    locals::unroll_and_split(module)?;
    fold_votes(module);
    module.run(OPTIMISE)?;
    if fold_votes(module) {
        module.run(OPTIMISE)?;
    }
    Ok(())
}

/// Removes the kernel's `any_failed` votes if no lane ever votes yes, and says whether it did.
///
/// It is all or none: rustc may have copied one vote into two branches, and lanes in the other copy would wait for ever.
fn fold_votes(module: &Module) -> bool {
    let votes = module.calls_of("impel.any_failed");
    let idle = !votes.is_empty() && votes.iter().all(|vote| vote.operand(0).integer() == Some(0));
    for vote in votes.into_iter().filter(|_| idle) {
        vote.replace_with(vote.operand(0));
        vote.erase();
    }
    idle
}

fn emit(module: &Module, entry: &str) -> Result<String> {
    selects::keep_signed_zeros(module);
    module.link_text(include_str!("../ir/late.ll"))?;
    helpers(module, entry).for_each(mark_inlined);
    // Constants move to device memory first. Or LLVM would read one as local or shared where a pointer may be either.
    module.run("always-inline,globaldce,generic-to-nvvm,function(infer-address-spaces,simplifycfg,dce)")?;
    atomics::lower(module);
    for (index, constant) in module.globals().into_iter().filter(|global| !global.is_declaration()).enumerate() {
        constant.set_name(&format!("constant_{index}"));
    }
    let ptx = module.to_ptx()?;
    match ptx.split_once(".extern .func").and_then(|(_, rest)| rest.split_once('\n')) {
        Some((function, _)) => Err(format!("LLVM compiled `{entry}` to a call that no GPU can make:{function}")),
        None => Ok(harden::rewrite(&ptx)),
    }
}
