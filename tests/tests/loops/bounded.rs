//! Vectors whose length stays on the device.

use crate::counting_waits;
use impel::{Error, Result, prelude::*};
use impel_tests::{Affine, Kind, assert_same, everywhere, h, running};
use std::{mem, sync::atomic::Ordering::Relaxed};

fn fill(vec: &mut BoundedVec<u32>, len: usize) -> Result<()> {
    vec.device().clone().range(0..len).map(h).collect_bounded(vec)
}

#[test]
fn pipelines_see_the_length_and_not_the_capacity() {
    everywhere(|device| {
        let capacity = device.lengths().into_iter().max().unwrap() + 100;
        let (mut x, mut y) =
            (BoundedVec::with_capacity(device, capacity)?, BoundedVec::with_capacity(device, capacity)?);
        let mut total = device.upload(&[Affine::of(1)])?;
        assert!(x.is_empty()? && x.capacity() == capacity);
        for len in device.lengths().into_iter().rev() {
            device.batch(|| {
                fill(&mut x, len)?;
                x.iter()
                    .filter(|word| word % 3 != 0)
                    .map(Affine::of)
                    .inclusive_scan(Affine::then)
                    .collect_bounded(&mut y)?;
                x.iter().map(Affine::of).reduce_into(&mut total, Affine::of(9), Affine::then)
            })?;
            let words = || (0..len).map(h);
            assert_same(&y.to_vec()?, running(words().filter(|word| word % 3 != 0).map(Affine::of), Affine::then));
            assert_eq!(total.get(0)?, words().map(Affine::of).fold(Affine::of(9), Affine::then));
            assert_eq!(x.len()?, len);
        }
        Ok(())
    });
}

#[test]
fn every_kind_of_consumer_follows() {
    everywhere(|device| {
        for len in device.few_lengths() {
            let (mut x, words) = (BoundedVec::with_capacity(device, 2 * len + 5)?, || (0..len).map(h));
            fill(&mut x, len)?;
            assert_same(&x.iter().collect()?.to_vec()?, words());
            assert_eq!(x.iter().max()?, words().max());
            assert_eq!(x.iter().expand(|word| 0..word % 4).count()?, words().map(|word| word as usize % 4).sum());
            let odd = words().filter(|word| word % 2 == 1).count();
            assert_eq!(x.iter().map(|word| word % 2).histogram(2)?.to_vec()?, [len - odd, odd]);
        }
        Ok(())
    });
}

#[test]
fn a_clone_has_its_own_items_and_does_not_wait_for_their_number() {
    everywhere(|device| {
        for (len, capacity) in [(0, 0), (0, 9), (700, 700), (700, 3000)] {
            let mut x = BoundedVec::with_capacity(device, capacity)?;
            let (copy, waits) = counting_waits(device, || {
                device.batch(|| {
                    fill(&mut x, len)?;
                    let copy = x.clone();
                    fill(&mut x, len / 2).map(|()| copy)
                })
            })?;
            assert!(waits <= 1 && copy.capacity() == capacity, "{waits} waits");
            assert_same(&copy.to_vec()?, (0..len).map(h));

            let mut skipped = None;
            let outcome = device.batch(|| {
                fill(&mut x, capacity + 1)?;
                x.try_clone().map(|copy| skipped = Some(copy))
            });
            assert!(matches!(outcome, Err(Error::SinkTooShort { .. })), "{outcome:?}");
            assert!(skipped.map_or(Ok(true), |copy| copy.is_empty())?);
        }
        Ok(())
    });
}

