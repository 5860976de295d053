//! The group `widths`, as one table and one chart: the speed of each job at each width.

use super::{
    curves::{self, Curve},
    results::{Case, Results},
};
use crate::table::Table;
use anyhow::{Context, Result};
use std::collections::BTreeSet;

pub const GROUP: &str = "widths";

struct Point<'a> {
    case: &'a Case,
    job: &'a str,
    width: u64,
    /// In GB/s.
    speed: f64,
}

/// Those of each job, which are named `width_JOB_WIDTH`.
fn jobs(results: &Results) -> Vec<Vec<Point<'_>>> {
    let mut jobs: Vec<Vec<Point>> = Vec::new();
    for (case, row) in results.measured().filter(|(case, _)| case.group == GROUP) {
        let Some((job, width)) = numbered(case.name.trim_start_matches("width_")) else { continue };
        let point = Point { case, job, width, speed: case.bytes as f64 / row.median_us / 1000.0 };
        match jobs.last_mut().filter(|points| points[0].job == job) {
            Some(points) => points.push(point),
            None => jobs.push(vec![point]),
        }
    }
    jobs
}

/// The two parts of a name that ends in a number.
pub fn numbered(name: &str) -> Option<(&str, u64)> {
    let (stem, number) = name.rsplit_once('_')?;
    Some((stem, number.parse().ok()?))
}

/// A row for each width, and a column for each job. `remark` gives what follows a case's speed.
pub fn table(results: &Results, remark: impl Fn(&Case) -> String) -> Table {
    let jobs = jobs(results);
    let headings: Vec<_> = ["GB/s at width"].into_iter().chain(jobs.iter().map(|job| job[0].job)).collect();
    let mut table = Table::new(&headings);
    for width in jobs.iter().flatten().map(|point| point.width).collect::<BTreeSet<_>>() {
        let cell = |job: &Vec<Point>| {
            let point = job.iter().find(|point| point.width == width);
            point.map(|point| format!("{:.0}{}", point.speed, remark(point.case))).unwrap_or_default()
        };
        table.push([width.to_string()].into_iter().chain(jobs.iter().map(cell)));
    }
    table
}

/// A line for each job.
pub fn draw(results: &Results) -> Result<String> {
    let (jobs, copy) = (jobs(results), results.copy_speed().map(|speed| speed / 1000.0));
    let device = &jobs.first().context("the chart needs results of the group `widths`")?[0].case.device;
    let curve = |job: &Vec<Point>| {
        // A job that far outruns a copy has nothing to do, as in a sort of rows of one, and would flatten all other lines.
        let points = job.iter().filter(|point| copy.is_none_or(|copy| point.speed < 2.0 * copy));
        Curve { name: job[0].job.into(), points: points.map(|point| (point.width, point.speed)).collect() }
    };
    let title = format!("GB/s that each job must read and write ({device})");
    curves::draw(&title, "items in a row", &Vec::from_iter(jobs.iter().map(curve)), copy)
}

#[cfg(test)]
mod tests {
    use super::{super::results::parse, *};

    #[test]
    fn each_job_has_a_column_and_a_line() {
        let rows =
            "case,impl,n,median_us,checksum\nwidth_a_b_1,impel,1,4,\nwidth_a_b_16,impel,1,2,\nwidth_c_16,impel,1,8,";
        let cases = "case,group,bytes,device\nwidth_a_b_1,widths,2000000,d\nwidth_a_b_16,widths,2000000,d\n\
            width_c_16,widths,2000000,d";
        let results = Results { rows: parse(rows).unwrap(), cases: parse(cases).unwrap(), baseline: None };
        let text = table(&results, |case| if case.name == "width_c_16" { "!".into() } else { String::new() });
        let text = text.to_string().replace([' ', '-'], "");
        assert_eq!(text, "|GB/satwidth|a_b|c|\n||||\n|1|500||\n|16|1000|250!|\n");
        assert_eq!(draw(&results).unwrap().matches("fill=\"none\"").count(), 2);
    }
}
