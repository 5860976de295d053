//! The PTX that `kernels!()` leaves in a program, from all of its crates.

/// One compiled kernel.
pub struct Image {
    /// The `kernel_id` of its type.
    pub id: u64,
    /// The name of the module's one entry.
    pub name: &'static str,
    /// A whole PTX module.
    pub ptx: &'static str,
    /// Whether it can report a fault.
    pub can_fail: bool,
    /// The `file:line:column` of each panic. Site 1 comes first.
    pub panic_sites: &'static [&'static str],
}

/// The kernels of each crate. The name is shared by the whole program.
#[linkme::distributed_slice]
pub static IMPEL_IMAGES: [&'static [Image]];

/// Finds a kernel among those of every crate.
pub fn find(id: u64) -> Option<&'static Image> {
    IMPEL_IMAGES.iter().copied().flatten().find(|image| image.id == id)
}
