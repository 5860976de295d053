//! Ordinary Rust inside closures gives on every device what it gives on the host.

mod atomics;
mod fast;
mod floats;
mod halves;
mod logic;
mod references;
mod stencils;

use impel::{Error, prelude::*};
use impel_tests::{Kind, Rng, Target, assert_same, everywhere};
use num_complex::Complex;
use num_traits::{Float, PrimInt};
use rand::{Rng as _, SeedableRng, rngs::SmallRng};
use std::{fmt::Debug, hint::black_box};

impel::kernels!();

/// How many random inputs a closure gets.
const SAMPLES: usize = 1000;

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
