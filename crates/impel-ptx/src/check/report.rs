//! Says what is wrong, where, and what to do about it.

use crate::{
    llvm::Frame,
    names::{demangle, owner},
};
use std::fmt::Write;

/// Something that a GPU cannot do.
#[derive(PartialEq)]
pub enum Fault {
    Printing,
    Catching,
    ThreadLocal,
    Processor,
    Static(String),
    Allocation,
    Formatting,
    System(String),
    Assembly,
    NoBody(String),
    Recursion(String),
    FunctionPointer,
    Cycle(Vec<String>),
    HostPointer,
    Location,
    NoLibdevice(String),
}

impl Fault {
    /// One mistake often shows as several faults. The one with the lowest rank is nearest to the cause.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Printing | Self::Catching | Self::ThreadLocal | Self::Processor => 0,
            Self::Static(_) => 1,
            Self::System(_) => 2,
            Self::Allocation => 3,
            Self::Formatting => 4,
            Self::Assembly | Self::NoBody(_) | Self::Recursion(_) => 5,
            Self::FunctionPointer => 6,
            Self::Cycle(_) | Self::HostPointer | Self::Location | Self::NoLibdevice(_) => 7,
        }
    }

    fn problem(&self) -> String {
        match self {
            Self::Printing => "print".into(),
            Self::Catching => "catch a panic".into(),
            Self::ThreadLocal => "use a thread-local variable".into(),
            Self::Processor => "use the intrinsics of an x86 processor".into(),
            Self::Static(name) => format!("use the static `{name}`, which can change or belongs to another crate"),
            Self::Allocation => "allocate memory".into(),
            Self::Formatting => "format text".into(),
            Self::System(name) => format!("use `{name}`, which needs the operating system"),
            Self::Assembly => "run inline assembly".into(),
            Self::NoBody(name) => format!("call `{name}`, whose body is not available"),
            Self::Recursion(name) => format!("call `{name}`, which is recursive"),
            Self::FunctionPointer => "call through a function pointer or a `dyn` value".into(),
            Self::Cycle(names) => match &names[..] {
                [name] => format!("use the static `{name}`, which refers to itself"),
                _ => format!("use the statics `{}`, which refer to each other", names.join("`, `")),
            },
            Self::HostPointer => "follow a reference into the host's memory".into(),
            Self::Location => "read a `Location`, or an address made from a number".into(),
            Self::NoLibdevice(name) => format!("compute `{name}` without the CUDA toolkit"),
        }
    }

    fn cure(&self) -> &'static str {
        match self {
            Self::Printing => "use `impel::println!`",
            Self::Catching => "use `get`, `checked_div` and their kin, or handle the pipeline's `Error::Panic`",
            Self::ThreadLocal | Self::System(_) => "get the value before the pipeline, and capture it with `move`",
            Self::Processor => {
                "use portable code; a library may have a feature for that, such as `scalar-math` in glam"
            }
            Self::Static(_) => {
                "copy its value into a local and capture that with `move`, or make it a `const`; for \
                                shared counters, pass `as_atomic()` to `.with`"
            }
            Self::Allocation => "use an array, or pass a device buffer to `.with`",
            Self::Formatting => "return the values from the closure, and format them on the host",
            Self::Assembly => "write it in Rust",
            Self::NoBody(_) => {
                "mark it `#[inline]`; if it is Rust that you cannot change, build with \
                                `RUSTFLAGS=-Cembed-bitcode=yes` and run the pipeline from a binary crate"
            }
            Self::Recursion(_) => "write it as a loop, with an array for its stack if it needs one",
            Self::FunctionPointer => "pass the function by its name or as a generic `impl Fn`, or `match` on an enum",
            Self::Cycle(_) => "put the values into one array, and link them by index",
            Self::HostPointer => {
                "capture the value and not a reference to it, name the `const` or `static` inside the \
                                  closure, or upload the data and pass it to `.with`"
            }
            Self::Location => "use `line!()` and `file!()`",
            Self::NoLibdevice(_) => {
                "install it, and set `CUDA_PATH` to the folder that holds `nvvm/libdevice` unless \
                                     that is /usr/local/cuda or /opt/cuda"
            }
        }
    }

    /// The text of the build error. `frames` surround the faulty instruction, and `closure` is its kernel's first.
    pub fn report(&self, frames: &[Frame], closure: Option<&str>) -> String {
        let mut text = format!("a closure that runs on the GPU cannot {}", self.problem());
        let (mut verb, chain) = ("in", chain(frames));
        text += &owner(closure.filter(|_| chain.is_empty()));
        for frame in chain {
            write!(text, "\n  {verb} `{}`", demangle(&frame.symbol)).expect("a string has room");
            if let Some(place) = frame.place.as_ref().filter(|_| !is_standard(frame)) {
                write!(text, " at {place}").expect("a string has room");
            }
            verb = "which calls";
        }
        format!("{text}\n  help: {}", self.cure())
    }
}

fn is_standard(frame: &Frame) -> bool {
    matches!(frame.krate.as_str(), "core" | "alloc" | "std" | "std_detect")
}

fn is_impels(frame: &Frame) -> bool {
    matches!(frame.krate.as_str(), "impel" | "impel_kernels")
}

pub fn is_users(frame: &Frame) -> bool {
    !is_impels(frame) && !is_standard(frame)
}

/// The frames from the user's closure on, without the calls that the standard library makes to itself.
fn chain(frames: &[Frame]) -> Vec<&Frame> {
    let Some(last) = frames.iter().rposition(is_users) else { return Vec::new() };
    let called = frames[..last].iter().rposition(is_impels).map_or(0, |caller| caller + 1);
    let mut chain: Vec<_> = frames[called..].iter().skip_while(|frame| is_standard(frame)).collect();
    chain.dedup_by(|callee, caller| is_standard(callee) && is_standard(caller));
    chain
}
