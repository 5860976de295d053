//! Pass impel's buffers to a hand-written kernel that `cust` loads and launches, with no copy.
//!
//! The kernel runs twice: on impel's stream, where nothing waits, and on a stream of `cust`, where the host keeps order.

use anyhow::{Context, Result, ensure};
use cust::{
    function::Function,
    launch,
    memory::DevicePointer,
    module::Module,
    stream::{Stream, StreamFlags},
    sys::{CUresult, cuLaunchKernel},
};
use impel::prelude::*;
use impel_examples::Example;
use std::{ffi::c_void, ptr, time::Instant};

impel::kernels!();

const THREADS: u32 = 256;

/// Queues `y += a * x` among impel's own work. A `cust::Stream` cannot wrap a foreign stream, so this calls the driver.
fn on_impels_stream(scale_add: &Function, mut a: u32, x: &DeviceVec<u32>, y: &mut DeviceVec<u32>) -> Result<()> {
    ensure!(x.len() == y.len(), "the lengths differ");
    let stream = x.device().cu_stream().context("the device is no GPU")?.cast();
    let (mut n, mut x, mut y) = (u32::try_from(x.len())?, x.as_ptr(), y.as_mut_ptr());
    let blocks = n.div_ceil(THREADS);
    let mut arguments: [*mut c_void; 4] =
        [(&raw mut a).cast(), (&raw mut x).cast(), (&raw mut y).cast(), (&raw mut n).cast()];
    // SAFETY: the arguments are those of the kernel, which touches `n` items of each buffer. impel reuses a buffer's
    // memory only for later work on this stream.
    let status = unsafe {
        cuLaunchKernel(
            scale_add.to_raw(),
            blocks,
            1,
            1,
            THREADS,
            1,
            1,
            0,
            stream,
            arguments.as_mut_ptr(),
            ptr::null_mut(),
        )
    };
    ensure!(status == CUresult::CUDA_SUCCESS, "the launch failed: {status:?}");
    Ok(())
}

/// Computes `y += a * x` on a stream of `cust`.
fn on_another_stream(scale_add: &Function, a: u32, x: &DeviceVec<u32>, y: &mut DeviceVec<u32>) -> Result<()> {
    ensure!(x.len() == y.len(), "the lengths differ");
    let (stream, n) = (Stream::new(StreamFlags::DEFAULT, None)?, u32::try_from(x.len())?);
    x.device().synchronize()?;
    let [x, y] = [x.as_ptr() as u64, y.as_mut_ptr() as u64].map(DevicePointer::<u32>::from_raw);
    // SAFETY: the arguments are those of the kernel. impel's work is done, and the buffers stay borrowed until this is.
    unsafe { launch!(scale_add<<<n.div_ceil(THREADS), THREADS, 0, stream>>>(a, x, y, n)) }?;
    Ok(stream.synchronize()?)
}

fn main() -> Result<()> {
    let context = cust::quick_init()?;
    let module = Module::from_ptx(include_str!("cust_kernel.ptx"), &[])?;
    let scale_add = module.get_function("scale_add")?;

    let example = Example::on(Device::gpu(0)?);
    let device = &example.device;
    assert_eq!(device.cu_context(), Some(context.as_raw().cast()), "both libraries use the primary context");

    let (n, start) = (example.size(1000, 1_000_000, 16_000_000u32), Instant::now());
    let x = device.range(0..n).map(|i| i % 1000).collect()?;
    let mut y = device.range(0..n).collect()?;
    on_impels_stream(&scale_add, 3, &x, &mut y)?;
    y.iter_mut().for_each(|y| *y /= 2)?;
    on_another_stream(&scale_add, 5, &x, &mut y)?;
    let (total, time) = (y.iter().map(u64::from).sum()?, start.elapsed());

    let expected = (0..n).map(|i| (i + 3 * (i % 1000)) / 2 + 5 * (i % 1000));
    assert!(y.to_vec()?.into_iter().eq(expected.clone()), "the steps ran in order");
    assert_eq!(total, expected.map(u64::from).sum());
    example.report(format!("{n} items through two hand-written launches: total {total}"), time);
    Ok(())
}
