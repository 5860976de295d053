//! Judges the size of a finished kernel.

use crate::{Image, Result, names};

/// The most local memory that any GPU gives a thread.
const MAX_LOCAL_BYTES: u64 = 512 << 10;

/// The driver takes many seconds over more PTX or more branches. impel's own kernels reach 710 kB and 1200 in dev.
const LARGE_PTX_BYTES: usize = 1_000_000;
const MANY_BRANCHES: usize = 2000;

/// Silences the warning about them.
pub const ALLOW_LARGE: &str = "IMPEL_ALLOW_LARGE_KERNELS";

/// Fails if no GPU could launch the kernel. Only the PTX shows which locals share their memory.
pub fn check_local_memory(image: &Image) -> Result<()> {
    let depot: Option<u64> =
        image.ptx.split_once("__local_depot").and_then(|(_, rest)| rest.split(['[', ']']).nth(1)?.parse().ok());
    match depot {
        Some(bytes) if bytes > MAX_LOCAL_BYTES => Err(format!(
            "a pipeline that runs on the GPU cannot keep {bytes} bytes in each thread's local memory, when the limit \
             is {MAX_LOCAL_BYTES}{}\n  help: use smaller arrays, make a table a `static`, or pass a buffer to `.with`",
            names::owner(image.closure.as_deref())
        )),
        _ => Ok(()),
    }
}

/// The text of a warning, if the kernel's first use will be very slow.
pub fn warning(image: &Image) -> Option<String> {
    let branches = image.ptx.matches("\tbra").count() + image.ptx.matches(" bra ").count();
    (image.ptx.len() > LARGE_PTX_BYTES || branches > MANY_BRANCHES).then(|| {
        format!(
            "a kernel has {:.1} MB of PTX, which the driver may take many seconds to compile on its first use{}\n  \
             help: a closure is inlined many times, with all that it calls: move long code such as parsing to the \
             host, or set `{ALLOW_LARGE}=1` to silence this",
            image.ptx.len() as f64 / 1e6,
            names::owner(image.closure.as_deref())
        )
    })
}
