//! Solve `(I + L) x = b` by conjugate gradients, where `L` is a graph's Laplacian in CSR form. A vertex without edges
//! has an empty row.
//!
//! The scalars of the method stay on the device. The loop is a `batch`, so the host waits only when it reads one to decide
//! whether to stop.

use impel::{Result, prelude::*};
use impel_examples::{Example, hash, unit};
use std::mem;

impel::kernels!();

/// Looking at the residual waits.
const STEPS_PER_LOOK: usize = 8;

struct Csr {
    offsets: DeviceVec<u32>,
    columns: DeviceVec<u32>,
    values: DeviceVec<f64>,
}

fn add(a: f64, b: f64) -> f64 {
    a + b
}

/// Zero once the residual is, so that steps past an exact solution change nothing.
fn ratio(a: f64, b: f64) -> f64 {
    if b == 0.0 { 0.0 } else { a / b }
}

/// `product = (I + L) x`
fn apply(laplacian: &Csr, x: &DeviceVec<f64>, product: &mut DeviceVec<f64>) -> Result<()> {
    let terms = laplacian.columns.iter().gather_from(x).zip(&laplacian.values).map(|(x, value)| x * value);
    let rows = terms.segments(&laplacian.offsets).reduce_or(0.0, add);
    rows.enumerate().with(x).map(|(row, sum), x| x[row] + sum).collect_into(product)
}

/// The solution, and the number of steps that it took.
fn solve(laplacian: &Csr, b: &DeviceVec<f64>) -> Result<(DeviceVec<f64>, usize)> {
    let device = b.device();
    let (mut x, mut q) = (device.zeros::<f64>(b.len())?, device.zeros::<f64>(b.len())?);
    let (mut r, mut p) = (b.try_clone()?, b.try_clone()?);
    let (mut rr, mut next_rr, mut pq) = (device.zeros(1)?, device.zeros(1)?, device.zeros(1)?);
    r.iter().map(|r| r * r).reduce_into(&mut rr, 0.0, add)?;

    let (goal, mut steps) = (1e-24 * rr.get(0)?, 0);
    device.batch(|| {
        while rr.get(0)? > goal {
            for _ in 0..STEPS_PER_LOOK {
                apply(laplacian, &p, &mut q)?;
                p.iter().zip(&q).map(|(p, q)| p * q).reduce_into(&mut pq, 0.0, add)?;
                // Both updates and the new residual's norm are one pass.
                (&mut x, &mut r, &p, &q)
                    .into_device_iter()
                    .with((&rr, &pq))
                    .map(|(x, r, p, q), (rr, pq)| {
                        let alpha = ratio(rr[0], pq[0]);
                        *x += alpha * p;
                        *r -= alpha * q;
                        *r * *r
                    })
                    .reduce_into(&mut next_rr, 0.0, add)?;
                p.iter_mut()
                    .zip(&r)
                    .with((&next_rr, &rr))
                    .for_each(|(p, r), (new, old)| *p = r + ratio(new[0], old[0]) * *p)?;
                mem::swap(&mut rr, &mut next_rr);
                steps += 1;
            }
        }
        Ok(())
    })?;
    Ok((x, steps))
}

/// The neighbours in a square grid in which one vertex in ten is cut off.
fn neighbours(vertex: usize, side: usize) -> impl Iterator<Item = usize> {
    let is_joined = |vertex: usize| !hash(vertex as u64).is_multiple_of(10);
    let (row, column) = (vertex / side, vertex % side);
    [(row.wrapping_sub(1), column), (row, column.wrapping_sub(1)), (row, column + 1), (row + 1, column)]
        .into_iter()
        .filter(move |&(row, column)| row < side && column < side)
        .map(move |(row, column)| row * side + column)
        .filter(move |&other| is_joined(vertex) && is_joined(other))
}

fn laplacian(device: &Device, side: usize) -> Result<Csr> {
    let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for vertex in 0..side * side {
        columns.extend(neighbours(vertex, side).map(|other| other as u32));
        let degree = columns.len() - values.len();
        values.resize(columns.len(), -1.0);
        if degree > 0 {
            columns.push(vertex as u32);
            values.push(degree as f64);
        }
        offsets.push(columns.len() as u32);
    }
    Ok(Csr { offsets: device.upload(&offsets)?, columns: device.upload(&columns)?, values: device.upload(&values)? })
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let side = example.size(32, 256, 1536);
    let (laplacian, n) = (laplacian(&example.device, side)?, side * side);
    let b = example.device.range(0..n as u64).map(unit).collect()?;
    let ((x, steps), time) = example.time(|| solve(&laplacian, &b))?;

    let x = x.to_vec()?;
    for vertex in 0..n {
        let product = x[vertex] + neighbours(vertex, side).map(|other| x[vertex] - x[other]).sum::<f64>();
        assert!((product - unit(vertex as u64)).abs() < 1e-8, "row {vertex}");
    }
    example.report(format!("{n} unknowns in {steps} steps"), time);
    Ok(())
}
