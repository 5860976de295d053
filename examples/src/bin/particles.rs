//! Move particles under gravity, and drop those that reach the ground.
//!
//! Positions, velocities and names are separate arrays. A step updates two of them in one pass, and compacts all three in
//! place in another.

use impel::{Result, prelude::*};
use impel_examples::{Example, unit};
use std::time::Instant;

impel::kernels!();

type Vector = [f32; 3];

const STEPS: usize = 20;
const SECONDS: f32 = 0.05;

struct Particles {
    position: DeviceVec<Vector>,
    velocity: DeviceVec<Vector>,
    name: DeviceVec<u64>,
}

fn advance(position: &mut Vector, velocity: &mut Vector) {
    velocity[2] -= 9.81 * SECONDS;
    for (position, velocity) in position.iter_mut().zip(velocity) {
        *position += *velocity * SECONDS;
    }
}

fn step(Particles { position, velocity, name }: &mut Particles) -> Result<()> {
    position.iter_mut().zip(velocity.iter_mut()).for_each(|(position, velocity)| advance(position, velocity))?;
    (position, velocity, name).retain(|(position, _, _)| position[2] > 0.0)
}

/// The first position and velocity of a particle.
fn launch(name: u64) -> (Vector, Vector) {
    let random = |k| unit(4 * name + k) as f32;
    ([0.0, 0.0, random(0)], [random(1) - 0.5, random(2) - 0.5, 8.0 * random(3)])
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let n = example.size(1 << 10, 1 << 18, 1u64 << 22);
    let names = example.device.range(0..n);
    let (position, velocity) = names.clone().map(launch).unzip()?;
    let mut particles = Particles { position, velocity, name: names.collect()? };

    let start = Instant::now();
    for _ in 0..STEPS {
        step(&mut particles)?;
    }
    let time = start.elapsed();

    let expected = (0..n).filter_map(|name| {
        let (mut position, mut velocity) = launch(name);
        let stays_up = (0..STEPS).all(|_| {
            advance(&mut position, &mut velocity);
            position[2] > 0.0
        });
        stays_up.then_some(((position, velocity), name))
    });
    let Particles { position, velocity, name } = &particles;
    let found = position.to_vec()?.into_iter().zip(velocity.to_vec()?).zip(name.to_vec()?);
    assert!(found.eq(expected), "the particles are those of a run on the host, to the bit");
    example.report(format!("{} of {n} particles are up after {STEPS} steps", name.len()), time);
    Ok(())
}
