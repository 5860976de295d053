//! Every way in which a call waits for its device.

use super::{Call, Joined, Promise, Scope, Verdict};
use crate::{
    Error, Result,
    backend::{
        Cpu, Direction, Reason, Transfer,
        workspace::{self, MAX_VALUE_BYTES},
    },
};
use impel_kernels::{
    lookback::{Relay, slot},
    pass::Lengths,
    status::Fault,
};
use std::{
    marker::PhantomData,
    mem::MaybeUninit,
    time::{Duration, Instant},
};

/// The total of a pass that is queued.
#[must_use]
#[derive(Clone, Copy)]
pub struct Pending<T> {
    inbox: Inbox<T>,
    epoch: u32,
}

/// A slot of the mailbox, which a pass can report its total to.
#[derive(Clone, Copy)]
pub struct Inbox<T> {
    slot: *mut u64,
    reason: Reason,
    total: PhantomData<T>,
}

impl<T: Copy> Inbox<T> {
    pub fn relay(self) -> Relay<T> {
        Relay::reporting_to(self.slot)
    }

    /// Where a kernel can post to it without a relay.
    pub fn slot(self) -> *mut u64 {
        self.slot
    }

    /// The total up to the end of the launch with this epoch, which has the [`relay`](Self::relay).
    pub fn after(self, epoch: u32) -> Pending<T> {
        Pending { inbox: self, epoch }
    }
}

impl Call {
    /// Fails if the call is being captured. It comes before all that the call queues, so that the graph gets nothing.
    pub(crate) fn needs_host(&mut self, reason: Reason) -> Result<()> {
        match self.joined().scope {
            Scope::Capture(_) => Err(Error::Capturing { need: reason }),
            _ => Ok(()),
        }
    }

    /// A place for a total that the host is going to wait for.
    pub(crate) fn inbox<T: Copy>(&mut self, reason: Reason) -> Result<Inbox<T>> {
        const { assert!(size_of::<T>() <= MAX_VALUE_BYTES, "impel reduces items of at most 4096 bytes") };
        self.needs_host(reason)?;
        let Joined { device, scope, slots: taken, .. } = self.joined();
        let (slots, first) = (scope.workspace().slots(device.backend())?, *taken);
        *taken += slot::bytes::<T>() / size_of::<u128>();
        assert!(*taken <= slots.len(), "a call has room for one value and a few counts");
        // SAFETY: it lies in the mailbox, and every earlier call has waited for what it had reported there.
        let slot = unsafe {
            let slot = slots.cast::<u128>().add(first);
            // Epochs come again once the workspace is cleared.
            slot.write_bytes(0, *taken - first);
            slot.cast()
        };
        Ok(Inbox { slot, reason, total: PhantomData })
    }

    /// The total, if it has arrived.
    pub(crate) fn peek<T: Copy>(&self, Pending { inbox, epoch }: Pending<T>) -> Option<Option<T>> {
        // SAFETY: the slot is this call's, and only a relay of `T` reports to it.
        let carry = unsafe {
            match self.backend().is_cpu() {
                true => slot::peek_whole(inbox.slot, epoch),
                false => slot::peek::<Cpu, T>(inbox.slot, epoch).carry(),
            }
        };
        carry.map(|carry| carry.value)
    }

    /// The total, or the first fault so far.
    pub(crate) fn wait<T: Copy>(&mut self, pending: Pending<T>) -> Result<Option<T>> {
        if self.workspace().at_risk {
            self.synchronize(pending.inbox.reason)?;
        } else {
            self.poll(pending.inbox.reason, &|| self.peek(pending).is_some())?;
        }
        Ok(self.peek(pending).expect("a pass reports its total before it ends"))
    }

    /// Waits until a total has `arrived`. That is some microseconds before the driver knows that the kernel has ended.
    fn poll(&self, reason: Reason, arrived: &dyn Fn() -> bool) -> Result<()> {
        const PATIENCE: Duration = Duration::from_millis(5);
        if !arrived() {
            self.backend().wait(reason, |driver| {
                let start = Instant::now();
                while !arrived() {
                    if start.elapsed() > PATIENCE {
                        return driver.synchronize();
                    }
                    std::hint::spin_loop();
                }
                Ok(())
            })?;
        }
        self.backend().check_captures()
    }

    /// Waits for all queued work, and reports the first fault.
    pub(crate) fn synchronize(&mut self, reason: Reason) -> Result<()> {
        self.needs_host(reason)?;
        self.backend().synchronize(reason)?;
        self.look_for_fault()
    }

    /// The same, unless nothing can have failed.
    pub(crate) fn check(&mut self, reason: Reason) -> Result<()> {
        if self.workspace().at_risk { self.synchronize(reason) } else { Ok(()) }
    }

    /// The same, unless the call is being captured: then nothing has run yet.
    pub(crate) fn check_unless_captured(&mut self, reason: Reason) -> Result<()> {
        if matches!(self.joined().scope, Scope::Capture(_)) { Ok(()) } else { self.check(reason) }
    }

    /// Copies between the host and the device. After a fault it changes nothing that `is_visible` to the user.
    ///
    /// # Safety
    /// As for [`Backend::transfer`](crate::backend::Backend::transfer).
    pub(crate) unsafe fn transfer(&mut self, transfer: Transfer, is_visible: bool) -> Result<()> {
        self.needs_host("a copy from or to the host")?;
        // A copy of no bytes does not wait, though it may be of many items.
        if is_visible || transfer.bytes == 0 {
            self.check("the faults before a copy")?;
        }
        // SAFETY: the caller's promise.
        if unsafe { self.backend().transfer(transfer) }? { self.look_for_fault() } else { Ok(()) }
    }

