//! Makes machine code for the GPUs that `IMPEL_ARCH` names, so that their driver need not compile the PTX.

use crate::{Image, Result, cache, failed, names, threads};
use impel_kernels::fitted::Fitted;
use std::{fs, path::Path, process::Command};

pub const VARIABLE: &str = "IMPEL_ARCH";

/// The compute capabilities in a list such as `sm_90,sm_86`.
pub fn capabilities(list: &str) -> Result<Vec<u32>> {
    let capability = |name: &str| name.trim().strip_prefix("sm_")?.parse().ok().filter(|&number| number >= 75);
    let refused = || format!("{VARIABLE} must list architectures from sm_75 on, as in `sm_90,sm_86`, but is `{list}`");
    let mut numbers = list.split(',').map(capability).collect::<Option<Vec<_>>>().ok_or_else(refused)?;
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

fn processor_threads(capability: u32) -> usize {
    match capability {
        75 => 1024,
        80 | 90 | 100 | 103 => 2048,
        _ => 1536,
    }
}

/// Gives each image its machine code. The folder keeps that from one build to the next, by the hash of all that made it.
pub fn assemble(images: &mut [Image], ptxas: &Path, capabilities: &[u32], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(failed("create", folder))?;
    let version = run(Command::new(ptxas).arg("--version"))?;
    let each = |hand_over: &mut dyn FnMut((usize, u32))| {
        (0..images.len()).for_each(|index| capabilities.iter().for_each(|&capability| hand_over((index, capability))));
        Ok(())
    };
    let made = threads::map(each, |(index, capability)| -> Result<_> {
        let (processor_threads, overlaps) = (processor_threads(capability), capability >= 90);
        let ptx = Fitted { ptx: &images[index].ptx, processor_threads, overlaps }.to_string();
        let path =
            folder.join(format!("{:016x}.sm_{capability}", names::hash([&*version, ptx.as_bytes()].concat().as_ref())));
        if !path.exists() {
            let scratch = tempfile::tempdir_in(folder).map_err(failed("create a folder in", folder))?;
            let [source, output] = ["kernel.ptx", "kernel.cubin"].map(|name| scratch.path().join(name));
            fs::write(&source, ptx).map_err(failed("write", &source))?;
            run(Command::new(ptxas).arg(format!("--gpu-name=sm_{capability}")).arg(source).arg("-o").arg(&output))?;
            fs::rename(output, &path).map_err(failed("write", &path))?;
        }
        Ok((index, capability, fs::read(&path).map_err(failed("read", &path))?, path))
    })?;
    let mut made = made.into_iter().collect::<Result<Vec<_>>>()?;
    cache::keep_only(folder, made.iter().map(|(.., path)| path.clone()).collect())?;
    made.sort_by_key(|&(_, capability, ..)| capability);
    made.into_iter().for_each(|(index, capability, code, _)| images[index].machine_code.push((capability, code)));
    Ok(())
}

fn run(ptxas: &mut Command) -> Result<Vec<u8>> {
    let output = ptxas.output().map_err(failed("run", ptxas.get_program().as_ref()))?;
    if !output.status.success() {
        return Err(format!("ptxas has failed for {VARIABLE}: {}", String::from_utf8_lossy(&output.stderr).trim_end()));
    }
    Ok(output.stdout)
}
