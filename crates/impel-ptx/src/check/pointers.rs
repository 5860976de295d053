//! Proves that each access of a kernel stays in the GPU's memory.
//!
//! A captured reference is an address on the host. Its bits are followed from the parameter through every instruction
//! and through memory, whatever type they have on the way, and must reach no address. impel's own pointers come from
//! the parameter too, but pass through `global`.
//!
//! Memory is followed by whole objects, so a captured number that is stored beside a pointer seems to reach it. Only
//! the [`Captures`] then tell that it is a number.

use super::{
    Captures, Fault,
    flow::{
        self, CONSTANT, DEVICE, Graph, HOST, LITERAL, LOCALS, NUMBER, Node, OBJECTS, Origins, PARAMETER, Rule, SHARED,
    },
};
use crate::llvm::{Module, Value};
use std::collections::HashMap;

/// The calls that take a pointer and do not follow it. Any other is taken to read and write through each.
const HARMLESS: &[&str] = &[
    "impel.panic",
    "llvm.assume",
    "llvm.invariant.",
    "llvm.is.constant.",
    "llvm.lifetime.",
    "llvm.objectsize.",
    "llvm.prefetch.",
    "llvm.ptrmask.",
];

/// The calls that return one of their arguments.
const CHOICES: &[&str] = &["llvm.smax.", "llvm.smin.", "llvm.umax.", "llvm.umin."];

/// What is known about a kernel from before it was optimised.
pub struct Premises<'a> {
    pub captures: &'a Captures,
    /// Whether its source [casts a number](casts_numbers) to a pointer.
    pub casts_numbers: bool,
}

/// Whether unoptimised code casts a number to a pointer. In Rust nothing else makes an address of a number, so the
/// casts that LLVM adds later only move numbers through the places of pointers.
pub fn casts_numbers(module: &Module) -> bool {
    let mut instructions = module.functions().into_iter().flat_map(Value::instructions);
    instructions.any(|cast| cast.is_cast_to_pointer() && !is_payload(cast))
}

/// rustc casts a number too where another variant of an enum has a pointer. It is then only used after a tag.
fn is_payload(cast: Value) -> bool {
    cast.users().into_iter().all(|user| {
        if user.is_store() {
            user.operand(1).byte_offset() == Some(8)
        } else if user.is_call() || user.is_invoke() {
            user.arguments().windows(2).any(|pair| pair[0].is_constant() && pair[1] == cast)
        } else {
            user.is_insertion() || user.is_cast_to_number()
        }
    })
}

/// Turns instructions into a graph.
struct Tracer<'a, 'm> {
    premises: &'a Premises<'a>,
    graph: Graph,
    nodes: HashMap<Value<'m>, Node>,
    locals: u32,
    /// Each access, with its address.
    accesses: Vec<(Value<'m>, Node)>,
}

impl<'m> Tracer<'_, 'm> {
    fn node(&mut self, value: Value<'m>) -> Node {
        *self.nodes.entry(value).or_insert_with(|| {
            let node = self.graph.node();
            if !value.is_instruction() {
                self.graph.add(node, fixed_origins(value));
            }
            node
        })
    }

