//! Writes the body of one closure from its seed.

use super::{
    grammar::{self, CERTAIN, Forms},
    types::{BOOL, Scalar, Type, weighted},
};
use fastrand::Rng;

/// A `budget` is about the number of forms that an expression may use.
pub struct Writer {
    rng: Rng,
    variables: Vec<(String, Type)>,
    names: usize,
}

impl Writer {
    pub fn new(seed: u64, variables: Vec<(String, Type)>) -> Self {
        Self { rng: Rng::with_seed(seed), variables, names: 0 }
    }

    /// An expression of type `of`, with at most `most` forms.
    pub fn result(mut self, of: Type, most: u32) -> String {
        let budget = self.rng.u32(1..=most);
        self.value(of, budget)
    }

    /// The same, but often negated, since an assembler merges a negation into the operator that follows.
    pub fn operand_of_fold(mut self, of: Type, most: u32) -> String {
        match of {
            Type::Scalar(scalar) if scalar.is_signed() && self.rng.bool() => {
                let budget = self.rng.u32(..most);
                bare(&self.fill("$N", scalar, budget)).into()
            }
            _ => self.result(of, most),
        }
    }

    /// A statement that changes `y`, which is a `&mut` of type `of`.
    pub fn update(mut self, of: Type, most: u32) -> String {
        let budget = self.rng.u32(1..=most);
        self.variables.push(("(*y)".into(), of));
        let (place, of) = match (of, self.rng.u8(..4)) {
            (Type::Pair(_, first, _), 0) => ("y.0".into(), Type::Scalar(first)),
            (Type::Pair(_, _, second), 1 | 2) => ("y.1".into(), Type::Scalar(second)),
            (Type::Array(item, len), 0 | 1) => (format!("y[{}]", self.index(len)), Type::Scalar(item)),
            _ => ("*y".into(), of),
        };
        let operators: &[_] = match of {
            Type::Scalar(scalar) if scalar.is_float() => &["=", "+=", "*="],
            Type::Scalar(_) => &["=", "=", "=", "^="],
            _ => &["="],
        };
        let operator = operators[self.rng.usize(..operators.len())];
        let statement = format!("{place} {operator} {};", self.value(of, budget));
        if self.rng.u8(..5) == 0 { format!("if {} {{ {statement} }}", self.scalar(BOOL, 1)) } else { statement }
    }

    fn value(&mut self, of: Type, budget: u32) -> String {
        let mut part = |scalar, parts| bare(&self.scalar(scalar, budget.div_ceil(parts))).to_owned();
        match of {
            Type::Scalar(scalar) => part(scalar, 1),
            Type::Array(item, len) => format!("[{}]", Vec::from_iter((0..len).map(|_| part(item, 4))).join(", ")),
            Type::Pair(name, first, second) => format!("{name}({}, {})", part(first, 3), part(second, 2)),
            Type::Option(item) => format!("if {} {{ Some({}) }} else {{ None }}", part(BOOL, 9), part(item, 1)),
            Type::Either(left, right) => {
                let (choice, left, right) = (part(Scalar("u8"), 9), part(left, 3), part(right, 3));
                format!("match {choice} {{ 0 => Neither, 1..128 => Left({left}), _ => Right({right}) }}")
            }
            Type::Bytes(number) => {
                let order = weighted(&mut self.rng, &[(4, "le"), (1, "be")]);
                let certain = if number.is_float() { CERTAIN } else { "" };
                format!("{}.{certain}to_{order}_bytes()", self.scalar(number, budget))
            }
        }
    }

    fn scalar(&mut self, of: Scalar, budget: u32) -> String {
        if budget == 0 {
            return self.leaf(of);
        }
        let forms: &[Forms] = match of {
            BOOL => &[grammar::TRUTH],
            _ if of.is_float() => &[grammar::NUMBER, grammar::FLOAT],
            _ if of.is_signed() => &[grammar::NUMBER, grammar::INTEGER, grammar::SIGNED],
            _ => &[grammar::NUMBER, grammar::INTEGER, grammar::UNSIGNED],
        };
        let form = weighted(&mut self.rng, &forms.concat());
        self.fill(form, of, budget - 1)
    }

