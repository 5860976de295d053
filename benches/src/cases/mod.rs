//! The cases, a file for each group. A case with the name of one in the baseline must have its input and its checksum.
//! What each must reach is in targets.csv and limits.csv.

mod bins;
mod cliffs;
mod cpu;
mod first_use;
mod fusion;
mod loops;
mod merging;
mod primitives;
mod questions;
mod sizes;
mod sorting;
mod sorts;
mod stops;
mod streams;
mod transfers;

use crate::bench::{Bench, Effort, Outcome};
use anyhow::Result;
use impel::Device;

/// The group that runs on the CPU back end, whatever else there is.
pub const CPU: &str = "cpu";
/// The group that needs the driver's cache of compiled kernels turned off.
pub const FIRST_USE: &str = "first_use";

type Body = fn(&Bench) -> Result<Outcome>;
type Cases = &'static [(&'static str, Body)];

/// The groups with references come last, since those keep cores busy after their case has ended.
const GROUPS: &[(&str, Cases)] = &[
    ("core", primitives::CASES),
    ("questions", questions::CASES),
    ("fusion", fusion::CASES),
    ("sorting", sorting::CASES),
    ("sorting", merging::CASES),
    ("sorting", bins::CASES),
    ("sizes", sizes::CASES),
    ("loops", loops::CASES),
    ("loops", transfers::CASES),
    ("loops", streams::CASES),
    (CPU, cpu::CASES),
    (CPU, merging::CPU_CASES),
    (CPU, bins::CPU_CASES),
    (CPU, stops::CPU_CASES),
    (FIRST_USE, first_use::CASES),
    ("cliffs", cliffs::CASES),
    ("cliffs", bins::CLIFFS),
    ("cliffs", stops::CASES),
    ("cliffs", cliffs::HUGE_CASES),
];

#[derive(Clone, Copy)]
pub struct Case {
    pub group: &'static str,
    pub name: &'static str,
    body: Body,
}

pub fn all() -> impl Iterator<Item = Case> {
    BUILT.iter().flatten().copied()
}

const MOST_CASES: usize = 256;

/// Chosen during compilation, so that the cases left out cost it nothing.
static BUILT: [Option<Case>; MOST_CASES] = {
    let mut built = [None; MOST_CASES];
    let (mut groups, mut count) = (GROUPS, 0);
    while let [(group, cases), later_groups @ ..] = groups {
        let mut cases = *cases;
        while let [(name, body), later_cases @ ..] = cases {
            if is_wanted(group) || is_wanted(name) {
                built[count] = Some(Case { group, name, body: *body });
                count += 1;
            }
            cases = later_cases;
        }
        groups = later_groups;
    }
    built
};

/// Whether `name` starts with an entry of the comma-separated `IMPEL_BENCH_CASES`, if the build has that variable.
const fn is_wanted(name: &str) -> bool {
    let Some(list) = option_env!("IMPEL_BENCH_CASES") else { return true };
    let (mut list, name) = (list.as_bytes(), name.as_bytes());
    let (mut at, mut agrees) = (0, true);
    while let [letter, rest @ ..] = list {
        match *letter {
            b',' if agrees => return true,
            b',' => (at, agrees) = (0, true),
            letter => (at, agrees) = (at + 1, agrees && at < name.len() && name[at] == letter),
        }
        list = rest;
    }
    agrees
}

impl Case {
    /// Runs on a new device, so that no case inherits memory or tuning from another. Also returns the device's name.
    pub fn run(&self, effort: &Effort) -> Result<(String, Outcome)> {
        let device = if self.group == CPU { Device::cpu() } else { Device::best()? };
        Ok((device.name(), (self.body)(&Bench { device, name: self.name, effort })?))
    }
}
