//! The atomic floats that `std` lacks.

use impel_kernels::simt::float_sums::{add_f32, add_f64, adds_exactly};
use std::{
    fmt,
    sync::atomic::{
        AtomicI32, AtomicI64, AtomicU32, AtomicU64,
        Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst},
        fence,
    },
};

/// Gives a relaxed read-modify-write an ordering.
#[inline(always)]
fn ordered<R>(order: Ordering, access: impl FnOnce() -> R) -> R {
    if matches!(order, Release | AcqRel | SeqCst) {
        fence(order);
    }
    let result = access();
    if matches!(order, Acquire | AcqRel | SeqCst) {
        fence(order);
    }
    result
}

macro_rules! atomic_floats {
    ($($(#[$doc:meta])* struct $name:ident($float:ident in $bits:ty, $signed:ty), $add:ident if $is_exact:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl $name {
            /// One that holds this value.
            #[inline]
            pub const fn new(value: $float) -> Self {
                Self(<$bits>::new(value.to_bits()))
            }

            /// The value that it ends with.
            #[inline]
            pub const fn into_inner(self) -> $float {
                $float::from_bits(self.0.into_inner())
            }

            /// Its value. It panics on the orderings on which the atomics of `std` do.
            #[inline]
            pub fn load(&self, order: Ordering) -> $float {
                $float::from_bits(self.0.load(order))
            }

            /// Overwrites its value. It panics on the orderings on which the atomics of `std` do.
            #[inline]
            pub fn store(&self, value: $float, order: Ordering) {
                self.0.store(value.to_bits(), order);
            }

            /// Overwrites its value, and returns the old one.
            #[inline]
            pub fn swap(&self, value: $float, order: Ordering) -> $float {
                $float::from_bits(self.0.swap(value.to_bits(), order))
            }

            /// Adds to its value, and returns the old one. Each sum has the bits of `+`, also among subnormal numbers.
            ///
            /// Values come in no fixed order and join one by one, so a total differs from run to run, and can lose the
            /// small ones among them.
            #[inline]
            #[doc(alias = "atomicAdd")]
            pub fn fetch_add(&self, value: $float, order: Ordering) -> $float {
                if $is_exact(value) {
                    ordered(order, || $add(&self.0, value))
                } else {
                    self.update(order, |old| old + value)
                }
            }

            /// Keeps the lesser of the two values, and returns the old one. A NaN gives way to a number on either side, as
            #[doc = concat!("in [`", stringify!($float), "::min`], and -0.0 is less than 0.0.")]
            #[inline]
            #[doc(alias = "atomicMin")]
            pub fn fetch_min(&self, value: $float, order: Ordering) -> $float {
                self.fetch_extreme::<false>(value, order)
            }

            /// Keeps the greater of the two values, and returns the old one. A NaN gives way to a number on either side, as
            #[doc = concat!("in [`", stringify!($float), "::max`], and 0.0 is greater than -0.0.")]
            #[inline]
            #[doc(alias = "atomicMax")]
            pub fn fetch_max(&self, value: $float, order: Ordering) -> $float {
                self.fetch_extreme::<true>(value, order)
            }

            #[inline(always)]
            fn fetch_extreme<const MAX: bool>(&self, value: $float, order: Ordering) -> $float {
                if value.is_nan() {
                    return self.update(order, |old| old);
                }
                // SAFETY: the two atomics have the same layout, and accesses of the same size may be mixed.
                let (signed, bits) = (unsafe { <$signed>::from_ptr(self.0.as_ptr().cast()) }, value.to_bits());
                // The order of `total_cmp` is that of signed integers, but reversed below zero.
                let old = $float::from_bits(match (MAX, value.is_sign_positive()) {
                    (true, true) => signed.fetch_max(bits.cast_signed(), order).cast_unsigned(),
                    (false, true) => signed.fetch_min(bits.cast_signed(), order).cast_unsigned(),
                    (true, false) => self.0.fetch_min(bits, order),
                    (false, false) => self.0.fetch_max(bits, order),
                });
                if !old.is_nan() || old.is_sign_positive() != MAX {
                    return old;
                }
                // In that order this NaN lies beyond every number, so nothing has changed yet.
                self.update(order, |old| if old.is_nan() || value.total_cmp(&old).is_gt() == MAX { value } else { old })
            }

            /// By compare-and-swap. Where the value stays and nothing is released, a load does, for which no thread waits.
            #[inline(always)]
            fn update(&self, order: Ordering, change: impl Fn($float) -> $float) -> $float {
                let may_skip = matches!(order, Relaxed | Acquire);
                let next = |old| Some(change($float::from_bits(old)).to_bits()).filter(|&new| new != old || !may_skip);
                let (Ok(old) | Err(old)) = ordered(order, || self.0.fetch_update(Relaxed, Relaxed, next));
                $float::from_bits(old)
            }
        }

        impl From<$float> for $name {
            #[inline]
            fn from(value: $float) -> Self {
                Self::new(value)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.load(Relaxed).fmt(f)
            }
        }
    )*};
}

atomic_floats! {
    /// An `f32` that closures change together: an item of [`as_atomic`](crate::DeviceVec::as_atomic).
    ///
    /// Each method is one atomic instruction of a GPU. Only NaNs, and adding a value below 2<sup>-101</sup>, take
    /// compare-and-swap, which is slow where many threads meet: the GPU's instruction would drop subnormal numbers.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// use std::sync::atomic::Ordering::Relaxed;
    ///
    /// let (x, mut stats) = (device.upload(&[1.5, -4.0, 2.0])?, device.upload(&[0.0f32, f32::NAN])?);
    /// x.iter().with(stats.as_atomic()).for_each(|v, stats| {
    ///     stats[0].fetch_add(v, Relaxed);
    ///     stats[1].fetch_max(v, Relaxed);
    /// })?;
    /// assert_eq!(stats.to_vec()?, [-0.5, 2.0]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    struct AtomicF32(f32 in AtomicU32, AtomicI32), add_f32 if adds_exactly;

    /// The same as [`AtomicF32`] for an `f64`. Here every sum is one instruction of a GPU.
    struct AtomicF64(f64 in AtomicU64, AtomicI64), add_f64 if |_| true;
}
