//! Keys of 64 bits, however they are spread, and the ways that a sort by key takes for few rows.

use crate::{sorted_by_key, with_few_rows};
use impel::{Result, prelude::*};
use impel_emulator::Options;
use impel_tests::{Kind, Target, assert_same, emulated, everywhere};
use std::cmp::Ordering;

/// The bits of a double, and the position that its row started at.
type Row = (u64, u32);

fn double(row: &Row) -> f64 {
    f64::from_bits(row.0)
}

fn by_value(left: &Row, right: &Row) -> Ordering {
    let (left, right) = (double(left), double(right));
    left.partial_cmp(&right).unwrap_or(left.is_nan().cmp(&right.is_nan()))
}

/// Random bits under a mask. One bit of the exponent is clear, so that none is a NaN.
fn masked(device: &Target, len: usize, mask: u64) -> Vec<u64> {
    let words = device.rng().words(2 * len);
    words.chunks(2).map(|two| (u64::from(two[0]) << 32 | u64::from(two[1])) & mask & !(1 << 62)).collect()
}

/// Random keys, some of which are far apart but agree in their leading digits. The longest such clump takes several of the
/// emulator's tiles.
fn clumped(device: &Target, len: usize) -> Vec<u64> {
    let mut keys = masked(device, len, u64::MAX);
    let mut places = (0..len).map(|i| i * 7919 % len);
    for (size, mask) in (2..36).chain([63, 64, 65, 97, 1300]).zip([0x0301, 0xFFFF, 0].into_iter().cycle().skip(1)) {
        let leading = keys[size] & !0xFFFF;
        places.by_ref().take(size).for_each(|place| keys[place] = leading | keys[place] & mask);
    }
    let special = [0.0, -0.0, 5e-324, f64::NAN, -f64::NAN, -5e-324, f64::INFINITY, f64::NEG_INFINITY];
    special.repeat(3).into_iter().zip(places).for_each(|(value, place)| keys[place] = f64::to_bits(value));
    keys
}

/// Demands the positions that a stable sort gives. To sort millions of items unoptimised would take minutes.
fn assert_stable<T>(order: &[usize], items: &[T], compare: fn(&T, &T) -> Ordering) {
    assert_eq!(order.len(), items.len());
    assert!(order.iter().all(|&i| i < items.len()));
    let is_astray = |pair: &[usize]| compare(&items[pair[0]], &items[pair[1]]).then(pair[0].cmp(&pair[1])).is_ge();
    assert_eq!(order.windows(2).position(is_astray), None, "of {} items", items.len());
}

/// Sorts in place, into a new buffer, and by position.
fn check(device: &Device, keys: &[u64]) -> Result<()> {
    let rows: Vec<Row> = keys.iter().copied().zip(0..).collect();
    let mut x = device.upload(&rows)?;
    let sorted = x.iter().sorted_by_key(double)?.to_vec()?;
    let order = Vec::from_iter(sorted.iter().map(|row| row.1 as usize));
    assert_stable(&order, &rows, by_value);
    assert_same(&sorted, order.iter().map(|&i| rows[i]));
    assert_same(&x.to_vec()?, rows);
    x.sort_by_key(double)?;
    assert_same(&x.to_vec()?, sorted);

    let halves = device.upload(&Vec::from_iter(keys.iter().map(|&key| ((key >> 32) as u32, key as u32))))?;
    assert_stable(&halves.iter().argsort()?.to_vec()?, keys, u64::cmp);
    Ok(())
}

/// So many rows that their ties are sampled. For a multiple of 7 the emulator's `argsort` sorts twice.
fn sampled(device: &Target) -> usize {
    if device.kind == Kind::Gpu && !device.is_slow() { (1 << 23) + 33 } else { 5999 }
}

