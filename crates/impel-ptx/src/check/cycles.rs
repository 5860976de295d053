//! Finds constants that lead back to themselves. LLVM writes each into PTX after those that it refers to.

use crate::{
    llvm::{Module, Value},
    names::demangle,
};
use std::collections::HashSet;

/// The names of the statics on one circle, and one of its constants.
pub fn find<'m>(module: &'m Module) -> Option<(Vec<String>, Value<'m>)> {
    let (mut path, mut seen) = (Vec::new(), HashSet::new());
    let start = module.globals().into_iter().find_map(|global| visit(global, &mut path, &mut seen))?;
    let symbols = path[start..].iter().map(|constant| constant.name());
    // rustc's own names for what a static borrows.
    let is_static =
        |symbol: &String| !symbol.is_empty() && !symbol.starts_with("alloc_") && !symbol.starts_with("anon.");
    let mut names: Vec<_> = symbols.filter(is_static).map(|symbol| demangle(&symbol)).collect();
    names.sort();
    Some((names, path[start]))
}

/// Returns where in `path` a circle starts, and leaves it there.
fn visit<'m>(constant: Value<'m>, path: &mut Vec<Value<'m>>, seen: &mut HashSet<Value<'m>>) -> Option<usize> {
    if constant.is_function() || constant.operand_count() == 0 {
        return None;
    }
    if !seen.insert(constant) {
        return path.iter().position(|&earlier| earlier == constant);
    }
    path.push(constant);
    // A global's operand is its first value.
    let start = constant.operands().into_iter().find_map(|part| visit(part, path, seen));
    if start.is_none() {
        path.pop();
    }
    start
}
