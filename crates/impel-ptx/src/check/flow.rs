//! Spreads origins through a graph of values and memory until nothing changes.
//!
//! A set of origins is one word, so a node grows at most 128 times and an access reaches at most 128 objects. The time
//! is thus linear in the graph.

use std::iter;

/// Where a value may have come from, with one bit for each origin.
pub type Origins = u128;

/// A part of an address on the host.
pub const HOST: Origins = 1 << 0;
/// A number with no address in it, which only the running kernel knows.
pub const NUMBER: Origins = 1 << 1;
/// A number that is written in the code.
pub const LITERAL: Origins = 1 << 2;

// The others are addresses, each in one object.
pub const PARAMETER: Origins = 1 << 3;
pub const CONSTANT: Origins = 1 << 4;
pub const DEVICE: Origins = 1 << 5;
pub const SHARED: Origins = 1 << 6;
pub const LOCALS: Origins = !0 << 7;
pub const OBJECTS: Origins = PARAMETER | CONSTANT | DEVICE | SHARED | LOCALS;

/// The object of a kernel's `index`th local. If there are many, some share one, which can only add origins.
pub fn local(index: u32) -> Origins {
    1 << (LOCALS.trailing_zeros() + index % LOCALS.count_ones())
}

/// A value, or all that an object holds.
pub type Node = usize;

pub fn contents(object: Origins) -> Node {
    object.trailing_zeros() as Node
}

/// What a node makes of the origins that reach it.
#[derive(Default)]
pub enum Rule {
    #[default]
    Keep,
    /// Computes from these operands. An address with an offset is still only an address.
    Arithmetic(Vec<Node>),
    /// Is read as a pointer. A number in the same object is then a neighbour, or another variant of an enum.
    Pointer,
    /// May turn a number into an address, which nothing vouches for.
    Cast,
}

#[derive(Default)]
struct State {
    origins: Origins,
    rule: Rule,
    users: Vec<Node>,
    /// What is read through this address.
    reads: Vec<Node>,
    /// What is written through it.
    writes: Vec<Node>,
}

/// Nodes, and what flows between them.
pub struct Graph {
    nodes: Vec<State>,
    /// Origins that a node has gained and not yet passed on.
    pending: Vec<(Node, Origins)>,
}

impl Graph {
    pub fn new() -> Self {
        Self { nodes: iter::repeat_with(State::default).take(Origins::BITS as usize).collect(), pending: Vec::new() }
    }

    pub fn node(&mut self) -> Node {
        self.nodes.push(State::default());
        self.nodes.len() - 1
    }

    /// Call it before anything reaches the node.
    pub fn set_rule(&mut self, node: Node, rule: Rule) {
        self.nodes[node].rule = rule;
    }

    pub fn add(&mut self, node: Node, mut origins: Origins) {
        match &self.nodes[node].rule {
            Rule::Keep => {}
            Rule::Arithmetic(operands) => {
                let numbers = operands.iter().map(|&operand| self.nodes[operand].origins & (NUMBER | LITERAL));
                origins &= !(NUMBER | LITERAL);
                if numbers.clone().all(|number| number != 0) {
                    origins |= numbers.fold(0, |all, number| all | number);
                }
            }
            Rule::Pointer => origins &= !NUMBER,
            Rule::Cast if origins & NUMBER != 0 => origins |= HOST,
            Rule::Cast => {}
        }
        let gained = origins & !self.nodes[node].origins;
        if gained != 0 {
            self.nodes[node].origins |= gained;
            self.pending.push((node, gained));
        }
    }

    pub fn connect(&mut self, from: Node, to: Node) {
        self.nodes[from].users.push(to);
        self.add(to, self.nodes[from].origins);
    }

    pub fn read(&mut self, address: Node, result: Node) {
        self.nodes[address].reads.push(result);
    }

    pub fn write(&mut self, address: Node, value: Node) {
        self.nodes[address].writes.push(value);
    }

    /// The origins of each node.
    pub fn solve(mut self) -> Vec<Origins> {
        while let Some((node, gained)) = self.pending.pop() {
            for index in 0..self.nodes[node].users.len() {
                self.add(self.nodes[node].users[index], gained);
            }
            for object in each(gained & OBJECTS) {
                for index in 0..self.nodes[node].reads.len() {
                    self.connect(contents(object), self.nodes[node].reads[index]);
                }
            }
            // No sound program writes the other two.
            for object in each(gained & OBJECTS & !(PARAMETER | CONSTANT)) {
                for index in 0..self.nodes[node].writes.len() {
                    self.connect(self.nodes[node].writes[index], contents(object));
                }
            }
        }
        self.nodes.into_iter().map(|node| node.origins).collect()
    }
}

fn each(mut origins: Origins) -> impl Iterator<Item = Origins> {
    iter::from_fn(move || {
        let lowest = origins & origins.wrapping_neg();
        origins ^= lowest;
        (lowest != 0).then_some(lowest)
    })
}
