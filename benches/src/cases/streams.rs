//! Jobs on pinned host memory that passes through the device in chunks, of the group `loops`.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{Item, checksum, hashes},
};
use anyhow::Result;
use impel::{PinnedBuffer, prelude::*};

const N: usize = 1 << 30;
/// The first chunk's way in and the last one's way out overlap nothing, so there are many.
const CHUNK: usize = 1 << 24;

pub const CASES: Cases = &[("stream_pinned", sum), ("stream_map_pinned", map)];

fn input(device: &Device) -> Result<PinnedBuffer<u32>> {
    let mut host = device.pinned(0, N)?;
    hashes::<u32>(device, N)?.copy_to(&mut host)?;
    Ok(host)
}

fn sum(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let host = input(device)?;
    let sum = bench.briefly().time_with_wait(|| {
        let mut total = 0u32;
        device.for_each_chunk(&host, CHUNK, |_, chunk| {
            total = total.plus(chunk.iter().reduce(u32::plus)?.unwrap_or(0));
            Ok(())
        })?;
        Ok(total)
    })?;
    Ok(Outcome::new(N, 0, sum.micros, sum.value))
}

fn map(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let (host, mut host_out) = (input(device)?, device.pinned(0u32, N)?);
    let timed = bench.briefly().time_with_wait(|| {
        device.map_chunks(&host, &mut host_out, CHUNK, |_, chunk, out| {
            chunk.iter().map(|v: u32| v.wrapping_mul(3).wrapping_add(1)).write_to(out).map(drop)
        })
    })?;
    Ok(Outcome::new(N, 0, timed.micros, checksum(&device.upload(&host_out)?)?))
}
