//! The cases, a file for each group. A case with the name of one in the baseline must have its input and its checksum.
//! What each must reach is in targets.csv and limits.csv.

mod bins;
mod cliffs;
mod closures;
mod cluster;
mod columns;
mod cpu;
mod cpu_rows;
mod first_use;
mod fusion;
mod groups;
mod key_sorts;
mod loops;
mod merging;
mod primitives;
mod questions;
mod row_sorts;
mod rows;
mod sizes;
mod skew;
mod softmax;
mod sorting;
mod sorts;
mod stops;
mod streams;
mod transfers;
mod widths;

use crate::bench::{Bench, Effort, Outcome};
use anyhow::Result;
use impel::Device;

/// The groups whose names start so run on the CPU back end, whatever else there is.
const CPU: &str = "cpu";
/// The group that needs the driver's cache of compiled kernels turned off.
pub const FIRST_USE: &str = "first_use";
/// The group whose cases share a device, and are always timed quickly.
pub const WIDTHS: &str = "widths";

type Body = fn(&Bench) -> Result<Outcome>;
type Cases = &'static [(&'static str, Body)];

/// A case for each job and each of its widths, which ends the name.
macro_rules! at_widths {
    ($($name:literal: $job:ident [$($width:literal),+]),+ $(,)?) => {
        &[$($((concat!($name, "_", $width), |bench| $job(bench, $width))),+),+]
    };
}
use at_widths;

/// The groups with references come last, since those keep cores busy after their case has ended.
const GROUPS: &[(&str, Cases)] = &[
    ("core", primitives::CASES),
    ("questions", questions::CASES),
    ("fusion", fusion::CASES),
    ("sorting", sorting::CASES),
    ("sorting", merging::CASES),
    ("sorting", bins::CASES),
    ("sorts", key_sorts::CASES),
    ("sorts", key_sorts::LENGTH_CASES),
    ("sizes", sizes::CASES),
    ("loops", loops::CASES),
    ("loops", transfers::CASES),
    ("loops", streams::CASES),
    ("rows", rows::CASES),
    ("rows", rows::TOP_CASES),
    ("rows", softmax::CASES),
    ("rows", softmax::RAGGED_CASES),
    ("rows", columns::CASES),
    ("rows", row_sorts::CASES),
    ("closures", closures::CASES),
    ("keys", groups::JOIN_CASES),
    ("keys", groups::CASES),
    ("distinct", groups::SWEEP_CASES),
    ("cluster", cluster::CASES),
    (WIDTHS, widths::CASES),
    (WIDTHS, widths::SORT_CASES),
    ("cpu_rows", cpu_rows::CASES),
    ("cpu_keys", groups::CPU_CASES),
    (CPU, cpu::CASES),
    (CPU, merging::CPU_CASES),
    (CPU, bins::CPU_CASES),
    (CPU, stops::CPU_CASES),
    (FIRST_USE, first_use::CASES),
    ("keys", skew::CASES),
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

const MOST_CASES: usize = 512;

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
    pub fn is_on_cpu(&self) -> bool {
        self.group.starts_with(CPU)
    }

    /// A new device, so that the case inherits no memory or tuning from another.
    pub fn device(&self) -> Result<Device> {
        Ok(if self.is_on_cpu() { Device::cpu() } else { Device::best()? })
    }

    pub fn run(&self, device: Device, effort: &Effort, shrink: usize) -> Result<Outcome> {
        let bench = Bench { device, name: self.name, effort, shrink };
        (self.body)(&if self.group == WIDTHS { bench.briefly() } else { bench })
    }
}
