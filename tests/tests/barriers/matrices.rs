//! Calls that reach the barriers of columns and transposes.

use crate::Call;

pub const CALLS: &[Call] = &[];
