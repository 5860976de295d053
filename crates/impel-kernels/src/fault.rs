//! How a thread survives a failure.

pub use crate::status::{Fault, Status};
use crate::{
    func::Operator,
    simt::{Machine, PanicSite},
    tuning::SELECTED_BYTES,
};
use core::{cell::Cell, hint::select_unpredictable, mem::MaybeUninit};

/// A thread that runs user code.
pub struct Thread<M> {
    /// The thread itself.
    pub m: M,
    status: Status,
    // A panic waits in a register until the thread ends, which keeps stores out of the hot loops.
    panic: Cell<u32>,
    /// The position of the item on which it panicked. Even a field that is never read would change a release's code.
    #[cfg(debug_assertions)]
    position: Cell<usize>,
    /// Whether it has met a fault other than a panic of its own.
    failed: Cell<bool>,
}

impl<M: Machine> Thread<M> {
    /// # Safety
    /// `status` is valid for the launch.
    #[inline(always)]
    pub unsafe fn new(m: M, status: Status) -> Self {
        // A panic is slow and noisy on a CPU, so its tiles give up once another has failed.
        // SAFETY: the caller's promise.
        let failed = M::LANES == 1 && unsafe { status.has_failed::<M>() };
        M::lend_status(status.control, status.report);
        Self {
            m,
            status,
            panic: Cell::new(0),
            #[cfg(debug_assertions)]
            position: Cell::new(crate::simt::NO_POSITION),
            failed: Cell::new(failed),
        }
    }

    /// Whether this thread has met a fault.
    #[inline(always)]
    pub fn failed(&self) -> bool {
        self.failed.get() | (self.panic.get() != 0)
    }

    /// Runs user code. `None` means that it panicked.
    #[inline(always)]
    pub fn call<R>(&self, f: impl FnOnce() -> R) -> Option<R> {
        match self.m.guard(f) {
            Ok(result) => Some(result),
            Err(site) => {
                #[cfg(debug_assertions)]
                let position = M::take_position();
                if self.panic.get() == 0 {
                    self.panic.set(site.get());
                    #[cfg(debug_assertions)]
                    self.position.set(position);
                }
                None
            }
        }
    }

    /// Runs code that may panic or find a fault. `None` means that it did.
    #[inline(always)]
    pub fn attempt<R>(&self, f: impl FnOnce() -> Result<R, Fault>) -> Option<R> {
        match self.call(f)? {
            Ok(result) => Some(result),
            Err(fault) => {
                // An earlier panic may be the cause, so it has the first claim.
                if self.panic.get() == 0 {
                    self.report(fault);
                }
                self.failed.set(true);
                None
            }
        }
    }

    /// Applies an operator. After a panic the left operand stands in, so that nothing ever sees an invalid value.
    #[inline(always)]
    pub fn apply<T: Copy>(&self, op: &impl Operator<T>, left: T, right: T) -> T {
        self.call(
            #[inline(always)]
            || op.call::<M>((left, right)),
        )
        .unwrap_or(left)
    }

    /// Applies an operator to those operands that exist.
    #[inline(always)]
    pub fn join<T: Copy, Op: Operator<T>>(&self, op: &Op, left: Option<T>, right: Option<T>) -> Option<T> {
        let (left, right) = (Op::or_neutral(left), Op::or_neutral(right));
        if const { size_of::<T>() > SELECTED_BYTES } {
            return match (left, right) {
                (Some(left), Some(right)) => Some(self.apply(op, left, right)),
                (left, None) => left,
                (None, right) => right,
            };
        }
        // That has three branches. This has one, and none for a cheap operator, but takes a select for each word.
        let ((has_left, left), (has_right, right)) = (split(left), split(right));
        let mut value = select_unpredictable(has_left, left, right);
        // SAFETY: each value is read only if it is there.
        unsafe {
            if has_left & has_right {
                value.write(self.apply(op, left.assume_init(), right.assume_init()));
            }
            if has_left | has_right { Some(value.assume_init()) } else { None }
        }
    }

    /// Reports the first panic, if there was one. Every kernel ends with this.
    #[inline(always)]
    pub fn finish(&self) {
        if let Some(site) = PanicSite::new(self.panic.get()) {
            self.report(Fault::Panic(site));
        }
    }

    #[inline(always)]
    fn report(&self, fault: Fault) {
        M::may_fail();
        #[cfg(debug_assertions)]
        if const { M::LANES == 1 } {
            // SAFETY: the promise of `new`.
            return unsafe { report_alone(self.m, self.status, fault, self.position.get()) };
        }
        // SAFETY: the promise of `new`.
        unsafe {
            self.status.report(
                self.m,
                fault,
                #[cfg(debug_assertions)]
                self.position.get(),
            )
        }
    }
}

/// Spares an unoptimised build a copy of [`Status::report`] at each attempt of a CPU.
///
/// An optimised one must inline it: a fault that is passed on lies in memory, and so would the result of every attempt.
///
/// # Safety
/// The status is valid for the launch.
#[cfg(debug_assertions)]
#[inline]
unsafe fn report_alone<M: Machine>(m: M, status: Status, fault: Fault, position: usize) {
    // SAFETY: the caller's promise.
    unsafe { status.report(m, fault, position) }
}

/// Whether there is a value, and room that holds it if so.
#[inline(always)]
pub fn split<T>(value: Option<T>) -> (bool, MaybeUninit<T>) {
    match value {
        Some(value) => (true, MaybeUninit::new(value)),
        None => (false, MaybeUninit::uninit()),
    }
}
