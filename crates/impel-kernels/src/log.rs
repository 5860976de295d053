//! How the values of `impel::println!` reach the host, which formats them.
//!
//! A line draws its number from a counter in device memory, so one that is dropped never crosses the bus.

use crate::{
    simt::{Gpu, Machine, intrinsics},
    status::{Control, Report},
};
use core::{
    mem::MaybeUninit,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

/// How many lines are kept from one wait to the next.
pub const MAX_LINES: usize = 4096;
/// The most that the values of a line may take.
pub const MAX_VALUE_BYTES: usize = 240;

/// One call of `println!`.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Line {
    /// The tuple of its values.
    pub values: MaybeUninit<[u8; MAX_VALUE_BYTES]>,
    /// The `kernel_id` of the types of its values and of the closure that formats them.
    pub format: u64,
}

/// The part of a [`Report`] that leads to the lines.
#[derive(Default)]
#[repr(C)]
pub struct Log {
    /// Host memory for [`MAX_LINES`], or null if all are to be dropped.
    pub lines: *mut Line,
    /// Not 0 once a line has been counted.
    pub is_used: AtomicU32,
}

impl Line {
    /// # Safety
    /// `line` may be written.
    #[inline(always)]
    pub unsafe fn write<T: Copy>(line: *mut Self, format: u64, values: T) {
        const { assert!(size_of::<T>() <= MAX_VALUE_BYTES, "`impel::println!` takes at most 240 bytes of values") };
        // SAFETY: the caller's promise, and the values fit at its start.
        unsafe {
            (*line).format = format;
            if const { align_of::<T>() <= align_of::<Self>() } {
                line.cast::<T>().write(values);
            } else {
                line.cast::<T>().write_unaligned(values);
            }
        }
    }
}

/// Counts a line, and keeps it if there is room.
///
/// # Safety
/// It runs in a guard of a GPU's thread, as [`intrinsics::is_gpu`] tells.
#[inline(always)]
pub unsafe fn record<T: Copy>(format: u64, values: T) {
    // The host then waits for the kernel.
    Gpu::may_fail();
    // SAFETY: `Thread::new` has lent the launch's status, and each number is drawn once between two waits.
    unsafe {
        let control = Gpu::global(intrinsics::lent_control()).cast::<Control>();
        let number = AtomicU64::from_ptr(&raw mut (*control).lines).fetch_add(1, Relaxed);
        if number < MAX_LINES as u64 {
            let report = Gpu::global(intrinsics::lent_report()).cast::<Report>();
            if number == 0 {
                (*report).log.is_used.store(1, Relaxed);
            }
            let lines = (*report).log.lines;
            if !lines.is_null() {
                Line::write(Gpu::global(lines).add(number as usize), format, values);
            }
        }
    }
}
