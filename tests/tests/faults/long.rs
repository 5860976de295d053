//! Passes that would never end, but for a fault or a full sink.

use crate::assert_fails;
use impel::{Error, prelude::*};
use impel_tests::{Kind, everywhere};

fn checked(i: u64) -> u64 {
    assert!(i != 5);
    i
}

#[test]
fn a_fault_ends_a_pass() {
    everywhere(|device| {
        let endless = || device.range(0..u64::MAX).map(checked);
        assert_fails!(device, endless().reduce(u64::wrapping_add), Error::Panic { .. });
        assert_fails!(device, endless().for_each(drop), Error::Panic { .. });
        assert_fails!(device, device.batch(|| endless().for_each(drop)), Error::Panic { .. });
        assert_fails!(device, endless().inclusive_scan(u64::max).filter(|&i| i < 3).collect(), Error::Panic { .. });
        assert_fails!(device, endless().top_k(3), Error::Panic { .. });
        // The emulator's tiles of bins are as long as a GPU's.
        if device.kind != Kind::Emulator {
            assert_fails!(device, endless().histogram(4), Error::IndexOutOfRange { .. } | Error::Panic { .. });
        }
        Ok(())
    });
}

#[test]
fn a_full_sink_ends_a_pass() {
    everywhere(|device| {
        // A CPU's first launch takes seconds without optimisation.
        if device.kind == Kind::Cpu && !device.is_fast() {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
            return pool.install(|| fill_up(&Device::cpu()));
        }
        fill_up(device)
    });
}

fn fill_up(device: &Device) -> impel::Result<()> {
    let (mut out, mut bounded) = (device.zeros::<u64>(3)?, BoundedVec::with_capacity(device, 3)?);
    let endless = || device.range(0..u64::MAX).filter(|i| i % 1000 == 1);
    assert_fails!(device, endless().write_to(&mut out), Error::SinkTooShort { room: 3, .. });
    assert_fails!(device, endless().collect_bounded(&mut bounded), Error::SinkTooShort { room: 3, .. });
    assert_eq!([out.to_vec()?, bounded.to_vec()?], [[1, 1001, 2001]; 2]);
    Ok(())
}
