//! Sorts of equal rows, of the groups `rows` and `widths`. The number in a name is the width.

use super::{Cases, at_widths};
use crate::{
    bench::{Bench, Outcome},
    data::{Item, checksum, generate, hashes, splitmix64},
    matrix::Shape,
};
use anyhow::Result;
use impel::prelude::*;

const ITEMS: usize = 1 << 26;

pub const CASES: Cases = at_widths! { "sort_segments": sort_segments [8, 100, 5000, 200000] };

pub fn sort_segments(bench: &Bench, width: usize) -> Result<Outcome> {
    let shape = Shape::within(bench.scaled(ITEMS), width);
    let offsets = generate(&bench.device, shape.height + 1, move |row| (row * width as u64) as u32)?;
    sort_rows(bench, shape, &|x| x.sort_segments(&offsets))
}

pub fn sort_chunks(bench: &Bench, width: usize) -> Result<Outcome> {
    sort_rows(bench, Shape::within(bench.scaled(ITEMS), width), &|x| x.sort_chunks(width))
}

/// Sorts hashes in place. They are restored outside the timing.
fn sort_rows(bench: &Bench, shape: Shape, sort: &dyn Fn(&mut DeviceVec<u32>) -> impel::Result<()>) -> Result<Outcome> {
    let (device, n, width) = (&bench.device, shape.len(), shape.width);
    let (input, mut x) = (hashes::<u32>(device, n)?, device.zeros(n)?);
    let timed = bench.time_in_place(&mut x, |x| input.iter().write_to(x).map(drop), sort)?;

    let falls = device.range(0..n).with(&x).filter(move |&i, x| i % width > 0 && x[i - 1] > x[i]).count()?;
    // The same for every order within the rows, and for nothing else.
    let contents = |x: &DeviceVec<u32>| {
        x.iter().enumerate().map(move |(i, v)| splitmix64(((i / width) as u64) << 32 | v.bits())).reduce(u64::plus)
    };
    let wrong = if contents(&x)? == contents(&input)? { falls } else { n };
    Ok(Outcome::new(n, 8 * n, timed.micros, checksum(&x)?).with_wrong_items(wrong))
}
