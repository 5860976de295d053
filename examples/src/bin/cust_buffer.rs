//! Run a pipeline on buffers that belong to `cust`, with no copy and no `unsafe`.

use anyhow::Result;
use cust::memory::DeviceBuffer;
use impel::prelude::*;
use impel_examples::{Example, hash};

impel::kernels!();

fn main() -> Result<()> {
    let _context = cust::quick_init()?;
    let example = Example::on(Device::gpu(0)?);

    let n = example.size(1 << 10, 1 << 20, 1 << 24);
    let host: Vec<u32> = (0..n as u64).map(|i| hash(i) as u32 % 100).collect();
    let (input, mut output) = (DeviceBuffer::from_slice(&host)?, DeviceBuffer::<u32>::zeroed(n)?);

    let (kept, time) = example.device.with_cust((&input, &mut output), |(x, mut y)| {
        example.time(|| x.iter().filter(|v| v % 3 == 0).map(|v| v * v).write_to(&mut y))
    })?;

    let mut expected: Vec<u32> = host.iter().filter(|&v| v % 3 == 0).map(|v| v * v).collect();
    assert_eq!(kept, expected.len());
    expected.resize(n, 0);
    assert!(output.as_host_vec()? == expected, "cust reads what the pipeline wrote");
    example.report(format!("{kept} of {n} items went from one cust buffer to another"), time);
    Ok(())
}
