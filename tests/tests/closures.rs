//! Ordinary Rust inside closures gives on every device what it gives on the host.

use impel::{Error, prelude::*};
use impel_tests::{Kind, Rng, Target, assert_same, everywhere};
use num_complex::Complex;
use num_traits::{Float, PrimInt};
use rand::{Rng as _, SeedableRng, rngs::SmallRng};
use std::{
    fmt::Debug,
    hint::black_box,
    sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst},
};

impel::kernels!();

/// How many random inputs a closure gets.
const SAMPLES: usize = 1000;

/// How far a transcendental function may be from the host's, in units in the last place.
const MAX_ULPS: u128 = 4;

fn run<T: Element, U: Element>(
    target: &Target,
    inputs: &[T],
    f: impl Fn(T) -> U + Copy + Send + Sync + 'static,
) -> impel::Result<Vec<U>> {
    let mut outputs = target.upload(&vec![f(inputs[0]); inputs.len()])?;
    target.upload(inputs)?.iter().map(f).write_to(&mut outputs)?;
    outputs.to_vec()
}

fn agrees<T: Element, U: Element + PartialEq + Debug>(inputs: &[T], f: impl Fn(T) -> U + Copy + Send + Sync + 'static) {
    everywhere(|target| {
        assert_same(&run(target, inputs, f)?, inputs.iter().copied().map(f));
        Ok(())
    });
}

fn words() -> Vec<u32> {
    (0..40).chain(Rng::new(1).words(SAMPLES)).collect()
}

/// Numbers of every length in bits, and those at the edges.
fn wide_numbers() -> Vec<u128> {
    let mut rng = Rng::new(2);
    let random = (0..SAMPLES).map(|i| (u128::from(rng.bits()) << 64 | u128::from(rng.bits())) >> (i % 128));
    // The last two lie just above a tie between two floats.
    let edges = (0..128)
        .flat_map(|i| [1 << i, (1 << i) - 1, u128::MAX << i, 1 << i | 1 << i >> 24 | 1, 1 << i | 1 << i >> 53 | 1]);
    edges.chain(random).collect()
}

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
fn wide_integers() {
    let numbers = wide_numbers();
    let pairs: Vec<_> = numbers.iter().zip(numbers.iter().cycle().skip(777)).map(|(&a, &b)| (a, b)).collect();
    agrees(&pairs, |(a, b)| [a.checked_div(b), a.checked_rem(b), a.checked_mul(b), a.checked_add(b)]);
    agrees(&pairs, |(a, b)| {
        let (a, b) = (a as i128, (b as i128).wrapping_neg());
        [a.checked_div(b), a.checked_rem_euclid(b), a.checked_mul(b), Some(a.saturating_sub(b) >> (b & 127))]
    });
    agrees(&pairs, |(a, b)| {
        let counts = a.leading_zeros() ^ a.trailing_zeros() << 8 ^ a.count_ones() << 16 ^ (a | 1).ilog10() << 24;
        [
            a.isqrt(),
            a.wrapping_pow(b as u32 % 9),
            a.rotate_left(b as u32),
            a.reverse_bits(),
            a.swap_bytes(),
            counts.into(),
        ]
    });
}

#[test]
fn enums_options_and_results() {
    #[derive(Clone, Copy, Debug, PartialEq, Element)]
    enum Shape {
        Point,
        Circle(u8),
        Box { width: u16, height: u64 },
    }
    fn parse(word: u32) -> Result<Shape, u32> {
        match word % 4 {
            0 => Ok(Shape::Point),
            1 => Ok(Shape::Circle(u8::try_from(word).map_err(|_| word)?)),
            2 => Ok(Shape::Box { width: word as u16, height: u64::from(word) << 9 }),
            _ => Err(word / 3),
        }
    }
    agrees(&words(), |word| (parse(word).ok(), parse(word).err()));
    let shapes: Vec<_> = words().into_iter().map(|word| parse(word).ok()).collect();
    agrees(&shapes, |shape| match shape? {
        Shape::Point => None,
        Shape::Circle(radius) => Some(3 * u64::from(radius).pow(2)),
        Shape::Box { width, height } => height.checked_mul(width.into()),
    });
}

#[test]
fn constant_and_captured_tables() {
    const PRIMES: [u16; 7] = [2, 3, 5, 7, 11, 13, 17];
    static NAMES: [(&str, Option<&[u8]>); 3] = [("one", None), ("", Some(&[])), ("three", Some(&[7, 8]))];
    let captured: [u64; 100] = std::array::from_fn(|i| (i as u64).pow(5));
    agrees(&words(), move |word| {
        let (name, bytes) = NAMES[word as usize % 3];
        let letters = name.bytes().chain(bytes.into_iter().flatten().copied()).map(u32::from).sum::<u32>();
        (PRIMES[word as usize % 7], letters, name < "six", captured[word as usize % 100])
    });
}

