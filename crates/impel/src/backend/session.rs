//! The launches of one call, with their look-back state and their way back to the host.

use super::{
    Backend, Block,
    cpu::{self, Cpu, Panics},
    driver::Grid,
    lock,
};
use crate::{Error, Result};
use impel_kernels::{
    fault::{Fault, Status},
    lookback::slot,
    simt::{Kernel, Waiting},
};
use std::time::{Duration, Instant};

/// The bytes at the start of the look-back state that hold the claim of a fault.
const CLAIM_BYTES: usize = 128;

/// Host memory that kernels write, so that a result needs no copy.
#[repr(C, align(16))]
struct Mailbox {
    count: [u64; 2],
    value: [u64; 2 * Session::MAX_VALUE_BYTES / 8],
    fault: Option<Fault>,
}

/// What a call needs beside its buffers. Calls reuse it without clearing it, since each launch has a new epoch.
pub struct Workspace {
    mailbox: Block,
    states: Block,
    epoch: u32,
}

impl Workspace {
    fn new(backend: &Backend) -> Result<Self> {
        let mailbox = backend.allocate_host::<Mailbox>(1)?;
        // SAFETY: the block is new and fits a mailbox.
        unsafe {
            mailbox.start.cast().write(Mailbox {
                count: [0; 2],
                value: [0; 2 * Session::MAX_VALUE_BYTES / 8],
                fault: None,
            })
        };
        Ok(Self { mailbox, states: Block::EMPTY, epoch: 0 })
    }

    pub fn free(self, backend: &Backend) {
        backend.release(self.states);
        // SAFETY: it came from there, and the workspace is gone.
        unsafe { backend.free_host(self.mailbox) };
    }
}

/// One call's use of a device. Calls on other threads have sessions of their own.
pub struct Session<'a> {
    pub backend: &'a Backend,
    workspace: Workspace,
    call: u32,
    /// The last kernel that can fail and has not been waited for.
    unchecked: Option<u64>,
    cpu_panics: Panics,
}

impl<'a> Session<'a> {
    /// The largest value that a kernel can report.
    pub const MAX_VALUE_BYTES: usize = 4096;

    pub fn new(backend: &'a Backend) -> Result<Self> {
        let idle = lock(&backend.idle_workspaces).pop();
        let mut workspace = match idle {
            Some(workspace) if workspace.epoch < slot::EPOCHS / 2 => workspace,
            worn => {
                worn.into_iter().for_each(|workspace| workspace.free(backend));
                Workspace::new(backend)?
            }
        };
        workspace.epoch += 1;
        Ok(Self { backend, call: workspace.epoch, workspace, unchecked: None, cpu_panics: Panics::default() })
    }

    fn mailbox(&self) -> *mut Mailbox {
        self.workspace.mailbox.start.as_ptr().cast()
    }

    /// The slot for a kernel to report a count to.
    pub fn count_slot(&self) -> *mut u64 {
        // SAFETY: the mailbox is there.
        unsafe { (&raw mut (*self.mailbox()).count).cast() }
    }

    /// The slot for a kernel to report a `T` to.
    pub fn value_slot<T>(&self) -> *mut u64 {
        const { assert!(size_of::<T>() <= Self::MAX_VALUE_BYTES, "impel reduces items of at most 4096 bytes") };
        // SAFETY: the mailbox is there.
        unsafe { (&raw mut (*self.mailbox()).value).cast() }
    }

    /// Look-back state of at least `bytes`, and the place for a fault. Asked for once, before the first launch.
    pub fn prepare(&mut self, bytes: usize) -> Result<(*mut u64, Status)> {
        let bytes = CLAIM_BYTES + bytes;
        if self.workspace.states.bytes < bytes {
            let states = self.backend.allocate::<u8>(bytes.next_power_of_two().max(64 << 10))?;
            // SAFETY: the block is this session's.
            if let Err(error) = unsafe { self.backend.zero(states.start.as_ptr(), states.bytes) } {
                self.backend.release(states);
                return Err(error);
            }
            self.backend.release(std::mem::replace(&mut self.workspace.states, states));
        }
        let start = self.workspace.states.start.as_ptr();
        if self.backend.driver().is_none() {
            // SAFETY: the block is this session's. A CPU's slots have tags only in their first words.
            unsafe { self.backend.zero(start, bytes) }?;
        }
        // SAFETY: the mailbox is there.
        let report = unsafe { &raw mut (*self.mailbox()).fault };
        Ok((start.wrapping_add(CLAIM_BYTES).cast(), Status { claim: start.cast(), report, call: self.call }))
    }

    /// The epoch of the latest launch.
    pub fn epoch(&self) -> u32 {
        self.workspace.epoch
    }

