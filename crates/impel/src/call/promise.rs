//! What a buffer rests on while nobody knows whether the step that fills it will run.

use impel_kernels::status::STEP_MARK;
use std::sync::{
    Arc,
    atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::SeqCst},
};

/// What the host has learnt of a batch's steps.
pub struct Ledger {
    /// The steps up to this one have succeeded.
    passed: AtomicU64,
    /// This step has failed, and the later ones were skipped.
    failed: AtomicU64,
    /// The alarm of the batch's workspace, which lives as long as the device. Later calls use it once all is known.
    alarm: AtomicPtr<AtomicU32>,
}

impl Ledger {
    pub fn new(alarm: &AtomicU32) -> Self {
        let alarm = AtomicPtr::new(std::ptr::from_ref(alarm).cast_mut());
        Self { passed: AtomicU64::new(0), failed: AtomicU64::new(u64::MAX), alarm }
    }

    /// Notes the outcome of the steps up to `latest`, before the alarm is reset.
    pub fn record(&self, latest: u64, failed: Option<u64>) {
        match failed {
            Some(step) => self.failed.fetch_min(step, SeqCst),
            None => self.passed.swap(latest, SeqCst),
        };
    }
}

/// That a step of a batch will succeed.
#[derive(Clone)]
pub struct Promise {
    pub(super) ledger: Arc<Ledger>,
    pub step: u64,
}

/// What has become of a promise.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Open,
    Kept,
    /// By the failure of this step.
    Broken(u64),
}

impl Promise {
    pub fn verdict(&self) -> Verdict {
        match self.ledger.failed.load(SeqCst) {
            failed if failed <= self.step => Verdict::Broken(failed),
            u64::MAX if self.ledger.passed.load(SeqCst) < self.step => Verdict::Open,
            _ => Verdict::Kept,
        }
    }

    /// Whether the two were made by one batch.
    pub fn is_beside(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.ledger, &other.ledger)
    }

    /// The verdict for a thread other than the batch's, which may not have looked yet.
    ///
    /// # Safety
    /// The step has run or been skipped, and its device is still there.
    pub(super) unsafe fn verdict_after_wait(&self) -> Verdict {
        // SAFETY: the caller's promise.
        let number = unsafe { &*self.ledger.alarm.load(SeqCst) }.load(SeqCst);
        // The alarm counts only if it was read before the ledger had the verdict.
        let behind = (self.step as u32).wrapping_sub(number) & !STEP_MARK;
        match self.verdict() {
            Verdict::Open if number != 0 && behind < STEP_MARK / 2 => Verdict::Broken(self.step - u64::from(behind)),
            Verdict::Open => Verdict::Kept,
            known => known,
        }
    }
}
