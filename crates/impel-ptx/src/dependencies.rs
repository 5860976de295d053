//! The other crates of a build.

use memchr::memmem;
use std::{fs, path::Path};

/// Where rustc was told to find other crates.
#[derive(Clone, Debug, Default)]
pub struct Dependencies {
    /// The files of those that the crate names.
    pub direct: Vec<String>,
    /// The folders with all the others.
    pub folders: Vec<String>,
}

impl Dependencies {
    /// Whether an rlib is part of this build. Cargo leaves other builds of a crate beside it, with the same symbols.
    ///
    /// Each has its own hash in its name, and a crate's metadata holds that hash for every crate below it.
    pub fn include(&self, rlib: &Path) -> bool {
        let name = rlib.file_stem().unwrap_or_default().to_string_lossy();
        let Some((_, hash)) = name.rsplit_once('-') else { return true };
        let mentions = |path| fs::read(path).is_ok_and(|bytes| memmem::find(&bytes, hash.as_bytes()).is_some());
        self.direct.iter().any(|path| path.contains(hash)) || self.direct.iter().any(mentions)
    }
}
