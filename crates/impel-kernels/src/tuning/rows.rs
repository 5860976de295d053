//! The shapes of work on whole rows.
