//! The index of methods in the docs of `impel::iter` lists every public one. rustdoc checks that it lists no other.
//!
//! This reads the source as rustfmt leaves it: a line that starts in the first column opens an item.

use std::{fs, path::Path};

const INDEX: &str = include_str!("../src/iter/methods.md");

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether the crate exports a type or a trait of this name, or else `iter` does and the file is one of its own.
fn is_exported(name: &str, in_iter: bool) -> bool {
    let exports = |source: &str| {
        let mut lists = ["\npub use ", "\npub trait "].into_iter().flat_map(|start| source.split(start).skip(1));
        lists.any(|list| words(list.split(';').next().unwrap()).any(|word| word == name))
    };
    exports(include_str!("../src/lib.rs")) || in_iter && exports(include_str!("../src/iter/mod.rs"))
}

/// The type or trait that a line opens: the first name outside angle brackets.
fn opened_by(line: &str) -> Option<String> {
    let (mut depth, mut outside) = (0, String::new());
    for c in line.strip_prefix("impl").or(line.strip_prefix("pub trait"))?.replace("->", "").chars() {
        depth += i32::from(c == '<') - i32::from(c == '>');
        outside.push(if depth == 0 { c } else { ' ' });
    }
    words(&outside).next().map(String::from)
}

/// The public functions of a file, as `Owner::name`.
fn functions(file: &Path) -> Vec<String> {
    let is_in = |folder| file.parent().unwrap().ends_with(folder);
    let (mut found, mut owner, mut is_trait, mut is_hidden) = (Vec::new(), None, false, false);
    for line in fs::read_to_string(file).unwrap().lines() {
        if line.starts_with(char::is_alphabetic) && line != "where" {
            is_trait = line.starts_with("pub trait");
            owner = match opened_by(line) {
                Some(name) => is_exported(&name, is_in("iter")).then_some(name),
                // These macros write the methods that all buffers share.
                None if line.starts_with("macro_rules!") && (is_in("storage") || is_in("iter")) => {
                    Some("DeviceVec".into())
                }
                None => file.ends_with("src/sink.rs").then(|| "sink".into()),
            };
        }
        let line = line.trim_start();
        let rest = ["pub fn ", "pub const fn ", "pub unsafe fn "].iter().find_map(|start| line.strip_prefix(start));
        let name = rest.or(line.strip_prefix("fn ").filter(|_| is_trait)).filter(|rest| !rest.starts_with(['$', '_']));
        if let (Some(owner), Some(name), false) = (&owner, name, is_hidden) {
            found.push(format!("{owner}::{}", words(name).next().unwrap()));
        }
        is_hidden = line == "#[doc(hidden)]" || is_hidden && line.starts_with("#[");
    }
    found
}

fn functions_under(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| functions_under(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => functions(path),
        Err(_) => Vec::new(),
    }
}

/// The method of a slice may be listed as that of a `DeviceVec`.
fn is_listed(function: &str) -> bool {
    let of_vec = function.replace("DeviceSliceMut", "DeviceVec").replace("DeviceSlice", "DeviceVec");
    [function, &of_vec].iter().any(|name| INDEX.contains(&format!("{name})")) || INDEX.contains(&format!("`{name}`")))
}

#[test]
fn the_index_lists_every_public_method() {
    let functions = functions_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    for one_of_a_kind in [
        "DeviceIterator::map",
        "ReduceOps::sum",
        "Segments::first",
        "Device::batch",
        "DeviceVec::to_device",
        "sink::map",
    ] {
        assert!(functions.iter().any(|function| function == one_of_a_kind), "this test overlooks `{one_of_a_kind}`");
    }
    let missing: Vec<_> = functions.iter().filter(|function| !is_listed(function)).collect();
    assert!(missing.is_empty(), "add these to src/iter/methods.md: {missing:?}");
}
