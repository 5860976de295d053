//! The atomic sums of floats, which Rust lacks. The PTX build knows each by its symbol, and makes it one instruction.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// Whether [`add_f32`] gives the host's sum for this value, whatever the cell holds.
///
/// A GPU takes a subnormal operand or sum for zero. From 2^-101 on, a subnormal operand is lost in rounding anyway, and
/// what is left after cancelling is zero or normal.
#[inline(always)]
pub fn adds_exactly(value: f32) -> bool {
    const LEAST: f32 = f32::from_bits((127 - 101) << 23);
    value.abs() >= LEAST
}

macro_rules! sums {
    ($($(#[$doc:meta])* fn $name:ident($cell:ty, $float:ident);)*) => {$(
        $(#[$doc])*
        #[unsafe(export_name = concat!("__impel_", stringify!($name)))]
        #[inline(never)]
        pub extern "C" fn $name(cell: &$cell, value: $float) -> $float {
            let (Ok(old) | Err(old)) =
                cell.fetch_update(Relaxed, Relaxed, |old| Some(($float::from_bits(old) + value).to_bits()));
            $float::from_bits(old)
        }
    )*};
}

sums! {
    /// Adds a value that [`adds_exactly`] to the bits of an `f32`, in relaxed order, and returns the old one.
    fn add_f32(AtomicU32, f32);
    /// The same for any `f64`.
    fn add_f64(AtomicU64, f64);
}
