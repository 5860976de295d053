//! Closures after `.with`, and clones of pipelines, against `std`.
//!
//! The items are mostly `ids`, which mean nothing without the table that is lent. `operations`, `collectives`, `sorting`,
//! `merging` and `bins` cover the kernels themselves.

use impel::{Error, Result, iter, prelude::*};
use impel_tests::{Affine, Target, assert_same, everywhere, h, running};
use std::{
    array,
    cmp::{Ordering, Reverse},
    fmt::Debug,
};

impel::kernels!();

const IDS: usize = 64;

/// A rank from 0 to 7 for each id.
fn ranks() -> [u32; IDS] {
    array::from_fn(|id| h(id) >> 29)
}

fn rank(id: &u32, ranks: &[u32]) -> u32 {
    ranks[*id as usize]
}

fn is_low(id: &u32, ranks: &[u32]) -> bool {
    rank(id, ranks) < 3
}

fn by_rank(a: &u32, b: &u32, ranks: &[u32]) -> Ordering {
    rank(a, ranks).cmp(&rank(b, ranks))
}

/// Goes between any two operands, which keeps the operator associative.
const GLUE: Affine = Affine { scale: 3, shift: 7 };

fn glue(a: Affine, b: Affine, glue: &[Affine]) -> Affine {
    a.then(glue[0]).then(b)
}

fn glued(a: Affine, b: Affine) -> Affine {
    glue(a, b, &[GLUE])
}

fn ids(device: &Target, len: usize) -> Vec<u32> {
    device.rng().words(len).into_iter().map(|word| word % IDS as u32).collect()
}

fn maps(device: &Target, len: usize) -> Vec<Affine> {
    device.rng().words(len).into_iter().map(Affine::of).collect()
}

fn sorted_by_rank(ids: &[u32]) -> Vec<u32> {
    let (mut sorted, ranks) = (ids.to_vec(), ranks());
    sorted.sort_by_key(|id| rank(id, &ranks));
    sorted
}

fn total(maps: &[Affine]) -> Option<Affine> {
    maps.iter().copied().reduce(glued)
}

fn inclusive(maps: &[Affine]) -> Vec<Affine> {
    running(maps.iter().copied(), glued)
}

fn exclusive(maps: &[Affine]) -> Vec<Affine> {
    running([GLUE].iter().chain(maps).copied().take(maps.len()), glued)
}

/// The values of each run of equal keys.
fn runs<'a>(keys: &'a [u32], mut values: &'a [Affine]) -> impl Iterator<Item = &'a [Affine]> {
    keys.chunk_by(u32::eq).map(move |run| values.split_off(..run.len()).unwrap())
}

#[test]
fn consumers() {
    everywhere(|device| {
        let ranks = ranks();
        let (table, lent) = (device.upload(&ranks)?, device.upload(&[GLUE])?);
        for len in device.few_lengths() {
            let (ids, maps) = (ids(device, len), maps(device, len));
            let x = device.upload(&ids)?;
            let with = x.iter().with(&table);

            let (low, high) = with.clone().partition(is_low)?;
            assert_eq!((low.to_vec()?, high.to_vec()?), ids.iter().partition(|id| is_low(id, &ranks)));

            let least = ids.iter().copied().min_by_key(|id| rank(id, &ranks));
            let greatest = ids.iter().copied().min_by_key(|id| Reverse(rank(id, &ranks)));
            assert_eq!((with.clone().min_by(by_rank)?, with.clone().min_by_key(rank)?), (least, least));
            assert_eq!((with.clone().max_by(by_rank)?, with.max_by_key(rank)?), (greatest, greatest));

            let mut sink = device.zeros::<Affine>(1)?;
            device.upload(&maps)?.iter().with(&lent).reduce_into(&mut sink, GLUE, glue)?;
            assert_eq!(sink.get(0)?, maps.into_iter().fold(GLUE, glued));
        }
        Ok(())
    });
}

#[test]
fn orders() {
    everywhere(|device| {
        let ranks = ranks();
        let table = device.upload(&ranks)?;
        for len in device.few_lengths() {
            let ids = ids(device, len);
            let x = device.upload(&ids)?;
            let with = x.iter().with(&table);

            let mut order = Vec::from_iter(0..len);
            order.sort_by_key(|&i| rank(&ids[i], &ranks));
            assert_same(&with.clone().argsort_by_key(rank)?.to_vec()?, order.clone());
            assert_same(&with.argsort_by(by_rank)?.to_vec()?, order);

            let (a, b) = ids.split_at(len / 3);
            let (a, b) = (device.upload(&sorted_by_rank(a))?, device.upload(&sorted_by_rank(b))?);
            let merged = a.iter().with(&table).ordered_by_key(rank).merge(&b).collect()?;
            assert_same(&merged.to_vec()?, sorted_by_rank(&ids));

            let is_sorted = |x: &DeviceVec<u32>| x.iter().with(&table).is_sorted_by(|a, b, t| by_rank(a, b, t).is_le());
            assert_eq!((is_sorted(&merged)?, is_sorted(&x)?), (true, ids == sorted_by_rank(&ids)));
        }
        Ok(())
    });
}

