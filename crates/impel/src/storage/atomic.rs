//! A buffer that closures may change together.

use crate::DeviceSlice;
use std::fmt;

/// A buffer that closures see as a slice of atomics: see [`DeviceVec::as_atomic`](crate::DeviceVec::as_atomic).
///
/// ```
/// # use impel::prelude::*;
/// # let device = Device::cpu();
/// use std::sync::atomic::Ordering::Relaxed;
///
/// let mut tally = device.zeros::<u32>(3)?;
/// device.range(0..10usize).with(tally.as_atomic()).for_each(|i, tally| _ = tally[i % 3].fetch_add(1, Relaxed))?;
/// assert_eq!(tally.to_vec()?, [4, 3, 3]);
/// # Ok::<(), impel::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct AtomicSlice<'a, T>(pub(crate) DeviceSlice<'a, T>);

impl<T> fmt::Debug for AtomicSlice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AtomicSlice").field("len", &self.0.raw.len()).finish_non_exhaustive()
    }
}
