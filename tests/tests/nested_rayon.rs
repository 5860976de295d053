//! Closures that use rayon themselves, on the CPU. A fault here shows as a test that never ends.
//!
//! No GPU can run them, so this program has no `kernels!()`.

use impel::{Result, prelude::*};
use impel_tests::{assert_same, running};
use rayon::{ThreadPoolBuilder, prelude::*};
use std::thread;

/// The same number, by way of jobs that other threads can steal.
fn through_rayon(number: u64) -> u64 {
    (0..32u32).into_par_iter().with_max_len(1).map(|j| if j == 17 { number } else { 0 }).sum()
}

fn add(a: u64, b: u64) -> u64 {
    through_rayon(a) + b
}

/// Runs each kind of stage in which blocks wait for each other.
fn run_stages() -> Result<()> {
    let (device, len) = (Device::cpu(), 512u64);
    let items = || device.range(0..len).map(through_rayon);
    assert_same(&items().inclusive_scan(add).collect()?.to_vec()?, running(0..len, |a, b| a + b));
    assert_eq!(items().reduce(add)?, Some((0..len).sum()));
    assert_same(&items().filter(|i| i % 3 == 0).collect()?.to_vec()?, (0..len).step_by(3));
    let halves = items().map(|i| (i / 256, 1)).reduce_by_key(add).collect()?;
    assert_eq!(halves.to_vec()?, [(0, 256), (1, 256)]);

    // Values this large are joined under locks, and so many bins have no copies.
    let mut bins = device.zeros::<[u64; 2]>(4096)?;
    items().map(|i| (i % 2, [1, i])).scatter_reduce_into(&mut bins, |a, b| [add(a[0], b[0]), a[1].max(b[1])])?;
    assert_eq!(bins.slice(..2)?.to_vec()?, [[256, 510], [256, 511]]);
    Ok(())
}

#[test]
fn in_a_pool_with_more_threads_than_cores() -> Result<()> {
    [4, 8].into_iter().try_for_each(|threads| {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| (0..4).try_for_each(|_| run_stages()))
    })
}

#[test]
fn from_the_pools_own_jobs() -> Result<()> {
    let pool = ThreadPoolBuilder::new().num_threads(6).build().unwrap();
    pool.install(|| (0..6).into_par_iter().try_for_each(|_| run_stages()))
}

#[test]
fn from_several_threads_outside_the_pool() -> Result<()> {
    thread::scope(|scope| [(); 3].map(|()| scope.spawn(run_stages)).into_iter().try_for_each(|t| t.join().unwrap()))
}
