//! Turns results into tables, for the terminal and for docs/performance.md.

use super::{
    chart,
    goals::{Goals, Verdict},
    results::{Case, Results, Row},
    widths,
};
use crate::{table::Table, workspace::Workspace};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;

const PAGE: &str = "docs/performance.md";

/// Tables of the page that come from one run, with their chart.
struct Part {
    /// What the comments around them say.
    name: &'static str,
    has: fn(&Case) -> bool,
    chart: &'static str,
    draw: fn(&Results) -> Result<String>,
}

const PARTS: [Part; 2] = [
    Part { name: "results", has: |case| !is_of_matrices(case), chart: "docs/performance.svg", draw: chart::draw },
    Part { name: "matrices", has: is_of_matrices, chart: "docs/widths.svg", draw: widths::draw },
];

fn is_of_matrices(case: &Case) -> bool {
    ["rows", "closures", widths::GROUP, "cpu_rows"].contains(&case.group.as_str())
}

#[derive(clap::Args)]
pub struct Options {
    /// The folder that `bench` wrote [default: target/bench]
    folder: Option<PathBuf>,
    /// Put the tables into docs/performance.md, and draw its charts
    #[arg(long)]
    docs: bool,
}

pub fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let results = Results::read(&options.folder.clone().unwrap_or_else(|| workspace.target("bench")))?;
    print(&results, false)?;
    if options.docs {
        let mut page = workspace.sh.read_file(PAGE)?;
        for Part { name, has, chart, draw } in PARTS {
            let (results, [open, close]) =
                (results.only(has), [format!("<!-- {name} -->"), format!("<!-- /{name} -->")]);
            let parts = page.split_once(&open).and_then(|(before, rest)| Some((before, rest.split_once(&close)?)));
            let (before, (old, after)) =
                parts.with_context(|| format!("{PAGE} needs `{open}` and `{close}` around its tables"))?;
            if results.cases.is_empty() {
                continue;
            }
            if let Some(group) = lost_group(old, &results) {
                eprintln!("`{open}` stays as it is, since this run lacks its group `{group}`");
                continue;
            }
            workspace.sh.write_file(chart, draw(&results)?)?;
            page = format!("{before}{open}\n{}{close}{after}", Report::of(&results)?.text);
        }
        workspace.sh.write_file(PAGE, page)?;
    }
    Ok(())
}

/// A group that `tables` show and `results` do not have.
fn lost_group<'a>(tables: &'a str, results: &Results) -> Option<&'a str> {
    let mut groups = tables.lines().filter_map(|line| Some(line.strip_prefix("### ")?.split_once(',')?.0));
    groups.find(|&group| results.cases.iter().all(|case| case.group != group))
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
            let verdicts = group.iter().flat_map(|(case, _)| goals.judge(results, &case.name));
            for verdict in verdicts {
                report.goals += 1;
                report.held += usize::from(verdict.holds == Some(true));
            }
            let Case { group: name, device, .. } = group[0].0;
            let table = if name == widths::GROUP {
                widths::table(results, |case| match shown(&goals, results, case) {
                    Some(Verdict { holds: Some(false), text }) => {
                        format!(" MISSED: {}", text.replace(" the time per byte", ""))
                    }
                    _ => String::new(),
                })
            } else {
                let mut table = Table::new(&["case", "µs", "of copy", "vs Thrust", "vs fastest peer", "goal"]);
                for &(case, row) in group {
                    let goal = shown(&goals, results, case).map(|Verdict { holds, text }| match holds {
                        Some(false) => format!("MISSED: {text}"),
                        _ => text,
                    });
                    table.push(figures(results, case, row).into_iter().chain([goal.unwrap_or_default()]));
                }
                table.without_empty_columns()
            };
            report.text += &format!("### {name}, on {device}\n\n{table}\n");
        }
        if let Some((baseline, speed)) = results.baseline.as_ref().zip(results.copy_speed()) {
            report.text += &format!("Peers: {baseline}. A plain copy moves {:.0} GB/s. ", speed / 1000.0);
        }
        report.text += &format!("{} of {} goals hold.\n", report.held, report.goals);
        Ok(report)
    }
}

/// Of several goals, a table has room for the one that matters: a miss, else the first.
fn shown(goals: &Goals, results: &Results, case: &Case) -> Option<Verdict> {
    goals.judge(results, &case.name).into_iter().min_by_key(|verdict| verdict.holds != Some(false))
}

fn figures(results: &Results, case: &Case, row: &Row) -> [String; 5] {
    let share = results.limit(case).map(|limit| format!("{:.0}%", 100.0 * limit / row.median_us));
    let ratio = |peer: &Row| format!("{:.2}x", peer.median_us / row.median_us);
    let thrust = results.fastest(case, "thrust").map(ratio);
    let fastest = results.fastest(case, "").map(|peer| format!("{} {}", ratio(peer), peer.implementation));
    [Some(case.name.clone()), Some(format!("{:.1}", row.median_us)), share, thrust, fastest]
        .map(Option::unwrap_or_default)
}
