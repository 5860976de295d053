//! Finds the registers that make an instruction unsafe, through copies, choices and changes of width.

use super::statement::{Instruction, is_register};
use std::collections::{HashMap, HashSet};

pub struct Registers<'t> {
    /// Those whose values reach a `min` or `max` that the assembler gets in 32 bits.
    pub compared: HashSet<&'t str>,
    /// Those that may hold a choice between 0 and 1.
    pub flags: HashSet<&'t str>,
    /// Those in which the assembler may find a choice between any constants, also through bitwise logic. It turns short
    /// branches into choices and unrolls loops, so one constant among the values of a register is enough.
    pub choices: HashSet<&'t str>,
    /// Those whose values reach a 32-bit `setp`, also through bitwise logic.
    pub tested: HashSet<&'t str>,
}

impl<'t> Registers<'t> {
    pub fn of<'a>(instructions: impl Iterator<Item = &'a Instruction<'t>>) -> Self
    where
        't: 'a,
    {
        let [mut compared, mut flags, mut choices, mut tested] = [const { Vec::new() }; 4];
        let (mut copies, mut logic) = (Flow::default(), Flow::default());
        for instruction in instructions {
            let bits = instruction.integer_bits();
            match instruction.name() {
                "min" | "max" if matches!(bits, Some(16 | 32)) => compared.extend(&instruction.operands()[1..]),
                "setp" if bits == Some(32) => tested.extend(&instruction.operands()[1..]),
                "and" | "not" | "or" | "xor" if bits.is_some() => {
                    let operands = instruction.operands();
                    logic.add(&operands[..1], &operands[1..]);
                }
                name @ ("mov" | "cvt" | "selp") => {
                    let operands = instruction.operands();
                    // A `mov` that unpacks has two targets.
                    let (targets, sources) = operands.split_at(if name == "mov" { operands.len() - 1 } else { 1 });
                    if matches!(sources, ["0", "1", _] | ["1", "0", _]) {
                        flags.extend(targets);
                    }
                    if !sources.iter().all(|source| is_register(source)) {
                        choices.extend(targets);
                    }
                    copies.add(targets, sources);
                }
                _ => {}
            }
        }
        Self {
            compared: reach(compared, &[&copies.sources]),
            flags: reach(flags, &[&copies.targets]),
            choices: reach(choices, &[&copies.targets, &logic.targets]),
            tested: reach(tested, &[&copies.sources, &logic.sources]),
        }
    }
}

type Edges<'t> = HashMap<&'t str, Vec<&'t str>>;

/// Where the value of each register comes from and goes, by one kind of instruction.
#[derive(Default)]
struct Flow<'t> {
    sources: Edges<'t>,
    targets: Edges<'t>,
}

impl<'t> Flow<'t> {
    fn add(&mut self, targets: &[&'t str], sources: &[&'t str]) {
        for &from in sources.iter().filter(|source| is_register(source)) {
            targets.iter().for_each(|to| self.sources.entry(to).or_default().push(from));
            self.targets.entry(from).or_default().extend(targets);
        }
    }
}

fn reach<'t>(mut pending: Vec<&'t str>, edges: &[&Edges<'t>]) -> HashSet<&'t str> {
    let mut reached = HashSet::new();
    while let Some(register) = pending.pop() {
        if reached.insert(register) {
            pending.extend(edges.iter().filter_map(|edges| edges.get(register)).flatten());
        }
    }
    reached
}
