//! The methods of a device that say when the host waits.

use super::{Call, Scope, batch::Batch};
use crate::{Device, Result};

impl Device {
    /// Runs a closure whose calls do not wait to learn whether they failed. That makes a loop of small passes several
    /// times as fast, since the GPU gets their launches many at a time.
    ///
    /// The closure runs once, as ordinary code, and means what it would without the batch. A call that returns data or a
    /// length still waits. The batch covers the calls that this thread makes on this device, and one within another is
    /// part of the outer one.
    ///
    /// After a fault, such as a panic, the later calls do nothing. `batch` returns that fault, and so may any of those
    /// calls. A buffer that they were to create is empty, and one that they were to change is as it was. Only `truncate`
    /// and `clear`, which cannot fail, still take effect.
    ///
    /// ```
    /// # use impel::prelude::*;
    /// # let device = Device::cpu();
    /// let (mut x, mut total) = (device.upload(&[1.0, 3.0])?, device.zeros::<f32>(1)?);
    /// device.batch(|| {
    ///     for _ in 0..3 {
    ///         x.iter().reduce_into(&mut total, 0.0, |a, b| a + b)?;
    ///         x.iter_mut().with(&total).for_each(|v, total| *v /= total[0])?;
    ///     }
    ///     Ok(())
    /// })?;
    /// assert_eq!(x.to_vec()?, [0.25, 0.75]);
    /// # Ok::<(), impel::Error>(())
    /// ```
    #[doc(alias("graph", "cudaGraph", "par_nosync"))]
    pub fn batch<R>(&self, calls: impl FnOnce() -> Result<R>) -> Result<R> {
        struct Ending<'a>(&'a Device);
        impl Drop for Ending<'_> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    _ = self.0.check_batch();
                }
                Batch::end();
            }
        }

        if !Batch::begin(self) {
            return calls();
        }
        let _ending = Ending(self);
        let result = calls();
        self.check_batch().and(result)
    }

    fn check_batch(&self) -> Result<()> {
        Call::on(self, |call| match call.joined().scope {
            Scope::Capture(_) => Ok(()),
            _ => self.backend().queue().and_then(|_| call.check("the faults of a batch")),
        })
    }

    /// Waits until all queued work is done. Only timing and other GPU code need this.
    ///
    /// It reports a fault of the batch that it is in, or of a graph that other code has replayed.
    pub fn synchronize(&self) -> Result<()> {
        Call::on(self, |call| call.synchronize("`synchronize`"))
    }
}
