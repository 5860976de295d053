//! Comparisons, and logic on their results, in the forms that NVIDIA's assembler merges.

use crate::agrees;

/// Every way that four numbers can lie round 5.
fn corners() -> Vec<[u32; 4]> {
    (0..81).map(|i| [1, 3, 9, 27].map(|step| [0, 1, u32::MAX][i / step % 3])).collect()
}

#[test]
fn unions_of_choices() {
    agrees(&corners(), |[a, b, c, d]| {
        let (bits, is_odd) = (if a > 5 { 2 } else { 0 } | u32::from(b > 5), (c > 5) ^ (d > 5));
        (bits, (bits != 0) & is_odd, (bits == 0) ^ is_odd, if (bits == 0) | is_odd { a } else { !b })
    });
}

#[test]
fn masks() {
    agrees(&corners(), |[a, b, c, d]| {
        let [first, second] = [a, b].map(|x| if x > 5 { u32::MAX } else { 0 });
        (first, second, first < c, first ^ second == d, first & second > c & d)
    });
}

#[test]
fn both_and_either() {
    agrees(&corners(), |[a, b, c, d]| {
        let (p, q) = ((a > 5) ^ (b > 5), (c > 5) ^ (d > 0));
        (p & q, p | q, (p | q) ^ (a == d), if (p & q) | (b == c) { a } else { !d })
    });
}

#[test]
fn a_match_on_a_short_extreme() {
    let bytes = Vec::from_iter((0..=255).map(|byte| (byte, f64::from(byte) + 0.5)));
    agrees(&bytes, |(byte, x): (u8, f64)| {
        let signed = match i8::try_from(byte).unwrap_or_default() {
            0 => x.sqrt(),
            1..=9 => 1.0 / x,
            i8::MAX => 255.0,
            _ => -x,
        };
        let unsigned = match u16::from(byte).pow(2).min(100) {
            100 => x.sqrt(),
            25 => 1.0 / x,
            0 => 255.0,
            _ => -x,
        };
        (signed, unsigned)
    });
}

#[test]
fn the_bits_of_a_truth_value_as_a_float() {
    agrees(&corners(), |[a, b, mut c, d]| {
        let [first, second] = [a > 5, b > d].map(|holds| f32::from_bits(if holds { u32::MAX } else { 0 }));
        let (mut wide, mut whole, mut negated) = (0.0, 0, 0);
        for i in 0..d.min(9) {
            let flag = f32::from_bits((a > i).into());
            (wide, whole, negated) = (wide + f64::from(flag), whole + flag as i64, negated ^ (-flag).to_bits());
            c = if c == 0 { b } else { c };
            if c != 0 {
                break;
            }
        }
        (first < 0.0, second.abs().is_nan(), wide, whole, negated, c)
    });
}