#[test]
fn top_k() {
    everywhere(|device| {
        let ranks = ranks();
        let table = device.upload(&ranks)?;
        // The last is long enough for a shortlist.
        for len in device.share([0, 1000, 300_001]) {
            let mut ids = ids(device, len);
            let top = device.upload(&ids)?.iter().with(&table).top_k_by_key(20, rank)?;
            ids.sort_by_key(|id| Reverse(rank(id, &ranks)));
            assert_same(&top.to_vec()?, ids.into_iter().take(20));
        }
        Ok(())
    });
}

#[test]
fn by_key() {
    everywhere(|device| {
        let lent = device.upload(&[GLUE])?;
        for len in device.few_lengths() {
            let (keys, maps) = (device.rng().keys(len), maps(device, len));
            let (k, v) = (device.upload(&keys)?, device.upload(&maps)?);
            let with = k.iter().zip(&v).with(&lent);

            let scanned = with.clone().inclusive_scan_by_key(glue).collect()?;
            assert_same(&scanned.to_vec()?, runs(&keys, &maps).flat_map(inclusive));
            let scanned = with.clone().exclusive_scan_by_key(GLUE, glue).collect()?;
            assert_same(&scanned.to_vec()?, runs(&keys, &maps).flat_map(exclusive));

            let reduced = with.reduce_by_key(glue);
            let totals = keys.chunk_by(u32::eq).map(|run| run[0]).zip(runs(&keys, &maps).filter_map(total));
            assert_same(&reduced.clone().collect()?.to_vec()?, totals);
            let again = reduced.map(|(key, total)| (key / 2, total)).with(&lent).reduce_by_key(glue).collect()?;
            let halves = Vec::from_iter(keys.iter().map(|key| key / 2));
            let totals = halves.chunk_by(u32::eq).map(|run| run[0]).zip(runs(&halves, &maps).filter_map(total));
            assert_same(&again.to_vec()?, totals);
        }
        Ok(())
    });
}

#[test]
fn segments() {
    everywhere(|device| {
        let ranks = ranks();
        let (table, lent) = (device.upload(&ranks)?, device.upload(&[GLUE])?);
        for len in device.few_lengths() {
            let (ids, maps, offsets) = (ids(device, len), maps(device, len), device.rng().offsets(len));
            let (x, v, o) = (device.upload(&ids)?, device.upload(&maps)?, device.upload(&offsets)?);

            let groups = x.iter().with(&table).chunk_by(|a, b, t| is_low(a, t) == is_low(b, t));
            let firsts = groups.with(&table).map(|id, t| rank(&id, t)).first().collect()?;
            let groups = ids.chunk_by(|a, b| is_low(a, &ranks) == is_low(b, &ranks));
            assert_same(&firsts.to_vec()?, groups.map(|group| rank(&group[0], &ranks)));

            let rows = v.iter().chunks(7).with(&lent);
            assert_same(&rows.clone().reduce(glue).collect()?.to_vec()?, maps.chunks(7).filter_map(total));
            assert_same(&rows.clone().inclusive_scan(glue).collect()?.to_vec()?, maps.chunks(7).flat_map(inclusive));
            let zipped = rows.clone().zip_total(|map, glue| map.then(glue[0]), glue).flatten().collect()?;
            let beside = |row: &[Affine]| total(&Vec::from_iter(row.iter().map(|map| map.then(GLUE)))).unwrap();
            assert_same(
                &zipped.to_vec()?,
                maps.chunks(7).flat_map(|row| row.iter().map(move |&map| (map, beside(row)))),
            );
            assert_same(&rows.exclusive_scan(GLUE, glue).collect()?.to_vec()?, maps.chunks(7).flat_map(exclusive));

            let totals = v.iter().segments(&o).with(&lent).reduce_or(GLUE, glue).collect()?;
            let segments = offsets.windows(2).map(|ends| &maps[ends[0] as usize..ends[1] as usize]);
            assert_same(&totals.to_vec()?, segments.map(|segment| total(segment).unwrap_or(GLUE)));
        }
        Ok(())
    });
}

