//! Runs cases, and writes what they measure as each one ends.

use crate::{
    bench::Effort,
    cases::{Case, WIDTHS},
};
use anyhow::{Result, ensure};
use std::{fs::File, io::Write, path::Path, sync::mpsc};

pub fn run(cases: &[Case], effort: &Effort, shrink: usize, out: &Path) -> Result<()> {
    let (mut results, mut descriptions) =
        (File::create(out.join("results.csv"))?, File::create(out.join("cases.csv"))?);
    writeln!(results, "case,impl,n,median_us,checksum")?;
    writeln!(descriptions, "case,group,bytes,device")?;

    // References take seconds, so they run beside later cases, on few enough cores to leave those undisturbed.
    let checkers = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().div_ceil(2)).build()?;
    let (fail, failures) = mpsc::channel();
    let mut kept = None;
    for case @ &Case { name, group, .. } in cases {
        // The widths are many and short, and would spend most of their time on allocating the same buffers.
        let device = kept.take().filter(|_| group == WIDTHS).map_or_else(|| case.device(), Ok);
        let (device, outcome) = match device.and_then(|device| Ok((device.clone(), case.run(device, effort, shrink)?)))
        {
            Ok(ran) => ran,
            Err(error) => {
                fail.send(format!("{name}: {error:#}"))?;
                continue;
            }
        };
        writeln!(descriptions, "{name},{group},{},\"{}\"", outcome.bytes, device.name())?;
        kept = (group == WIDTHS).then_some(device);
        for row in &outcome.rows {
            writeln!(results, "{name},{},{},{:.2},{}", row.implementation, outcome.n, row.micros, row.checksum)?;
        }
        if outcome.wrong_items > 0 {
            fail.send(format!("{name}: WRONG RESULT in {} items", outcome.wrong_items))?;
        }
        if let Some(reference) = outcome.reference {
            let (fail, found) = (fail.clone(), outcome.rows[0].checksum.clone());
            checkers.spawn(move || {
                let expected = reference().to_string();
                if found != expected {
                    _ = fail.send(format!("{name}: WRONG RESULT {found}, where a plain loop gives {expected}"));
                }
            });
        }
    }
    drop(fail);
    let failures: Vec<String> = failures.into_iter().collect();
    ensure!(failures.is_empty(), "some cases failed\n{}", failures.join("\n"));
    Ok(())
}
