//! How the first fault reaches the host, and stops the work that is queued behind it.
//!
//! The host numbers its launches in *steps*. After a fault, the kernels of its own step run on and later ones do nothing.

use crate::{
    log::Log,
    simt::{Machine, PanicSite},
};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// What went wrong in a kernel.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Fault {
    /// User code panicked.
    Panic(PanicSite),
    /// An index lies outside a buffer of `len` items.
    Index { index: i128, len: usize },
    /// The offset at `position` does not fit its neighbours, or the `len` items.
    Offset { position: usize, offset: i128, len: usize },
    /// A bounded vector has no room for the items.
    Overfull { room: usize, items: usize },
    /// The ranges of so many rows are too long to expand.
    TooLong { rows: usize },
}

impl Fault {
    /// Its kind, and its numbers. It sets only the words that the kind uses.
    #[inline(always)]
    fn encode(self, mut set: impl FnMut(usize, u64)) {
        let (kind, first, second, wide) = match self {
            Self::Panic(site) => (0, site.get() as usize, None, None),
            Self::Index { index, len } => (1, len, None, Some(index)),
            Self::Offset { position, offset, len } => (2, len, Some(position), Some(offset)),
            Self::Overfull { room, items } => (3, room, Some(items), None),
            Self::TooLong { rows } => (4, rows, None, None),
        };
        set(0, kind);
        set(1, first as u64);
        if let Some(second) = second {
            set(2, second as u64);
        }
        if let Some(wide) = wide {
            set(3, wide as u64);
            set(4, (wide >> 64) as u64);
        }
    }

    /// Any words give some fault.
    pub fn decode([kind, first, second, low, high]: [u64; 5]) -> Self {
        let (first, second, wide) = (first as usize, second as usize, i128::from(high) << 64 | i128::from(low));
        match kind {
            0 => Self::Panic(PanicSite::new(first as u32).unwrap_or(PanicSite::MIN)),
            1 => Self::Index { index: wide, len: first },
            2 => Self::Offset { position: second, offset: wide, len: first },
            3 => Self::Overfull { room: first, items: second },
            _ => Self::TooLong { rows: first },
        }
    }
}

/// Host memory that takes a fault. The rest is whole once `step` is set and the kernel has ended.
#[derive(Default)]
#[repr(C)]
pub struct Report {
    /// The number of the step that failed, or 0.
    pub step: AtomicU32,
    /// The `kernel_id` of its kernel.
    pub kernel: u64,
    /// The fault, for [`Fault::decode`].
    pub words: [u64; 5],
    /// The position of the item on which user code panicked. Only a GPU with debug assertions sets it.
    pub position: usize,
    /// What closures print, which is no fault.
    pub log: Log,
}

/// Device memory that starts as zeros.
#[repr(C)]
pub struct Control {
    /// The number of the step that failed, or 0.
    pub(crate) claim: u32,
    /// How many blocks of an open pass have run out of tiles. These three are 0 between launches.
    pub(crate) exits: u32,
    /// How many of its tiles have been drawn.
    pub(crate) drawn: u64,
    /// How many of them are done.
    pub(crate) done: u64,
    /// See [`FindStray`](crate::consumer::FindStray).
    suspect: usize,
    /// How many lines closures have printed since the host last took them.
    pub lines: u64,
}

/// Set in the number of every step, which is thus neither 0 nor the tag of a look-back's slot.
pub const STEP_MARK: u32 = 1 << 31;

/// Where a launch's fault goes.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Status {
    pub control: *mut Control,
    pub report: *mut Report,
    /// Device memory with the number from which `step` counts. So a graph can replay the same arguments as later steps.
    pub base: *mut u32,
    pub step: u32,
    /// Not 0 if an earlier step may have failed. A `bool` would leave padding, which differs between equal launches.
    pub follows_risk: u32,
}

impl Status {
    #[inline(always)]
    fn claim<M: Machine>(&self) -> *mut u32 {
        M::global(self.control).cast()
    }

    #[inline(always)]
    pub(crate) fn suspect<M: Machine>(&self) -> *mut usize {
        M::global(self.control).wrapping_byte_add(core::mem::offset_of!(Control, suspect)).cast()
    }

    /// # Safety
    /// The status is valid for the launch.
    #[inline(always)]
    unsafe fn number<M: Machine>(&self) -> u32 {
        // SAFETY: the caller's promise, and only the host's fills write there.
        unsafe { M::global(self.base).read() }.wrapping_add(self.step) | STEP_MARK
    }

    /// Whether an earlier step has failed, on which all threads of the launch agree.
    ///
    /// # Safety
    /// The status is valid for the launch.
    #[inline(always)]
    pub unsafe fn skips<M: Machine>(&self, m: M) -> bool {
        // SAFETY: the caller's promise. This launch can only change the claim from 0 to its own number.
        let is_earlier = || unsafe {
            let claim = M::glance(self.claim::<M>());
            claim != 0 && claim != self.number::<M>()
        };
        self.follows_risk != 0 && m.agreed(is_earlier())
    }

    /// Whether any step has failed by now.
    ///
    /// # Safety
    /// The status is valid for the launch.
    #[inline(always)]
    pub(crate) unsafe fn has_failed<M: Machine>(&self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { AtomicU32::from_ptr(self.claim::<M>()) }.load(Relaxed) != 0
    }

    /// Reports a fault, unless another came first. The host looks for it only where it knows that there may be one.
    ///
    /// # Safety
    /// The status is valid for the launch.
    #[inline(always)]
    pub(crate) unsafe fn report<M: Machine>(&self, m: M, fault: Fault, #[cfg(debug_assertions)] position: usize) {
        // SAFETY: the caller's promise, and only one thread wins the claim.
        unsafe {
            let (number, report) = (self.number::<M>(), M::global(self.report));
            if AtomicU32::from_ptr(self.claim::<M>()).compare_exchange(0, number, Relaxed, Relaxed).is_ok() {
                (*report).kernel = m.kernel();
                fault.encode(|index, word| (&raw mut (*report).words).cast::<u64>().add(index).write(word));
                #[cfg(debug_assertions)]
                (&raw mut (*report).position).write(position);
                (*report).step.store(number, Relaxed);
            }
        }
    }
}
