//! What NVIDIA's assembler makes of the closures that it is known to get wrong, on each architecture.
//!
//! `ptxas` and `nvdisasm` must be on the path, which `cargo xtask test ptxas` sees to.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod images;

use images::{IMAGES, image_of};
use impel_kernels::simt::{Kernel, Machine};
use std::sync::LazyLock;
use xshell::{Shell, cmd};

const ARCHITECTURES: [&str; 7] = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"];

/// Stores a function of one item.
#[derive(Clone, Copy)]
struct Apply<T, U, F>(*mut T, *mut U, F);

impl<T: Copy, U: Copy, F: Fn(T) -> U + Copy> Kernel for Apply<T, U, F> {
    const MAX_THREADS: u32 = 32;
    const MIN_BLOCKS: u32 = 1;
    unsafe fn run<M: Machine>(&self, _: M) {
        // SAFETY: this kernel is compiled and never run.
        unsafe { *M::global(self.1) = self.2(*M::global(self.0)) }
    }
}

/// The machine code of all kernels for each architecture. They share a module, since `nvdisasm` takes long to start.
static LISTINGS: LazyLock<[String; ARCHITECTURES.len()]> = LazyLock::new(|| {
    const HEADER_END: &str = ".address_size 64\n";
    let sh = Shell::new().unwrap();
    let folder = sh.create_temp_dir().unwrap();
    sh.change_dir(folder.path());
    let others = IMAGES[1..].iter().map(|image| image.ptx.split_once(HEADER_END).unwrap().1);
    sh.write_file("kernels.ptx", IMAGES[0].ptx.to_owned() + &others.collect::<String>()).unwrap();
    ARCHITECTURES.map(|architecture| {
        cmd!(sh, "ptxas --gpu-name {architecture} kernels.ptx -o kernels.cubin").quiet().run().unwrap();
        cmd!(sh, "nvdisasm --print-code kernels.cubin").read().unwrap()
    })
});

/// Demands that the machine code of a closure `is_right` on each architecture.
#[inline(never)]
#[track_caller]
fn assert_assembled<T: Copy, U: Copy, F: Fn(T) -> U + Copy>(_: F, is_right: fn(&str) -> bool) {
    let image = image_of::<Apply<T, U, F>>();
    let title = format!(" .text.{} ", image.name);
    for (architecture, listing) in ARCHITECTURES.iter().zip(&*LISTINGS) {
        let code = listing.split("\n//-").find(|section| section.contains(&title)).unwrap();
        assert!(code.contains("EXIT") && is_right(code), "on {architecture}:\n{code}\nfrom:\n{}", image.ptx);
    }
}

