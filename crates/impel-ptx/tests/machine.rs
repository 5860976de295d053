//! What each method of `Machine` becomes in PTX.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use impel_kernels::{
    simt::{Kernel, Machine, Probe, Sum, Word, entry, float_sums, kernel_id},
    unroll,
};
use std::{
    hint::black_box,
    sync::atomic::{AtomicU32, AtomicU64, Ordering},
};

struct Image {
    id: u64,
    name: &'static str,
    ptx: &'static str,
    can_fail: bool,
    panic_sites: &'static [&'static str],
    #[allow(dead_code)]
    machine_code: &'static [(u32, &'static [u8])],
}

const IMAGES: &[Image] = impel_macros::images!();

#[inline(never)]
fn image<K: Kernel>(_: K) -> &'static Image {
    black_box(entry::<K> as unsafe extern "C-unwind" fn(_));
    IMAGES.iter().find(|image| image.id == kernel_id::<K>()).expect("every instance of `entry` has an image")
}

impl Image {
    #[track_caller]
    fn has(&self, text: &str, count: usize) -> &Self {
        assert_eq!(self.ptx.matches(text).count(), count, "`{text}` in:\n{}", self.ptx);
        self
    }

    /// Asserts that nothing is called, kept in local memory or reached through a generic address.
    #[track_caller]
    fn is_lean(&self) -> &Self {
        for text in [".local", "call", ".func", "ld.b", "ld.u", "ld.v", "st.b", "st.u", "\tst.v", ".b8 constant"] {
            self.has(text, 0);
        }
        self
    }
}

/// The image of a kernel with this body. `$data` is device memory and `$n` is not known at build time.
macro_rules! kernel {
    (|$m:ident: $M:ident, $data:ident, $n:pat_param| $body:block) => {{
        #[derive(Clone, Copy)]
        struct Test(*mut u32, usize);
        impl Kernel for Test {
            const MAX_THREADS: u32 = 128;
            const MIN_BLOCKS: u32 = 3;
            unsafe fn run<$M: Machine>(&self, $m: $M) {
                let ($data, $n) = ($M::global(self.0), self.1);
                // SAFETY: these kernels are compiled and never run.
                unsafe { $body }
            }
        }
        image(Test(std::ptr::null_mut(), 0))
    }};
}

/// Maps each thread's word, as a pipeline does.
#[derive(Clone, Copy)]
struct Map<F>(*mut u32, F);

impl<F: Fn(u32) -> u32 + Copy> Kernel for Map<F> {
    const MAX_THREADS: u32 = 256;
    const MIN_BLOCKS: u32 = 1;
    unsafe fn run<M: Machine>(&self, m: M) {
        // SAFETY: this kernel is compiled and never run.
        let word = unsafe { &mut *M::global(self.0).add(m.thread()) };
        let result = m.guard(|| self.1(*word));
        if m.any_failed(result.is_err()) {
            M::may_fail();
            m.sleep(1);
        }
        *word = result.unwrap_or_else(|site| site.get());
    }
}

fn map(f: impl Fn(u32) -> u32 + Copy) -> &'static Image {
    image(Map(std::ptr::null_mut(), f))
}

#[test]
fn the_entry_has_a_name_limits_and_one_parameter() {
    let table = [1u32, 5, 9, 11, 3, 4, 0, 8];
    let image = map(move |x| table[x as usize % 8]);
    assert_eq!(image.name, format!("Map_in_the_entry_has_a_name_limits_and_one_parameter_{:08x}", image.id as u32));
    image.has(&format!(".entry {}(", image.name), 1).has(".param .align 8 .b8", 1).has("param_0[40]", 1).is_lean();
    image.has(".maxntid 256", 1).has(".minnctapersm 1", 1).has(".target sm_75", 1).has(".version 7.7", 1);
}

#[test]
fn a_guard_that_cannot_panic_leaves_nothing() {
    let image = map(|x| [3, 4, 5].iter().fold(x, |x, y| x.wrapping_mul(*y) / 7));
    assert!(!image.can_fail && image.panic_sites.is_empty());
    image.is_lean().has("vote", 0).has("bra", 0).has("trap", 0);
}

#[test]
fn a_panic_returns_its_site() {
    let line = line!() + 1;
    let image = map(|x| if x == 77 { panic!("{x} is {:?}", Some(x)) } else { 0 });
    assert!(image.can_fail);
    let site = 1 + image.panic_sites.iter().position(|site| *site == format!("{}:{line}:38", file!())).unwrap();
    image.is_lean().has("vote.sync.any", 1).has("trap", 0).has("st.global", 1);
    assert!(image.ptx.contains(&format!(" {site},")) || image.ptx.contains(&format!(" {site};")), "{}", image.ptx);
}

