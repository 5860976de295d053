//! Columns, transposes and grids.
