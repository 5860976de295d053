//! Names that people read.

use std::hash::{DefaultHasher, Hasher};

/// How many type names go into an entry's name.
const MAX_TYPES: usize = 6;

pub fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// A symbol as a Rust path, without its hash.
pub fn demangle(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}

/// The paths in a type name, in order. That of a closure loses its function's generic arguments.
fn paths(type_name: &str) -> Vec<String> {
    let is_in_path = |c: char| c.is_alphanumeric() || "_:{}#".contains(c);
    let (mut paths, mut open, mut closed) = (Vec::<String>::new(), Vec::new(), String::new());
    for piece in type_name.split_inclusive(|c| !is_in_path(c)) {
        let path = piece.trim_end_matches(|c| !is_in_path(c));
        let path = if path.starts_with("::") { format!("{closed}{path}") } else { path.to_owned() };
        if piece.ends_with('<') {
            open.push(path.clone());
        } else if piece.ends_with('>') {
            closed = open.pop().unwrap_or_default();
        }
        paths.push(path);
    }
    paths
}

/// The path of the first closure in a kernel's type that its user wrote.
pub fn first_closure(type_name: &str) -> Option<String> {
    let is_library = |path: &str| {
        ["impel::", "impel_cluster::", "impel_kernels::", "core::"].iter().any(|name| path.starts_with(name))
    };
    paths(type_name).into_iter().find(|path| path.ends_with('}') && !is_library(path))
}

/// The line of a message that says which pipeline it is about, if that has a closure.
pub fn owner(closure: Option<&str>) -> String {
    closure.map(|name| format!("\n  in the pipeline with `{name}`")).unwrap_or_default()
}

/// Names an entry for a profiler's list: the kernel's main types, the function with its first closure, and its id.
pub fn entry(type_name: &str, id: u64) -> String {
    let (paths, closure) = (paths(type_name), first_closure(type_name));
    let mut words = Vec::new();
    for name in paths.iter().filter_map(|path| path.rsplit("::").next()) {
        if name.starts_with(char::is_uppercase) && !words.contains(&name) && words.len() < MAX_TYPES {
            words.push(name);
        }
    }
    if words.is_empty() {
        words.push("Kernel");
    }
    let owner = closure.as_ref().and_then(|path| path.rsplit("::").find(|name| !name.starts_with('{')));
    words.extend(owner.into_iter().flat_map(|owner| ["in", owner]));
    let name = words.join("_").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("{name}_{:08x}", id as u32)
}

#[cfg(test)]
mod tests {
    use super::entry;

    #[test]
    fn an_entry_names_its_types_and_the_function_with_the_closure() {
        let name = "impel_kernels::Pass<impel_kernels::Map<a::Slice<f32>, app::solve::{{closure}}>, a::Slice<u8>>";
        assert_eq!(entry(name, 0x1_0000_00ff), "Pass_Map_Slice_in_solve_000000ff");
        assert_eq!(entry("k::Each<app::run<u8>::{{closure}}::{{closure}}>", 1), "Each_in_run_00000001");
        assert_eq!(entry("k::Fold<impel::sum::{{closure}}, app::größe::{{closure}}>", 1), "Fold_in_gr__e_00000001");
        assert_eq!(entry("k::lower", 2), "Kernel_00000002");
    }
}
