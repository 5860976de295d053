//! The one order of a device's work. Whatever reaches the driver goes through here, after the launches held back.

use super::{
    Backend,
    backlog::Backlog,
    driver::{Driver, Launch, Loaded},
    lock,
};
use crate::{Error, Result};
use std::sync::atomic::Ordering::{Acquire, Release};

/// Why the host waits, as the end of "waiting for".
pub type Reason = &'static str;

impl Backend {
    /// The driver, once it has all work so far. There is none for the CPU, whose work is always done.
    pub fn queue(&self) -> Result<Option<&dyn Driver>> {
        let Some(driver) = self.driver() else { return Ok(None) };
        if self.holds_back.load(Acquire) {
            self.send(driver, &mut lock(&self.backlog))?;
        }
        Ok(Some(driver))
    }

    fn send(&self, driver: &dyn Driver, backlog: &mut Backlog) -> Result<()> {
        // SAFETY: the promise made to `launch`, since all other work waits for these.
        let outcome = backlog.drain(|launches| unsafe { driver.launch_all(launches) });
        self.holds_back.store(outcome.is_err(), Release);
        outcome
    }

    /// Notes that a call of a batch starts with this kernel, and says whether that starts a backlog.
    pub fn starts_backlog(&self, kernel: u64) -> Result<bool> {
        let Some(driver) = self.driver() else { return Ok(false) };
        let backlog = &mut *lock(&self.backlog);
        if backlog.ends_before(kernel) {
            self.send(driver, backlog)?;
        }
        Ok(backlog.is_empty())
    }

    /// Queues a kernel on the GPU. If it is to be `held_back`, the driver gets it with later ones.
    ///
    /// # Safety
    /// As for [`Driver::launch`].
    pub unsafe fn launch(&self, driver: &dyn Driver, launch: &Launch, held_back: bool) -> Result<Loaded> {
        // Loading a kernel takes memory too.
        let loaded = self.with_room(|| driver.load(launch))?;
        // SAFETY: the caller's promise.
        unsafe {
            if held_back
                && let mut backlog = lock(&self.backlog)
                && backlog.takes(launch)
            {
                backlog.push(launch);
                self.holds_back.store(true, Release);
                return Ok(loaded);
            }
            self.queue()?;
            self.with_room(|| driver.launch(launch))?;
        }
        if held_back {
            lock(&self.backlog).trust(launch.id);
        }
        Ok(loaded)
    }

    /// Gets every kernel of the program ready.
    pub fn load_all(&self) -> Result<()> {
        self.driver().map_or(Ok(()), |driver| self.with_room(|| driver.load_all()))
    }

    /// Counts and traces a wait for the GPU.
    pub fn wait<R>(&self, reason: Reason, wait: impl FnOnce(&dyn Driver) -> Result<R>) -> Result<Option<R>> {
        let Some(driver) = self.queue()? else { return Ok(None) };
        #[cfg(feature = "tracing")]
        let _span = tracing::info_span!("wait", reason).entered();
        #[cfg(not(feature = "tracing"))]
        let _ = reason;
        self.counters.count_wait();
        wait(driver).map(Some)
    }

    /// Waits until all queued work is done.
    pub fn synchronize(&self, reason: Reason) -> Result<()> {
        self.wait(reason, |driver| driver.synchronize()).map(drop)
    }

    /// Tries again with the pool's idle memory given back, if there was too little.
    pub(super) fn with_room<R>(&self, attempt: impl Fn() -> Result<R>) -> Result<R> {
        match attempt() {
            Err(Error::OutOfMemory { .. }) => {
                self.trim();
                attempt()
            }
            result => result,
        }
    }
}