    /// Makes an expression of `form`, and shares the budget among its operands.
    fn fill(&mut self, form: &str, of: Scalar, budget: u32) -> String {
        let form = self.choose_alternatives(form);
        let mut budgets = vec![0; form.matches('$').count()];
        for _ in 0..if budgets.is_empty() { 0 } else { budget } {
            let operand = self.rng.usize(..budgets.len());
            budgets[operand] += 1;
        }
        let (integer, float) = (Scalar::integer(&mut self.rng), Scalar::float(&mut self.rng));
        let number = Scalar::number(&mut self.rng);
        self.names += usize::from(form.contains('~'));
        let variable = format!("t{}", self.names);

        let (mut text, mut rest) = (String::new(), form.chars());
        while let Some(sign) = rest.next() {
            if !"$#@".contains(sign) {
                text += &if sign == '~' { variable.clone() } else { sign.into() };
                continue;
            }
            let letter = rest.next().expect("a letter follows each sign");
            let scalar = match letter {
                'T' | 'N' | '~' => of,
                'S' | 'U' => of.with_sign(letter == 'S'),
                'I' => integer,
                'F' | 'C' => float,
                'X' => number,
                'B' => BOOL,
                'W' => Scalar("u32"),
                'Z' => Scalar("usize"),
                _ => unreachable!("`{letter}` in `{form}` is no type"),
            };
            let operand = match sign {
                '@' => scalar.to_string(),
                '#' => scalar.literal(&mut self.rng),
                _ => self.operand(letter, scalar, budgets.pop().expect("each operand has one"), &variable),
            };
            let is_enclosed = text.trim_end().ends_with(['(', '[', '{', ',']) || text.ends_with(" = ");
            let ends = rest.as_str().trim_start().starts_with([')', ']', '}', ',', ';']);
            text += if is_enclosed && ends { bare(&operand) } else { &operand };
        }
        text
    }

    fn choose_alternatives(&mut self, form: &str) -> String {
        let choose = |(index, piece): (usize, &str)| match index % 2 {
            0 => piece.to_owned(),
            _ => self.rng.choice(Vec::from_iter(piece.split(' '))).expect("a split is never empty").to_owned(),
        };
        form.split(['‹', '›']).enumerate().map(choose).collect()
    }

    fn operand(&mut self, letter: char, of: Scalar, budget: u32, variable: &str) -> String {
        match letter {
            'N' if of.is_signed() => {
                let form = weighted(&mut self.rng, grammar::NEGATED);
                self.fill(form, of, budget)
            }
            'N' if of.is_float() && self.rng.bool() => self.fill("(-$T)", of, budget),
            'C' => self.scalar(of, budget.max(1)),
            '~' => {
                // Several times, so that it is the likeliest.
                let before = self.variables.len();
                self.variables.resize(before + 3, (variable.into(), Type::Scalar(of)));
                let text = self.scalar(of, budget.max(1));
                self.variables.truncate(before);
                text
            }
            _ => self.scalar(of, budget),
        }
    }

    /// A literal, or part of a variable, which is cast if it must be.
    fn leaf(&mut self, of: Scalar) -> String {
        if of != BOOL && self.rng.u8(..10) == 0 {
            return of.literal(&mut self.rng);
        }
        // A second draw favours the variables that need no cast.
        let (text, found) = Some(self.part()).filter(|part| part.1 == of).unwrap_or_else(|| self.part());
        match found {
            _ if found == of => text,
            _ if of == BOOL => format!("({text} > {})", found.literal(&mut self.rng)),
            BOOL => format!("({text} as u8 as {of})"),
            _ => format!("({text} as {of})"),
        }
    }

    fn part(&mut self) -> (String, Scalar) {
        let (name, of) = self.variables[self.rng.usize(..self.variables.len())].clone();
        match of {
            Type::Scalar(scalar) => (name, scalar),
            Type::Bytes(number) => (format!("{number}::from_le_bytes({name})"), number),
            Type::Array(item, len) => (format!("{name}[{}]", self.rng.usize(..len)), item),
            Type::Option(item) => (format!("{name}.unwrap_or({})", item.literal(&mut self.rng)), item),
            Type::Either(left, _) => {
                let neither = left.literal(&mut self.rng);
                (format!("(match {name} {{ Left(v) => v, Right(v) => v as {left}, Neither => {neither} }})"), left)
            }
            Type::Pair(kind, first, second) => {
                let field = self.rng.usize(..2);
                // A packed field must be copied before anything borrows it.
                let text = if kind == "Packed" { format!("({{ {name}.{field} }})") } else { format!("{name}.{field}") };
                (text, [first, second][field])
            }
        }
    }

    fn index(&mut self, len: usize) -> String {
        format!("{} % {len}", self.leaf(Scalar("usize")))
    }
}

/// An expression without the parentheses around all of it.
fn bare(text: &str) -> &str {
    let Some(inner) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) else { return text };
    let depth = inner.chars().try_fold(0u32, |depth, c| (depth + u32::from(c == '(')).checked_sub((c == ')').into()));
    if depth.is_some() { inner } else { text }
}
