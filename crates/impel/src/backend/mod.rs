//! What runs kernels and holds memory: the CPU, or a GPU behind its driver.

mod backlog;
mod capture;
pub mod cpu;
#[cfg(feature = "gpu")]
pub mod cuda;
pub mod driver;
mod memory;
#[cfg(feature = "__tune")]
mod overrides;
mod pool;
mod queue;
#[cfg(feature = "gpu")]
pub mod registry;
mod stats;
mod team;
mod transfer;
pub mod workspace;

pub use capture::Capture;
pub use cpu::Cpu;
pub use memory::bytes_of;
pub use pool::Block;
pub use queue::Reason;
pub use stats::Stats;
pub use transfer::{Direction, Transfer};
pub use workspace::Workspace;

use driver::{Driver, Limits};
use impel_kernels::{keys::hash, tuning::Architecture};
use pool::Pool;
use stats::Counters;
use std::{
    hash::{BuildHasher, RandomState},
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError, atomic::AtomicBool},
};

/// One device: its queue, its memory and its counters.
pub struct Backend {
    /// `None` for the CPU.
    driver: Option<Arc<dyn Driver>>,
    pub limits: Limits,
    pub counters: Counters,
    pool: Mutex<Pool>,
    /// Host memory that could not be freed during a capture.
    orphans: Mutex<Vec<Block>>,
    idle_workspaces: Mutex<Vec<Workspace>>,
    ferries: Mutex<Vec<transfer::Ferry>>,
    backlog: Mutex<backlog::Backlog>,
    /// Whether the backlog has launches, or has lost some.
    holds_back: AtomicBool,
    captures: Mutex<Vec<Capture>>,
    has_captures: AtomicBool,
    #[cfg(feature = "__tune")]
    pub overrides: overrides::Overrides,
}

impl Backend {
    pub fn new(driver: Option<Arc<dyn Driver>>) -> Self {
        let limits = driver.as_ref().map_or_else(cpu::limits, |driver| driver.limits());
        Self {
            driver,
            limits,
            counters: Counters::default(),
            pool: Mutex::new(Pool::new(limits.architecture)),
            orphans: Mutex::default(),
            idle_workspaces: Mutex::default(),
            ferries: Mutex::default(),
            backlog: Mutex::default(),
            holds_back: AtomicBool::new(false),
            captures: Mutex::default(),
            has_captures: AtomicBool::new(false),
            #[cfg(feature = "__tune")]
            overrides: overrides::Overrides::from_env(),
        }
    }

    /// The driver, for what needs no place in the [`queue`](Self::queue).
    pub fn driver(&self) -> Option<&dyn Driver> {
        self.driver.as_deref()
    }

    pub fn is_cpu(&self) -> bool {
        self.driver.is_none()
    }

    /// See [`Driver::spreads`].
    pub fn spreads(&self, kernel: u64) -> bool {
        self.driver().is_some_and(|driver| driver.spreads(kernel))
    }

    pub fn name(&self) -> String {
        self.driver().map_or_else(|| format!("CPU ({} threads)", self.limits.processors), Driver::name)
    }

    /// A seed for a hash or a sample, which differs with `round`. The emulator's runs must repeat, and no others should.
    pub fn seed(&self, round: usize) -> u64 {
        match self.limits.architecture {
            Architecture::Emulator => hash(1, &round),
            _ => RandomState::new().hash_one(round),
        }
    }

    pub fn stats(&self) -> Stats {
        self.counters.read(lock(&self.pool).peak_bytes())
    }

    /// One that no other call has. It must come back through [`keep_workspace`](Self::keep_workspace).
    pub fn take_workspace(&self) -> Workspace {
        lock(&self.idle_workspaces).pop().unwrap_or_default()
    }

    pub fn keep_workspace(&self, workspace: Workspace) {
        lock(&self.idle_workspaces).push(workspace);
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        if !self.free_captures(|_| true) {
            // A graph that outlives the device still needs its kernels and its memory.
            mem::forget(self.driver.clone());
        }
        let workspaces = mem::take(&mut *lock(&self.idle_workspaces));
        workspaces.into_iter().flat_map(|workspace| workspace.dismantle(self)).for_each(|block| self.release(block));
        self.trim();
    }
}

/// No lock here guards a state that a panic can leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
