//! Finds the bodies of other crates' functions that are neither generic nor `#[inline]`.
//!
//! They are in the bitcode of an rlib. That of `core` always has some. Others have it when they are built for LTO or
//! with `-C embed-bitcode`.

use crate::{dependencies::Dependencies, rustc};
use object::{
    Object, ObjectSection, ReadCache,
    read::archive::{ArchiveFile, ArchiveOffset},
};
use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::OnceLock,
};

/// One codegen unit of a library.
pub struct Member {
    pub bitcode: Vec<u8>,
    pub is_core: bool,
}

/// The rlibs that a crate may link.
pub struct Libraries<'a> {
    dependencies: &'a Dependencies,
    /// Each with whether it is `core`. Few builds need them.
    files: OnceLock<Vec<(PathBuf, bool)>>,
}

impl<'a> Libraries<'a> {
    pub fn new(dependencies: &'a Dependencies) -> Self {
        Self { dependencies, files: OnceLock::new() }
    }

    /// The members that define these symbols, where they have bitcode. What stays undefined is reported later.
    pub fn members(&self, symbols: &[String]) -> Vec<Member> {
        let (mut missing, mut members): (Vec<_>, _) = (symbols.iter().map(String::as_bytes).collect(), Vec::new());
        if missing.is_empty() {
            return members;
        }
        for (path, is_core) in self.files.get_or_init(|| self.list()) {
            let found = search(path, &mut missing, || *is_core || self.dependencies.include(path)).unwrap_or_default();
            members.extend(found.into_iter().map(|bitcode| Member { bitcode, is_core: *is_core }));
            if missing.is_empty() {
                break;
            }
        }
        members
    }

    fn list(&self) -> Vec<(PathBuf, bool)> {
        let core = rustc::library_folder().map(|folder| rlibs(&folder, "libcore-")).unwrap_or_default();
        let others = self.dependencies.folders.iter().flat_map(|folder| rlibs(folder.as_ref(), "lib"));
        core.into_iter().map(|path| (path, true)).chain(others.map(|path| (path, false))).collect()
    }
}

fn rlibs(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_rlib = |name: &str| name.starts_with(prefix) && name.ends_with(".rlib");
    files.filter(|file| file.file_name().to_str().is_some_and(is_rlib)).map(|file| file.path()).collect()
}

/// Takes the symbols that an archive defines out of `missing`, and returns what bitcode their members have.
fn search(path: &Path, missing: &mut Vec<&[u8]>, is_linked: impl FnOnce() -> bool) -> Option<Vec<Vec<u8>>> {
    let file = ReadCache::new(File::open(path).ok()?);
    let archive = ArchiveFile::parse(&file).ok()?;
    let found: Vec<_> = archive.symbols().ok()??.flatten().filter(|symbol| missing.contains(&symbol.name())).collect();
    if found.is_empty() || !is_linked() {
        return None;
    }
    missing.retain(|name| found.iter().all(|symbol| symbol.name() != *name));
    let offsets: BTreeSet<_> = found.iter().map(|symbol| symbol.offset().0).collect();
    let bitcode = |offset| {
        let member = archive.member(ArchiveOffset(offset)).ok()?.data(&file).ok()?;
        if member.starts_with(b"BC") {
            return Some(member.to_vec());
        }
        Some(object::File::parse(member).ok()?.section_by_name(".llvmbc")?.data().ok()?.to_vec())
    };
    Some(offsets.into_iter().filter_map(bitcode).collect())
}
