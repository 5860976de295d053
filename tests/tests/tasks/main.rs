//! Everyday Thrust tasks, each written as a user would and checked against plain Rust or a worked answer.

mod elementwise;
mod ordering;
mod reductions;
mod scans;
mod views;

impel::kernels!();

/// Enough for a few tiles.
const N: usize = 10_007;

/// `N` scrambled numbers below `end`.
fn numbers(seed: u64, end: u32) -> Vec<u32> {
    impel_tests::Rng::new(seed).words(N).into_iter().map(|word| word % end).collect()
}
