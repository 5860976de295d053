//! Draw the next token of each sequence from a language model's logits, with a temperature, top-k and top-p.
//!
//! Only the top-k reads the whole matrix. The rest works on its short rows.

use impel::{Result, prelude::*};
use impel_examples::{Example, checksum, unit};

impel::kernels!();

const TEMPERATURE: f32 = 0.8;
const TOP_K: usize = 50;
const TOP_P: f64 = 0.9;
/// A probability of 1. They are integers, since running totals of floats can fall.
const CERTAIN: f32 = (1 << 30) as f32;

/// A token for each row of `logits`. Its item of `draws`, which is in `0.0..1.0`, chooses among the likeliest.
fn sample(logits: &DeviceVec<f32>, vocabulary: usize, draws: &DeviceVec<f64>) -> Result<DeviceVec<usize>> {
    let top = logits.iter().chunks(vocabulary).enumerate().top_k_by_key(TOP_K, |item| item.1)?;
    let chances = top
        .iter()
        .map(|(_, logit)| logit / TEMPERATURE)
        .chunks(TOP_K)
        .zip_total(|v| v, f32::max)
        .map(|(v, max)| (v - max).exp())
        .zip_total(|e| e, |a, b| a + b)
        .map(|(e, sum)| (e / sum * CERTAIN) as u32)
        .flatten()
        .collect()?;
    let starts = chances.iter().chunks(TOP_K).exclusive_scan(0, |a, b| a + b).collect()?;

    // A token stays if those before it fall short of top-p. The last that starts at or before the draw is chosen.
    let cut = (TOP_P * f64::from(CERTAIN)) as u32;
    (&starts, &chances)
        .into_device_iter()
        .zip(draws.iter().repeat_each(TOP_K))
        .chunks(TOP_K)
        .zip_total(move |((start, chance), _)| if start < cut { chance } else { 0 }, |a, b| a + b)
        .map(|(((start, _), draw), kept)| usize::from(f64::from(start) <= draw * f64::from(kept)))
        .reduce(|a, b| a + b)
        .enumerate()
        .with(&top)
        .map(|(row, passed), top| top[row * TOP_K + passed - 1].0)
        .collect()
}

/// The likeliest tokens of a row, from the likeliest down.
fn likeliest(row: &[f32]) -> Vec<usize> {
    let order = |a: &usize, b: &usize| row[*b].total_cmp(&row[*a]).then(a.cmp(b));
    let mut tokens: Vec<usize> = (0..row.len()).collect();
    tokens.select_nth_unstable_by(TOP_K, order);
    tokens.truncate(TOP_K);
    tokens.sort_by(order);
    tokens
}

/// Which of them a plain loop chooses.
fn rank(row: &[f32], tokens: &[usize], top_p: f64, draw: f64) -> usize {
    let weights = tokens.iter().map(|&token| f64::from(row[token] / TEMPERATURE).exp());
    let (total, mut ends) = (weights.clone().sum::<f64>(), Vec::new());
    for weight in weights {
        let start = ends.last().copied().unwrap_or(0.0);
        if start < top_p {
            ends.push(start + weight / total);
        }
    }
    ends.partition_point(|&end| end <= draw * ends[ends.len() - 1])
}

fn main() -> Result<()> {
    let example = Example::start()?;
    let device = &example.device;
    let (sequences, vocabulary) = example.size((16, 1000), (64, 1 << 15), (256, 1 << 17));
    let logits = device.range(0..sequences * vocabulary as u64).map(|i| -(1.0 - unit(i)).ln() as f32).collect()?;
    let draws = device.range(0..sequences).map(|row| unit(!row)).collect()?;
    let (tokens, time) = example.time(|| sample(&logits, vocabulary, &draws))?;

    let (logits, tokens) = (logits.to_vec()?, tokens.to_vec()?);
    assert_eq!(tokens.len() as u64, sequences);
    for ((row, draw), token) in logits.chunks(vocabulary).zip(draws.to_vec()?).zip(&tokens) {
        // Rounding may decide where a draw or top-p lies at the border of two tokens.
        let top = likeliest(row);
        let [first, last] = [-1e-5, 1e-5].map(|error| rank(row, &top, TOP_P + error, draw + error).min(TOP_K - 1));
        assert!(top[first..=last].contains(token), "{token} is none of {:?}", &top[first..=last]);
    }
    let sum = checksum(tokens.iter().map(|&token| token as u64));
    example.report(format!("{sequences} tokens of {vocabulary}, checksum {sum}"), time);
    Ok(())
}
