//! Numbers the places where a kernel can panic.
//!
//! Each constant `Location` gives way to a made-up address that holds its number. The number then follows the location
//! through calls and branches, and a kernel's code does not change when its lines move.

use crate::{
    llvm::{Module, Value},
    messages,
    names::demangle,
};

/// A made-up address is a site shifted by this much, which keeps a `Location`'s alignment.
pub const ADDRESS_SHIFT: u64 = 3;

/// Part of a kernel's table of sites.
pub struct Sites {
    earlier: usize,
    list: Vec<String>,
}

impl Sites {
    /// The part that follows `earlier` sites.
    pub fn after(earlier: usize) -> Self {
        Self { earlier, list: Vec::new() }
    }

    pub fn into_list(self) -> Vec<String> {
        self.list
    }

    /// Adds a site, and returns the address that stands for it.
    pub fn add<'m>(&mut self, module: &'m Module, place: String) -> Value<'m> {
        self.list.push(place);
        module.address(((self.earlier + self.list.len()) as u64) << ADDRESS_SHIFT)
    }

    /// Replaces every constant `Location` in the module with a site, `file:line:column: message`, and
    /// drops impel's own overflow checks.
    pub fn number_locations(&mut self, module: &Module) {
        for global in module.globals() {
            if let Some(place) = read_location(global) {
                if is_impels(&place) {
                    global
                        .users()
                        .into_iter()
                        .filter(|&user| reports_overflow(user))
                        .for_each(Value::never_branch_here);
                }
                let message = messages::at(global).map_or(String::new(), |message| format!(": {message}"));
                global.replace_with(self.add(module, place + &message));
                global.delete_global();
            }
        }
    }
}

/// Whether a place is in the kernels' own source. Their arithmetic does not overflow, and its checks would make each kernel
/// of a dev build one that the host must wait for.
fn is_impels(place: &str) -> bool {
    let folder = place.rsplit_once("/src/").and_then(|(package, _)| package.rsplit('/').next());
    folder
        .is_some_and(|folder| ["impel-kernels", concat!("impel-kernels-", env!("CARGO_PKG_VERSION"))].contains(&folder))
}

fn reports_overflow(user: Value) -> bool {
    let routine = (user.is_call() || user.is_invoke()).then(|| demangle(&user.callee().name()));
    routine.is_some_and(|name| name.starts_with("core::panicking::panic_const::") && name.ends_with("_overflow"))
}

/// A `Location` is the address of a file's name, then the name's length, a line and a column.
fn read_location(global: Value) -> Option<String> {
    let fields = global.initializer().filter(|value| value.is_constant_struct() && value.operand_count() == 2)?;
    let numbers: [u8; 16] = fields.operand(1).bytes()?.try_into().ok()?;
    let numbers = u128::from_le_bytes(numbers);
    let (length, line, column) = (numbers as u64 as usize, (numbers >> 64) as u32, (numbers >> 96) as u32);
    let text = fields.operand(0).constant_bytes()?;
    let (file, rest) = text.split_at_checked(length)?;
    // Since Rust 1.89 a NUL follows the name.
    let is_file = rest == [0] || (rest.is_empty() && file.ends_with(b".rs"));
    is_file.then(|| format!("{}:{line}:{column}", String::from_utf8_lossy(file)))
}
