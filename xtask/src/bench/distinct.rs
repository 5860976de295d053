//! The chart of the group `distinct`: grouping and sorting at each number of keys.

use super::{
    curves::{self, Curve},
    results::Results,
    widths::numbered,
};
use anyhow::{Context, Result};

pub const GROUP: &str = "distinct";

/// How the names of a line's cases start, its implementation and its legend.
const LINES: [(&str, &str, &str); 4] = [
    ("distinct_even", "impel", "group_reduce, even"),
    ("distinct_zipf", "impel", "group_reduce, Zipf"),
    ("distinct_even", "sort", "sort, even"),
    ("distinct_zipf", "sort", "sort, Zipf"),
];

pub fn draw(results: &Results) -> Result<String> {
    let cases = || results.cases.iter().filter(|case| case.group == GROUP);
    let curves = LINES.map(|(stem, implementation, name)| {
        let points = cases().filter_map(|case| {
            let (_, keys) = numbered(&case.name).filter(|name| name.0 == stem)?;
            Some((keys, case.bytes as f64 / results.row(&case.name, implementation)?.median_us / 1000.0))
        });
        Curve { name: name.into(), points: points.collect() }
    });
    let device = &cases().next().context("the chart needs results of the group `distinct`")?.device;
    let title = format!("GB/s of keys and values that are summed by key ({device})");
    curves::draw(&title, "keys to draw from", &curves, results.copy_speed().map(|speed| speed / 1000.0))
}
