//! Finds the parts of the CUDA toolkit that a build may use.

use std::{env, path::PathBuf};

/// `kernels!()` names the same variables, so that cargo watches them.
fn roots() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_LIBRARY_PATH", "CUDA_PATH", "CUDA_HOME", "CUDA_ROOT"].into_iter().flat_map(paths_in);
    named.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from))
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    crate::variable(variable).map_or_else(Vec::new, |paths| env::split_paths(&paths).collect())
}

/// The bitcode behind `sin`, `powf` and their kin.
pub fn find_libdevice() -> Option<PathBuf> {
    roots().map(|root| root.join("nvvm/libdevice/libdevice.10.bc")).find(|path| path.exists())
}

/// NVIDIA's assembler.
pub fn find_ptxas() -> Option<PathBuf> {
    let folders = roots().map(|root| root.join("bin")).chain(paths_in("PATH"));
    folders.map(|folder| folder.join("ptxas")).find(|path| path.is_file())
}
