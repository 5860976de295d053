//! Let heat spread through a plate whose edges keep their temperatures.
//!
//! A step is a closure over a `grid`, which reads each cell's neighbours. The steps are a `batch`, so none waits to learn
//! whether an index was out of range.

use impel::{Result, prelude::*};
use impel_examples::{Example, unit};
use std::mem;

impel::kernels!();

/// How much of the difference to a neighbour flows in a step. Above a quarter the method is unstable.
const RATE: f32 = 0.2;

/// The temperature of a cell one step later.
fn later(plate: &[f32], [height, width]: [usize; 2], [row, column]: [usize; 2]) -> f32 {
    let at = row * width + column;
    if row == 0 || column == 0 || row == height - 1 || column == width - 1 {
        return plate[at];
    }
    let around = plate[at - width] + plate[at - 1] + plate[at + 1] + plate[at + width];
    plate[at] + RATE * (around - 4.0 * plate[at])
}

fn simulate(start: &DeviceVec<f32>, sides: [usize; 2], steps: usize) -> Result<DeviceVec<f32>> {
    let device = start.device();
    let (mut plate, mut next) = (start.try_clone()?, device.zeros(start.len())?);
    device.batch(|| {
        for _ in 0..steps {
            device.grid(sides).with(&plate).map(move |cell, plate| later(plate, sides, cell)).write_to(&mut next)?;
            mem::swap(&mut plate, &mut next);
        }
        Ok(())
    })?;
    Ok(plate)
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let (sides @ [height, width], steps) = example.size(([24, 37], 20), ([300, 500], 100), ([600, 1000], 150));
    // The top edge is hot, and the rest is unevenly cool.
    let first =
        move |[row, column]: [usize; 2]| if row == 0 { 100.0 } else { unit((row * width + column) as u64) as f32 };
    let start = example.device.grid(sides).map(first).collect()?;
    let (plate, time) = example.time(|| simulate(&start, sides, steps))?;

    let mut expected = start.to_vec()?;
    let mut next = expected.clone();
    for _ in 0..steps {
        for (row, cells) in next.chunks_mut(width).enumerate() {
            for (column, cell) in cells.iter_mut().enumerate() {
                *cell = later(&expected, sides, [row, column]);
            }
        }
        mem::swap(&mut expected, &mut next);
    }
    assert!(plate.to_vec()? == expected, "the plate is that of a run on the host, to the bit");
    let mean = plate.iter().sum()? / plate.len() as f32;
    example.report(format!("{height} x {width} cells after {steps} steps: mean {mean:.3}"), time);
    Ok(())
}
