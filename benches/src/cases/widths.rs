//! The group `widths`: jobs of the group `rows` from the narrowest matrix to the widest, to find cliffs.

use super::{
    Cases, at_widths,
    columns::column_sum,
    row_sorts::{sort_chunks, sort_segments},
    rows::{row_argmax, row_sum},
    softmax::softmax,
};

macro_rules! sweep {
    ($($name:literal: $job:ident),+; $widths:tt) => {
        at_widths! { $($name: $job $widths),+ }
    };
}

/// For `f32` on an H100, a row outgrows a lane after 32 items, a warp after 1024, a block after 8192 and a cluster after
/// 262144. A warp takes rows side by side up to 16 columns, and 128 columns at once. The last two widths have one band.
pub const CASES: Cases = sweep! {
    "width_row_sum": row_sum, "width_row_argmax": row_argmax, "width_softmax": softmax, "width_column_sum": column_sum;
    [
        1, 2, 3, 7, 16, 17, 32, 33, 61, 100, 128, 129, 257, 521, 1024, 1025, 2053, 4099, 8192, 8193, 16385, 32771, 65537,
        131072, 131073, 262144, 262145, 1048583, 4194301, 16777213, 16777216
    ]
};

/// The last is half of the array.
pub const SORT_CASES: Cases = sweep! {
    "width_sort_chunks": sort_chunks, "width_sort_segments": sort_segments;
    [1, 2, 7, 32, 33, 257, 1024, 1025, 8193, 65537, 1048583, 33554432]
};
