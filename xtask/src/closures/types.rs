//! The types of generated expressions.

use fastrand::Rng;
use std::fmt;

/// One of `choices`, each as likely as its weight.
pub fn weighted<T: Copy>(rng: &mut Rng, choices: &[(u32, T)]) -> T {
    let mut left = rng.u32(..choices.iter().map(|choice| choice.0).sum::<u32>());
    let chosen = choices.iter().find(|(weight, _)| left.checked_sub(*weight).map(|rest| left = rest).is_none());
    chosen.expect("the weights sum to more than was drawn").1
}

/// A number or `bool`, by its name.
#[derive(Clone, Copy, PartialEq)]
pub struct Scalar(pub &'static str);

pub const BOOL: Scalar = Scalar("bool");

/// The weight of each width, and its signed and unsigned type. Those of 128 bits take long to build.
const INTEGERS: [(u32, [&str; 2]); 6] = [
    (8, ["i8", "u8"]),
    (10, ["i16", "u16"]),
    (16, ["i32", "u32"]),
    (6, ["i64", "u64"]),
    (1, ["i128", "u128"]),
    (1, ["isize", "usize"]),
];

impl Scalar {
    pub fn integer(rng: &mut Rng) -> Self {
        Self(weighted(rng, &INTEGERS)[usize::from(rng.u8(..3) == 0)])
    }

    pub fn float(rng: &mut Rng) -> Self {
        Self(weighted(rng, &[(3, "f32"), (2, "f64")]))
    }

    pub fn number(rng: &mut Rng) -> Self {
        if rng.u8(..4) == 0 { Self::float(rng) } else { Self::integer(rng) }
    }

    pub fn is_float(self) -> bool {
        self.0.starts_with('f')
    }

    pub fn is_signed(self) -> bool {
        self.0.starts_with('i')
    }

    /// The width of a number.
    pub fn bits(self) -> u32 {
        self.0[1..].parse().unwrap_or(usize::BITS)
    }

    /// The integer that is as wide as this number.
    pub fn with_sign(self, signed: bool) -> Self {
        let (_, names) = INTEGERS.iter().find(|(_, names)| names[0][1..] == self.0[1..]).expect("it is a number");
        Self(names[usize::from(!signed)])
    }

    pub fn literal(self, rng: &mut Rng) -> String {
        if self == BOOL {
            return rng.bool().to_string();
        }
        let digits = match rng.u8(..8) {
            0 => return format!("{self}::{}", if rng.bool() { "MIN" } else { "MAX" }),
            _ if self.is_float() => {
                let values = ["0.0", "0.1", "0.5", "1.0", "1.5", "2.0", "3.0", "255.0", "1e-40", "1e10"];
                values[rng.usize(..values.len())].into()
            }
            1 => ((1u128 << rng.u32(..self.bits() - 1)) - rng.u128(..2)).to_string(),
            2 => (rng.u128(..) >> (129 - self.bits())).to_string(),
            _ => rng.u8(1..10).to_string(),
        };
        let is_negative = !self.0.starts_with('u') && rng.u8(..4) == 0;
        if is_negative { format!("(-{digits}{self})") } else { format!("{digits}{self}") }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// What a closure takes or returns.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Scalar(Scalar),
    /// As many as the number has.
    Bytes(Scalar),
    Array(Scalar, usize),
    Option(Scalar),
    Either(Scalar, Scalar),
    /// A tuple struct of `impel-closures`, or a tuple if the name is empty.
    Pair(&'static str, Scalar, Scalar),
}

impl Type {
    /// A type that is no scalar in `percent` of all cases.
    pub fn random(rng: &mut Rng, percent: u8) -> Self {
        let (first, second) = (Scalar::number(rng), Scalar::number(rng));
        let often_float = if rng.u8(..3) == 0 { second } else { Scalar::float(rng) };
        if rng.u8(..100) >= percent {
            return Self::Scalar(if rng.u8(..30) == 0 { BOOL } else { first });
        }
        let choices = [
            (5, Self::Bytes(often_float)),
            (2, Self::Array(first, rng.usize(2..=5))),
            (1, Self::Option(first)),
            (2, Self::Either(first, second)),
            (3, Self::Pair("Packed", Scalar("u8"), often_float)),
            (2, Self::Pair("Packed", first, second)),
            (2, Self::Pair("Padded", first, second)),
            (1, Self::Pair("", first, second)),
        ];
        weighted(rng, &choices)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Bytes(number) => write!(f, "[u8; {}]", number.bits() / 8),
            Self::Array(item, len) => write!(f, "[{item}; {len}]"),
            Self::Option(item) => write!(f, "Option<{item}>"),
            Self::Either(left, right) => write!(f, "Either<{left}, {right}>"),
            Self::Pair("", first, second) => write!(f, "({first}, {second})"),
            Self::Pair(name, first, second) => write!(f, "{name}<{first}, {second}>"),
        }
    }
}
