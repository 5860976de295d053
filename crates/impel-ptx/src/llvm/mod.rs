//! The parts of LLVM's C API that impel uses, resolved against the LLVM that rustc has loaded.
//!
//! Lifetimes tie a module to its context and a value to its module. They cannot tell when LLVM frees a value, so the
//! rest of this crate keeps one rule: it holds no value across the value's removal, a link or a run of passes.

/// Calls the C API with handles from the wrappers in this module.
macro_rules! ffi {
    ($call:expr) => {{
        // SAFETY: the handles are live by this module's rule, and each wrapper documents the kind of value it takes.
        unsafe { $call }
    }};
}

mod arithmetic;
mod block;
mod build;
mod debug;
mod module;
mod symbol;
mod types;
mod value;

pub use arithmetic::Operation;
pub use block::Block;
pub use build::Builder;
pub use debug::Frame;
pub use module::{Context, Module, initialise};
pub use symbol::Linkage;
pub use types::{Shape, Type};
pub use value::{Number, Value};

use std::ffi::{CStr, CString, c_char};

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names and pipelines hold no NUL")
}

/// Copies `length` bytes that LLVM owns.
///
/// # Safety
/// `start` is null or valid for `length` bytes.
unsafe fn copy_bytes(start: *const c_char, length: usize) -> Vec<u8> {
    // SAFETY: the caller's promise.
    if start.is_null() { Vec::new() } else { unsafe { std::slice::from_raw_parts(start.cast(), length) }.to_vec() }
}

/// Copies and frees a message.
///
/// # Safety
/// LLVM returned `message` for `LLVMDisposeMessage` to free.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        llvm_sys::core::LLVMDisposeMessage(message);
        text
    }
}
