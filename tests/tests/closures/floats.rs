//! The arithmetic of `f32` and `f64`.

use crate::{SAMPLES, agrees, run, wide_numbers};
use impel_tests::{Rng, everywhere};

/// How far a transcendental function may be from the host's, in units in the last place.
const MAX_ULPS: u128 = 4;

macro_rules! float_tests {
    ($float:ident, $bits:ident) => {
        mod $float {
            use super::*;

            /// Every pair of special values, then random pairs near 1, further out, and of any bits.
            fn pairs() -> Vec<($float, $float)> {
                let (large, small) = ($float::MAX, $float::MIN_POSITIVE);
                let below_half = (0.5 as $float).next_down();
                let positive =
                    [0.0, small / 8.0, small, below_half, 0.5, 1.0, 2.5, 3.0, 8388607.5, 1e10, large, $float::INFINITY];
                let special: Vec<_> = positive.into_iter().flat_map(|x| [x, -x]).chain([$float::NAN]).collect();
                let mut pairs: Vec<_> = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))).collect();
                let mut rng = Rng::new(3);
                let mut random = |i| match i % 3 {
                    0 => $float::from_bits(rng.bits() as $bits),
                    kind => (rng.bits() as i64 as $float / i64::MAX as $float) * [1.0, 40.0][kind - 1],
                };
                pairs.extend((0..SAMPLES).map(|i| (random(i), random(i))));
                pairs
            }

            /// The floats between two, with -0 below +0. All NaNs are one, far from every number.
            fn distance(a: $float, b: $float) -> u128 {
                let rank = |x: $float| match x.abs().to_bits() as i128 {
                    _ if x.is_nan() => 1 << 100,
                    size if x.is_sign_negative() => -size - 1,
                    size => size,
                };
                rank(a).abs_diff(rank(b))
            }

            fn within<const N: usize>(
                ulps: u128,
                names: [&str; N],
                f: impl Fn(($float, $float)) -> [$float; N] + Copy + Send + Sync + 'static,
            ) {
                everywhere(|target| {
                    let (pairs, mut failures) = (pairs(), Vec::new());
                    let results = run(target, &pairs, f)?;
                    for (index, name) in names.into_iter().enumerate() {
                        let cases =
                            pairs.iter().zip(&results).map(|(&pair, found)| (pair, found[index], f(pair)[index]));
                        let (pair, found, expected) = cases.max_by_key(|&(_, a, b)| distance(a, b)).unwrap();
                        println!("{name}: {} ulps", distance(found, expected));
                        if distance(found, expected) > ulps {
                            failures.push(format!("{name} of {pair:?} is {found:?}, not {expected:?}"));
                        }
                    }
                    assert!(failures.is_empty(), "{failures:#?}");
                    Ok(())
                });
            }

            #[test]
            fn exact_operations_give_the_same_bits() {
                cases!(within, 0, |x, y| [
                    x + y,
                    x - y,
                    x * y,
                    x / y,
                    x % y,
                    -x,
                    x * y + x,
                    x.mul_add(y, x),
                    x.sqrt(),
                    x.recip(),
                    x.abs(),
                    x.signum(),
                    x.copysign(if y.is_nan() { 1.0 } else { y }),
                    x.floor(),
                    x.ceil(),
                    x.trunc(),
                    x.round(),
                    x.round_ties_even(),
                    x.fract(),
                    x.div_euclid(y),
                    x.rem_euclid(y),
                    x.min(y) + 0.0,
                    x.max(y) + 0.0,
                    x.clamp(-2.0, 3.0),
                    x.midpoint(y),
                    x.next_up(),
                    x.next_down(),
                    x.to_degrees(),
                    x.to_radians(),
                    x.powi(3),
                    x.powi(-2),
                    x.powi(y as i32)
                ]);
            }

            #[test]
            fn casts_give_the_same_bits() {
                cases!(within, 0, |x, y| [x as f32 as $float, (f64::from(x) * f64::from(y)) as $float]);
                agrees(&pairs(), |(x, _)| {
                    ((x as u8, x as i16, x as u32, x as i32), (x as u64, x as i64, x as u128, x as i128))
                });
                agrees(&pairs(), |(x, y)| {
                    (x.classify() as u8, x.total_cmp(&y) as i8, x.partial_cmp(&y).map(|order| order as i8))
                });
                agrees(&wide_numbers(), |n| {
                    [n as $float, n as i128 as $float, n as u64 as $float, n as i64 as $float].map($float::to_bits)
                });
            }

            #[test]
            fn transcendental_functions_are_close() {
                cases!(within, MAX_ULPS, |x, y| [
                    x.sin(),
                    x.cos(),
                    x.tan(),
                    x.sin_cos().0,
                    x.sin_cos().1,
                    x.asin(),
                    x.acos(),
                    x.atan(),
                    x.atan2(y),
                    x.sinh(),
                    x.cosh(),
                    x.tanh(),
                    x.asinh(),
                    x.acosh(),
                    x.atanh(),
                    x.exp(),
                    x.exp2(),
                    x.exp_m1(),
                    x.ln(),
                    x.log(y),
                    x.log2(),
                    x.log10(),
                    x.ln_1p(),
                    x.cbrt(),
                    x.hypot(y),
                    x.powf(y),
                    $float::powf(10.0, x)
                ]);
            }
        }
    };
}

/// Gives `$check` each expression with its text.
macro_rules! cases {
    ($check:ident, $ulps:expr, |$x:ident, $y:ident| [$($case:expr),*]) => {
        $check($ulps, [$(stringify!($case)),*], |($x, $y)| [$($case),*])
    };
}

float_tests!(f32, u32);
float_tests!(f64, u64);

#[test]
fn a_clamped_zero_keeps_its_sign() {
    agrees(&[-1i32, 0, 1], |a| [(-0.0f32).clamp(a as f32, 2.0), (-(a as f32)).clamp(0.0, 2.0)].map(f32::to_bits));
    agrees(&[-1i32, 0, 1], |a| [(-0.0f64).clamp(a.into(), 2.0), 0.0f64.clamp(-2.0, -f64::from(a))].map(f64::to_bits));
}

#[test]
fn a_shift_takes_a_floats_bits() {
    agrees(&[(7u64, -32768i16), (7, 0), (7, 3)], |(a, b)| {
        let amount = f32::from(b).to_bits();
        (a.unbounded_shl(amount), a.unbounded_shr(amount))
    });
}

#[test]
fn a_constant_zero_keeps_its_sign_until_abs() {
    agrees(&[(0u32, 2.5f32), (9, 2.5), (0, -0.0), (9, -7.0)], |(a, b)| {
        let (constant, chosen) = (if a > 5 { -1.0f32 } else { -0.0 }, if a < 3 { b.abs() } else { -0.0 });
        ([constant, chosen, chosen.abs(), b.abs().min(-0.0).abs()].map(f32::to_bits), constant as u32)
    });
}
