//! A device that runs out of memory.

use crate::{Item, assert_fails, assert_works, items};
use impel::{Error, Result, prelude::*};
use impel_emulator::Options;
use impel_tests::{assert_same, emulated, everywhere, on_gpu};

#[test]
fn a_request_for_more_than_there_is() {
    everywhere(|device| {
        let (mut x, len) = (device.upload(&items(100))?, 1 << 56);
        assert_fails!(device, device.zeros::<Item>(len), Error::OutOfMemory { bytes: 0xC00_0000_0000_0000, .. });
        assert_fails!(device, x.reserve(len), Error::OutOfMemory { .. });
        assert_fails!(device, x.resize(len, [1; 3]), Error::OutOfMemory { .. });
        assert_same(&x.to_vec()?, items(100));
        assert_fails!(device, device.repeat([1; 3], len).collect_into(&mut x), Error::OutOfMemory { .. });
        assert!(x.is_empty());
        Ok(())
    });
}

fn collect_most(device: &Device, len: u64, into: &mut DeviceVec<u64>) -> Result<()> {
    device.range(0..len).filter(|i| i % 64 != 0).collect_into(into)
}

#[test]
fn at_every_step_of_a_growing_collect() -> Result<()> {
    // From too little for the look-back state to enough for all.
    let outcomes = [16, 100, 250, 350, 500, 2000].map(|kibibytes| {
        let (device, emulator) = emulated(Options { memory_limit: kibibytes << 10, ..Options::default() });
        let mut out = device.upload(&[1, 2, 3])?;
        let outcome = collect_most(&device, 36_000, &mut out);
        assert!(matches!(outcome, Ok(()) | Err(Error::OutOfMemory { .. })), "{outcome:?}");
        assert_same(&out.to_vec()?, (0..36_000).filter(|i| outcome.is_ok() && i % 64 != 0));
        if kibibytes >= 100 {
            assert_works(&device)?;
        }
        drop((out, device));
        assert_eq!(emulator.allocated_bytes(), 0);
        outcome
    });
    assert!(outcomes[..5].iter().all(Result::is_err), "{outcomes:?}");
    outcomes[5].clone()
}

#[test]
#[ignore = "fills the memory of a GPU"]
fn a_collect_that_outgrows_the_gpu() {
    on_gpu(|device| {
        let (x, mut out) = (device.upload(&items(1000))?, device.upload(&[1, 2, 3])?);
        assert_fails!(device, collect_most(device, 1 << 40, &mut out), Error::OutOfMemory { .. });
        assert!(out.is_empty());
        assert_same(&x.to_vec()?, items(1000));
        // The pool now holds all memory, in sizes that this request cannot use.
        assert_eq!(device.zeros::<Item>(1 << 28)?.get(77)?, [0; 3]);
        Ok(())
    });
}
