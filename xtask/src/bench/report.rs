//! Turns results into tables, for the terminal and for docs/performance.md.

use super::{
    chart, distinct,
    goals::{Goals, Verdict},
    results::{Case, Results, Row},
    widths,
};
use crate::{table::Table, workspace::Workspace};
use anyhow::{Context, Result, ensure};
use std::{collections::BTreeMap, path::PathBuf};

const PAGE: &str = "docs/performance.md";

/// A part of the page that comes from one run.
struct Part {
    /// What the comments around it say.
    name: &'static str,
    groups: &'static [&'static str],
    chart: Option<(&'static str, Draw)>,
}

type Draw = fn(&Results) -> Result<String>;

const PARTS: [Part; 5] = [
    Part {
        name: "arrays",
        groups: &["core", "questions", "fusion", "sorting", "sizes", "loops", "cpu", "first_use", "cliffs"],
        chart: None,
    },
    Part {
        name: "matrices",
        groups: &["rows", "closures", widths::GROUP, "cpu_rows"],
        chart: Some(("docs/widths.svg", widths::draw)),
    },
    Part {
        name: "keys",
        groups: &["keys", distinct::GROUP, "cpu_keys"],
        chart: Some(("docs/keys.svg", distinct::draw)),
    },
    Part { name: "sorts", groups: &["sorts"], chart: None },
    Part { name: "cluster", groups: &["cluster"], chart: None },
];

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
    if options.docs { write_page(workspace, &results) } else { Ok(()) }
}

/// Replaces each part whose groups the results have. Only those of all groups give the losses and the README's chart.
fn write_page(workspace: &Workspace, results: &Results) -> Result<()> {
    let (mut page, mut is_whole) = (workspace.sh.read_file(PAGE)?, true);
    for Part { name, groups, chart } in PARTS {
        if let Some(group) = groups.iter().find(|&&group| results.cases.iter().all(|case| case.group != group)) {
            eprintln!("The part `{name}` stays as it is, since this run lacks its group `{group}`");
            is_whole = false;
            continue;
        }
        let mut results = results.only(|case| groups.contains(&case.group.as_str()));
        results.cases.sort_by_key(|case| groups.iter().position(|&group| group == case.group));
        if let Some((file, draw)) = chart {
            workspace.sh.write_file(file, draw(&results)?)?;
        }
        page = replaced(&page, name, &Report::of(&results)?.text)?;
    }
    if is_whole {
        workspace.sh.write_file("docs/performance.svg", chart::draw(results)?)?;
        page = replaced(&page, "losses", &losses(results))?;
    }
    Ok(workspace.sh.write_file(PAGE, page)?)
}

fn replaced(page: &str, part: &str, text: &str) -> Result<String> {
    let [open, close] = [format!("<!-- {part} -->"), format!("<!-- /{part} -->")];
    let sides = page.split_once(&open).and_then(|(before, rest)| Some((before, rest.split_once(&close)?.1)));
    let (before, after) = sides.with_context(|| format!("{PAGE} needs `{open}` and `{close}` around its tables"))?;
    Ok(format!("{before}{open}\n{text}{close}{after}"))
}

/// Each case in which a peer is faster, by group.
fn losses(results: &Results) -> String {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (case, ours) in results.measured() {
        if results.fastest(case, "").is_some_and(|peer| peer.median_us < ours.median_us) {
            groups.entry(&case.group).or_default().push(format!("`{}`", case.name));
        }
    }
    groups.iter().map(|(group, cases)| format!("- {group}: {}\n", cases.join(", "))).collect()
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
