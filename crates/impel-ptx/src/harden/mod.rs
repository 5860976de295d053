//! Rewrites the forms of PTX that NVIDIA's assembler gets wrong, into ones that mean the same.
//!
//! It works on the text, since LLVM would fold each rewrite back. The faults are those of `ptxas` 13.0 and 13.2, and of
//! the compiler in the drivers of their time. `tests/assembler.rs` shows that each cure holds in the machine code.

mod statement;

use statement::{Instruction, register_bits};
use std::collections::{HashMap, HashSet};

/// The same module without the unsafe forms.
pub fn rewrite(ptx: &str) -> String {
    let statements: Vec<_> = ptx.split_inclusive(';').map(|text| (text, Instruction::parse(text))).collect();
    let compared = reaching_min_or_max(statements.iter().filter_map(|(_, instruction)| instruction.as_ref()));
    let mut safe = String::with_capacity(ptx.len());
    for (text, instruction) in &statements {
        match instruction.as_ref().and_then(|instruction| Some((instruction, replacement(instruction, &compared)?))) {
            Some((Instruction { lead, guard, .. }, Replacement { registers, steps })) => {
                let steps: String = steps.iter().map(|step| format!(" {guard}{step};")).collect();
                safe.extend([lead, "{ .reg ", &registers, ";", &steps, " }"]);
            }
            None => safe.push_str(text),
        }
    }
    safe
}

/// Instructions in a scope of their own, with the registers that it declares.
struct Replacement {
    registers: String,
    steps: Vec<String>,
}

fn replacement(instruction: &Instruction, compared: &HashSet<&str>) -> Option<Replacement> {
    let name = instruction.name();
    if !matches!(name, "abs" | "mad" | "mul" | "neg" | "st" | "sub") {
        return None;
    }
    let (bits, operands) = (instruction.integer_bits()?, instruction.operands());
    match (instruction.opcode.rsplit_once('.')?.0, &operands[..]) {
        ("abs", &[to, value]) => Some(magnitude(bits, to, value)),
        ("neg", &[to, value]) | ("sub", &[to, "0", value]) | ("mul.lo", &[to, value, "-1"]) => {
            Some(difference(bits, to, "0", value))
        }
        ("mad.lo", &[to, value, "-1", from]) => Some(difference(bits, to, from, value)),
        // The assembler unrolls loops and folds constants too, so it may find a zero where LLVM saw a variable.
        ("sub", &[to, from, value]) if bits == 16 || compared.contains(to) => Some(difference(bits, to, from, value)),
        (_, [address, values @ ..]) if name == "st" => exact_store(instruction.opcode, bits, address, values),
        _ => None,
    }
}

/// Subtracts by adding the complement and one, in which the assembler sees no negation.
///
/// A negation is lost as an operand of the three-way `min` and `max` of sm_90 and sm_100. One of 16 bits is made in 32
/// and not wrapped, on every architecture, so that `-i16::MIN` is 32768.
fn difference(bits: u32, to: &str, from: &str, value: &str) -> Replacement {
    let mut steps = vec![format!("not.b{bits} %flipped, {value}")];
    if from == "0" {
        steps.push(format!("add.s{bits} {to}, %flipped, 1"));
    } else {
        steps.extend([format!("add.s{bits} %flipped, %flipped, 1"), format!("add.s{bits} {to}, %flipped, {from}")]);
    }
    Replacement { registers: format!(".b{bits} %flipped"), steps }
}

/// The assembler takes the result of `abs` never to be negative, which that of the least integer is.
fn magnitude(bits: u32, to: &str, value: &str) -> Replacement {
    let steps = vec![
        format!("shr.s{bits} %sign, {value}, {}", bits - 1),
        format!("add.s{bits} {to}, {value}, %sign"),
        format!("xor.b{bits} {to}, {to}, %sign"),
    ];
    Replacement { registers: format!(".b{bits} %sign"), steps }
}

