//! The group `loops`: many short steps, each of which needs the result of the one before.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{checksum, generate, host_checksum, unit_f32, unit_f64},
};
use anyhow::Result;
use impel::{BoundedVec, DeviceClosure, prelude::*};
use std::{mem, sync::atomic::Ordering::Relaxed};

const STEPS: usize = 1000;

pub const CASES: Cases = &[
    ("loop_10000", |bench| normalise(bench, 10_000, cannot_fail)),
    ("loop_1000000", |bench| normalise(bench, 1_000_000, cannot_fail)),
    ("loop_checked_10000", |bench| normalise(bench, 10_000, checked)),
    ("loop_checked_1000000", |bench| normalise(bench, 1_000_000, checked)),
    ("conjugate_gradient", conjugate_gradient),
    ("grid_search", grid_search),
];

fn cannot_fail(v: &mut f32, norm: &[f32]) {
    *v /= norm.first().unwrap_or(&1.0).sqrt();
}

fn checked(v: &mut f32, norm: &[f32]) {
    *v /= norm[0].sqrt();
}

/// Each step scales by a value that is on the device, then reduces into that value.
fn normalise(
    bench @ Bench { device, .. }: &Bench,
    n: usize,
    scale: impl Fn(&mut f32, &[f32]) + DeviceClosure,
) -> Result<Outcome> {
    let (mut x, mut norm) = (generate(device, n, unit_f32)?, device.upload(&[1.0])?);
    let timed = bench.time_with_wait(|| {
        device.batch(|| {
            for _ in 0..STEPS {
                x.iter_mut().with(&norm).for_each(scale)?;
                x.iter().map(|v| v * v).reduce_into(&mut norm, 0.0, |a, b| a + b)?;
            }
            Ok(())
        })
    })?;
    // Not `norm`, which would be right with no step run. Later digits follow the order of the sum.
    let squares: f64 = x.to_vec()?.into_iter().map(|v| f64::from(v * v)).sum();
    Ok(Outcome::new(n, 0, timed.micros, format!("{squares:.3}")))
}

/// The offsets and the columns of a CSR matrix that joins each vertex of a square grid to those at `steps` from it.
fn grid(device: &Device, side: u32, steps: &[(i32, i32)]) -> Result<(DeviceVec<u32>, DeviceVec<u32>)> {
    let step = |from: u32, by| from.checked_add_signed(by).filter(|&to| to < side);
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for vertex in 0..side * side {
        let other = |&(down, right): &_| Some(step(vertex / side, down)? * side + step(vertex % side, right)?);
        columns.extend(steps.iter().filter_map(other));
        offsets.push(columns.len() as u32);
    }
    Ok((device.upload(&offsets)?, device.upload(&columns)?))
}

/// Solves `L x = b` from `x = 0`, where `L` is the 5-point Laplacian of a grid with zeros around it.
fn conjugate_gradient(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const SIDE: u32 = 100;
    const N: usize = (SIDE * SIDE) as usize;
    let (offsets, columns) = grid(device, SIDE, &[(-1, 0), (0, -1), (0, 0), (0, 1), (1, 0)])?;
    let entries = device.range(0..N).with(&offsets).expand(|row, offsets| offsets[row]..offsets[row + 1]);
    let is_diagonal = entries.with(&columns).map(|(row, entry), columns| columns[entry as usize] as usize == row);
    let values = is_diagonal.map(|is_diagonal| if is_diagonal { 4.0 } else { -1.0 }).collect()?;
    let b = generate(device, N, unit_f64)?;

    let zeros = |n| device.zeros::<f64>(n);
    let (mut x, mut r, mut p, mut q) = (zeros(N)?, zeros(N)?, zeros(N)?, zeros(N)?);
    let (mut rr, mut next_rr, mut pq) = (zeros(1)?, zeros(1)?, zeros(1)?);
    let add = |a: f64, b: f64| a + b;
    let timed = bench.time_with_wait(|| {
        device.batch(|| {
            b.iter().map(|b| (0.0, b, b)).write_to((&mut x, &mut r, &mut p))?;
            r.iter().map(|r| r * r).reduce_into(&mut rr, 0.0, add)?;
            for _ in 0..STEPS {
                let terms = columns.iter().gather_from(&p).zip(&values).map(|(p, value)| p * value);
                terms.segments(&offsets).reduce_or(0.0, add).write_to(&mut q)?;
                p.iter().zip(&q).map(|(p, q)| p * q).reduce_into(&mut pq, 0.0, add)?;
                (&mut x, &mut r, &p, &q)
                    .into_device_iter()
                    .with((&rr, &pq))
                    .map(|(x, r, p, q), (rr, pq)| {
                        let alpha = rr[0] / pq[0];
                        *x += alpha * p;
                        *r -= alpha * q;
                        *r * *r
                    })
                    .reduce_into(&mut next_rr, 0.0, add)?;
                p.iter_mut()
                    .zip(&r)
                    .with((&next_rr, &rr))
                    .for_each(|(p, r), (new, old)| *p = r + new[0] / old[0] * *p)?;
                mem::swap(&mut rr, &mut next_rr);
            }
            Ok(())
        })
    })?;
    Ok(Outcome::new(N, 0, timed.micros, format!("{:.6}", x.to_vec()?.iter().sum::<f64>())))
}

/// A breadth-first search from a corner, which has 999 levels of at most 500 vertices.
fn grid_search(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    const SIDE: u32 = 500;
    const N: usize = (SIDE * SIDE) as usize;
    const UNSEEN: u32 = u32::MAX;
    /// Looking at the frontier's length waits.
    const LEVELS_PER_LOOK: usize = 100;
    let (offsets, targets) = grid(device, SIDE, &[(-1, 0), (0, -1), (0, 1), (1, 0)])?;
    let mut distances = device.zeros::<u32>(N)?;
    let mut frontier = BoundedVec::<u32>::with_capacity(device, N)?;
    let mut next = BoundedVec::<u32>::with_capacity(device, N)?;
    let timed = bench.time_with_wait(|| {
        device.batch(|| {
            device.range(0..N).map(|v| if v == 0 { 0 } else { UNSEEN }).write_to(&mut distances)?;
            device.range(0..1u32).collect_bounded(&mut frontier)?;
            let mut distance = 0;
            while frontier.len()? > 0 {
                for _ in 0..LEVELS_PER_LOOK {
                    distance += 1;
                    frontier
                        .iter()
                        .with(&offsets)
                        .expand(|v, offsets| offsets[v as usize]..offsets[v as usize + 1])
                        .map(|(_, edge)| edge)
                        .gather_from(&targets)
                        .with(distances.as_atomic())
                        .filter(move |&v, seen| {
                            seen[v as usize].compare_exchange(UNSEEN, distance, Relaxed, Relaxed).is_ok()
                        })
                        .collect_bounded(&mut next)?;
                    mem::swap(&mut frontier, &mut next);
                }
            }
            Ok(())
        })
    })?;
    let reference = || host_checksum((0..SIDE * SIDE).map(|v| v / SIDE + v % SIDE));
    Ok(Outcome::new(N, 0, timed.micros, checksum(&distances)?).with_reference(reference))
}