#[test]
fn a_site_has_its_message_where_that_is_a_literal() {
    #[track_caller]
    fn checked(x: u32, why: &str) -> u32 {
        x.checked_sub(90).expect(why)
    }
    let image = map(|x| {
        let table = [x, 2, 3];
        match x % 16 {
            0 => panic!("a \"{{literal}}\" with 100%s\n and é"),
            1 => assert!(x < 50, "too large"),
            2 => assert!(x < 50),
            3 => assert_eq!(x, 3),
            4 => assert_ne!(x, 4, "four"),
            5 => _ = x.checked_sub(70).unwrap(),
            6 => _ = u8::try_from(x).expect("a byte"),
            7 => _ = checked(x, "passed on"),
            8 => _ = table[x as usize / 16],
            9 => _ = table[..x as usize / 16].len(),
            10 => _ = (x as i32) / (x as i32 >> 8),
            11 => panic!("{x} is formatted"),
            12 => _ = checked(x, if x > 12 { "this" } else { "that" }),
            _ => unreachable!(),
        }
        x
    });
    let first = line!() - 17;
    let expected = [
        Some("a \"{literal}\" with 100%s\n and é"),
        Some("too large"),
        Some("assertion failed: x < 50"),
        Some("assertion `left == right` failed"),
        Some("assertion `left != right` failed: four"),
        Some("called `Option::unwrap()` on a `None` value"),
        Some("a byte"),
        Some("passed on"),
        Some("index out of bounds"),
        Some("range does not fit the slice"),
        Some("attempt to divide by zero, or attempt to divide with overflow"),
        None,
        None,
        Some("internal error: entered unreachable code"),
    ];
    for (line, expected) in (first..).zip(expected) {
        let sites = image.panic_sites.iter().filter_map(|site| site.strip_prefix(&format!("{}:{line}:", file!())));
        let messages: Vec<_> = sites.map(|rest| rest.split_once(": ").map(|(_column, message)| message)).collect();
        assert!(messages.contains(&expected), "line {line} has {messages:?}");
    }
}

#[test]
fn a_position_stays_in_registers() {
    let image = kernel!(|m: M, data, n| {
        let outcome = m.guard(|| {
            let visit = M::visit(n + 12345);
            *data = 100 / *data;
            M::leave(visit);
        });
        if outcome.is_err() {
            data.cast::<usize>().write(M::take_position());
        }
    });
    image.is_lean().has(" 12345;", 1).has("st.global", 2);
}

#[test]
fn a_kernel_that_prints_is_waited_for_and_one_that_does_not_has_no_trace_of_it() {
    let printing = kernel!(|m: M, data, n| {
        M::lend_status(data.cast(), data.add(100).cast());
        _ = m.guard(|| impel_kernels::log::record(7, (n, 1u8)));
    });
    assert!(printing.is_lean().has("atom.", 1).can_fail);
    let silent = kernel!(|_m: M, data, _| { M::lend_status(data.cast(), data.add(100).cast()) });
    assert!(!silent.has("ld.", 0).can_fail);
}

#[test]
fn guards_nest() {
    let image = kernel!(|m: M, data, n| {
        let outer = m.guard(|| m.guard(|| 100 / n).is_ok());
        if outer.is_err() {
            M::may_fail();
        }
        *data = u32::from(outer == Ok(true));
    });
    assert!(!image.can_fail);
    image.is_lean().has("trap", 0).has("setp", 1);
}

#[test]
fn a_panic_outside_a_guard_traps() {
    kernel!(|_m: M, data, n| { *data = 100 / n as u32 }).has("trap;", 1);
}

#[test]
fn unrolled_tiles_stay_in_registers_and_move_in_wide_accesses() {
    let image = kernel!(|m: M, data, _| {
        let mut tile = [[0f32; 4]; 40];
        unroll!(M, i < 40, {
            M::load_wide(tile[i].as_mut_ptr().cast(), data.add((i * 128 + m.thread()) * 4).cast(), i.is_multiple_of(2))
        });
        unroll!(M, i < 40, {
            unroll!(M, j < i % 4, { tile[i][j] = tile[i][j] * tile[i][j + 1] + 1.0 });
            M::check(data, 4, true);
            M::store_wide(m.shared().add((i * 128 + m.thread()) * 16), tile[i].as_ptr().cast());
        });
        m.sync_block();
    });
    image
        .is_lean()
        .has("ld.global.v4", 20)
        .has("ld.global.L1::evict_first.v4", 20)
        .has("ld.global", 40)
        .has("st.shared.v4", 40)
        .has("bra", 0);
    image.has("+2048]", 2).has("fma", 0).has("mul.rn.f32", 60).has("barrier.sync", 1).has(".shared .align 128", 1);
}

