//! Draws speeds over a logarithmic axis, as SVG.

use anyhow::Result;
use std::fmt::Write;

const SIZE: (f64, f64) = (760.0, 440.0);
const LEFT: f64 = 56.0;
const RIGHT: f64 = SIZE.0 - 24.0;
const TOP: f64 = 72.0;
const BOTTOM: f64 = SIZE.1 - 48.0;
/// Between two lines of the grid, in GB/s and in doublings.
const GRID: (f64, usize) = (500.0, 4);
/// Told apart also by those who confuse red and green.
const COLOURS: [&str; 6] = ["#0072b2", "#d9640a", "#009e73", "#cc79a7", "#56b4e9", "#555555"];

pub struct Curve {
    pub name: String,
    /// A count, and the speed at it in GB/s.
    pub points: Vec<(u64, f64)>,
}

/// `axis` says what is counted, and `copy` is the speed of a plain copy.
pub fn draw(title: &str, axis: &str, curves: &[Curve], copy: Option<f64>) -> Result<String> {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let doublings = points().map(|&(count, _)| (count as f64).log2()).fold(1.0, f64::max);
    let steps = (points().map(|&(_, speed)| speed).chain(copy).fold(GRID.0, f64::max) / GRID.0).ceil();
    let x = |count: u64| LEFT + (RIGHT - LEFT) * (count as f64).log2() / doublings;
    let y = |speed: f64| BOTTOM - (BOTTOM - TOP) * speed / (steps * GRID.0);

    let mut svg = String::new();
    let size = format!(r#"width="{}" height="{}""#, SIZE.0, SIZE.1);
    writeln!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">"#)?;
    writeln!(svg, r#"<rect {size} fill="white"/>"#)?;
    writeln!(svg, r#"<text x="12" y="24" font-size="15" font-weight="bold">{title}</text>"#)?;
    for speed in (0..=steps as u32).map(|step| f64::from(step) * GRID.0) {
        writeln!(svg, r#"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="gainsboro"/>"#, y(speed))?;
        writeln!(svg, r#"<text x="{}" y="{:.1}" text-anchor="end">{speed}</text>"#, LEFT - 8.0, y(speed) + 4.0)?;
    }
    for count in (0..=doublings as u32).step_by(GRID.1).map(|doubling| 1u64 << doubling) {
        writeln!(svg, r#"<path d="M{:.1} {TOP}V{BOTTOM}" stroke="gainsboro"/>"#, x(count))?;
        writeln!(svg, r#"<text x="{:.1}" y="{}" text-anchor="middle">{count}</text>"#, x(count), BOTTOM + 18.0)?;
    }
    writeln!(svg, r#"<text x="{}" y="{}" text-anchor="middle">{axis}</text>"#, SIZE.0 / 2.0, BOTTOM + 38.0)?;

    let mut left = 12;
    let mut line = |name: &str, style: &str, path: &str| {
        writeln!(svg, r#"<path d="M{left} 44h14{path}" fill="none" stroke-width="1.5" {style}/>"#)?;
        writeln!(svg, r#"<text x="{}" y="48">{name}</text>"#, left + 18)?;
        left += 30 + 7 * name.len();
        anyhow::Ok(())
    };
    for (curve, colour) in curves.iter().zip(COLOURS.iter().cycle()) {
        let places = curve.points.iter().map(|&(count, speed)| format!("{:.1} {:.1}", x(count), y(speed)));
        line(&curve.name, &format!(r#"stroke="{colour}""#), &format!("M{}", places.collect::<Vec<_>>().join("L")))?;
    }
    if let Some(copy) = copy {
        line("copy", r#"stroke="black" stroke-dasharray="4 3""#, &format!("M{LEFT} {:.1}H{RIGHT}", y(copy)))?;
    }
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_spans_the_axes() {
        let svg = draw("", "", &[Curve { name: "a".into(), points: vec![(1, 500.0), (16, 1000.0)] }], None).unwrap();
        assert!(svg.contains(&format!("M{LEFT:.1} {:.1}L{RIGHT:.1} {TOP:.1}", (TOP + BOTTOM) / 2.0)));
    }
}
