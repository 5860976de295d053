//! Keys and operators that misbehave, and memory that runs out.

use crate::{
    by_key,
    groups::{expected_sums, sums},
    totals,
};
use impel::{Error, Result, prelude::*};
use impel_emulator::Options;
use impel_tests::{assert_same, emulated, everywhere, h};
use std::hash::{Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Element)]
enum Flaw {
    None,
    ConstantHash,
    /// Equal keys get different hashes.
    HashesSerial,
    NeverEqual,
    HashPanics,
    EqPanics,
}

#[derive(Clone, Copy, Debug, Element)]
struct Flawed {
    key: u32,
    serial: u32,
    flaw: Flaw,
}

impl PartialEq for Flawed {
    fn eq(&self, other: &Self) -> bool {
        assert!(self.flaw != Flaw::EqPanics || self.serial == other.serial);
        self.key == other.key && self.flaw != Flaw::NeverEqual
    }
}

impl Eq for Flawed {}

impl Hash for Flawed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        assert!(self.flaw != Flaw::HashPanics || self.serial != 777);
        match self.flaw {
            Flaw::ConstantHash => {}
            Flaw::HashesSerial => self.serial.hash(state),
            _ => self.key.hash(state),
        }
    }
}

/// How often each of the keys comes among so many items. The operator panics on a count above `most`.
fn counts(device: &Device, len: u32, keys: u32, flaw: Flaw, most: u32) -> Result<Vec<(u32, u32)>> {
    let entries = device.range(0..len).map(move |serial| (Flawed { key: serial % keys, serial, flaw }, 1u32));
    let groups = entries.group_reduce(move |a, b| {
        assert!(a + b <= most);
        a + b
    })?;
    Ok(groups.to_vec()?.into_iter().map(|(flawed, count)| (flawed.key, count)).collect())
}

#[test]
fn a_constant_hash_is_slow_but_right() {
    everywhere(|device| {
        assert_same(&by_key(counts(device, 900, 300, Flaw::ConstantHash, u32::MAX)?), (0..300).map(|key| (key, 3)));
        Ok(())
    });
}

#[test]
fn keys_that_contradict_themselves_lose_no_value() {
    everywhere(|device| {
        for (flaw, keys) in [(Flaw::HashesSerial, 10), (Flaw::NeverEqual, 1)] {
            let (len, add) = (device.long() as u32 / 2, |a, b| a + b);
            let groups = counts(device, len, keys, flaw, u32::MAX)?;
            assert!(flaw != Flaw::NeverEqual || groups.len() == len as usize);
            assert_same(&totals(groups, add), totals((0..len).map(|i| (i % keys, 1)), add));
        }
        Ok(())
    });
}

#[test]
fn a_map_finds_its_keys_among_those_that_differ_from_themselves() {
    everywhere(|device| {
        let flawed = |i: u32| Flawed {
            key: i,
            serial: i,
            flaw: if i.is_multiple_of(3) { Flaw::None } else { Flaw::NeverEqual },
        };
        let map = device.range(0..900).map(move |i| (flawed(i), i)).collect_map(u32::min)?;
        let found = device.range(0..900).with(&map).filter_map(move |i, map| map.get(&flawed(i))).collect()?;
        assert_eq!(map.len(), 900);
        assert_same(&found.to_vec()?, (0..900).step_by(3));
        Ok(())
    });
}

#[test]
fn panics_are_errors_that_end_a_batch() {
    everywhere(|device| {
        // The last panics only where the totals of several blocks meet.
        for (flaw, most) in
            [(Flaw::HashPanics, u32::MAX), (Flaw::EqPanics, u32::MAX), (Flaw::None, 5), (Flaw::None, 999)]
        {
            assert!(matches!(counts(device, 7000, 7, flaw, most), Err(Error::Panic { .. })), "{flaw:?}");
            let ignored = device.batch(|| Ok(counts(device, 7000, 7, flaw, most).is_err()));
            assert!(matches!(ignored, Err(Error::Panic { .. })), "{flaw:?}");
            assert_same(&by_key(counts(device, 7000, 7, Flaw::None, 1000)?), (0..7).map(|key| (key, 1000)));
        }
        Ok(())
    });
}

#[test]
fn no_memory_at_any_step_loses_nothing() -> Result<()> {
    let (keys, mut outcomes) = ((0..9000).map(|i| u64::from(h(i))).collect::<Vec<_>>(), Vec::new());
    for kibibytes in [80, 130, 250, 450, 3000] {
        let (device, emulator) = emulated(Options { memory_limit: kibibytes << 10, ..Options::default() });
        let uploaded = device.upload(&keys)?;
        let outcome = sums(&uploaded).and_then(|sums| sums.to_vec());
        outcomes.push(outcome.is_ok());
        match outcome {
            Ok(sums) => assert_same(&by_key(sums), expected_sums(&keys)),
            Err(error) => assert!(matches!(error, Error::OutOfMemory { .. }), "{error}"),
        }
        assert_same(&uploaded.to_vec()?, keys.iter().copied());
        drop((uploaded, device));
        assert_eq!(emulator.allocated_bytes(), 0);
    }
    assert!(!outcomes[0] && outcomes[4], "{outcomes:?}");
    Ok(())
}
