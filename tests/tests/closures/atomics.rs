//! Atomics in buffers and in locals.

use crate::{agrees, words};
use impel::{AtomicF32, AtomicF64, prelude::*};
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

/// Does each operation once to each pair of awkward values, and then from many threads to the same cells.
macro_rules! float_atomics {
    ($name:ident, $float:ident, $atomic:ident) => {
        #[test]
        fn $name() {
            let (least, normal) = ($float::from_bits(1), $float::MIN_POSITIVE);
            // Round the value from which an `f32` takes the GPU's own sum.
            let edge = (22..27).map(|shift| normal * (1 << shift) as $float).flat_map(|v| [v, v.next_down()]);
            let sizes = [0.0, least, normal.next_down(), normal, 1.5, $float::MAX, $float::INFINITY, $float::NAN];
            let values = Vec::from_iter(sizes.into_iter().chain(edge).flat_map(|v| [v, -v]));
            let pairs = Vec::from_iter(values.iter().flat_map(|&old| values.iter().map(move |&new| (old, new))));
            let bits = |v: $float| (!v.is_nan()).then(|| v.to_bits());
            assert!(values.iter().all(|&v| $atomic::from(v).into_inner().to_bits() == v.to_bits()));
            let results = |&(old, new): &($float, $float)| {
                let mut numbers = Vec::from_iter([old, new].into_iter().filter(|v| !v.is_nan()));
                numbers.sort_by($float::total_cmp);
                [old + new, *numbers.first().unwrap_or(&old), *numbers.last().unwrap_or(&old), new]
            };
            everywhere(|target| {
                let olds = Vec::from_iter(pairs.iter().flat_map(|pair| [pair.0; 4]));
                let (x, mut cells) = (target.upload(&pairs)?, target.upload(&olds)?);
                let returned = x.iter().enumerate().with(cells.as_atomic()).map(|(i, (_, new)), cells| {
                    let cells = &cells[4 * i..];
                    let (sum, min) = (cells[0].fetch_add(new, Relaxed), cells[1].fetch_min(new, AcqRel));
                    [sum, min, cells[2].fetch_max(new, Relaxed), cells[3].swap(new, Relaxed)]
                });
                let returned = returned.collect()?.to_vec()?.concat();
                assert_same(&Vec::from_iter(returned.into_iter().map(bits)), olds.into_iter().map(bits));
                let found = Vec::from_iter(cells.to_vec()?.into_iter().map(bits));
                assert_same(&found, pairs.iter().flat_map(results).map(bits));

                let n = if target.is_slow() { 500 } else { 5000 };
                let mut cells = target.upload(&[0.0, 0.0, -$float::NAN, $float::NAN, 0.0])?;
                target.range(0..n).with(cells.as_atomic()).for_each(move |i: i32, cells| {
                    let own = $atomic::new(i as $float);
                    own.fetch_add(-100.0, SeqCst);
                    cells[0].fetch_add((i % 2) as $float, SeqCst);
                    cells[1].fetch_add(least, Release);
                    cells[2].fetch_min(own.load(Relaxed), Relaxed);
                    cells[3].fetch_max(own.load(Acquire), Acquire);
                    cells[4].store(2.5, Relaxed);
                })?;
                let n = n as $float;
                assert_eq!(cells.to_vec()?, [n / 2.0, n * least, -100.0, n - 101.0, 2.5]);
                Ok(())
            });
        }
    };
}
float_atomics!(atomics_of_f32, f32, AtomicF32);
float_atomics!(atomics_of_f64, f64, AtomicF64);

/// Compiles only if generic code over integers still sees their own cells.
fn _lend<T: impel::Atomic>(x: &mut DeviceVec<T>, visit: impl Fn(&T::Cell) + impel::DeviceClosure) -> impel::Result<()> {
    x.device().clone().range(0..x.len()).with(x.as_atomic()).for_each(move |i, cells: &[T::Cell]| visit(&cells[i]))
}
