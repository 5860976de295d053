//! Find each vertex's distance from vertex 0 in a graph with a few very large degrees.
//!
//! `expand` spreads the frontier's edges evenly over the threads, and a vertex joins the next frontier through the one
//! edge that claims it. The frontiers are `BoundedVec`s, whose lengths stay on the device, so a level needs no wait.

use impel::{Result, prelude::*};
use impel_examples::{Example, hash};
use std::{collections::VecDeque, mem, sync::atomic::Ordering::Relaxed};

impel::kernels!();

const UNSEEN: u32 = u32::MAX;
/// Looking at the frontier's length waits.
const LEVELS_PER_LOOK: usize = 8;

/// The edges from vertex `v` go to `targets[offsets[v]..offsets[v + 1]]`.
fn distances(offsets: &DeviceVec<u32>, targets: &DeviceVec<u32>) -> Result<DeviceVec<u32>> {
    let device = offsets.device();
    let mut distances = device.range(0..offsets.len() - 1).map(|v| if v == 0 { 0 } else { UNSEEN }).collect()?;
    let bounded = || BoundedVec::<u32>::with_capacity(device, distances.len());
    let (mut frontier, mut next, mut distance) = (bounded()?, bounded()?, 0);
    device.batch(|| {
        device.range(0..1u32).collect_bounded(&mut frontier)?;
        while !frontier.is_empty()? {
            for _ in 0..LEVELS_PER_LOOK {
                distance += 1;
                frontier
                    .iter()
                    .with(offsets)
                    .expand(|v, offsets| offsets[v as usize]..offsets[v as usize + 1])
                    .map(|(_, edge)| edge)
                    .gather_from(targets)
                    .with(distances.as_atomic())
                    .filter(move |&v, seen| {
                        seen[v as usize].compare_exchange(UNSEEN, distance, Relaxed, Relaxed).is_ok()
                    })
                    .collect_bounded(&mut next)?;
                mem::swap(&mut frontier, &mut next);
            }
        }
        Ok(())
    })?;
    Ok(distances)
}

fn distances_on_host(offsets: &[u32], targets: &[u32]) -> Vec<u32> {
    let (mut distances, mut queue) = (vec![UNSEEN; offsets.len() - 1], VecDeque::from([0]));
    distances[0] = 0;
    while let Some(v) = queue.pop_front() {
        for &target in &targets[offsets[v] as usize..offsets[v + 1] as usize] {
            if distances[target as usize] == UNSEEN {
                distances[target as usize] = distances[v] + 1;
                queue.push_back(target as usize);
            }
        }
    }
    distances
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let (device, n) = (&example.device, example.size(1 << 10, 1 << 18, 1u64 << 21));
    let degree = |v: u64| if v.is_multiple_of(4096) { 1000 } else { hash(v) as u32 % 8 };
    let offsets = device.range(0..n + 1).map(degree).exclusive_scan(0, |a, b| a + b).collect()?;
    let edges = u64::from(offsets.get(n as usize)?);
    let targets = device.range(n..n + edges).map(move |edge| (hash(edge) % n) as u32).collect()?;

    let (found, time) = example.time(|| distances(&offsets, &targets))?;
    let expected = distances_on_host(&offsets.to_vec()?, &targets.to_vec()?);
    assert!(found.to_vec()? == expected, "the distances are those of a search on the host");
    let reached = expected.iter().filter(|&&distance| distance != UNSEEN).count();
    example.report(format!("{edges} edges reach {reached} of {n} vertices"), time);
    Ok(())
}
