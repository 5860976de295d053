//! Draws impel's speed beside that of the fastest peer, as SVG.

use super::results::Results;
use anyhow::{Context, Result};
use std::fmt::Write;

const WIDTH: f64 = 760.0;
const LEFT: f64 = 170.0;
const RIGHT: f64 = WIDTH - 130.0;
const TOP: f64 = 86.0;
const ROW: f64 = 24.0;
const BAR: f64 = 14.0;

/// The cases that the chart shows, in plain words.
const JOBS: [(&str, &str); 14] = [
    ("transform", "Transform each item"),
    ("reduce_u32", "Sum"),
    ("scan_u32", "Running sum"),
    ("compact_by_index", "Filter and transform"),
    ("reduce_by_key_16", "Sum runs of equal keys"),
    ("sort_u64", "Sort 64-bit keys"),
    ("softmax_4096", "Softmax of each row"),
    ("row_top_4096", "Best 32 of each row"),
    ("column_sum_1000", "Sum of each column"),
    ("top_1024", "Best 1024 of all"),
    ("group_sum_1000000", "Group by a million keys"),
    ("join_2p20", "Join with a million rows"),
    ("ragged_256", "Update ragged rows"),
    ("loop_10000", "A loop of small steps"),
];

/// What a peer is called, by how its name starts.
const PEERS: [(&str, &str); 4] =
    [("cub", "CUB"), ("thrust", "Thrust"), ("torch", "PyTorch"), ("hand", "hand-written CUDA")];

/// A bar for each job, which starts at 1 on a logarithmic axis so that a loss points left.
pub fn draw(results: &Results) -> Result<String> {
    let row = |(name, words)| {
        let (case, ours) = results.measured().find(|(case, _)| case.name == name)?;
        let peer = results.fastest(case, "")?;
        let (_, called) = PEERS.into_iter().find(|(start, _)| peer.implementation.starts_with(start))?;
        Some((words, peer.median_us / ours.median_us, called))
    };
    let rows = JOBS.map(|job| row(job).with_context(|| format!("the chart needs `{}` and its peers", job.0)));
    let rows = rows.into_iter().collect::<Result<Vec<_>>>()?;
    let hardware = results.baseline.as_ref().context("the results do not name their GPU")?;

    let octaves = || rows.iter().map(|(_, ratio, _)| ratio.log2());
    let (least, most) = (octaves().fold(-1.0, f64::min).floor(), octaves().fold(1.0, f64::max).ceil());
    let x = |ratio: f64| LEFT + (RIGHT - LEFT) * (ratio.log2() - least) / (most - least);
    let bottom = TOP + ROW * rows.len() as f64;

    let mut svg = String::new();
    let size = format!(r#"width="{WIDTH}" height="{}""#, bottom + 12.0);
    writeln!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">"#)?;
    writeln!(svg, r#"<rect {size} fill="white"/>"#)?;
    writeln!(
        svg,
        r#"<text x="12" y="24" font-size="15" font-weight="bold">impel's speed-up over the fastest peer</text>"#
    )?;
    writeln!(svg, r#"<text x="12" y="44">{hardware}</text>"#)?;
    for octave in least as i32..=most as i32 {
        let ratio = 2f64.powi(octave);
        let (at, colour) = (x(ratio), if octave == 0 { "black" } else { "gainsboro" });
        writeln!(svg, r#"<path d="M{at:.1} {}V{bottom}" stroke="{colour}"/>"#, TOP - 6.0)?;
        writeln!(svg, r#"<text x="{at:.1}" y="{}" text-anchor="middle">{ratio}x</text>"#, TOP - 11.0)?;
    }
    for (index, &(words, ratio, peer)) in rows.iter().enumerate() {
        let (top, colour) = (TOP + ROW * index as f64, if ratio < 1.0 { "#d9640a" } else { "#0072b2" });
        let (from, to, line) = (x(ratio.min(1.0)), x(ratio.max(1.0)), top + BAR - 3.0);
        writeln!(svg, r#"<text x="{}" y="{line}" text-anchor="end">{words}</text>"#, LEFT - 8.0)?;
        writeln!(svg, r#"<rect x="{from:.1}" y="{top}" width="{:.1}" height="{BAR}" fill="{colour}"/>"#, to - from)?;
        writeln!(svg, r#"<text x="{:.1}" y="{line}">{ratio:.2}x {peer}</text>"#, to + 4.0)?;
    }
    Ok(svg + "</svg>\n")
}
