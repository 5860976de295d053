//! Turns results into tables, for the terminal and for docs/performance.md.

use super::{
    chart,
    goals::Goals,
    results::{Case, Results, Row},
};
use crate::{table::Table, workspace::Workspace};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;

const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/performance.svg";
const MARKERS: [&str; 2] = ["<!-- results -->", "<!-- /results -->"];

#[derive(clap::Args)]
pub struct Options {
    /// The folder that `bench` wrote [default: target/bench]
    folder: Option<PathBuf>,
    /// Put the tables into docs/performance.md, and draw docs/performance.svg
    #[arg(long)]
    docs: bool,
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let results = Results::read(&options.folder.clone().unwrap_or_else(|| workspace.target("bench")))?;
    print(&results, false)?;
    if options.docs {
        let [open, close] = MARKERS;
        let page = workspace.sh.read_file(PAGE)?;
        let around = page.split_once(open).and_then(|(before, rest)| Some((before, rest.split_once(close)?.1)));
        let (before, after) =
            around.with_context(|| format!("{PAGE} needs `{open}` and `{close}` around its tables"))?;
        let tables = Report::of(&results)?.text;
        workspace.sh.write_file(CHART, chart::draw(&results)?)?;
        workspace.sh.write_file(PAGE, format!("{before}{open}\n{tables}{close}{after}"))?;
    }
    Ok(())
}

/// Fails if a checksum differs, and with `strict` if any goal does not hold.
pub fn print(results: &Results, strict: bool) -> Result<()> {
    let report = Report::of(results)?;
    print!("\n{}", report.text);
    let mut wrong = Vec::new();
    for (case, ours) in results.measured() {
        if let Some(peer) = results.peers(case).find(|peer| !ours.agrees_with(peer)) {
            let [ours, theirs] = [ours, peer].map(|row| format!("{} for n = {}", row.checksum, row.n));
            wrong.push(format!("{}: impel gives {ours}, {} gives {theirs}", case.name, peer.implementation));
        }
    }
    ensure!(wrong.is_empty(), "WRONG RESULTS\n{}", wrong.join("\n"));
    ensure!(!strict || report.held == report.goals, "not every goal holds");
    Ok(())
}

struct Report {
    text: String,
    goals: usize,
    held: usize,
}

impl Report {
    fn of(results: &Results) -> Result<Self> {
        let goals = Goals::of_project()?;
        let measured: Vec<_> = results.measured().collect();
        let mut report = Self { text: String::new(), goals: 0, held: 0 };
        for group in measured.chunk_by(|(a, _), (b, _)| a.group == b.group) {
            let mut table = Table::new(&["case", "µs", "of copy", "vs Thrust", "vs fastest peer", "goal"]);
            for &(case, row) in group {
                let verdicts = goals.judge(results, &case.name);
                report.goals += verdicts.len();
                report.held += verdicts.iter().filter(|verdict| verdict.holds == Some(true)).count();
                // Of several goals, the table has room for the one that matters: a miss, else the first.
                let missed = verdicts.iter().find(|verdict| verdict.holds == Some(false));
                let goal = match (missed, verdicts.first()) {
                    (Some(missed), _) => format!("MISSED: {}", missed.text),
                    (None, first) => first.map(|verdict| verdict.text.clone()).unwrap_or_default(),
                };
                table.push(figures(results, case, row).into_iter().chain([goal]));
            }
            let Case { group, device, .. } = group[0].0;
            report.text += &format!("### {group}, on {device}\n\n{}\n", table.without_empty_columns());
        }
        if let Some((baseline, speed)) = results.baseline.as_ref().zip(results.copy_speed()) {
            report.text += &format!("Peers: {baseline}. A plain copy moves {:.0} GB/s. ", speed / 1000.0);
        }
        report.text += &format!("{} of {} goals hold.\n", report.held, report.goals);
        Ok(report)
    }
}

fn figures(results: &Results, case: &Case, row: &Row) -> [String; 5] {
    let share = results.limit(case).map(|limit| format!("{:.0}%", 100.0 * limit / row.median_us));
    let ratio = |peer: &Row| format!("{:.2}x", peer.median_us / row.median_us);
    let thrust = results.fastest(case, "thrust").map(ratio);
    let fastest = results.fastest(case, "").map(|peer| format!("{} {}", ratio(peer), peer.implementation));
    [Some(case.name.clone()), Some(format!("{:.1}", row.median_us)), share, thrust, fastest]
        .map(Option::unwrap_or_default)
}
