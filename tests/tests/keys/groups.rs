//! `group_reduce` and `distinct`.

use crate::{by_key, cases, keys, totals};
use impel::{Result, prelude::*};
use impel_emulator::Options;
use impel_tests::{assert_same, emulated, everywhere, h, on_hardware};
use std::{collections::BTreeSet, iter::repeat, sync::atomic::Ordering::Relaxed};

/// One kernel for all tests of plain sums.
pub fn sums(keys: &DeviceVec<u64>) -> Result<DeviceVec<(u64, u64)>> {
    keys.iter().enumerate().map(|(i, key)| (key, u64::from(h(i)))).group_reduce(u64::wrapping_add)
}

pub fn expected_sums(keys: &[u64]) -> Vec<(u64, u64)> {
    totals(keys.iter().enumerate().map(|(i, &key)| (key, h(i).into())), u64::wrapping_add)
}

#[test]
fn sums_of_any_number_of_keys() {
    everywhere(|device| {
        let mut rng = device.rng();
        for (len, distinct) in cases(device) {
            let keys = keys(&mut rng, len, distinct);
            assert_same(&by_key(sums(&device.upload(&keys)?)?.to_vec()?), expected_sums(&keys));
        }
        Ok(())
    });
}

#[test]
fn more_keys_than_the_tables_of_all_partitions_hold() {
    on_hardware(|device| {
        let len = if device.is_fast() { 6_000_000 } else { 300_000 };
        let keys: Vec<_> = (0..len).map(|i| u64::from(h(i % (len / 6 * 5))) << 32).collect();
        assert_same(&by_key(sums(&device.upload(&keys)?)?.to_vec()?), expected_sums(&keys));
        Ok(())
    });
}

#[test]
fn wide_keys_and_padded_values_after_a_filter_whose_closure_runs_once() {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Element)]
    struct Wide {
        name: [u8; 13],
        kind: Option<u8>,
        number: u128,
    }
    fn entry(key: u64) -> (Wide, (f64, u32)) {
        let mut name = [b'x'; 13];
        (name[0], name[12]) = (key as u8 % 3, (key >> 8) as u8);
        let kind = (!key.is_multiple_of(5)).then_some(0);
        (Wide { name, kind, number: u128::from(key / 7) << 64 }, (f64::from(key as u16), 1))
    }
    let add = |a: (f64, u32), b: (f64, u32)| (a.0 + b.0, a.1 + b.1);
    assert_eq!(size_of::<Wide>(), 32);
    everywhere(|device| {
        for (len, distinct) in device.share([(3, 2), (5000, 9), (device.long() / 2, 3000)]) {
            let (keys, mut calls) = (keys(&mut device.rng(), len, distinct), device.zeros::<u32>(1)?);
            let uploaded = device.upload(&keys)?;
            let kept = uploaded.iter().with(calls.as_atomic()).filter(|key, calls| {
                calls[0].fetch_add(1, Relaxed);
                key % 11 != 3
            });
            let expected = totals(keys.iter().filter(|&key| key % 11 != 3).map(|&key| entry(key)), add);
            assert_same(&by_key(kept.map(entry).group_reduce(add)?.to_vec()?), expected);
            assert_eq!(calls.get(0)? as usize, len);
        }
        Ok(())
    });
}

/// On the emulator the longest inputs take several chunks, between which the scan must keep its place.
#[test]
fn distinct_bytes_of_a_scan() {
    everywhere(|device| {
        for len in device.share([0, 1, 700, 5000, device.long(), 3 * device.long() / 2]) {
            let steps: Vec<_> = (0..len).map(|i| u8::from(h(i).is_multiple_of(400))).collect();
            let mut found = device.upload(&steps)?.iter().inclusive_scan(u8::wrapping_add).distinct()?.to_vec()?;
            found.sort();
            let sums =
                steps.iter().scan(0, |sum: &mut u8, &step| Some(*sum).inspect(|_| *sum = sum.wrapping_add(step)));
            let last = (len > 0).then(|| steps.iter().fold(0u8, |sum, &step| sum.wrapping_add(step)));
            assert_same(&found, sums.skip(1).chain(last).collect::<BTreeSet<_>>());
        }
        Ok(())
    });
}

/// A keyed reduce hands some items on late, and rows pick a tile of their own. Entries of 24 bytes make chunks that
/// would end among the tiles that hold one row.
#[test]
fn after_stages_that_share_out_their_own_work() {
    everywhere(|device| {
        for (len, width) in
            device.share([(1, 1), (3000, 7), (2000, 1500), (device.long(), 1500), (device.long(), 3000)])
        {
            let keys = keys(&mut device.rng(), len, 700);
            let (uploaded, add) = (device.upload(&keys)?, u64::wrapping_add);
            let runs = uploaded.iter().map(|key| (key, 1)).reduce_by_key(add).group_reduce(add)?;
            assert_same(&by_key(runs.to_vec()?), totals(keys.iter().map(|&key| (key, 1)), add));

            let rows = uploaded.iter().chunks(width).zip_total(|key| key, add).flatten();
            let rows = rows.map(|(key, total)| ([key, 0], total)).group_reduce(add)?;
            let beside_total = |row: &[u64]| {
                row.iter().map(|&key| [key, 0]).zip(repeat(row.iter().copied().fold(0, add))).collect::<Vec<_>>()
            };
            assert_same(&by_key(rows.to_vec()?), totals(keys.chunks(width).flat_map(beside_total), add));
        }
        Ok(())
    });
}

/// Its values are one word, some of which is padding.
#[test]
fn a_bounded_vector_in_a_batch() {
    everywhere(|device| {
        let mut odd = BoundedVec::with_capacity(device, 3000)?;
        let counts = device.batch(|| {
            device.range(0..4001u64).filter(|i| i % 2 == 1).collect_bounded(&mut odd)?;
            odd.iter().map(|i| (i % 10, (1u32, (i % 200) as u8))).group_reduce(|a, b| (a.0 + b.0, a.1.max(b.1)))
        })?;
        assert_same(&by_key(counts.to_vec()?), [1, 3, 5, 7, 9].map(|digit| (digit, (400, 190 + digit as u8))));
        Ok(())
    });
}

#[test]
fn memory_follows_the_keys() -> Result<()> {
    let keys: Vec<_> = (0..150_000).map(|i| u64::from(h(i) % 100)).collect();
    // The entries alone would take 2400 kB.
    let (device, _) = emulated(Options { memory_limit: size_of_val(&keys[..]) + 800_000, ..Options::default() });
    assert_same(&by_key(sums(&device.upload(&keys)?)?.to_vec()?), expected_sums(&keys));
    Ok(())
}
