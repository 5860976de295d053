//! Finds what is left in an optimised kernel that cannot run on a GPU.

mod captures;
mod cycles;
mod flow;
mod pointers;
mod report;

pub use captures::Captures;
pub use pointers::{Premises, casts_numbers, local_accesses};
use report::Fault;

use crate::{
    Result,
    llvm::{Frame, Module, Value},
    maths,
    names::demangle,
};
use std::collections::{HashSet, VecDeque};

/// Stands for the routine behind `catch_unwind`.
pub const CATCH_UNWIND: &str = "catch_unwind";

/// The functions through which a global allocator may reach C.
const ALLOCATORS: &[&str] = &["malloc", "calloc", "realloc", "free", "posix_memalign"];

/// What a kernel cannot do, each with the functions around it.
#[derive(Default)]
pub struct Faults(Vec<(Fault, Vec<Frame>)>);

impl Faults {
    /// Fails with the most telling fault. `closure` is the kernel's first.
    ///
    /// The optimiser loses the places of instructions that it moves, so the same fault may have one only `earlier`.
    pub fn report(&self, earlier: &Self, closure: Option<&str>) -> Result<()> {
        let is_placed = |frames: &[Frame]| frames.iter().any(report::is_users);
        let Some((fault, _)) = self.0.iter().min_by_key(|(fault, _)| fault.rank()) else { return Ok(()) };
        let placed = self.0.iter().chain(&earlier.0).find(|(other, frames)| other == fault && is_placed(frames));
        Err(fault.report(placed.map_or(&[], |(_, frames)| frames), closure))
    }
}

/// The faults of the kernel whose entry has this name.
pub fn faults(module: &Module, entry: &str, premises: &Premises) -> Faults {
    let entry = module.function(entry).expect("the entry is external");
    let instructions = entry.instructions();
    let mut faults = Vec::new();
    for &call in instructions.iter().filter(|instruction| instruction.is_call()) {
        faults.extend(call_fault(call).map(|fault| (fault, Some(call))));
    }
    for global in module.globals().into_iter().filter(|global| global.is_declaration()) {
        faults.extend(global_fault(global).map(|fault| (fault, instruction_using(global))));
    }
    for function in module.functions().into_iter().filter(|&function| function != entry) {
        if function.calls().is_empty() && !function.users().is_empty() {
            faults.push((Fault::FunctionPointer, instruction_using(function)));
        }
    }
    faults.extend(cycles::find(module).map(|(names, constant)| (Fault::Cycle(names), instruction_using(constant))));
    faults.extend(pointers::faults(&instructions, premises).into_iter().map(|(fault, access)| (fault, Some(access))));
    if crate::toolkit::find_libdevice().is_none() {
        let needs = |&instruction| Some((Fault::NoLibdevice(maths::from_libdevice(instruction)?), Some(instruction)));
        faults.extend(instructions.iter().filter_map(needs));
    }
    Faults(faults.into_iter().map(|(fault, at)| (fault, at.map(Value::frames).unwrap_or_default())).collect())
}

/// Whether a library's definition of this symbol would help.
pub fn is_worth_linking(symbol: &str) -> bool {
    !is_provided(symbol) && forbidden(symbol).is_none()
}

/// Why code that needs this symbol cannot run, whether or not a library defines it.
fn forbidden(symbol: &str) -> Option<Fault> {
    let name = demangle(symbol);
    let path = name.trim_start_matches(['<', '&']);
    let is_allocator = ALLOCATORS.contains(&path) || (path.contains("__rust_") && path.contains("alloc"));
    if path.starts_with("std::io::stdio::") {
        Some(Fault::Printing)
    } else if path == CATCH_UNWIND {
        Some(Fault::Catching)
    } else if path.starts_with("alloc::") || is_allocator {
        Some(Fault::Allocation)
    } else if path.contains("core::fmt::") {
        Some(Fault::Formatting)
    } else if path.contains("std_detect::") || path.starts_with("llvm.x86.") {
        Some(Fault::Processor)
    } else if path.starts_with("std::") {
        Some(Fault::System(name))
    } else {
        None
    }
}

/// Whether LLVM or impel gives this declaration its meaning.
fn is_provided(symbol: &str) -> bool {
    ["llvm.", "impel.", "__impel_"].iter().any(|prefix| symbol.starts_with(prefix))
        || symbol == "impel_shared"
        || maths::libdevice_name(symbol).is_some()
}

fn call_fault(call: Value) -> Option<Fault> {
    let callee = call.callee();
    if callee.is_assembly() {
        return (!call.has_call_attribute("impel")).then_some(Fault::Assembly);
    }
    if !callee.is_function() {
        return Some(Fault::FunctionPointer);
    }
    let symbol = callee.name();
    if !callee.is_declaration() {
        let recurses = reaches(callee, callee, &mut HashSet::new());
        return Some(if recurses { Fault::Recursion(demangle(&symbol)) } else { Fault::FunctionPointer });
    }
    if symbol.starts_with("llvm.") || symbol.starts_with("impel.") {
        return symbol.starts_with("llvm.x86.").then_some(Fault::Processor);
    }
    forbidden(&symbol).or_else(|| (!is_provided(&symbol)).then(|| Fault::NoBody(demangle(&symbol))))
}

fn reaches<'m>(from: Value<'m>, to: Value<'m>, seen: &mut HashSet<Value<'m>>) -> bool {
    let mut callers = to.calls().into_iter().map(Value::function);
    callers.any(|caller| caller == from || (seen.insert(caller) && reaches(from, caller, seen)))
}

fn global_fault(global: Value) -> Option<Fault> {
    let symbol = global.name();
    if is_provided(&symbol) {
        None
    } else if global.is_thread_local() {
        Some(Fault::ThreadLocal)
    } else {
        forbidden(&symbol).or_else(|| Some(Fault::Static(demangle(&symbol))))
    }
}

/// The nearest instruction with a place in the source that uses a constant, perhaps through other values.
fn instruction_using(constant: Value) -> Option<Value> {
    let (mut pending, mut seen) = (VecDeque::from([constant]), HashSet::new());
    while let Some(value) = pending.pop_front() {
        if value.is_instruction() && value.frames().last().is_some_and(|frame| frame.place.is_some()) {
            return Some(value);
        }
        pending.extend(value.users().into_iter().filter(|&user| seen.insert(user)));
    }
    None
}
