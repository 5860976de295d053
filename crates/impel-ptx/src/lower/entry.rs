//! Gives a kernel its PTX entry.

use crate::{Result, llvm::Module, names, split::MARKER};

/// The most that every driver lets a kernel's parameters take.
const MAX_ARGUMENT_BYTES: u64 = 4096;

/// What the marker says about a kernel.
pub struct Entry {
    pub id: u64,
    pub name: String,
    /// The path of the first closure that the user wrote.
    pub closure: Option<String>,
    size: u64,
    align: u64,
    max_threads: u64,
    min_blocks: u64,
}

impl Entry {
    /// Reads and removes the marker, once its arguments have folded to constants. `symbol` is its caller.
    pub fn take_marker(module: &Module, symbol: &str) -> Result<Self> {
        let unreadable =
            || format!("the marker of `{}` is not constant, which is a bug in impel", names::demangle(symbol));
        let [marker] = module.calls_of(MARKER)[..] else { return Err(unreadable()) };
        let number = |index| marker.operand(index).integer().ok_or_else(unreadable);
        let type_name = marker.operand(5).constant_bytes().ok_or_else(unreadable)?;
        let type_name = String::from_utf8_lossy(&type_name);
        let (id, size) = (number(0)?, number(1)?);
        let closure = names::first_closure(&type_name);
        if size > MAX_ARGUMENT_BYTES {
            let owner = names::owner(closure.as_deref());
            return Err(format!(
                "a pipeline that runs on the GPU cannot capture {size} bytes, when the limit is {MAX_ARGUMENT_BYTES}\
                 {owner}\n  help: upload large arrays and pass them to `.with`, or make them `const`"
            ));
        }
        let name = names::entry(&type_name, id);
        let entry =
            Self { id, name, closure, size, align: number(2)?, max_threads: number(3)?, min_blocks: number(4)? };
        marker.function().set_name("impel.body");
        marker.erase();
        Ok(entry)
    }

    /// The entry as LLVM assembly, with the intrinsics that depend on the size of its blocks.
    ///
    /// A kernel that `spreads` its items asks for no number of blocks. `ptxas` would use all the registers that this
    /// leaves and spill beyond them, whereas on its own it takes what the closure needs.
    pub fn definition(&self, spreads: bool) -> String {
        let Self { name, size, align, max_threads, min_blocks, .. } = self;
        // PTX has no empty parameter.
        let (parameter, argument) = match size {
            0 => (String::new(), format!("inttoptr (i64 {align} to ptr)")),
            _ => (format!("ptr byval([{size} x i8]) align {align} readonly %k"), "%k".into()),
        };
        format!(
            include_str!("../ir/entry.ll"),
            name = name,
            parameter = parameter,
            argument = argument,
            constant = if *size == 0 { "" } else { "i32 1" },
            max_threads = max_threads,
            threads_end = max_threads + 1,
            min_blocks = if spreads { String::new() } else { format!(r#"!"minctasm", i32 {}, "#, min_blocks.max(&1)) },
        )
    }
}