#[test]
fn columns_become_shorter() {
    everywhere(|device| {
        let ranks = ranks();
        let table = device.upload(&ranks)?;
        for len in device.few_lengths() {
            let mut ids = ids(device, len);
            let mut x = device.upload(&ids)?;

            x.with(&table).retain(is_low)?;
            ids.retain(|id| is_low(id, &ranks));
            assert_same(&x.to_vec()?, ids.clone());

            x.with(&table).dedup_by_key(rank)?;
            ids.dedup_by_key(|id| rank(id, &ranks));
            assert_same(&x.to_vec()?, ids);
        }
        Ok(())
    });
}

#[test]
fn scans_in_place() {
    everywhere(|device| {
        let lent = device.upload(&[GLUE])?;
        for len in device.few_lengths() {
            let (keys, maps) = (device.rng().keys(len), maps(device, len));
            let k = device.upload(&keys)?;
            let after = |scan: &dyn Fn(&mut DeviceVec<Affine>) -> Result<()>| {
                let mut x = device.upload(&maps)?;
                scan(&mut x).and_then(|()| x.to_vec())
            };

            assert_same(&after(&|x| x.with(&lent).inclusive_scan_in_place(glue))?, inclusive(&maps));
            assert_same(&after(&|x| x.with(&lent).exclusive_scan_in_place(GLUE, glue))?, exclusive(&maps));
            let scanned = after(&|x| x.with(&lent).inclusive_scan_by_key_in_place(&k, glue))?;
            assert_same(&scanned, runs(&keys, &maps).flat_map(inclusive));
            let scanned = after(&|x| x.with(&lent).exclusive_scan_by_key_in_place(&k, GLUE, glue))?;
            assert_same(&scanned, runs(&keys, &maps).flat_map(exclusive));
        }
        Ok(())
    });
}

#[test]
fn buffers_of_another_device_are_refused() {
    everywhere(|device| {
        let other = device.sibling()?;
        let (table, lent) = (other.upload(&ranks())?, other.upload(&[GLUE])?);
        let (mut x, v) = (device.upload(&[1, 2, 3])?, device.upload(&[GLUE; 3])?);
        let errors = [
            x.iter().with(&table).top_k_by_key(1, rank).err(),
            v.iter().chunks(7).with(&lent).reduce(glue).collect().err(),
            x.with(&table).retain(is_low).err(),
        ];
        assert!(errors.iter().all(|error| matches!(error, Some(Error::DeviceMismatch { .. }))), "{errors:?}");
        assert_eq!(x.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

/// A pipeline and its clone each give the expected items, and it shows its type's name.
#[track_caller]
fn check_clone<T: Element + PartialEq + Debug>(
    name: &str,
    pipeline: impl DeviceIterator<Item = T> + Clone + Debug,
    expected: impl IntoIterator<Item = T>,
) -> Result<()> {
    assert!(format!("{pipeline:?}").starts_with(name), "{pipeline:?}");
    let first = pipeline.clone().collect()?.to_vec()?;
    assert_same(&pipeline.collect()?.to_vec()?, first.clone());
    assert_same(&first, expected);
    Ok(())
}

#[test]
fn clones() {
    everywhere(|device| {
        let ranks = ranks();
        let table = device.upload(&ranks)?;
        for len in device.share([0, 33, 2305]) {
            let ids = ids(device, len);
            let x = device.upload(&ids)?;

            let low: iter::Filter<iter::Lending<iter::Iter<u32>, _>, iter::InContext<_, &DeviceVec<u32>>> =
                x.iter().with(&table).filter(is_low);
            let sums = low.filter_map(|id| id.checked_sub(9)).inclusive_scan(u32::wrapping_add);
            let kept = ids.iter().filter(|id| is_low(id, &ranks)).filter_map(|id| id.checked_sub(9));
            check_clone("InclusiveScan", sums, running(kept, u32::wrapping_add))?;

            let pairs = ids.iter().flat_map(|&id| (0..id % 3).map(move |i| (id, i)));
            check_clone("Expand", x.iter().expand(|id| 0..id % 3), pairs)?;

            let doubled = device.range(0..len as u32).repeat_each(2);
            check_clone("Dedup", doubled.clone().dedup(), 0..len as u32)?;
            let merged: iter::Merge<_, _> = doubled.merge(device.range(0..len as u32));
            check_clone("Merge", merged, (0..len as u32).flat_map(|i| [i; 3]))?;
        }
        Ok(())
    });
}
