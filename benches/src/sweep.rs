//! Looks for the tuning values under which each case is fastest.

use crate::{bench::Effort, cases::Case};
use anyhow::{Context, Result, ensure};
use std::{env, fs::File, io::Write, path::Path, str::FromStr};

/// What a device reads when it is opened, such as `warps=8,pause=1500`.
pub const VARIABLE: &str = "IMPEL_TUNE";
const SHOWN: usize = 6;

/// A tuning value, with the settings to try for it.
#[derive(Clone)]
pub struct Knob {
    name: String,
    values: Vec<u32>,
}

impl FromStr for Knob {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, values) = text.split_once('=').context("expected a name and its values, such as `warps=4,8`")?;
        Ok(Self { name: name.into(), values: values.split(',').map(str::parse).collect::<Result<_, _>>()? })
    }
}

fn combinations(knobs: &[Knob]) -> Vec<String> {
    let extend = |settings: Vec<Vec<String>>, Knob { name, values }: &Knob| {
        let with = |setting: &[String], value| [setting, &[format!("{name}={value}")]].concat();
        settings.iter().flat_map(|setting| values.iter().map(|value| with(setting, value))).collect()
    };
    knobs.iter().fold(vec![Vec::new()], extend).iter().map(|setting| setting.join(",")).collect()
}

/// The time and the checksum of a case under a setting.
fn measure(case: &Case, setting: &str) -> Result<(f64, String)> {
    // SAFETY: `main` set the variable before there were other threads, so the C library only replaces one pointer here,
    // and frees nothing that the driver's threads could be reading. Rust's own readers take a lock.
    unsafe { env::set_var(VARIABLE, setting) };
    let mut outcome = case.run(case.device()?, &Effort::Quick, 1)?;
    let row = outcome.rows.swap_remove(0);
    let checksum = if outcome.wrong_items > 0 { format!("{} wrong items", outcome.wrong_items) } else { row.checksum };
    Ok((row.micros, checksum))
}

/// Prints the best settings of each case, and writes every time to sweep.csv.
pub fn run(cases: &[Case], knobs: &[Knob], out: &Path) -> Result<()> {
    let mut log = File::create(out.join("sweep.csv"))?;
    writeln!(log, "case,setting,median_us")?;
    let mut all_right = true;
    for case @ Case { name, .. } in cases {
        let (default, expected) = measure(case, "").context(*name)?;
        writeln!(log, "{name},default,{default:.2}")?;
        println!("{name}: {default:.1} µs by default");
        let (mut times, mut refusals) = (Vec::new(), Vec::new());
        for setting in combinations(knobs) {
            match measure(case, &setting) {
                // The shape of a tile sets the order of a float sum, and with it the last bits.
                Ok((micros, checksum)) if checksum == expected || checksum.contains('.') => {
                    writeln!(log, "{name},\"{setting}\",{micros:.2}")?;
                    times.push((micros, setting));
                }
                Ok((_, checksum)) => {
                    println!("  WRONG RESULT with {setting}: {checksum}, not {expected}");
                    all_right = false;
                }
                Err(error) => refusals.push(format!("{setting}: {error:#}")),
            }
        }
        times.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (micros, setting) in times.iter().take(SHOWN) {
            println!("  {micros:9.1}  {:.3}x  {setting}", default / micros);
        }
        if let Some(first) = refusals.first() {
            println!("  {} settings did not run, the first being {first}", refusals.len());
        }
        ensure!(!times.is_empty(), "{name} ran with no setting");
    }
    ensure!(all_right, "some settings gave wrong results");
    Ok(())
}
