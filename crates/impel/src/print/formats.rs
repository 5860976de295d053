//! Finds the host's code that formats a GPU's line.
//!
//! A `println!` in a generic function has a formatter for each instance, and a `static` cannot be generic. So assembly
//! adds each instance to a section of the program, which the linker joins into one list.

use super::{Format, Formatter, format};
use crate::Element;
use impel_kernels::simt::kernel_id;
use std::{collections::BTreeMap, sync::LazyLock};

/// Tells the `format` of a GPU's lines, and their formatter.
type Entry = fn() -> (u64, Formatter);

/// The formatters of the program's every `println!`, by their lines' `format`.
pub static ALL: LazyLock<BTreeMap<u64, Formatter>> =
    LazyLock::new(|| list::entries().iter().flatten().map(|entry| entry()).collect());

pub(super) use list::enlist;

fn entry<T: Element, F: Format<T>>() -> (u64, Formatter) {
    (kernel_id::<(T, F)>(), format::<T, F>)
}

#[cfg(all(any(feature = "gpu", feature = "__emulator"), target_os = "linux", target_arch = "x86_64", not(miri)))]
mod list {
    use super::{Element, Entry, Format, entry};
    use std::arch::asm;

    /// Lists an instance wherever its code is in the program, whether or not that runs.
    #[inline(never)]
    pub fn enlist<T: Element, F: Format<T>>() {
        // SAFETY: it has no instruction, and adds an `Entry` to the list. `R` keeps the linker from dropping that.
        unsafe {
            asm!(
                r#".pushsection impel_formats, "awR""#,
                ".balign 8",
                ".quad {entry}",
                ".popsection",
                entry = sym entry::<T, F>,
                options(nomem, nostack, preserves_flags),
            );
        }
    }

    pub fn entries() -> &'static [Option<Entry>] {
        let (start, end): (*const Option<Entry>, *const Option<Entry>);
        // SAFETY: the linker defines both ends of the list, which has only entries. A `None` makes sure that it exists.
        unsafe {
            asm!(
                r#".pushsection impel_formats, "awR""#,
                ".balign 8",
                ".quad 0",
                ".popsection",
                ".hidden __start_impel_formats",
                ".hidden __stop_impel_formats",
                "lea {start}, [rip + __start_impel_formats]",
                "lea {end}, [rip + __stop_impel_formats]",
                start = out(reg) start,
                end = out(reg) end,
                options(nomem, nostack, preserves_flags),
            );
            std::slice::from_raw_parts(start, end.offset_from_unsigned(start))
        }
    }
}

/// This build runs nothing on a GPU.
#[cfg(not(all(any(feature = "gpu", feature = "__emulator"), target_os = "linux", target_arch = "x86_64", not(miri))))]
mod list {
    use super::{Element, Entry, Format, entry};

    pub fn enlist<T: Element, F: Format<T>>() {
        let _: Entry = entry::<T, F>;
    }

    pub fn entries() -> &'static [Option<Entry>] {
        &[]
    }
}