    /// The epoch for the next launch, which is one more.
    pub fn next_epoch(&mut self) -> u32 {
        self.workspace.epoch += 1;
        self.workspace.epoch
    }

    /// Takes back the epochs of the latest launches, which have finished without posting anything.
    pub fn rewind(&mut self, launches: u32) {
        self.workspace.epoch -= launches;
    }

    /// Queues a kernel.
    ///
    /// # Safety
    /// The contract of `Kernel::run` holds: its memory is this device's, and is not released before this call returns.
    // The PTX build finds a kernel through this function, so it must stay in the bitcode.
    #[inline(never)]
    pub unsafe fn launch<K: Kernel>(&mut self, kernel: &K, grid: Grid, waiting: Waiting) -> Result<()> {
        self.backend.counters.count_launch();
        #[cfg(any(feature = "cuda", feature = "__emulator"))]
        if let Some(driver) = self.backend.driver() {
            use impel_kernels::simt::{self, kernel_id};
            #[cfg(feature = "__emulator")]
            let entry = simt::entry::<K>;
            #[cfg(not(feature = "__emulator"))]
            let entry = simt::entry_for_ptx_only::<K>();
            let (id, type_name, argument) =
                (kernel_id::<K>(), std::any::type_name::<K>(), std::ptr::from_ref(kernel).cast());
            // SAFETY: the caller's promise.
            if unsafe { driver.launch(&super::driver::Launch { id, type_name, entry, argument, grid }) }?.can_fail {
                self.unchecked = Some(id);
            }
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { cpu::launch(kernel, grid, waiting, &self.cpu_panics) };
        self.unchecked = Some(0);
        Ok(())
    }

    /// Reports the first fault of the launches so far. Waits only if one of them can fail.
    pub fn check(&mut self) -> Result<()> {
        let Some(kernel) = self.unchecked.take() else { return Ok(()) };
        self.backend.synchronize()?;
        // SAFETY: the mailbox is there, and no kernel is using it.
        let Some(fault) = (unsafe { (*self.mailbox()).fault.take() }) else { return Ok(()) };
        Err(match fault {
            Fault::Index { index, len } => Error::IndexOutOfRange { index, len },
            Fault::Offset { position, offset, len } => Error::BadOffsets { position, offset, len },
            Fault::Panic(site) => Error::Panic {
                message: match self.backend.driver() {
                    Some(driver) => driver.describe_panic(kernel, site.get()),
                    None => lock(&self.cpu_panics).swap_remove(site.get() as usize - 1),
                },
            },
        })
    }

    /// Waits for all launches, and reports their first fault.
    pub fn finish(&mut self) -> Result<()> {
        if self.unchecked.is_some() { self.check() } else { self.backend.synchronize() }
    }

    /// The total that the launch with this epoch reported to `slot`, if it has arrived.
    ///
    /// # Safety
    /// The slot is this session's, and a relay of `T` reports to it.
    pub unsafe fn peek<T: Copy>(&self, slot: *mut u64, epoch: u32) -> Option<Option<T>> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.backend.driver().is_some() {
                slot::peek::<Cpu, T>(slot, epoch).carry()
            } else {
                slot::peek_whole(slot, epoch)
            }
        }
        .map(|carry| carry.value)
    }

    /// The total that the latest launch reports to `slot`, or the first fault.
    ///
    /// # Safety
    /// As for `peek`.
    pub unsafe fn receive<T: Copy>(&mut self, slot: *mut u64) -> Result<Option<T>> {
        self.check()?;
        // SAFETY: the caller's promise.
        let peek = || unsafe { self.peek::<T>(slot, self.epoch()) };
        let mut total = peek();
        if total.is_none() {
            self.poll(&mut || {
                total = peek();
                total.is_some()
            })?;
        }
        Ok(total.expect("a pass reports its total before it ends"))
    }

    /// Waits until a report has `arrived`. That is some microseconds before the driver knows that the kernel has ended.
    fn poll(&self, arrived: &mut dyn FnMut() -> bool) -> Result<()> {
        const PATIENCE: Duration = Duration::from_millis(5);
        self.backend.counters.count_wait();
        let start = Instant::now();
        while !arrived() {
            if start.elapsed() > PATIENCE {
                self.backend.driver().map_or(Ok(()), |driver| driver.synchronize())?;
                arrived();
                break;
            }
            std::hint::spin_loop();
        }
        Ok(())
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        // A call that ended early must not leave its fault to the next one.
        let _ = self.check();
        let spent = Workspace { mailbox: Block::EMPTY, states: Block::EMPTY, epoch: 0 };
        lock(&self.backend.idle_workspaces).push(std::mem::replace(&mut self.workspace, spent));
    }
}
