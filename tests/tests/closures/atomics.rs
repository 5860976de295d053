//! Atomics in buffers and in locals.

use crate::{agrees, words};
use impel::prelude::*;
use impel_tests::{assert_same, everywhere};
use std::sync::atomic::{
    AtomicBool, AtomicI16, AtomicI64, AtomicPtr, AtomicU8, AtomicU32,
    Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst},
};

#[test]
fn atomics_with_every_ordering() {
    everywhere(|target| {
        let n = if target.is_slow() { 500 } else { 5000 };
        let (mut words, mut longs) = (target.zeros::<u32>(6)?, target.zeros::<i64>(2)?);
        target.range(0..n).with((words.as_atomic(), longs.as_atomic())).for_each(|i: u32, (words, longs)| {
            words[0].fetch_add(1, Relaxed);
            words[1].fetch_max(i, Acquire);
            words[2].fetch_xor(i + 1, Release);
            let mut seen = words[3].load(Acquire);
            while let Err(newer) = words[3].compare_exchange_weak(seen, seen + 2, AcqRel, Acquire) {
                seen = newer;
            }
            words[4].store(7, SeqCst);
            words[5].fetch_add(u32::from(longs[0].swap(1, SeqCst) == 0), SeqCst);
            longs[1].fetch_sub(1 << 33, AcqRel);
        })?;
        assert_eq!(words.to_vec()?, [n, n - 1, (1..=n).fold(0, |a, b| a ^ b), 2 * n, 7, 1]);
        assert_eq!(longs.to_vec()?, [1, -i64::from(n) << 33]);
        Ok(())
    });
}

/// Does each operation to the cell that `$cell` gives for its number, and lists what they return.
macro_rules! every_operation {
    ($cell:expr, $value:expr) => {{
        let (cell, value) = ($cell, $value);
        cell(0).store(value, Release);
        [
            cell(1).fetch_add(value, Relaxed),
            cell(2).fetch_sub(3, AcqRel),
            cell(3).fetch_and(value | 5, Relaxed),
            cell(4).fetch_nand(value, SeqCst),
            cell(5).fetch_or(9, Relaxed),
            cell(6).fetch_xor(value, Relaxed),
            cell(7).fetch_min(value, Acquire),
            cell(8).fetch_max(value / 2, Relaxed),
            cell(9).swap(value % 2, SeqCst),
            cell(10).compare_exchange(1, value, AcqRel, Acquire).unwrap_or_else(|found| !found),
            cell(11).fetch_update(SeqCst, Relaxed, |old| Some(old ^ 6)).unwrap_or(0),
            cell(12).load(Acquire),
        ]
    }};
}

#[test]
fn atomics_in_local_arrays() {
    agrees(&words(), |word| {
        let at = |step: u32| (word >> step) as usize % 2;
        let (bytes, shorts) = ([1, 2].map(AtomicU8::new), [-1, 2].map(AtomicI16::new));
        let (words, longs) = ([1, 2].map(AtomicU32::new), [1, -2].map(AtomicI64::new));
        let (flags, pointers) =
            ([false, true].map(AtomicBool::new), [const { AtomicPtr::new(std::ptr::null_mut()) }; 2]);
        pointers[at(0)].swap(words[0].as_ptr(), SeqCst);
        (
            (
                every_operation!(|step| &bytes[at(step)], word as u8),
                every_operation!(|step| &shorts[at(step)], word as i16),
            ),
            (
                every_operation!(|step| &words[at(step)], word),
                every_operation!(|step| &longs[at(step)], -i64::from(word)),
            ),
            flags[at(0)].fetch_not(SeqCst) ^ flags[at(1)].compare_exchange(true, false, SeqCst, SeqCst).is_ok(),
            pointers[at(1)].load(SeqCst).is_null(),
        )
    });
}

#[test]
fn an_atomic_that_is_either_local_or_in_a_buffer() {
    let step = |index: usize, cells: &[AtomicU32]| {
        let (own, word) = ([1, 2].map(AtomicU32::new), (index as u32).wrapping_mul(0x9E37_79B9));
        every_operation!(|step: u32| if word >> step & 4 == 0 { &own[index % 2] } else { &cells[index] }, word)
    };
    everywhere(|target| {
        let (mut cells, expected) = (target.zeros::<u32>(300)?, [const { AtomicU32::new(0) }; 300]);
        let found = target.range(0..300usize).with(cells.as_atomic()).map(step).collect()?;
        assert_same(&found.to_vec()?, (0..300).map(|index| step(index, &expected)));
        assert_same(&cells.to_vec()?, expected.map(AtomicU32::into_inner));
        Ok(())
    });
}