#[test]
fn however_many_passes_run() {
    // Digits that never vary, an odd number that do, and leading ones that tell too few rows apart or just enough.
    const MASKS: [u64; 6] = [0, 0xFF00, 0x0F_FFFF, 0xFF_FFFF_FFFF, 0x0301_0000_0001_FFFF, 0x0F3F_0F00_00FF_FF03];
    everywhere(|device| {
        for mask in device.share(MASKS) {
            check(device, &masked(device, sampled(device) - 1, mask))?;
        }
        device.share([0, 1, 2, 574, 577, 2100]).into_iter().try_for_each(|len| check(device, &masked(device, len, !0)))
    });
}

#[test]
fn ties_in_the_leading_digits() {
    everywhere(|device| {
        for len in device.share([0, 1, 2].map(|more| sampled(device) + more)) {
            device.batch(|| check(device, &clumped(device, len)))?;
        }
        Ok(())
    });
}

#[test]
fn ties_do_not_race_in_device_memory() -> Result<()> {
    let (device, _) = emulated(Options { device_races: true, ..Options::default() });
    check(&device, &clumped(&device, 6016))
}

#[test]
fn few_rows_end_in_the_output_however_many_passes_run() {
    everywhere(|device| {
        for mask in device.share([0, 0xFF00, 0xFF00_FFFF]) {
            let len = if device.kind == Kind::Emulator { 1000 } else { 20_000 };
            let words = Vec::from_iter(device.rng().words(len).iter().map(|word| word & mask));
            let (mut x, expected) = (device.upload(&words)?, sorted_by_key(&words, |&word| word));
            assert_same(&x.iter().sorted()?.to_vec()?, expected.iter().copied());
            x.sort()?;
            assert_same(&x.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn few_rows_with_extreme_keys() {
    // Both zeros, both infinities and two NaNs. As pairs of words they have the least and the greatest key.
    const KEYS: [u64; 8] = [0, 1, 1 << 32, 1 << 63, 0x7FF << 52, 0xFFF << 52, u64::MAX - 1, u64::MAX];
    with_few_rows(|device, len| {
        check(device, &Vec::from_iter(device.rng().words(len).into_iter().map(|word| KEYS[word as usize % 8])))
    });
}

#[test]
fn a_small_sort_is_one_launch() {
    everywhere(|device| {
        let words = device.rng().words(if device.kind == Kind::Emulator { 700 } else { 10_000 });
        let (mut x, before) = (device.upload(&words)?, device.stats().launches);
        let sorted = x.iter().sorted()?;
        x.sort()?;
        if device.kind != Kind::Cpu {
            assert_eq!(device.stats().launches - before, 2);
        }
        assert_same(&x.to_vec()?, sorted_by_key(&words, |&word| word));
        assert_same(&sorted.to_vec()?, x.to_vec()?);
        Ok(())
    });
}

/// On a GPU a closure without buffers has no state, and the PTX build refuses this one.
#[cfg(not(feature = "cuda"))]
#[test]
fn passes_are_left_out_and_a_key_that_changes_then_loses_no_row() -> Result<()> {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let (device, _) = emulated(Options::default());
    let calls = |keys: Vec<u64>, honest_calls: usize| {
        let rows: Vec<Row> = keys.into_iter().zip(0..).collect();
        CALLS.store(0, Relaxed);
        let found = device.upload(&rows)?.iter().sorted_by_key(move |row| match CALLS.fetch_add(1, Relaxed) {
            call if call < honest_calls => row.0,
            call => u64::from(impel_tests::h(call) >> 16) | u64::from(impel_tests::h(call / 40)) << 32,
        })?;
        assert_same(&sorted_by_key(&found.to_vec()?, |row| row.1), rows);
        Ok::<_, impel::Error>(CALLS.load(Relaxed))
    };
    // Each pass asks once for each row, and so do the count and the marks.
    assert!(calls(masked(&device, 3072, !0), usize::MAX)? < 6 * 3072);
    assert!(calls(masked(&device, 3072, 0x0101_0101_0101_0101), usize::MAX)? > 9 * 3072);
    [2, 3, 4, 5].into_iter().try_for_each(|rounds| calls(masked(&device, 3072, !0), rounds * 3072 + 700).map(drop))
}
