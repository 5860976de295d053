//! The GPU's own approximate functions, which take one to four instructions where those of `f32` take tens.
//!
//! Each stays within its bound on every device, but their bits differ between devices. On the CPU they are those of `f32`.
//! Infinities, NaN and subnormal numbers are treated as there.
//!
//! ```
//! # use impel::{fast, prelude::*};
//! # let device = Device::cpu();
//! let points = device.upload(&[[3.0f32, 4.0], [0.0, 2.0]])?;
//! let cosines = points.iter().map(|[x, y]| x * fast::rsqrt(x * x + y * y)).collect()?;
//! assert!((cosines.get(0)? - 0.6).abs() < 1e-6);
//! # Ok::<(), impel::Error>(())
//! ```

/// The PTX build knows each function by its symbol, and gives it another body.
macro_rules! approximate {
    ($($(#[$doc:meta])* fn $name:ident($x:ident) $body:block)*) => {$(
        $(#[$doc])*
        #[cfg_attr(feature = "gpu", unsafe(export_name = concat!("__impel_fast_", stringify!($name))), inline(never))]
        #[cfg_attr(not(feature = "gpu"), inline)]
        pub fn $name($x: f32) -> f32 $body
    )*};
}

approximate! {
    /// `1.0 / x.sqrt()`, with a relative error of at most 2<sup>-22</sup>.
    fn rsqrt(x) { x.sqrt().recip() }

    /// `1.0 / x`, within one unit in the last place.
    fn recip(x) { x.recip() }

    /// 2<sup>`x`</sup>, with a relative error of at most 2<sup>-22</sup>, or an absolute one of
    /// 2<sup>-147</sup> if that is more.
    fn exp2(x) { x.exp2() }

    /// The logarithm to base 2. Its error is at most 2<sup>-22</sup>, times its magnitude if that is above 1.
    fn log2(x) { x.log2() }

    /// The sine. Its absolute error is at most 2<sup>-20</sup> up to ±2π, and 2<sup>-14</sup> up to ±100π. Beyond that it
    /// has no bound.
    fn sin(x) { x.sin() }

    /// The cosine, with the bounds of [`sin`].
    fn cos(x) { x.cos() }
}
