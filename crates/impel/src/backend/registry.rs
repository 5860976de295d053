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

/// The kernels of one crate.
pub struct Images(pub &'static [Image]);

inventory::collect!(Images);

/// Finds a kernel among those of every crate.
pub fn find(id: u64) -> Option<&'static Image> {
    inventory::iter::<Images>.into_iter().flat_map(|images| images.0).find(|image| image.id == id)
}
