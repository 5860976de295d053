//! Gathers what the programs print, and shows the closures that differ.

use super::kernel::Kernel;
use anyhow::{Context, Result, bail};
use std::{collections::BTreeSet, fmt};

/// How many closures after the smallest get a line of the summary.
const LISTED: usize = 30;
const LINE_CHARS: usize = 160;

struct Difference {
    profile: String,
    seed: u64,
    kernel: Kernel,
    body: String,
    input: String,
    host: String,
    device: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { profile, seed, kernel, body, input, host, device } = self;
        let dev = if profile == super::DEV { " --dev" } else { "" };
        let others = kernel.seeds.end - kernel.seeds.start - 1;
        writeln!(f, "// cargo xtask closures --seeds {seed}{dev}  (its kernel holds {others} others)")?;
        writeln!(f, "fn f{} {{ {body} }}\n{}", kernel.signature(), kernel.on_device())?;
        writeln!(f, "// input:  {input}\n// host:   {host}\n// device: {device}")
    }
}

#[derive(Default)]
pub struct Report {
    devices: BTreeSet<String>,
    run: usize,
    alone: usize,
    fused: usize,
    unspecified: usize,
    /// The smallest first.
    differences: Vec<Difference>,
    failures: Vec<String>,
}

impl Report {
    /// Takes in the output of `impel_closures::main`.
    pub fn read(&mut self, profile: &str, output: &str) -> Result<()> {
        let mut lines = output.lines();
        self.devices.extend(lines.next().map(String::from));
        let mut current: Option<Kernel> = None;
        for line in lines {
            let fields = Vec::from_iter(line.split('\t'));
            let seed = fields[0].parse().with_context(|| format!("no seed starts `{line}`"))?;
            let holder = || Kernel::holding(seed..seed + 1).next().expect("each seed has a kernel");
            let kernel = current.take().filter(|kernel| kernel.seeds.contains(&seed)).unwrap_or_else(holder);
            self.run += 1;
            self.alone += usize::from(kernel.seeds == (seed..seed + 1));
            self.fused += usize::from(kernel.is_fused());
            match fields[1..] {
                ["same"] => current = Some(kernel),
                ["unspecified"] => self.unspecified += 1,
                ["differs", input, host, device] => {
                    let [profile, input, host, device] = [profile, input, host, device].map(String::from);
                    let body = kernel.body(seed);
                    self.differences.push(Difference { profile, seed, kernel, body, input, host, device });
                }
                _ => bail!("no verdict is in `{line}`"),
            }
        }
        self.differences.sort_by_key(|difference| (difference.body.len(), difference.seed));
        Ok(())
    }

    /// Notes a program that did not check all its closures.
    pub fn fail(&mut self, message: String) {
        self.failures.push(message);
    }

    pub fn passed(&self) -> bool {
        self.run > 0 && self.differences.is_empty() && self.failures.is_empty()
    }

    /// Every closure that differs.
    pub fn log(&self) -> String {
        self.differences.iter().map(|difference| format!("{difference}\n")).collect::<String>() + &self.totals()
    }

    /// The smallest closure that differs, and a line for each of the next.
    pub fn summary(&self) -> String {
        let mut text = self.differences.first().map_or_else(String::new, |smallest| format!("{smallest}\n"));
        for Difference { profile, seed, body, host, device, .. } in self.differences.iter().skip(1).take(LISTED) {
            text.extend(format!("{seed:>7} {profile:<7} {body}  // {host}, not {device}").chars().take(LINE_CHARS));
            text.push('\n');
        }
        text + &self.totals()
    }

    fn totals(&self) -> String {
        let Self { run, alone, fused, unspecified, .. } = self;
        let failures: String = self.failures.iter().map(|failure| format!("{failure}\n")).collect();
        format!(
            "{failures}{} of {run} closures differ on {} ({alone} stand alone, {fused} are fused with an operator, \
             {unspecified} have no specified result)\n",
            self.differences.len(),
            Vec::from_iter(self.devices.iter().cloned()).join(" and "),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_closure_that_differs_comes_first_with_its_source_and_seed() -> Result<()> {
        let kernel = Kernel::holding(500..501).next().expect("each seed has a kernel");
        let mut seeds = [500, 501];
        seeds.sort_by_key(|&seed| kernel.body(seed).len());
        let [small, large] = seeds;

        let mut report = Report::default();
        report.read("release", "H100\n0\tsame\n")?;
        assert!(report.passed());
        report.read("release", &format!("H100\n{large}\tdiffers\t1\t2\t3\n"))?;
        report.read("dev", &format!("H100\n{small}\tdiffers\t4\t5\t6\n"))?;
        assert!(!report.passed());

        let summary = report.summary();
        assert!(summary.starts_with(&format!("// cargo xtask closures --seeds {small} --dev ")), "{summary}");
        assert!(summary.contains(&format!("{{ {} }}\n{}", kernel.body(small), kernel.on_device())), "{summary}");
        assert!(summary.contains("// input:  4\n// host:   5\n// device: 6\n"), "{summary}");
        assert!(summary.contains("2 of 3 closures differ on H100 (1 stand alone"), "{summary}");
        assert!(report.log().contains(&kernel.body(large)));
        Ok(())
    }

    #[test]
    fn a_run_that_is_empty_or_cut_short_fails() -> Result<()> {
        let mut report = Report::default();
        assert!(!report.passed());
        report.read("release", "H100\n0\tsame\n")?;
        report.fail("release-0 was killed".into());
        assert!(!report.passed() && report.summary().contains("release-0 was killed"));
        assert!(report.read("release", "H100\n1\tdiff").is_err());
        Ok(())
    }
}
