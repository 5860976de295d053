//! Adds the peers' rows to the results of impel's cases.

use super::results::{self, Results};
use anyhow::Result;
use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    process::Command,
};

/// Built in, so that a bundle needs no other file.
const PYTORCH: &str = include_str!("../../../benches/baseline/pytorch.py");
/// The groups that the script has rows for. Importing PyTorch takes seconds, which the others are spared.
const PYTORCH_GROUPS: [&str; 3] = ["sizes", "loops", "rows"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum PyTorch {
    /// Leave it out
    None,
    /// Leave out `torch.compile`, which takes seconds for each case
    Eager,
    /// Run all its peers
    All,
}

/// Runs the peers of the cases in `out`, and returns whether all succeeded.
pub fn add(baseline: Option<&Path>, pytorch: PyTorch, out: &Path) -> Result<bool> {
    let cases = Results::read(out)?.cases;
    let names = || cases.iter().map(|case| &case.name);
    let mut all_ran = true;
    if let Some(baseline) = baseline.filter(|_| cases.iter().any(|case| !case.is_on_cpu())) {
        all_ran &= run(Command::new(baseline).arg(results::COPY).args(names()), out)?;
    }
    // Before PyTorch, so that a run which is cut short there has them.
    append(&out.join(results::RESULTS), &Results::read(out)?.limit_rows())?;
    if pytorch != PyTorch::None && cases.iter().any(|case| PYTORCH_GROUPS.contains(&case.group.as_str())) {
        if Command::new("python3").arg("--version").output().is_ok() {
            let script = out.join("pytorch.py");
            fs::write(&script, PYTORCH)?;
            let eager = (pytorch == PyTorch::Eager).then_some("--eager");
            all_ran &= run(Command::new("python3").arg(script).args(eager).args(names()), out)?;
        } else {
            eprintln!("There is no python3, so PyTorch is left out");
        }
    }
    Ok(all_ran)
}

fn run(peer: &mut Command, out: &Path) -> Result<bool> {
    let output = peer.output()?;
    let (rows, messages) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    eprint!("{messages}");
    append(&out.join(results::BASELINE), &messages)?;
    let below_header = rows.split_once('\n').unwrap_or_default().1;
    append(&out.join(results::RESULTS), below_header)?;
    Ok(output.status.success())
}

fn append(file: &Path, text: &str) -> Result<()> {
    Ok(File::options().append(true).open(file)?.write_all(text.as_bytes())?)
}
