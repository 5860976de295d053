//! The shapes that follow from a chip's limits.

use impel_emulator::chips::{H100, RTX_3090, RTX_5090, T4};
use impel_kernels::{
    sort::{Itself, radix::Sweep},
    source::Slice,
    tuning::{
        Limits, Profile,
        sort::{ForRadix, Shaped},
    },
};

const CHIPS: [Limits; 4] = [T4, RTX_3090, RTX_5090, H100];

/// The warps that hold rows in a radix pass, and the blocks that then fit on a multiprocessor.
fn radix<T: Copy + impel_kernels::sort::Key, const TRUSTED: bool>(limits: Limits) -> (usize, usize) {
    let shared_bytes = Sweep::<Slice<T>, Itself, T, ForRadix<Slice<T>, T>, TRUSTED>::shared_bytes;
    let warps = limits.radix_warps(ForRadix::<Slice<T>, T>::SHAPE, 1 << 20, shared_bytes);
    (warps, limits.resident_blocks(256, shared_bytes(warps)))
}

#[test]
fn a_radix_pass_has_two_blocks_unless_one_holds_more_rows() {
    assert_eq!(CHIPS.map(radix::<u32, true>), [(6, 1), (4, 2), (4, 2), (8, 3)]);
    // These have the largest tiles of their shapes, since they store digits too.
    for (warps, blocks) in [radix::<u32, false>(H100), radix::<u64, false>(H100), radix::<u128, false>(H100)] {
        assert_eq!((warps, blocks), (8, 2));
    }
}

#[test]
fn a_table_of_samples_leaves_most_of_the_cache() {
    let len = 1 << 30;
    let table_kib = |limits: Limits| len / limits.sample_spacing(4, len, len).unwrap() * 4 / 1024;
    assert_eq!(CHIPS.map(table_kib), [682, 1024, 8192, 8192]);
}

#[test]
fn a_few_costly_items_go_to_the_warps_that_a_chip_holds() {
    let map = Profile { loaded: 4, ..Profile::column::<f32>() };
    for (limits, threads) in CHIPS.into_iter().zip([1024, 1536, 1536, 2048]) {
        let lanes = limits.processors * threads;
        assert_eq!([lanes - 1, lanes].map(|work| limits.spread_tile(&map, work).warps), [4, 8]);
    }
}
