//! Each function of `impel::fast` keeps its bound: for every `f32` on a GPU, and for a sample elsewhere.

use impel::{DeviceClosure, Result, fast, prelude::*};
use impel_tests::{Kind, Target, everywhere};
use std::f64::consts::PI;

const fn two_to(power: i32) -> f64 {
    f64::from_bits(((1023 + power) as u64) << 52)
}

/// `allowed` takes the argument and the exact result.
#[track_caller]
fn assert_within(
    device: &Target,
    approximate: impl Fn(f32) -> f32 + DeviceClosure,
    exact: impl Fn(f64) -> f64 + DeviceClosure,
    allowed: impl Fn(f64, f64) -> f64 + DeviceClosure,
) -> Result<()> {
    let stride = match device.kind {
        _ if device.is_slow() => 1 << 21,
        Kind::Gpu => 1,
        _ => 1 << 14,
    };
    let error = move |bits: u64| {
        let x = f32::from_bits(bits as u32);
        let (found, exact) = (approximate(x), exact(x.into()));
        let is_same = found == exact as f32 || found.is_nan() && exact.is_nan();
        let share = (f64::from(found) - exact).abs() / allowed(x.into(), exact);
        (if is_same { 0.0 } else { share.min(f64::MAX) }, x)
    };
    let errors = device.range(0..1u64 << 32).step_by(stride).map(error);
    let (share, x) = errors.reduce(|a, b| if b.0 > a.0 { b } else { a })?.unwrap();
    println!("{}: {share:.3} of the bound, at {x:e}", std::panic::Location::caller());
    assert!(share <= 1.0);
    Ok(())
}

#[test]
fn roots_and_reciprocals() {
    everywhere(|device| {
        assert_within(device, fast::rsqrt, |x| x.sqrt().recip(), |_, y| y * two_to(-22))?;
        let last_place = |y: f64| f64::from_bits(y.to_bits() & f64::INFINITY.to_bits()) * two_to(-23);
        assert_within(device, fast::recip, f64::recip, move |_, y| last_place(y).max(two_to(-149)))
    });
}

#[test]
fn powers_and_logarithms() {
    everywhere(|device| {
        assert_within(device, fast::exp2, f64::exp2, |_, y| (y * two_to(-22)).max(two_to(-147)))?;
        assert_within(device, fast::log2, f64::log2, |_, y| y.abs().max(1.0) * two_to(-22))
    });
}

#[test]
fn sines_and_cosines() {
    let allowed = |x: f64, _| match x.abs() / PI {
        ..=2.0 => two_to(-20),
        ..=100.0 => two_to(-14),
        _ => f64::INFINITY,
    };
    everywhere(|device| {
        assert_within(device, fast::sin, f64::sin, allowed)?;
        assert_within(device, fast::cos, f64::cos, allowed)
    });
}