#[test]
fn a_loop_of_unknown_length_stays() {
    let image = kernel!(|_m: M, data, n| { unroll!(M, i < n, { *M::global(data).add(i) = 7 }) });
    assert!(image.is_lean().ptx.contains("bra"));
}

#[test]
fn a_thread_number_has_a_range() {
    kernel!(|m: M, data, _| {
        assert!(m.thread() < 128 && m.threads() <= 128 && m.block() < 1 << 31 && m.blocks() > 0);
        *data = 1;
    })
    .has("trap", 0);
}

/// Lanes in another copy of a shuffle may be waiting for it.
#[test]
fn a_shuffle_stays_even_if_its_result_is_unused() {
    let image = kernel!(|m: M, data, _| {
        let word = Word::new(*data);
        m.shuffle(word, 3);
        *data = M::freeze(m.shuffle_down(m.shuffle_up(word, 1), 2)) ^ m.ballot(m.lane() == 3);
        m.sync_warp();
    });
    image.is_lean().has("shfl.sync.up", 1).has("shfl.sync.down", 1).has("ballot", 1);
    // One more gives every kernel its warp's number.
    image.has("shfl.sync.idx", 2);
}

#[test]
fn votes_on_failure_go_only_if_all_are_idle() {
    let image = kernel!(|m: M, data, _| {
        let failed = if *data == 7 { m.any_failed(true) } else { m.any_failed(false) };
        *data = u32::from(failed) + u32::from(m.any_failed(false));
    });
    assert!(image.ptx.matches("vote.sync.any").count() >= 2, "{}", image.ptx);
}

#[test]
fn state_between_blocks_is_relaxed() {
    let image = kernel!(|m: M, data, _| {
        M::prefetch(data);
        M::post(data, M::peek(data.add(1)));
        m.fence();
        m.sleep(20);
        M::post_pair(data.cast(), M::peek_pair(data.add(4).cast()));
        M::post_pair_to_host(data.cast(), [1, 2]);
    });
    image.is_lean().has(".relaxed.gpu.global.u32", 2).has(".relaxed.gpu.global.v2.u64", 2).has(".relaxed.sys", 1);
    image.has("fence.acq_rel.gpu", 1).has("prefetch.global.L2", 1).has("nanosleep", 1);
}

#[test]
fn atomics_keep_their_space_and_their_ordering() {
    let relaxed = kernel!(|m: M, data, _| {
        let count = AtomicU32::from_ptr(m.shared().cast()).fetch_add(1, Ordering::Relaxed);
        AtomicU32::from_ptr(data).fetch_max(count, Ordering::Relaxed);
        AtomicU32::from_ptr(data.add(1)).store(count, Ordering::Relaxed);
    });
    relaxed.is_lean().has("shared.add", 1).has("global.max", 1).has("st.relaxed.gpu.global", 1).has("fence", 0);
    let ordered = kernel!(|_m: M, data, _| { *data.add(1) = AtomicU32::from_ptr(data).swap(1, Ordering::SeqCst) });
    ordered.has("fence.sc.gpu", 1).has("global.exch", 1).has(".sys", 0);
    assert_eq!(ordered.ptx.matches("fence").count(), 2);
    let in_block = kernel!(|m: M, _data, _| {
        let word = AtomicU32::from_ptr(m.shared().cast());
        word.store(word.load(Ordering::Acquire) ^ 1, Ordering::Release);
    });
    in_block.has("ld.acquire.cta.shared", 1).has("fence.acq_rel.cta", 1).has(".gpu", 0);
    let shared = kernel!(|m: M, data, _| { *data = AtomicU32::from_ptr(m.shared().cast()).swap(1, Ordering::AcqRel) });
    shared.has("fence.acq_rel.cta", 2).has(".gpu", 0);
}

#[test]
fn an_atomic_sum_of_floats_is_one_instruction() {
    let sums = kernel!(|_m: M, data, n| {
        float_sums::add_f32(AtomicU32::from_ptr(data), n as f32);
        float_sums::add_f64(AtomicU64::from_ptr(data.add(2).cast()), n as f64);
    });
    sums.is_lean().has("global.add.f32", 1).has("global.add.f64", 1).has(".cas", 0).has("fence", 0);
    let unawaited = kernel!(|_m: M, data, n| {
        M::add(data.cast(), n as u64, false, Sum::Floats);
        M::add(data.add(2).cast(), n as u64, true, Sum::Integers);
    });
    unawaited.is_lean().has("red.", 2).has("global.add.f32", 1).has("global.add.u64", 1);
}

