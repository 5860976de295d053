//! Calls that reach the barriers of rows.

use crate::{Call, describe, words};
use impel::prelude::*;

pub const CALLS: &[Call] = &[
    |device| {
        let maxima = |width| describe(words(device, 4101)?.iter().chunks(width).reduce(u32::max).collect()?);
        // A lane takes a narrow row whole.
        Ok(maxima(7)? + &maxima(17)?)
    },
    // A row that takes a cluster.
    |device| describe(words(device, 4000)?.iter().chunks(3000).zip_total(|word| word, u32::max).flatten().collect()?),
];
