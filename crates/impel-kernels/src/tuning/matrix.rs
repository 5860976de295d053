//! The shapes of columns and transposes.
