//! A fused pass gives what its stages give one by one, and runs each closure once.

use impel::prelude::*;
use impel_tests::{Affine, Kind, assert_same, everywhere};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[test]
fn fused_equals_step_by_step() {
    everywhere(|device| {
        for len in device.few_lengths() {
            let (x, table) = (device.upload(&device.rng().words(len))?, device.upload(&device.rng().words(64))?);
            let look_up =
                |word: u32, table: &[u32]| (word & 3 != 0).then(|| Affine::of(word ^ table[word as usize % 64]));
            let is_kept = |total: &Affine| total.shift & 16 == 0;
            let before = || x.iter().rev().with(&table).filter_map(look_up);
            let fused = before().inclusive_scan(Affine::then).filter(is_kept).collect()?;
            let mut stepwise = before().collect()?;
            stepwise.inclusive_scan_in_place(Affine::then)?;
            stepwise.retain(is_kept)?;
            assert_same(&fused.to_vec()?, stepwise.to_vec()?);
        }
        Ok(())
    });
}

fn note(i: usize, tally: &[AtomicU32]) -> usize {
    tally[i].fetch_add(1, Relaxed);
    i
}

#[test]
fn each_closure_runs_once() {
    everywhere(|device| {
        for len in device.few_lengths() {
            let offsets = device.rng().offsets(len);
            let (o, mut tally) = (device.upload(&offsets)?, device.zeros::<u32>(len)?);
            let calls = tally.as_atomic();
            let noted = || device.range(0..len).with(calls).map(note);
            noted().inclusive_scan(usize::max).with(calls).map(note).partition(|i| i % 2 == 0)?;
            noted().expand(|i| 0..2 * (i % 2)).map(|(i, k)| i - k).with(calls).map(note).count()?;
            assert_eq!(noted().segments(&o).reduce_or(0, usize::max).count()?, offsets.len() - 1);
            // `expand` yields each odd number and the one before it.
            assert_same(&tally.to_vec()?, (0..len).map(|i| if i < len / 2 * 2 { 5 } else { 4 }));
        }
        Ok(())
    });
}

#[test]
fn a_collect_in_chunks_resumes_where_it_stopped() {
    everywhere(|device| {
        let len: usize = match device.kind {
            Kind::Emulator => 65_536,
            _ if device.is_fast() => 1 << 28,
            _ => 1 << 16,
        };
        // Nearly all, a few, and bursts with whole chunks of nothing between them.
        for (period, kept) in device.share([(64, 63), (4096, 1), (len / 2, len / 8)]) {
            let mut tally = device.zeros::<u32>(4096)?;
            let items = device.range(0..len).with(tally.as_atomic()).filter_map(move |i, tally| {
                note(i % 4096, tally);
                (i % period < kept).then_some((i, 1usize))
            });
            let found = items.inclusive_scan(|a, b| (b.0, a.1 + b.1)).collect()?;
            assert_eq!(found.len(), len / period * kept);
            let is_wrong = move |(j, item)| item != (j / kept * period + j % kept, j + 1);
            assert_eq!(found.iter().enumerate().position_first(is_wrong)?, None);
            assert_same(&tally.to_vec()?, [(len / 4096) as u32; 4096]);
        }
        Ok(())
    });
}

#[test]
fn a_search_that_turns_dense_stops_within_a_launch_and_resumes() {
    everywhere(|device| {
        const STEP: usize = 4099;
        // Launches grow while little is found, and the burst then leaves no room for another chunk.
        let (len, burst): (usize, usize) = if device.is_fast() { (1 << 29, 1 << 24) } else { (100_000, 9000) };
        for (len, start) in device.share([(len, len / 4), (len + 1, len / 3), (len + 2, len - burst)]) {
            let (end, mut tally) = (start + burst, device.zeros::<u32>(4096)?);
            let is_hit = move |&i: &usize, tally: &[AtomicU32]| {
                note(i % 4096, tally);
                i % STEP == 0 || (start..end).contains(&i)
            };
            let found = device.range(0..len).with(tally.as_atomic()).filter(is_hit).collect()?;
            let rare = |from: usize, to| (from.next_multiple_of(STEP)..to).step_by(STEP);
            assert_same(&found.to_vec()?, rare(0, start).chain(start..end).chain(rare(end, len)));
            assert_same(&tally.to_vec()?, (0..4096).map(|i| (len - i).div_ceil(4096) as u32));
        }
        Ok(())
    });
}

#[test]
fn a_scatter_gets_each_output_of_expand_once_however_the_rows_vary() {
    everywhere(|device| {
        let long = device.long() as u32;
        let even = |rows: u32, len: u32| Vec::from_iter((0..=rows).map(|row| row * len));
        let mut cases = vec![even(0, 0), even(1, 1), even(33, 0), even(97, 4), even(long / 2, 1), even(3, long / 3)];
        // Rows round the edges of rounds, in teams of each size that the emulator has.
        cases.extend([31, 33, 64, 65, 130].into_iter().flat_map(|len| [3, 4, 5, 40].map(|rows| even(rows, len))));
        cases.push([0; 500].into_iter().chain([long; 500]).collect());
        cases.extend([1000, 2305, 4098, long as usize].map(|len| device.rng().offsets(len)));
        for offsets in device.share(cases) {
            let (rows, len) = (offsets.len() - 1, offsets[offsets.len() - 1] as usize);
            let (o, mut out, mut tally) = (device.upload(&offsets)?, device.zeros(len)?, device.zeros(len + rows)?);
            let (calls, launches) = (tally.as_atomic(), device.stats().launches);
            device
                .range(0..rows)
                .filter(|row| row % 7 != 6)
                .with((&o, calls))
                .expand(move |row, (o, calls)| o[note(len + row, calls) - len]..o[row + 1])
                .with(calls)
                .map(|(row, i), calls| (note(i as usize, calls), row + 1))
                .scatter_into(&mut out)?;
            if device.kind == Kind::Emulator && len <= 160 && rows < 1000 {
                assert_eq!(device.stats().launches - launches, 1);
            }
            let kept = |row: usize| usize::from(row % 7 != 6);
            let owners = || (0..rows).flat_map(|row| (offsets[row]..offsets[row + 1]).map(move |_| row));
            assert_same(&out.to_vec()?, owners().map(|row| (row + 1) * kept(row)));
            assert_same(&tally.to_vec()?, owners().chain(0..rows).map(|row| kept(row) as u32));
        }
        Ok(())
    });
}

#[test]
fn a_scatter_by_the_positions_of_expand_gets_them_right() {
    everywhere(|device| {
        let mut out = device.zeros(300)?;
        device.range(0..100u32).expand(|_| 0..3u32).enumerate().scatter_into(&mut out)?;
        assert_same(&out.to_vec()?, (0..300).map(|i| (i / 3, i % 3)));
        Ok(())
    });
}
