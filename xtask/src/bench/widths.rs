//! The group `widths`, as one table and one chart: the speed of each job at each width.

use super::results::{Case, Results};
use crate::table::Table;
use anyhow::{Context, Result};
use std::{collections::BTreeSet, fmt::Write};

pub const GROUP: &str = "widths";

const SIZE: (f64, f64) = (760.0, 440.0);
const LEFT: f64 = 56.0;
const RIGHT: f64 = SIZE.0 - 24.0;
const TOP: f64 = 72.0;
const BOTTOM: f64 = SIZE.1 - 48.0;
/// Between two lines of the grid, in GB/s and in doublings of the width.
const GRID: (f64, usize) = (500.0, 4);
/// Told apart also by those who confuse red and green.
const COLOURS: [&str; 6] = ["#0072b2", "#d9640a", "#009e73", "#cc79a7", "#56b4e9", "#555555"];

struct Point<'a> {
    case: &'a Case,
    job: &'a str,
    width: u64,
    /// In GB/s.
    speed: f64,
}

/// Those of each job, which are named `width_JOB_WIDTH`.
fn curves(results: &Results) -> Vec<Vec<Point<'_>>> {
    let mut curves: Vec<Vec<Point>> = Vec::new();
    for (case, row) in results.measured().filter(|(case, _)| case.group == GROUP) {
        let Some((job, width)) = numbered(case.name.trim_start_matches("width_")) else { continue };
        let point = Point { case, job, width, speed: case.bytes as f64 / row.median_us / 1000.0 };
        match curves.last_mut().filter(|curve| curve[0].job == job) {
            Some(curve) => curve.push(point),
            None => curves.push(vec![point]),
        }
    }
    curves
}

/// The two parts of a name that ends in a number.
pub fn numbered(name: &str) -> Option<(&str, u64)> {
    let (stem, number) = name.rsplit_once('_')?;
    Some((stem, number.parse().ok()?))
}

/// A row for each width, and a column for each job. `remark` gives what follows a case's speed.
pub fn table(results: &Results, remark: impl Fn(&Case) -> String) -> Table {
    let curves = curves(results);
    let headings: Vec<_> = ["GB/s at width"].into_iter().chain(curves.iter().map(|curve| curve[0].job)).collect();
    let mut table = Table::new(&headings);
    for width in curves.iter().flatten().map(|point| point.width).collect::<BTreeSet<_>>() {
        let cell = |curve: &Vec<Point>| {
            let point = curve.iter().find(|point| point.width == width);
            point.map(|point| format!("{:.0}{}", point.speed, remark(point.case))).unwrap_or_default()
        };
        table.push([width.to_string()].into_iter().chain(curves.iter().map(cell)));
    }
    table
}

/// A line for each job, over a logarithmic axis of widths.
pub fn draw(results: &Results) -> Result<String> {
    let (mut curves, copy) = (curves(results), results.copy_speed().map(|speed| speed / 1000.0));
    // A job that far outruns a copy has nothing to do, as in a sort of rows of one, and would flatten all other lines.
    curves.iter_mut().for_each(|curve| curve.retain(|point| copy.is_none_or(|copy| point.speed < 2.0 * copy)));
    curves.retain(|curve| !curve.is_empty());
    let device = &curves.first().context("the chart needs results of the group `widths`")?[0].case.device;
    let points = || curves.iter().flatten();
    let doublings = points().map(|point| (point.width as f64).log2()).fold(1.0, f64::max);
    let steps = (points().map(|point| point.speed).chain(copy).fold(GRID.0, f64::max) / GRID.0).ceil();
    let x = |width: u64| LEFT + (RIGHT - LEFT) * (width as f64).log2() / doublings;
    let y = |speed: f64| BOTTOM - (BOTTOM - TOP) * speed / (steps * GRID.0);

    let mut svg = String::new();
    let size = format!(r#"width="{}" height="{}""#, SIZE.0, SIZE.1);
    writeln!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">"#)?;
    writeln!(svg, r#"<rect {size} fill="white"/>"#)?;
    let title = format!("GB/s that each job must read and write ({device})");
    writeln!(svg, r#"<text x="12" y="24" font-size="15" font-weight="bold">{title}</text>"#)?;
    for speed in (0..=steps as u32).map(|step| f64::from(step) * GRID.0) {
        writeln!(svg, r#"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="gainsboro"/>"#, y(speed))?;
        writeln!(svg, r#"<text x="{}" y="{:.1}" text-anchor="end">{speed}</text>"#, LEFT - 8.0, y(speed) + 4.0)?;
    }
    for width in (0..=doublings as u32).step_by(GRID.1).map(|doubling| 1u64 << doubling) {
        writeln!(svg, r#"<path d="M{:.1} {TOP}V{BOTTOM}" stroke="gainsboro"/>"#, x(width))?;
        writeln!(svg, r#"<text x="{:.1}" y="{}" text-anchor="middle">{width}</text>"#, x(width), BOTTOM + 18.0)?;
    }
    writeln!(svg, r#"<text x="{}" y="{}" text-anchor="middle">items in a row</text>"#, SIZE.0 / 2.0, BOTTOM + 38.0)?;

    let mut left = 12;
    let mut line = |name: &str, style: &str, path: &str| {
        writeln!(svg, r#"<path d="M{left} 44h14{path}" fill="none" stroke-width="1.5" {style}/>"#)?;
        writeln!(svg, r#"<text x="{}" y="48">{name}</text>"#, left + 18)?;
        left += 30 + 7 * name.len();
        anyhow::Ok(())
    };
    for (curve, colour) in curves.iter().zip(COLOURS.iter().cycle()) {
        let places = curve.iter().map(|point| format!("{:.1} {:.1}", x(point.width), y(point.speed)));
        line(curve[0].job, &format!(r#"stroke="{colour}""#), &format!("M{}", places.collect::<Vec<_>>().join("L")))?;
    }
    if let Some(copy) = copy {
        line("copy", r#"stroke="black" stroke-dasharray="4 3""#, &format!("M{LEFT} {:.1}H{RIGHT}", y(copy)))?;
    }
    Ok(svg + "</svg>\n")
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
        assert!(
            draw(&results).unwrap().contains(&format!("M{LEFT:.1} {:.1}L{RIGHT:.1} {TOP:.1}", (TOP + BOTTOM) / 2.0))
        );
    }
}
