//! Borrow raw device pointers from `cudarc`, with no copy.
//!
//! Each library keeps its own stream. One event makes impel's stream wait for the input, and another makes that of
//! `cudarc` wait for the output, so the host waits for neither.

use anyhow::{Context, Result, ensure};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, result, sys::CUevent_wait_flags};
use impel::{DeviceSlice, DeviceSliceMut, prelude::*};
use impel_examples::{Example, hash};
use std::time::Instant;

impel::kernels!();

/// Writes the running maximum of `input` to `output`, as if that were work on `stream`.
fn running_maximum(
    device: &Device,
    stream: &CudaStream,
    input: &CudaSlice<u32>,
    output: &mut CudaSlice<u32>,
) -> Result<()> {
    ensure!(input.len() == output.len(), "the lengths differ");
    let (len, impels_stream) = (input.len(), device.cu_stream().context("the device is no GPU")?.cast());
    // When the guards drop, `cudarc` notes that the buffers are in use up to that point of `stream`.
    let (from, _reading) = input.device_ptr(stream);
    let (to, _writing) = output.device_ptr_mut(stream);

    let ready = stream.record_event(None)?;
    // SAFETY: the stream and the event are alive.
    unsafe { result::stream::wait_event(impels_stream, ready.cu_event(), CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT) }?;

    // SAFETY: each pointer has `len` items. `ready` orders earlier uses before the pipeline, and `done` later ones after.
    let (x, y) = unsafe {
        (
            DeviceSlice::from_raw_parts(device, from as *const u32, len)?,
            DeviceSliceMut::from_raw_parts(device, to as *mut u32, len)?,
        )
    };
    let outcome = x.iter().inclusive_scan(u32::max).write_to(y);

    let done = stream.context().new_event(None)?;
    // SAFETY: the stream and the event are alive, and of one context.
    unsafe { result::event::record(done.cu_event(), impels_stream) }?;
    stream.wait(&done)?;
    Ok(outcome.map(drop)?)
}

fn main() -> Result<()> {
    let example = Example::on(Device::gpu(0)?);
    let stream = CudaContext::new(0)?.new_stream()?;

    let n = example.size(1 << 10, 1 << 20, 1 << 24);
    let mut host: Vec<u32> = (0..n as u64).map(|i| (i + hash(i) % 1000) as u32).collect();
    let start = Instant::now();
    let (input, mut output) = (stream.clone_htod(&host)?, stream.alloc_zeros::<u32>(n)?);
    running_maximum(&example.device, &stream, &input, &mut output)?;
    let found = stream.clone_dtoh(&output)?;
    stream.synchronize()?;
    let time = start.elapsed();

    for i in 1..n {
        host[i] = host[i].max(host[i - 1]);
    }
    assert!(found == host, "cudarc reads what the pipeline wrote");
    example.report(format!("running maximum of {n} items in cudarc buffers: {}", found[n - 1]), time);
    Ok(())
}