    /// Copies one item to the host.
    ///
    /// # Safety
    /// It lies on the device, and is valid unless a step fails.
    pub(crate) unsafe fn download<T>(&mut self, from: *const T) -> Result<T> {
        let mut item = MaybeUninit::uninit();
        // SAFETY: the caller's promise, and there is room for it.
        unsafe {
            self.transfer(Transfer::new(Direction::ToHost, item.as_mut_ptr(), from, 1), false)?;
            Ok(item.assume_init())
        }
    }

    /// Prints the lines of the queued work, which is done, and reports its fault.
    fn look_for_fault(&mut self) -> Result<()> {
        let Joined { device, scope, earlier_steps, was_skipped, .. } = self.joined();
        scope.workspace().print_lines(device.backend())?;
        let failed = scope.workspace().failed_step();
        *was_skipped |= failed.is_some_and(|step| step <= *earlier_steps);
        if let Scope::Batch(batch) = scope {
            batch.record(failed);
        }
        let workspace = scope.workspace();
        workspace.at_risk = false;
        if failed.is_none() {
            return device.backend().check_captures();
        }
        let error = workspace.take_fault(device.backend());
        let lifted = workspace.lift_halt(device.backend());
        self.fail(lifted.err().unwrap_or(error))
    }

    /// Whether the fault that the host has found is that of an earlier call, so that this one has written nothing.
    pub(crate) fn was_skipped(&mut self) -> bool {
        self.joined().was_skipped
    }

    /// Returns a fault, which also ends the batch that the call is in.
    pub(crate) fn fail(&mut self, error: Error) -> Result<()> {
        if let Scope::Batch(batch) = &mut self.joined().scope {
            batch.fault.get_or_insert_with(|| error.clone());
        }
        Err(error)
    }

    /// Runs work that reports its faults at once, such as other calls, which stay out of this one's batch. Its panic still
    /// ends the batch. This call's own steps are all checked.
    pub(crate) fn aside<R>(&mut self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        work().inspect_err(|error| {
            if matches!(error, Error::Panic { .. }) {
                _ = self.fail(error.clone());
            }
        })
    }

    /// Reports a fault of the call's batch if the host knows of one, at no cost otherwise.
    pub(super) fn known_fault(&mut self) -> Result<()> {
        let Scope::Batch(batch) = &self.joined().scope else { return Ok(()) };
        match (&batch.fault, batch.workspace.failed_step()) {
            (Some(error), _) => Err(error.clone()),
            (None, Some(_)) => self.synchronize("a fault"),
            (None, None) => Ok(()),
        }
    }

    /// Waits for the call's own faults, unless somebody else is going to.
    pub(super) fn conclude(&mut self) -> Result<()> {
        match self.joined.as_ref().map(|joined| &joined.scope) {
            Some(Scope::Own(_)) => self.check("a kernel that can fail"),
            Some(Scope::Batch(_)) => self.known_fault(),
            Some(Scope::Capture(_)) | None => Ok(()),
        }
    }

    /// Fails unless the steps so far succeed. In a batch that is not known yet, and what they fill rests on a promise.
    pub(crate) fn promise(&mut self) -> Result<Option<Promise>> {
        match &mut self.joined().scope {
            Scope::Batch(batch) => Ok(batch.workspace.at_risk.then(|| batch.promise())),
            _ => self.conclude().map(|()| None),
        }
    }

    /// Fails unless the promise is kept before the call's kernels run. Those of its own batch are skipped otherwise.
    pub(super) fn rely_on(&mut self, promise: &Promise) -> Result<()> {
        if matches!(&self.joined().scope, Scope::Batch(batch) if batch.has_made(promise)) {
            return Ok(());
        }
        let mut verdict = promise.verdict();
        if verdict == Verdict::Open {
            const REASON: Reason = "a buffer that a batch fills";
            self.needs_host(REASON)?;
            self.backend().synchronize(REASON)?;
            // SAFETY: its step has run or been skipped.
            verdict = unsafe { promise.verdict_after_wait() };
        }
        match verdict {
            Verdict::Kept => Ok(()),
            _ => Err(Error::broken_promise()),
        }
    }

    /// Where the first pass of `expand` reports its total, if the host is going to learn it.
    pub(crate) fn expanded_inbox(&mut self) -> Result<Option<Inbox<usize>>> {
        self.wants_expanded.then(|| self.inbox(EXPANDED)).transpose()
    }

    pub(crate) fn expect_expanded(&mut self, total: Pending<usize>) {
        self.expanded = Some(total);
    }
}

pub const EXPANDED: Reason = "the total of `expand`";

// SAFETY: each number comes from the device, after the work that makes it has run without a fault.
unsafe impl Lengths for Call {
    type Error = Error;

    unsafe fn read(&mut self, at: *mut usize) -> Result<usize> {
        self.needs_host("the length of a `BoundedVec`")?;
        self.queue_first_passes()?;
        // SAFETY: the caller's promise.
        unsafe { self.download(at) }
    }

    fn expanded(&mut self) -> Result<usize> {
        self.needs_host(EXPANDED)?;
        self.wants_expanded = true;
        self.queue_first_passes()?;
        let total = self.expanded.expect("`expand` has a first pass");
        Ok(self.wait(total)?.unwrap_or(0))
    }

    fn error(&self, fault: Fault) -> Error {
        workspace::error(fault, |_| unreachable!("the host runs no closure"))
    }
}
