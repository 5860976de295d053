//! Compare uploads and downloads from `Device::pinned` with the driver's own copies of page-locked memory.

use anyhow::Result;
use cust::memory::{CopyDestination, DeviceBuffer, LockedBuffer};
use impel::prelude::*;
use impel_examples::{Example, hash};
use std::time::{Duration, Instant};

/// The shortest of a few runs of a copy that is done when it returns.
fn best_time<E>(mut copy: impl FnMut() -> Result<(), E>) -> Result<Duration, E> {
    (0..8).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        copy().map(|()| best.min(start.elapsed()))
    })
}

fn main() -> Result<()> {
    let _context = cust::quick_init()?;
    let example = Example::on(Device::gpu(0)?);
    let n = example.size(1 << 14, 1 << 21, 1 << 24);
    let items: Vec<u64> = (0..n as u64).map(hash).collect();

    let (mut host, mut gpu) = (LockedBuffer::from_slice(&items)?, DeviceBuffer::<u64>::zeroed(n)?);
    let driver_up = best_time(|| gpu.copy_from(&host[..]))?;
    host.fill(0);
    let driver_down = best_time(|| gpu.copy_to(&mut host[..]))?;
    assert!(*host == items, "the driver's copies keep the items");

    let (mut host, mut gpu) = (example.device.pinned(0, n)?, example.device.upload(&vec![0; n])?);
    host.copy_from_slice(&items);
    let up = best_time(|| gpu.copy_from(&host))?;
    host.fill(0);
    let down = best_time(|| gpu.copy_to(&mut host))?;
    assert!(*host == items, "impel's copies keep the items");

    let speed = |time: Duration| size_of_val(&items[..]) as f64 / time.as_secs_f64() / 1e9;
    let compare = |impel, driver| {
        format!("{:.1} GB/s, {:.2} of the driver's {:.1}", speed(impel), speed(impel) / speed(driver), speed(driver))
    };
    example.report(format!("upload {}; download {}", compare(up, driver_up), compare(down, driver_down)), up + down);
    Ok(())
}