    fn join(&mut self, operands: &[Value<'m>], result: Node) {
        for &operand in operands {
            let operand = self.node(operand);
            self.graph.connect(operand, result);
        }
    }

    fn compute(&mut self, operands: &[Value<'m>], result: Node) {
        let nodes = operands.iter().map(|&operand| self.node(operand)).collect();
        self.graph.set_rule(result, Rule::Arithmetic(nodes));
        self.join(operands, result);
    }

    fn access(&mut self, instruction: Value<'m>, address: Value<'m>) -> Node {
        let address = self.node(address);
        self.accesses.push((instruction, address));
        address
    }

    fn read(&mut self, instruction: Value<'m>, address: Value<'m>, bytes: Option<u64>, result: Node) {
        let is_number =
            |(start, bytes): (u64, u64)| !self.premises.captures.overlap(start..start.saturating_add(bytes));
        if offset_in_parameter(address).zip(bytes).is_some_and(is_number) {
            self.graph.add(result, NUMBER);
        } else {
            let address = self.access(instruction, address);
            self.graph.read(address, result);
        }
    }

    fn write(&mut self, instruction: Value<'m>, address: Value<'m>, value: Value<'m>) {
        let (address, value) = (self.access(instruction, address), self.node(value));
        self.graph.write(address, value);
    }

    fn trace(&mut self, instruction: Value<'m>) {
        let (result, operands) = (self.node(instruction), instruction.operands());
        if instruction.is_call() {
            self.trace_call(instruction, result);
        } else if instruction.is_load() {
            if instruction.holds_pointers() {
                self.graph.set_rule(result, Rule::Pointer);
            }
            self.read(instruction, operands[0], Some(instruction.stored_bytes()), result);
        } else if instruction.is_store() {
            self.write(instruction, operands[1], operands[0]);
        } else if instruction.is_atomic() && !instruction.is_fence() {
            self.read(instruction, operands[0], None, result);
            self.write(instruction, operands[0], operands[operands.len() - 1]);
        } else if instruction.is_local() {
            self.graph.add(result, flow::local(self.locals));
            self.locals += 1;
        } else if instruction.is_comparison() {
            self.graph.add(result, NUMBER);
        } else if instruction.is_select() {
            self.join(&operands[1..], result);
        } else if instruction.is_offset() && !operands[0].is_null() {
            // Whatever the offset, the result may only be used in the object of its base.
            self.join(&operands[..1], result);
        } else if instruction.is_offset() || instruction.is_binary() {
            self.compute(&operands, result);
        } else {
            if instruction.is_cast_to_pointer() && self.premises.casts_numbers {
                self.graph.set_rule(result, Rule::Cast);
            }
            self.join(&operands, result);
        }
    }

    fn trace_call(&mut self, call: Value<'m>, result: Node) {
        let (name, arguments) = (call.callee().name(), call.arguments());
        let pointers = || arguments.iter().copied().filter(|argument| argument.holds_pointers());
        if name == "impel.global" {
            self.graph.add(result, DEVICE);
        } else if name == "impel.load_wide" {
            self.read(call, arguments[0], None, result);
        } else if name.starts_with("llvm.memcpy") || name.starts_with("llvm.memmove") {
            // The call has no result, so its node can stand for the bytes on their way.
            self.read(call, arguments[1], arguments[2].integer(), result);
            self.write(call, arguments[0], call);
        } else if name == "impel.store_wide" || name.starts_with("llvm.memset") {
            self.write(call, arguments[0], arguments[1]);
        } else if call.callee().is_assembly() && pointers().next().is_some() {
            // impel's own accesses between blocks. A user's assembly is refused anyway.
            self.graph.connect(flow::contents(DEVICE), result);
            self.join(&arguments[1..], flow::contents(DEVICE));
        } else if arguments.is_empty() {
            self.graph.add(result, NUMBER);
        } else if CHOICES.iter().any(|start| name.starts_with(start)) {
            self.join(&arguments, result);
        } else {
            // Such as a checked sum, or a shuffle, whose lane is no part of its result.
            self.compute(&arguments, result);
            for pointer in pointers().filter(|_| !HARMLESS.iter().any(|start| name.starts_with(start))) {
                self.read(call, pointer, None, result);
                self.write(call, pointer, call);
            }
        }
    }
}

/// The origins of a value that no instruction makes.
fn fixed_origins(value: Value) -> Origins {
    let base = value.constant_base();
    if base.is_parameter() {
        PARAMETER
    } else if base.is_symbol() {
        // Any other declaration is a fault of its own.
        if base.name() == "impel_shared" { SHARED } else { CONSTANT }
    } else if value.is_constant() && value.operand_count() > 0 {
        value.operands().into_iter().fold(0, |origins, part| origins | fixed_origins(part))
    } else {
        LITERAL
    }
}

/// LLVM has merged each chain of constant offsets into one, in bytes.
fn offset_in_parameter(address: Value) -> Option<u64> {
    if address.is_parameter() {
        return Some(0);
    }
    address.byte_offset().filter(|_| address.operand(0).is_parameter())
}

/// Each access among a kernel's instructions, with the origins of its address.
fn accesses<'m>(
    instructions: &[Value<'m>],
    premises: &Premises,
) -> impl Iterator<Item = (Value<'m>, Origins)> + use<'m> {
    let mut graph = Graph::new();
    let host_if = |holds_pointers| if holds_pointers { HOST } else { 0 };
    graph.add(flow::contents(PARAMETER), NUMBER | host_if(premises.captures.overlap(0..u64::MAX)));
    graph.add(flow::contents(DEVICE), NUMBER | host_if(premises.captures.in_buffers));
    graph.add(flow::contents(CONSTANT), LITERAL | CONSTANT);
    let mut tracer = Tracer { premises, graph, nodes: HashMap::new(), locals: 0, accesses: Vec::new() };
    instructions.iter().for_each(|&instruction| tracer.trace(instruction));
    let origins = tracer.graph.solve();
    tracer.accesses.into_iter().map(move |(instruction, address)| (instruction, origins[address]))
}

/// Those of a kernel's instructions that may touch memory that is not the GPU's.
pub fn faults<'m>(instructions: &[Value<'m>], premises: &Premises) -> Vec<(Fault, Value<'m>)> {
    // Beside an object, a plain number is an empty slice or another variant of an enum.
    let fault = |origins: Origins| match origins & (HOST | OBJECTS) {
        0 if origins & NUMBER == 0 => Some(Fault::Location),
        known if known == 0 || known & HOST != 0 => Some(Fault::HostPointer),
        _ => None,
    };
    accesses(instructions, premises).filter_map(|(access, origins)| Some((fault(origins)?, access))).collect()
}

/// The accesses that may touch a local, each with whether it can touch nothing else.
pub fn local_accesses<'m>(instructions: &[Value<'m>]) -> HashMap<Value<'m>, bool> {
    let accesses = accesses(instructions, &Premises { captures: &Captures::unknown(), casts_numbers: false });
    let local = accesses.filter(|(_, origins)| origins & LOCALS != 0);
    local.map(|(access, origins)| (access, origins & OBJECTS & !LOCALS == 0)).collect()
}
