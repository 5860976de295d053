//! Finds the registers that make an instruction unsafe, through copies, choices and changes of width.

use super::statement::{Instruction, is_register};
use std::collections::{HashMap, HashSet};

/// How LLVM writes the bits of 1 and -1: as an integer, an `f32` and a half.
const TRUE_BITS: [&str; 6] = ["1", "-1", "0f00000001", "0fFFFFFFFF", "0x0001", "0xFFFF"];

/// The same for -0.0, as an `f32` and an integer.
const NEGATIVE_ZERO: [&str; 2] = ["0f80000000", "-2147483648"];
/// Stands for all local memory, where the assembler may follow a value from its store to a load.
const LOCAL: &str = "%local";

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
    /// Those that may hold the bits of the integer 1 or -1 from a constant, also through bitwise logic and local memory.
    pub truths: HashSet<&'t str>,
    /// Those that may hold the constant -0.0, also through a `min` or `max` and local memory.
    negative_zeros: HashSet<&'t str>,
}

impl<'t> Registers<'t> {
    pub fn of<'a>(instructions: impl Iterator<Item = &'a Instruction<'t>>) -> Self
    where
        't: 'a,
    {
        let [mut compared, mut flags, mut choices, mut tested, mut truths, mut zeros] = [const { Vec::new() }; 6];
        let [mut copies, mut conversions, mut logic, mut extremes, mut local] = [(); 5].map(|()| Flow::default());
        for instruction in instructions {
            let bits = instruction.integer_bits();
            match instruction.name() {
                "min" | "max" if matches!(bits, Some(16 | 32)) => compared.extend(&instruction.operands()[1..]),
                "min" | "max" if instruction.reads_short_floats() => {
                    let operands = instruction.operands();
                    if operands.iter().any(|operand| NEGATIVE_ZERO.contains(operand)) {
                        zeros.push(operands[0]);
                    }
                    extremes.add(&operands[..1], &operands[1..]);
                }
                "st" if instruction.opcode.starts_with("st.local") => local.add(&[LOCAL], &instruction.operands()),
                "ld" if instruction.opcode.starts_with("ld.local") => local.add(&instruction.operands(), &[LOCAL]),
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
                    if instruction.opcode != "mov.pred" && sources.iter().any(|source| TRUE_BITS.contains(source)) {
                        truths.extend(targets);
                    }
                    if sources.iter().any(|source| NEGATIVE_ZERO.contains(source)) {
                        zeros.extend(targets);
                    }
                    let keeps_bits = name != "cvt" || !instruction.has_floats();
                    (if keeps_bits { &mut copies } else { &mut conversions }).add(targets, sources);
                }
                _ => {}
            }
        }
        Self {
            compared: reach(compared, &[&copies.sources, &conversions.sources]),
            flags: reach(flags, &[&copies.targets, &conversions.targets]),
            choices: reach(choices, &[&copies.targets, &conversions.targets, &logic.targets]),
            tested: reach(tested, &[&copies.sources, &conversions.sources, &logic.sources]),
            truths: reach(truths, &[&copies.targets, &logic.targets, &local.targets]),
            negative_zeros: reach(zeros, &[&copies.targets, &extremes.targets, &local.targets]),
        }
    }

    /// Whether an operand is the constant -0.0, or a register that may hold it.
    pub fn may_be_negative_zero(&self, operand: &str) -> bool {
        NEGATIVE_ZERO.contains(&operand) || self.negative_zeros.contains(operand)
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
