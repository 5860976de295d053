//! What the build finds out about a closure.

use super::*;

/// Spreads its items if its closure is costly, as a pass does.
#[derive(Clone, Copy)]
struct Weighed<F>(*mut u32, usize, F);

impl<F: Fn(usize, &[u32]) -> u32 + Copy> Probe for Weighed<F> {
    const COSTLY: u32 = 100;
    unsafe extern "C-unwind" fn run<M: Machine>(data: *mut u8) {
        // SAFETY: it never runs.
        unsafe {
            let (f, index, words) = data.cast::<(F, usize, &[u32])>().read();
            data.cast::<u32>().write(f(index, words));
        }
    }
}

impl<F: Fn(usize, &[u32]) -> u32 + Copy> Kernel for Weighed<F> {
    const MAX_THREADS: u32 = 256;
    const MIN_BLOCKS: u32 = 1;
    unsafe fn run<M: Machine>(&self, m: M) {
        if M::is_costly::<Self>() {
            M::spread();
        }
        // SAFETY: this kernel is compiled and never run.
        unsafe {
            let (data, index) = (M::global(self.0), M::global(self.0).cast::<usize>().add(m.thread()).read());
            let result = m.guard(|| self.2(index, std::slice::from_raw_parts(data, self.1)));
            *data.add(m.thread()) = result.unwrap_or_else(|site| site.get());
        }
    }
}

fn weighed(f: impl Fn(usize, &[u32]) -> u32 + Copy) -> &'static Image {
    image(Weighed(std::ptr::null_mut(), 0, f))
}

#[test]
fn loops_and_long_code_are_costly() {
    weighed(|i, words| words[i] ^ words[i / 2]).has("// spreads", 0);
    weighed(|i, _| (0..3).fold(i as u32, |x, _| x.wrapping_mul(x) ^ 5)).has("// spreads", 0);
    weighed(|i, _| (0..60).fold(i as u32, |x, _| x.wrapping_mul(x) ^ 5)).has("// spreads", 1).has("minnctapersm", 0);
    assert!(weighed(|i, _| (0..i).fold(7u32, |x, _| x.wrapping_mul(x) ^ 5)).ptx.starts_with("// spreads\n"));
}

/// Stores 4711 if an operator is the sum of integers, 4712 if it is that of floats, and otherwise 4710.
#[derive(Clone, Copy)]
struct Summed<T, F>(*mut T, F);

impl<T: Copy, F: Fn(T, T) -> T + Copy> Probe for Summed<T, F> {
    unsafe extern "C-unwind" fn run<M: Machine>(data: *mut u8) {
        let values = data.cast::<T>();
        // SAFETY: it never runs.
        unsafe { values.add(2).write(values.add(3).cast::<F>().read()(values.read(), values.add(1).read())) }
    }
}

impl<T: Copy, F: Fn(T, T) -> T + Copy> Kernel for Summed<T, F> {
    const MAX_THREADS: u32 = 256;
    const MIN_BLOCKS: u32 = 1;
    unsafe fn run<M: Machine>(&self, _: M) {
        // SAFETY: this kernel is compiled and never run.
        unsafe { *M::global(self.0).cast() = 4710 + M::sum::<Self>() as u32 }
    }
}

#[test]
fn only_a_plain_sum_is_taken_for_one() {
    fn is<T: Copy>(sum: Sum, op: impl Fn(T, T) -> T + Copy) {
        image(Summed(std::ptr::null_mut(), op)).has(&(4710 + sum as u32).to_string(), 1);
    }
    is(Sum::Integers, u32::wrapping_add);
    is(Sum::Integers, |a: [i64; 1], b| [b[0].wrapping_add(a[0])]);
    is(Sum::Floats, |a: f32, b| a + b);
    is(Sum::Floats, |a: f64, b| b + a);
    is(Sum::None, |a: u32, b| a.checked_add(b).unwrap());
    is(Sum::None, u32::saturating_add);
    is(Sum::None, |a: f32, b| a - b);
    is(Sum::None, |a: f32, _| a + a);
    is(Sum::None, |a: [f32; 2], b| [a[0] + b[0], a[1] + b[1]]);
    is(Sum::None, |a: [u32; 2], b| [a[0].wrapping_add(b[0]), a[1]]);
    let step = black_box(1.0);
    is(Sum::None, move |a: f32, b| a + b + step);
}

#[test]
fn neighbouring_loads_share_one_bounds_check() {
    let image = weighed(|i, words| (0..12).fold(0, |x: u32, k| x.rotate_left(3) ^ words[i.wrapping_add(k)]));
    image.has("ld.global", 1 + 12).has("setp", 1);
}
