//! Count the lines and each kind of byte in a memory-mapped file, which may be far larger than the device.
//!
//! `for_each_chunk` uploads the next chunk while this one is counted, so the device holds only two at a time.

use anyhow::Result;
use impel::prelude::*;
use impel_examples::{Example, hash};
use memmap2::Mmap;
use std::io::Write;

impel::kernels!();

fn byte_counts(device: &Device, text: &[u8], chunk_len: usize) -> impel::Result<Vec<usize>> {
    let mut totals = device.zeros::<usize>(256)?;
    device.for_each_chunk(text, chunk_len, |_, chunk| {
        let counts = chunk.iter().histogram(256)?;
        totals.iter_mut().zip(&counts).for_each(|(total, count)| *total += count)
    })?;
    totals.to_vec()
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let (copies, chunk_len) = example.size((3, 100_000), (200, 1 << 22), (15_000, 1 << 26));
    let passage = Vec::from_iter((0..70_001).map(|i| b"\n    etaoinshrdlu"[hash(i) as usize % 17]));
    let mut file = tempfile::tempfile()?;
    (0..copies).try_for_each(|_| file.write_all(&passage))?;
    // SAFETY: the file has no name, so nothing else can change it.
    let text = unsafe { Mmap::map(&file) }?;

    let (counts, time) = example.time(|| byte_counts(&example.device, &text, chunk_len))?;
    for (byte, &count) in (0..=u8::MAX).zip(&counts) {
        assert_eq!(count, copies * passage.iter().filter(|&&other| other == byte).count(), "byte {byte}");
    }
    example.report(format!("{} lines in {} bytes", counts[usize::from(b'\n')], text.len()), time);
    Ok(())
}
