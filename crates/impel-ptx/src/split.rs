//! Cuts a crate's bitcode into one module for each kernel, with only what that kernel reaches.

use crate::{
    Result,
    llvm::{Context, Linkage, Module},
    sites::Sites,
};
use std::sync::Arc;

/// Every instance of `entry` calls this marker.
pub const MARKER: &str = "__impel_kernel";

/// The most kernels that share a module. Unpacking one reads the names of all, but only its own code.
const GROUP: usize = 32;

/// One kernel, still as the host's unoptimised code. An edit elsewhere in the crate changes only `sites`.
pub struct Kernel {
    /// The name of its instance of `entry`.
    pub symbol: String,
    pub bitcode: Vec<u8>,
    /// The source locations that the bitcode refers to by number.
    pub sites: Vec<String>,
}

/// A kernel in a module with a few others. Any thread can unpack it.
pub struct Packed {
    /// The name of its instance of `entry`.
    pub symbol: String,
    group: Arc<Vec<u8>>,
}

impl Packed {
    /// Only a kernel that is not for the cache should `keep_names`: those of constants count through the whole crate.
    pub fn unpack(&self, keep_names: bool) -> Result<Kernel> {
        let context = Context::new();
        let module = context.read_text("")?;
        module.declare(&self.symbol, None, &[module.address(0)]);
        module.link_needed(&self.group, |_| {})?;
        module.function(&self.symbol).expect("it was declared").set_linkage(Linkage::External);
        let mut sites = Sites::after(0);
        sites.number_locations(&module);
        let constants = module.globals().into_iter().filter(|global| !global.is_declaration());
        constants.filter(|_| !keep_names).for_each(|constant| constant.set_name(""));
        Ok(Kernel { symbol: self.symbol.clone(), bitcode: module.to_bitcode(), sites: sites.into_list() })
    }
}

/// Hands each kernel of a crate whose symbol is `wanted` to `found`.
pub fn kernels(bitcode: &[u8], wanted: impl Fn(&str) -> bool, found: &mut dyn FnMut(Packed)) -> Result<()> {
    let context = Context::new();
    let module = context.read_bitcode(bitcode)?;
    let mut entries: Vec<_> = module.calls_of(MARKER).into_iter().map(|call| call.function().name()).collect();
    entries.retain(|symbol| wanted(symbol));
    entries.sort();
    entries.dedup();
    if entries.is_empty() {
        return Ok(());
    }
    cut_off_host(&module);
    for value in [module.functions(), module.globals(), module.aliases()].concat() {
        if !value.is_declaration() {
            value.set_linkage(Linkage::Internal);
        }
    }
    bisect(module, &entries, found)
}

/// Removes the host's state from a module, and whatever keeps unused code alive.
pub fn cut_off_host(module: &Module) {
    module.clear_host_details();
    for global in module.globals() {
        if global.name().starts_with("llvm.") {
            global.delete_global();
        } else if !global.is_constant_global() || global.is_thread_local() {
            // With its first value in sight, LLVM would take a variable that no kernel writes for a constant.
            global.make_declaration();
        }
    }
}

/// LLVM can only copy a whole module. Halving keeps the cost of the copies near linear in the number of kernels.
fn bisect(module: Module, entries: &[String], found: &mut dyn FnMut(Packed)) -> Result<()> {
    let set_linkage = |linkage| {
        entries.iter().filter_map(|name| module.function(name)).for_each(|entry| entry.set_linkage(linkage));
    };
    set_linkage(Linkage::External);
    module.run("globaldce")?;
    if entries.len() <= GROUP {
        let group = Arc::new(module.to_bitcode());
        entries.iter().for_each(|symbol| found(Packed { symbol: symbol.clone(), group: group.clone() }));
        return Ok(());
    }
    set_linkage(Linkage::Internal);
    let (left, right) = entries.split_at(entries.len() / 2);
    bisect(module.clone(), left, found)?;
    bisect(module, right, found)
}
