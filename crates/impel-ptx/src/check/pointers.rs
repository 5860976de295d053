//! Finds accesses through pointers that do not lead to the GPU's memory.
//!
//! A captured reference is an address on the host. It shows as a pointer that is loaded from the kernel's parameter and
//! does not pass through `global`, as all of impel's own do.

use super::Fault;
use crate::llvm::Value;
use std::collections::HashSet;

/// What an address points into.
#[derive(Clone, Copy, PartialEq)]
enum Object<'m> {
    Parameter,
    Constant,
    Local(Value<'m>),
    /// A buffer or shared memory.
    Device,
    /// Whatever this value, which was loaded or made from a number, points into.
    Unknown(Value<'m>),
}

/// What a write puts into memory.
#[derive(Clone, Copy)]
enum Source<'m> {
    Value(Value<'m>),
    /// What is at this address.
    Memory(Value<'m>),
}

#[derive(Default)]
struct Access<'m> {
    read: Option<Value<'m>>,
    write: Option<(Value<'m>, Source<'m>)>,
}

fn access(instruction: Value) -> Access {
    let operand = |index| instruction.operand(index);
    let store = |to, from| Access { read: None, write: Some((operand(to), Source::Value(operand(from)))) };
    if instruction.is_load() {
        Access { read: Some(operand(0)), write: None }
    } else if instruction.is_store() {
        store(1, 0)
    } else if instruction.is_atomic() && !instruction.is_fence() {
        Access { read: Some(operand(0)), ..store(0, instruction.operand_count() - 1) }
    } else if instruction.is_call() {
        match instruction.callee().name().as_str() {
            "impel.load_wide" => Access { read: Some(operand(0)), write: None },
            name if name == "impel.store_wide" || name.starts_with("llvm.memset") => store(0, 1),
            name if name.starts_with("llvm.memcpy") || name.starts_with("llvm.memmove") => {
                Access { read: Some(operand(1)), write: Some((operand(0), Source::Memory(operand(1)))) }
            }
            _ => Access::default(),
        }
    } else {
        Access::default()
    }
}

/// The values of which this one is made, unless it is read from memory or computed.
fn parts(value: Value) -> Option<Vec<Value>> {
    if value.is_offset() || value.is_cast() || value.is_freeze() {
        Some(vec![value.operand(0)])
    } else if value.is_select() {
        Some(vec![value.operand(1), value.operand(2)])
    } else {
        value.is_phi().then(|| value.operands())
    }
}

fn object(root: Value) -> Object {
    let root = if root.is_constant_expression() { root.constant_base() } else { root };
    if root.is_parameter() {
        Object::Parameter
    } else if root.is_local() {
        Object::Local(root)
    } else if root.is_global() {
        if root.is_declaration() { Object::Device } else { Object::Constant }
    } else if root.is_call() && root.callee().name() == "impel.global" {
        Object::Device
    } else {
        Object::Unknown(root)
    }
}

fn objects(address: Value) -> Vec<Object> {
    let (mut pending, mut seen, mut objects) = (vec![address], HashSet::new(), Vec::new());
    while let Some(value) = pending.pop() {
        match parts(value) {
            Some(parts) => pending.extend(parts.into_iter().filter(|&part| seen.insert(part))),
            None => objects.push(object(value)),
        }
    }
    objects
}

/// Follows a pointer back through registers and memory.
struct Search<'a, 'm> {
    accesses: &'a [Access<'m>],
    seen: HashSet<(Value<'m>, bool)>,
    seen_memory: HashSet<Value<'m>>,
    from_device: bool,
    from_host: bool,
}

impl<'m> Search<'_, 'm> {
    /// Memory is followed by whole objects. So a value that was `stored` may only be a neighbour of the pointer, and
    /// counts against it only if it is a pointer too.
    fn follow(&mut self, value: Value<'m>, stored: bool) {
        if !self.seen.insert((value, stored)) {
            return;
        }
        if !matches!(object(value), Object::Unknown(_)) {
            self.from_device = true;
        } else if let Some(address) = value.is_instruction().then(|| access(value).read).flatten() {
            let is_pointer = !stored || value.address_space().is_some();
            self.from_host |= is_pointer && objects(address).contains(&Object::Parameter);
            self.follow_memory(address);
        } else if let Some(parts) = parts(value) {
            parts.into_iter().for_each(|part| self.follow(part, stored));
        } else if value.is_instruction() {
            // Arithmetic or a shuffle, whose other operands are offsets or lanes.
            value.operands().into_iter().for_each(|operand| self.follow(operand, true));
        }
    }

    fn follow_memory(&mut self, address: Value<'m>) {
        if !self.seen_memory.insert(address) {
            return;
        }
        let read = objects(address);
        let is_unknown = |object: &Object| matches!(object, Object::Unknown(_));
        self.from_device |= read.contains(&Object::Constant);
        for object in &read {
            // A table of pointers may itself be found through a pointer.
            if let Object::Unknown(table) = *object {
                self.follow(table, true);
            }
        }
        for (to, source) in self.accesses.iter().filter_map(|access| access.write) {
            if objects(to).iter().any(|to| read.contains(to) || is_unknown(to) || read.iter().any(is_unknown)) {
                match source {
                    Source::Value(value) => self.follow(value, true),
                    Source::Memory(from) => self.follow_memory(from),
                }
            }
        }
    }
}

/// One sound origin is enough. Beside it, a plain number is an empty slice, or another variant of an enum.
fn fault<'m>(address: Value<'m>, accesses: &[Access<'m>]) -> Option<Fault> {
    let (seen, seen_memory) = Default::default();
    let mut search = Search { accesses, seen, seen_memory, from_device: false, from_host: false };
    search.follow(address, false);
    if search.from_device && !search.from_host {
        None
    } else if search.seen_memory.is_empty() {
        Some(Fault::Location)
    } else {
        Some(Fault::HostPointer)
    }
}

/// Those of a kernel's instructions that would touch memory that is not the GPU's.
pub fn faults<'m>(instructions: &[Value<'m>]) -> Vec<(Fault, Value<'m>)> {
    let accesses: Vec<_> = instructions.iter().map(|&instruction| access(instruction)).collect();
    let faulty = instructions.iter().zip(&accesses).filter_map(|(&instruction, access)| {
        let mut addresses = access.read.into_iter().chain(access.write.map(|(to, _)| to));
        addresses.find_map(|address| fault(address, &accesses)).map(|fault| (fault, instruction))
    });
    faulty.collect()
}
