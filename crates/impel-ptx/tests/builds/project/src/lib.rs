//! Pipelines in every kind of crate. Each closure holds a number of its own, which shows in its PTX.
//!
//! ```
//! impel::kernels!();
//! fn main() {
//!     project::expect(100_001, |x| x ^ 100_001);
//! }
//! ```
//!
//! ```
//! impel::kernels!();
//! project::expect(100_002, |x| x ^ 100_002);
//! ```

use impel::prelude::*;
use std::ffi::{CStr, c_char};

impel::kernels!();

#[link(name = "cuda")]
unsafe extern "C" {
    /// How many modules the driver has loaded.
    pub safe fn loaded_modules() -> usize;
    safe fn launched_ptx() -> *const c_char;
}

/// Launches a pipeline, and returns the PTX that the driver was given for it.
pub fn launch(f: impl Fn(u32) -> u32 + Copy + Send + Sync + 'static) -> impel::Result<String> {
    let device = Device::gpu(0)?;
    device.range(0..1000u32).map(f).collect()?;
    // SAFETY: the driver keeps every module's text.
    Ok(unsafe { CStr::from_ptr(launched_ptx()) }.to_string_lossy().into_owned())
}

/// Asserts that a closure with this number is the one that gets launched.
pub fn expect(number: u32, f: impl Fn(u32) -> u32 + Copy + Send + Sync + 'static) {
    let ptx = launch(f).unwrap();
    assert!(ptx.contains(&number.to_string()), "{number} is not in:\n{ptx}");
}

pub fn plain() {
    expect(200_001, |x| x ^ 200_001);
}

#[inline]
pub fn inlined() {
    expect(200_002, |x| x ^ 200_002);
}

pub fn generic<const NUMBER: u32>() {
    expect(NUMBER, |x| x ^ NUMBER);
}

#[test]
fn unit() {
    plain();
    expect(200_003, |x| x ^ 200_003);
}
