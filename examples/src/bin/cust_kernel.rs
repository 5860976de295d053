//! Pass impel's buffers to a hand-written kernel that `cust` loads and launches, with no copy.
//!
//! The kernel runs twice: on the device's stream, where nothing waits, and on another, where the host keeps order.

use anyhow::{Context, Result, ensure};
use cust::{
    function::Function,
    launch,
    module::Module,
    stream::{Stream, StreamFlags},
};
use impel::prelude::*;
use impel_examples::Example;
use std::time::Instant;

impel::kernels!();

const THREADS: u32 = 256;

/// Queues `y += a * x` on a stream.
///
/// # Safety
/// The device's work on the buffers is done or queued on that stream, and its later work follows this.
unsafe fn launch(
    scale_add: &Function,
    stream: &Stream,
    a: u32,
    x: &DeviceVec<u32>,
    y: &mut DeviceVec<u32>,
) -> Result<()> {
    ensure!(x.len() == y.len(), "the lengths differ");
    let (n, x, y) = (u32::try_from(x.len())?, x.as_cust_ptr(), y.as_mut_cust_ptr());
    // SAFETY: the caller's promise. The arguments are those of the kernel, which touches `n` items of each buffer.
    Ok(unsafe { launch!(scale_add<<<n.div_ceil(THREADS), THREADS, 0, stream>>>(a, x, y, n)) }?)
}

fn main() -> Result<()> {
    let context = cust::quick_init()?;
    let module = Module::from_ptx(include_str!("cust_kernel.ptx"), &[])?;
    let scale_add = module.get_function("scale_add")?;

    let example = Example::on(Device::from_cust_stream(Stream::new(StreamFlags::DEFAULT, None)?)?);
    let device = &example.device;
    assert_eq!(device.cu_context(), Some(context.as_raw().cast()), "both libraries use the primary context");

    let (n, start) = (example.size(1000, 1_000_000, 16_000_000u32), Instant::now());
    let x = device.range(0..n).map(|i| i % 1000).collect()?;
    let mut y = device.range(0..n).collect()?;
    let stream = device.cust_stream().context("the device has no stream of cust")?;
    // SAFETY: all work is on this stream.
    unsafe { launch(&scale_add, stream, 3, &x, &mut y) }?;
    y.iter_mut().for_each(|y| *y /= 2)?;

    let another = Stream::new(StreamFlags::DEFAULT, None)?;
    device.synchronize()?;
    // SAFETY: the host waits before and after.
    unsafe { launch(&scale_add, &another, 5, &x, &mut y) }?;
    another.synchronize()?;
    let (total, time) = (y.iter().map(u64::from).sum()?, start.elapsed());

    let expected = (0..n).map(|i| (i + 3 * (i % 1000)) / 2 + 5 * (i % 1000));
    assert!(y.to_vec()?.into_iter().eq(expected.clone()), "the steps ran in order");
    assert_eq!(total, expected.map(u64::from).sum());
    example.report(format!("{n} items through two hand-written launches: total {total}"), time);
    Ok(())
}
