//! Looks for the forms of PTX that NVIDIA's assembler is known to get wrong.
//!
//! It shares no code with the rewrites that remove them, so that a form which those miss shows here.

use std::collections::HashSet;

/// The first instruction of a kernel that has an unsafe form.
pub fn first_unsafe(ptx: &str) -> Option<&str> {
    let [mut flags, mut masks, mut choices, mut unfit_to_compare] = [(); 4].map(|()| HashSet::new());
    ptx.split([';', '\n']).map(str::trim).find(|statement| {
        let mut words = statement.split([' ', '\t', ',', '{', '}']).filter(|word| !word.is_empty());
        let opcode = words.find(|word| !word.starts_with('@')).unwrap_or_default();
        let operands: Vec<_> = words.collect();
        match operands[..] {
            [to, "0", "1", _] | [to, "1", "0", _] if opcode.starts_with("selp.") => _ = flags.insert(to),
            [to, "0", "-1", _] | [to, "-1", "0", _] if opcode.starts_with("selp.") => _ = masks.insert(to),
            [_, ref read @ ..]
                if misreads_truths(opcode) && read.iter().any(|from| flags.contains(from) || masks.contains(from)) =>
            {
                return true;
            }
            // The cure converts into a register of its own.
            [to, from] if opcode.starts_with("cvt.rn.f") && to != "%other" && flags.contains(from) => return true,
            _ => {}
        }
        match (opcode, &operands[..]) {
            ("selp.b32", [to, "0", "-1", _] | [to, "-1", "0", _]) => _ = unfit_to_compare.insert(*to),
            ("selp.b32", [to, yes, no, _]) if !yes.starts_with('%') && !no.starts_with('%') => _ = choices.insert(*to),
            ("or.b32", [to, left, right]) if choices.contains(left) && choices.contains(right) => {
                choices.insert(*to);
                unfit_to_compare.insert(*to);
            }
            (_, [_, compared @ ..]) if opcode.starts_with("setp.") && !opcode.ends_with(".f32") => {
                return compared.iter().any(|operand| unfit_to_compare.contains(operand));
            }
            _ => {}
        }
        let loses_sign = opcode == "selp.f32" && operands.contains(&"0f80000000");
        loses_sign || matches!(opcode, "min.f64" | "max.f64" | "or.pred") || is_unsafe(opcode, &operands)
    })
}

/// Whether it may take the bits 1 or -1 of a float for those integers.
fn misreads_truths(opcode: &str) -> bool {
    opcode.ends_with(".f32") && ["abs.", "cvt.", "neg.", "setp."].iter().any(|name| opcode.starts_with(name))
}

fn is_unsafe(opcode: &str, operands: &[&str]) -> bool {
    let Some((operation, kind)) = opcode.rsplit_once('.') else { return false };
    let Some(bits) = kind.strip_prefix(['b', 's', 'u']).and_then(|bits| bits.parse::<u32>().ok()) else { return false };
    let is_wider = |operand: &&str| {
        let classes = [("%rs", 16), ("%rd", 64), ("%fd", 64), ("%r", 32), ("%f", 32)];
        classes.iter().find(|(class, _)| operand.starts_with(class)).is_some_and(|&(_, width)| width > bits)
    };
    match operation {
        "neg" | "abs" => true,
        "min" | "max" => bits == 16,
        "sub" => bits == 16 || operands.get(1) == Some(&"0"),
        "shl" | "shr" => {
            bits == 64 && operands.get(2).is_some_and(|amount| amount.starts_with("%r") || amount.starts_with("%f"))
        }
        "mul.lo" | "mad.lo" => operands.get(2) == Some(&"-1"),
        _ => operation.split('.').next() == Some("st") && operands.iter().skip(1).any(is_wider),
    }
}

#[cfg(test)]
mod tests {
    use super::first_unsafe;

    #[test]
    fn each_form_is_found_among_safe_ones() {
        let safe = "\tneg.f32 \t%r1, %r2;\n\tsub.s32 %r1, %r2, 0;\n\tst.global.v2.b32 \t[%rd1+8], {%r1, %r2};\n\
            \tselp.b32 %r7, 1, 0, %p1;\n\tcvt.rn.f32.u32 %r8, %r1;\n\tselp.b32 %r9, 0, 2, %p2;\n\
            \tor.b32 %r10, %r7, %r9;\n\tselp.b32 %r11, -1, 0, %p1;\n\tsetp.eq.b32 %p3, %r9, 0;\n";
        assert_eq!(first_unsafe(safe), None);
        for form in [
            "neg.s32 \t%r1, %r2",
            "@%p1 abs.s64 %rd1, %rd2",
            "sub.s32 %r1, 0, %r2",
            "sub.s16 %rs1, %rs2, %rs3",
            "mul.lo.s32 %r1, %r2, -1",
            "shl.b64 %rd1, %rd2, %r3",
            "min.f64 %rd1, %rd2, %rd3",
            "cvt.rn.f32.u32 %r8, %r7",
            "cvt.f64.f32 %rd8, %r7",
            "setp.lt.f32 %p3, %r1, %r11",
            "selp.f32 %r1, 0fBF800000, 0f80000000, %p1",
            "max.s16 %rs2, %rs1, 0",
            "or.pred %p3, %p1, %p2",
            "setp.ne.b32 %p3, %r10, 0",
            "setp.lt.u32 %p3, %r11, %r1",
            "st.global.b8 \t[%rd1], %rs2",
            "st.shared.v2.u32 [%r1+4], {%r2, %rd3}",
        ] {
            assert_eq!(first_unsafe(&format!("{safe}\t{form};\n{safe}")), Some(form));
        }
    }
}
