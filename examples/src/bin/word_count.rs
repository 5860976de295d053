//! The commonest words of a text file.
//!
//! A word is a run of ASCII letters and of characters beyond ASCII. Only the former are put in lower case, and runs of more
//! than 32 bytes are left out.

use anyhow::{Context, Result};
use impel::prelude::*;
use impel_examples::{Example, hash};
use std::{array, cmp::Reverse, collections::HashMap, fs, path::PathBuf};

impel::kernels!();

const LONGEST: usize = 32;
const SHOWN: usize = 10;

/// Filled up with zeros.
type Word = [u8; LONGEST];

#[derive(clap::Args)]
struct Input {
    /// The text [default: made-up words]
    file: Option<PathBuf>,
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}

fn word(letters: &[u8]) -> Word {
    array::from_fn(|i| letters.get(i).map_or(0, u8::to_ascii_lowercase))
}

fn commonest(text: &DeviceVec<u8>) -> impel::Result<Vec<(Word, usize)>> {
    let starts = text.device().range(0..text.len()).with(text);
    let starts = starts.filter(|&i, text| is_letter(&text[i]) && (i == 0 || !is_letter(&text[i - 1])));
    let words = starts.with(text).filter_map(|start, text| {
        let len = text[start..].iter().take(LONGEST + 1).take_while(|byte| is_letter(byte)).count();
        (len <= LONGEST).then(|| (word(&text[start..start + len]), 1))
    });
    words.group_reduce(|a, b| a + b)?.iter().top_k_by_key(SHOWN, |&(_, count)| count)?.to_vec()
}

/// Words of up to six syllables, of which the short ones are common.
fn made_up(words: u64) -> Vec<u8> {
    const SYLLABLES: [&str; 8] = ["ka", "Lo", "mi", "ne", "sü", "ta", "vo", "ré"];
    let syllables = |bits: u64| (0..=bits % 6).map(move |i| SYLLABLES[(bits >> (8 + 3 * i)) as usize % 8]);
    (0..words)
        .flat_map(|i| syllables(hash(i)).chain([if i % 9 == 8 { ".\n" } else { " " }]))
        .flat_map(str::bytes)
        .collect()
}

fn main() -> Result<()> {
    let (example, Input { file }) = Example::start_with()?;
    let text = match file {
        Some(file) => fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?,
        None => made_up(example.size(5000, 1 << 20, 1 << 24)),
    };
    let uploaded = example.device.upload(&text)?;
    let (top, time) = example.time(|| commonest(&uploaded))?;

    let mut counts = HashMap::<Word, usize>::new();
    for letters in text.split(|byte| !is_letter(byte)).filter(|letters| (1..=LONGEST).contains(&letters.len())) {
        *counts.entry(word(letters)).or_default() += 1;
    }
    let mut highest = Vec::from_iter(counts.values().copied());
    highest.sort_by_key(|&count| Reverse(count));
    assert!(top.iter().map(|&(_, count)| count).eq(highest.into_iter().take(SHOWN)));
    for (word, count) in &top {
        assert_eq!(counts[word], *count);
        println!("{count:>9} {}", String::from_utf8_lossy(word).trim_end_matches('\0').escape_debug());
    }
    example.report(format!("{} different words in {} bytes", counts.len(), text.len()), time);
    Ok(())
}
