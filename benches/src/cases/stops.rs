//! How soon a pass that would run for years ends, once it has met a fault or filled its sink.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{checksum, host_checksum},
};
use anyhow::Result;
use impel::{Error, prelude::*};

pub const CASES: Cases = &[("stop_at_fault", fault), ("stop_at_full_sink", full_sink)];
pub const CPU_CASES: Cases = &[("cpu_stop_at_fault", fault), ("cpu_stop_at_full_sink", full_sink)];

fn fault(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let table = device.upload(&[1u64, 2, 3, 4, 5])?;
    let timed = bench.briefly().time_latency(|| match device.range(0..u64::MAX).gather_from(&table).max() {
        Err(Error::IndexOutOfRange { len, .. }) => Ok(len),
        other => other.map(|_| 0),
    })?;
    Ok(Outcome::new(usize::MAX, 0, timed.micros, timed.value).with_reference(|| 5))
}

fn full_sink(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let mut out = device.zeros::<u64>(3)?;
    let timed = bench.briefly().time_latency(|| {
        match device.range(0..u64::MAX).filter(|i| i % 1000 == 1).write_to(&mut out) {
            Err(Error::SinkTooShort { .. }) => Ok(0),
            other => other,
        }
    })?;
    Ok(Outcome::new(usize::MAX, 0, timed.micros, checksum(&out)?).with_reference(|| host_checksum([1u64, 1001, 2001])))
}
