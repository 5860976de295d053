//! Each operation against `std` on the ranks' items joined. One body runs on threads, and with the `mpi` feature also
//! under `mpirun`.

mod faults;
mod moves;
#[cfg(feature = "mpi")]
mod mpirun;
#[cfg(feature = "mpi")]
mod nccl;
mod shares;
mod stages;
mod threads;
mod totals;

use impel::Result;
use impel_cluster::prelude::*;
use impel_emulator::Options;
use impel_tests::{emulated, is_chosen, on_hardware};
use std::time::Instant;

impel::kernels!();

/// What every rank runs.
type Body = fn(&Cluster) -> Result<()>;

/// A device on an emulator of its own.
fn emulator() -> Device {
    emulated(Options::default()).0.clone()
}

fn on_threads(body: Body) {
    on_hardware(|target| {
        [1, 2, 3, 5].into_iter().try_for_each(|size| {
            let devices = (0..size).map(|_| target.sibling()).collect::<Result<Vec<_>>>()?;
            Cluster::on_devices(devices, body).map(drop)
        })
    });
    if is_chosen("emulator") {
        Cluster::on_devices([emulator(), Device::cpu(), emulator()], body).unwrap();
    }
}

/// Says once what the cluster is, and what it has done.
fn report(cluster: &Cluster, what: &str) {
    if cluster.rank() == 0 {
        println!("{} ranks by {} on {} | {what}", cluster.size(), cluster.transport(), cluster.device().name());
    }
}

fn every_body(cluster: &Cluster) -> Result<()> {
    for (name, body) in BODIES {
        let start = Instant::now();
        body(cluster)?;
        report(cluster, &format!("{name} | {:.2?}", start.elapsed()));
    }
    report(cluster, &format!("all {} bodies passed | {:?}", BODIES.len(), cluster.stats()));
    Ok(())
}

/// Makes a test on threads of each body, and lists them all.
macro_rules! bodies {
    ($($module:ident::$name:ident,)*) => {
        const BODIES: &[(&str, Body)] = &[$((stringify!($name), $module::$name)),*];
        $(
            #[test]
            fn $name() {
                on_threads($module::$name);
            }
        )*
    };
}

bodies! {
    totals::reductions_keep_the_order_of_operands,
    totals::float_sums_have_the_same_bits_on_every_rank_and_run,
    totals::the_first_nan_or_the_first_tie_wins,
    totals::searches_find_the_first,
    totals::histograms_add_up,
    stages::a_range_is_spread_evenly,
    stages::per_item_stages_read_the_own_buffers,
    stages::scans_go_on_from_rank_to_rank,
    stages::runs_go_on_from_rank_to_rank,
    moves::sorts_are_stable_and_keep_each_length,
    moves::top_k_takes_the_first_of_ties,
    moves::partitions_bring_equal_keys_together,
    moves::groups_are_reduced_before_they_are_sent,
    moves::rebalancing_sends_only_what_must_move,
    faults::an_error_on_one_rank_is_one_on_all,
    faults::a_panic_between_ranks_is_an_error_on_all,
    faults::different_calls_are_an_error,
}
