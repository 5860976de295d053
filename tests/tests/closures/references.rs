//! References that go through memory beside numbers, which the build must not take for the host's.

use crate::{agrees, words};
use impel::prelude::*;
use impel_tests::{assert_same, everywhere};

#[test]
fn a_slice_that_is_either_local_or_constant() {
    static TABLE: [u32; 9] = [3, 1, 4, 1, 5, 9, 2, 6, 5];
    agrees(&words(), |word| {
        let mut own = [0; 8];
        own[word as usize / 16 % 8] = word;
        let chosen = if word & 8 == 0 { &own[..] } else { &TABLE[1..] };
        chosen[word as usize % 8]
    });
}

#[test]
fn literals_beside_captured_numbers() {
    struct Table {
        names: [&'static str; 3],
        numbers: [usize; 4],
    }
    let (numbers, offset) = ([7usize, 1 << 40, 2, usize::MAX], 1usize);
    agrees(&words(), move |word| {
        let (a, b) = (word as usize, word as usize / 16);
        let mut table = Table { names: ["xx", "yyy", "zzzz"], numbers };
        table.names[b % 3] = &"own name"[offset..];
        table.numbers[b % 4] = a;
        let mut rows = [("one", numbers), ("three", [offset; 4])];
        rows[a % 2].1[b % 4] = table.numbers[a % 4];
        let (name, row) = &rows[b % 2];
        (table.names[a % 3].as_bytes()[offset], name.as_bytes()[offset + 1], row[a % 4])
    });
}

#[test]
fn an_enum_of_a_reference_or_a_number() {
    #[derive(Clone, Copy)]
    enum Operand<'a> {
        Number(usize),
        Place(&'a usize),
    }
    let captured = 12345;
    agrees(&words(), move |word| {
        let own = word as usize;
        let mut operands = [Operand::Number(captured), Operand::Place(&own), Operand::Place(&7), Operand::Number(own)];
        operands.swap(own % 4, own / 4 % 4);
        match operands[own / 16 % 4] {
            Operand::Number(number) => number,
            Operand::Place(place) => *place,
        }
    });
}

#[test]
fn a_captured_reference_that_is_not_followed() {
    let text = "on the host";
    agrees(&words(), move |word| {
        let mut pairs = [("ab", text.len()), ("cd", 1), ("ef", 2)];
        pairs.swap(0, word as usize % 3);
        let (name, length) = pairs[word as usize / 4 % 3];
        (name.as_bytes()[1], length)
    });
}

#[test]
fn buffers_in_a_local_array() {
    let (weights, skip) = ([3u32, 5, 7], 2);
    let pick = move |word: u32, (left, right): (&[u32], &[u32])| {
        let mut parts = [(&left[skip..], weights), (right, [word; 3]), (&[], weights), (&[4, 5], weights)];
        parts.swap(0, word as usize % 4);
        let (part, weights) = &parts[word as usize / 4 % 4];
        part.iter().rev().zip(weights).fold(0, |sum, (item, weight)| sum ^ item.wrapping_mul(*weight))
    };
    everywhere(|target| {
        let (words, few) = (words(), [8, 9]);
        let (left, right) = (target.upload(&words)?, target.upload(&few)?);
        let found = left.iter().with((&left, &right)).map(pick).collect()?;
        assert_same(&found.to_vec()?, words.iter().map(|&word| pick(word, (&words, &few))));
        Ok(())
    });
}

#[test]
fn arithmetic_on_addresses() {
    const TEXT: &str = "Größere Texte zählt `core` Wort für Wort, von einer ausgerichteten Adresse an.";
    let step = 4;
    agrees(&words(), move |word| {
        let rest = TEXT.get(word as usize % 30..).unwrap_or("");
        let second = rest.split(' ').nth(1).unwrap_or(rest);
        let own = [word, !word, 5];
        // SAFETY: the address is that of the second or the third item.
        let item = unsafe { *((own.as_ptr() as usize + step + word as usize % 2 * step) as *const u32) };
        (rest.chars().count(), second.as_ptr() as usize - rest.as_ptr() as usize, rest.is_ascii(), item)
    });
}

#[test]
fn sorted_strings() {
    agrees(&words(), |word| {
        let mut names = ["één", "two", "три", "four"];
        names.swap(word as usize % 4, word as usize / 4 % 4);
        names[..3].sort_unstable();
        names[word as usize / 16 % 4].chars().count()
    });
}
