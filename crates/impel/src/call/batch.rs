//! Calls that share one check for faults.

use super::promise::{Ledger, Promise};
use crate::{Device, Error, backend::Workspace};
use std::{cell::RefCell, sync::Arc};

/// What the calls of a batch hand on to each other.
pub struct Batch {
    pub workspace: Workspace,
    /// The first fault, once the host knows of it.
    pub fault: Option<Error>,
    /// It is there from the first promise on.
    ledger: Option<Arc<Ledger>>,
}

thread_local! {
    /// The batches that this thread is in. Each is absent while a call has it.
    static BATCHES: RefCell<Vec<(Device, Option<Batch>)>> = const { RefCell::new(Vec::new()) };
}

impl Batch {
    /// Puts this thread into a batch on the device, unless it is in one. Returns whether it did.
    pub fn begin(device: &Device) -> bool {
        BATCHES.with_borrow_mut(|batches| {
            let is_new = batches.iter().all(|(other, _)| other != device);
            if is_new {
                let workspace = device.backend().take_workspace();
                batches.push((device.clone(), Some(Self { workspace, fault: None, ledger: None })));
            }
            is_new
        })
    }

    /// Takes this thread out of the latest batch, whose steps are all checked.
    pub fn end() {
        if let Some((device, Some(batch))) = BATCHES.with_borrow_mut(Vec::pop) {
            // A device that is lost leaves its promises open, and its workspace fit for nothing.
            if !batch.workspace.at_risk {
                device.backend().keep_workspace(batch.workspace);
            }
        }
    }

    /// This thread's batch on the device. It must come back through [`put_back`](Self::put_back).
    pub fn take(device: &Device) -> Option<Self> {
        let take = |batches: &RefCell<Vec<(Device, Option<Self>)>>| {
            batches.borrow_mut().iter_mut().find(|(other, _)| other == device)?.1.take()
        };
        // The destructor of another thread-local may make a call.
        BATCHES.try_with(take).ok()?
    }

    pub fn put_back(self, device: &Device) {
        BATCHES.with_borrow_mut(|batches| {
            batches.iter_mut().find(|(other, _)| other == device).expect("a call ends before its batch").1 = Some(self);
        });
    }

    /// Notes the outcome of all steps so far.
    pub fn record(&self, failed: Option<u64>) {
        self.ledger.iter().for_each(|ledger| ledger.record(self.workspace.step(), failed));
    }

    /// That the latest step will succeed.
    pub fn promise(&mut self) -> Promise {
        let alarm = self.workspace.alarm().expect("a step has a mailbox");
        let ledger = self.ledger.get_or_insert_with(|| Arc::new(Ledger::new(alarm))).clone();
        Promise { ledger, step: self.workspace.step() }
    }

    pub fn has_made(&self, promise: &Promise) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| Arc::ptr_eq(ledger, &promise.ledger))
    }
}
