//! The kernels that the build has made of the test program which holds this module.

use impel_kernels::simt::{Kernel, entry, kernel_id};
use std::hint::black_box;

/// Each program reads some of the fields.
#[expect(dead_code)]
pub struct Image {
    pub id: u64,
    pub name: &'static str,
    pub ptx: &'static str,
    pub can_fail: bool,
    pub panic_sites: &'static [&'static str],
    pub machine_code: &'static [(u32, &'static [u8])],
}

pub const IMAGES: &[Image] = impel_macros::images!();

#[inline(never)]
pub fn image_of<K: Kernel>() -> &'static Image {
    black_box(entry::<K> as unsafe extern "C-unwind" fn(_));
    IMAGES.iter().find(|image| image.id == kernel_id::<K>()).expect("every instance of `entry` has an image")
}
