//! Finds the registers that make an instruction unsafe, through copies, choices and changes of width.

use super::statement::Instruction;
use std::collections::{HashMap, HashSet};

pub struct Registers<'t> {
    /// Those whose values reach a 32-bit `min` or `max`.
    pub compared: HashSet<&'t str>,
    /// Those that may hold a choice between 0 and 1.
    pub flags: HashSet<&'t str>,
}

type Edges<'t> = HashMap<&'t str, Vec<&'t str>>;

impl<'t> Registers<'t> {
    pub fn of<'a>(instructions: impl Iterator<Item = &'a Instruction<'t>>) -> Self
    where
        't: 'a,
    {
        let (mut compared, mut flags) = (Vec::new(), Vec::new());
        let (mut sources_of, mut copies_of) = (Edges::new(), Edges::new());
        for instruction in instructions {
            match instruction.name() {
                "min" | "max" if instruction.integer_bits() == Some(32) => {
                    compared.extend(&instruction.operands()[1..]);
                }
                name @ ("mov" | "cvt" | "selp") => {
                    let operands = instruction.operands();
                    // A `mov` that unpacks has two targets.
                    let (targets, sources) = operands.split_at(if name == "mov" { operands.len() - 1 } else { 1 });
                    if matches!(sources, ["0", "1", _] | ["1", "0", _]) {
                        flags.extend(targets);
                    }
                    targets.iter().for_each(|to| sources_of.entry(to).or_default().extend(sources));
                    sources.iter().for_each(|from| copies_of.entry(from).or_default().extend(targets));
                }
                _ => {}
            }
        }
        Self { compared: reach(compared, &sources_of), flags: reach(flags, &copies_of) }
    }
}

fn reach<'t>(mut pending: Vec<&'t str>, edges: &Edges<'t>) -> HashSet<&'t str> {
    let mut reached = HashSet::new();
    while let Some(register) = pending.pop() {
        if reached.insert(register) {
            pending.extend(edges.get(register).into_iter().flatten());
        }
    }
    reached
}
