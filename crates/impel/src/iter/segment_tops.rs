//! The best items of each segment.
