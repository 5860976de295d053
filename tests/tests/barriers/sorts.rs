//! Calls that reach the barriers of the sorts.

use crate::{Call, changed, describe, offsets, words};
use impel::prelude::*;
use impel_tests::Rng;

pub const CALLS: &[Call] = &[
    |device| changed(device, 5000, |x| x.sort()),
    |device| changed(device, 100, |x| x.sort()),
    // A clump of ties that takes several tiles.
    |device| {
        let keys = Rng::new(1).words(3000).into_iter().zip(0..).map(|(word, i)| (if i < 800 { 0 } else { word }, word));
        describe(device.upload(&Vec::from_iter(keys))?.iter().sorted()?)
    },
    |device| describe(words(device, 5000)?.iter().argsort()?),
    |device| changed(device, 1500, |x| x.sort_by(u32::cmp)),
    |device| changed(device, 1500, |x| x.sort_segments(&offsets(device, 1500)?)),
    |device| changed(device, 1500, |x| x.sort_chunks(100)),
    |device| describe(words(device, 1500)?.iter().chunks(300).top_k(5)?),
];
