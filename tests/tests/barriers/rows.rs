//! Calls that reach the barriers of rows.

use crate::{Call, describe, words};
use impel::prelude::*;

pub const CALLS: &[Call] = &[
    |device| describe(words(device, 4101)?.iter().chunks(7).reduce(u32::max).collect()?),
    // A row that takes a cluster.
    |device| describe(words(device, 4000)?.iter().chunks(3000).zip_total(|word| word, u32::max).flatten().collect()?),
];
