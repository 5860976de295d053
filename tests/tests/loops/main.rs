//! Loops without waits: batches, bounded vectors, and data that passes through in chunks.

mod batch;
mod bounded;
mod chunks;

use impel::{Result, prelude::*};

impel::kernels!();

/// What `work` returns, and how often the host waited for it.
fn counting_waits<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
    let before = device.stats().host_waits;
    Ok((work()?, device.stats().host_waits - before))
}
