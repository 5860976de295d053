//! `impel::println!`: a closure stores a line's values, and the host formats them after its next wait.

pub mod cpu;
pub mod formats;

use crate::Element;
use impel_kernels::{
    log::{self, Line, MAX_LINES},
    simt::{intrinsics, kernel_id},
};
use std::{fmt, panic::catch_unwind};

/// Prints a line from a closure, on a GPU or on the CPU. It takes what [`std::println!`] takes.
///
/// The format is a string literal. Each value is an [`Element`] or a reference to one, and together they take at most
/// 240 bytes. They are copied to the host, whose own `Display` or `Debug` formats them.
///
/// ```
/// # use impel::prelude::*;
/// # let device = Device::cpu();
/// let x = device.upload(&[0.5f32, -2.0, 8.0])?;
/// let roots = x.iter().enumerate().map(|(i, v)| {
///     if v < 0.0 {
///         impel::println!("item {i} is {v:.1}, whose root is {}", v.sqrt());
///     }
///     v.sqrt()
/// });
/// roots.collect()?; // prints "item 1 is -2.0, whose root is NaN"
/// # Ok::<(), impel::Error>(())
/// ```
///
/// The lines are on standard output when the call returns, even after a panic, or in a [batch](crate::Device::batch) by
/// its end. Those of one item are in order, and those of different items are not. Only the first 4096 between two waits
/// are kept, and a note on standard error counts the rest. Outside a pipeline it prints at once.
///
/// Nothing else pays for it: only a kernel that prints has code for that, and makes the host wait.
///
/// A value that is no element, such as a `&str`, does not build:
///
/// ```compile_fail,E0599
/// impel::println!("{}", "text");
/// ```
#[macro_export]
macro_rules! println {
    () => {
        $crate::println!("")
    };
    ($($arguments:tt)+) => {
        $crate::__private::expand_println!($crate $($arguments)+)
    };
}

/// Finds the element behind any number of references.
pub trait Printable: Element {
    /// A copy of it.
    #[inline(always)]
    fn __element_to_print(&self) -> Self {
        *self
    }
}

impl<T: Element> Printable for T {}

/// A closure that writes the text of a line.
pub trait Format<T>: Fn(T, &mut dyn fmt::Write) -> fmt::Result + Copy {}
impl<T, F: Fn(T, &mut dyn fmt::Write) -> fmt::Result + Copy> Format<T> for F {}

/// Prints a line, now or later. `format` captures nothing.
#[inline(always)]
pub fn print_line<T: Element, F: Fn(T, &mut dyn fmt::Write) -> fmt::Result + Copy>(values: T, _format: F) {
    const { assert!(size_of::<F>() == 0) };
    if intrinsics::is_gpu() {
        // SAFETY: a GPU runs user code only in guards.
        unsafe { log::record(kernel_id::<(T, F)>(), values) }
    } else {
        formats::enlist::<T, F>();
        // SAFETY: the formatter is that of the values, and there is an `F`.
        unsafe { cpu::record(format::<T, F>, values) }
    }
}

/// Writes the text of a line that has the values which it expects.
pub type Formatter = unsafe fn(&Line, &mut String) -> fmt::Result;

/// # Safety
/// The line holds a `T`, which [`print_line`] got with an `F`.
unsafe fn format<T: Element, F: Format<T>>(line: &Line, text: &mut String) -> fmt::Result {
    // SAFETY: the caller's promise. An `F` has no bytes, and may be copied.
    let (values, format) = unsafe { (line.values.as_ptr().cast::<T>().read_unaligned(), std::mem::zeroed::<F>()) };
    format(values, text)
}

/// Prints the lines that were kept of so many.
///
/// Its callers are in the middle of a call, so it does not unwind: the panic hook tells of a `Display` that panics, and
/// of an output that is closed.
///
/// # Safety
/// Each formatter is that of its line.
pub unsafe fn emit(kept: impl Iterator<Item = (Formatter, Line)>, count: u64) {
    let (mut text, mut dropped) = (String::new(), count);
    for (formatter, line) in kept {
        let formatted = catch_unwind(|| {
            let mut text = String::new();
            // SAFETY: the caller's promise.
            unsafe { formatter(&line, &mut text) }.map(|()| text + "\n")
        });
        // The destructor of a panic's payload is user code too.
        if let Ok(Ok(line)) = formatted.map_err(std::mem::forget) {
            text += &line;
            dropped -= 1;
        }
    }
    _ = catch_unwind(|| {
        print!("{text}");
        if dropped > 0 {
            eprintln!("impel::println! dropped {dropped} of {count} lines; it keeps {MAX_LINES} between two waits");
        }
    });
}
