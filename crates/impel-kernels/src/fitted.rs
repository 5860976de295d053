//! Fits a kernel's PTX to one kind of GPU, for the driver or for a build that makes machine code.

use core::fmt;

/// The text of a module, which the PTX build has written for any GPU.
pub struct Fitted<'a> {
    /// That module.
    pub ptx: &'a str,
    /// The most threads on a multiprocessor. The assembler would ignore a request for more blocks than that has room for,
    /// and leave the registers without any cap.
    pub processor_threads: usize,
    /// Whether the kernel may start as soon as the blocks before it have exited, which takes compute capability 9.0. It
    /// then first waits until their stores are visible. In a plain launch that does nothing.
    ///
    /// To let the next kernel start any earlier (`griddepcontrol.launch_dependents`) made loops slower on an H100.
    pub overlaps: bool,
}

impl fmt::Display for Fitted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ptx, processor_threads, overlaps } = *self;
        let body = ptx.find(".entry").and_then(|entry| Some(entry + ptx[entry..].find('{')? + 1)).unwrap_or(0);
        let (head, body, mut most_blocks) = (&ptx[..body], &ptx[body..], usize::MAX);
        for line in head.split_inclusive('\n') {
            let number = |directive| line.strip_prefix(directive)?.split([',', '\n']).next()?.parse::<usize>().ok();
            most_blocks = number(".maxntid ").map_or(most_blocks, |threads| processor_threads / threads);
            match line.trim_end() {
                ".version 7.7" if overlaps => f.write_str(".version 7.8\n"),
                ".target sm_75" if overlaps => f.write_str(".target sm_90\n"),
                _ if number(".minnctapersm ") > Some(most_blocks) => writeln!(f, ".minnctapersm {most_blocks}"),
                _ => f.write_str(line),
            }?;
        }
        write!(f, "{}{body}", if overlaps { " griddepcontrol.wait;" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use super::*;
    use std::{format, string::ToString};

    #[test]
    fn a_kernel_asks_for_no_more_threads_than_there_are() {
        let fitted = |ptx: &str, processor_threads| Fitted { ptx, processor_threads, overlaps: false }.to_string();
        // The form of the first directive depends on the version of LLVM.
        for threads in ["256", "256, 1, 1"] {
            let ptx = |blocks| format!(".entry k()\n.maxntid {threads}\n.minnctapersm {blocks}\n{{\n}}");
            assert_eq!([1024, 1536, 2048].map(|room| fitted(&ptx(6), room)), [4, 6, 6].map(ptx));
        }
        let unbounded = ".version 7.7\n.entry k()\n.maxntid 256\n{\n}";
        assert_eq!(fitted(unbounded, 1024), unbounded);
    }

    #[test]
    fn a_kernel_that_overlaps_waits_first() {
        let ptx = ".version 7.7\n.target sm_75\n.entry k()\n{\n{ ret; }\n}";
        let expected = ".version 7.8\n.target sm_90\n.entry k()\n{ griddepcontrol.wait;\n{ ret; }\n}";
        assert_eq!(Fitted { ptx, processor_threads: 2048, overlaps: true }.to_string(), expected);
    }
}
