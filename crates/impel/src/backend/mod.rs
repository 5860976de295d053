//! What runs kernels and holds memory: the CPU, or a GPU behind its driver.

mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod driver;
mod memory;
mod pool;
#[cfg(feature = "cuda")]
pub mod registry;
mod session;
mod stats;
mod team;

pub use cpu::{Cpu, panic_message};
pub use memory::{Route, bytes_of};
pub use session::Session;
pub use stats::Stats;

use crate::Result;
use driver::{Driver, Limits};
use pool::Pool;
use stats::Counters;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use pool::Block;

/// One device: its queue, its memory and its counters.
pub struct Backend {
    /// `None` for the CPU.
    driver: Option<Arc<dyn Driver>>,
    pub limits: Limits,
    pool: Mutex<Pool>,
    idle_workspaces: Mutex<Vec<session::Workspace>>,
    counters: Counters,
    #[cfg(feature = "__tune")]
    pub overrides: crate::launch::Overrides,
}

impl Backend {
    pub fn new(driver: Option<Arc<dyn Driver>>) -> Self {
        let limits = driver.as_ref().map_or_else(cpu::limits, |driver| driver.limits());
        Self {
            driver,
            limits,
            pool: Mutex::new(Pool::new(limits.architecture)),
            idle_workspaces: Mutex::default(),
            counters: Counters::default(),
            #[cfg(feature = "__tune")]
            overrides: crate::launch::Overrides::from_env(),
        }
    }

    pub fn driver(&self) -> Option<&dyn Driver> {
        self.driver.as_deref()
    }

    pub fn name(&self) -> String {
        self.driver().map_or_else(|| format!("CPU ({} threads)", self.limits.processors), Driver::name)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.driver().map_or(Ok(()), |driver| {
            self.counters.count_wait();
            driver.synchronize()
        })
    }

    pub fn stats(&self) -> Stats {
        self.counters.read(lock(&self.pool).peak_bytes())
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        let workspaces = std::mem::take(&mut *lock(&self.idle_workspaces));
        workspaces.into_iter().for_each(|workspace| workspace.free(self));
        self.trim();
    }
}

/// No lock here guards a state that a panic can leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
