//! Copies from and to ordinary host memory, of the group `loops`.

use super::Cases;
use crate::{
    bench::{Bench, Outcome},
    data::{checksum, hashes, host_checksum},
};
use anyhow::Result;

const N: usize = 1 << 28;

pub const CASES: Cases = &[("upload", upload), ("download", download)];

fn upload(bench @ Bench { device, .. }: &Bench) -> Result<Outcome> {
    let (host, mut x) = (hashes::<u32>(device, N)?.to_vec()?, device.zeros(N)?);
    let timed = bench.briefly().time_with_wait(|| x.copy_from(&host))?;
    Ok(Outcome::new(N, 0, timed.micros, checksum(&x)?))
}

fn download(bench: &Bench) -> Result<Outcome> {
    let (x, mut host) = (hashes::<u32>(&bench.device, N)?, vec![0; N]);
    let timed = bench.briefly().time_with_wait(|| x.copy_to(&mut host))?;
    Ok(Outcome::new(N, 0, timed.micros, host_checksum(host)))
}
