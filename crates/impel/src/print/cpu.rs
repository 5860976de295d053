//! The lines of closures on the CPU, which are bounded and held back as on a GPU.

use super::{Formatter, emit};
use crate::backend::lock;
use impel_kernels::log::{Line, MAX_LINES};
use std::{
    cell::Cell,
    mem::{self, MaybeUninit},
    ptr,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

/// The lines since the last wait.
#[derive(Default)]
pub struct Lines {
    count: AtomicU64,
    kept: Mutex<Vec<(Formatter, Line)>>,
}

thread_local! {
    /// Those of the block that this thread is running, or null.
    static CURRENT: Cell<*const Lines> = const { Cell::new(ptr::null()) };
}

impl Lines {
    /// Takes what this thread prints during `work`.
    pub fn gather(&self, work: impl FnOnce()) {
        struct Outer(*const Lines);
        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _outer = Outer(CURRENT.replace(self));
        work();
    }

    pub fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    /// Prints them, and starts anew.
    pub fn print(&mut self) {
        if !self.is_empty() {
            let Self { count, kept } = mem::take(self);
            // SAFETY: the promise of `record`.
            unsafe { emit(lock(&kept).drain(..), count.into_inner()) }
        }
    }
}

/// Counts a line and keeps it if there is room, or prints it where no block is running.
///
/// # Safety
/// The formatter is that of the values.
pub(super) unsafe fn record<T: Copy>(formatter: Formatter, values: T) {
    let mut line = Line { values: MaybeUninit::uninit(), format: 0 };
    // SAFETY: the caller's promise. The line is a local, and `gather` borrows what it makes current.
    unsafe {
        Line::write(&mut line, 0, values);
        match CURRENT.get().as_ref() {
            None => emit([(formatter, line)].into_iter(), 1),
            Some(lines) if lines.count.fetch_add(1, Relaxed) < MAX_LINES as u64 => {
                lock(&lines.kept).push((formatter, line))
            }
            Some(_) => {}
        }
    }
}
