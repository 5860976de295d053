//! Draws impel's speed beside that of Thrust and CUB, as SVG.

use super::results::Results;
use anyhow::{Context, Result, ensure};
use std::fmt::Write;

const WIDTH: f64 = 760.0;
const LEFT: f64 = 160.0;
const RIGHT: f64 = WIDTH - 50.0;
const TOP: f64 = 86.0;
const ROW: f64 = 24.0;
const BAR: f64 = 9.0;

/// Each bar of a case: how the names of its peers start, its legend and its colour.
const SERIES: [(&str, &str, &str); 2] =
    [("thrust", "over Thrust", "#9db8d9"), ("", "over the fastest peer", "#d9640a")];

/// A bar for each ratio, which starts at 1 on a logarithmic axis so that a loss points left.
pub fn draw(results: &Results) -> Result<String> {
    let on_gpu = results.measured().filter(|(case, _)| !case.is_on_cpu() && results.peers(case).next().is_some());
    let rows: Vec<(&str, [Option<f64>; 2])> = on_gpu
        .map(|(case, ours)| {
            let ratio = |(prefix, _, _)| Some(results.fastest(case, prefix)?.median_us / ours.median_us);
            (case.name.as_str(), SERIES.map(ratio))
        })
        .collect();
    ensure!(!rows.is_empty(), "the chart needs results from a GPU, with the baseline's");
    let hardware = results.baseline.as_ref().context("the results do not name their GPU")?;

    let octaves = || rows.iter().flat_map(|(_, ratios)| ratios).flatten().map(|ratio| ratio.log2());
    let (least, most) = (octaves().fold(-1.0, f64::min).floor(), octaves().fold(1.0, f64::max).ceil());
    let x = |ratio: f64| LEFT + (RIGHT - LEFT) * (ratio.log2() - least) / (most - least);
    let bottom = TOP + ROW * rows.len() as f64;

    let mut svg = String::new();
    let size = format!(r#"width="{WIDTH}" height="{}""#, bottom + 12.0);
    writeln!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">"#)?;
    writeln!(svg, r#"<rect {size} fill="white"/>"#)?;
    writeln!(svg, r#"<text x="12" y="24" font-size="15" font-weight="bold">impel's speed-up ({hardware})</text>"#)?;
    for ((_, legend, colour), left) in SERIES.into_iter().zip([12, 130]) {
        writeln!(svg, r#"<rect x="{left}" y="39" width="14" height="{BAR}" fill="{colour}"/>"#)?;
        writeln!(svg, r#"<text x="{}" y="48">{legend}</text>"#, left + 20)?;
    }
    for octave in least as i32..=most as i32 {
        let ratio = 2f64.powi(octave);
        let (at, colour) = (x(ratio), if octave == 0 { "black" } else { "gainsboro" });
        writeln!(svg, r#"<path d="M{at:.1} {}V{bottom}" stroke="{colour}"/>"#, TOP - 6.0)?;
        writeln!(svg, r#"<text x="{at:.1}" y="{}" text-anchor="middle">{ratio}x</text>"#, TOP - 11.0)?;
    }
    for (index, (name, ratios)) in rows.iter().enumerate() {
        let top = TOP + ROW * index as f64;
        writeln!(svg, r#"<text x="{}" y="{}" text-anchor="end">{name}</text>"#, LEFT - 8.0, top + BAR + 4.0)?;
        for ((ratio, (_, _, colour)), y) in ratios.iter().zip(SERIES).zip([top, top + BAR + 1.0]) {
            let Some(ratio) = *ratio else { continue };
            let (from, to) = (x(ratio.min(1.0)), x(ratio.max(1.0)));
            writeln!(svg, r#"<rect x="{from:.1}" y="{y}" width="{:.1}" height="{BAR}" fill="{colour}"/>"#, to - from)?;
            writeln!(svg, r#"<text x="{:.1}" y="{}" font-size="10">{ratio:.2}</text>"#, to + 4.0, y + BAR - 1.0)?;
        }
    }
    Ok(svg + "</svg>\n")
}
