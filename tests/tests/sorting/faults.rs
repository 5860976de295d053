//! A sort loses no row to bad arguments, or to closures that panic or contradict themselves.

use crate::{Rule, Table, key_but_at, long, pairs};
use impel::{Error, prelude::*};
use impel_tests::{Kind, assert_same, everywhere};
use std::cmp::Ordering;

#[test]
fn bad_arguments_move_nothing() {
    everywhere(|device| {
        let rows = pairs([3, 2, 1]);
        let mut table = Table::new(device, &rows)?;
        for offsets in [&[0u32, 2][..], &[1, 3], &[0, 2, 1, 3], &[0, 4]] {
            let outcome = table.columns().sort_segments_by(&device.upload(offsets)?, Rule::ByKey.comparator());
            assert!(matches!(outcome, Err(Error::BadOffsets { len: 3, .. })), "{outcome:?}");
        }
        let elsewhere = device.sibling()?.upload(&[0u32, 3])?;
        let outcome = table.columns().sort_segments_by(&elsewhere, Rule::ByKey.comparator());
        assert!(matches!(outcome, Err(Error::DeviceMismatch { .. })), "{outcome:?}");
        let outcome = (&mut table.0, table.1.slice_mut(1..)?).sort_by(Rule::ByKey.comparator());
        assert!(matches!(outcome, Err(Error::LengthMismatch { left: 3, right: 2, .. })), "{outcome:?}");
        assert_same(&table.rows()?, rows);
        Ok(())
    });
}

#[test]
fn a_comparator_that_is_no_order_loses_no_row() {
    let rules = [Rule::Random, Rule::NearlyByKey, Rule::Always(Ordering::Less), Rule::Always(Ordering::Greater)];
    everywhere(|device| {
        let rows = pairs(device.rng().words(long(device)));
        let offsets = device.rng().offsets(rows.len());
        for rule in rules {
            let mut table = Table::new(device, &rows)?;
            table.columns().sort_by(rule.comparator())?;
            table.assert_holds(&rows);

            let mut table = Table::new(device, &rows)?;
            table.columns().sort_segments_by(&device.upload(&offsets)?, rule.comparator())?;
            let mut found = table.rows()?;
            offsets.windows(2).for_each(|ends| found[ends[0] as usize..ends[1] as usize].sort_by_key(|row| row.1));
            assert_same(&found, rows.iter().copied());
        }
        Ok(())
    });
}

#[test]
fn a_panic_loses_no_row() {
    everywhere(|device| {
        for len in [600, long(device)] {
            let (rows, bad) = (pairs(device.rng().words(len)), len as u32 / 3 * 2);
            let mut table = Table::new(device, &rows)?;
            let outcomes = [
                table.columns().sort_by_key(key_but_at(bad)),
                table.columns().sort_by(Rule::PanicsAt(bad).comparator()),
            ];
            for outcome in outcomes {
                let expected = if device.kind == Kind::Gpu { "main.rs" } else { "a bad row" };
                assert!(
                    matches!(&outcome, Err(Error::Panic { message, .. }) if message.contains(expected)),
                    "{outcome:?}"
                );
            }
            table.assert_holds(&rows);
        }
        Ok(())
    });
}

/// On a GPU a closure without buffers has no state, and the PTX build refuses this one.
#[cfg(not(feature = "cuda"))]
#[test]
fn a_key_that_changes_loses_no_row() {
    use impel_tests::h;
    use std::sync::atomic::{self, AtomicU32};

    static CALLS: AtomicU32 = AtomicU32::new(0);
    everywhere(|device| {
        let rows = pairs(device.rng().words(long(device)));
        for honest_rounds in 0..5 {
            let (mut table, honest_calls) = (Table::new(device, &rows)?, honest_rounds * rows.len() as u32);
            CALLS.store(0, atomic::Ordering::Relaxed);
            table.columns().sort_by_key(move |row| match CALLS.fetch_add(1, atomic::Ordering::Relaxed) {
                call if call < honest_calls => row.0,
                call => h(call as usize),
            })?;
            table.assert_holds(&rows);
        }
        Ok(())
    });
}
