//! Work on whole rows.
