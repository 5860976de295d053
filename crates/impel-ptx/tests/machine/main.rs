//! What each method of `Machine` becomes in PTX.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../images/mod.rs"]
mod images;

use images::{Image, image_of};
use impel_kernels::{
    simt::{Kernel, Machine, Probe, Sum, Word, float_sums},
    unroll,
};
use std::{
    hint::black_box,
    sync::atomic::{AtomicU32, AtomicU64, Ordering},
};

fn image<K: Kernel>(_: K) -> &'static Image {
    image_of::<K>()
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

// After the macro, which they use.
mod atomics;
mod guards;
mod probes;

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