#[test]
fn local_arrays_and_iterator_chains() {
    agrees(&words(), |word| {
        let mut digits: [u32; 9] = std::array::from_fn(|i| word / 10u32.pow(i as u32) % 10);
        digits.rotate_left(word as usize % 9);
        let rises = digits.windows(2).zip(1..).filter(|(pair, _)| pair[0] < pair[1]).map(|(_, i)| i).sum::<u32>();
        let pieces: [&[u32]; 3] = [&digits[..4], &[1, 2, 3], &[]];
        let largest = pieces[word as usize % 3].iter().copied().max();
        digits.sort_unstable();
        (digits, rises, largest, digits.binary_search(&5).is_ok())
    });
}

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
fn array_comparison() {
    let changed = |word: u32| std::array::from_fn(|i| if i == word as usize % 64 { word as u8 } else { 130 });
    let pairs: Vec<([u8; 40], [u8; 40])> =
        words().into_iter().map(|word| (changed(word), changed(word / 64))).collect();
    agrees(&pairs, |(a, b)| (a == b, a.cmp(&b) as i8, a[..usize::from(b[0] % 40)] == b[..usize::from(b[0] % 40)]));
}

#[test]
fn loops_helpers_and_core() {
    fn gcd<T: PrimInt>(a: T, b: T) -> T {
        if b.is_zero() { a } else { gcd(b, a % b) }
    }
    #[inline(never)]
    fn collatz_steps(mut n: u64) -> u32 {
        let mut steps = 0;
        while n > 1 {
            n = if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 };
            steps += 1;
        }
        steps
    }
    agrees(&words(), |word| {
        let halve: &dyn Fn(u32) -> u32 = &|x| x / 2;
        let bytes = (word & 0x3F3F_3FBF).to_le_bytes();
        let number = str::from_utf8(&bytes).ok().and_then(|text| text[..1].parse::<u32>().ok());
        let is_letter = char::from_u32(word % 0x3000).is_some_and(char::is_alphabetic);
        (gcd(word, 360_360), collatz_steps(halve(black_box(word)).into()), number, is_letter)
    });
}

#[test]
fn numeric_crates() {
    fn length<T: Float>(x: T, y: T) -> T {
        (x * x + y * y).sqrt()
    }
    let points: Vec<_> = words().into_iter().map(|word| word.to_le_bytes().map(|byte| f32::from(byte) + 0.5)).collect();
    agrees(&points, |[a, b, c, d]| {
        let quotient = Complex::new(a, b).powu(3) / Complex::new(c, d).conj();
        let turned =
            glam::Mat3::from_diagonal(glam::vec3(a, b, c)) * glam::vec3(b, c, d).cross(glam::Vec3::X).normalize();
        (length(a, b), [quotient.re, quotient.im], turned.to_array(), glam::dvec2(a.into(), d.into()).length())
    });
}

#[test]
fn a_seeded_generator() {
    agrees(&words(), |word| {
        let mut rng = SmallRng::seed_from_u64(word.into());
        (rng.random::<f64>(), rng.random_range(10..1000u32), rng.random_bool(0.3))
    });
}

#[test]
fn atomics_with_every_ordering() {
    everywhere(|target| {
        let n = if target.is_slow() { 500 } else { 5000 };
        let (mut words, mut longs) = (target.zeros::<u32>(6)?, target.zeros::<i64>(2)?);
        target.range(0..n).with((words.as_atomic(), longs.as_atomic())).for_each(|i: u32, (words, longs)| {
            words[0].fetch_add(1, Relaxed);
            words[1].fetch_max(i, Acquire);
            words[2].fetch_xor(i + 1, Release);
            let mut seen = words[3].load(Acquire);
            while let Err(newer) = words[3].compare_exchange_weak(seen, seen + 2, AcqRel, Acquire) {
                seen = newer;
            }
            words[4].store(7, SeqCst);
            words[5].fetch_add(u32::from(longs[0].swap(1, SeqCst) == 0), SeqCst);
            longs[1].fetch_sub(1 << 33, AcqRel);
        })?;
        assert_eq!(words.to_vec()?, [n, n - 1, (1..=n).fold(0, |a, b| a ^ b), 2 * n, 7, 1]);
        assert_eq!(longs.to_vec()?, [1, -i64::from(n) << 33]);
        Ok(())
    });
}

/// Asserts that a closure panics on one of the inputs if the host does, and on a GPU at this line.
fn panics_as_on_the_host(line: u32, f: impl Fn(u32) -> u32 + Copy + Send + Sync + std::panic::UnwindSafe + 'static) {
    let inputs = [1, 200, 2];
    let expected = std::panic::catch_unwind(move || inputs.map(f));
    everywhere(|target| {
        match (run(target, &inputs, f), &expected) {
            (Ok(found), Ok(expected)) => assert_eq!(found, expected),
            (Err(Error::Panic { message, .. }), Err(_)) => {
                assert!(target.kind != Kind::Gpu || message.starts_with(&format!("{}:{line}:", file!())), "{message}");
            }
            (found, expected) => panic!("{found:?}, where the host gives {expected:?}"),
        }
        Ok(())
    });
}

#[test]
fn checks_follow_the_profile() {
    panics_as_on_the_host(line!(), |x| u32::from(x as u8 + 100));
    panics_as_on_the_host(line!(), |x| 1 << x);
    panics_as_on_the_host(line!() + 1, |x| {
        debug_assert!(x < 100);
        x
    });
}

#[test]
fn every_kind_of_panic_has_its_line() {
    panics_as_on_the_host(line!(), |x| [5, 6, 7][x as usize]);
    panics_as_on_the_host(line!(), |x| 1000 / (200 - x));
    panics_as_on_the_host(line!(), |x| i8::try_from(x).expect("it is small") as u32);
    panics_as_on_the_host(line!() + 2, |x| {
        assert_ne!(x, 100, "{x} is {:?}", Some(x));
        assert_ne!(x, 200, "{x} is {:?}", Some(x));
        x
    });
}
