//! Keeps each kernel's PTX from one build to the next, with the bitcode that it came from.

use crate::{Image, Result, failed, lower::Compiled, names, split::Kernel, toolkit};
use borsh::{BorshDeserialize, BorshSerialize};
use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

/// A folder with one file for each kernel.
pub struct Cache {
    folder: PathBuf,
    /// Changes whenever this compiler is rebuilt, which a new rustc also causes, and with libdevice.
    version: String,
}

impl Cache {
    /// `compiler` is the library that holds this code.
    pub fn open(folder: &Path, compiler: &Path) -> Result<Self> {
        fs::create_dir_all(folder).map_err(failed("create", folder))?;
        let built = fs::metadata(compiler).and_then(|file| file.modified()).map_err(failed("read", compiler))?;
        let libdevice = toolkit::find_libdevice().map(|path| fs::read(&path).map_err(failed("read", &path)));
        let libdevice = libdevice.transpose()?.as_deref().map(names::hash);
        Ok(Self { folder: folder.into(), version: format!("{compiler:?} {built:?} {libdevice:?}") })
    }

    fn path(&self, symbol: &str) -> PathBuf {
        self.folder.join(format!("{:016x}", names::hash(symbol.as_bytes())))
    }

    /// Compares the bitcode itself: cargo builds macros without optimisation, so a hash would take longer.
    pub fn get_or_compile(&self, kernel: &Kernel, compile: impl FnOnce() -> Result<Compiled>) -> Result<Image> {
        let path = self.path(&kernel.symbol);
        let mut record = [self.version.as_bytes(), &kernel.sites.len().to_le_bytes(), &kernel.bitcode].concat();
        let stored = fs::read(&path).unwrap_or_default();
        if let Some(image) = stored.strip_prefix(record.as_slice()).and_then(|rest| borsh::from_slice(rest).ok()) {
            return Ok(image);
        }
        let Compiled { image, uses_dependency } = compile()?;
        if !uses_dependency {
            image.serialize(&mut record).and_then(|()| fs::write(&path, record)).map_err(failed("write", &path))?;
        }
        Ok(image)
    }

    /// Forgets every kernel but these.
    pub fn retain<'a>(&self, symbols: impl Iterator<Item = &'a str>) -> Result<()> {
        keep_only(&self.folder, symbols.map(|symbol| self.path(symbol)).collect())
    }
}

/// Removes the other files of a folder.
pub fn keep_only(folder: &Path, live: HashSet<PathBuf>) -> Result<()> {
    for file in fs::read_dir(folder).map_err(failed("read", folder))? {
        let path = file.map_err(failed("read", folder))?.path();
        if !live.contains(&path) && path.is_file() {
            fs::remove_file(&path).map_err(failed("remove", &path))?;
        }
    }
    Ok(())
}

impl BorshSerialize for Image {
    fn serialize<W: io::Write>(&self, writer: &mut W) -> io::Result<()> {
        let Self { id, name, ptx, can_fail, panic_sites, closure, uses_libdevice, machine_code: _ } = self;
        (id, name, ptx, can_fail, panic_sites, closure, uses_libdevice).serialize(writer)
    }
}

impl BorshDeserialize for Image {
    fn deserialize_reader<R: io::Read>(reader: &mut R) -> io::Result<Self> {
        let (id, name, ptx, can_fail, panic_sites, closure, uses_libdevice) =
            BorshDeserialize::deserialize_reader(reader)?;
        Ok(Self { id, name, ptx, can_fail, panic_sites, closure, uses_libdevice, machine_code: Vec::new() })
    }
}
