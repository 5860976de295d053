//! The cases, a file for each group. A case with the name of one in the baseline must have its input and its checksum.
//! What each must reach is in targets.csv and limits.csv.

mod cliffs;
mod cpu;
mod first_use;
mod fusion;
mod primitives;
mod questions;
mod sorting;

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
    (CPU, cpu::CASES),
    (FIRST_USE, first_use::CASES),
    ("cliffs", cliffs::CASES),
];

pub struct Case {
    pub group: &'static str,
    pub name: &'static str,
    body: Body,
}

pub fn all() -> impl Iterator<Item = Case> {
    GROUPS.iter().flat_map(|&(group, cases)| cases.iter().map(move |&(name, body)| Case { group, name, body }))
}

impl Case {
    /// Runs on a new device, so that no case inherits memory or tuning from another. Also returns the device's name.
    pub fn run(&self, effort: &Effort) -> Result<(String, Outcome)> {
        let device = if self.group == CPU { Device::cpu() } else { Device::best()? };
        Ok((device.name(), (self.body)(&Bench { device, name: self.name, effort })?))
    }
}
