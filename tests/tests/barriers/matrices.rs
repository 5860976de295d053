//! Calls that reach the barriers of columns and transposes.

use crate::{Call, describe, words};
use impel::prelude::*;

pub const CALLS: &[Call] = &[
    |device| describe(words(device, 30_000)?.iter().columns(3).inclusive_scan(u32::wrapping_add).collect()?),
    |device| describe(words(device, 1200)?.iter().transpose(30).collect()?),
];
