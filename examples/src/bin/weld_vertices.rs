//! Turn triangles that each list their own corners into an indexed mesh, which holds each vertex once.

use impel::{Result, prelude::*};
use impel_examples::Example;

impel::kernels!();

type Point = (f32, f32);

/// The distinct vertices, and for each corner its position among them.
fn weld(corners: &DeviceVec<Point>) -> Result<(DeviceVec<Point>, DeviceVec<u32>)> {
    let mut vertices = corners.iter().sorted()?;
    vertices.dedup()?;
    let indices = corners.iter().lower_bound_in(&vertices).map(|index| index as u32).collect()?;
    Ok((vertices, indices))
}

/// A corner in a grid of squares, each of two triangles.
fn corner(i: usize, side: usize) -> Point {
    let (square, (right, up)) = (i / 6, [(0, 0), (1, 0), (0, 1), (1, 0), (1, 1), (0, 1)][i % 6]);
    ((square % side + right) as f32 * 0.5 - 3.0, (square / side + up) as f32 * 0.25 - 1.0)
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let side = example.size(16, 256, 1536);
    let n = 6 * side * side;
    let corners = example.device.range(0..n).map(move |i| corner(i, side)).collect()?;
    let ((vertices, indices), time) = example.time(|| weld(&corners))?;

    let vertices = vertices.to_vec()?;
    assert_eq!(vertices.len(), (side + 1) * (side + 1));
    let rebuilt = indices.to_vec()?.into_iter().map(|index| vertices[index as usize]);
    assert!(rebuilt.eq((0..n).map(|i| corner(i, side))), "each index leads to its corner");
    example.report(format!("{n} corners share {} vertices", vertices.len()), time);
    Ok(())
}
