//! Run pipelines on buffers and a stream that belong to `cust`, with no copy.
//!
//! The work of both libraries is on one stream, so it runs in the order of the calls.

use anyhow::Result;
use cust::{
    memory::DeviceBuffer,
    stream::{Stream, StreamFlags},
};
use impel::{DeviceSlice, DeviceSliceMut, prelude::*};
use impel_examples::{Example, hash};

impel::kernels!();

fn main() -> Result<()> {
    // Declared in this order, so that the context and the stream outlive the device.
    let _context = cust::quick_init()?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    // SAFETY: the stream and its context are dropped after the device and its buffers.
    let example = Example::on(unsafe { Device::from_cu_stream(stream.as_inner().cast()) }?);
    let device = &example.device;

    let n = example.size(1 << 10, 1 << 20, 1 << 24);
    let host: Vec<u32> = (0..n as u64).map(|i| hash(i) as u32 % 100).collect();
    // SAFETY: `host` outlives the copy, which the pipeline waits for.
    let input = unsafe { DeviceBuffer::from_slice_async(&host, &stream) }?;
    // SAFETY: the fill is queued before anything that uses the buffer.
    let output = unsafe { DeviceBuffer::<u32>::zeroed_async(n, &stream) }?;

    // SAFETY: both buffers hold `n` items, written by earlier work on the device's stream. `cust` leaves them alone until
    // the slices are gone and the stream is idle.
    let (x, mut y) = unsafe {
        (
            DeviceSlice::from_raw_parts(device, input.as_device_ptr().as_ptr(), n)?,
            DeviceSliceMut::from_raw_parts(device, output.as_device_ptr().as_mut_ptr(), n)?,
        )
    };
    let (kept, time) = example.time(|| x.iter().filter(|v| v % 3 == 0).map(|v| v * v).write_to(&mut y))?;
    stream.synchronize()?;

    let mut expected: Vec<u32> = host.iter().filter(|&v| v % 3 == 0).map(|v| v * v).collect();
    assert_eq!(kept, expected.len());
    expected.resize(n, 0);
    assert!(output.as_host_vec()? == expected, "cust reads what the pipeline wrote");
    example.report(format!("{kept} of {n} items went from one cust buffer to another"), time);
    Ok(())
}
