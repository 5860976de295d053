//! The rewrites of `min` and `max`.

use super::{Replacement, statement::Instruction};

pub fn replacement(instruction: &Instruction) -> Option<Replacement> {
    let [to, left, right] = instruction.operands()[..] else { return None };
    match instruction.opcode.split_once('.')? {
        (name, "f64") => Some(of_doubles(name == "min", to, left, right)),
        (name, "s16") => Some(widened(name, 's', to, left, right)),
        (name, "u16") => Some(widened(name, 'u', to, left, right)),
        _ => None,
    }
}

/// The assembler garbles the comparison in a `min.f64` or `max.f64` of which only the low half is used. As there, a NaN
/// loses and -0 is less than 0.
fn of_doubles(is_min: bool, to: &str, left: &str, right: &str) -> Replacement {
    let (beats, merge) = if is_min { ("lt", "or") } else { ("gt", "and") };
    let steps = vec![
        format!("mov.f64 %left, {left}"),
        format!("mov.f64 %right, {right}"),
        "setp.nan.f64 %wins, %right, %right".into(),
        format!("setp.{beats}.or.f64 %wins, %left, %right, %wins"),
        format!("selp.b64 {to}, %left, %right, %wins"),
        "setp.eq.f64 %wins, %left, %right".into(),
        format!("{merge}.b64 %left, %left, %right"),
        format!("selp.b64 {to}, %left, {to}, %wins"),
    ];
    Replacement { registers: ".b64 %left, %right; .reg .pred %wins".into(), steps }
}

/// On sm_90 and sm_100, an extreme of 16 bits also tells whether its first operand won. The assembler takes that for the
/// answer to whether the extreme equals a constant, which it has made the second operand.
fn widened(name: &str, sign: char, to: &str, left: &str, right: &str) -> Replacement {
    let steps = vec![
        format!("cvt.{sign}32.{sign}16 %left, {left}"),
        format!("cvt.{sign}32.{sign}16 %right, {right}"),
        format!("{name}.{sign}32 %left, %left, %right"),
        format!("cvt.u16.u32 {to}, %left"),
    ];
    Replacement { registers: ".b32 %left, %right".into(), steps }
}
