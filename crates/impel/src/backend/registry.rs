//! The PTX that `kernels!()` leaves in a program, from all of its crates.

use std::sync::LazyLock;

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
    /// The `file:line:column` of each panic, and its message if that is known. Site 1 comes first.
    pub panic_sites: &'static [&'static str],
    /// What `ptxas` has made of it for some compute capabilities, which rise.
    pub machine_code: &'static [(u32, &'static [u8])],
}

/// The kernels of each crate. The name is shared by the whole program.
#[linkme::distributed_slice]
pub static IMPEL_IMAGES: [&'static [Image]];

/// The kernels of every crate. Two crates may have the same one.
pub fn all() -> impl Iterator<Item = &'static Image> {
    IMPEL_IMAGES.iter().copied().flatten()
}

/// Whether a kernel gives each lane one costly item at a time, which the first line of its PTX says.
pub fn spreads(id: u64) -> bool {
    static IDS: LazyLock<Vec<u64>> = LazyLock::new(|| {
        let mut ids: Vec<_> =
            all().filter(|image| image.ptx.starts_with("// spreads\n")).map(|image| image.id).collect();
        ids.sort_unstable();
        ids
    });
    IDS.binary_search(&id).is_ok()
}

/// Finds a kernel among those of every crate.
pub fn find(id: u64) -> Option<&'static Image> {
    all().find(|image| image.id == id)
}