/// A store that is narrower than its register must drop the upper bits. If the register holds a float, the assembler
/// converts the number instead. So each value first goes into a register of the store's own width.
fn exact_store(opcode: &str, bits: u32, address: &str, values: &[&str]) -> Option<Replacement> {
    let (mut steps, mut exact) = (Vec::new(), Vec::new());
    for (i, &value) in values.iter().enumerate() {
        match register_bits(value).filter(|&width| width > bits) {
            Some(width) => {
                steps.push(format!("cvt.u{bits}.u{width} %low{i}, {value}"));
                exact.push(format!("%low{i}"));
            }
            None => exact.push(value.into()),
        }
    }
    if steps.is_empty() {
        return None;
    }
    let (open, close) = if values.len() > 1 { ("{", "}") } else { ("", "") };
    steps.push(format!("{opcode} {address}, {open}{}{close}", exact.join(", ")));
    Some(Replacement { registers: format!(".b{bits} %low<{}>", values.len()), steps })
}

/// The registers whose values reach a 32-bit `min` or `max`, through copies, choices and changes of width.
fn reaching_min_or_max<'a, 't: 'a>(instructions: impl Iterator<Item = &'a Instruction<'t>>) -> HashSet<&'t str> {
    let (mut pending, mut copies) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for instruction in instructions {
        match instruction.name() {
            "min" | "max" if instruction.integer_bits() == Some(32) => pending.extend(&instruction.operands()[1..]),
            "mov" | "cvt" | "selp" => {
                let operands = instruction.operands();
                // A `mov` that unpacks has two targets.
                let (targets, sources) =
                    operands.split_at(if instruction.name() == "mov" { operands.len() - 1 } else { 1 });
                targets.iter().for_each(|&to| copies.entry(to).or_default().extend_from_slice(sources));
            }
            _ => {}
        }
    }
    let mut reaching = HashSet::new();
    while let Some(register) = pending.pop() {
        if reaching.insert(register) {
            pending.extend(copies.get(register).into_iter().flatten());
        }
    }
    reaching
}

#[cfg(test)]
mod tests {
    use super::rewrite;

    #[test]
    fn safe_forms_stay_as_they_are() {
        let ptx = "// a; b\n.reg .b32 %r<9>;\n$L__BB0_1:\n\tneg.f32 \t%r1, %r2;\n\tabs.f64 %rd1, %rd2;\n\
            \tsub.s32 \t%r3, %r1, %r2;\n\tsub.cc.s64 %rd1, 0, %rd2;\n\tst.global.v2.b32 \t[%rd1+8], {%r1, 7};\n\tret;\n}\n";
        assert_eq!(rewrite(ptx), ptx);
    }

    #[test]
    fn each_step_keeps_the_predicate_also_within_inline_assembly() {
        assert_eq!(
            rewrite("{ @!%p1 neg.s32 %r1, %r1; }"),
            "{ { .reg .b32 %flipped; @!%p1 not.b32 %flipped, %r1; @!%p1 add.s32 %r1, %flipped, 1; } }"
        );
    }

    #[test]
    fn only_the_wide_members_of_a_vector_are_narrowed() {
        assert_eq!(
            rewrite("\tst.shared.v2.b16 \t[%rd1+4], {%rd2, %rs1};"),
            "\t{ .reg .b16 %low<2>; cvt.u16.u64 %low0, %rd2; st.shared.v2.b16 [%rd1+4], {%low0, %rs1}; }"
        );
    }

    #[test]
    fn a_difference_is_followed_to_a_maximum() {
        let ptx = "sub.s64 %rd3, %rd1, %rd2; cvt.u32.u64 %r1, %rd3; mov.b32 %r2, %r1; max.u32 %r3, %r2, 7;";
        assert!(!rewrite(ptx).contains("sub."));
        assert!(rewrite(&ptx.replace("max.u32", "add.s32")).contains("sub."));
    }
}
