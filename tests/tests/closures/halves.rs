//! `f16` and `bf16` of the crate `half`, whose functions the PTX build replaces.

use half::{bf16, f16};
use impel::prelude::*;
use impel_tests::{Rng, Target, assert_same, everywhere};

/// Every pattern of 16 bits where that is quick, and otherwise the edges of both types and some others.
fn patterns(target: &Target) -> Vec<u16> {
    let edges = [0, 1, 0x7F, 0x80, 0x3FF, 0x400, 0x3C00, 0x3F80, 0x7BFF, 0x7C00, 0x7C01, 0x7F7F, 0x7F80, 0x7FFF];
    let step = if target.is_fast() { 1 } else { 211 };
    edges.into_iter().flat_map(|bits| [bits, bits | 0x8000]).chain((0..=u16::MAX).step_by(step)).collect()
}

macro_rules! tests {
    ($module:ident, $type:ident) => {
        mod $module {
            use super::*;

            /// The bits of a NaN may differ.
            fn number(value: $type) -> Option<u16> {
                (!value.is_nan()).then_some(value.to_bits())
            }

            #[test]
            fn operators_give_the_hosts_bits() {
                let f = |(a, b): ($type, $type)| {
                    let results = [a + b, a - b, a * b, a / b, a % b, -a, a * b + a, a.max(b), a.min(b)];
                    (results.map(number), [a == b, a != b, a < b, a <= b, a > b, a >= b], a.partial_cmp(&b))
                };
                everywhere(|target| {
                    let values = Vec::from_iter(patterns(target).into_iter().map($type::from_bits));
                    let (edges, mut rng) = (&values[..28], Rng::new(0));
                    let mut pairs = Vec::from_iter(edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))));
                    pairs.extend(values.iter().map(|&a| (a, values[rng.below(values.len())])));
                    let pairs = target.share(pairs);
                    assert_same(&target.upload(&pairs)?.iter().map(f).collect()?.to_vec()?, pairs.into_iter().map(f));
                    Ok(())
                });
            }

            #[test]
            fn conversions_round_as_on_the_host() {
                // The tie between a value and the next, and its neighbours as `f32` and as `f64`.
                let f = |bits: u16| {
                    let (value, next) = ($type::from_bits(bits), $type::from_bits(bits.wrapping_add(1)));
                    let tie = value.to_f64() / 2.0 + next.to_f64() / 2.0;
                    let single =
                        [(tie as f32).next_down(), tie as f32, (tie as f32).next_up(), f32::from(value) * 1.001];
                    let double = [tie.next_down(), tie, tie.next_up()];
                    let wide =
                        [value.to_f32(), value.to_f32_const()].map(|wide| (!wide.is_nan()).then_some(wide.to_bits()));
                    let narrow = [single.map($type::from_f32), single.map($type::from_f32_const)];
                    (wide, narrow.map(|values| values.map(number)), double.map($type::from_f64).map(number))
                };
                everywhere(|target| {
                    let bits = target.share(patterns(target));
                    assert_same(&target.upload(&bits)?.iter().map(f).collect()?.to_vec()?, bits.into_iter().map(f));
                    Ok(())
                });
            }

            #[test]
            fn they_sort_and_reduce_as_floats() {
                everywhere(|target| {
                    let mut values = Vec::from_iter(patterns(target).into_iter().map($type::from_bits));
                    let mut x = target.upload(&values)?;
                    let first_nan = values.iter().position(|value| value.is_nan());
                    assert_eq!(x.iter().argmax()?.map(|(place, _)| place), first_nan);
                    x.sort()?;
                    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())));
                    let sorted = Vec::from_iter(x.to_vec()?.into_iter().map($type::to_bits));
                    assert_same(&sorted, values.into_iter().map($type::to_bits));
                    assert_eq!(target.upload(&[$type::ONE; 200])?.iter().sum()?, $type::from(200u8));
                    Ok(())
                });
            }
        }
    };
}
tests!(of_f16, f16);
tests!(of_bf16, bf16);
