//! Maps, multimaps and joins.

use crate::{by_key, cases, keys, totals};
use impel::{Error, Result, prelude::*};
use impel_tests::{assert_same, everywhere};
use std::collections::BTreeMap;

#[test]
fn a_map_finds_its_keys_and_no_others() {
    everywhere(|device| {
        let mut rng = device.rng();
        for (len, distinct) in cases(device) {
            let keys = keys(&mut rng, len / 2, distinct);
            let first =
                device.upload(&keys)?.iter().enumerate().map(|(i, key)| (key, i as u64)).collect_map(u64::min)?;
            let (entries, expected) =
                (first.into_device_iter().collect()?.to_vec()?, totals(keys.iter().copied().zip(0..), u64::min));
            assert_eq!((first.len(), first.is_empty()), (expected.len(), keys.is_empty()));
            assert_same(&by_key(entries.clone()), expected);

            // A clone has the same places, and outlives the map.
            let first = { first }.clone();
            let sought: Vec<_> = keys.iter().flat_map(|&key| [key, key ^ 2]).chain([0, u64::MAX]).collect();
            let places: BTreeMap<_, _> =
                entries.iter().enumerate().map(|(i, &(key, value))| (key, (i, value))).collect();
            let uploaded = device.upload(&sought)?;
            let found = uploaded
                .iter()
                .with(&first)
                .map(|key, map| (map.index_of(&key).zip(map.get(&key)), map.contains_key(&key)));
            let expected = sought.iter().map(|key| (places.get(key).copied(), places.contains_key(key)));
            assert_same(&found.collect()?.to_vec()?, expected);
        }
        Ok(())
    });
}

fn positions(keys: &DeviceVec<u64>) -> Result<DeviceMultiMap<u64, u32>> {
    keys.iter().enumerate().map(|(i, key)| (key, i as u32)).collect_multimap()
}

fn joined(left: &DeviceVec<u64>, right: &DeviceMultiMap<u64, u32>) -> Result<Vec<((usize, u64), u32)>> {
    left.iter().enumerate().filter(|(i, _)| i % 9 != 4).join(right, |item| item.1).collect()?.to_vec()
}

#[test]
fn a_join_keeps_the_order_of_both_sides() {
    everywhere(|device| {
        let mut rng = device.rng();
        for (len, distinct) in
            device.share([(0, 1), (1, 1), (300, 1), (2000, 50), (5000, 900), (device.long() / 3, 1 << 20)])
        {
            let right = keys(&mut rng, len, distinct);
            let mut expected = BTreeMap::<_, Vec<_>>::new();
            right.iter().zip(0..).for_each(|(&key, i)| expected.entry(key).or_default().push(i));
            let values = |key: &u64| expected.get(key).map_or(&[][..], |values| values);
            let left: Vec<_> = expected.keys().rev().flat_map(|&key| [key, key ^ 2]).chain([7]).collect();
            let (multimap, uploaded) = (positions(&device.upload(&right)?)?, device.upload(&left)?);

            let kept = left.iter().copied().enumerate().filter(|(i, _)| i % 9 != 4);
            assert_same(
                &joined(&uploaded, &multimap)?,
                kept.flat_map(|item| values(&item.1).iter().map(move |&i| (item, i))),
            );

            let multimap = { multimap }.clone();
            assert_eq!((multimap.len(), multimap.is_empty()), (len, len == 0));
            assert_same(
                &by_key(multimap.iter().collect()?.to_vec()?),
                by_key(right.iter().copied().zip(0..).collect()),
            );
            let ends =
                uploaded.iter().with(&multimap).map(|key, map| (map.contains_key(&key), map.get(&key).last().copied()));
            let expected = left.iter().map(|key| (expected.contains_key(key), values(key).last().copied()));
            assert_same(&ends.collect()?.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn closures_after_with() {
    everywhere(|device| {
        let (table, left) = (device.upload(&[7u64, 3])?, device.upload(&[0usize, 1, 0])?);
        let right = positions(&device.upload(&[3, 7, 7])?)?;
        let pairs = left
            .iter()
            .with(&table)
            .join(&right, |&i, table| table[i])
            .map(|(i, position)| (i as u64, u64::from(position)));
        let sums = pairs.with(&table).group_reduce(|a, b, table| (a + b) % table[0])?;
        assert_same(&by_key(sums.to_vec()?), [(0, 1 + 2 + 1 + 2), (1, 0)]);
        Ok(())
    });
}

#[test]
fn a_map_of_another_device_is_refused() {
    everywhere(|device| {
        let elsewhere = positions(&device.sibling()?.upload(&[1, 2])?)?;
        assert!(matches!(joined(&device.upload(&[1])?, &elsewhere), Err(Error::DeviceMismatch { .. })));
        Ok(())
    });
}