/// The assembler loses or widens a negation only where it makes it a minus sign before a register.
fn negates(code: &str) -> bool {
    code.split("-R").skip(1).any(|register| !register.starts_with('Z'))
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_three_way_maximum_keeps_each_negation() {
    assert_assembled(
        |[a, b, c]: [i32; 3]| a.wrapping_neg().max(b.wrapping_neg()).max(c.wrapping_neg()),
        |code| !negates(code) && code.matches("LOP3").count() == 3,
    );
    assert_assembled(
        |[a, b, c, d]: [u32; 4]| d.wrapping_sub(a).min(d.wrapping_sub(b)).min(d.wrapping_sub(c)),
        |code| !negates(code) && code.matches("LOP3").count() == 3,
    );
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_narrow_store_converts_no_float() {
    let converts_nothing = |code: &str| code.contains("MUL") && !code.contains("F2I");
    assert_assembled(|[a, b]: [f32; 2]| (a * b).to_le_bytes(), converts_nothing);
    assert_assembled(|[a, b]: [f32; 2]| (a * b).to_bits() as u16, converts_nothing);
    assert_assembled(|[a, b]: [f64; 2]| (a * b).to_bits() as u32, converts_nothing);

    #[derive(Clone, Copy)]
    #[repr(align(8))]
    struct Vector(#[expect(dead_code)] [u32; 2]);
    assert_assembled(|[a, b]: [f64; 2]| Vector([a * b, a * a].map(|x| x.to_bits() as u32)), converts_nothing);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_negation_of_16_bits_wraps() {
    // The permutation extends the sign of the low half.
    let wraps = |code: &str| !negates(code) && !code.contains("IABS") && code.contains("0x9910");
    assert_assembled(|a: i16| i32::from(a.wrapping_neg()), wraps);
    assert_assembled(|a: i16| i32::from(a.wrapping_abs()), wraps);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_magnitude_can_be_negative() {
    let compares = |code: &str| !code.contains("IABS") && code.contains("ISETP");
    assert_assembled(|a: i32| if a.wrapping_abs() < -5 { 7 } else { 9 }, compares);
    assert_assembled(|a: i64| a.wrapping_abs().signum(), compares);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_low_half_of_an_extreme_comes_from_a_plain_comparison() {
    let is_plain = |code: &str| code.contains("DSETP.NAN") && !code.contains(".MIN") && !code.contains(".MAX");
    assert_assembled(|[a, b]: [f64; 2]| a.min(b).to_bits() as u16, is_plain);
    assert_assembled(|[a, b]: [f64; 2]| a.max(b).to_bits() as u32, is_plain);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_flag_becomes_one_without_a_conversion() {
    let holds_one = |code: &str| ["SEL", "0x3f800000", "FSET.BF"].iter().any(|text| code.contains(text));
    assert_assembled(|[a, b]: [f32; 2]| u64::from(f32::from(a < b).to_bits()), holds_one);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_long_shift_converts_no_float() {
    let converts_nothing = |code: &str| code.contains("MUL") && !code.contains("F2I");
    assert_assembled(|(a, b): (u64, f32)| a.unbounded_shl((b * b).to_bits()), converts_nothing);
    assert_assembled(|(a, b): (u64, f32)| a.unbounded_shr((b * b).to_bits()), converts_nothing);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_clamp_is_no_maximum() {
    let chooses = |code: &str| code.contains("FSETP") && !code.contains("FMNMX");
    assert_assembled(|a: i32| (-0.0f32).clamp(a as f32, f32::INFINITY), chooses);
    assert_assembled(|[a, b]: [i32; 2]| (-(a as f32)).clamp(b as f32, f32::INFINITY), chooses);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_union_of_choices_is_tested_as_an_integer() {
    assert_assembled(
        |[a, b, c, d]: [i32; 4]| {
            let (bits, is_odd) = (if a > 5 { 2 } else { 0 } | u32::from(b > 5), (c > 5) ^ (d > 5));
            (bits, if (bits != 0) & is_odd { 77 } else { 99 }, if is_odd { 55 } else { 33 })
        },
        |code| !code.contains("PLOP3"),
    );
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_mask_is_compared_as_an_integer() {
    assert_assembled(
        |[a, b]: [u32; 2]| {
            let mask = if a > 5 { u32::MAX } else { 0 };
            (mask, mask < b)
        },
        |code| !code.lines().any(|line| line.contains("SEL") && line.contains("0xffffffff")),
    );
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_bits_of_a_truth_value_are_read_as_a_float() {
    assert_assembled(|a: u32| f32::from_bits(if a > 5 { u32::MAX } else { 0 }) < 0.0, |code| code.contains("FSETP"));
    // A conversion is lost only in a kernel with more such logic.
    assert_assembled(
        |[a, b, mut c, d]: [u32; 4]| {
            let mut total = 0.0;
            for i in 0..d {
                total += f64::from(f32::from_bits((a > i).into()));
                c = if c == 0 { b } else { c };
                if c != 0 {
                    break;
                }
            }
            (total, c)
        },
        |code| code.contains("F2F"),
    );
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_short_extreme_is_compared_apart() {
    fn named<T: PartialEq + From<u8>>(extreme: T) -> u32 {
        [(5, 77), (100, 55), (3, 33)].into_iter().find(|&(value, _)| extreme == value.into()).map_or(9, |pair| pair.1)
    }
    let is_wide = |code: &str| code.contains("IMNMX") && !code.contains("16x2");
    assert_assembled(|a: i16| (a.max(5), named(a.max(5))), is_wide);
    assert_assembled(|a: u8| (a.min(100), named(a.min(100))), is_wide);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_constant_zero_keeps_its_sign_until_abs() {
    assert_assembled(|a: u32| if a > 5 { -1.0f32 } else { -0.0 }, |code| code.contains("SEL") && !code.contains("I2F"));
    let clears_sign = |code: &str| code.contains("0x7fffffff");
    assert_assembled(|a: f32| a.abs().min(-0.0).abs(), clears_sign);
    assert_assembled(
        |(a, b): (u32, f32)| {
            let chosen = if a > 5 { b.abs() } else { -0.0 };
            (chosen, chosen.abs())
        },
        clears_sign,
    );
}
