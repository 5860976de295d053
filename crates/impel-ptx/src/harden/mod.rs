//! Rewrites the forms of PTX that NVIDIA's assembler gets wrong, into ones that mean the same.
//!
//! It works on the text, since LLVM would fold each rewrite back. The faults are those of `ptxas` 13.0 and 13.2, and of
//! the compiler in the drivers of their time. `tests/assembler.rs` shows that each cure holds in the machine code,
//! but for that of `or.pred`, whose fault no small closure is known to show.

mod extremes;
mod logic;
mod registers;
mod statement;
mod truths;
mod zeros;

use registers::Registers;
use statement::{Instruction, register_bits};

/// The same module without the unsafe forms.
pub fn rewrite(ptx: &str) -> String {
    let statements: Vec<_> = ptx.split_inclusive(';').map(|text| (text, Instruction::parse(text))).collect();
    let registers = Registers::of(statements.iter().filter_map(|(_, instruction)| instruction.as_ref()));
    let mut safe = String::with_capacity(ptx.len());
    for (text, instruction) in &statements {
        match instruction.as_ref().and_then(|instruction| Some((instruction, replacement(instruction, &registers)?))) {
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

fn replacement(instruction: &Instruction, registers: &Registers) -> Option<Replacement> {
    let name = instruction.name();
    let operands = match name {
        "max" | "min" => return extremes::replacement(instruction),
        "selp" if instruction.opcode == "selp.f32" => return zeros::replacement(instruction, registers),
        "abs" if instruction.opcode == "abs.f32" => {
            return zeros::replacement(instruction, registers).or_else(|| truths::replacement(instruction, registers));
        }
        "or" | "selp" => return logic::replacement(instruction, registers),
        "abs" | "cvt" | "neg" | "setp" if instruction.reads_short_floats() => {
            return truths::replacement(instruction, registers);
        }
        "abs" | "cvt" | "mad" | "mul" | "neg" | "shl" | "shr" | "st" | "sub" => instruction.operands(),
        _ => return None,
    };
    let bits = instruction.integer_bits()?;
    match (instruction.opcode.rsplit_once('.')?.0, &operands[..]) {
        ("abs", &[to, value]) => Some(magnitude(bits, to, value)),
        ("neg", &[to, value]) | ("sub", &[to, "0", value]) | ("mul.lo", &[to, value, "-1"]) => {
            Some(difference(bits, to, "0", value))
        }
        ("mad.lo", &[to, value, "-1", from]) => Some(difference(bits, to, from, value)),
        // The assembler unrolls loops and folds constants too, so it may find a zero where LLVM saw a variable.
        ("sub", &[to, from, value]) if bits == 16 || registers.compared.contains(to) => {
            Some(difference(bits, to, from, value))
        }
        ("cvt.rn.f32", &[to, value]) if registers.flags.contains(value) => {
            Some(converted_flag(instruction.opcode, bits, ("f32", "0f3F800000"), to, value))
        }
        ("cvt.rn.f64", &[to, value]) if registers.flags.contains(value) => {
            Some(converted_flag(instruction.opcode, bits, ("f64", "0d3FF0000000000000"), to, value))
        }
        ("shl" | "shr", &[to, value, amount]) if bits == 64 && register_bits(amount).is_some() => {
            Some(shift(instruction.opcode, to, value, amount))
        }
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

/// A shift of 64 bits widens its amount. If that register holds a float, the assembler converts the number instead.
fn shift(opcode: &str, to: &str, value: &str, amount: &str) -> Replacement {
    let steps = vec![format!("mov.b32 %amount, {amount}"), format!("{opcode} {to}, {value}, %amount")];
    Replacement { registers: ".u32 %amount".into(), steps }
}

/// In a large kernel, the assembler may drop the conversion of a choice between 0 and 1 if the float's bits are used as
/// an integer. The bits of 0 are right either way, so 1 is chosen apart.
fn converted_flag(opcode: &str, bits: u32, (float, one): (&str, &str), to: &str, value: &str) -> Replacement {
    let steps = vec![
        format!("setp.eq.b{} %is_one, {value}, 1", register_bits(value).unwrap_or(bits)),
        format!("{opcode} %other, {value}"),
        format!("selp.{float} {to}, {one}, %other, %is_one"),
    ];
    Replacement { registers: format!(".{float} %other; .reg .pred %is_one"), steps }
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
    fn a_flag_is_followed_to_its_conversion() {
        let ptx = "selp.b16 %rs1, 1, 0, %p1; cvt.u32.u16 %r1, %rs1; cvt.rn.f32.u32 %r2, %r1;";
        assert!(rewrite(ptx).contains("selp.f32 %r2, 0f3F800000, %other, %is_one;"));
        assert!(!rewrite(&ptx.replace("1, 0", "5, 3")).contains("%other"));
    }

    #[test]
    fn a_union_of_choices_is_followed_to_its_test() {
        let ptx = "selp.b16 %rs1, 2, 0, %p1; cvt.u32.u16 %r1, %rs1; or.b32 %r3, %r2, %r1; and.b32 %r4, %r3, 7; \
            setp.ne.b32 %p2, %r4, 0;";
        assert!(rewrite(ptx).contains("not.b32 %more, %r2; and.b32 %more, %more, %r1; xor.b32 %r3, %more, %r2;"));
        for safe in [ptx.replace("2, 0", "%rs2, %rs3"), ptx.replace("%p2, %r4", "%p2, %r5")] {
            assert_eq!(rewrite(&safe), safe);
        }
    }

    #[test]
    fn a_mask_is_followed_to_its_test() {
        let ptx = "selp.b64 %rd1, -1, 0, %p1; cvt.u32.u64 %r1, %rd1; setp.lt.u32 %p2, %r1, %r2;";
        assert!(rewrite(ptx).contains("selp.b64 %more, 0, 1, %p1; add.s64 %rd1, %more, -1;"));
        assert!(rewrite(&ptx.replace("-1, 0", "0, -1")).contains("selp.b64 %more, 1, 0, %p1;"));
        assert!(!rewrite(&ptx.replace("setp.lt.u32 %p2", "add.s32 %r3")).contains("%more"));
    }

    #[test]
    fn a_truth_value_is_followed_to_its_use_as_a_float() {
        let ptx = "selp.b16 %rs1, -1, 0, %p1; cvt.s32.s16 %r1, %rs1; not.b32 %r2, %r1; setp.lt.f32 %p2, %r3, %r2;";
        assert!(rewrite(ptx).ends_with(
            "{ .reg .b32 %hidden2; not.b32 %hidden2, %r2; add.s32 %hidden2, %hidden2, 1; not.b32 %hidden2, %hidden2; \
            add.s32 %hidden2, %hidden2, 1; setp.lt.f32 %p2, %r3, %hidden2; }"
        ));
        assert!(rewrite("selp.f32 %r1, 0f00000001, 0f00000000, %p1; neg.f32 %r2, %r1;").contains("%r2, %hidden1;"));
        let stored = "selp.b32 %r1, 1, 0, %p1; st.local.b32 [%rd1], %r1; ld.local.b32 %r2, [%rd2]; neg.f32 %r3, %r2;";
        assert!(rewrite(stored).contains("%r3, %hidden1;"));
        for safe in [
            stored.replace("local", "global"),
            ptx.replace("-1, 0", "2, 0"),
            ptx.replace("cvt.s32.s16", "cvt.rn.f32.s16"),
        ] {
            assert_eq!(rewrite(&safe), safe);
        }
    }

    #[test]
    fn a_negative_zero_is_followed_to_a_choice_and_a_magnitude() {
        let ptx = "min.f32 %r2, %r1, 0f80000000; selp.f32 %r3, %r2, 0fBF800000, %p1; abs.f32 %r4, %r3;";
        assert!(rewrite(ptx).contains("selp.b32 %bits, %r2, 0fBF800000, %p1; mov.b32 %r3, %bits;"));
        assert!(rewrite(ptx).contains("and.b32 %bits, %r3, 0x7FFFFFFF; mov.b32 %r4, %bits;"));
        let safe = ptx.replace("0f80000000", "0f00000000");
        assert_eq!(rewrite(&safe), safe);
    }

    #[test]
    fn a_short_extreme_keeps_its_sign() {
        let ptx = "min.s16 %rs2, %rs1, -3;";
        assert!(
            rewrite(ptx).contains("cvt.s32.s16 %right, -3; min.s32 %left, %left, %right; cvt.u16.u32 %rs2, %left;")
        );
        assert!(rewrite(&ptx.replace("s16", "u16")).contains("cvt.u32.u16 %right, -3; min.u32 "));
    }

    #[test]
    fn a_difference_is_followed_to_a_maximum() {
        let ptx = "sub.s64 %rd3, %rd1, %rd2; cvt.u32.u64 %r1, %rd3; mov.b32 %r2, %r1; max.u32 %r3, %r2, 7;";
        assert!(!rewrite(ptx).contains("sub."));
        assert!(!rewrite("sub.s32 %r3, %r1, %r2; cvt.u16.u32 %rs1, %r3; min.s16 %rs2, %rs1, 7;").contains("sub."));
        assert!(rewrite(&ptx.replace("max.u32", "add.s32")).contains("sub."));
    }
}