#[test]
fn atomics_on_locals_are_plain() {
    let local = map(|x| {
        let own = [1, 2, 3].map(AtomicU32::new);
        own[x as usize % 3].fetch_add(x, Ordering::SeqCst);
        _ = own[x as usize / 4 % 3].compare_exchange(2, x, Ordering::SeqCst, Ordering::SeqCst);
        own[x as usize / 16 % 3].load(Ordering::SeqCst)
    });
    local.has("atom.", 0).has("fence", 0).has("relaxed", 0).has("isspacep", 0).has("call", 0);
    let either = kernel!(|_m: M, data, n| {
        let own = [1, 2, 3].map(AtomicU32::new);
        let chosen = if n > 5 { &own[n % 3] } else { AtomicU32::from_ptr(data) };
        *data.add(1) = chosen.swap(7, Ordering::Relaxed) + own[0].load(Ordering::Relaxed);
    });
    either.has("isspacep.local", 1).has("atom.", 1).has("atom.local", 0).has("call", 0);
}

#[test]
fn a_choice_between_captures_copies_neither() {
    let (first, second) = ([1u32; 64], [2u32; 64]);
    map(move |x| if x % 3 == 0 { &first } else { &second }[x as usize % 64]).has(".local", 0).has("call", 0);
}

#[test]
fn a_kernel_without_bytes_has_no_parameter() {
    #[derive(Clone, Copy)]
    struct Empty;
    impl Kernel for Empty {
        const MAX_THREADS: u32 = 32;
        const MIN_BLOCKS: u32 = 1;
        unsafe fn run<M: Machine>(&self, m: M) {
            m.sync_block();
        }
    }
    image(Empty).has(".param", 0).has("barrier.sync", 1);
}

#[test]
fn the_profile_is_the_hosts() {
    let overflows = std::panic::catch_unwind(|| black_box(255u8) + 1).is_err();
    assert_eq!(map(|x| x + 1).can_fail, overflows);
    let asserts = map(|x| {
        debug_assert!(x != 5);
        x
    });
    assert_eq!(asserts.can_fail, cfg!(debug_assertions));
}

#[test]
fn a_closure_for_debugging_does_not_renumber_the_others() {
    #[cfg(debug_assertions)]
    map(|x| x ^ 11111).has("11111", 1);
    map(|x| x ^ 22222).has("22222", 1);
    map(|x| x ^ 33333).has("33333", 1);
}

std::arch::global_asm!("# assembly for the host");

#[test]
fn the_hosts_assembly_stays_out() {
    map(black_box).is_lean().has("assembly for the host", 0);
}

#[test]
fn comparisons_and_code_from_core_are_inlined() {
    static WORDS: [&str; 3] = ["one", "two", "three"];
    map(|x| u32::from(WORDS[x as usize % 3] < "six")).has("call", 0);
    map(|x| u32::from(str::from_utf8(&x.to_le_bytes()).is_ok())).has("call", 0);
    map(|x| (f64::from(x).powi(x as i32) as i128 / i128::from(x | 1)) as f32 as u32).has("call", 0);
}

#[test]
fn a_choice_between_a_constant_and_other_memory_stays_generic() {
    static TABLE: [u32; 9] = [3, 1, 4, 1, 5, 9, 2, 6, 5];
    let local = kernel!(|_m: M, data, n| {
        let mut own = [0; 8];
        own[*data as usize % 8] = 7;
        let chosen = if n > 5 { own.as_ptr() } else { TABLE[1..].as_ptr() };
        *data = *chosen.add(*data.add(1) as usize % 8);
    });
    local.has("ld.local", 0).has("cvta.to.local", 0);
    let shared = kernel!(|m: M, data, n| {
        let chosen = if n > 5 { m.shared().cast_const().cast() } else { TABLE[1..].as_ptr() };
        *data = *chosen.add(*data as usize % 8);
    });
    shared.has("ld.shared", 0).has("cvta.to.shared", 0);
}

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

#[test]
fn a_store_before_a_panic_stays_where_nothing_unwinds() {
    #[inline(never)]
    extern "C" fn work(item: &mut u32, table: &[u32; 1000], turns: usize) {
        *item = 4711;
        *item = (0..turns).fold(turns as u32, |at, _| table[at as usize]);
    }
    let image = kernel!(|m: M, data, n| {
        M::spread();
        let (item, table) = (&mut *data.add(1000 + m.thread()), &*data.cast());
        if m.guard(|| work(item, table, n)).is_err() {
            m.sleep(1);
        }
    });
    image.has("4711", 1);
}