#[test]
fn rows_of_any_length_expand_into_one() {
    everywhere(|device| {
        for len in device.few_lengths() {
            let offsets = device.rng().offsets(len * if device.is_fast() { 40 } else { 3 });
            let ranges: Vec<_> = offsets.windows(2).map(|ends| (ends[0], ends[1])).collect();
            let (rows, mut out) = (device.upload(&ranges)?, BoundedVec::with_capacity(device, 40 * len)?);
            let mut bounded = BoundedVec::with_capacity(device, ranges.len() + 7)?;
            let expected =
                || ranges.iter().flat_map(|&(start, end)| (start..end).filter(|i| i % 5 != 0).map(move |i| i ^ start));
            let (range, keep) =
                (|(start, end)| start..end, |((start, _), i): ((u32, u32), u32)| (i % 5 != 0).then_some(i ^ start));
            rows.iter().expand(range).filter_map(keep).collect_bounded(&mut out)?;
            assert_same(&out.to_vec()?, expected());
            rows.iter().collect_bounded(&mut bounded)?;
            fill(&mut out, 0)?;
            bounded.iter().expand(range).filter_map(keep).collect_bounded(&mut out)?;
            assert_same(&out.to_vec()?, expected());
        }
        Ok(())
    });
}

#[test]
fn too_many_items_are_an_error_that_leaves_the_first() {
    everywhere(|device| {
        for room in device.share([0, 1, 999]) {
            let mut x = BoundedVec::with_capacity(device, room)?;
            let outcome = fill(&mut x, 1000);
            assert!(
                matches!(outcome, Err(Error::SinkTooShort { room: r, items: 1000, .. }) if r == room),
                "{outcome:?}"
            );
            assert_same(&x.to_vec()?, (0..room).map(h));
            let mut expand =
                |len: usize| device.repeat(len, 2).expand(|len| 0..len).map(|(_, i)| !h(i)).collect_bounded(&mut x);
            assert!(matches!(expand(usize::MAX - 5), Err(Error::TooLong { .. })));
            // It would take minutes to its end.
            let endless = if device.kind == Kind::Gpu { 1 << 38 } else { 1 << 26 };
            assert!(matches!(expand(endless), Err(Error::SinkTooShort { .. })));
            assert_same(&x.to_vec()?, (0..room).map(|i| !h(i)));
        }
        Ok(())
    });
}

#[test]
fn a_search_of_a_graph_waits_once() {
    everywhere(|device| {
        // A ring in which each vertex also leads to the one at twice its number.
        let n = device.long() as u32 / 8;
        let targets: Vec<_> = (0..n).flat_map(|v| [(v + 1) % n, 2 * v % n]).collect();
        let mut expected = vec![u32::MAX; n as usize];
        let (mut frontier, mut levels) = (vec![0], 0);
        expected[0] = 0;
        while !frontier.is_empty() {
            levels += 1;
            let reached = frontier.iter().flat_map(|&v| &targets[2 * v..][..2]).map(|&v| v as usize);
            frontier =
                reached.filter(|&v| expected[v] == u32::MAX && mem::replace(&mut expected[v], levels) != 0).collect();
        }

        let (targets, mut seen) = (device.upload(&targets)?, device.repeat(u32::MAX, n as usize).collect()?);
        seen.slice_mut(..1)?.fill(0)?;
        let [mut frontier, mut next] = [(); 2].map(|()| BoundedVec::with_capacity(device, n as usize).unwrap());
        fill(&mut frontier, 1)?;
        let level = |distance| {
            let reached = frontier.iter().expand(|v| 2 * v..2 * v + 2).map(|(_, edge)| edge).gather_from(&targets);
            reached
                .with(seen.as_atomic())
                .filter(move |&v, seen| seen[v as usize].compare_exchange(u32::MAX, distance, Relaxed, Relaxed).is_ok())
                .collect_bounded(&mut next)?;
            mem::swap(&mut frontier, &mut next);
            Ok(())
        };
        let ((), waits) = counting_waits(device, || device.batch(|| (1..=levels).try_for_each(level)))?;
        assert_eq!(waits, u64::from(device.kind != Kind::Cpu));
        assert_same(&seen.to_vec()?, expected);
        assert!(frontier.is_empty()?);
        Ok(())
    });
}
