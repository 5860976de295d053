//! Calls that reach the barriers of rows.

use crate::Call;

pub const CALLS: &[Call] = &[];
